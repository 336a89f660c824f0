"""Linear models of the dynamics: the model card's yardstick, and a first guess at regimes."""

import numpy as np
from jaxtyping import Bool, Float

from aidif.training.dataset import Batch

_RESTARTS, _ROUNDS = 4, 12


def features(batch: Batch) -> Float[np.ndarray, "*batch inputs"]:
    return np.concatenate([batch.state, batch.action, np.ones_like(batch.reward)[..., None]], -1)


def least_squares(
    inputs: Float[np.ndarray, "rows inputs"], outputs: Float[np.ndarray, "rows outputs"]
) -> Float[np.ndarray, "inputs outputs"]:
    inputs = inputs.astype(float)
    return np.linalg.solve(inputs.T @ inputs + 1e-2 * np.eye(inputs.shape[1]), inputs.T @ outputs)


def fit_mixture(
    stretches: Batch, inside: Bool[np.ndarray, "stretch step"], count: int
) -> tuple[Float[np.ndarray, "model inputs outputs"], Float[np.ndarray, "model outputs"]]:
    """Share the stretches among `count` linear models. Return their weights and log spreads."""
    inputs, outputs = features(stretches), np.asarray(stretches.change)
    random, results = np.random.default_rng(0), []
    for _ in range(_RESTARTS):
        owners = random.integers(count, size=len(inputs))
        for _ in range(_ROUNDS):
            weights, spreads, costs = [], [], []
            for model in range(count):
                # A model that has lost all its stretches takes up a few again.
                own = (
                    owners == model
                    if (owners == model).sum() > 4
                    else random.random(len(owners)) < 0.02
                )
                rows = own[:, None] & inside
                weights.append(np.float32(least_squares(inputs[rows], outputs[rows])))
                errors = np.abs(outputs - inputs @ weights[-1])
                spreads.append(errors[rows].sum(0) / np.float32(max(rows.sum(), 1)) + 1e-3)
                costs.append(
                    ((errors @ (1 / spreads[-1]) + np.log(spreads[-1]).sum()) * inside).sum(1)
                )
            owners = np.argmin(costs, 0)
        results.append((np.min(costs, 0).sum(), np.stack(weights), np.log(spreads)))
    return min(results, key=lambda result: result[0])[1:]
