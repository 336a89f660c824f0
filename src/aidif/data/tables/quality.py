"""Quality flags, which say whether the value beside them can be trusted."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from aidif.data.columns import Columns, is_wild, matching
from aidif.data.episodes import UNUSED_COLUMN
from aidif.data.tables.cells import parse
from aidif.data.tables.table import Table

FLAG = re.compile(
    r"(?:(.*?)[ ._:/-]*)(quality|status(?:_?code)?|(?<![a-z])(?:qc|q|flag|valid|good)|questionable)"
    r"(?:[ ._:/-]+(.+?))?(#\d+)?",
    re.I,
)
_BAD = (
    r"(?i)^(bad|uncertain|questionable|invalid|suspect|stale|missing|no data)|time ?out|comm.*fail"
)
_GOOD = r"(?i)^(good|ok|valid)"
_OPC_GOOD, _OPC_UA_UNCERTAIN = 192, 2**30


def flags(names: Sequence[str], asked: Columns) -> dict[str, list[str]]:
    """For each column that is named like a flag, the columns it would speak for."""
    exact = [pattern for pattern in asked.mentioned() if not is_wild(pattern)]
    claimed = {name for pattern in exact for name in matching(pattern, names)}
    found = {
        name: match for name in names if name not in claimed and (match := FLAG.fullmatch(name))
    }
    others, targets = [name for name in names if name not in found], {}
    for name, match in found.items():
        stem = match[1] or match[3] or ""
        own = [n for n in others if re.fullmatch(rf"{re.escape(stem)}([ ._]?val(ue)?)?", n, re.I)]
        before = [n for n in names[: names.index(name)] if n in others][-1:]
        if own or not stem or stem.lower() in ("data", "opc", "is"):
            targets[name] = own or (others if len(found) == 1 else before)
        elif stem.isdecimal():
            targets[name] = before
    return targets


def bad_rows(name: str, column: pl.Series) -> pl.Series | None:
    """None if the column's values are not those of a flag."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return None
    values = column.drop_nulls().unique()
    text, word = values.cast(pl.String), name.lower()
    numbers = parse(text, ".").values
    if not len(values) or len(values) > 64:
        return None
    if numbers.null_count():
        good, bad = text.str.contains(_GOOD), text.str.contains(_BAD)
        if not (good.any() or bad.any()):
            return None
        bad = ~good if "quality" in word else bad
    elif re.search("valid|good|questionable", word) and numbers.is_in([0.0, 1.0]).all():
        bad = numbers == int("questionable" in word)
    elif (numbers == _OPC_GOOD).any() and numbers.is_between(0, 255).all():
        bad = numbers < _OPC_GOOD
    elif (
        re.search("quality|code", word) and ((numbers == 0) | (numbers >= _OPC_UA_UNCERTAIN)).all()
    ):
        bad = numbers != 0
    else:
        return None
    return column.is_in(values.filter(bad).implode()).fill_null(False)


def without_flags(table: Table, asked: Columns) -> Table:
    """The table without its flags, and with a record of the cells that they condemn."""
    columns = dict(table.columns)
    flagged: dict[str, pl.Series] = {}
    for name, targets in flags(list(columns), asked).items():
        if (bad := bad_rows(name, columns[name])) is not None:
            del columns[name]
            if not bad.any():
                table.note(UNUSED_COLUMN, name, "a quality flag that is never bad")
                continue
            table.note("bad cells", name, "values that it flags as bad count as missing")
            flagged |= {target: bad | flagged.get(target, False) for target in targets}
    return replace(table, columns=columns, flagged=flagged)
