"""Primitives that move elements to places known beforehand."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from aidif.runtime.export.generator.builder import Builder, Rule
from aidif.runtime.export.generator.program import Move, Value, View, allocate, moved


def _broadcast(shape: tuple[int, ...], broadcast_dimensions: Sequence[int], **_: Any) -> Move:
    new = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return lambda x: np.broadcast_to(np.expand_dims(x, new), shape)


def _slice(start_indices: Any, limit_indices: Any, strides: Any, **_: Any) -> Move:
    steps = strides or [1] * len(start_indices)
    return itemgetter(tuple(map(slice, start_indices, limit_indices, steps)))


def _reshape(new_sizes: tuple[int, ...], dimensions: Any, **_: Any) -> Move:
    return lambda x: (x if dimensions is None else x.transpose(dimensions)).reshape(new_sizes)


MOVES: dict[str, Callable[..., Move]] = {
    "broadcast_in_dim": _broadcast,
    "copy": lambda **_: np.asarray,
    "reshape": _reshape,
    "rev": lambda dimensions: partial(np.flip, axis=dimensions),
    "slice": _slice,
    "squeeze": lambda dimensions: partial(np.squeeze, axis=dimensions),
    "stop_gradient": lambda: np.asarray,
    "tile": lambda reps: partial(np.tile, reps=reps),
    "transpose": lambda permutation: partial(np.transpose, axes=permutation),
}
"""From a primitive's parameters to what it does. These cost nothing at run time."""


def _split(_: Builder, x: Value, *, sizes: Sequence[int], axis: int, **__: Any) -> list[Value]:
    spans = pairwise(np.cumsum([0, *sizes]))
    return [moved(x, itemgetter((*[slice(None)] * axis, slice(*span)))) for span in spans]


def _unstack(_: Builder, x: Value, *, axis: int, **__: Any) -> list[Value]:
    return [moved(x, partial(np.take, indices=i, axis=axis)) for i in range(x.shape[axis])]


def _concatenate(builder: Builder, *parts: Value, dimension: int, results: list[Any]) -> View:
    out = allocate(results[0].shape, results[0].dtype)
    places = _split(builder, out, sizes=[part.shape[dimension] for part in parts], axis=dimension)
    return _filled(builder, out, places, parts)


def _stack(builder: Builder, *parts: Value, axis: int, results: list[Any]) -> View:
    out = allocate(results[0].shape, results[0].dtype)
    return _filled(builder, out, _unstack(builder, out, axis=axis), parts)


def _filled(builder: Builder, out: View, places: Sequence[Any], parts: Sequence[Value]) -> View:
    for place, part in zip(places, parts, strict=True):
        builder.write(place, part)
    return out


def _pad(
    builder: Builder, x: Value, fill: Value, *, padding_config: Any, results: list[Any]
) -> View:
    out = builder.write(allocate(results[0].shape, results[0].dtype), fill)
    places = [
        low + (gap + 1) * np.arange(size)
        for (low, _, gap), size in zip(padding_config, x.shape, strict=True)
    ]
    inside = [(at >= 0) & (at < size) for at, size in zip(places, out.shape, strict=True)]
    target = out.moved(itemgetter(np.ix_(*map(np.compress, inside, places))))
    builder.write(target, moved(x, itemgetter(np.ix_(*inside))))
    return out


RULES: dict[str, Rule] = {
    "concatenate": _concatenate,
    "pad": _pad,
    "split": _split,
    "stack": _stack,
    "unstack": _unstack,
}
