"""Text whose cells are set apart by commas, semicolons, tabs, bars or spaces."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import charset_normalizer
import polars as pl

from aidif.data.columns import Columns
from aidif.data.episodes import Note
from aidif.data.formats.layout import (
    LINES_SEARCHED,
    SPACED_CELL,
    SPACES,
    Layout,
    find_layout,
    is_number,
    split,
)
from aidif.data.recording import MOST_CHANNELS, check_size
from aidif.data.tables.table import Table, make_table
from aidif.data.tables.width import check_columns, check_width
from aidif.errors import AidifError

BYTES_PER_VALUE = 4

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_HEAD_BYTES = 2**22
_FEWEST_ROWS = 5
_SUMMARY = r"(?i)^((grand )?totals?|sum|summe|gesamt|mean|average|avg|minimum|maximum):?$"
_LINE = "line"


def looks_like_a_table(path: Path) -> bool:
    """For a file whose extension does not say."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES // 16)
    text = head.replace(b"\0", b"").decode("ascii", "replace")
    layout = find_layout(re.split("\r\n?|\n", text)[:-1][:LINES_SEARCHED], Columns())
    if not layout or layout.rows < _FEWEST_ROWS:
        return False
    return layout.share > (0.7 if layout.separator == SPACES else 0.3)


def read_delimited(path: Path, source: str, asked: Columns) -> Iterator[Table | Note]:
    check_size(path.stat().st_size // BYTES_PER_VALUE, source)
    _check_width(path, source, asked)
    data, encoding = _utf8(path.read_bytes(), source, asked.encoding)
    if not (asked.encoding or encoding.startswith("utf")):
        yield Note("encoding", source, "read as Windows-1252; if names look wrong, see --encoding")
    layout = _layout(data, asked)
    if (layout is None or len(layout.headings) == 1) and _in_one_cell(data):
        data = re.sub(rb'(?m)^"(.*)"$', rb"\1", data).replace(b'""', b'"')
        layout = _layout(data, asked)
    if layout is None:
        raise AidifError(f"{source} is empty, or has no rows of numbers")
    if _cut_short(data, layout.separator):
        data = data[: data.rindex(b"\n")]
        yield Note("bad lines", source, "its last line is cut short")
    lines, width = data.count(b"\n") + 1, len(layout.headings)
    check_size(lines * width, source)
    # One column more than the header catches a row that is too long.
    names = list(map(str, range(width + 1)))
    cells = (
        _scan(data, layout, names)
        .select(pl.all().str.strip_chars().replace("", None))
        .with_row_index(_LINE, layout.lines_before_data + 1)
        .filter(pl.any_horizontal(pl.col(names).is_not_null()))
        .collect(engine="streaming")
    )
    too_long, remark = pl.col(names[-1]).is_not_null(), pl.col(names[0]).str.starts_with("# ")
    strays = cells.select(_LINE, names[0], names[-1]).filter(too_long | remark)
    longs = strays.filter(~remark.fill_null(False))
    prose = len(longs) <= _FEWEST_ROWS and not any(is_number(c or "") for c in longs[names[0]])
    if not (prose or asked.skip_missing):
        raise AidifError(
            f"{source}, line {longs[_LINE][0]} has more cells than the table has columns "
            f"({width}); is the separator also the decimal mark? --skip-missing skips such lines"
        )
    if len(strays):
        reason = "too many cells" if len(longs) else "a comment"
        yield Note("bad lines", f"{source}, line {strays[_LINE][0]}", reason)
        cells = cells.with_columns(
            pl.when(too_long | remark).then(None).otherwise(pl.col(names)).name.keep()
        )
    yield laid_out(cells.select(names[:-1]), cells[_LINE], layout, source, asked)


def laid_out(
    cells: pl.DataFrame, lines: pl.Series, layout: Layout, source: str, asked: Columns
) -> Table:
    text = cells.select(pl.col(pl.String))
    summaries = [
        row
        for column in text.tail(_FEWEST_ROWS)
        for row in column.str.contains(_SUMMARY).arg_true() + max(len(text) - _FEWEST_ROWS, 0)
        if not text[column.name].head(row).str.contains(_SUMMARY).any()
    ]
    end = min(summaries, default=0) or len(cells)
    table = make_table(
        source, layout.headings, cells.head(end).get_columns(), asked, lines.head(end)
    )
    if end < len(cells):
        table.note("summary rows", f"{source}, from line {lines[end]}", "left out")
    if not layout.has_header and asked.names is None:
        table.note("no header", source, "columns are numbered from 0; name them with --names")
    return replace(table, separator=layout.separator, period=layout.period)


def _check_width(path: Path, source: str, asked: Columns) -> None:
    """From the first lines alone."""
    with path.open("rb") as file:
        lines = file.read(_HEAD_BYTES // 2).splitlines(keepends=True)[:LINES_SEARCHED]
    widths = [max(len(line.split()), *map(line.count, b",;\t|")) for line in lines]
    check_columns(max(widths, default=0), source)
    if wide := [number for number, width in enumerate(widths) if width >= MOST_CHANNELS]:
        head = b"".join(lines[: wide[:_FEWEST_ROWS][-1] + 1])
        # A line's end has a second byte in UTF-16, and more in UTF-32.
        data = _utf8(head + b"\0" * (-len(head) % 4), source, asked.encoding)[0]
        if layout := _layout(data, asked):
            first = data.split(b"\n")[layout.lines_before_data].decode()
            numeric = list(map(is_number, split(first, layout.separator)))
            check_width(layout.headings, numeric, source, asked)


def _layout(data: bytes, asked: Columns) -> Layout | None:
    head = [line.decode().rstrip("\n") for line in islice(io.BytesIO(data), LINES_SEARCHED)]
    return find_layout([line[:_HEAD_BYTES] for line in head], asked)


def _in_one_cell(data: bytes) -> bool:
    """A spreadsheet that expected another separator saves each row as one quoted cell."""
    lines = data[: _HEAD_BYTES // 16].split(b"\n")
    return any(re.fullmatch(rb'"(?=.*[a-zA-Z])(?=.*[,;\t|]).*"', line) for line in lines)


def _cut_short(data: bytes, separator: str) -> bool:
    """A logger that loses power stops anywhere, even inside a number."""
    lines = data[-_HEAD_BYTES // 16 :].decode(errors="replace").split("\n")[-4:]
    *others, last = (len(line.split(separator.strip(" ") or None)) for line in lines)
    return len(others) > 2 and bool(lines[-1].strip()) and last < min(others)


def _utf8(data: bytes, source: str, encoding: str | None) -> tuple[bytes, str]:
    """With plain line ends and no padding of zeros; and the encoding that it had."""
    tried = [encoding] if encoding else _ENCODINGS
    fitting = charset_normalizer.from_bytes(data, cp_isolation=tried, threshold=10)
    # The library's own ranking can put Windows-1252 above valid UTF-8.
    found = min(fitting, key=lambda match: not match.encoding.startswith("utf"), default=None)
    if found is None:
        raise AidifError(
            f"{source} is not text in {' or '.join(tried)}; give --encoding (encoding=)"
        )
    data = str(found).lstrip("\ufeff").encode(errors="replace")
    for old, new in (
        (b"\0", b""),
        (b"\x1a", b""),
        (b"\r\r\n", b"\n"),
        (b"\r\n", b"\n"),
        (b"\r", b"\n"),
    ):
        data = data.replace(old, new) if old[:1] in data else data
    return data, found.encoding


def _well_quoted(data: bytes, separator: str) -> bytes:
    """Without spaces around quoted cells, and without stray quotes, which would swallow rows."""
    inner = b"[^%b\n]" % separator.encode()
    cell = b'(?<!%b)%%b("(?:[^"]++|"")*+")%%b(?!%b)' % (inner, inner)
    if re.fullmatch(b'(?:[^"]++|%b)*+' % (cell % (b"", b"")), data):
        return data
    return re.sub(cell % (b" *+", b" *+") + b'|"', rb"\1", data)


def _scan(data: bytes, layout: Layout, names: list[str]) -> pl.LazyFrame:
    spaced = layout.separator == SPACES
    if not spaced and b'"' in data:
        data = _well_quoted(data, layout.separator)
    rows = pl.scan_csv(
        data,
        has_header=False,
        separator="\0" if spaced else layout.separator,
        quote_char=None if spaced else '"',
        skip_lines=layout.lines_before_data,
        schema=dict.fromkeys(names[:1] if spaced else names, pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )
    if not spaced:
        return rows
    rows = rows.select(cells=pl.first().str.extract_all(SPACED_CELL))
    cell = pl.col("cells").list
    return rows.select(
        cell.get(int(n), null_on_oob=True).str.strip_chars('"').alias(n) for n in names
    )
