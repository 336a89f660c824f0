"""Looking ahead with linear dynamics: over the dead time and most of the settling."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif._util.arrays import join, select
from aidif.agent.perception import Belief, Percept
from aidif.agent.state import Inputs, Previous, State
from aidif.config import BeliefConfig, PlannerConfig
from aidif.model.regulator import Regulator
from aidif.planning.free_energy import FreeEnergy
from aidif.planning.horizon import (
    KNOTS,
    Forecast,
    Knots,
    Rows,
    gaussian_denoiser,
    newton_step,
    refine,
    roll_out,
)
from aidif.planning.planner import Task
from aidif.planning.sampler import Plans

_PROPOSAL_SPREAD = 0.3
"""As a share of the way from the last plan to the regulator's."""
_LOCALITY = 0.7
"""Gradients are this much the network's own, and the rest the linear fit's. From a half up, a step
overshoots by under a factor of two wherever the machine is, so plans settle from step to step."""


class Memory(NamedTuple):
    knots: Float[Array, "knot action"]
    """Of the last plan, less the feedback on `observation`, which moves with the belief."""
    observation: Float[Array, " observation"]
    actions: Float[Array, "horizon action"]
    changes: Float[Array, "horizon observation"]
    """What it was expected to bring. The next plan takes the dynamics as they are along this."""


class _Present(NamedTuple):
    shares: Float[Array, " regime"]
    latent: Float[Array, " latent"]
    state: Float[Array, " state"]


def sizes(model: Regulator) -> tuple[int, int]:
    """The rows of a sampled plan, and of the preview that planning can use."""
    return KNOTS, model.world.architecture.horizon


def start(model: Regulator, percept: Percept) -> Memory:
    actions, size = model.world.scaling.actions, model.world.scaling.observations
    horizon = model.world.architecture.horizon
    return Memory(*map(jnp.zeros, [(KNOTS, actions), size, (horizon, actions), (horizon, size)]))


def adapt(
    model: Regulator, config: BeliefConfig, before: Belief, state: State, applied: Array
) -> Memory:
    """Perception has already tracked the latent."""
    return state.memory


def expect(
    model: Regulator, config: BeliefConfig, state: State, action: Float[Array, " action"]
) -> Float[Array, " observation"]:
    """The next scaled reading, under the dynamics as tracked."""
    now = _present(model, config, state)
    return model.world.predict(now.state, action, now.latent)[0].mean


def task(
    model: Regulator,
    belief_config: BeliefConfig,
    config: PlannerConfig,
    state: State,
    inputs: Inputs,
    previous: Previous,
) -> Task:
    scaling, preference = model.world.scaling, inputs.orders.preference
    knots = Knots.over(horizon := model.world.architecture.horizon)
    now = _present(model, belief_config, state)
    latest, memory = scaling.latest(now.state), state.memory
    before = jnp.where(previous.known, previous.action, scaling.last_action(now.state))
    feedback = (now.shares[:, None, None] * model.skills.feedback).sum(0)
    anchor = latest @ feedback[: len(latest)]
    turned = scaling.wrap(memory.observation - latest) @ feedback[: len(latest)]
    going_on = knots.shift @ memory.knots + anchor + turned
    last_plan = jnp.where(state.belief.age > 1, going_on, before + now.state @ feedback)

    ahead = (jnp.vstack([each[1:], each[-1:]]) for each in (memory.actions, memory.changes))
    course: Any = select(state.belief.age > 1, tuple(ahead), (before, jnp.zeros(())))
    path = _roll_out(model, now, inputs.disturbances, feedback, knots.basis @ last_plan, course)
    rows = preference.rows(path, jnp.vstack([before, jnp.zeros((len(before),) * 2)]))
    forecast = Forecast(rows[:, 0], knots.responses(rows[:, 1:]))
    limits = inputs.orders.limits.scaled(scaling.action)
    penalty = preference.penalty(latest, _held(inputs.targets, horizon), limits, previous.known)

    def gains(rows: Rows) -> Float[Array, "*batch horizon"]:
        return preference.gains(*preference.path(rows))

    def risk(rows: Rows) -> Float[Array, "*batch"]:
        return penalty(rows) - gains(rows).sum(-1)

    def rise(rows: Rows, change: Rows) -> Float[Array, "*batch"]:
        return penalty.rise(rows, change) - (gains(rows + change) - gains(rows)[None]).sum(-1)

    def score(plans: Plans) -> FreeEnergy:
        rows = forecast(plans)
        return FreeEnergy(
            risk(rows), _information(model, state, now, preference.path(rows)[1][:, 0])
        )

    def finish(plan: Array) -> tuple[Array, Memory]:
        observations, actions = preference.path(forecast(plan[None])[0])
        changes = jnp.diff(observations, axis=0, prepend=latest[None]) / scaling.change
        taken = jnp.clip(actions, limits.low, limits.high)
        return actions, Memory(last_plan + plan - anchor, latest, taken, changes)

    # Moving all knots alike adds the regulator's own response to a new set point.
    alike = forecast.slopes.reshape(KNOTS, len(before), -1).sum(0)
    mean = newton_step(alike, jax.grad(risk)(forecast.rows), penalty.curvature(forecast.rows))
    denoise = gaussian_denoiser(jnp.tile(mean, (KNOTS, 1)), _PROPOSAL_SPREAD * jnp.abs(mean))
    return Task(denoise, partial(refine, forecast, risk, rise, penalty.curvature), score, finish)


def foresee(
    model: Regulator, config: BeliefConfig, state: State, disturbances: Array
) -> Float[Array, "horizon observation"]:
    """The scaled observations that the believed dynamics predict along the plan."""
    scaling, now = model.world.scaling, _present(model, config, state)
    plan = scaling.action.encode(state.decision.plan)
    course = plan, state.memory.changes[: len(plan)]
    path = _roll_out(model, now, disturbances, 0 * model.skills.feedback[0], plan, course)
    return path[:, 0, : scaling.observations]


def _present(model: Regulator, config: BeliefConfig, state: State) -> _Present:
    tracker, shares = state.belief.inference.tracker, state.percept.regimes
    latent = shares @ model.dynamics.known
    if tracker is not None and config.adapt and config.frozen is None:
        shares, latent = tracker.shares, tracker.latent
    states = model.dynamics.completed(state.belief.readings, state.belief.age - 1)
    return _Present(shares, latent, shares @ states)


def _roll_out(
    model: Regulator,
    now: _Present,
    disturbances: Float[Array, "ahead disturbance"],
    feedback: Float[Array, "state action"],
    commands: Float[Array, "horizon action"],
    course: tuple[Float[Array, "horizon action"], Float[Array, "horizon observation"]],
) -> Float[Array, "horizon 1+action observation+action"]:
    dynamics, scaling = model.dynamics, model.world.scaling
    factors, bias = jnp.split(now.latent, [len(dynamics.weights)])
    weights, slopes = (
        (factors[:, None, None] * basis).sum(0) @ dynamics.spread
        for basis in (dynamics.weights, dynamics.slopes)
    )

    def change(state: Array, action: Array) -> Array:
        return dynamics.features(state, action) @ weights

    coming, outputs = _held(disturbances, len(commands) + 1), scaling.outputs
    moves = (coming[1:] - coming[:-1]) / (scaling.observation.scale * scaling.change)[outputs:]
    given = join(jnp.zeros(outputs), moves)
    actions, states = course[0][:1], now.state[None]
    if dynamics.gates is not None or scaling.turns:
        actions = course[0]
        states = scaling.along(now.state, actions, scaling.predicted * course[1] + given)
    if dynamics.gates is not None:
        middle = actions.mean(0)
        rest = dynamics.resting(scaling.latest(states).mean(0), middle)
        local = jnp.hstack(jax.jacrev(change, (1, 0))(rest, middle)).T
        slopes += _LOCALITY * (local - slopes)
    outside = (
        bias @ dynamics.spread + given + change(states, actions) - join(actions, states) @ slopes
    )
    return roll_out(slopes, scaling.moved, feedback, now.state, commands, outside)


def _information(
    model: Regulator, state: State, now: _Present, actions: Float[Array, "candidates action"]
) -> Float[Array, " candidates"]:
    """About the blend and the gains, from the next observation."""
    tracker, effects = state.belief.inference.tracker, model.dynamics.effects(now.state, actions)
    assert tracker is not None
    count = effects.shape[1]
    unsure = (effects * (tracker.covariance[:count, :count] @ effects)).sum(1)
    noise = model.dynamics.spread @ model.dynamics.variance(now.state, state.belief.age - 1)
    return jnp.log1p(jnp.maximum(unsure, 0) / noise).sum(-1) / 2


def _held(rows: Float[Array, "ahead channel"], count: int) -> Float[Array, "count channel"]:
    return rows[np.minimum(np.arange(count), len(rows) - 1)]
