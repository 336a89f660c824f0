"""The state filter of Eq. 9: a diagonal Gaussian update per regime.

The prior is the dynamics' prediction from recent readings. Having been fitted to noisy logs, it
already weighs those readings as a Kalman filter would, and its variance includes the sensor's.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float


class Gaussian(NamedTuple):
    mean: Float[Array, "*batch channel"]
    variance: Float[Array, "*batch channel"]


def correct(
    reading: Gaussian,
    observation: Float[Array, "*#batch channel"],
    sensor: Float[Array, " channel"],
) -> Gaussian:
    """The Kalman update from the predicted `reading`. An exact sensor is believed outright."""
    noise_share = jnp.minimum(sensor / reading.variance, 1)
    mean = observation + noise_share * (reading.mean - observation)
    return Gaussian(mean, (1 - noise_share) * sensor)
