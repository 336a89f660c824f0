"""Finding actuators that cannot follow a fast command, as most valves and rudders cannot.

No linear model holds such a limit, and a planner that does not know it can sustain an oscillation.
A controller that keeps to it meets a linear machine again.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aidif._util.compiling import quick_jit
from aidif.model.dataset import Dataset
from aidif.training.world.moments import Moments, Sample

_ROWS = 40_000
_SHARES = 0.8 ** np.arange(2, 18)
"""Of an action's largest logged move."""
_PLAIN = 0.02
"""Nats a step on held-out rows: ten times their standard error."""


def find_slew(data: Dataset, regimes: int) -> Float[np.ndarray, " action"]:
    """The largest move that each actuator makes in a step, scaled; infinite if it has no limit."""
    sample, rates = Sample.of(data, _ROWS), np.full(data.scaling.actions, np.inf, np.float32)

    def loss(rates: np.ndarray) -> float:
        return Moments.of(slewed(data, rates), sample, regimes).held_out_loss()

    actions, least = np.asarray(data.actions), loss(rates)
    for index, largest in enumerate(abs(actions[sample.rows] - actions[sample.rows - 1]).max(0)):
        tried, best = rates.copy(), (least, np.inf)
        for tried[index] in largest * _SHARES:
            if (own := loss(tried)) > best[0] + _PLAIN / 4:
                break
            best = min(best, (own, tried[index]))
        if best[0] < least - _PLAIN:
            least, rates[index] = best
    return rates


def slewed(data: Dataset, rates: Float[np.ndarray, " action"]) -> Dataset:
    """With the actions as such actuators followed them."""
    return replace(data, actions=_followed(data.actions, data.age, rates))


@quick_jit
def _followed(actions: Array, age: Array, rates: Array) -> Array:
    def step(before: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        now = jnp.where(row[1] > 0, jnp.clip(row[0], before - rates, before + rates), row[0])
        return now, now

    return jax.lax.scan(step, actions[0], (actions, age))[1]
