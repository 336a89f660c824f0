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

from aidif.belief.state import Gaussian
from aidif.model import Model
from aidif.networks.mlp import MLP
from aidif.networks.policy import Policy
from aidif.training.dataset import Dataset
from aidif.training.imagination import Situation, Step, from_logs, imagine
from aidif.training.learner import Learner, adam
from aidif.training.loop import Metrics, Trainer

_BATCH, _ROLLOUT, _POOL = 128, 3, 2_048
_RESTARTS = 0.1
_TRANSIENT, _JOLTS = 0.4, 0.4
_TRACE = 0.9
_SLOPE_WEIGHT, _SLOPE_DELTA = 0.2, 0.05
_FIRST_ENTROPY_WEIGHT, _LAST_ENTROPY_WEIGHT = 0.2, 0.05
_PENALTY = 0.2
_TOLERATED_DOUBT = 1.5
_NEGLIGIBLE_DISAGREEMENT = 0.5
_PRICE_RATE, _DEAREST = 0.01, 100.0
_SHARE_OF_ALLOWANCE = 0.6
_SETTLED = 4
"""Rollouts after a start from the logs, which may lie outside a constraint, until it counts."""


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
    model: Model,
    data: Dataset,
    held_out: Dataset,
    pessimism: float,
    steps: int,
    key: PRNGKeyArray,
) -> tuple[Model, Situation]:
    """Return the model with its actor and critic trained, and states that the actor reaches."""
    usual = _usual_disagreement(model, held_out, key)

    def update(now: _Training, data: Dataset, key: PRNGKeyArray) -> tuple[_Training, Metrics]:
        keys = jax.random.split(key, 3)
        fresh = from_logs(model, data, keys[0], _BATCH)
        slots, start, ages = _starts(now, fresh, keys[1])

        def actor_loss(actor: Policy, state: Array) -> tuple[Array, tuple[Step, Array, Array]]:
            trial, situation = _with(model, now, actor), start._replace(state=state)
            return _actor_loss(trial, now, situation, usual, pessimism, keys[2])

        differentiate = jax.grad(actor_loss, (0, 1), has_aux=True)
        (gradient, slopes), (path, returns, doubt) = differentiate(now.actor.network, start.state)
        actor, slopes = now.actor.follow(gradient), -slopes * _BATCH * _ROLLOUT / model.value_scale
        alive = jnp.cumprod(path.outcome.carry_on / model.world.architecture.discount, axis=0)
        weights = jnp.concatenate([jnp.ones((1, _BATCH)), alive[:-1]])

        critic, _ = now.critic.descend(
            lambda critic: (
                _critic_loss(model, critic, path.before, returns, slopes, weights),
                None,
            )
        )
        survived = alive[-1] > 0.5
        end = _choose(survived, jax.tree.map(lambda x: x[-1], path.after), fresh)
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
        eqx.filter_jit(from_logs)(model, data, key, _POOL),
        jnp.zeros(_POOL, int),
        jnp.float32(1),
        jnp.float32(0),
    )
    done = trainer.fit("critic", update, start, data, steps, key)
    return _with(model, done, done.actor.network), done.pool


def _starts(now: _Training, fresh: Situation, key: PRNGKeyArray) -> tuple[Array, Situation, Array]:
    """Slots of the pool, and where their next rollouts start: mostly where the last ones ended.

    The few steps after a switch decide an episode, so a part of the pool lives through little
    else: its rollouts keep restarting from the other part's states, under new dynamics.
    """
    slot_key, donor_key, chance_key = jax.random.split(key, 3)
    steady = round((1 - _TRANSIENT) * _POOL)
    slots = jax.random.randint(slot_key, (_BATCH,), 0, _POOL)
    donors = jax.random.randint(donor_key, (_BATCH,), 0, steady)
    chance = jax.random.uniform(chance_key, (_BATCH,))
    restart, jolt = (slots < steady) & (chance < _RESTARTS), (slots >= steady) & (chance < _JOLTS)
    start = jax.tree.map(lambda x: x[jnp.where(jolt, donors, slots)], now.pool)
    start = _choose(jolt, start._replace(latent=fresh.latent), start)
    return slots, _choose(restart, fresh, start), jnp.where(restart | jolt, 0, now.ages[slots])


def _actor_loss(
    model: Model,
    now: _Training,
    start: Situation,
    usual: Array,
    pessimism: float,
    key: PRNGKeyArray,
) -> tuple[Array, tuple[Step, Array, Array]]:
    early = (1 - now.progress) ** 2
    entropy_weight = early * _FIRST_ENTROPY_WEIGHT + (1 - early) * _LAST_ENTROPY_WEIGHT
    penalty = pessimism * _PENALTY * jnp.clip(now.doubt / _TOLERATED_DOUBT, 1, 3) ** 2
    path = imagine(model, start, _ROLLOUT, key)
    arguments = (path.before.state, path.action, path.after.latent)
    doubt = _disagreement(model, *arguments, path.outcome.observation) / usual
    utility = path.outcome.utility - entropy_weight * path.log_density - penalty * doubt
    returns = _lambda_returns(
        utility, path.outcome.carry_on, model.value(path.after.context(model))
    )
    return -returns[0].mean() / _ROLLOUT, (path, returns, doubt.mean())


def _critic_loss(
    model: Model, critic: MLP, path: Situation, returns: Array, slopes: Array, weights: Array
) -> Float[Array, ""]:
    """The critic learns the returns' slopes too: they are what the actor and guidance follow."""
    start = jax.tree.map(lambda x: x[0], path)
    own = jax.grad(lambda state: critic(start._replace(state=state).context(model)).sum())(
        start.state
    )
    misses = optax.huber_loss(
        critic(path.context(model))[..., 0], returns / model.value_scale, delta=0.3
    )
    tilts = optax.huber_loss(own, slopes, delta=_SLOPE_DELTA).sum(-1)
    return (weights * misses).mean() + _SLOPE_WEIGHT * tilts.mean()


def _repriced(now: _Training, load: Array | None, settled: Array) -> Array:
    """Dual ascent: a constraint gets dearer while it is broken more often than it allows."""
    if load is None:
        return now.prices
    mean_load = (load.mean(0) * settled[:, None]).sum(0) / jnp.maximum(settled.sum(), 1)
    excess = jnp.clip(mean_load / _SHARE_OF_ALLOWANCE - 1, -1, 2)
    return jnp.clip(now.prices * jnp.exp(_PRICE_RATE * (1 - now.progress) * excess), 1, _DEAREST)


def _with(model: Model, now: _Training, actor: Policy) -> Model:
    preference = replace(model.skills.preference, prices=now.prices)
    skills = replace(model.skills, actor=actor, critic=now.slow_critic, preference=preference)
    return replace(model, skills=skills)


def _choose(condition: Array, one: Situation, other: Situation) -> Situation:
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(condition, a, b), one, other)


def _disagreement(
    model: Model, state: Array, action: Array, latent: Array, first: Gaussian
) -> Array:
    """How far the second opinion is from the `first`, in the latter's standard deviations.

    It is the confident errors that an actor exploits, and that raise false alarms.
    """
    scaling = model.world.scaling
    change = model.skills.second_opinion(state, *model.effective(action, latent)).change
    gap = scaling.latest(state) + scaling.change * change - first.mean
    variance = jax.lax.stop_gradient(model.world.humbled(first).variance)
    return jnp.sqrt(jnp.mean(gap**2 / variance, axis=-1) + 1e-8)


@jax.jit
def _usual_disagreement(model: Model, held_out: Dataset, key: PRNGKeyArray) -> Array:
    batch = held_out.transitions(held_out.draw(key, 10_000))
    step = batch.state, batch.action, model.latents[batch.regime]
    usual = _disagreement(model, *step, model.predict(*step)[0]).mean()
    return jnp.maximum(usual, _NEGLIGIBLE_DISAGREEMENT)


def _lambda_returns(utility: Array, carry_on: Array, values: Array) -> Array:
    def step(later: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        utility, carry_on, value = inputs
        total = utility + carry_on * ((1 - _TRACE) * value + _TRACE * later)
        return total, total

    return jax.lax.scan(step, values[-1], (utility, carry_on, values), reverse=True)[1]
