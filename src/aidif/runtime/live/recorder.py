"""The log and the snapshot. The loop only queues them; `flush` runs in another thread."""

import csv
import io
import mmap
import os
import sqlite3
import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from aidif._util.files import check_writable, writing
from aidif.data.columns import printable
from aidif.errors import AidifError
from aidif.runtime.live.link import Cycle
from aidif.runtime.live.threads import repeating

MOST_QUEUED = 20_000
_TIME = struct.Struct("<d")


class Recorder:
    def __init__(self, path: Path, headings: Sequence[str], note: Callable[[str], None]) -> None:
        self.path, self.snapshot_path = check_writable(path, True), Path(f"{path}.snapshot")
        self._header, self._note = _line(headings), note
        self._rows: deque[bytes] = deque(maxlen=MOST_QUEUED)
        self._snapshots: deque[bytes] = deque(maxlen=1)
        self._offered = self._stored = 0
        self._failing = False

    @property
    def unrecorded(self) -> int:
        """Rows that are not on disk."""
        return self._offered - self._stored

    @contextmanager
    def recording(self) -> Iterator[None]:
        """A log with the same columns is continued. Any other file is left alone."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError), self.path.open("r+b") as file:
                if not self._header.startswith(file.read(len(self._header))):
                    raise AidifError(
                        f"{self.path} exists, and is not a log of these channels; "
                        "choose another name with --log"
                    )
        except OSError as error:
            raise AidifError(f"cannot write {self.path}: {error.strerror}") from None
        with self._alone(), repeating(self.flush):
            yield

    def record(self, cycle: Cycle, applied: np.ndarray, missed: int) -> None:
        """`applied` is the action that followed the cycle's readings."""
        proposed = applied * np.nan if cycle.proposed is None else cycle.proposed
        cells = [cycle.stamp, cycle.mode, *_numbers(cycle.sample.readings)]
        cells += ["good" if cycle.sound else "bad", *_numbers(applied)]
        cells += [*_numbers(cycle.targets.values()), *_numbers(proposed), str(missed)]
        self._rows.append(_line([*cells, _text(cycle.regime), _text(cycle.fault)]))
        self._offered += 1

    def keep(self, time: float, snapshot: bytes) -> None:
        self._snapshots.append(_TIME.pack(time) + snapshot)

    def kept(self) -> tuple[float, bytes]:
        """The last snapshot, and when it was taken."""
        saved = self.snapshot_path.read_bytes().ljust(_TIME.size)
        return _TIME.unpack_from(saved)[0], saved[_TIME.size :]

    def flush(self) -> None:
        try:
            if rows := [self._rows.popleft() for _ in range(len(self._rows))]:
                self._append(b"".join(rows))
                self._stored += len(rows)
                self._failing = False
            if self._snapshots:
                with writing(self.snapshot_path, overwrite=True) as draft:
                    draft.write_bytes(self._snapshots.pop())
        except (OSError, AidifError) as error:
            if not self._failing:
                self._note(f"cannot record, but control goes on: {error}")
            self._failing = True

    def _append(self, rows: bytes) -> None:
        """The file is opened each time, so moving it away starts a new one."""
        with self.path.open("a+b") as file:
            if end := file.tell():
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
                    end = text.rfind(b"\n") + 1
                file.truncate(end)  # A crash or a full disk may have left part of a line.
            file.write(rows if end else self._header + rows)
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """SQLite's is the standard library's one portable lock, and it ends with the process."""
        path = self.path.with_name(f".{self.path.name}.lock")
        with closing(sqlite3.connect(path, timeout=0)) as lock:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                raise AidifError(
                    f"another aidif run is recording {self.path}; stop it, or choose another --log"
                ) from None
            yield


def _numbers(values: Iterable[float]) -> list[str]:
    return ["" if np.isnan(value) else str(float(value)) for value in values]


def _text(text: str) -> str:
    """One line, which a spreadsheet does not take for a formula."""
    text = printable(text)
    return f" {text}" if text.startswith(tuple("=+-@")) else text


def _line(cells: Sequence[str]) -> bytes:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerow(cells)
    return text.getvalue().encode(errors="replace")
