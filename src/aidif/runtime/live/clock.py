"""When each step is due."""

import asyncio
import time


class Lockstep:
    """Time advances by one period at each step, however long that takes."""

    real = False

    def __init__(self, period: float) -> None:
        self.period = period
        self.start()

    def start(self) -> None:
        self._date, self._origin, self._tick = time.time(), time.monotonic(), -1

    @property
    def time(self) -> float:
        """Of the present step, in seconds since 1970."""
        return self._date + self._tick * self.period

    @property
    def spent(self) -> float:
        """Seconds since the present step was due."""
        return 0

    @property
    def patience(self) -> float | None:
        """How much longer the present step can wait for its readings."""
        return None

    async def next(self) -> int:
        """Wait for the next step, and return how many were skipped."""
        await asyncio.sleep(0)
        self._tick += 1
        return 0


class Clock(Lockstep):
    """Steps lie on a fixed grid, so lateness never adds up, and none is made up for in a burst."""

    real = True

    @property
    def spent(self) -> float:
        return time.monotonic() - self._origin - self._tick * self.period

    @property
    def patience(self) -> float:
        return max(self.period / 2 - self.spent, 0)

    async def next(self) -> int:
        await asyncio.sleep(self.period - self.spent)
        steps = max(round(self.spent / self.period), 1)
        self._tick += steps
        return steps - 1
