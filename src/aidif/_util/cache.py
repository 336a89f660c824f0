"""Keeping machine code between processes, which saves tracing as well as compiling.

Like Python's own bytecode, the cache is trusted as the user's installed code is. Only this module
writes it, in a folder that only its owner can open, and no model file can point to another.
"""

import os
import pickle
import platform
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np
import platformdirs
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from aidif._util.compiling import quick_jit
from aidif._util.digests import digest
from aidif._util.files import writing
from aidif._util.numerics import on_cpu
from aidif.errors import AidifError

_KEPT = 64
"""Programs, of a few megabytes at most. Those used longest ago go first."""


def compiled(
    function: Callable[..., Any], key: str | None, *arguments: Any, wide: bool = False
) -> Callable[..., Any]:
    """A pure function, for the CPU and arguments of these shapes. `key` must determine it."""
    cpu, folder = jax.devices("cpu")[0], _folder()
    shapes = [np.shape(argument) for argument in arguments]
    path = key and folder and folder / f"{digest(key, shapes, _build())}.program"
    if path:
        # Whatever is wrong with a kept program, compiling again is the cure. One that came through
        # JAX's own cache shows its fault only when it is run.
        with suppress(Exception):
            code, takes, gives = pickle.loads(path.read_bytes())
            program = deserialize_and_load(code, takes, gives, cpu.client, [cpu])
            jax.block_until_ready(program(*arguments))
            path.touch()
            return program
    with on_cpu():
        program = quick_jit(function, wide).lower(*arguments).compile()
    if path:
        with suppress(AidifError, OSError), writing(path, overwrite=True) as draft:
            draft.write_bytes(pickle.dumps(serialize(program)))
            for old in sorted(path.parent.glob("*.program"), key=os.path.getmtime)[: 1 - _KEPT]:
                old.unlink()
    return program


def _folder() -> Path | None:
    """None if the cache is turned off, cannot be made, or could be written by someone else."""
    if not (base := os.environ.get("AIDIF_CACHE", platformdirs.user_cache_dir("aidif"))):
        return None
    with suppress(OSError):
        (folder := Path(base) / "programs").mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o077):
            return folder
    return None


@cache
def _build() -> str:
    """Changes with the source code, the compiler and the processor."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    processor = platform.machine(), np.show_config("dicts")["SIMD Extensions"]
    compiler = jax.__version__, jaxlib.__version__, os.environ.get("XLA_FLAGS")
    return digest(sources, processor, compiler)
