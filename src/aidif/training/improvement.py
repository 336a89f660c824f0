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
from jaxtyping import Array, Float, PRNGKeyArray

from aidif.model import Model
from aidif.networks.mlp import MLP
from aidif.networks.policy import Policy
from aidif.training.dataset import Dataset
from aidif.training.imagination import Situation, Step, from_logs, imagine
from aidif.training.learner import Learner, adam
from aidif.training.loop import Metrics, Trainer

_BATCH, _ROLLOUT, _POOL = 128, 3, 2_048
_RESTARTS = 0.1
_TRACE = 0.9
_FIRST_ENTROPY_WEIGHT, _LAST_ENTROPY_WEIGHT = 0.2, 0.05
_PENALTY = 0.2
_TOLERATED_DOUBT = 1.5
_NEGLIGIBLE_DISAGREEMENT = 0.02


class _Training(NamedTuple):
    actor: Learner[Policy]
    critic: Learner[MLP]
    slow_critic: MLP
    pool: Situation
    """Where earlier rollouts ended, so that the actor meets the states it leads to."""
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
        keys = jax.random.split(key, 4)
        slots = jax.random.randint(keys[0], (_BATCH,), 0, _POOL)
        fresh = from_logs(model, data, keys[1], _BATCH)
        restart = jax.random.bernoulli(keys[2], _RESTARTS, (_BATCH,))
        start = _choose(restart, fresh, jax.tree.map(lambda x: x[slots], now.pool))
        early = (1 - now.progress) ** 2
        entropy_weight = early * _FIRST_ENTROPY_WEIGHT + (1 - early) * _LAST_ENTROPY_WEIGHT
        penalty = pessimism * _PENALTY * jnp.clip(now.doubt / _TOLERATED_DOUBT, 1, 3) ** 2

        def actor_loss(actor: Policy) -> tuple[Array, tuple[Step, Array, Array]]:
            trial = _with(model, actor, now.slow_critic)
            path = imagine(trial, start, _ROLLOUT, keys[3])
            arguments = (path.before.state, path.action, path.after.regime)
            doubt = _disagreement(model, *arguments, path.outcome.observation.mean) / usual
            utility = path.outcome.utility - entropy_weight * path.log_density - penalty * doubt
            values = trial.value(path.after.context(model))
            returns = _lambda_returns(utility, path.outcome.carry_on, values)
            return -returns[0].mean() / _ROLLOUT, (path, returns, doubt.mean())

        actor, (path, returns, doubt) = now.actor.descend(actor_loss)
        alive = jnp.cumprod(path.outcome.carry_on / model.world.architecture.discount, axis=0)
        weights = jnp.concatenate([jnp.ones((1, _BATCH)), alive[:-1]])

        def critic_loss(critic: MLP) -> tuple[Array, None]:
            errors = (
                _with(model, now.actor.network, critic).value(path.before.context(model)) - returns
            )
            return (weights * optax.huber_loss(errors / model.value_scale, delta=0.3)).mean(), None

        critic, _ = now.critic.descend(critic_loss)
        end = _choose(alive[-1] > 0.5, jax.tree.map(lambda x: x[-1], path.after), fresh)
        later = _Training(
            actor,
            critic,
            optax.incremental_update(critic.network, now.slow_critic, 0.1),
            jax.tree.map(lambda pool, new: pool.at[slots].set(new), now.pool, end),
            now.doubt + 0.01 * (doubt - now.doubt),
            now.progress + 1 / steps,
        )
        utility, entropy = path.outcome.utility.mean(), -path.log_density.mean()
        return later, {"utility": utility, "doubt": doubt, "entropy": entropy}

    skills, optimiser = model.skills, adam(3e-3, steps)
    learners = Learner.start(skills.actor, optimiser), Learner.start(skills.critic, optimiser)
    pool = eqx.filter_jit(from_logs)(model, data, key, _POOL)
    start = _Training(*learners, skills.critic, pool, jnp.float32(1), jnp.float32(0))
    done = trainer.fit("critic", update, start, data, steps, key)
    return _with(model, done.actor.network, done.slow_critic), done.pool


def _with(model: Model, actor: Policy, critic: MLP) -> Model:
    return replace(model, skills=replace(model.skills, actor=actor, critic=critic))


def _choose(condition: Array, one: Situation, other: Situation) -> Situation:
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(condition, a, b), one, other)


def _disagreement(model: Model, state: Array, action: Array, regime: Array, mean: Array) -> Array:
    """How far the second opinion's prediction is from `mean`, the first's."""
    (dynamics, embeddings), scaling = model.skills.second_opinion, model.world.scaling
    change = (mean - scaling.latest(state)) / scaling.change
    gap = dynamics(state, action, embeddings[regime]).change - change
    return jnp.sqrt(jnp.mean(gap**2, axis=-1) + 1e-8)


@jax.jit
def _usual_disagreement(model: Model, held_out: Dataset, key: PRNGKeyArray) -> Array:
    batch, world = held_out.transitions(held_out.draw(key, 10_000)), model.world
    mean = world.predict(batch.state, batch.action, world.embeddings[batch.regime])[0].mean
    usual = _disagreement(model, batch.state, batch.action, batch.regime, mean).mean()
    return jnp.maximum(usual, _NEGLIGIBLE_DISAGREEMENT)


def _lambda_returns(utility: Array, carry_on: Array, values: Array) -> Array:
    def step(later: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        utility, carry_on, value = inputs
        total = utility + carry_on * ((1 - _TRACE) * value + _TRACE * later)
        return total, total

    return jax.lax.scan(step, values[-1], (utility, carry_on, values), reverse=True)[1]
