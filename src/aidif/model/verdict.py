"""Whether a controller should be expected to work, and why."""

from dataclasses import field
from typing import Literal

from aidif.config import settings

Grade = Literal["better", "unproven", "unfit"]


@settings
class Conduct:
    """How a controller does on stretches of the logs, by channel and in the log's units."""

    error: dict[str, float] = field(default_factory=dict)
    """The mean distance from each target."""
    offset: dict[str, float] = field(default_factory=dict)
    """The size of the mean error, once the target has stood still for a while."""
    travel: dict[str, float] = field(default_factory=dict)
    """Each action's mean move in one step."""
    outside: dict[str, float] = field(default_factory=dict)
    """The share of steps that break each `keep`."""
    reward: float | None = None
    """Of the mean step."""


@settings
class Verdict:
    """What rehearsal expects of a controller, beside the one that made its logs."""

    grade: Grade
    """`better`, `unproven` or `unfit`."""
    reasons: tuple[str, ...]
    """One sentence each."""
    predicted: Conduct | None = None
    """Its `error`, `offset`, `travel` and share of steps `outside` a `keep`, by channel."""
    logged: Conduct | None = None
    """Of the controller that made the logs."""
    cost: float | None = None
    """The predicted cost by the goal, as a multiple of the logged controller's."""

    def __str__(self) -> str:
        return "\n".join([f"Verdict: {self.grade}", *(f"- {reason}" for reason in self.reasons)])


UNJUDGED = Verdict(
    "unproven", ("This controller was never rehearsed. Train it again to get a verdict.",)
)
