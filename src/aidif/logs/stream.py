"""Reading a live CSV stream, one row at a time."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import polars as pl

from aidif.errors import AidifError
from aidif.logs.cells import MISSING, WORDS, Cells
from aidif.logs.columns import choose, split_unit
from aidif.logs.delimited import LINES_SEARCHED, Layout, find_layout
from aidif.logs.tables import seconds_per_unit, usual

_SOURCE = "standard input"


class Row(NamedTuple):
    values: np.ndarray
    """NaN where a cell is missing."""
    time: float | None


class Stream:
    """Waits for the header and the first row, then yields the named channels of each row."""

    def __init__(self, lines: Iterable[str], names: Sequence[str], time: str | None) -> None:
        self._lines = iter(lines)
        self._head: list[str] = []
        self._layout = self._await_header(names)
        headings = dict(map(split_unit, self._layout.headings))
        columns = [split_unit(heading)[0] for heading in self._layout.headings]
        chosen = [choose(name, columns, _SOURCE)[0] for name in names]
        clocks = choose(time, columns, _SOURCE) if time else usual("time", columns)
        self.units = {name: headings[name] for name in chosen if headings[name]}
        self._indices = [columns.index(name) for name in chosen]
        self._clock = columns.index(clocks[0]) if clocks else None
        self._first_stamp: str | None = None

    def __iter__(self) -> Iterator[Row]:
        skipped, width = self._layout.lines_before_data, len(self._layout.headings)
        rows = csv.reader(
            chain(self._head[skipped:], self._lines), delimiter=self._layout.separator
        )
        for line, cells in enumerate(rows, skipped + 1):
            if any(cells[width:]):
                raise AidifError(f"{_SOURCE}, line {line} has more cells than the header has names")
            if any(map(str.strip, cells)):
                cells += [""] * width
                values = np.array([self._number(cells[i], line) for i in self._indices])
                yield Row(
                    values, None if self._clock is None else self._time(cells[self._clock], line)
                )

    def _await_header(self, names: Sequence[str]) -> Layout:
        for line in islice(self._lines, LINES_SEARCHED):
            self._head.append(line)
            layout = find_layout(self._head, names)
            if layout and len(layout.headings) >= len(names):
                return layout
        raise AidifError(f"{_SOURCE} must be CSV with a header that names: {', '.join(names)}")

    def _number(self, cell: str, line: int) -> float:
        text = cell.strip().lower()
        try:
            return (
                np.nan if text in ("", *MISSING) else float(WORDS.get(text, text).replace(",", "."))
            )
        except ValueError:
            raise AidifError(f"{_SOURCE}, line {line}: {cell!r:.60} is not a number") from None

    def _time(self, cell: str, line: int) -> float:
        name, unit = split_unit(self._layout.headings[self._clock or 0])
        if ":" not in cell:
            return self._number(cell, line) * seconds_per_unit(name, unit, _SOURCE)
        self._first_stamp = self._first_stamp or cell.strip()
        pair = pl.DataFrame({name: [self._first_stamp, cell.strip()]})
        return Cells(pair, pl.Series([line] * 2), _SOURCE).seconds_since_start(name)[1]
