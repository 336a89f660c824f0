"""What `set_goal` and `set_limits` have changed since training."""

from pydantic import Field

from aidif.config import Positive, settings
from aidif.planning.goals.terms import Term


@settings
class Amendments:
    """Channels are given by their index, and values in the log's units."""

    goal: tuple[Term, ...] = ()
    limits: dict[int, tuple[float, float]] = Field(default_factory=dict)
    rate_limits: dict[int, Positive] = Field(default_factory=dict)
