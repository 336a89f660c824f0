"""Topics: groups of channels that share a clock. A table holds one, or in long form many."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from aidif.data.columns import Columns, choose, is_wild, matching, printable, split_unit
from aidif.data.episodes import UNUSED_COLUMN
from aidif.data.recording import MOST_CHANNELS
from aidif.data.tables import clocks
from aidif.data.tables.cells import holds_numbers
from aidif.data.tables.clocks import Clock
from aidif.data.tables.quality import without_flags
from aidif.data.tables.table import Table
from aidif.errors import AidifError

VALUE = re.compile(
    r"_?((var|tag|point)?[ _]?val(ue)?|state|reading|measurement|data|wert)(#\d+)?", re.I
)
CLOCK = re.compile("time|date|stamp|^t(#|$)", re.I)

_TAG = re.compile(
    r"_?((tag|point|signal|channel|sensor|entity|var(iable)?|item|node|metric)[ _]?(name|id|index)?"
    r"|name|topic|field|parameter|key)",
    re.I,
)
_UNIT = re.compile(r"(eng)?_?units?|uom", re.I)
_ROLES = ["observations", "actions", "disturbances", "set_points"]
_ROLES += ["time", "reward", "episode", "regime"]
_MOST_TAGS = 16 * MOST_CHANNELS


def topics(table: Table, asked: Columns) -> list[Clock]:
    return [
        topic
        for part in _by_clock(table, asked)
        for topic in _by_tag(clocks.read_clock(without_flags(part, asked), asked), asked)
    ]


def by_name(table: Table, asked: Columns) -> Columns:
    """Columns given by number get their names, before any column is set aside."""
    names = list(table.columns)
    if any(map(_TAG.fullmatch, names)) and any(map(VALUE.fullmatch, names)):
        return asked

    def named(patterns: Any) -> Any:
        if isinstance(patterns, Mapping):
            return {named(key): named(value) for key, value in patterns.items()}
        if np.iterable(patterns) and not isinstance(patterns, str):
            return list(map(named, patterns))
        number = str(patterns).isdecimal() and int(patterns) < len(names)
        return choose(patterns, names, table.source)[0] if number else patterns

    return replace(asked, **{role: named(getattr(asked, role)) for role in _ROLES})


def _by_clock(table: Table, asked: Columns) -> list[Table]:
    """A historian may give each tag a time column of its own."""
    names = list(table.columns)
    starts = [i for i, name in enumerate(names) if CLOCK.search(name)]
    width = starts[1] if len(starts) > 1 else 1
    if asked.time is not None or width == 1 or starts != list(range(0, len(names), width)):
        return [table]
    found = clocks.candidates(table, asked)
    if any(found.get(names[start], 0) < clocks.TIMELIKE for start in starts):
        return [table]
    groups = [names[start : start + width] for start in starts]
    return [replace(table, columns={n: table.columns[n] for n in group}) for group in groups]


def _by_tag(clock: Clock, asked: Columns) -> Iterator[Clock]:
    table, times = clock.table, clock.times
    tags, value = _long_form(table, times, asked) if times is not None else (None, "")
    if tags is None or times is None:
        yield clock
        return
    tag = pl.concat_str(pl.all().cast(pl.String), separator=".", ignore_nulls=True)
    groups = tags.select(tag=tag).with_row_index().group_by("tag", maintain_order=True).agg("index")
    if len(groups) > _MOST_TAGS:
        raise AidifError(f"{table.source} has {len(groups):,} tags; the limit is {_MOST_TAGS:,}")
    unit_name = next(filter(_UNIT.fullmatch, table.columns), "")
    labels = [n for pattern in asked.singles() for n in matching(pattern, list(table.columns))]
    for name in (n for n in table.columns if n not in (*tags.columns, value, unit_name, *labels)):
        table.note(UNUSED_COLUMN, name, "not the time, the tag or the value")
    for text, rows in zip(groups["tag"], groups["index"], strict=True):
        name, unit = split_unit(text or "")
        units = table.columns[unit_name][rows].drop_nulls().unique().sort() if unit_name else []
        if len(units) > 1:
            raise AidifError(f"{table.source} has {name} in {units[0]} and {units[1]}; convert one")
        if not name:
            table.note(UNUSED_COLUMN, value, "only its rows that have no tag")
            continue
        part, unit = table.part(value, rows), printable(str(units[0])) if len(units) else unit
        part = replace(
            part,
            columns={name: part.columns[value]},
            flagged={name: part.flagged[value]} if part.flagged else {},
            topic="",
            units={name: unit} if unit else {},
        )
        yield clock._replace(table=part, times=times[rows.to_numpy()])
    if labels:
        yield clock._replace(table=replace(table, columns={n: table.columns[n] for n in labels}))


def _long_form(table: Table, times: np.ndarray, asked: Columns) -> tuple[pl.DataFrame | None, str]:
    """The columns that name each row's channel, and the one that holds its value."""
    names, channels = list(table.columns), [p for p in asked.channels() if p != "*"]
    if any(matching(pattern, names) for pattern in channels if not is_wild(pattern)):
        return None, ""
    labels = [name for pattern in asked.singles() for name in matching(pattern, names)]
    free = {
        name: column
        for name, column in table.columns.items()
        if name not in labels
        and column.count()
        and not column.dtype.is_nested()
        and not _UNIT.fullmatch(name)
    }
    usual_tags, usual_values = ([n for n in free if form.fullmatch(n)] for form in (_TAG, VALUE))
    usual = bool(usual_tags and usual_values)
    numeric = [name for name in free if holds_numbers(free[name]) and name not in usual_tags]
    values = [n for n in usual_values if n in numeric] or usual_values if usual else numeric
    if not values or (len(values) > 1 and not usual):
        return None, ""
    # Further columns join the tag for as long as it does not tell the rows of one time apart.
    tags, count = pl.DataFrame(), 1
    for name in dict.fromkeys(usual_tags + [n for n in free if n not in (*numeric, *values)]):
        more = pl.DataFrame({**tags.to_dict(), name: free[name]})
        if more.n_unique() > count:
            tags, count = more, more.n_unique()
            if tags.with_columns(pl.Series("\0", times)).n_unique() > 0.9 * len(times):
                break
    if usual and not tags.width and len(numeric) <= 1:
        tags = free[usual_tags[0]].to_frame(usual_tags[0])
    if not tags.width or usual:
        return tags if tags.width else None, values[0]
    # Without the usual names, a label could pass for a tag; but tags share their times.
    seen = tags.to_series().drop_nulls().unique().head(_MOST_TAGS).cast(pl.String).to_list()
    named = any(matching(pattern, seen) for pattern in channels)
    shared = len(np.unique(times)) < 0.75 * len(times) and tags.with_columns(
        pl.Series("\0", times)
    ).n_unique() > 0.9 * len(times)
    return tags if named or shared else None, values[0]
