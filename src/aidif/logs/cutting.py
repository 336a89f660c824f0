"""Cutting a recording into episodes, so that no transition is false."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aidif.errors import AidifError
from aidif.logs import timing
from aidif.logs.episodes import MISSING_VALUES, TIME_GAP, Cut, Episode
from aidif.logs.recording import MOST_CHANNELS, Recording
from aidif.logs.resets import find_resets

_BLOCK = 8_192
_COARSEST_ROUNDING = 0.02


class Pieces(NamedTuple):
    episodes: list[Episode]
    cuts: list[Cut]
    sample_period: float | None


def cut(recording: Recording, skip_missing: bool = False, resets: bool = True) -> Pieces:
    """Split at flags, time gaps, missing values and, if `resets`, at resets that nothing flags."""
    log = _as_float32(recording)
    rows, before = len(log.actions), log.observations
    terminals = np.zeros(rows, bool) if log.terminals is None else log.terminals
    flagged = terminals if log.ends is None else terminals | log.ends
    last = np.arange(rows) == rows - 1
    if log.next_observations is None:
        after, joined = np.concatenate([before[1:], before[-1:]]), ~last
    else:
        after, joined = log.next_observations, np.zeros(rows, bool)
        for start in range(0, rows - 1, _BLOCK):
            following = before[start + 1 : start + 1 + _BLOCK]
            block = after[start : start + len(following)]
            joined[start : start + len(block)] = ((block == following) | np.isnan(block)).all(1)
    # Across a flag, a row that leads to the next one leads into the next episode.
    valid = ~(flagged & joined) & ~(last & (log.next_observations is None))
    terminated = np.where(valid, terminals | np.append((terminals & ~valid)[1:], False), False)
    causes = {"jump in next_observations": ~joined & ~flagged & ~last}

    complete = _complete(log, after, valid, skip_missing or log.may_have_holes)
    causes[MISSING_VALUES], valid = valid & ~complete, valid & complete
    period = log.sample_period
    if log.times is not None:
        intervals, within = np.append(np.diff(log.times), np.nan), joined & ~flagged
        measured = timing.sample_period(intervals[within], log.source)
        if period := period or measured:
            causes[TIME_GAP] = within & valid & timing.is_gap(intervals, period)
            valid &= ~causes[TIME_GAP]
    if resets and log.ends is None and valid.any():
        starts = np.flatnonzero(np.append(True, (flagged | ~joined)[:-1]) & valid)
        found = find_resets(before, after, valid, starts if len(starts) else valid.argmax()[None])
        causes["unflagged reset"] = np.isin(np.arange(rows), found)
        valid[found] = False

    goes_on = valid & joined & ~flagged & np.append(valid[1:], False)
    firsts = np.flatnonzero(valid & ~np.append(False, goes_on[:-1]))
    stops = np.flatnonzero(valid & ~goes_on) + 1
    # The system hands out one large block far faster than thousands of small ones.
    edges = np.cumsum([0, *(stops - firsts + 1)])
    rooms = np.split(np.empty((edges[-1], before.shape[1]), np.float32), edges[1:-1])
    episodes = [
        _episode(log, after, first, room, bool(terminated[stop - 1]), period)
        for first, stop, room in zip(firsts.tolist(), stops.tolist(), rooms, strict=False)
    ]
    cuts = [Cut(log.source, cause, np.flatnonzero(at)) for cause, at in causes.items() if at.any()]
    return Pieces(episodes, cuts, period)


def _episode(
    log: Recording,
    after: np.ndarray,
    first: int,
    room: np.ndarray,
    terminated: bool,
    period: float | None,
) -> Episode:
    """The episode from row `first` whose observations fill `room`."""
    stop = first + len(room) - 1
    span, times = slice(first, stop), None
    if log.times is not None:
        times = np.append(log.times[span], log.times[stop - 1] + (period or 0))
    return Episode(
        np.concatenate([log.observations[span], after[stop - 1 : stop]], out=room),
        log.actions[span],
        None if log.rewards is None else log.rewards[span],
        terminated,
        None if log.regimes is None else log.regimes[span],
        log.source,
        first,
        times,
    )


def _complete(log: Recording, after: np.ndarray, needed: np.ndarray, allowed: bool) -> np.ndarray:
    """Which rows have every value of their transition."""
    parts = [(log.observations, log.observation_names), (after, log.observation_names)]
    parts.append((log.actions, log.action_names))
    if log.rewards is not None:
        parts.append((log.rewards[:, None], ("the reward",)))
    complete = np.ones(len(after), bool) if log.regimes is None else log.regimes >= 0
    for values, names in parts:
        if np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
            continue
        finite = np.isfinite(values)
        if not allowed and len(holes := np.argwhere(~finite & needed[:, None])):
            row, column = holes[0]
            raise AidifError(
                f"{log.source}: {names[column]} is {values[row, column]} at row {row} (NaN and "
                "infinity cannot be learned from); mend it, or split episodes there with "
                "--skip-missing (skip_missing=True)"
            )
        if len(empty := np.flatnonzero(~finite.any(0))):
            raise AidifError(f"{log.source}: {names[empty[0]]} is empty or NaN in every row")
        complete &= finite.all(1)
    return complete


def _as_float32(log: Recording) -> Recording:
    channels = len(log.observation_names) + len(log.action_names)
    if not log.observations.size:
        raise AidifError(f"{log.source} is empty")
    if channels > MOST_CHANNELS:
        raise AidifError(f"{log.source} has {channels} channels; the limit is {MOST_CHANNELS}")
    if log.observations.dtype != np.float32 and len(log.observations) > 100:
        values = log.observations.astype(float, copy=False)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        span, rounding = high - low, np.abs(high) * np.finfo(np.float32).eps
        if len(
            coarse := np.flatnonzero(
                (span > 1e-6 * rounding) & (rounding > _COARSEST_ROUNDING * span)
            )
        ):
            raise AidifError(
                f"{log.source}: {log.observation_names[coarse[0]]} varies too little around "
                f"{high[coarse[0]]:.10g} for single precision; subtract an offset from it"
            )
    names = ("observations", "actions", "next_observations", "rewards")
    arrays = {name: array for name in names if (array := getattr(log, name)) is not None}
    with np.errstate(over="ignore"):
        return replace(
            log, **{name: a.astype(np.float32, "C", copy=False) for name, a in arrays.items()}
        )
