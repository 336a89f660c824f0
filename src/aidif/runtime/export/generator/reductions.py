"""Primitives that combine elements along axes: sums, extremes, running totals and products."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from aidif.runtime.export.generator import elementwise
from aidif.runtime.export.generator.builder import Builder, Rule
from aidif.runtime.export.generator.program import (
    FLOAT,
    PANEL,
    Assign,
    Fold,
    Formula,
    Product,
    Value,
    View,
    allocate,
    as_view,
    moved,
    spread,
)

_COMBINED_BY = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}


def _grouped(x: Value, *groups: Sequence[int]) -> Value:
    """With one axis for each group of axes."""
    sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
    order = [axis for group in groups for axis in group]
    return moved(x, lambda array: array.transpose(order).reshape(sizes))


def _others(x: Value, *axes: int) -> list[int]:
    return [axis for axis in range(len(x.shape)) if axis not in axes]


def _start(combine: str, dtype: np.dtype) -> np.generic:
    if combine in ("max", "min") and dtype.kind != "b":
        ends = (-np.inf, np.inf) if dtype == FLOAT else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return dtype.type(ends[combine == "min"])
    return np.int32({"and": -1, "mul": 1, "min": 1}.get(combine, 0)).astype(dtype)


def _reduce(
    combine: str, builder: Builder, x: Value, *, axes: Sequence[int], results: list[Any], **_: Any
) -> Value:
    rows = as_view(_grouped(x, _others(x, *axes), axes))
    out = rows
    if rows.shape[1] > 1:
        out = allocate(rows.shape[:1], x.dtype)
        fold = Fold(elementwise.code(combine, x.dtype), _start(combine, x.dtype))
        builder.statements.append(Assign(out, rows, fold))
    return out.moved(lambda index: index.reshape(results[0].shape))


def _running(
    combine: str, builder: Builder, x: Value, *, axis: int, reverse: bool, **_: Any
) -> View:
    out = builder.copy(x)
    ordered = np.moveaxis(out.index, axis, 0)[:: -1 if reverse else 1]
    if len(ordered) > 1:
        earlier, later = View(out.buffer, ordered[:-1]), View(out.buffer, ordered[1:])
        total = Formula(elementwise.code(combine, x.dtype), (earlier, later))
        builder.statements.append(Assign(later, total))
    return out


def _dot(
    builder: Builder, a: Value, b: Value, *, dimension_numbers: Any, results: list[Any], **_: Any
) -> Value:
    (a_summed, b_summed), (a_batch, b_batch) = dimension_numbers
    left = _grouped(a, a_batch, _others(a, *a_batch, *a_summed), a_summed)
    right = _grouped(b, b_batch, b_summed, _others(b, *b_batch, *b_summed))
    dtype = results[0].dtype
    real = dtype == a.dtype == b.dtype == FLOAT
    if real and right.shape[2] >= PANEL:
        out = _tiled(builder, left, right)
    elif real and left.shape[1] >= PANEL and isinstance(left, np.ndarray):
        out = _swapped(_tiled(builder, _swapped(right), _swapped(left)))
    else:
        out = _inner(builder, left, _swapped(right), dtype)
    return moved(out, lambda index: index.reshape(results[0].shape))


def _swapped(matrices: Value) -> Value:
    return moved(matrices, np.matrix_transpose)


def _tiled(builder: Builder, left: Value, right: Value) -> Value:
    count = right.shape[2]
    columns = np.minimum(np.arange(0, count, PANEL), count - PANEL)[:, None] + np.arange(PANEL)
    panels = moved(right, lambda x: x[:, :, columns].swapaxes(1, 2))
    out = allocate((*left.shape[:2], count), FLOAT)
    builder.statements.append(Product(out, builder.contiguous(left), builder.contiguous(panels)))
    return out


def _inner(builder: Builder, rows: Value, columns: Value, dtype: np.dtype) -> Value:
    """Each row times each column, as a sum along contiguous memory."""
    out = allocate((*rows.shape[:2], columns.shape[1]), dtype)
    shape = *out.shape, rows.shape[2]
    factors = (
        spread(builder.contiguous(x).moved(partial(np.expand_dims, axis=axis)), shape)
        for x, axis in ((rows, 2), (columns, 1))
    )
    fold = Fold(elementwise.code("or" if dtype.kind == "b" else "add", dtype), dtype.type(0))
    builder.statements.append(Assign(out, Formula("({0} * {1})", tuple(factors)), fold))
    return out


RULES: dict[str, Rule] = {
    "dot_general": _dot,
    **{f"reduce_{name}": partial(_reduce, name) for name in ("and", "or", "xor")},
    **{f"reduce_{name}": partial(_reduce, combine) for name, combine in _COMBINED_BY.items()},
    **{f"cum{name}": partial(_running, combine) for name, combine in _COMBINED_BY.items()},
}
