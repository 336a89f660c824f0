"""What passes between the loop and a machine."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Bool, Float


class Mode(StrEnum):
    SHADOW = "shadow"
    WAITING = "waiting"
    ENGAGED = "engaged"
    FALLBACK = "fallback"
    LATE = "late"
    STOPPING = "stopping"


class Sample(NamedTuple):
    """NaN stands for a value that is missing, stale or of bad quality."""

    readings: Float[np.ndarray, " reading"]
    """The observations, then the disturbances."""
    held: Float[np.ndarray, " action"]
    """What the actuators hold."""
    targets: Mapping[str, float]
    faults: Sequence[str]
    ended: bool = False
    """No more readings will come."""


class Cycle(NamedTuple):
    """One period: what was read, and what came of it."""

    time: float
    """Seconds since 1970."""
    mode: Mode
    sample: Sample
    targets: Mapping[str, float]
    proposed: Float[np.ndarray, " action"] | None
    """The controller's choice."""
    action: Float[np.ndarray, " action"] | None
    """What to write."""
    regime: str = ""
    fault: str = ""
    sound: bool = False
    """Whether the readings may be learned from."""

    @property
    def stamp(self) -> str:
        return datetime.fromtimestamp(self.time, UTC).isoformat(timespec="microseconds")


class Link(Protocol):
    """Once it is open, it reports trouble rather than raising it."""

    whole: Bool[np.ndarray, " action"]
    """The actuators that take only whole numbers."""

    async def open(self) -> None: ...

    async def read(self, patience: float | None) -> Sample:
        """Where readings arrive unasked, wait this many seconds for them."""

    async def send(self, cycle: Cycle) -> str | None:
        """Write the action, if there is one. Return what went wrong."""

    async def close(self) -> None: ...
