"""The last check before a write. It does not rely on the controller, which may have failed."""

import numpy as np
from jaxtyping import Bool, Float

from aidif.planning.limits import Limits

Action = Float[np.ndarray, " action"]


class Actuators:
    def __init__(self, limits: Limits, whole: Bool[np.ndarray, " action"]) -> None:
        self._low, self._high = np.array(limits.low, float), np.array(limits.high, float)
        self.rate = np.zeros_like(self._low) + (
            np.inf if limits.rate is None else np.array(limits.rate)
        )
        self._levels = None if limits.levels is None else np.array(limits.levels, float)
        self._whole = whole
        # Stored limits are rounded inward by up to this much, so a rate of 1 is just below 1.
        self._slack = 2 * np.spacing(np.float32(np.maximum(abs(self._low), abs(self._high))))

    def nearest(
        self, wanted: Action, held: Action | None = None, written: Action | None = None
    ) -> Action:
        """The nearest allowed action. NaN where the limits cannot be reached from `held`.

        It is within one move of the last write too, if it can be, as `held` may lag behind that.
        """
        low, high = self._low, self._high
        if held is not None:
            low, high = np.maximum(low, held - self.rate), np.minimum(high, held + self.rate)
        reachable = low <= high
        if written is not None:
            low, high = (np.clip(written + way, low, high) for way in (-self.rate, self.rate))
        action, low, high = np.clip(wanted, low, high), low - self._slack, high + self._slack
        if self._levels is not None:
            inside = (low <= self._levels) & (self._levels <= high)
            best = np.where(inside, abs(self._levels - action), np.inf).argmin(0)
            action = np.where(inside.any(0), self._levels[best, np.arange(len(best))], action)
        rounded = np.clip(action.round(), np.ceil(low), np.floor(high))
        reachable &= ~self._whole | (rounded >= low)
        return np.where(reachable, np.where(self._whole, rounded, action), np.nan)
