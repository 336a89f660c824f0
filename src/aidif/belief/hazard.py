"""Learning the hazard from the switches seen: one exact filter for each of a grid of hazards."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

GRID = np.logspace(-4.5, -0.5, 13, dtype=np.float32)
_PRIOR_WIDTH = 2.0
_RENEWAL = 1e-7
"""The chance at each step that the hazard itself changes. It also keeps weights from vanishing."""


class Bank(NamedTuple):
    weights: Float[Array, " hazard"]
    beliefs: Float[Array, "hazard regime"]

    @property
    def hazard(self) -> Float[Array, ""]:
        """The posterior's geometric mean."""
        return jnp.exp(jnp.sum(self.weights * np.log(GRID)))


def start(hazard: float, belief: Float[Array, " regime"]) -> Bank:
    weights = np.exp(-0.5 * (np.log(GRID / hazard) / _PRIOR_WIDTH) ** 2)
    return Bank(jnp.asarray(weights / weights.sum()), jnp.tile(belief, (len(GRID), 1)))


def coming(
    belief: Float[Array, "*batch regime"],
    hazard: ArrayLike,
    successors: Float[Array, "regime regime"],
) -> Float[Array, "*batch regime"]:
    """The belief about the next step."""
    return belief + hazard * (belief @ successors - belief)


def update(
    bank: Bank, log_likelihood: Float[Array, " regime"], successors: Float[Array, "regime regime"]
) -> Bank:
    """No regime's prior is ever far below the hazard, so plain probabilities cannot underflow."""
    prior = coming(bank.beliefs, GRID[:, None], successors)
    joint = prior * jnp.exp(log_likelihood - log_likelihood.max())
    evidence = joint.sum(1)
    weights = (bank.weights + _RENEWAL) * evidence
    return Bank(weights / weights.sum(), joint / evidence[:, None])
