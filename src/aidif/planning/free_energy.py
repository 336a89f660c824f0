"""Expected free energy: Eq. 3 and 17. Lower wins."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif.belief.logspace import logsumexp
from aidif.belief.state import Gaussian
from aidif.planning.sampler import Plans

States = Float[Array, "regime candidates state"]


class Outcome(NamedTuple):
    """One imagined step of every candidate in every regime."""

    state: States
    observation: Gaussian
    utility: Float[Array, "regime candidates"]
    """log p*, less any penalty for leaving the logs."""
    carry_on: Float[Array, "regime candidates"]
    """The discount times the probability that the machine has not terminated."""
    load: Float[Array, "regime candidates keep"] | None = None
    """Above 1 where the step breaks a chance constraint."""


class FreeEnergy(NamedTuple):
    risk: Float[Array, " candidates"]
    information_gain: Float[Array, " candidates"]

    def total(self, information_weight: float) -> Float[Array, " candidates"]:
        return self.risk - information_weight * self.information_gain


class Imagination(NamedTuple):
    """What the planner needs to know of the world."""

    step: Callable[[States, Float[Array, "candidates action"]], Outcome]
    value: Callable[[States], Float[Array, "regime candidates"]]
    """The utility still to come, which stands in for the rest of the horizon."""
    sensor_variance: Float[Array, " channel"]
    """A constant, so that exact sensors cost no operations."""


def roll_out(
    imagination: Imagination, state: Float[Array, " state"], plans: Plans, regimes: int
) -> Outcome:
    """Follow the mean prediction along each plan. Fields gain a leading axis for time."""

    def step(states: States, actions: Array) -> tuple[States, Outcome]:
        outcome = imagination.step(states, actions)
        return outcome.state, outcome

    states = jnp.broadcast_to(state, (regimes, len(plans), len(state)))
    if plans.shape[1] > 4:
        return jax.lax.scan(step, states, plans.swapaxes(0, 1))[1]
    # Short rollouts are unrolled, since ONNX export cannot differentiate through a scan.
    outcomes = []
    for actions in plans.swapaxes(0, 1):
        states, outcome = step(states, actions)
        outcomes.append(outcome)
    return jax.tree.map(lambda *parts: jnp.stack(parts), *outcomes)


def free_energy(
    imagination: Imagination,
    state: Float[Array, " state"],
    log_belief: Float[Array, " regime"],
    plans: Plans,
) -> FreeEnergy:
    outcomes = roll_out(imagination, state, plans, len(log_belief))
    belief = jnp.exp(log_belief)
    information = regime_information(outcomes.observation, log_belief)
    # Exact sensors add nothing, which is known beforehand unless the model is itself an argument.
    if isinstance(noise := imagination.sensor_variance, jax.core.Tracer) or np.asarray(noise).any():
        information += belief @ state_information(outcomes.observation, noise)
    if outcomes.load is not None:
        # Information must not tempt the planner into breaking a `keep`.
        information *= (belief[:, None, None] * outcomes.load).sum(1).max((0, 2)) <= 1
    return FreeEnergy(belief @ risk(outcomes, imagination.value(outcomes.state[-1])), information)


def risk(
    outcomes: Outcome, final_value: Float[Array, "regime candidates"]
) -> Float[Array, "regime candidates"]:
    """The discounted sum of −log p*."""
    value = final_value
    for step in reversed(range(len(outcomes.utility))):
        value = outcomes.utility[step] + outcomes.carry_on[step] * value
    return -value


def regime_information(
    observations: Gaussian, log_belief: Float[Array, " regime"]
) -> Float[Array, " candidates"]:
    """A lower bound on I(z; o), from the Bhattacharyya distances between regimes' predictions.

    The bound (Kolchinsky and Tracey, 2017) is exact when the regimes agree or are far apart.
    `observations` has axes (time, regime, candidates, channel).
    """
    mean, variance = observations
    one, other = variance[:, :, None], variance[:, None]
    gap = mean[:, :, None] - mean[:, None]
    both = one + other
    distance = 0.25 * (gap**2 / both + jnp.log(both / one * both / other / 4)).sum((0, -1))
    return -jnp.exp(log_belief) @ logsumexp(log_belief[None, :, None] - distance, axis=1)


def state_information(
    observations: Gaussian, sensor_variance: Float[Array, " channel"]
) -> Float[Array, "regime candidates"]:
    """I(s; o | z) in closed form. An exact sensor would make it infinite, and is left out."""
    noisy = sensor_variance > 0
    ratio = jnp.maximum(observations.variance / jnp.where(noisy, sensor_variance, 1), 1)
    return 0.5 * (noisy * jnp.log(ratio)).sum((0, -1))
