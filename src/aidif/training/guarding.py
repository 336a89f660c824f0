"""Learning from the logs what a sound sensor does."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif._util.compiling import quick_jit
from aidif._util.numerics import on_cpu
from aidif.agent.faults import BEYOND_NOISE, FADING, FEWEST_REPEATS, SETTLING
from aidif.agent.step import USUAL_REACH, AnyModel
from aidif.data.episodes import Logs
from aidif.model.dataset import Dataset, make_dataset, sampled
from aidif.model.guard import NEVER, Guard
from aidif.model.world import World
from aidif.training.world.forecasts import forecast_errors

Ranges = Mapping[int, tuple[float, float]]
"""By reading, in the log's units."""

_ROWS, _PREDICTED_ROWS = 300_000, 20_000
_JUMP_STEPS, _JUMP_SPAN = 5.0, 0.5
"""A jump exceeds so many of the largest logged step, and this share of the logged range.

A knock can do either. A sensor that is off by less moves the machine by less.
"""
_CHANCE, _MOST_REPEATS = 1e-7, 20
"""Of a sound channel's repeats. One that takes longer to rule out is too coarse to show noise."""
_MARGIN = 2.0
"""Over the most that the logs held."""
_LEAST_TRUST, _USEFUL = 14, 0.25
"""A prediction stands in for the rest of a plan of the paper's length; then, up to the horizon, for
as long as held-out forecasts miss by under this share of the channel's spread."""


def guarded(model: Any, guard: Guard | None) -> AnyModel:
    return replace(model, skills=replace(model.skills, guard=guard))


@on_cpu()
def fit_guard(
    world: World, held_out: Dataset, logs: Logs, ranges: Ranges, before: Guard | None = None
) -> Guard:
    """What an earlier guard allowed stays allowed, but for `ranges` that are given anew."""
    scaling = world.scaling
    data = make_dataset(sampled(logs, _ROWS).episodes, scaling)
    values, rows = np.asarray(data.observations), np.flatnonzero(np.asarray(data.remaining) > 0)
    steps = abs(jax.device_get(scaling).wrap(values[rows + 1] - values[rows]))
    logged = np.stack([values.min(0), values.max(0)])
    watched = scaling.predicted & (steps.max(0) > 0)
    jump = np.maximum(_JUMP_STEPS * steps.max(0), _JUMP_SPAN * np.ptp(logged, axis=0))
    resolution = np.where(steps > 0, steps, NEVER).min(0)

    some = np.arange(len(rows)) // 500 % -(-len(rows) // _PREDICTED_ROWS) == 0
    repeats = _runs(steps == 0)
    errors, owed = jax.device_get(_standstills(world, data, rows[some], repeats[some] > SETTLING))
    noise = 1.48 * np.median(errors, axis=0) + 1e-9
    chance = np.minimum(resolution / (np.sqrt(2 * np.pi) * noise), 0.99)
    patience = np.maximum(np.log(_CHANCE) / np.log(chance), _MARGIN * repeats.max(0) + 1)
    patience = np.where(patience > _MOST_REPEATS, NEVER, np.ceil(patience).clip(FEWEST_REPEATS))
    usual = np.maximum(np.asarray(scaling.change), resolution)
    slack = np.maximum(_MARGIN * owed.max(0), BEYOND_NOISE * usual)

    jump, patience, slack = (np.where(watched, x, NEVER) for x in (jump, patience, slack))
    reach = np.maximum(_MARGIN * abs(np.asarray(data.actions)).max(0), USUAL_REACH)
    allowed = np.full_like(logged, NEVER) * [[-1], [1]]
    surprise, trust = BEYOND_NOISE * noise, _trust(world, held_out)
    parts = allowed, logged, jump, resolution, surprise, patience, slack, trust, reach
    guard = Guard(*map(jnp.float32, parts))
    if before is not None:
        lowest = jnp.minimum(guard.logged[0], before.logged[0])
        guard = jax.tree.map(jnp.maximum, guard, before)
        guard = replace(guard, allowed=before.allowed, logged=guard.logged.at[0].set(lowest))
    return replace(guard, allowed=_allowed(world, guard.allowed, ranges))


def _allowed(world: World, before: Array, ranges: Ranges) -> Float[Array, "2 observation"]:
    allowed, (centre, scale) = np.array(before), jax.tree.leaves(world.scaling.observation)
    for channel, ends in ranges.items():
        scaled = (np.array(ends, float) - float(centre[channel])) / float(scale[channel])
        # A reading at the very end of its range must not be rounded past it.
        slack = 4 * np.spacing(np.float32(np.abs(ends).clip(0, NEVER))) / float(scale[channel])
        allowed[:, channel] = np.clip(
            scaled + (slack + 1e-6 * abs(scaled)) * [-1, 1], -NEVER, NEVER
        )
    return jnp.asarray(allowed)


def _runs(repeated: np.ndarray) -> np.ndarray:
    """How many rows in a row have been true, in each column."""
    counts = repeated.cumsum(0)
    return counts - np.maximum.accumulate(counts * ~repeated)


@quick_jit
def _standstills(world: World, data: Dataset, rows: Array, still: Array) -> tuple[Array, Array]:
    """Each step's error, and the movement owed by a repeated reading, in the regime that fits."""
    steps = data.transitions(rows)
    expected = world.predict(steps.state[:, None], steps.action[:, None], world.embeddings)[0].mean
    settled = steps.age >= jnp.minimum(data.scaling.history - 1, steps.age.max() // 2)
    errors = expected - steps.observation[:, None]

    def owe(owed: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        owed = step[1] * (FADING * owed + step[0])
        return owed, jnp.abs(owed).min(0)

    repeats = still & settled[:, None]
    return jnp.abs(errors).min(1), jax.lax.scan(owe, 0 * errors[0], (errors, repeats))[1]


def _trust(world: World, held_out: Dataset) -> Float[np.ndarray, " observation"]:
    trust = np.full(world.scaling.observations, _LEAST_TRUST)
    if world.architecture.horizon > _LEAST_TRUST + 1:
        useful = np.cumprod(np.asarray(_forecasts(world, held_out)) < _USEFUL, axis=0)
        trust = np.where(world.scaling.predicted, np.maximum(trust, useful.sum(0)), trust)
    return trust


@quick_jit
def _forecasts(world: World, data: Dataset) -> Float[Array, "steps observation"]:
    def change(state: Array, action: Array, regime: Array) -> Array:
        return world.dynamics(state, action, world.embeddings[regime]).change

    return forecast_errors(change, data, jax.random.key(0), world.architecture.horizon - 1, 200)
