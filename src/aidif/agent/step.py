"""Algorithm 1 as a pure function, so that the same code compiles, batches and exports."""

from types import ModuleType

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from aidif._util.arrays import join, select
from aidif.agent import critic, faults, horizon, perception
from aidif.agent.state import Decision, Inputs, Previous, State
from aidif.config import BeliefConfig, PlannerConfig
from aidif.model.regulator import Regulator
from aidif.model.skills import Model
from aidif.planning.free_energy import FreeEnergy
from aidif.planning.planner import choose_plan

AnyModel = Model | Regulator

USUAL_REACH = 3.0
"""An applied action is absurd a whole range outside its limits, unless the logs went there."""


def outlook(model: AnyModel) -> ModuleType:
    """How the model looks ahead: over the whole response, or a little way and then by a critic."""
    return horizon if isinstance(model, Regulator) else critic


def init(model: AnyModel, belief_config: BeliefConfig, config: PlannerConfig) -> State:
    world, zero, no = model.world, jnp.zeros(()), jnp.bool(False)
    plan = jnp.zeros((config.horizon or world.architecture.horizon, world.scaling.actions))
    belief = perception.init(world, belief_config)
    percept = perception.blank(world, belief_config, belief.inference)
    decision = Decision(plan, jnp.int32(0), no, FreeEnergy(zero, zero))
    screen = None if model.skills.guard is None else faults.start(world.scaling, belief.inference)
    return State(no, decision, percept, belief, outlook(model).start(model, percept), screen)


def step(
    model: AnyModel,
    belief_config: BeliefConfig,
    config: PlannerConfig,
    state: State,
    inputs: Inputs,
) -> State:
    """Update the belief and plan. Failing that, play on with the last plan, and then fall back."""
    last, told = state.decision, credible(model, inputs.applied)
    applied, has_applied = jnp.where(told, inputs.applied, last.plan[0]), state.acted | told.all()
    state, inputs = _observe_screened(model, belief_config, state, inputs, applied)

    scaling = model.world.scaling.action
    previous = Previous(scaling.encode(applied), has_applied)
    task = outlook(model).task(model, belief_config, config, state, inputs, previous)
    plan, energy = choose_plan(task, inputs.noise, config)
    plan, memory = task.finish(plan)
    plan = scaling.decode(plan[: len(last.plan)])

    failed = ~state.belief.started | ~jnp.isfinite(plan.sum() + energy.risk)
    left = jnp.where(failed, jnp.maximum(last.left - 1, 0), len(plan))
    left *= True if state.screen is None else ~state.screen.spent
    rest = jnp.where(
        jnp.arange(len(plan))[:, None] < left, jnp.roll(last.plan, -1, 0), inputs.fallback
    )
    plan = inputs.orders.limits.clip(jnp.where(failed, rest, plan), applied, has_applied)
    energy, memory = select(failed, (last.energy, state.memory), (energy, memory))
    decision = Decision(plan, left, failed | state.percept.fault, energy)
    return state._replace(acted=jnp.bool(True), decision=decision, memory=memory)


def credible(model: AnyModel, applied: Float[Array, " action"]) -> Bool[Array, " action"]:
    reach = USUAL_REACH if model.skills.guard is None else model.skills.guard.reach
    return abs(model.world.scaling.action.encode(applied)) <= reach


def observe(
    model: AnyModel,
    config: BeliefConfig,
    state: State,
    readings: Float[Array, " observation"],
    applied: Float[Array, " action"],
) -> State:
    """Update the belief over the known regimes, and the latent beside it."""
    belief, percept = perception.update(model.world, config, state.belief, readings, applied)
    after = state._replace(percept=percept, belief=belief)
    return after._replace(memory=outlook(model).adapt(model, config, state.belief, after, applied))


def _observe_screened(
    model: AnyModel, config: BeliefConfig, state: State, inputs: Inputs, applied: Array
) -> tuple[State, Inputs]:
    """Predictions stand in for faulty readings, and nothing is learned from such a step."""
    guard, scaling, before = model.skills.guard, model.world.scaling, state.screen
    readings = join(inputs.observation, inputs.disturbances[0])
    if guard is None or before is None:
        return observe(model, config, state, readings, applied), inputs

    def predict(belief: perception.Belief) -> Array:
        now = state._replace(belief=belief)
        return outlook(model).expect(model, config, now, scaling.action.encode(applied))

    scaled = scaling.observation.encode(readings)
    screen, belief, expected = faults.screen(guard, scaling, before, state.belief, scaled, predict)
    blind = screen.blind > 0
    readings = jnp.where(blind, scaling.observation.decode(expected), readings)
    seen = jnp.where(screen.spent, jnp.nan, readings)
    after = observe(model, config, state._replace(belief=belief), seen, applied)

    nothing = perception.blank(model.world, config, belief.inference)
    inference, percept, memory = select(
        screen.misleading | before.misleading,
        (belief.inference, nothing, state.memory),
        (after.belief.inference, after.percept, after.memory),
    )
    outside = slice(scaling.outputs, None)
    coming = jnp.where(blind[outside], readings[outside], inputs.disturbances)
    percept = percept._replace(fault=percept.fault | screen.faulty)
    belief = after.belief._replace(inference=inference)
    after = after._replace(percept=percept, belief=belief, memory=memory, screen=screen)
    aimed = np.array(inputs.orders.preference.target_channels, int)
    targets = inputs.targets + faults.probe(guard, screen)[aimed]
    return after, inputs._replace(disturbances=coming, targets=targets)
