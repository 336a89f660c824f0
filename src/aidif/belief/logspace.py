"""Sums of probabilities that are kept as logarithms."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

IMPOSSIBLE = -1e30
"""Stands for log 0 where -inf would breed NaN."""


def logsumexp(x: Array, axis: int | None = None) -> Array:
    """For finite values only. JAX's version also handles infinities, at twice the cost."""
    top = jax.lax.stop_gradient(x.max(axis, keepdims=True))
    return jnp.log(jnp.exp(x - top).sum(axis)) + top.squeeze(axis)
