"""Episodes: what every reader produces and all training consumes."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

TIME_GAP, MISSING_VALUES = "time gap", "missing values"
UNUSED_COLUMN, UNUSED_TABLE, UNUSED_FILE = "unused column", "unused table", "unused file"


@dataclass(frozen=True, eq=False)
class Episode:
    """An unbroken run of transitions, as finite values in the log's own units.

    They are float32, unless that would blur a channel that varies little around a large offset.
    """

    observations: Float[np.ndarray, "steps+1 observation"]
    actions: Float[np.ndarray, "steps action"]
    rewards: Float[np.ndarray, " steps"] | None = None
    terminated: bool = False
    """The machine failed at the last observation, as opposed to the recording having stopped."""
    regimes: Int[np.ndarray, " steps"] | None = None
    """For each transition, an index into `Logs.regime_names`."""
    source: str = ""
    """The file that it came from."""
    first_row: int = 0
    """Where in `source` it starts."""
    times: Float[np.ndarray, " steps+1"] | None = None
    """Seconds: the time column's own values, or since the first row if it holds dates."""
    disturbances: Float[np.ndarray, "steps+1 disturbance"] | None = None
    set_points: Float[np.ndarray, "steps+1 set_point"] | None = None

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def readings(self) -> Float[np.ndarray, "steps+1 observation+disturbance"]:
        """The observations, then the disturbances."""
        if self.disturbances is None:
            return self.observations
        return np.hstack([self.observations, self.disturbances])


class Cut(NamedTuple):
    """Where a file's episodes were split although no flag said so."""

    source: str
    cause: str
    rows: Int[np.ndarray, " cut"]


class Note(NamedTuple):
    """Something that loading left out or changed, and why."""

    kind: str
    subject: str
    reason: str


@dataclass(frozen=True, eq=False)
class Logs:
    """Episodes of one machine, with the names of its channels and regimes."""

    episodes: tuple[Episode, ...] = field(repr=False)
    observation_names: tuple[str, ...]
    action_names: tuple[str, ...]
    regime_names: tuple[str, ...] = ()
    """Empty when the logs have no labels."""
    sample_period: float | None = None
    """Seconds between observations, where the logs say."""
    units: dict[str, str] = field(default_factory=dict)
    """Physical units by channel name, where the logs say."""
    cuts: tuple[Cut, ...] = field(default=(), repr=False)
    """Where episodes were split although no flag said so."""
    disturbance_names: tuple[str, ...] = ()
    """Measured inputs that the controller cannot move."""
    set_points: dict[str, str] = field(default_factory=dict)
    """For an observation, the column that held its set point; ordered as `Episode.set_points`."""
    angles: dict[str, float] = field(default_factory=dict)
    """For an observation that wraps, one full turn in the log's units."""
    notes: tuple[Note, ...] = field(default=(), repr=False)
    """What loading left out or changed, and why."""

    @property
    def transitions(self) -> int:
        return sum(map(len, self.episodes))

    @property
    def has_rewards(self) -> bool:
        return all(episode.rewards is not None for episode in self.episodes)
