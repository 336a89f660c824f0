"""The form between a jaxpr and C: statements that read and write views of flat buffers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

FLOAT, INT = np.dtype("float32"), np.dtype("int32")
C_TYPES = {
    FLOAT: "float",
    INT: "int32_t",
    np.dtype("uint32"): "uint32_t",
    np.dtype(bool): "int32_t",  # As wide as a float, so that one vector loop holds both.
}
PANEL = 16
"""The columns in each panel of a `Product`."""

Move = Callable[[np.ndarray], np.ndarray]
"""Rearranges, repeats or drops the elements of an array, whatever they are."""


@dataclass(eq=False)
class Buffer:
    """A constant if it has `data`, an argument if it has a `name`, and otherwise scratch."""

    dtype: np.dtype
    size: int
    data: np.ndarray | None = None
    name: str | None = None
    fusable: bool = True
    """Whether its formula may be worked out later, where it is read."""

    @property
    def scratch(self) -> bool:
        return self.data is None and self.name is None


@dataclass(eq=False, frozen=True)
class View:
    """The array `buffer[index + shift]`. Reshaping, slicing and broadcasting only move `index`."""

    buffer: Buffer
    index: np.ndarray
    shift: "View | None" = None
    """The part that is known only at run time."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index.shape

    @property
    def dtype(self) -> np.dtype:
        return self.buffer.dtype

    @property
    def contiguous(self) -> bool:
        steps = np.diff(self.index.ravel())
        return self.shift is None and bool((steps == 1).all())

    def moved(self, move: Move) -> "View":
        return View(
            self.buffer, np.asarray(move(self.index)), self.shift and self.shift.moved(move)
        )

    def views(self) -> Iterator["View"]:
        yield self
        yield from self.shift.views() if self.shift else ()


class Formula(NamedTuple):
    """A C expression, taken element by element over operands of one shape."""

    code: str
    """With `{0}`, `{1}`... for the operands."""
    operands: tuple["View | Formula", ...]

    def moved(self, move: Move) -> "Formula":
        return Formula(self.code, tuple(operand.moved(move) for operand in self.operands))

    def views(self) -> Iterator[View]:
        for operand in self.operands:
            yield from operand.views()


class Fold(NamedTuple):
    """A reduction."""

    code: str
    start: np.generic


@dataclass(eq=False)
class Assign:
    """`out = value`, element by element and in order. A `fold` removes the value's last axis."""

    out: View
    value: View | Formula
    fold: Fold | None = None

    def reads(self) -> Iterator[View]:
        yield from self.value.views()
        yield from self.out.shift.views() if self.out.shift else ()


@dataclass(eq=False)
class Product:
    """`out = left @ right`, for stacks of contiguous matrices. `right` is cut into panels."""

    out: View
    left: View
    right: View

    def reads(self) -> Iterator[View]:
        yield from (self.left, self.right)


@dataclass(eq=False)
class Block:
    """A loop or a branch, whose header has `{0}` for the scalar that steers it."""

    header: str
    control: View
    body: list["Statement"]

    def reads(self) -> Iterator[View]:
        return self.control.views()


Statement = Assign | Product | Block
Value = View | np.ndarray
"""An array of the traced function: a view, or its numbers if they are known beforehand."""


def walk(statements: list[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        yield from walk(statement.body) if isinstance(statement, Block) else ()


def allocate(shape: tuple[int, ...], dtype: np.dtype, **fields: Any) -> View:
    index = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    return View(Buffer(dtype, index.size, **fields), index)


def stored(array: np.ndarray) -> View:
    return allocate(array.shape, array.dtype, data=array.ravel())


def as_view(value: Value) -> View:
    """A constant is stored without the axes along which it only repeats."""
    if isinstance(value, View):
        return value
    core = value
    for axis in range(value.ndim):
        first = core.take([0], axis)
        if np.broadcast_to(first, core.shape).tobytes() == core.tobytes():
            core = first
    return stored(core).moved(lambda index: np.broadcast_to(index, value.shape))


def moved(value: Value, move: Move) -> Value:
    return value.moved(move) if isinstance(value, View) else np.asarray(move(value))


def spread(value: Value, shape: tuple[int, ...]) -> View:
    return as_view(value).moved(lambda index: np.broadcast_to(index, shape))
