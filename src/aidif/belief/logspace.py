"""Sums of probabilities that are kept as logarithms."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

IMPOSSIBLE = -1e30
"""Stands for log 0 where -inf would breed NaN."""


def logsumexp(x: Array, axis: int | None = None) -> Array:
    """For finite values. JAX's own guards against infinities, in twice the operations."""
    top = jax.lax.stop_gradient(x.max(axis, keepdims=True))
    return jnp.log(jnp.exp(x - top).sum(axis)) + top.squeeze(axis)
