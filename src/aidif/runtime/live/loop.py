"""Read, decide and write once every period; then leave the machine at its fallback."""

import asyncio
import math
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import numpy as np

from aidif.errors import AidifError
from aidif.runtime.live.clock import Lockstep
from aidif.runtime.live.link import Cycle, Link, Mode
from aidif.runtime.live.pilot import Pilot
from aidif.runtime.live.recorder import Recorder
from aidif.runtime.live.status import Status

STALLED_SECONDS, STALLED_STEPS = 5, 3
"""The way to the fallback is given up once both have passed without progress."""


class Loop:
    def __init__(
        self, pilot: Pilot, link: Link, clock: Lockstep, recorder: Recorder, status: Status
    ) -> None:
        self._pilot, self._link, self._clock = pilot, link, clock
        self._recorder, self._status, self._tally = recorder, status, status.tally
        self._last: Cycle | None = None
        self.stop: Callable[[], Any] = lambda: None
        """The first call ends control, and the second abandons the way to the fallback."""

    async def run(self, steps: float = math.inf) -> None:
        """Until stopped, or until the readings end. An exception also leads to the fallback."""
        try:
            await self._until_stopped(self._control(steps))
        finally:
            try:
                await self._fall_back()
            finally:
                if last := self._last:
                    applied = last.sample.held if last.action is None else last.action
                    self._recorder.record(last, applied, self._tally.missed)
                await self._link.close()

    async def _until_stopped(self, work: Coroutine[Any, Any, bool | None]) -> bool | None:
        task = asyncio.create_task(work)
        self.stop = task.cancel
        with suppress(asyncio.CancelledError):
            return await task
        return None

    async def _control(self, steps: float) -> None:
        pilot, clock, tally = self._pilot, self._clock, self._tally
        await self._link.open()
        pilot.fit(self._link.whole)
        if clock.real:
            await self._resume()
        clock.start()
        while tally.steps < steps:
            skipped = await clock.next()
            if (sample := await self._link.read(clock.patience)).ended:
                return
            # The first step only looks: an earlier run may have moved the actuators just now.
            may_write = self._last is not None or not clock.real
            await self._send(pilot.decide(clock.time, sample, skipped, may_write), skipped)
            if clock.real:
                self._recorder.keep(clock.time, pilot.controller.snapshot())

    async def _resume(self) -> None:
        pilot, period = self._pilot, self._clock.period
        try:
            taken, saved = self._recorder.kept()
            if not 0 <= (age := time.time() - taken) <= pilot.memory * period:
                raise AidifError(f"it is not from the last {pilot.memory * period:g} s")
            pilot.resume(saved)
        except FileNotFoundError:
            return
        except (AidifError, OSError) as error:
            self._status.note(f"starting afresh, without {self._recorder.snapshot_path}: {error}")
            return
        held = (await self._link.read(0)).held
        pilot.coast(max(round(age / period) - 1, 1), held)
        self._status.note(f"resumed from {age:.1f} s ago")

    async def _send(self, cycle: Cycle, skipped: int) -> bool:
        """Whether an action was written. One that is past its deadline is dropped."""
        clock, tally = self._clock, self._tally
        if clock.spent > clock.period and cycle.mode in (Mode.ENGAGED, Mode.FALLBACK):
            cycle = cycle._replace(mode=Mode.LATE, action=None)
        if self._last:
            self._recorder.record(self._last, self._pilot.applied(cycle.sample), tally.missed)
        self._pilot.commit(cycle)
        self._last = cycle
        if failure := await self._link.send(cycle):
            fault = "; ".join(filter(None, (cycle.fault, failure)))
            self._last = cycle = cycle._replace(fault=fault)
        tally.steps += 1 + skipped
        tally.missed += skipped + (clock.spent > clock.period)
        tally.faulty += bool(cycle.fault)
        tally.slowest = max(tally.slowest, clock.spent)
        self._status.update(cycle)
        return cycle.action is not None and not failure

    async def _fall_back(self) -> None:
        pilot = self._pilot
        if not pilot.in_charge or pilot.fallback is None:
            return
        if not await self._until_stopped(self._ramp(pilot.actuators.nearest(pilot.fallback))):
            fault = f" ({self._last.fault})" if self._last and self._last.fault else ""
            raise AidifError(f"stopped without reaching the fallback{fault}; check the actuators")

    async def _ramp(self, goal: np.ndarray) -> bool:
        """Within the rate limits, at one move a period. Return whether it got there."""
        clock, actuators = self._clock, self._pilot.actuators
        at_once, nearest, stalled = np.isinf(actuators.rate).all(), math.inf, 0
        if not at_once:
            self._status.note("moving to the fallback within the rate limits; stop again to quit")
        while stalled < max(STALLED_STEPS, STALLED_SECONDS / clock.period):
            skipped = 0 if at_once else await clock.next()
            at_once, sample = False, await self._link.read(0)
            cycle = self._pilot.retreat(clock.time, sample, goal)
            if await self._send(cycle, skipped) and np.all(cycle.action == goal):
                return True
            distance = abs(sample.held - goal).sum()
            nearest, stalled = (
                (distance, 0) if distance < nearest else (nearest, stalled + 1 + skipped)
            )
        return False
