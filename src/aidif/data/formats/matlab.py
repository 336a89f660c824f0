"""MATLAB files, of version 7.3 and the earlier ones."""

import pickle
import struct
import subprocess
import sys
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pymatreader

from aidif.data.columns import Columns
from aidif.data.episodes import Note
from aidif.data.formats.archives import check_unpacked
from aidif.data.formats.arrays import from_variables
from aidif.data.formats.hdf5 import datasets
from aidif.data.recording import Recording, check_size
from aidif.data.tables.table import Table
from aidif.errors import AidifError

_HEADER, _COMPRESSED = 128, 15
_READ = """import pickle, pymatreader, sys
pickle.dump(pymatreader.read_mat(sys.argv[1]), sys.stdout.buffer)"""


def read_matlab(path: Path, source: str, asked: Columns) -> Iterator[Recording | Table | Note]:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            check_size(sum(data.size or 0 for data in datasets(file, source).values()), source)
        with warnings.catch_warnings(action="ignore"):
            workspace = pymatreader.read_mat(path)
    else:
        check_unpacked(_unpacked_size(path), path, source)
        workspace = _read_apart(path, source)
    variables = dict(_leaves("", {k: v for k, v in workspace.items() if not k.startswith("__")}))
    if "__function_workspace__" in workspace and not any(
        np.size(v) > 9 for v in variables.values()
    ):
        raise AidifError(
            f"{source} holds MATLAB objects, such as a table or a timeseries, which only MATLAB "
            "can read; save their columns as vectors, or use writetable"
        )
    yield from from_variables(variables, source, asked)


def _read_apart(path: Path, source: str) -> dict[str, Any]:
    """In a process of its own, since a damaged file can crash SciPy's reader."""
    child = subprocess.run([sys.executable, "-Pc", _READ, path], capture_output=True, check=False)
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise AidifError(f"{source} is damaged, or is no MATLAB file ({cause or 'a crash'})")
    return pickle.loads(child.stdout)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A struct's fields are named `struct.field`, and a cell's contents `cell_0`."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, part)
    elif isinstance(value, list) and not all(map(np.isscalar, value)):
        for index, part in enumerate(value):
            yield from _leaves(f"{name}_{index}", part)
    else:
        yield name, np.asarray(value)


def _unpacked_size(path: Path) -> int:
    """What the variables declare. The library would unpack a struct to tell its size."""
    total = 0
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(_HEADER)[-2:])
        while order and len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            end = file.tell() + size
            if kind == _COMPRESSED:
                _, size = struct.unpack(
                    f"{order}II", zlib.decompressobj().decompress(file.read(4_096), 8)
                )
            total += size
            file.seek(end)
    return total
