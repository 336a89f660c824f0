"""Machines that would have made the same logs."""

import numpy as np
from jaxtyping import Float

from aidif.training.world.identification import Identified
from aidif.training.world.moments import FOLDS, LEAST_VARIANCE, Moments, Sample
from aidif.training.world.survey import given_features

_ROWS = 100_000


def draw_opponents(
    found: Identified, count: int, seed: int
) -> Float[np.ndarray, "count regime+action features channel"]:
    """The weights fitted without one fold, plus a draw from what least squares leaves open.

    The fit's own prior would not do: it takes for zero whatever the logs do not show. Here any
    input may move a channel as much as it ever moves, unless the logs rule that out.
    """
    regimes, sample = len(found.dynamics.balance), Sample.of(found.data, _ROWS, seed)
    moments, actions = Moments.of(found.data, sample, regimes), found.data.scaling.actions
    # Inputs that follow exactly from others would only give a machine modes of its own. An action
    # that does so, as under feedback, is just what the logs leave open.
    past = np.r_[0, 1 + actions : moments.features]
    # A logged target moves the machine only through the actions.
    past = past[~given_features(moments, found.data.scaling)[past]]
    kept = np.union1d(past[moments.keeping(past).novel()], np.arange(1 + actions))
    squares = moments.keeping(kept).split()[0]
    rows, sums = squares[:, :1, :1] + 1e-9, squares[:, :1, 1:]
    scatter = (squares[:, 1:, 1:] - sums.swapaxes(1, 2) @ sums / rows).sum(0)
    spread = np.sqrt(np.maximum(np.diag(scatter) / rows.sum(), LEAST_VARIANCE))
    sizes, axes = np.linalg.eigh(scatter / np.outer(spread, spread))
    precisions = 1 + sizes.clip(0)[:, None] / ((found.residuals**2).mean(0) + LEAST_VARIANCE)
    draws = np.random.default_rng([seed, 1]).standard_normal((count, 1, *precisions.shape))
    slopes = axes @ (draws / np.sqrt(precisions)) / spread[:, None]

    weights = np.asarray(found.rivals)[np.arange(count) % FOLDS]
    weights[:, :regimes, kept[1:]] += slopes
    weights[:, :regimes, :1] -= sums / rows @ slopes
    return weights
