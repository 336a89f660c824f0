"""`evaluate`: returns, failures, and how quickly and surely the controller noticed each switch."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
from scipy.optimize import linear_sum_assignment

from aidif._util.files import PathLike
from aidif._util.intervals import Estimate, estimate
from aidif._util.progress import progress_bar
from aidif._util.stopwatch import time_calls
from aidif.data.episodes import Logs
from aidif.data.recording import numbered
from aidif.data.writing import save_logs
from aidif.errors import AidifError
from aidif.sim.rollout import Trial, reset, run_episodes

FIRST_SEED = 10_000
"""Reported figures start here. Settings were tuned on seeds below it."""
GRACE = 10
"""An alarm within this many steps of a switch is not false."""
_MOST_WINDOWS = 6
_TIMED_STEPS = 300


@dataclass(frozen=True, eq=False)
class Evaluation:
    trials: list[Trial]
    controller: Any

    def returns(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Each episode's sum of rewards over steps `start` to `stop` − 1."""
        return np.array([sum(trial.rewards[start:stop]) for trial in self.trials])

    @property
    def total(self) -> Estimate:
        return estimate(self.returns())

    @cached_property
    def edges(self) -> list[int]:
        """Where windows begin and end: at the switches, if all episodes share a few."""
        switches = sorted({step for trial in self.trials for step in _switches(trial)})
        longest = max(len(trial.rewards) for trial in self.trials)
        return [0, *(switches if len(switches) < _MOST_WINDOWS else ()), longest]

    @property
    def windows(self) -> dict[str, Estimate]:
        return {f"{a}-{b - 1}": estimate(self.returns(a, b)) for a, b in pairwise(self.edges)}

    @property
    def falls(self) -> float:
        """The share of episodes that terminated without success, or ended with `info["fallen"]`."""
        return float(np.mean([trial.fell for trial in self.trials]))

    @property
    def stuck(self) -> float:
        """The share of episodes that did not fall, but went nowhere in their last 50 steps.

        Nowhere is less than a tenth as far as in the episode's best 50 steps. It needs
        `info["x_position"]`, which Gymnasium's walking bodies give.
        """
        return float(np.mean([trial.stuck for trial in self.trials]))

    @property
    def failures(self) -> float:
        """The share of episodes that fell or ended stuck."""
        return float(np.mean([trial.fell or trial.stuck for trial in self.trials]))

    @property
    def nose_landings(self) -> float | None:
        """The share of HalfCheetah episodes stuck on the nose at any time; otherwise None."""
        landed = [trial.landed_on_nose for trial in self.trials if trial.nose_down]
        return float(np.mean(landed)) if landed else None

    @property
    def delays(self) -> list[int]:
        """For each switch to a known regime, the transitions until it was the most probable.

        A switch that is never noticed counts one more than the steps it lasted.
        """
        delays = []
        for trial, belief in self._beliefs:
            for start, stop in pairwise([*_switches(trial), len(trial.truth)]):
                if trial.truth[start] in self._indices:
                    right = belief[start:stop].argmax(1) == self._indices[trial.truth[start]]
                    delays.append(int(np.append(right, True).argmax()) + 1)
        return delays

    @property
    def accuracy(self) -> dict[str, float]:
        """For each regime met, the share of steps with its probability on the right side of ½."""
        if not self._indices:
            return {}
        truth = np.concatenate([trial.truth for trial, _ in self._beliefs])
        belief = np.concatenate([belief for _, belief in self._beliefs])
        return {
            name: float(np.mean((belief[:, index] > 0.5) == (truth == name)))
            for name, index in self._indices.items()
        }

    @property
    def false_alarms(self) -> float | None:
        """Per 1,000 switch-free steps. Needs an environment that names its regime."""
        alarms = []
        for trial in self.trials:
            if trial.percepts is not None and trial.truth[0] is not None:
                excused = np.add.outer(_switches(trial), np.arange(GRACE))
                calm = ~np.isin(np.arange(len(trial.truth)), excused)
                alarms.append(trial.percepts.changed[calm])
        return float(1_000 * np.concatenate(alarms).mean()) if alarms else None

    @cached_property
    def latency(self) -> dict[str, float]:
        """Milliseconds for one `act`, replaying an episode singly. It resets the controller."""
        reset(self.controller, 0)
        times = time_calls(self.controller.act, self.trials[0].observations[: 1 + _TIMED_STEPS])
        reset(self.controller, 0)
        return {f"p{p}": float(np.percentile(times[1:], p)) for p in (50, 99)}

    def summary(self, timed: bool = True) -> dict[str, Any]:
        return {
            "episodes": len(self.trials),
            "windows": {name: window._asdict() for name, window in self.windows.items()},
            "total": self.total._asdict(),
            "falls": self.falls,
            "stuck": self.stuck,
            "failures": self.failures,
            "nose_landings": self.nose_landings,
            "median_delay": float(np.median(self.delays)) if self.delays else None,
            "accuracy": self.accuracy,
            "false_alarms_per_1000": self.false_alarms,
        } | ({"latency_ms": self.latency} if timed else {})

    def save_logs(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the episodes, without regime labels, as logs to learn further from."""
        episodes = tuple(trial.as_episode() for trial in self.trials)
        sizes = episodes[0].observations.shape[1], episodes[0].actions.shape[1]
        logs = Logs(
            episodes,
            getattr(self.controller, "observation_names", numbered("observation", sizes[0])),
            getattr(self.controller, "action_names", numbered("action", sizes[1])),
            sample_period=getattr(self.controller, "sample_period", None),
        )
        save_logs(logs, path, overwrite)

    def __repr__(self) -> str:
        return (
            f"Evaluation({len(self.trials)} episodes, total {self.total}, "
            f"falls {self.falls:.0%}, stuck {self.stuck:.0%})"
        )

    @cached_property
    def _beliefs(self) -> list[tuple[Trial, np.ndarray]]:
        return [(t, np.asarray(t.percepts.regimes)) for t in self.trials if t.percepts is not None]

    @cached_property
    def _indices(self) -> dict[Any, int]:
        """The controller's index for each true regime: by name, or by the best one-to-one match."""
        truths = sorted({name for trial, _ in self._beliefs for name in trial.truth if name})
        if not truths:
            return {}
        names = self.controller.regime_names
        if not self.controller.world.machine.discovered or set(truths) <= set(names):
            return {truth: names.index(truth) for truth in truths if truth in names}
        overlap = [
            sum(belief[np.array(trial.truth) == truth].sum(0) for trial, belief in self._beliefs)
            for truth in truths
        ]
        rows, codes = linear_sum_assignment(np.array(overlap), maximize=True)
        return {truths[row]: int(code) for row, code in zip(rows, codes, strict=True)}


def evaluate(
    controller: Any,
    make_env: Callable[[], gymnasium.Env],
    episodes: int = 100,
    *,
    steps: int | None = None,
    seed: int = FIRST_SEED,
    batch: int = 100,
    progress: bool = False,
) -> Evaluation:
    """Run anything with `reset` and `act`, until each episode ends or has had `steps` steps.

    Episode i uses seed + i. An AIDIF controller runs `batch` environments at once. Delay and
    false alarms are measured if the environment's `info["regime"]` names the true regime.
    """
    if min(episodes, batch, 1 if steps is None else steps) < 1 or seed < 0:
        raise AidifError("episodes, steps and batch must be at least 1, and seed at least 0")
    if not callable(make_env):
        raise AidifError("make_env must be a function that makes an environment: lambda: env")
    size = min(batch, episodes) if hasattr(controller, "batch") else 1
    trials: list[Trial] = []
    with ExitStack() as stack:
        envs = [make_env() for _ in range(size)]
        envs = list({id(getattr(env, "unwrapped", env)): env for env in envs}.values())
        for env in envs:
            stack.callback(env.close)
        length = (
            steps or getattr(getattr(envs[0], "spec", None), "max_episode_steps", None) or 1_000
        )
        show = stack.enter_context(progress_bar("episodes", episodes, progress))
        while len(trials) < episodes:
            seeds = range(seed + len(trials), seed + min(len(trials) + len(envs), episodes))

            def on_step(step: int, done: int = len(trials), count: int = len(seeds)) -> None:
                show(done + count * min(step, length) // length)

            trials += run_episodes(controller, envs, seeds, steps, on_step)
    return Evaluation(trials, controller)


def _switches(trial: Trial) -> list[int]:
    return [step + 1 for step, (a, b) in enumerate(pairwise(trial.truth)) if a != b]
