"""A quick linear model of a log's changes, for telling which of them need explaining."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float


def fit_changes(
    states: Float[np.ndarray, "row channel"],
    inputs: Float[np.ndarray, "row input"],
    changes: Float[np.ndarray, "row channel"],
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Least squares without its own worst rows. Returns the change for any states and inputs."""
    causes = np.hstack([states, inputs])
    centre, spread = causes.mean(0), causes.std(0) + 1e-20
    known, outcomes = np.c_[(causes - centre) / spread, np.ones(len(causes))], changes.astype(float)
    kept = np.ones(len(known), bool)
    for _ in range(2):
        weights = np.linalg.lstsq(known[kept], outcomes[kept], rcond=1e-6)[0]
        misses = outcomes - known @ weights
        misses = np.linalg.norm(misses / (misses.std(0) + 1e-20), axis=1)
        kept = misses <= np.quantile(misses, 0.95)
    weights = weights.astype(causes.dtype)

    def predict(states: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        causes = np.hstack([states, inputs])
        causes -= centre
        causes /= spread
        return causes @ weights[:-1] + weights[-1]

    return predict
