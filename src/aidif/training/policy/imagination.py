"""Episodes imagined inside the learned dynamics, with switches that the logs never had."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from aidif._util.arrays import join
from aidif.model.dataset import Dataset
from aidif.model.skills import Model
from aidif.planning.free_energy import Outcome

_FROM_ANOTHER_REGIME = 0.25
_BLENDED, _WEAKENED = 0.2, 0.1
_WEAKEST = 0.15
_TRIES = 3
_USUAL_SWITCHES, _HOSTILE_SWITCHES = (0.02, 1), (0.03, 4)
"""Their rate, and of how many the worst is taken. A `keep` must hold through any of them.

Other goals do without hostile ones, which cost up to 7% of the return on varied logs."""
_FARTHEST = 12.0
"""In standard deviations. Only stops a runaway rollout from overflowing."""


class Situation(NamedTuple):
    state: Float[Array, "*batch state"]
    latent: Float[Array, "*batch latent"]
    targets: Float[Array, "*batch target"]

    def context(self, model: Model) -> Float[Array, "*batch context"]:
        return model.context(self.state, self.latent, self.targets)


class Step(NamedTuple):
    before: Situation
    action: Float[Array, "*batch action"]
    log_density: Float[Array, "*batch"]
    after: Situation
    outcome: Outcome


def from_logs(model: Model, data: Dataset, key: PRNGKeyArray, count: int) -> Situation:
    """Logged states, some put into other dynamics, with targets near and far."""
    keys = jax.random.split(key, 7)
    rows, others = _mostly_allowed(model, data, keys[0], count), data.draw(keys[1], count)
    moved = jax.random.bernoulli(keys[2], _FROM_ANOTHER_REGIME, (count,))
    preference = model.skills.preference
    here = data.observations[rows][:, jnp.array(preference.target_channels, int)]
    low, high = preference.target_range
    near = jnp.clip(here + 0.5 * jax.random.normal(keys[3], here.shape), low, high)
    anywhere = jax.random.uniform(keys[4], here.shape, minval=low, maxval=high)
    targets = jnp.where(jax.random.bernoulli(keys[5], 0.5, (count, 1)), near, anywhere)
    latent = _varied(model, data.regimes[jnp.where(moved, others, rows)], keys[6])
    return Situation(data.states(rows), latent, targets)


def imagine(model: Model, start: Situation, steps: int, key: PRNGKeyArray) -> Step:
    """Run the actor. As on a real machine, it learns of a switch one step late."""
    scaling, shape = model.world.scaling, (steps, len(start.state))
    keys = jax.random.split(key, 4)
    rate, threats = _HOSTILE_SWITCHES if model.skills.preference.goal.keeps else _USUAL_SWITCHES
    successor = _worst_successor(model, start, threats, keys[3])

    def step(now: Situation, chance: tuple[Array, ...]) -> tuple[Situation, Step]:
        action_noise, state_noise, switches = chance
        action, log_density = model.skills.actor(now.context(model), action_noise)
        action = model.reachable(now.state, action)
        latent = jnp.where(switches[:, None], successor, now.latent)
        outcome = model.imagine(now.state, action, latent, now.targets, state_noise)
        after = Situation(jnp.clip(outcome.state, -_FARTHEST, _FARTHEST), latent, now.targets)
        return after, Step(now, action, log_density, after, outcome)

    chance = (
        jax.random.normal(keys[0], (*shape, scaling.actions)),
        jax.random.normal(keys[1], (*shape, scaling.observations)),
        jax.random.bernoulli(keys[2], rate, shape),
    )
    return jax.lax.scan(step, start, chance)[1]


def _mostly_allowed(model: Model, data: Dataset, key: PRNGKeyArray, count: int) -> Array:
    """Rows to start from. Few break a `keep`: from some of those there is no way back."""
    preference = model.skills.preference
    if not preference.goal.keeps:
        return data.draw(key, count)
    rows = data.draw(key, _TRIES * count).reshape(_TRIES, count)
    broken = preference.beyond(data.observations[rows]).max(-1) > 0
    return rows[broken.argmin(0), jnp.arange(count)]


def _worst_successor(
    model: Model, now: Situation, threats: int, key: PRNGKeyArray
) -> Float[Array, "batch latent"]:
    """Of a few dynamics that might take over, the one in which each state is worth the least."""
    (regime_key, latent_key), count = jax.random.split(key), len(now.state)
    regimes = jax.random.randint(regime_key, (threats * count,), 0, len(model.latents))
    latents = _varied(model, regimes, latent_key).reshape(threats, count, -1)
    if threats == 1:
        return latents[0]
    worst = model.value(now._replace(latent=latents).context(model)).argmin(0)
    return latents[worst, jnp.arange(count)]


def _varied(
    model: Model, regimes: Int[Array, " batch"], key: PRNGKeyArray
) -> Float[Array, "batch latent"]:
    """Mostly the regimes themselves; else part-way to another, or with one actuator weakened."""
    embeddings, space, count = model.world.embeddings, model.latent_space, len(regimes)
    actions, keys = model.world.scaling.actions, jax.random.split(key, 3)
    kind, distance, strength, which = jax.random.uniform(keys[0], (4, count, 1))
    blended, weakened = kind < _BLENDED, kind > 1 - _WEAKENED
    own, other = embeddings[regimes], jax.random.choice(keys[1], embeddings, (count,))
    chosen = jnp.arange(actions) == jnp.floor(actions * which)
    latent = join(
        own + blended * (1.6 * distance - 0.3) * (other - own),
        weakened * chosen * (_WEAKEST - 1) * jnp.sqrt(strength),
    )
    # A tracked latent is only an estimate.
    jitter = 0.15 * jax.random.normal(keys[2], (count, len(space.directions))) @ space.directions
    return jnp.clip(latent + (blended | weakened) * jitter, space.low, space.high)
