"""The exact filter over (regime, run length) under a constant hazard: Eq. 2, 4, 9 and 11.

It sees only log-likelihoods. Run lengths are capped at `RECENT`: under a constant hazard, longer
ones differ in nothing.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, ScalarLike

from aidif.belief.logspace import IMPOSSIBLE, logsumexp

RECENT = 3

LogJoint = Float[Array, "regime run_length"]


def without_recent_change(log_belief: Float[Array, " regime"]) -> LogJoint:
    """All mass on the longest run length, as at an episode's start."""
    return jnp.where(jnp.arange(RECENT + 1)[None] == RECENT, log_belief[:, None], IMPOSSIBLE)


def marginal(log_joint: LogJoint) -> Float[Array, " regime"]:
    return logsumexp(log_joint, axis=1)


def predict(
    log_joint: LogJoint, hazard: ScalarLike, shares: Float[Array, " regime"] | None = None
) -> LogJoint:
    """With probability `hazard`, another regime takes over at run length 0, by their `shares`."""
    regimes = len(log_joint)
    if regimes == 1:
        return log_joint
    shares = jnp.ones(regimes) if shares is None else shares
    leaving = marginal(log_joint) + jnp.log(hazard / (shares.sum() - shares))
    others = jnp.where(np.eye(regimes, dtype=bool), IMPOSSIBLE, leaving[None])
    switched = (logsumexp(others, axis=1) + jnp.log(shares))[:, None]
    stayed = log_joint + jnp.log1p(-jnp.asarray(hazard))
    capped = logsumexp(stayed[:, -2:], axis=1)[:, None]
    return jnp.concatenate([switched, stayed[:, :-2], capped], axis=1)


def correct(log_prior: LogJoint, log_likelihood: Float[Array, " regime"]) -> LogJoint:
    """Bayes' rule, which minimises the variational free energy of Eq. 4."""
    log_joint = log_prior + (log_likelihood - log_likelihood.max())[:, None]
    return log_joint - logsumexp(log_joint)


def change_log_odds(log_joint: LogJoint) -> Float[Array, ""]:
    """The odds of a change in the last `RECENT` steps. Replaces Eq. 11, which always gives h."""
    return logsumexp(log_joint[:, :RECENT]) - logsumexp(log_joint[:, RECENT:])


def flatten(log_joint: LogJoint, shares: Float[Array, " regime"]) -> LogJoint:
    """The reset of Eq. 12: move half-way back to the prior.

    The mass lands on the shortest run length that does not count as a recent change, or one
    reset would set off the next.
    """
    log_belief = jnp.logaddexp(marginal(log_joint), jnp.log(shares)) - jnp.log(2)
    return without_recent_change(log_belief)
