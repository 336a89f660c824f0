"""Steering the sampler: classifier-free guidance (Eq. 8, 14, 16) and the free energy's gradient."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from aidif.planning.sampler import Plans


def conditioning_weight(
    belief: Float[Array, " regime"], least: float, most: float
) -> Float[Array, ""]:
    """ω of Eq. 16, with κ = `most` − `least`."""
    entropy = -jnp.sum(belief * jnp.log(jnp.where(belief > 0, belief, 1)))
    return least + (most - least) * entropy / math.log(max(len(belief), 2))


def classifier_free(conditional: Plans, unconditional: Plans, weight: Float[Array, ""]) -> Plans:
    """Eq. 14. It is linear, so it holds for clean plans as it does for predicted noise."""
    return (1 + weight) * conditional - weight * unconditional


def descend(
    energy: Callable[[Plans], Float[Array, " candidates"]], plans: Plans, scale: ArrayLike
) -> Plans:
    """Move each plan down its own energy's gradient, by at most `scale`, which may be its own.

    Steep gradients are cut to that length: the model is trusted only near the proposals.
    """
    gradient = jax.grad(lambda plans: energy(plans).sum())(plans)
    steepness = jnp.sqrt(jnp.sum(gradient**2, axis=(1, 2), keepdims=True))
    return plans - jnp.reshape(scale, (-1, 1, 1)) * gradient / jnp.maximum(steepness, 1.0)
