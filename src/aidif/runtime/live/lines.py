"""A machine behind another program: one JSON object a line, in and out."""

import asyncio
import json
import math
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from aidif.data.machine import Machine
from aidif.runtime.live.link import Cycle, Mode, Sample
from aidif.runtime.live.threads import in_thread

LONGEST_LINE = 2**20
_UNREAD = "standard output is not being read"


class Lines:
    """Each step takes the newest line; in `lockstep`, the next. No line is used twice.

    An action or a target that a line leaves out is as it was last given or written.
    """

    def __init__(
        self,
        machine: Machine,
        targets: Sequence[str],
        period: float,
        lockstep: bool,
        descriptors: tuple[int, int] = (0, 1),
    ) -> None:
        self.whole = np.zeros(len(machine.action_names), bool)
        self.passed_over = 0
        self._names = {
            "observation": machine.observation_names,
            "disturbance": machine.disturbance_names,
            "action": machine.action_names,
            "target": tuple(targets),
        }
        self._period, self._lockstep, (self._input, self._output) = period, lockstep, descriptors
        self._lines, self._arrived = self._split(), asyncio.Event()
        self._standing: dict[str, dict[str, Any]] = {"action": {}, "target": {}}
        self._newest: dict[str, Any] | None = None
        self._ended = False
        self._listening: asyncio.Task[None] | None = None
        self._writing: asyncio.Future[None] | None = None

    @property
    def example(self) -> str:
        roles = {role: names for role, names in self._names.items() if names}
        form = {role: dict.fromkeys(names, 0) for role, names in roles.items()}
        return json.dumps(form, ensure_ascii=False)

    async def open(self) -> None:
        if not self._lockstep:
            self._listening = asyncio.create_task(self._listen())
            await self._arrived.wait()

    async def read(self, patience: float | None) -> Sample:
        if patience is None:
            self._take(await anext(self._lines, None))
        elif patience and not (self._newest or self._ended):
            self._arrived.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self._arrived.wait()
        line, self._newest = self._newest, None
        given = self._standing | (line or {})
        values: dict[str, dict[str, float]] = {role: {} for role in self._names}
        faults = []
        for role, names in self._names.items():
            for name in given[role] if role == "target" else names:
                value: Any = given.get(role, {}).get(name)
                sound = isinstance(value, float | bool) and math.isfinite(value)
                values[role][name] = float(value) if sound else math.nan
                if not sound:
                    what = "missing" if value is None else f"{value!r:.40}"
                    faults.append(f"{role}.{name} is {what}")
        ended = self._ended and line is None
        if line is None or "fault" in line:
            faults = [] if ended else [line["fault"] if line else "no line came"]
        readings = np.array([*values["observation"].values(), *values["disturbance"].values()])
        return Sample(
            readings, np.array([*values["action"].values()]), values["target"], faults, ended
        )

    async def send(self, cycle: Cycle) -> str | None:
        if self._writing and not (await asyncio.wait([self._writing], timeout=self._period))[0]:
            return _UNREAD
        answer: dict[str, Any] = {"time": cycle.stamp, "mode": cycle.mode}
        for key, action in (("action", cycle.action), ("proposed", cycle.proposed)):
            if action is not None:
                answer[key] = dict(zip(self._names["action"], action.tolist(), strict=True))
        answer |= {"regime": cycle.regime or None, "fault": cycle.fault or None}
        self._standing["action"] |= answer.get("action", {})
        self._writing = in_thread(partial(self._write, json.dumps(answer)))
        waits = self._lockstep and cycle.mode != Mode.STOPPING
        await asyncio.wait([self._writing], timeout=None if waits else max(self._period, 1))
        if not self._writing.done():
            return _UNREAD
        if error := self._writing.exception():
            self._ended, self._newest = True, None
            return f"cannot write to standard output: {error}"
        return None

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()

    def _write(self, line: str) -> None:
        rest = f"{line}\n".encode()
        while rest:
            rest = rest[os.write(self._output, rest) :]

    async def _split(self) -> AsyncIterator[bytes]:
        rest = b""
        while not self._ended and (chunk := await in_thread(partial(os.read, self._input, 2**16))):
            *lines, rest = (rest[: LONGEST_LINE + 1] + chunk).split(b"\n")
            for line in filter(bytes.strip, lines):
                yield line
        if rest.strip():
            yield rest

    async def _listen(self) -> None:
        try:
            async for line in self._lines:
                self._take(line)
        finally:
            self._take(None)

    def _take(self, text: bytes | None) -> None:
        self._arrived.set()
        if text is None or self._ended:
            self._ended = True
            return
        self.passed_over += self._newest is not None
        try:
            line = self._parse(text)
        except (ValueError, TypeError, AttributeError, RecursionError):
            self._newest = {"fault": f"the line is not of the form {self.example:.200}"}
            return
        for role, standing in self._standing.items():
            given = line.pop(role)
            standing |= {name: given[name] for name in self._names[role] if name in given}
        self._newest = line

    def _parse(self, text: bytes) -> dict[str, dict[str, Any]]:
        """A role's values come by name, or as a list in the model's order."""
        if len(text) > LONGEST_LINE:
            raise ValueError
        line, parsed = json.loads(text, parse_int=float), {}
        for role, names in self._names.items():
            given = line.get(role, {})
            pairs = zip(names, given, strict=True) if isinstance(given, list) else given.items()
            parsed[role] = dict(pairs)
        if not parsed["observation"] or parsed["target"].keys() - {*self._names["target"]}:
            raise ValueError
        return parsed
