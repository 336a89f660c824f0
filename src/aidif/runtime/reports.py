"""What a monitor or a controller says about its last step."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from jaxtyping import Array, Float

from aidif.agent.perception import Percept
from aidif.agent.state import State
from aidif.data.machine import Machine


class Report:
    """About one step."""

    def __init__(self, machine: Machine, percept: Percept, fault: str | None) -> None:
        self._machine = machine
        self.percept = percept
        self.fault = fault
        """None, or what was wrong with the step."""

    @property
    def regime(self) -> str:
        """The most probable regime."""
        return self._machine.regime_names[np.asarray(self.percept.regimes).argmax()]

    @property
    def belief(self) -> dict[str, float]:
        """Each regime's probability."""
        return dict(zip(self._machine.regime_names, self.percept.regimes.tolist(), strict=True))

    @property
    def surprise(self) -> float:
        """How badly the last observation was predicted, in standard deviations."""
        return float(self.percept.surprise)

    @property
    def change_probability(self) -> float:
        """The probability that the regime changed in the last 3 steps."""
        return float(self.percept.change_probability)

    @property
    def changed(self) -> bool:
        """True once for each change."""
        return bool(self.percept.changed)

    @property
    def unknown(self) -> bool:
        """True while recent steps fit no known regime."""
        return bool(self.percept.unknown)

    @property
    def hazard(self) -> float:
        """The probability of a change at each step, as learned so far."""
        return float(self.percept.hazard)

    @property
    def residuals(self) -> dict[str, float]:
        """Each channel's prediction error, in standard deviations."""
        names = self._machine.observation_names
        return dict(zip(names, self.percept.residuals.tolist(), strict=True))

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(regime={self.regime!r}, surprise={self.surprise:.2f}, "
            f"change_probability={self.change_probability:.3f}, changed={self.changed})"
        )


class ControlReport(Report):
    """About one decision."""

    def __init__(
        self, machine: Machine, state: State, fault: str | None, foresee: Callable[[], Array]
    ) -> None:
        super().__init__(machine, state.percept, fault)
        self._decision = state.decision
        self._foresee = foresee

    @property
    def plan(self) -> Float[np.ndarray, "horizon action"]:
        """The chosen actions, starting with the one just returned."""
        return np.array(self._decision.plan[: max(self._decision.left, 1)])

    @cached_property
    def predicted(self) -> Float[np.ndarray, "horizon observation"]:
        """The observation expected after each action of the plan."""
        return np.array(self._foresee())[: len(self.plan)]

    @property
    def risk(self) -> float:
        """The chosen plan's expected cost by the goal; lower is better."""
        return float(self._decision.energy.risk)

    @property
    def information_gain(self) -> float:
        """In nats."""
        return float(self._decision.energy.information_gain)
