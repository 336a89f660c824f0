"""A controller's targets, now and at the coming steps."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from aidif._util.names import find_name
from aidif.data.machine import Machine
from aidif.errors import AidifError
from aidif.planning.goals.scaled import ScaledGoal


def held(rows: Float[np.ndarray, "*batch ahead channel"], count: int) -> np.ndarray:
    """The first `count` rows, with the last repeated if there are fewer."""
    return rows.take(np.arange(count), axis=-2, mode="clip")


class Targets:
    def __init__(self, machine: Machine, goal: ScaledGoal, origin: np.ndarray) -> None:
        self._machine, self._channels = machine, goal.target_channels
        self.schedules = [np.full(1, term.value) for term in goal.goal.targets]
        self.origin = origin[self._channels]
        scaling = goal.scaling.observation
        centre, scale = scaling.centre[self._channels], scaling.scale[self._channels]
        self._ranges, self._slack = (np.float64(goal.target_range * scale) + centre).T, 1e-4 * scale
        self.version = object()
        """Replaced by each call of `set`."""

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        names = (self._machine.observation_names[channel] for channel in self._channels)
        return dict(zip(names, map(tuple, self._ranges.tolist()), strict=True))

    def set(self, channel: int | str, value: ArrayLike) -> None:
        index = find_name(channel, self._machine.observation_names, "observation")
        name = self._machine.observation_names[index]
        if index not in self._channels:
            raise AidifError(
                f"the goal has no target on {self._machine.label(name)}; give it one with set_goal"
            )
        try:
            values = np.array(value, float, ndmin=1)
        except (TypeError, ValueError):
            values = np.empty(0)
        if values.ndim > 1 or not len(values):
            raise AidifError(f"a target is a number or a sequence of them, got {value!r:.80}")
        slot = self._channels.index(index)
        (low, high), slack = self._ranges[slot], self._slack[slot]
        inside = (low - slack <= values) & (values <= high + slack)
        if turn := dict(self._machine.angles).get(name):
            covered = high - low > 0.9 * turn
            inside = np.isfinite(values) & (
                covered | ((values - low + slack) % turn <= high - low + 2 * slack)
            )
        if not inside.all():
            raise AidifError(
                f"the logs cover {self._machine.label(name)} for targets from {low:g} to {high:g}, "
                f"not {values[inside.argmin()]:g}"
            )
        self.schedules[slot] = values
        self.version = object()

    def coming(self, count: int, after: int = 0) -> Float[np.ndarray, "count target"]:
        """Less their origin."""
        rows, steps = np.empty((count, len(self.schedules)), np.float32), np.arange(count) + after
        for slot, schedule in enumerate(self.schedules):
            rows[:, slot] = schedule.take(steps, mode="clip") - self.origin[slot]
        return rows

    def advance(self) -> None:
        self.schedules = [each[len(each) > 1 :] for each in self.schedules]
