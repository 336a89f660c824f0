"""Telling one model or job from another."""

import hashlib
from typing import Any

import jax
import numpy as np


def digest(*parts: Any) -> str:
    """Changes with any array among the parts, and with the `repr` of anything else."""
    found = hashlib.sha256()
    for leaf in jax.tree.leaves(parts):
        if isinstance(leaf, jax.Array | np.ndarray):
            found.update(np.ascontiguousarray(leaf).data)
        else:
            found.update(leaf if isinstance(leaf, bytes) else repr(leaf).encode())
    return found.hexdigest()[:32]
