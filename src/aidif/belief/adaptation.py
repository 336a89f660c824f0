"""Following dynamics between and beyond the known regimes, in a continuous latent.

A Gauss-Newton filter with forgetting tracks the latent. It is one more hypothesis, which counts
only for as long as it has predicted better than every known regime. No weight ever changes, so
nothing is forgotten.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from aidif._util.arrays import select
from aidif.belief.state import Gaussian

_MEMORY = 0.93
_PROBE = 0.2
_NOISE_FACTOR, _TAILS = 4.0, 8.0
_TOLL = 0.3
"""Nats a step that the tracked latent must gain on the known regimes, or lose support."""
_SUSPECTED, _CONVINCED, _MOST_SUPPORT = 4.0, 8.0, 20.0
_SQUARINGS = 9


class Space(NamedTuple):
    directions: Float[Array, "direction latent"]
    """Each as long as one standard deviation of the prior."""
    low: Float[Array, " latent"]
    high: Float[Array, " latent"]


class Track(NamedTuple):
    latent: Float[Array, " latent"]
    information: Float[Array, "direction direction"]
    """Gathered from recent steps, on top of the prior's."""
    support: Float[Array, ""]
    """A cumulative sum of log-likelihood ratios against the best known regime."""

    @property
    def trust(self) -> Float[Array, ""]:
        return jnp.clip((self.support - _SUSPECTED) / (_CONVINCED - _SUSPECTED), 0, 1)


def start(space: Space, latent: Float[Array, " latent"]) -> Track:
    count = len(space.directions)
    return Track(latent, jnp.zeros((count, count)), jnp.zeros(()))


def update(
    track: Track,
    space: Space,
    predict: Callable[[Float[Array, "guess latent"]], Gaussian],
    advantage: Callable[[Gaussian], Float[Array, ""]],
    observation: Float[Array, " channel"],
    known: Float[Array, " latent"],
) -> Track:
    """`advantage` scores a prediction against the known regimes, whose best guess is `known`."""
    probes = jnp.concatenate([jnp.zeros_like(known)[None], _PROBE * space.directions])
    means, variances = predict(track.latent + probes)
    mean, variance = means[0], variances[0]
    support = track.support + advantage(Gaussian(mean, variance)) - _TOLL

    # Secants rather than derivatives: contacts make the dynamics rough.
    slopes, error = (means[1:] - mean) / _PROBE, observation - mean
    precision = 1 / (_NOISE_FACTOR * variance + error**2 / _TAILS)
    information = _MEMORY * track.information + (slopes * precision) @ slopes.T
    step = _solve(information, slopes @ (precision * error))
    latent = jnp.clip(track.latent + step @ space.directions, space.low, space.high)
    tracked = Track(latent, information, jnp.clip(support, 0, _MOST_SUPPORT))
    # A fresh track has made no prediction of its own yet, so it is given one more step.
    fresh = track.information.max() == 0
    alive = jnp.isfinite(step.sum()) & ((support > 0) | (fresh & (support > -2)))
    return select(alive, tracked, start(space, known))


def _solve(information: Array, gradient: Array) -> Array:
    """(I + information)⁻¹ gradient, as a Neumann series: ONNX has products but no solver."""
    identity = jnp.eye(len(gradient))
    size = 1 + jnp.sum(information * identity)
    # Each squaring of [[rest, term], [0, 1]] doubles the terms summed in its last column.
    top = jnp.hstack([identity - (identity + information) / size, gradient[:, None] / size])
    series = jnp.vstack([top, jnp.eye(len(gradient) + 1)[-1:]])
    for _ in range(_SQUARINGS):
        series = series @ series
    return series[:-1, -1]
