"""Running a controller in Gymnasium environments, many episodes at a time."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import jax
import numpy as np

from aidif.agent.perception import Percept
from aidif.data.episodes import Episode
from aidif.errors import AidifError
from aidif.sim.endings import STRETCH, is_fall, stalled

MOST_STEPS = 100_000


@dataclass
class Trial:
    """One episode, and what was true and believed after each of its transitions."""

    observations: list[np.ndarray]
    actions: list[np.ndarray] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    truth: list[str | None] = field(default_factory=list)
    terminated: bool = False
    fell: bool = False
    percepts: Percept | None = None
    places: list[tuple[float, float]] = field(default_factory=list)
    """Where the body was, if the environment says."""
    size: float = 0.0
    nose_down: list[bool] = field(default_factory=list)

    @property
    def stuck(self) -> bool:
        """Whether it ended going nowhere, without a fall."""
        return not self.fell and bool(stalled(np.array(self.places), self.size)[-1:].any())

    @property
    def landed_on_nose(self) -> bool:
        """Whether it went nowhere for a stretch, mostly nose down. It may have risen since."""
        starts = np.flatnonzero(stalled(np.array(self.places), self.size))
        return any(sum(self.nose_down[i : i + STRETCH]) > STRETCH / 2 for i in starts)

    def as_episode(self) -> Episode:
        arrays = (np.array(x, np.float32) for x in (self.observations, self.actions, self.rewards))
        observations, actions, rewards = arrays
        return Episode(observations, actions, rewards, self.terminated)


class _OneAtATime:
    """A batch of one, for a controller that has only `reset` and `act`."""

    def __init__(self, controller: Any, seed: int) -> None:
        self.controller = controller
        reset(controller, seed)

    def act(self, observations: np.ndarray) -> list[np.ndarray]:
        return [self.controller.act(observations[0])]


def reset(controller: Any, seed: int) -> None:
    takes_seed = "seed" in inspect.signature(controller.reset).parameters
    controller.reset(**({"seed": seed} if takes_seed else {}))


def run_episodes(
    controller: Any,
    envs: Sequence[gymnasium.Env],
    seeds: Sequence[int],
    steps: int | None,
    on_step: Callable[[int], None] = lambda step: None,
) -> list[Trial]:
    """One episode in each of `envs`. The controller is handed observations and nothing else."""
    batched = hasattr(controller, "batch")
    batch = controller.batch(seeds) if batched else _OneAtATime(controller, seeds[0])
    trials = [
        Trial([np.array(env.reset(seed=seed)[0])]) for env, seed in zip(envs, seeds, strict=False)
    ]
    running, percepts = set(range(len(trials))), []
    for step in range((steps or MOST_STEPS) + 1):
        actions = batch.act(np.stack([trial.observations[-1] for trial in trials]))
        if step and hasattr(batch, "percept"):
            percepts.append(batch.percept)
        if not running or step == steps:
            break
        if hasattr(batch, "restart"):
            # An episode that has ended repeats its last reading, which would become a fault.
            for row in set(range(len(trials))) - running:
                batch.restart(row, 0)
        running = {i for i in running if _advance(trials[i], envs[i], actions[i])}
        on_step(step + 1)
    else:
        raise AidifError(f"an episode ran past {MOST_STEPS:,} steps; end it with steps=")
    if percepts:
        stacked = jax.tree.map(lambda *parts: np.stack(parts, axis=1), *percepts)
        for row, trial in enumerate(trials):
            trial.percepts = Percept(*(part[row, : len(trial.actions)] for part in stacked))
    return trials


def _advance(trial: Trial, env: gymnasium.Env, action: np.ndarray) -> bool:
    observation, reward, terminated, truncated, info = env.step(action)
    trial.observations.append(np.array(observation))
    trial.actions.append(np.array(action))
    trial.rewards.append(float(reward))
    trial.truth.append(info.get("regime"))
    trial.terminated, trial.fell = bool(terminated), is_fall(terminated, info, trial.rewards)
    if "x_position" in info:
        trial.places.append((info["x_position"], info.get("y_position", 0.0)))
        trial.size = info.get("body_size", 0.0)
    if "nose_down" in info:
        trial.nose_down.append(bool(info["nose_down"]))
    return not (terminated or truncated)
