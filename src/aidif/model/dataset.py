"""Logs as scaled arrays from which compiled code draws batches."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from aidif._util.arrays import join, select
from aidif._util.tensors import Tree
from aidif.data.episodes import Episode, Logs
from aidif.data.machine import Machine
from aidif.data.scaling import Affine, Scaling
from aidif.model.networks.sensors import SensorFilter

_ROWS_FOR_STATISTICS = 500_000


class Batch(NamedTuple):
    state: Float[Array, "*batch state"]
    action: Float[Array, "*batch action"]
    observation: Float[Array, "*batch observation"]
    """The one that followed."""
    change: Float[Array, "*batch observation"]
    reward: Float[Array, "*batch"]
    terminated: Bool[Array, "*batch"]
    regime: Int[Array, "*batch"]
    age: Int[Array, "*batch"]
    """How many earlier transitions the state could hold."""


class Dataset(eqx.Module):
    """One row per observation. An episode's last row starts no transition."""

    scaling: Scaling
    observations: Float[Array, "rows observation"]
    actions: Float[Array, "rows action"]
    rewards: Float[Array, " rows"]
    terminated: Bool[Array, " rows"]
    regimes: Int[Array, " rows"]
    age: Int[Array, " rows"]
    """Transitions since the episode began."""
    remaining: Int[Array, " rows"]
    """Transitions until it ends."""
    pool: Int[Array, " pool"]
    """Rows to draw from. Those of rare regimes are repeated."""

    def draw(self, key: PRNGKeyArray, count: int) -> Int[Array, " count"]:
        return self.pool[jax.random.randint(key, (count,), 0, len(self.pool))]

    def regime_counts(self, regimes: int) -> Int[np.ndarray, " regime"]:
        labels = np.asarray(self.regimes)[np.asarray(self.remaining) > 0]
        return np.bincount(labels, minlength=regimes)

    def states(self, rows: Int[Array | np.ndarray, "*batch"]) -> Float[Array, "*batch state"]:
        """The states at `rows`, built as the controller builds them at run time."""
        scaling, back = self.scaling, jnp.arange(1, self.scaling.history)
        known = back <= self.age[rows][..., None]
        earlier = jnp.where(known, rows[..., None] - back, rows[..., None])
        changes = scaling.change_between(self.observations[earlier], self.observations[earlier + 1])
        steps = jnp.where(known[..., None], join(self.actions[earlier], changes), 0)
        size = scaling.state_size - scaling.observations
        return join(self.observations[rows], steps.reshape(*rows.shape, size))

    def transitions(self, rows: Int[Array, "*batch"]) -> Batch:
        scaling, before = self.scaling, self.observations[rows]
        after = scaling.near(self.observations[rows + 1], before)
        return Batch(
            self.states(rows),
            self.actions[rows],
            after,
            scaling.predicted * scaling.change_between(before, after),
            self.rewards[rows],
            self.terminated[rows],
            self.regimes[rows],
            self.age[rows],
        )

    def windows(
        self, rows: Int[Array, " batch"], length: int
    ) -> tuple[Int[Array, "batch length"], Bool[Array, "batch length"]]:
        """The `length` transitions from each row on, and which of them are inside its episode."""
        offsets, remaining = jnp.arange(length), self.remaining[rows][:, None]
        return rows[:, None] + jnp.minimum(offsets, remaining - 1), offsets < remaining

    def filtered(self, sensors: SensorFilter | None) -> "Dataset":
        if sensors is None:
            return self
        return replace(self, observations=sensors.run(self.observations, self.actions, self.age)[0])

    def with_history(self, history: int) -> "Dataset":
        return replace(self, scaling=replace(self.scaling, history=history))

    def relabelled(self, regimes: Int[np.ndarray, " rows"]) -> "Dataset":
        pool = _balanced_pool(regimes, np.asarray(self.remaining))
        return eqx.tree_at(lambda d: (d.regimes, d.pool), self, jax.device_put((regimes, pool)))

    def only(self, kept: Bool[np.ndarray, " rows"]) -> "Dataset":
        """Just the transitions from these rows, whose states still reach back past them."""
        rows = np.arange(len(kept))
        ends = np.minimum.accumulate(np.where(kept, len(kept), rows)[::-1])[::-1]
        remaining = jnp.asarray(np.minimum(self.remaining, ends - rows), jnp.int32)
        return replace(self, remaining=remaining).relabelled(np.asarray(self.regimes))


def choose(condition: Bool[Array, " batch"], one: Tree, other: Tree) -> Tree:
    """Each row of a batch from `one` where the condition holds, else from `other`."""
    return jax.vmap(select)(condition, one, other)


def make_dataset(episodes: Sequence[Episode], scaling: Scaling) -> Dataset:
    host = jax.device_get(scaling)
    lengths = np.array([len(episode) for episode in episodes])
    ends = np.cumsum(lengths + 1) - 1
    rows = ends[-1] + 1
    observations = np.empty((rows, scaling.observations), np.float32)
    actions = np.zeros((rows, scaling.actions), np.float32)
    rewards, regimes = np.zeros(rows, np.float32), np.zeros(rows, np.int32)
    terminated = np.zeros(rows, bool)
    for episode, end in zip(episodes, ends, strict=True):
        start = end - len(episode)
        observations[start : end + 1] = host.wrap(host.observation.encode(episode.readings))
        actions[start:end] = host.action.encode(episode.actions)
        terminated[end - 1] = episode.terminated
        if episode.rewards is not None:
            rewards[start:end] = host.reward.encode(episode.rewards)
        if episode.regimes is not None:
            regimes[start:end] = episode.regimes
    remaining = (np.repeat(ends, lengths + 1) - np.arange(rows)).astype(np.int32)
    age = (np.repeat(lengths, lengths + 1) - remaining).astype(np.int32)
    arrays = (observations, actions, rewards, terminated, regimes, age, remaining)
    return Dataset(scaling, *jax.device_put((*arrays, _balanced_pool(regimes, remaining))))


def sampled(logs: Logs, rows: int) -> Logs:
    """Evenly spaced episodes of about so many rows. The stride is odd, as regimes may alternate."""
    return replace(logs, episodes=logs.episodes[:: 1 + logs.transitions // rows | 1])


def measure_scaling(logs: Logs, history: int) -> Scaling:
    sample = sampled(logs, _ROWS_FOR_STATISTICS).episodes
    roles, runs = Machine.of(logs).roles, [episode.readings for episode in sample]
    values, changes = np.concatenate(runs), np.concatenate([np.diff(r, axis=0) for r in runs])
    for channel, turn in roles["turns"]:
        middle = (
            turn / math.tau * np.angle(np.exp(1j * math.tau / turn * values[:, channel]).mean())
        )
        values[:, channel] -= turn * np.round((values[:, channel] - middle) / turn)
        changes[:, channel] -= turn * np.round(changes[:, channel] / turn)
    observation = _standardiser(values)
    rewards = [e.rewards for e in sample if e.rewards is not None] or [np.zeros(1)]
    spread = np.sqrt(np.mean(np.square(changes / np.asarray(observation.scale)), 0, np.float64))
    return Scaling(
        observation,
        _standardiser(np.concatenate([e.actions for e in sample])),
        _standardiser(np.concatenate(rewards)),
        jnp.float32(np.where(spread > 0, spread, 1)),
        history,
        **roles,
    )


def _standardiser(values: np.ndarray) -> Affine:
    varies = np.ptp(values, axis=0) > 0
    spread = np.where(varies, values.std(0, np.float64), 1)
    return Affine(jnp.float32(values.mean(0, np.float64)), jnp.float32(spread))


def _balanced_pool(regimes: np.ndarray, remaining: np.ndarray) -> np.ndarray:
    """List each transition so often that a regime's share grows with the root of its count."""
    rows = np.flatnonzero(remaining > 0).astype(np.int32)
    regimes = np.maximum(regimes, 0)
    counts = np.bincount(regimes[rows])
    repeats = np.rint(np.sqrt(counts.max(initial=0) / np.maximum(counts, 1))).astype(int)
    return np.repeat(rows, repeats[regimes[rows]])
