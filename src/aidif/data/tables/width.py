"""Refusing a table that is too wide by its header, before its rows are read."""

from collections.abc import Sequence

import polars as pl

from aidif.data.columns import Columns
from aidif.data.recording import MOST_CHANNELS, check_channels
from aidif.data.tables.quality import FLAG
from aidif.data.tables.roles import CHANNELS, assign, wanted
from aidif.data.tables.table import distinct
from aidif.data.tables.topics import CLOCK
from aidif.errors import AidifError

MOST_COLUMNS = 64 * MOST_CHANNELS


def check_columns(columns: int, source: str) -> None:
    if columns > MOST_COLUMNS:
        raise AidifError(
            f"{source} has more columns than the limit of {MOST_COLUMNS:,}; save only those that "
            "you need, with one row for each step"
        )


def check_width(
    headings: Sequence[str], numeric: Sequence[bool], source: str, asked: Columns
) -> None:
    """Columns that may turn out to be clocks or flags are not counted."""
    names = distinct(headings if asked.names is None else list(map(str, asked.names)))
    numbers = pl.Series([0, 1])
    cells = {
        name: numbers
        for (name, _), is_numeric in zip(names, numeric, strict=False)
        if is_numeric and not (CLOCK.search(name) or FLAG.fullmatch(name))
    }
    try:
        count = len(wanted(assign(cells, frozenset(), asked, source)[0], CHANNELS))
    except AidifError:
        return  # The columns that are asked for may be in another file of the run.
    # One more may be a clock by what it does.
    if count > MOST_CHANNELS + 1:
        check_channels(count, source)
