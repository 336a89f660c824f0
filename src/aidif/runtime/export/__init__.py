"""A controller's whole step for use without Python, generated from the function that `act` runs."""

from aidif.runtime.export.c_files import export_c
from aidif.runtime.export.onnx_file import export_onnx

__all__ = ["export_c", "export_onnx"]
