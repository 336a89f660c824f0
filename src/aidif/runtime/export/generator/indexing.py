"""Primitives that read or write at computed places. None can reach outside its array."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from aidif.runtime.export.generator import elementwise
from aidif.runtime.export.generator.builder import Builder, Rule
from aidif.runtime.export.generator.program import Assign, Formula, Value, View, moved, spread


def _windows(
    builder: Builder,
    array: View,
    starts: Value,
    sizes: Sequence[int],
    shape: tuple[int, ...],
    numbers: Sequence[Sequence[int]],
) -> tuple[View, Value]:
    """What `lax.gather` reads from a contiguous array, and whether each window lay inside it."""
    window_axes, collapsed, started, batched, starts_batched = numbers
    strides = [int(np.prod(array.shape[axis + 1 :])) for axis in range(len(sizes))]
    kept = [axis for axis in range(len(sizes)) if axis not in (*collapsed, *batched)]
    batch_axes = [axis for axis in range(len(shape)) if axis not in window_axes]
    sources = [*window_axes, *(batch_axes[axis] for axis in starts_batched)]
    grid, index = np.indices(shape, sparse=True), np.full(shape, array.index.flat[0])
    for source, axis in zip(sources, [*kept, *batched], strict=True):
        index += grid[source] * strides[axis]

    def locate(starts: Array) -> tuple[Array, Array]:
        last = np.array([array.shape[axis] - sizes[axis] for axis in started], np.int32)
        steps = np.array([strides[axis] for axis in started], np.int32)
        allowed = jnp.clip(starts := starts.astype("int32"), 0, last)
        return (allowed * steps).sum(-1), (allowed == starts).all(-1)

    shift, inside = (
        moved(part, lambda x: np.broadcast_to(np.expand_dims(x, window_axes), shape))
        for part in builder.call(locate, starts)
    )
    if isinstance(shift, View):
        return View(array.buffer, index, shift), inside
    return View(array.buffer, index + shift), inside


def _window(builder: Builder, array: View, starts: Sequence[Value], sizes: tuple[int, ...]) -> View:
    [corner], axes = builder.call(lambda *x: jnp.array(x, int), *starts), [*range(len(sizes))]
    return _windows(builder, array, corner, sizes, sizes, (axes, (), axes, (), ()))[0]


def _dynamic_slice(builder: Builder, x: Value, *starts: Value, slice_sizes: Any, **_: Any) -> View:
    return _window(builder, builder.contiguous(x), starts, slice_sizes)


def _dynamic_update(builder: Builder, x: Value, update: Value, *starts: Value, **_: Any) -> View:
    out = builder.copy(x)
    builder.write(_window(builder, out, starts, update.shape), update)
    return out


def _gather(builder: Builder, x: Value, starts: Value, *, results: list[Any], **params: Any) -> Any:
    layout = params["slice_sizes"], results[0].shape, params["dimension_numbers"]
    found, inside = _windows(builder, builder.contiguous(x), starts, *layout)
    if params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return found
    return builder.call(jnp.where, inside, found, np.asarray(params["fill_value"], x.dtype))


def _scatter(
    combine: str | None, builder: Builder, x: Value, starts: Value, updates: Value, **params: Any
) -> View:
    out, numbers = builder.copy(x), params["dimension_numbers"]
    if 0 in updates.shape:
        return out
    lengths = (updates.shape[axis] for axis in numbers.update_window_dims)
    single = *numbers.inserted_window_dims, *numbers.operand_batching_dims
    sizes = [1 if axis in single else next(lengths) for axis in range(len(x.shape))]
    target, inside = _windows(builder, out, starts, sizes, updates.shape, numbers)
    value: View | Formula = spread(updates, target.shape)
    if combine:
        value = Formula(elementwise.code(combine, x.dtype), (target, value))
    if params["mode"] != lax.GatherScatterMode.CLIP:
        value = Formula("({0} ? {1} : {2})", (spread(inside, target.shape), value, target))
    builder.statements.append(Assign(target, value))
    return out


RULES: dict[str, Rule] = {
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "gather": _gather,
    "scatter": partial(_scatter, None),
    **{f"scatter-{name}": partial(_scatter, name) for name in ("add", "sub", "mul", "min", "max")},
}
