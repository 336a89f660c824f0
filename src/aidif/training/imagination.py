"""Episodes imagined inside the learned dynamics, with switches that the logs never had."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from aidif.model import Model
from aidif.planning.free_energy import Outcome
from aidif.training.dataset import Dataset

_FROM_ANOTHER_REGIME = 0.25
_SWITCH_HAZARD = 0.03
_FARTHEST = 12.0
"""In standard deviations. Only stops a runaway rollout from overflowing."""


class Situation(NamedTuple):
    state: Float[Array, "*batch state"]
    regime: Int[Array, "*batch"]
    targets: Float[Array, "*batch target"]

    def context(self, model: Model) -> Float[Array, "*batch context"]:
        return model.context(self.state, model.world.embeddings[self.regime], self.targets)


class Step(NamedTuple):
    before: Situation
    action: Float[Array, "*batch action"]
    log_density: Float[Array, "*batch"]
    after: Situation
    outcome: Outcome


def from_logs(model: Model, data: Dataset, key: PRNGKeyArray, count: int) -> Situation:
    """Logged states, some put into another regime, with targets near and far."""
    keys = jax.random.split(key, 6)
    rows, others = data.draw(keys[0], count), data.draw(keys[1], count)
    moved = jax.random.bernoulli(keys[2], _FROM_ANOTHER_REGIME, (count,))
    preference = model.skills.preference
    here = data.observations[rows][:, jnp.array(preference.target_channels, int)]
    low, high = preference.target_range
    near = jnp.clip(here + 0.5 * jax.random.normal(keys[3], here.shape), low, high)
    anywhere = jax.random.uniform(keys[4], here.shape, minval=low, maxval=high)
    targets = jnp.where(jax.random.bernoulli(keys[5], 0.5, (count, 1)), near, anywhere)
    return Situation(data.states(rows), data.regimes[jnp.where(moved, others, rows)], targets)


def imagine(model: Model, start: Situation, steps: int, key: PRNGKeyArray) -> Step:
    """Run the actor. As on a real machine, it learns of a switch one step late."""
    world, scaling, shape = model.world, model.world.scaling, (steps, *start.regime.shape)
    rate = model.skills.limits.scaled(scaling.action).rate
    keys = jax.random.split(key, 4)

    def step(now: Situation, chance: tuple[Array, ...]) -> tuple[Situation, Step]:
        action_noise, state_noise, switches, successor = chance
        action, log_density = model.skills.actor(now.context(model), action_noise)
        if rate is not None:
            previous, most = scaling.last_action(now.state), jnp.clip(rate, 1e-6, 10)
            action = previous + most * jnp.tanh((action - previous) / most)
        regime = jnp.where(switches, successor, now.regime)
        outcome = model.imagine(
            now.state, action, world.embeddings[regime], now.targets, state_noise
        )
        after = Situation(jnp.clip(outcome.state, -_FARTHEST, _FARTHEST), regime, now.targets)
        return after, Step(now, action, log_density, after, outcome)

    chance = (
        jax.random.normal(keys[0], (*shape, scaling.actions)),
        jax.random.normal(keys[1], (*shape, scaling.observations)),
        jax.random.bernoulli(keys[2], _SWITCH_HAZARD, shape),
        jax.random.randint(keys[3], shape, 0, len(world.embeddings)),
    )
    return jax.lax.scan(step, start, chance)[1]
