"""The action-sequence denoiser, conditioned on c = [state, goal, belief embedding] of Eq. 13."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from aidif.networks.mlp import MLP, Linear, join

_FREQUENCIES = (1.0, 2.0, 4.0, 8.0)


class Denoiser(eqx.Module):
    """Predicts the clean plan. The condition is encoded apart, so once per decision."""

    conditioner: MLP
    unconditional: Float[Array, " width"]
    """The encoding of ∅ in Eq. 14."""
    inputs: Linear
    hidden: tuple[Linear, ...]
    outputs: Linear

    def __init__(self, context: int, plan: int, width: int, key: PRNGKeyArray) -> None:
        keys = jax.random.split(key, 5)
        self.conditioner = MLP(context, width, width, 2, keys[0])
        self.unconditional = jnp.zeros(width)
        self.inputs = Linear(plan + 2 * len(_FREQUENCIES), width, keys[1])
        self.hidden = (Linear(width, width, keys[2]),)
        self.outputs = Linear(width, 2 * plan, keys[4], gain=0.05)

    def __call__(
        self,
        noisy: Float[Array, "*#batch horizon action"],
        angle: Float[Array, "*#batch"],
        condition: Float[Array, "*#batch width"],
    ) -> Float[Array, "*batch horizon action"]:
        angle = jnp.asarray(angle)
        flat = noisy.reshape(*noisy.shape[:-2], -1)
        phases = angle[..., None] * jnp.array(_FREQUENCIES)
        signal = jnp.cos(angle)[..., None]
        x = self.inputs(join(signal * flat, jnp.sin(phases), jnp.cos(phases))) + condition
        x = jax.nn.silu(x)
        for layer in self.hidden:
            x = x + jax.nn.silu(layer(x))
        # The clean plan is a learned blend of the noisy one and a guess, as it is for a Gaussian.
        guess, trust = jnp.split(self.outputs(x), 2, axis=-1)
        clean = guess + signal * jax.nn.sigmoid(trust) * (flat - signal * guess)
        return clean.reshape(*clean.shape[:-1], *noisy.shape[-2:])
