"""Whether an episode failed: it fell, or it was stuck."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

STRETCH = 50
"""Progress is measured over this many steps."""
_LEAST_PROGRESS = 0.1


def is_fall(terminated: bool, info: Mapping[str, Any], rewards: Sequence[float]) -> bool:
    """An episode that terminates has fallen, unless it succeeded.

    `info["is_success"]` or `info["success"]` says so. Otherwise success shows as a prize: a last
    reward more than twice the size of any before it.
    """
    if info.get("fallen") or not terminated:
        return bool(info.get("fallen"))
    prize = len(rewards) > 1 and rewards[-1] > 2 * np.abs(rewards[:-1]).max()
    return not info.get("is_success", info.get("success", prize))


def stalled(places: Float[np.ndarray, "step axis"], size: float) -> Bool[np.ndarray, " stretch"]:
    """For each `STRETCH` steps in a row, whether a body of this size went nowhere.

    That is less than a tenth as far as on its best stretch, in that stretch's direction. A body
    that never got going is held to its own size instead.
    """
    moves = places[STRETCH:] - places[:-STRETCH]
    if not len(moves):
        return np.zeros(0, bool)
    best = moves[np.linalg.norm(moves, axis=1).argmax()]
    length = float(np.linalg.norm(best))
    return moves @ best <= _LEAST_PROGRESS * max(length, size) * length
