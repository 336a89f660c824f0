"""From whatever a user points at to recordings: files, folders, patterns and arrays."""

import glob
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from aidif.data.columns import Columns, printable
from aidif.data.episodes import UNUSED_FILE, Note
from aidif.data.formats import archives, lerobot, minari, robots
from aidif.data.formats.arrays import from_arrays, holds_arrays, read_npz
from aidif.data.formats.delimited import looks_like_a_table, read_delimited
from aidif.data.formats.excel import read_excel
from aidif.data.formats.frames import from_frame, is_frame, read_arrow, read_parquet
from aidif.data.formats.hdf5 import read_hdf5
from aidif.data.formats.journal import is_journal, read_journal
from aidif.data.formats.matlab import read_matlab
from aidif.data.recording import Recording
from aidif.data.tables.runs import of_one_file, runs
from aidif.data.tables.table import Table
from aidif.errors import AidifError

Reader = Callable[[Path, str, Columns], Iterable[Recording | Table | Note]]

_READERS: dict[str, Reader] = {
    suffix: reader
    for suffixes, reader in {
        ".csv .tsv .lvm": read_delimited,
        ".xlsx .xlsm .xls": read_excel,
        ".parquet": read_parquet,
        ".arrow .feather": read_arrow,
        ".hdf5 .h5": read_hdf5,
        ".npz": read_npz,
        ".mat": read_matlab,
        ".bag .db3 .mcap": robots.read_bag,
        ".ulg": robots.read_ulog,
    }.items()
    for suffix in suffixes.split()
}
_OTHER_DATA = (
    ".npy .pkl .pickle .jsonl .ndjson .tdms .mf4 .mdf .nc .db .sqlite .ods .xlsb .bin .tlog .bbl "
    ".blf .dat .wpilog .tar .tgz .7z .rar .zst .lz4"
)
_NEVER_DATA = (
    ".md .rst .py .m .ipynb .json .yaml .yml .toml .ini .xml .html .svg .pdf .png .jpg .aidif"
)
_FORMATS = "delimited text, Minari, LeRobot and " + " ".join(_READERS)


def by_label(source: Any, notes: list[Note]) -> list[tuple[str | None, Any]]:
    """Pair each part of `source` with the regime that it is named for, if any."""
    if isinstance(source, Mapping) and not holds_arrays(source):
        return [(printable(str(name)), part) for name, part in source.items()]
    if _is_path(source) and Path(source).name == "*":
        with _blaming(str(source)):
            entries = _entries(Path(source).parent)
            holding = [path for path in entries if any(map(_reader, _walk(path)))]
            kept = [path for path in holding if path.is_dir()] or holding
        for path in (path for path in entries if path not in kept):
            reason = "beside the regimes' folders, not in one" if path in holding else "not a log"
            notes.append(Note(UNUSED_FILE, printable(str(path)), reason))
        return [(label_of(path), path) for path in kept]
    if isinstance(source, list | tuple):
        pairs = [pair for part in source for pair in by_label(part, notes)]
        return [
            (label, [part for _, part in group])
            for label, group in groupby(pairs, lambda pair: pair[0])
        ]
    return [(None, source)]


def label_of(path: Path) -> str:
    plain = path.with_suffix("") if path.suffix.lower() in archives.SUFFIXES else path
    return printable(path.name if path.is_dir() else plain.stem)


def recordings(source: Any, asked: Columns, notes: list[Note]) -> Iterator[Recording]:
    """What is left out on the way is added to `notes`."""
    for are_paths, parts in groupby(_flattened(source), _is_path):
        if are_paths:
            files = [file for part in parts for file in _located(Path(part), notes)]
            yield from _from_files(files, asked, notes, str)
            continue
        for part in parts:
            name = "the arrays" if isinstance(part, Mapping) else "the table"
            with _blaming(name):
                if isinstance(part, Mapping):
                    yield from_arrays(part, name, asked)
                elif is_frame(part):
                    yield from runs([from_frame(part, name, asked)], name, asked)
                else:
                    raise AidifError(
                        f"cannot load logs from a {type(part).__name__}; give a path, "
                        "a data frame, or {'observations': array, 'actions': array}"
                    )


def _from_files(
    files: list[tuple[Path, Reader]],
    asked: Columns,
    notes: list[Note],
    naming: Callable[[Path], str],
) -> Iterator[Recording]:
    """Tables in one folder may be the topics of one run."""
    for folder, group in groupby(files, lambda file: file[0].parent):
        found = (
            each
            for path, reader in group
            for each in _read(path, printable(naming(path)), reader, asked, notes)
        )
        for are_tables, items in groupby(found, lambda each: isinstance(each, Table)):
            with _blaming(name := printable(naming(folder))):
                some: Any = items
                yield from runs(some, name, asked) if are_tables else some


def _read(
    path: Path, source: str, reader: Reader, asked: Columns, notes: list[Note]
) -> Iterator[Recording | Table]:
    tables, count = [], 0
    with _blaming(source):
        if reader is read_delimited and is_journal(path):
            reader = read_journal
        for found in reader(path, source, asked):
            if isinstance(found, Note):
                notes.append(found)
            elif isinstance(found, Table):
                tables.append(found)
            else:
                count += 1
                yield found
        tables = of_one_file(tables, asked, notes)
        if len(tables) == 1:
            yield replace(tables[0], topic=label_of(path))
        elif tables:
            yield from runs(tables, source, asked)
        elif not count:
            raise AidifError(f"{source} is empty, or has no rows of numbers")


def _read_archive(path: Path, source: str, asked: Columns) -> Iterator[Recording | Table | Note]:
    notes: list[Note] = []
    with tempfile.TemporaryDirectory() as folder:
        inner = archives.unpack(path, Path(folder), source)
        if any(file.suffix.lower() in archives.SUFFIXES for file in _walk(inner)):
            raise AidifError(f"{source} holds another archive; unpack it first")
        if inner.is_file():
            yield from (_reader(inner) or read_delimited)(inner, source, asked)
            return

        def naming(file: Path) -> str:
            return (
                str(Path(source) / file.relative_to(folder))
                if file.is_relative_to(folder)
                else source
            )

        yield from _from_files(_sorted_out(_walk(inner), notes, naming), asked, notes, naming)
    yield from notes


def _refuse(path: Path, source: str, asked: Columns) -> Iterator[Note]:
    raise AidifError(
        f"{source} looks like data, in a format that AIDIF does not read; convert it, move it "
        f"away, or choose files with a pattern such as 'logs/*.csv'. AIDIF reads {_FORMATS}"
    )


def _reader(path: Path) -> Reader | None:
    """None for what is not a log."""
    suffix = path.suffix.lower()
    if _is_hidden(path) or suffix in _NEVER_DATA.split():
        return None
    if path.is_dir():
        return _dataset_reader(path)
    if suffix in archives.SUFFIXES:
        return _read_archive
    if suffix in _READERS:
        return _READERS[suffix]
    if path.is_file() and looks_like_a_table(path):
        return read_delimited
    return _refuse if suffix in _OTHER_DATA.split() else None


def _dataset_reader(folder: Path) -> Reader | None:
    if lerobot.is_lerobot_dataset(folder):
        return lerobot.read_lerobot
    if minari.is_arrow_dataset(folder):
        return minari.read_arrow_dataset
    return robots.read_bag if robots.is_ros2_bag(folder) else None


def _located(path: Path, notes: list[Note]) -> list[tuple[Path, Reader]]:
    with _blaming(str(path)):
        if path.exists() and not path.is_dir():
            reader = _READERS.get(path.suffix.lower()) or _reader(path) or read_delimited
            return [
                (path, read_delimited if reader is _refuse and path.suffix == ".dat" else reader)
            ]
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
        if not matches:
            raise AidifError(f"there is no file or folder {path}")
        found = _sorted_out((file for match in matches for file in _walk(match, ())), notes, str)
    if not found:
        raise AidifError(f"found no logs in {path}; AIDIF reads {_FORMATS}")
    return found


def _sorted_out(
    files: Iterable[Path], notes: list[Note], naming: Callable[[Path], str]
) -> list[tuple[Path, Reader]]:
    readers = {file: _reader(file) for file in files}
    for file in (file for file, reader in readers.items() if not reader):
        if not (file.name == "metadata.json" and file.with_name("main_data.hdf5") in readers):
            reason = "hidden" if _is_hidden(file) else "not a log"
            notes.append(Note(UNUSED_FILE, printable(naming(file)), reason))
    return [(file, reader) for file, reader in readers.items() if reader]


def _walk(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Files and datasets; a folder's own come before those of its subfolders."""
    if not path.is_dir() or (above and _is_hidden(path)) or _dataset_reader(path):
        yield path
    elif path.resolve() not in above:
        for entry in sorted(_entries(path), key=Path.is_dir):
            yield from _walk(entry, (*above, path.resolve()))


def _entries(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise AidifError(f"there is no folder {folder}")
    return sorted(folder.iterdir())


def _is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "~$", "__MACOSX")) and path.name != ".."


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _flattened(source: Any) -> Iterator[Any]:
    if isinstance(source, list | tuple):
        for part in source:
            yield from _flattened(part)
    else:
        yield source


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    """Each library reports a damaged file with exceptions of its own."""
    try:
        yield
    except AidifError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise AidifError(f"cannot read {source}: {cause:.300}") from error
