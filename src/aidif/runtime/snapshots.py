"""A controller's running state as bytes: JSON with a checksum. No code is loaded."""

import hashlib
from typing import Any, Literal

import numpy as np
import pydantic

from aidif.config import settings
from aidif.errors import AidifError
from aidif.model.amendments import Amendments

_CHECKSUM = 64


@settings
class Snapshot:
    model: str
    """A digest of the model and its settings."""
    amendments: Amendments
    targets: list[list[float]]
    seed: int | list[int]
    random: dict[str, Any]
    arrays: list[str]
    """In hexadecimal, which keeps every bit and every NaN."""
    format_version: Literal[1] = 1

    def to_bytes(self) -> bytes:
        text = _ADAPTER.dump_json(self)
        return hashlib.sha256(text).hexdigest().encode() + text

    @staticmethod
    def from_bytes(saved: bytes) -> "Snapshot":
        if not isinstance(saved, bytes | bytearray):
            raise AidifError(f"expected the bytes from snapshot(), got {type(saved).__name__}")
        checksum, text = saved[:_CHECKSUM], saved[_CHECKSUM:]
        if hashlib.sha256(text).hexdigest().encode() != checksum:
            raise AidifError("the snapshot is damaged, or is not one; call reset() instead")
        try:
            return _ADAPTER.validate_json(text)
        except pydantic.ValidationError:
            raise AidifError("the snapshot is from another version; call reset() instead") from None


_ADAPTER = pydantic.TypeAdapter(Snapshot)


def as_text(array: np.ndarray) -> str:
    return np.asarray(array, "<f4").tobytes().hex()


def as_array(text: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(text), "<f4")
