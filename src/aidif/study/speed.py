"""Timing a controller, and anything else beside it."""

import math
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from aidif._util.stopwatch import time_calls
from aidif.runtime.controller import Controller
from aidif.runtime.observer import Observer

_ROUNDS = 10
_PEER_SECONDS = 3.0
_BATCH, _BATCH_STEPS = 256, 30


class Latency(NamedTuple):
    """In milliseconds."""

    p50: float
    p99: float
    worst: float
    first_tenth: float
    last_tenth: float
    late: float
    """The share of calls that took longer than the control period."""
    memory_growth_mb: float
    """Of the process's peak, after the first tenth."""


def readings(controller: Observer, count: int) -> np.ndarray:
    """Plausible observations. A decision does the same arithmetic whatever they are."""
    scaling = controller.world.scaling.observation
    noise = np.random.default_rng(0).standard_normal((count, len(controller.observation_names)))
    return np.asarray(scaling.centre) + 0.3 * np.asarray(scaling.scale) * noise


def time_side_by_side(
    acts: Mapping[str, Callable[[np.ndarray], object]],
    observations: np.ndarray,
    period_ms: float,
) -> dict[str, Latency]:
    """Take turns in ten rounds, so that all meet the same load.

    The first of `acts` sees every observation. The others stop early when they are slow.
    """
    rounds: dict[str, list[np.ndarray]] = {name: [] for name in acts}
    peaks = []
    for act in acts.values():
        act(observations[0])
    for part in np.array_split(observations, _ROUNDS):
        for order, (name, act) in enumerate(acts.items()):
            rounds[name].append(time_calls(act, part, _PEER_SECONDS / _ROUNDS if order else np.inf))
        peaks.append(peak_memory_mb())

    def summary(parts: list[np.ndarray]) -> Latency:
        times = np.concatenate(parts)
        figures = (*np.percentile(times, [50, 99, 100]), np.median(parts[0]), np.median(parts[-1]))
        return Latency(*map(float, (*figures, np.mean(times > period_ms), peaks[-1] - peaks[0])))

    return {name: summary(parts) for name, parts in rounds.items()}


def batched_decisions_per_second(controller: Controller) -> float:
    batch, rows = controller.batch(range(_BATCH)), readings(controller, _BATCH * _BATCH_STEPS)
    times = time_calls(batch.act, np.split(rows, _BATCH_STEPS), 10)
    return 1e3 * _BATCH / float(np.median(times[1:]))


def peak_memory_mb() -> float:
    """NaN on Windows."""
    try:
        import resource
    except ImportError:
        return math.nan
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
