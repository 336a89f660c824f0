"""The controller's whole step as C99 source, with a header and an example."""

import math
import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from aidif._util.files import PathLike, check_writable, writing
from aidif.agent.faults import Kind
from aidif.errors import AidifError
from aidif.runtime.controller import Controller
from aidif.runtime.export.c_step import guarded_step
from aidif.runtime.export.generator import generate
from aidif.runtime.export.generator.printing import literal
from aidif.runtime.export.rendering import render
from aidif.runtime.export.step import input_shapes, origins, target_channels

_STANDARD_HEADERS = {"math", "stddef", "stdint", "stdio", "stdlib", "string"}


def export_c(
    controller: Controller,
    folder: PathLike,
    overwrite: bool = False,
    preview: bool = False,
    name: str = "controller",
) -> list[Path]:
    """Write the files into `folder`, and return their paths. The header describes the interface.

    `name` begins each file's name and each identifier. With `preview`, targets and disturbances
    have one row for each step that the plan looks ahead.
    """
    if not re.fullmatch(r"[A-Za-z]\w{0,39}", name, re.ASCII) or name.lower() in _STANDARD_HEADERS:
        raise AidifError(
            f"{name!r:.80} cannot name C files and functions; use a letter and then up to 39 "
            "letters, digits or underscores, and not the name of a standard header"
        )
    endings = ".h", ".c", "_core.c", "_example.c"
    paths = [check_writable(Path(folder, name + ending), overwrite) for ending in endings]
    shapes = input_shapes(controller, preview)
    core = generate(f"{name}_core", partial(guarded_step, controller), shapes)

    observed = controller.observation_names
    groups = {
        "observation": observed,
        "action": controller.action_names,
        "disturbance": controller.disturbance_names,
        "target": [observed[channel] for channel in target_channels(controller)],
        "regime": controller.regime_names,
    }
    groups = {kind: names for kind, names in groups.items() if names}
    unset = np.full(len(controller.action_names), np.nan)
    fallback = unset if controller.fallback is None else controller.fallback
    fill = partial(
        render,
        name=name,
        NAME=name.upper(),
        core=core,
        groups=groups,
        identifiers={kind: _identifiers(names) for kind, names in groups.items()},
        sizes={key: math.prod(like.shape) for key, like in shapes.items()},
        preview=controller.preview if preview else None,
        period=controller.sample_period,
        origins={key: origin.tolist() for key, origin in origins(controller).items()},
        targets=np.float64(controller.targets).tolist(),
        fallback=[literal(np.float32(value)) for value in fallback],
        faults=Kind,
    )
    texts = fill("header.h"), fill("interface.c"), core.source, fill("example.c")
    with ExitStack() as drafts:
        for path, text in zip(paths, texts, strict=True):
            drafts.enter_context(writing(path, overwrite)).write_text(text, "ascii")
    return paths


def _identifiers(names: Sequence[str]) -> list[str]:
    """Letters and digits in capitals. All are numbered if that leaves any empty, or two alike."""
    words = ["_".join(re.findall("[A-Z0-9]+", name.upper()))[:40] for name in names]
    if all(words) and len(set(words)) == len(words):
        return words
    return [f"{word}_{index}".lstrip("_") for index, word in enumerate(words)]
