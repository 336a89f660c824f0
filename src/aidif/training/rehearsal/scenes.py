"""The machines and tasks of a rehearsal, drawn from what the logs show and leave uncertain."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from aidif._util.compiling import quick_jit
from aidif.agent.step import AnyModel
from aidif.data.episodes import Logs
from aidif.model.dataset import Dataset
from aidif.model.regulator import Regulator
from aidif.training.rehearsal.playing import Played, Scene, as_logged, stacked
from aidif.training.world.identification import Identified, recent_movement
from aidif.training.world.moments import FOLDS, Sample

_SCENES, _HOLDS, _SHORTEST_HOLD = 8, 3, 60
GAIN, PUSH, _BEYOND = 0.25, 0.15, 0.3
"""The unlogged change: to each gain; a push in half-ranges of each action; past the last regime."""
_STIFFNESS = 0.15
"""Those machines also depend more or less on each observation, which no latent can express."""

states_at = quick_jit(Dataset.states)


class Replays(NamedTuple):
    """Stretches of the logs, as scenes in which ours takes over from the logged controller."""

    scenes: list[Scene]
    logged: Played
    counted: Bool[np.ndarray, "scene steps"]
    """The steps after the takeover, up to the end of the episode."""


def hold_steps(model: AnyModel) -> int:
    """For which a target stays. A scene has several such holds."""
    return max(round(1.5 * model.world.architecture.horizon), _SHORTEST_HOLD)


def new_scene(model: AnyModel, weights: Any, state: Any, latent: Any, targets: Any) -> Scene:
    """With no noise and no change. `targets` has one row, or one for each hold."""
    scaling, steps = model.world.scaling, _HOLDS * hold_steps(model)
    state, latent = np.asarray(state), np.asarray(latent, np.float32)
    return Scene(
        None if weights is None else np.asarray(weights),
        state,
        np.tile(latent, (steps, 1)),
        np.zeros((steps, scaling.observations), np.float32),
        np.tile(scaling.latest(state), (steps, 1)),
        np.asarray(targets, np.float32).repeat(steps // len(targets), 0),
        np.full((steps, scaling.actions), np.nan, np.float32),
        np.zeros((steps, scaling.actions), np.float32),
    )


def draw_scenes(
    model: Regulator, found: Identified, set_points: np.ndarray | None, seed: int
) -> list[Scene]:
    """Machines start in a logged regime, and most change half-way. The noise is held-out errors."""
    data, random, dynamics = found.data, np.random.default_rng(seed), model.dynamics
    known, pushes = np.asarray(model.latents), np.asarray(dynamics.pushes)
    steps, observations = np.arange(_HOLDS * hold_steps(model)), np.asarray(data.observations)
    sample, channels = Sample.of(data, 20_000, seed), model.skills.preference.target_channels
    movement = np.asarray(recent_movement(dynamics, data, sample.rows)).sum(1)
    levels = len(pushes) + np.arange(data.scaling.observations)
    slopes = np.asarray(dynamics.slopes)[: len(known), levels]
    present, scenes = np.unique(sample.regimes), []
    for index in range(_SCENES):
        regime, other = np.roll(present, -index)[[0, 1 % len(present)]]
        own = sample.regimes == regime
        calm = sample.rows[own & (movement <= np.median(movement[own]))]
        start, later = random.choice(calm), known[other if index // 2 % 2 else regime].copy()
        weights = np.array(found.rivals)[index % FOLDS]
        push = np.zeros(len(pushes))
        if index >= _SCENES // 2:
            stiffness = _STIFFNESS * random.uniform(-1, 1, slopes.shape[1:])
            weights[: len(known), 1 + levels] += stiffness * slopes
            gains, push = random.uniform(-1, 1, (2, len(pushes)))
            later += _BEYOND * (later - known[regime]) * random.uniform(-1, 1)
            later[len(known) : len(weights)] += GAIN * gains
        # Targets move in a rehearsal even where the logged ones never did.
        asked = observations[random.choice(calm, _HOLDS)][:, channels]
        if set_points is not None:
            moving = np.ptp(set_points, axis=0) > 0
            asked = np.where(moving, set_points[random.choice(calm, _HOLDS)], asked)
        noise = found.residuals.take(random.integers(len(found.residuals)) + steps, 0, mode="wrap")
        scene = new_scene(model, weights, states_at(data, start), known[regime], asked)
        scene.latents[len(steps) // 2 :] = later
        scene.pushes[len(steps) // 2 :] = PUSH * push
        scene.noise[:] = noise @ dynamics.spread
        scene.outside[:] = observations.take(start + 1 + steps, 0, mode="wrap")
        scenes.append(scene)
    return scenes


def draw_replays(
    model: AnyModel, data: Dataset, set_points: np.ndarray | None, opponents: Sequence, seed: int
) -> Replays:
    """One stretch for each opponent. Without set points, targets are values that were reached."""
    age, remaining, regimes = map(np.asarray, (data.age, data.remaining, data.regimes))
    observations, actions = np.asarray(data.observations), np.asarray(data.actions)
    hold, channels = hold_steps(model), model.skills.preference.target_channels
    steps, latents = np.arange(_HOLDS * hold), np.asarray(model.latents)
    pool, random = np.flatnonzero(remaining > 0), np.random.default_rng([seed, 2])
    places = (np.arange(len(opponents)) + random.random()) / len(opponents)
    middles = pool[(places * len(pool)).astype(int)]
    runs = []
    for weights, middle in zip(opponents, middles, strict=True):
        start = middle - min(age[middle], max(len(steps) // 2, len(steps) - remaining[middle]))
        rows = start + np.minimum(steps, remaining[start] - 1)
        reached = observations[rows[hold - 1 :: hold] + 1][:, channels]
        asked = reached if set_points is None else set_points[rows]
        scene = new_scene(model, weights, np.zeros(data.scaling.state_size, "f"), latents[0], asked)
        scene.latents[:] = latents[regimes[rows]]
        shadow = min(data.scaling.history, remaining[start] // 3)
        scene.taken[:shadow] = actions[rows[:shadow]]
        counted = (steps >= shadow) & (steps < remaining[start])
        runs.append((*jax.device_get(as_logged(model, scene, data, rows)), counted))
    scenes, logged, counted = map(list, zip(*runs, strict=True))
    return Replays(scenes, stacked(logged), np.stack(counted))


def logged_set_points(model: AnyModel, logs: Logs) -> Float[np.ndarray, "rows target"] | None:
    """The old controller's, scaled, if the logs have one for each target."""
    preference = model.skills.preference
    names = [logs.observation_names[channel] for channel in preference.target_channels]
    if not names or not set(names) <= set(logs.set_points):
        return None
    columns = [list(logs.set_points).index(name) for name in names]
    values = np.concatenate([np.asarray(e.set_points)[:, columns] for e in logs.episodes])
    return np.asarray(jax.device_get(preference).scale_targets(values), np.float32)
