"""`aidif export`."""

from pathlib import Path
from typing import Literal

from aidif.api import load_controller
from aidif.runtime.export import export_c, export_onnx


def export(
    model: str,
    *,
    out: Path,
    format: Literal["onnx", "c"] = "onnx",
    name: str = "controller",
    preset: str | None = None,
    preview: bool = False,
    overwrite: bool = False,
) -> None:
    """Write a controller's whole step as C or as ONNX: scaling, belief, planning and limits.

    Examples: `aidif export model.aidif --format c --out controller/`,
    `aidif export halfcheetah --out cheetah.onnx`

    Parameters
    ----------
    model
        A model file, or halfcheetah.
    out
        The ONNX file, or the folder for the C files.
    format
        One ONNX file, or C99 source that allocates nothing and needs only libm.
    name
        For C: what each file's name and each identifier begins with.
    preset
        default, or paper.
    preview
        Take targets and disturbances for each coming step, not only the present ones.
    overwrite
        Replace files that exist.
    """
    controller = load_controller(model, preset=preset)
    if format == "c":
        print("Wrote", ", ".join(map(str, export_c(controller, out, overwrite, preview, name))))
    else:
        export_onnx(controller, out, overwrite, preview)
        print(f"Wrote {out}")
