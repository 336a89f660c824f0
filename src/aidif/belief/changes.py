"""Lines 3–7 of Algorithm 1: surprise, reset and the belief update, with one alarm per event."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, ScalarLike

from aidif.belief import regimes
from aidif.belief.logspace import IMPOSSIBLE, logsumexp

_UNSETTLED = -1
QUIET_STEPS = 10
_STRAIN_RATE, _MOST_SURPRISE = 0.15, 8.0
_LEAST_SETTLING_LOG_ODDS = 2.2


class Evidence(NamedTuple):
    """How well each regime predicted one transition."""

    log_likelihood: Float[Array, "*batch regime"]
    surprise: Float[Array, "*batch regime"]
    """In standard deviations of that regime's own held-out steps."""


class Rules(NamedTuple):
    hazard: ScalarLike
    surprise: ScalarLike
    """τ_S."""
    change_log_odds: ScalarLike
    """τ_C."""
    shares: Float[Array, " regime"]
    """The prior over regimes."""


class Detector(NamedTuple):
    log_joint: regimes.LogJoint
    log_belief: Float[Array, " regime"]
    """Its marginal."""
    strain: Float[Array, ""]
    """A running mean of the least surprise of any regime: high when none of them fits."""
    settled: Int[Array, ""]
    """The regime that the belief has been sure of since the last alarm, if any."""
    quiet: Int[Array, ""]
    """Steps since the last alarm, capped."""


class Signals(NamedTuple):
    surprise: Float[Array, ""]
    change_log_odds: Float[Array, ""]
    changed: Bool[Array, ""]


def start(log_belief: Float[Array, " regime"]) -> Detector:
    log_joint = regimes.without_recent_change(log_belief)
    return Detector(
        log_joint, log_belief, jnp.zeros(()), jnp.int32(_UNSETTLED), jnp.int32(QUIET_STEPS)
    )


def step(detector: Detector, evidence: Evidence, rules: Rules) -> tuple[Detector, Signals]:
    prior = regimes.predict(detector.log_joint, rules.hazard, rules.shares)
    posterior = regimes.correct(prior, evidence.log_likelihood)
    surprise = -logsumexp(detector.log_belief - evidence.surprise)  # Eq. 10
    change = regimes.change_log_odds(posterior)
    reset = (surprise > rules.surprise) | (change > rules.change_log_odds)  # Eq. 12
    afresh = regimes.correct(regimes.flatten(prior, rules.shares), evidence.log_likelihood)
    posterior = jnp.where(reset, afresh, posterior)

    # Weak evidence moves the belief without ever making a change look recent.
    log_belief = regimes.marginal(posterior)
    likeliest = log_belief.argmax()
    rest = jnp.where(jnp.arange(len(log_belief)) == likeliest, IMPOSSIBLE, log_belief)
    needed = jnp.maximum(rules.change_log_odds, _LEAST_SETTLING_LOG_ODDS)
    sure = log_belief.max() - logsumexp(rest) > needed
    moved = sure & (detector.settled != likeliest) & (detector.settled != _UNSETTLED)

    alarm = reset | moved
    settled = jnp.where(sure, likeliest, jnp.where(alarm, _UNSETTLED, detector.settled))
    quiet = jnp.where(alarm, 0, jnp.minimum(detector.quiet + 1, QUIET_STEPS))
    changed = alarm & (detector.quiet >= QUIET_STEPS)
    strain = detector.strain + _STRAIN_RATE * (
        jnp.minimum(evidence.surprise.min(), _MOST_SURPRISE) - detector.strain
    )
    return Detector(posterior, log_belief, strain, settled, quiet), Signals(
        surprise, change, changed
    )
