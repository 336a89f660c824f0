"""Running the whole controller through a scene, and what that cost by its own goal."""

from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from aidif._util.arrays import join
from aidif._util.compiling import quick_jit
from aidif.agent import step as agent
from aidif.agent.state import Inputs, Orders, State
from aidif.config import BeliefConfig, PlannerConfig
from aidif.model.dataset import Dataset
from aidif.model.networks.dynamics import Prediction
from aidif.model.regulator import Regulator
from aidif.planning.planner import noise_shape
from aidif.training.policy.rewards import Distances

_FARTHEST = 20.0
"""In standard deviations. Only stops a runaway machine from overflowing."""


class Scene(NamedTuple):
    """One run, scaled."""

    weights: Float[Any, "regime+action features channel"] | None
    """Of a linear machine. Otherwise the machine is the network that was fitted apart."""
    state: Float[Any, " state"]
    latents: Float[Any, "steps latent"]
    noise: Float[Any, "steps observation"]
    """Added to each change."""
    outside: Float[Any, "steps observation"]
    """The values of the channels that the dynamics do not predict."""
    targets: Float[Any, "steps target"]
    taken: Float[Any, "steps action"]
    """Another controller's actions, while ours runs in its shadow; then NaN."""
    pushes: Float[Any, "steps action"]
    """Added to the actions, unknown to the controller."""


class Played(NamedTuple):
    """Scaled."""

    observations: Float[Any, "*scene steps observation"]
    """Less the step's own noise, most of which is the sensor's."""
    actions: Float[Any, "*scene steps action"]
    moves: Float[Any, "*scene steps action"]
    rewards: Float[Any, "*scene steps"]
    """As a network predicts them."""
    errors: Float[Any, "*scene steps target"]
    worth: Float[Any, "*scene steps"]
    """To a critic, the whole utility. To a regulator, the `maximize` and `cost` terms."""
    breaches: Bool[Any, "*scene steps keep"]


def play(model: agent.AnyModel, scenes: list[Scene]) -> Played:
    return stacked([_play(model, scene) for scene in scenes])


def stacked(runs: list[Played]) -> Played:
    return Played(*map(np.stack, zip(*runs, strict=True)))


def machine(
    model: agent.AnyModel, weights: Any, state: Array, action: Array, latent: Array
) -> Prediction:
    if isinstance(model, Regulator):
        return replace(model.dynamics, weights=weights)(state, action, latent)
    return model.skills.second_opinion(state, *model.effective(action, latent))


@quick_jit
def as_logged(
    model: agent.AnyModel, scene: Scene, data: Dataset, rows: Int[Array, " steps"]
) -> tuple[Scene, Played]:
    """The scene whose machine answers the logged actions just as the logs did, and that run."""
    steps, scaling = data.transitions(rows), model.world.scaling
    predicted = machine(model, scene.weights, steps.state, steps.action, scene.latents)
    noise = scaling.predicted * (steps.change - predicted.change)
    scene = scene._replace(state=steps.state[0], noise=noise, outside=steps.observation)
    expected = steps.observation - scaling.change * noise
    return scene, _judged(model, scene, expected, steps.action, steps.reward)


@quick_jit
def _play(model: agent.AnyModel, scene: Scene) -> Played:
    # The controller reads centred values, which a large offset cannot blur.
    centre = 0 * model.world.scaling.observation.centre
    model = eqx.tree_at(lambda model: model.world.scaling.observation.centre, model, centre)
    scaling, configs = model.world.scaling, (BeliefConfig(), PlannerConfig())
    shape = noise_shape(configs[1], agent.outlook(model).sizes(model)[0], scaling.actions)
    orders = Orders(model.skills.preference, model.skills.limits)
    draws = np.random.default_rng(0).standard_normal((len(scene.noise), *shape), np.float32)

    def step(now: tuple[Array, Array, State], given: tuple) -> tuple[tuple, tuple]:
        (state, applied, mind), (latent, noise, outside, targets, taken, push, draw) = now, given
        latest = scaling.latest(state)
        seen, coming = jnp.split(scaling.observation.decode(latest), [scaling.outputs])
        told, rest = scaling.action.decode(applied), model.skills.limits.low
        inputs = Inputs(seen, told, coming[None], targets[None], rest, draw, orders)
        mind = agent.step(model, *configs, mind, inputs)
        action = jnp.where(jnp.isnan(taken), scaling.action.encode(mind.decision.plan[0]), taken)
        predicted = machine(model, scene.weights, state, action + push, latent)
        expected = jnp.clip(latest + scaling.change * predicted.change, -_FARTHEST, _FARTHEST)
        expected = jnp.where(scaling.predicted, expected, outside)
        state = scaling.next_state(state, action + push, expected + scaling.change * noise)
        return (state, action, mind), (expected, action, predicted.reward)

    first = scene.state, jnp.full(scaling.actions, jnp.nan), agent.init(model, *configs)
    return _judged(model, scene, *jax.lax.scan(step, first, (*scene[2:], draws))[1])


def _judged(
    model: agent.AnyModel, scene: Scene, observations: Array, actions: Array, rewards: Array
) -> Played:
    preference, targets = model.skills.preference, scene.targets
    moves = jnp.diff(actions, axis=0, prepend=actions[:1])
    errors = preference.errors(observations, targets) if preference.goal.targets else targets
    if isinstance(model, Regulator):
        worth = preference.gains(observations, actions)
    else:
        worth = model.skills.preference.utility(observations, actions, moves, rewards, targets)
    kept, (low, high) = (
        observations[:, np.array(preference.kept_channels, int)],
        preference.numbers.kept,
    )
    breaches = (kept < low) | (kept > high)
    return Played(observations, actions, moves, rewards, errors, worth, breaches)


def costs(model: Regulator, played: Played, distances: Distances) -> Float[np.ndarray, "*steps"]:
    """Of errors and moves. Under a reward alone, moves cost only what the goal says."""
    preference = jax.device_get(model.skills.preference)
    goal, pulls = preference.goal, np.asarray(model.skills.preference.aim_pulls)
    prices = (preference.priced | bool(goal.targets)) / preference.moves
    total = abs(played.errors) @ pulls[: len(goal.targets)] + abs(played.moves) @ prices
    if len(distances.centres):
        unit = (distances.losses[:, -2] / distances.knots[:, -2] * distances.tolerances).max()
        total += distances.loss(join(played.observations, played.actions)) / unit
    return np.nan_to_num(total, nan=1e9)
