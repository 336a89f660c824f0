"""What a linear fit shows of a machine: how long its memory is, its dead times and its noise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from aidif.data.episodes import Logs
from aidif.data.scaling import Scaling
from aidif.model.dataset import Dataset, make_dataset, measure_scaling, sampled
from aidif.training.split import FEWEST_TRANSITIONS
from aidif.training.world.moments import Moments, Sample

_WINDOWS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 80, 96)
"""The longest holds a dead time of 60 steps and the response that follows."""
_MOST_INPUTS, _MOST_CHANNELS, _ROWS = 800, 200, 40_000
_AS_GOOD = 0.002
"""Nats a step: about the standard error of a held-out likelihood on 20,000 rows."""
_FEEDBACK_LAGS = 8
"""Enough to reproduce a PID with a filtered derivative, or state feedback with an observer."""
LEAST_EXCITATION = 1e-3
"""Feedback alone leaves under 1e-5, and occasional set-point changes over 0.05."""
_SIGNIFICANT = 3.0, 9.0
"""The mean squared z-score at which an action's weights count as more than noise.

It is the higher where the action's main effect is plain, so that chance shortens no dead time.
"""


class Survey(NamedTuple):
    window: int
    """The steps of history from which plain least squares predicts held-out steps best."""
    longest: int
    """The most that these logs allow."""
    room: int
    """The most that the length of their episodes allows."""
    delays: Int[np.ndarray, "action channel"]
    """Steps before an action first moves a predicted channel; `longest` if it never does."""
    noise: Float[np.ndarray, " observation"]
    """Each sensor's standard deviation, standardised; 0 where none shows."""
    excitation: Float[np.ndarray, " action"]
    """The share of each action's moves that no readings, earlier moves or other actions explain."""

    @property
    def action_delays(self) -> list[int | None]:
        return [
            int(d) if d < self.longest else None for d in self.delays.min(1, initial=self.longest)
        ]

    @property
    def unexcited(self) -> Bool[np.ndarray, " action"]:
        return self.excitation < LEAST_EXCITATION

    @property
    def longest_delay(self) -> int:
        return max((delay or 0 for delay in self.action_delays), default=0)


def survey(data: Dataset, regimes: int) -> Survey | None:
    """None if the episodes are too short or too few to tell."""
    scaling, remaining = data.scaling, np.asarray(data.remaining)
    width, running = scaling.observations + scaling.actions, remaining > 0
    # The window leaves most of each regime's rows usable, and several rows to each weight.
    lengths, labels = (np.asarray(data.age) + remaining)[running], np.asarray(data.regimes)[running]
    room = int(min(np.median(lengths[labels == regime]) for regime in np.unique(labels)) / 3)
    if not room or running.sum() < FEWEST_TRANSITIONS or not scaling.predicted.any():
        return None
    most = min(room, _MOST_INPUTS / width, running.sum() / (5 * width * regimes))
    windows = [window for window in _WINDOWS if window <= max(most, 2)]
    data = data.with_history(windows[-1])
    moments = Moments.of(data, Sample.of(data, _ROWS), regimes)

    def within(window: int) -> Moments:
        cosines = np.arange(1 + windows[-1] * width, moments.features)
        return moments.keeping(np.concatenate([np.arange(1 + window * width), cosines]))

    losses = np.array([within(window).held_out_loss() for window in windows])
    window = windows[np.argmax(losses < losses.min() + _AS_GOOD)]
    best = within(window)
    weights = best.least_squares()
    errors, delays = best.errors(weights), _delays(best, scaling, window)
    delays[delays == window] = windows[-1]
    noise, lags = _noise(weights, errors, scaling, window), min(windows[-1], _FEEDBACK_LAGS)
    return Survey(window, windows[-1], room, delays, noise, excitation(within(lags), scaling))


def with_given(data: Dataset, own: Sequence[int] = ()) -> Dataset:
    """Mark the channels that stand still and then leap, as a logged target does and no machine can.

    `own` are known to be the machine's.
    """
    rows, observations = np.asarray(data.pool), np.asarray(data.observations)
    steps = (observations[rows + 1] - observations[rows])[:, : data.scaling.outputs]
    moving = np.count_nonzero(steps, axis=0)
    leaps = (moving < 0.05 * len(rows)) & ((steps**2).sum(0) >= moving)
    leaps[list(own)] = False
    given = () if leaps.all() else tuple(np.flatnonzero(leaps).tolist())
    return replace(data, scaling=replace(data.scaling, given=given))


def survey_logs(logs: Logs) -> tuple[Survey, Scaling] | None:
    """None also if there are too many channels to be quick about it."""
    if len(logs.observation_names + logs.action_names + logs.disturbance_names) > _MOST_CHANNELS:
        return None
    data = with_given(make_dataset(sampled(logs, 5 * _ROWS).episodes, measure_scaling(logs, 2)))
    found = survey(data, len(logs.regime_names) or 1)
    return found and (found, data.scaling)


def describe_delay(delay: int | None, period: float | None) -> str:
    if delay is None:
        return "no effect found"
    return f"{delay} step{'s' * (delay != 1)}" + (
        f" ({delay * period:.4g} s)" if period and delay else ""
    )


def describe_excitation(action: str, share: float) -> str:
    return (
        f"The logs cannot show what {action} does: {1 - share:.3%} of its moves follow "
        "from the readings and the other actions, as under feedback to a set point that never "
        "changes. They need set-point changes, or a test run with the signal of `aidif excite`."
    )


def _delays(moments: Moments, scaling: Scaling, window: int) -> np.ndarray:
    """The most lags of each action that can be dropped, by nested Wald tests."""
    novel = np.flatnonzero(moments.novel())
    lag, source = np.divmod(novel - 1, scaling.observations + scaling.actions)
    moments = moments.keeping(novel)
    weights = moments.least_squares()
    weights /= np.sqrt(np.diag(moments.errors(weights)))
    covariances = np.linalg.inv(moments.split()[0] + 1e-4 * np.eye(moments.features))
    savings = np.zeros((scaling.actions, window + 1, weights.shape[-1]))
    for action in range(scaling.actions):
        own = np.flatnonzero((source == action) & (lag >= 0) & (lag < window))
        scores = [
            np.linalg.solve(np.linalg.cholesky(covariance[np.ix_(own, own)]), each[own])
            for covariance, each in zip(covariances, weights, strict=True)
        ]
        squares = np.mean(np.square(scores), 0)
        savings[action, 1:] = np.clip(squares.max(0, initial=0) / 100, *_SIGNIFICANT)
        savings[action, 1 + lag[own]] -= squares
    return savings.cumsum(1).argmax(1)


def excitation(moments: Moments, scaling: Scaling) -> np.ndarray:
    """As in `Survey`. A logged target explains nothing here: its leaps do excite the machine."""
    actions, width = 1 + np.arange(scaling.actions), scaling.observations + scaling.actions
    given, squares = given_features(moments, scaling), moments.split()[0]
    now, last = actions, actions + width
    moves = squares[:, now, now] - 2 * squares[:, now, last] + squares[:, last, last]
    ridge = 1e-12 * moments.steps * np.eye((~given).sum())
    left = 1 / np.linalg.inv(squares[:, ~given][..., ~given] + ridge)[:, now, now]
    return np.clip(left.sum(0) / (moves.sum(0) + 1e-7 * moments.steps), 0, 1)


def given_features(moments: Moments, scaling: Scaling) -> Bool[np.ndarray, " features"]:
    """Which of the inputs are a logged target's present or past values."""
    width, features = scaling.observations + scaling.actions, np.arange(moments.features)
    return np.isin((features - 1) % width - scaling.actions, scaling.given) & (features > 0)


def _noise(weights: np.ndarray, errors: np.ndarray, scaling: Scaling, window: int) -> np.ndarray:
    """The flat floor of each channel's noise spectrum. A push on the machine falls off above it."""
    channels, noise = np.flatnonzero(scaling.predicted), np.zeros(scaling.observations)
    lags = weights.mean(0)[1 : 1 + window * (scaling.observations + scaling.actions)]
    lags = lags.reshape(window, -1, len(channels))[:, scaling.actions + channels]
    frequencies = np.linspace(np.pi / 3, np.pi, 64)
    back = np.exp(-1j * frequencies)[:, None, None]
    changes = np.tensordot(back[:, 0] ** np.arange(1, window), lags[1:], 1)
    step = np.asarray(scaling.change)[channels]
    whitening = (1 - back) * (np.eye(len(channels)) - changes) - back * step[:, None] * lags[0]
    response = np.linalg.pinv(whitening)
    spectrum = (response.conj() * (errors @ response)).sum(1).real
    shapes = np.stack([np.ones_like(frequencies), 1 / (2 - 2 * np.cos(frequencies))], 1)
    floor = np.linalg.lstsq(shapes, spectrum)[0][0]
    shows = (floor > 0.1 * np.diag(errors)) & (floor > 1e-4)
    noise[channels] = step * np.sqrt(shows * np.minimum(abs(floor), np.diag(errors)))
    return noise
