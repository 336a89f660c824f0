"""Hard limits on actions, on how fast they change, and on the values that they may take."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from aidif._util.names import find_name
from aidif.data.scaling import Affine
from aidif.errors import AidifError

_LONGEST_UNROLLED = 15


class Limits(NamedTuple):
    low: Float[Array, " action"]
    high: Float[Array, " action"]
    rate: Float[Array, " action"] | None
    """The largest change in one step."""
    levels: Float[Array, "level action"] | None = None
    """The only values allowed, repeated to fill the rows; NaN for an action that may take any."""

    @staticmethod
    def of(
        names: Sequence[str],
        low: np.ndarray,
        high: np.ndarray,
        rates: Mapping[int, float],
        levels: np.ndarray,
    ) -> "Limits":
        """From double precision. Levels outside the range give way to the nearest inside."""
        rate = np.array([rates.get(index, np.inf) for index in range(len(names))])
        inside = (np.float32(low) <= levels) & (levels <= np.float32(high))
        for index in np.flatnonzero(np.isfinite(levels).any(0) & ~inside.any(0)).tolist():
            raise AidifError(
                f"{names[index]} takes only the values {np.unique(levels[:, index])}, "
                f"and none is within {low[index]:g} to {high[index]:g}"
            )
        least = levels.min(0, where=inside, initial=np.inf)
        levels = levels.clip(least, levels.max(0, where=inside, initial=-np.inf))
        for index in np.flatnonzero(np.diff(levels, axis=0).max(0, initial=0) > rate).tolist():
            raise AidifError(
                f"{names[index]} took only the values {np.unique(levels[:, index])}, which its "
                "rate limit cannot pass between; raise that limit, or allow any value with levels=0"
            )
        # Rounding to float32, here and when a step is added, must never carry an action too far.
        rate = np.maximum(rate - np.spacing(np.float32(np.maximum(abs(low), abs(high)))), 0)
        bottom, top = -_round_down(-low), _round_down(high)
        few: Any = levels.clip(bottom, top) if len(levels) else None
        return Limits(bottom, top, _round_down(rate) if rates else None, few)

    def scaled(self, scaling: Affine) -> "Limits":
        rate = None if self.rate is None else self.rate / scaling.scale
        levels = None if self.levels is None else scaling.encode(self.levels)
        return Limits(scaling.encode(self.low), scaling.encode(self.high), rate, levels)

    def clip(
        self,
        plans: Float[Array, "*batch horizon action"],
        previous: Float[Array, " action"],
        has_previous: Bool[Array, ""],
    ) -> Float[Array, "*batch horizon action"]:
        """Where both cannot hold, as after an applied action out of range, the range wins."""
        if self.rate is None:
            return self._nearest(plans, self.low, self.high)

        def step(before: tuple[Array, Array], action: Array) -> tuple[tuple, Array]:
            previous, rate = before
            low, high = (jnp.clip(previous + way, self.low, self.high) for way in (-rate, rate))
            action = self._nearest(action, low, high)
            return (action, self.rate), action

        steps = jnp.moveaxis(plans, -2, 0)
        start = jnp.broadcast_to(previous, steps.shape[1:])
        first = start, jnp.where(has_previous, self.rate, jnp.inf)
        clipped = jax.lax.scan(step, first, steps, unroll=len(steps) <= _LONGEST_UNROLLED)[1]
        return jnp.moveaxis(clipped, 0, -2)

    def _nearest(self, action: Array, low: Array, high: Array) -> Array:
        """The nearest level between the bounds; failing that, the nearest value."""
        nearest = wanted = jnp.clip(action, low, high)
        gap = jnp.float32(jnp.inf)
        for level in () if self.levels is None else self.levels:
            own = jnp.where((low <= level) & (level <= high), jnp.abs(level - wanted), jnp.inf)
            nearest, gap = jnp.where(own < gap, level, nearest), jnp.minimum(own, gap)
        return nearest


def check_limits(limits: Mapping[Any, Any], names: Sequence[str]) -> dict[int, tuple[float, float]]:
    """By the action's index."""
    found = {}
    for channel, bounds in limits.items():
        low, high = _numbers(bounds, (2,))
        if not -math.inf < low < high < math.inf:
            raise AidifError(f"the limits of {channel} must be finite (low, high), got {bounds}")
        found[find_name(channel, names, "action")] = low, high
    return found


def check_rate_limits(rate_limits: Mapping[Any, Any], names: Sequence[str]) -> dict[int, float]:
    for channel, step in rate_limits.items():
        if not 0 < _numbers(step, ()) < math.inf:
            raise AidifError(f"the rate limit of {channel} must be positive, got {step}")
    return {find_name(key, names, "action"): float(step) for key, step in rate_limits.items()}


def _numbers(values: Any, shape: tuple[int, ...]) -> Any:
    """NaN for whatever is not that many numbers."""
    try:
        return np.array(values, float).reshape(shape).tolist()
    except (TypeError, ValueError):
        return np.full(shape, np.nan).tolist()


def _round_down(values: np.ndarray) -> Any:
    rounded = values.astype(np.float32)
    return np.where(rounded > values, np.nextafter(rounded, -np.inf), rounded)
