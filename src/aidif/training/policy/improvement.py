"""Doing better than the logs: an actor and a critic trained inside the learned dynamics.

The actor follows the gradient of short imagined returns through the dynamics, and the critic
learns those returns. Each step pays for the disagreement between two dynamics models, and pays
more the further the actor has strayed, so narrow logs hold it close to what they show.
"""

from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from aidif.model.dataset import Dataset, choose
from aidif.model.networks.mlp import MLP
from aidif.model.networks.policy import Policy
from aidif.model.skills import Model
from aidif.planning.goals.preference import DEAREST, FAILURE
from aidif.training.budget import slowness
from aidif.training.learner import Learner, adam
from aidif.training.loop import Metrics, Trainer
from aidif.training.policy.imagination import Situation, Step, from_logs, imagine

_STEPS_PER_UPDATE, _BRISK_ROLLOUT, _POOL_PER_BATCH = 384, 3, 16
_RESTARTS = 0.1
_TRANSIENT, _JOLTS = 0.4, 0.4
_TRACE = 0.9
_FIRST_ENTROPY_WEIGHT, _LAST_ENTROPY_WEIGHT = 0.2, 0.05
_PENALTY = 0.3
_NEGLIGIBLE_DISAGREEMENT = 0.02
_GREAT_DOUBT = 20.0
_PRICE_RATE = 0.01
_SHARE_OF_ALLOWANCE = 0.25
"""The share of the allowed breaches to aim for: real ones outlast imagined ones."""
_SETTLED = 4
"""Rollouts after a start from the logs, until a breach of a constraint counts."""
_EXCUSED = 100
"""Further rollouts that do not count, after a start outside a constraint."""


class _Caution(NamedTuple):
    tolerated_doubt: float
    best_utility: float
    """No step earns more, in standard deviations of the logs' steps."""
    doubt_after_end: float
    """Ending the episode must be no way out of the penalty, so it goes on at this doubt."""


_STURDY = _Caution(1.25, 20.0, 1.25)
_FRAGILE = _Caution(0.8, 3.0, 5.0)
"""For a machine whose logs show that it can fail for good."""


class _Training(NamedTuple):
    actor: Learner[Policy]
    critic: Learner[MLP]
    slow_critic: MLP
    prices: Float[Array, " keep"]
    pool: Situation
    """Where earlier rollouts ended, so that the actor meets the states it leads to."""
    ages: Int[Array, " pool"]
    doubt: Float[Array, ""]
    """Recent disagreement, as a multiple of that on held-out logs."""
    progress: Float[Array, ""]


def improve(
    trainer: Trainer,
    stage: str,
    model: Model,
    data: Dataset,
    held_out: Dataset,
    pessimism: float,
    steps: int,
    key: PRNGKeyArray,
) -> tuple[Model, Situation]:
    """Return the model with its actor and critic trained, and states that the actor reaches."""
    usual, error = _usual_disagreement_and_error(model, held_out, key)
    # Noisy sensors mislead both models alike, so their disagreement understates their error.
    pessimism *= float(jnp.clip(error / usual, 1, 2)) ** 1.5
    # A slow machine needs longer rollouts and lives, and its errors have more steps to add up in.
    slow = slowness(model.world.scaling)
    length = round(_BRISK_ROLLOUT * slow)
    batch = _STEPS_PER_UPDATE // length
    caution = _FRAGILE if data.terminated.any() else _STURDY

    def update(now: _Training, data: Dataset, key: PRNGKeyArray) -> tuple[_Training, Metrics]:
        keys = jax.random.split(key, 3)
        fresh = from_logs(model, data, keys[0], batch)
        slots, start, ages = _starts(model, now, fresh, slow, keys[1])

        penalty = (
            slow * pessimism * _PENALTY * jnp.clip(now.doubt / caution.tolerated_doubt, 1, 3) ** 2
        )
        actor, (path, returns, doubt, carry_on) = now.actor.descend(
            lambda actor: _actor_loss(
                _with(model, now, actor), now, start, length, usual, penalty, caution, keys[2]
            )
        )
        alive = jnp.cumprod(carry_on / model.world.architecture.discount, axis=0)
        weights = jnp.concatenate([jnp.ones((1, batch)), alive[:-1]])

        def critic_loss(critic: MLP) -> tuple[Array, None]:
            values = critic(path.before.context(model))[..., 0]
            # Nearly a square, since a robust loss would overlook the rare, dear switches.
            losses = optax.huber_loss(values, returns / model.value_scale, delta=3.0)
            return (weights * losses).mean(), None

        critic, _ = now.critic.descend(critic_loss)
        doubt, survived = (weights * doubt).sum() / weights.sum(), alive[-1] > 0.5
        end = choose(survived, jax.tree.map(lambda x: x[-1], path.after), fresh)
        later = _Training(
            actor,
            critic,
            optax.incremental_update(critic.network, now.slow_critic, 0.1),
            _repriced(now, path.outcome.load, ages >= _SETTLED),
            jax.tree.map(lambda pool, new: pool.at[slots].set(new), now.pool, end),
            now.ages.at[slots].set(jnp.where(survived, ages + 1, 0)),
            now.doubt + 0.01 * (doubt - now.doubt),
            now.progress + 1 / steps,
        )
        utility, entropy = path.outcome.utility.mean(), -path.log_density.mean()
        return later, {"utility": utility, "doubt": doubt, "entropy": entropy}

    skills, optimiser = model.skills, adam(3e-3, steps)
    start = _Training(
        Learner.start(skills.actor, optimiser),
        Learner.start(skills.critic, optimiser),
        skills.critic,
        skills.preference.prices,
        eqx.filter_jit(from_logs)(model, data, key, _POOL_PER_BATCH * batch),
        jnp.zeros(_POOL_PER_BATCH * batch, int),
        jnp.float32(1),
        jnp.float32(0),
    )
    done = trainer.fit(stage, update, start, data, steps, key)
    return _with(model, done, done.actor.network), done.pool


def _starts(
    model: Model, now: _Training, fresh: Situation, slow: float, key: PRNGKeyArray
) -> tuple[Array, Situation, Array]:
    """Slots of the pool, and where their next rollouts start: mostly where the last ones ended.

    The few steps after a switch decide an episode, so a part of the pool lives through little
    else: its rollouts keep restarting from the other part's states, under new dynamics.
    """
    slot_key, donor_key, chance_key = jax.random.split(key, 3)
    batch, pool = len(fresh.state), len(now.ages)
    steady = round((1 - _TRANSIENT) * pool)
    slots = jax.random.randint(slot_key, (batch,), 0, pool)
    donors = jax.random.randint(donor_key, (batch,), 0, steady)
    chance = slow * jax.random.uniform(chance_key, (batch,))
    restart, jolt = (slots < steady) & (chance < _RESTARTS), (slots >= steady) & (chance < _JOLTS)
    start = jax.tree.map(lambda x: x[jnp.where(jolt, donors, slots)], now.pool)
    start = choose(jolt, start._replace(latent=fresh.latent), start)
    start = choose(restart, fresh, start)
    ages, preference = jnp.where(restart | jolt, 0, now.ages[slots]), model.skills.preference
    if preference.goal.keeps:
        ages = jnp.where(
            (ages == 0) & (preference.beyond(start.state).max(-1) > 0), -_EXCUSED, ages
        )
    return slots, start, ages


def _actor_loss(
    model: Model,
    now: _Training,
    start: Situation,
    length: int,
    usual: Array,
    penalty: Array,
    caution: _Caution,
    key: PRNGKeyArray,
) -> tuple[Array, tuple[Step, Array, Array, Array]]:
    early = (1 - now.progress) ** 2
    entropy_weight = early * _FIRST_ENTROPY_WEIGHT + (1 - early) * _LAST_ENTROPY_WEIGHT
    path = imagine(model, start, length, key)
    arguments = (path.before.state, path.action, path.after.latent)
    doubt = model.disagreement(*arguments, path.outcome.observation.mean) / usual
    trust = jax.nn.sigmoid(-6 * jnp.log(doubt / _GREAT_DOUBT))
    doubt = _GREAT_DOUBT * jnp.log1p(doubt / _GREAT_DOUBT)

    # Where the models wholly disagree, whatever they promise is replaced by a failure.
    discount, outcome, best = model.world.architecture.discount, path.outcome, caution.best_utility
    failure = jnp.minimum(model.skills.preference.terminal, FAILURE) / (1 - discount)
    utility = (
        trust * (best - jax.nn.softplus(4 * (best - outcome.utility)) / 4) + (1 - trust) * failure
    )
    carry_on = trust * outcome.carry_on
    cost = penalty * (doubt + caution.doubt_after_end * (discount - carry_on) / (1 - discount))
    utility -= entropy_weight * path.log_density + cost
    returns = _lambda_returns(utility, carry_on, model.value(path.after.context(model)))
    return -returns[0].mean() / length, (path, returns, doubt, carry_on)


def _repriced(now: _Training, load: Array | None, settled: Array) -> Array:
    """Dual ascent: a constraint gets dearer while it is broken more often than it allows."""
    if load is None:
        return now.prices
    mean_load = (load.mean(0) * settled[:, None]).sum(0) / jnp.maximum(settled.sum(), 1)
    excess = settled.any() * jnp.clip(mean_load / _SHARE_OF_ALLOWANCE - 1, -1, 2)
    return jnp.clip(now.prices * jnp.exp(_PRICE_RATE * (1 - now.progress) * excess), 1, DEAREST)


def _with(model: Model, now: _Training, actor: Policy) -> Model:
    preference = replace(model.skills.preference, prices=now.prices)
    skills = replace(model.skills, actor=actor, critic=now.slow_critic, preference=preference)
    return replace(model, skills=skills)


@jax.jit
def _usual_disagreement_and_error(
    model: Model, held_out: Dataset, key: PRNGKeyArray
) -> tuple[Array, Array]:
    batch = held_out.transitions(held_out.draw(key, 10_000))
    step = batch.state, batch.action, model.latents[batch.regime]
    expected, prediction = model.predict(*step)
    usual = model.disagreement(*step, expected.mean).mean()
    error = jnp.sqrt(jnp.mean((prediction.change - batch.change) ** 2, axis=-1)).mean()
    return jnp.maximum(usual, _NEGLIGIBLE_DISAGREEMENT), error


def _lambda_returns(utility: Array, carry_on: Array, values: Array) -> Array:
    def step(later: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        utility, carry_on, value = inputs
        total = utility + carry_on * ((1 - _TRACE) * value + _TRACE * later)
        return total, total

    return jax.lax.scan(step, values[-1], (utility, carry_on, values), reverse=True)[1]
