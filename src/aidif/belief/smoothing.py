"""The regime in hindsight: forward-backward under the sticky prior."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from aidif.belief import regimes


def smooth(
    log_likelihood: Float[Array, "steps regime"], starts: Bool[Array, " steps"], hazard: float
) -> Float[Array, "steps regime"]:
    """The log posterior of each step's regime given all of its episode; `starts` marks episodes."""

    def messages(log_likelihood: Array, starts: Array) -> Array:
        """For each step, the belief from the steps before it."""

        def step(log_joint: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            likelihood, start = inputs
            prior = jnp.where(start, uniform, regimes.predict(log_joint, hazard))
            return regimes.correct(prior, likelihood), regimes.marginal(prior)

        return jax.lax.scan(step, uniform, (log_likelihood, starts))[1]

    count = log_likelihood.shape[1]
    uniform = regimes.without_recent_change(jnp.full(count, -jnp.log(count)))
    # The switching prior is symmetric in time, so the backward pass is the forward one, reversed.
    later = messages(log_likelihood[::-1], jnp.roll(starts, -1)[::-1])[::-1]
    return jax.nn.log_softmax(messages(log_likelihood, starts) + log_likelihood + later)
