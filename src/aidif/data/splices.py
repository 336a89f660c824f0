"""Finding resets between moving states, where no jump stands out.

Joining steps of a log at random shows what such a reset would look like. A logistic regression
learns to tell those joins from the log's own steps, by what linear models leave unexplained, and
so learns this machine's impacts too. Steps that it takes for joins are resets.
"""

import numpy as np
from jaxtyping import Bool, Float, Int

from aidif.data.residuals import fit_changes

_SAMPLE_VALUES, _MOST_CAUSES = 200_000, 128
_NEARBY, _NEARBY_WEIGHT = 2, 3.0
_RIDGE, _NEWTON_STEPS = 3.0, 8
_SUSPECT = 2.0
"""Log odds above which a step is no example of a true one."""
_FIRST = 0.02
"""The resets expected of a log in which no other is seen."""
_BENEFIT = 1.5
"""Added to log odds, which the ridge shrinks."""


def join_odds(
    before: Float[np.ndarray, "step channel"],
    changes: Float[np.ndarray, "step channel"],
    inputs: Float[np.ndarray, "step input"],
    valid: Bool[np.ndarray, " step"],
) -> Float[np.ndarray, " step"]:
    """The log of how much likelier each step is as a random join than as a true step.

    For a log too wide to learn that from a sample, it leans slightly to a join throughout.
    """
    if before.shape[1] + inputs.shape[1] > _MOST_CAUSES:
        return np.ones(len(before))
    random, steps = np.random.default_rng(0), np.flatnonzero(valid)
    sample = random.permutation(steps)[: _SAMPLE_VALUES // before.shape[1]]
    others = random.permutation(sample)
    leaps = before[others] + changes[others] - before[sample]
    forward, backward = (
        fit_changes(states, inputs[sample], changes[sample])
        for states in (before[sample], before[sample] + changes[sample])
    )

    def errors(before: np.ndarray, changes: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Of a change as predicted from its start and from its end."""
        predicted = forward(before, inputs), backward(before + changes, inputs)
        sizes = np.hstack([changes - each for each in predicted])
        return np.abs(sizes, out=sizes)

    true, joined = errors(before, changes, inputs), errors(before[sample], leaps, inputs[sample])
    least = np.tile(0.01 * np.quantile(np.abs(changes[sample]), 0.9, axis=0), 2)
    usual = np.maximum(np.quantile(true[sample], 0.75, axis=0), least)
    true[~valid] = usual
    # A channel that seldom moves says nothing.
    usual[least == 0] = np.inf
    true, joined = (np.log(np.hypot(1, sizes / usual)) for sizes in (true, joined))
    # An impact rings, and a join has calm on both sides.
    rough = np.pad(_NEARBY_WEIGHT * true.mean(1), _NEARBY, "reflect")
    around = np.lib.stride_tricks.sliding_window_view(rough, 2 * _NEARBY + 1)
    earlier, later = around[:, :_NEARBY], around[:, -_NEARBY:]
    features = np.hstack([true, earlier, later])
    joins = np.hstack([joined, earlier[sample], later[others]])
    examples = features[sample]
    weights, bias = _separate(examples, joins)
    weights, bias = _separate(examples[examples @ weights + bias < _SUSPECT], joins)
    return np.where(valid, features @ weights.astype(features.dtype) + bias, -np.inf)


def likely(odds: Float[np.ndarray, " step"]) -> Int[np.ndarray, " reset"]:
    """The k likeliest steps, for the largest k at which their odds outweigh the rate of the others.

    So a lone reset must be plain, and among many a fainter one is enough.
    """
    order = np.argsort(-odds)
    prior = np.log(np.arange(len(odds)).clip(_FIRST) / len(odds))
    passed = np.flatnonzero((odds[order] + prior + _BENEFIT > 0) & (odds[order] > _SUSPECT))
    return np.sort(order[: passed.max(initial=-1) + 1])


def _separate(
    true: Float[np.ndarray, "row feature"], joins: Float[np.ndarray, "join feature"]
) -> tuple[Float[np.ndarray, " feature"], float]:
    rows = np.c_[np.vstack([true, joins]), np.ones(len(true) + len(joins))]
    labels, weights = np.arange(len(rows)) >= len(true), np.zeros(rows.shape[1])
    ridge = np.diag([_RIDGE] * true.shape[1] + [1e-3])
    for _ in range(_NEWTON_STEPS):
        chance = (1 + np.tanh(rows @ weights / 2)) / 2
        curvature = (rows.T * (chance * (1 - chance))) @ rows + ridge
        weights -= np.linalg.solve(curvature, rows.T @ (chance - labels) + ridge @ weights)
    return weights[:-1], float(weights[-1])
