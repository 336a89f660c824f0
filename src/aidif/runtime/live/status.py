"""The status line and the messages, on standard error. `show` runs outside the loop's thread."""

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.live import Live
from rich.text import Text

from aidif.data.columns import printable
from aidif.data.machine import Machine
from aidif.runtime.live.link import Cycle, Mode
from aidif.runtime.live.threads import repeating

_UNWATCHED = 600
"""Seconds between status lines where there is no terminal, and between notes of lateness."""
_MOST_NOTES, _MOST_CHANNELS = 8, 3


@dataclass
class Tally:
    steps: int = 0
    """All that were due."""
    missed: int = 0
    """Those that were skipped, or ended after the next was due."""
    faulty: int = 0
    slowest: float = 0
    """The most seconds from when a step was due until its action was written."""
    unrecorded: int = 0

    def __str__(self) -> str:
        return f"{self.steps:,} steps, {self.missed:,} missed, {self.faulty:,} with faults"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would shut standard output too, which may carry the actions."""
        self.quiet = True


class Status:
    def __init__(self, machine: Machine) -> None:
        self.tally = Tally()
        self._machine, self._console = machine, _Console(stderr=True)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._notes: deque[str] = deque(maxlen=_MOST_NOTES)
        self._cycle: Cycle | None = None
        self._gist, self._shown, self._complained = "", time.monotonic(), 0.0

    @contextmanager
    def showing(self) -> Iterator[None]:
        with self._live, repeating(self.show):
            yield

    def note(self, message: str) -> None:
        self._notes.append(f"{time.strftime('%H:%M:%S')} {printable(message)}")

    def update(self, cycle: Cycle) -> None:
        """A fault is told once, though the numbers in it change."""
        self._cycle = cycle
        if cycle.mode == Mode.LATE:
            if cycle.time > self._complained + _UNWATCHED:
                self._complained = cycle.time
                self.note(f"an action was too late to write; so far {self.tally}")
            return
        message = f"{cycle.mode}: {cycle.fault}" if cycle.fault else cycle.mode
        if (gist := re.sub(r"-?\d[\d.e+-]*", "", message)) != self._gist:
            self._gist = gist
            self.note(message)

    def show(self) -> None:
        if self._console.is_terminal:
            self._live.update(Text(self._line(), no_wrap=True, overflow="ellipsis"), refresh=True)
        elif time.monotonic() > self._shown + _UNWATCHED:
            self._shown = time.monotonic()
            self.note(self._line())
        for _ in range(len(self._notes)):
            self._console.print(Text(self._notes.popleft()), soft_wrap=True)

    def _line(self) -> str:
        if (cycle := self._cycle) is None:
            return "waiting for the first readings"
        machine, sample, wishes = self._machine, cycle.sample, cycle.proposed
        proposed = {} if wishes is None else dict(zip(machine.action_names, wishes, strict=True))
        parts = (
            _values(machine.observation_names, sample.readings, cycle.targets),
            _values(machine.action_names, sample.held, proposed),
            str(self.tally),
            cycle.regime if len(machine.regime_names) > 1 else "",
        )
        return printable(" | ".join(filter(None, (cycle.mode, *parts))))


def _values(names: Sequence[str], values: Iterable[float], aims: Mapping[str, float]) -> str:
    """Those with an aim come first."""
    pairs = sorted(zip(names, values, strict=False), key=lambda pair: pair[0] not in aims)
    return ", ".join(
        f"{name} {value:.4g}" + (f" -> {aims[name]:.4g}" if name in aims else "")
        for name, value in pairs[:_MOST_CHANNELS]
    )
