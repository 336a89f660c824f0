"""Deciding what to write, if anything. It does no input or output."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from aidif.errors import AidifError
from aidif.runtime.controller import Controller
from aidif.runtime.live.actuators import Action, Actuators
from aidif.runtime.live.link import Cycle, Mode, Sample


class Pilot:
    """Without a `fallback`, it leaves the actuators as they are when it cannot control."""

    def __init__(self, controller: Controller, engage: bool, fallback: Action | None) -> None:
        self.controller, self.engage, self.fallback = controller, engage, fallback
        self.targets = dict(zip(controller.target_ranges, controller.targets.tolist(), strict=True))
        self.memory = round(1 / controller.belief_config.hazard)
        """The steps after which the machine is expected to have changed."""
        self.in_charge = False
        """From the first write on."""
        self._limits = controller.model.skills.limits
        self._lost = np.full(len(controller.world.machine.reading_names), np.nan)
        self._held = np.full(len(controller.action_names), np.nan)
        self._written: Action | None = None
        self.fit(np.zeros(len(self._held), bool))
        controller.fallback = None
        self.coast(1, self._held)  # It compiles before the clock starts.
        controller.reset(forget_action=True)

    def fit(self, whole: np.ndarray) -> None:
        """Say which actuators take only whole numbers."""
        self.actuators = Actuators(self._limits, whole)

    def resume(self, saved: bytes) -> None:
        """The targets are those of this run, whatever the last one had."""
        self.controller.restore(saved)
        for name, value in self.targets.items():
            self.controller.set_target(name, value)

    def coast(self, steps: int, held: Action) -> None:
        """Let steps pass unseen, so that the next reading is not taken to follow the last."""
        for _ in range(min(steps, self.memory)):
            self._act(self._lost, held)

    def applied(self, sample: Sample) -> Action:
        """The action that followed the last reading.

        Another controller's is the one read with that reading, as in a historian's rows.
        """
        now, before = sample.held, self._held
        first, second = (before, now) if self._written is None else (now, before)
        return np.where(np.isnan(first), second, first)

    def decide(self, time: float, sample: Sample, skipped: int, may_write: bool) -> Cycle:
        applied, known = self.applied(sample), np.isfinite(sample.held).all()
        self.coast(skipped, applied)
        faults = [*sample.faults, *self._follow(sample.targets)]
        proposed = self._act(sample.readings if known else self._lost, applied)
        report, complete = self.controller.report, known and np.isfinite(sample.readings).all()
        if complete and report.fault:
            faults.append(report.fault)

        mode, action = Mode.WAITING if self.engage else Mode.SHADOW, None
        if self.engage and may_write and known and (self.in_charge or not faults):
            wanted = self.fallback if proposed is None else proposed
            action = None if wanted is None else self._allowed(wanted, sample, faults)
            if wanted is None or action is not None:
                mode = Mode.FALLBACK if proposed is None else Mode.ENGAGED
        remarks = report.regime, "; ".join(faults), bool(complete and not report.fault)
        return Cycle(time, mode, sample, dict(self.targets), proposed, action, *remarks)

    def retreat(self, time: float, sample: Sample, goal: Action) -> Cycle:
        """One move toward `goal`, without the controller."""
        faults, known = list(sample.faults), np.isfinite(sample.held).all()
        action = self._allowed(goal, sample, faults) if known else None
        return Cycle(time, Mode.STOPPING, sample, self.targets, None, action, "", "; ".join(faults))

    def commit(self, cycle: Cycle) -> None:
        """Call before the write, since one that seems to fail may have landed."""
        held = cycle.sample.held if cycle.action is None else cycle.action
        self._held = np.where(np.isnan(held), self._held, held)
        self._written = cycle.action
        self.in_charge |= cycle.action is not None

    def _act(self, readings: np.ndarray, applied: Action) -> Action | None:
        """None once faults have used up the last plan."""
        observation, outside = np.split(readings, [len(self.controller.observation_names)])
        with suppress(AidifError), np.errstate(over="ignore"):
            return self.controller.act(observation, applied, disturbances=outside).astype(float)
        return None

    def _follow(self, targets: Mapping[str, float]) -> list[str]:
        """A target that cannot be followed leaves the last one in force."""
        faults = []
        for name, value in targets.items():
            if value != self.targets[name] and not np.isnan(value):
                try:
                    self.controller.set_target(name, value)
                    self.targets[name] = value
                except AidifError as error:
                    faults.append(str(error))
        return faults

    def _allowed(self, wanted: Action, sample: Sample, faults: list[str]) -> Action | None:
        action = self.actuators.nearest(wanted, sample.held, self._written)
        for index in np.flatnonzero(np.isnan(action)):
            faults.append(
                f"action.{self.controller.action_names[index]} holds {sample.held[index]:g}, more "
                "than one move from any allowed value; bring it within its limits"
            )
            return None
        return action
