"""Pursuing a goal that a network's critic was not trained for.

The trained planner still proposes, since its plans are ones that the machine survives. They are
then judged by the new goal over a longer rollout.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif.agent.state import Inputs, Previous, State
from aidif.config import PlannerConfig
from aidif.model.skills import Model
from aidif.planning.free_energy import FreeEnergy, Imagination, Outcome, risk, roll_out
from aidif.planning.guidance import descend
from aidif.planning.planner import Task
from aidif.planning.sampler import Denoise, Plans

_ROLLOUT = 6
"""Steps. Long enough for an action to show in a speed, and short enough for the model to hold."""
_LEAST_EFFORT = 0.3
"""Proposals are scaled from full effort down to this: a new goal may want less of the same."""
_STRIDE = 0.4
"""Of the guidance step. Proposals made for another goal lie further from the optimum than usual."""
_DOUBT = 0.3
"""The price of disagreement between the two dynamics, as in training."""
_OFFSET_RATE, _WIDEST_OFFSET = 0.05, 1.0
"""An integrator on the target's error: slower than a gait's cycle, and within one logged spread."""


def task(
    model: Model,
    config: PlannerConfig,
    state: State,
    inputs: Inputs,
    previous: Previous,
    latent: Float[Array, " latent"],
    denoiser: Callable[[Float[Array, " target"]], Denoise],
) -> Task:
    """`denoiser` takes the targets of the goal that it was trained for."""
    scaling, trained, wish = model.world.scaling, model.skills.preference, inputs.orders.preference
    limits, now = inputs.orders.limits.scaled(scaling.action), state.belief.state
    places = np.eye(scaling.observations, dtype=np.float32)
    aimed = places[wish.target_channels]
    targets = wish.allowed(inputs.targets[0])
    hoped = jnp.where(aimed.any(0), targets @ aimed, scaling.latest(now))
    known = hoped @ places[trained.target_channels].T
    shifted = targets + aimed @ state.memory.offsets
    steps = min(_ROLLOUT, len(state.decision.plan))

    imagination = Imagination(
        lambda states, actions: model.imagine(states, actions, latent, shifted, preference=wish),
        lambda states: wish.reliance * model.value(model.context(states, latent, known)),
        model.world.sensor_variance,
    )

    def head(plans: Plans) -> Plans:
        return limits.clip(plans[:, :steps], *previous)

    def foreseen(plans: Plans) -> tuple[Float[Array, " candidates"], Outcome]:
        outcomes = roll_out(imagination, now, plans, 1)
        return risk(outcomes, imagination.value(outcomes.state[-1]))[0], outcomes

    def guide(plans: Plans) -> Plans:
        effort = np.linspace(1, _LEAST_EFFORT, len(plans), dtype=np.float32)[:, None, None]
        plans = model.off + effort * (plans - model.off)
        guided = descend(lambda head: foreseen(head)[0], head(plans), _STRIDE)
        return jnp.concatenate([guided, plans[:, steps:]], axis=1)

    def score(plans: Plans) -> FreeEnergy:
        total, outcomes = foreseen(plans := head(plans))
        first = jnp.broadcast_to(now, outcomes.state[:1].shape)
        before = jnp.concatenate([first, outcomes.state[:-1]])[:, 0]
        means = outcomes.observation.mean[:, 0]
        doubt = model.disagreement(before, plans.swapaxes(0, 1), latent, means) / model.usual_error
        return FreeEnergy(total + _DOUBT * doubt.sum(0), jnp.zeros(len(plans)))

    def finish(plan: Array) -> tuple[Array, Any]:
        offsets = jnp.zeros(scaling.observations)
        if wish.goal.targets:
            errors = wish.errors(scaling.latest(now), targets)
            # Far from the target the plan already does all it can, and an offset would wind up.
            errors *= jnp.abs(errors) < _WIDEST_OFFSET
            offsets = (aimed @ state.memory.offsets - _OFFSET_RATE * errors) @ aimed
        offsets = jnp.clip(offsets, -_WIDEST_OFFSET, _WIDEST_OFFSET)
        return plan, state.memory._replace(offsets=offsets)

    return Task(denoiser(known), guide, score, finish)
