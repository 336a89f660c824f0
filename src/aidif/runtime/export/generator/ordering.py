"""Primitives that rank elements, written with simpler ones that always take the same time."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from aidif.runtime.export.generator.builder import Builder, Rule
from aidif.runtime.export.generator.program import Value


def _first_extreme(
    extreme: Callable[..., Array], builder: Builder, x: Value, *, axes: Any, **_: Any
) -> list[Value]:
    def place(x: Array) -> Array:
        x = jnp.moveaxis(x, axes[0], -1)
        found = (x == extreme(x, -1, keepdims=True)) | (x != x)
        return jnp.where(found, jnp.arange(x.shape[-1]), x.shape[-1]).min(-1)

    return builder.call(place, x)


def _order(keys: Sequence[Array]) -> Array:
    """A stable argsort along the last axis, with NaN last, from comparing every pair."""
    places = jnp.arange(keys[0].shape[-1])
    before = places < places[:, None]
    for key in reversed(keys):
        own, other = key[..., :, None], key[..., None, :]
        ahead = (other < own) | ((own != own) & (other == other))
        behind = (own < other) | ((other != other) & (own == own))
        before = ahead | (before & ~behind)
    return (places * (before.sum(-1)[..., None, :] == places[:, None])).sum(-1)


def _sort(builder: Builder, *arrays: Value, dimension: int, num_keys: int, **_: Any) -> Any:
    def sort(*arrays: Array) -> list[Array]:
        order = _order([jnp.moveaxis(key, dimension, -1) for key in arrays[:num_keys]])
        order = jnp.moveaxis(order, -1, dimension)
        return [jnp.take_along_axis(x, order, dimension, mode="clip") for x in arrays]

    return builder.call(sort, *arrays)


def _top(builder: Builder, x: Value, *, k: int, axis: int, **_: Any) -> list[Value]:
    def top(x: Array) -> tuple[Array, Array]:
        # Sorted from the end, and read backwards, ties come in their first order.
        backwards = jnp.moveaxis(x, axis, -1)[..., ::-1]
        order = x.shape[axis] - 1 - _order([backwards])[..., ::-1][..., :k]
        order = jnp.moveaxis(order, -1, axis)
        return jnp.take_along_axis(x, order, axis, mode="clip"), order

    return builder.call(top, x)


RULES: dict[str, Rule] = {
    "argmax": partial(_first_extreme, jnp.max),
    "argmin": partial(_first_extreme, jnp.min),
    "sort": _sort,
    "top_k": _top,
}
