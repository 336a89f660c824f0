"""Statements as C. Each loop is a small function, which statements of the same form share."""

import math
import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from aidif.runtime.export.generator.loops import nest
from aidif.runtime.export.generator.program import (
    C_TYPES,
    INT,
    Assign,
    Block,
    Buffer,
    Fold,
    Formula,
    Product,
    Statement,
    View,
    stored,
)

ARENAS = {"float": "reals", "int32_t": "wholes", "uint32_t": "naturals"}
_LANES = 8
"""A long sum is taken as this many sums side by side, which a compiler may not do by itself."""
_PER_LINE = 8


def literal(value: Any) -> str:
    """Of a NumPy scalar."""
    if value.dtype.kind != "f":
        text = f"{value}u" if value.dtype.kind == "u" else str(int(value))
    else:
        text = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}.get(str(value), f"{value!s}f")
    return f"({text})" if text.startswith("-") else text


class Printer:
    def __init__(self, offsets: Mapping[Buffer, int]) -> None:
        self._offsets = offsets
        self._constants: dict[tuple[np.dtype, bytes], str] = {}
        self._kernels: dict[str, str] = {}

    def lines(self, statements: list[Statement]) -> Iterator[str]:
        for statement in statements:
            if isinstance(statement, Block):
                yield statement.header.format(self._scalar(statement.control)) + " {"
                yield from (f"  {line}" for line in self.lines(statement.body))
                yield "}"
            elif isinstance(statement, Product):
                views = statement.out, statement.left, statement.right
                pointers = [f"&{self._element(x.buffer, x.index.flat[0])}" for x in views]
                sizes = map(str, (*statement.left.shape, statement.out.shape[2]))
                yield f"products({', '.join([*pointers, *sizes])});"
            elif statement.out.index.size == 1 and not statement.fold:
                yield f"{self._scalar(statement.out)} = {self._scalar(statement.value)};"
            else:
                yield self._call(statement)

    def definitions(self) -> Iterator[str]:
        """Of the constants and the functions that the lines so far have used."""
        for (dtype, data), name in self._constants.items():
            texts = [literal(value).strip("()") for value in np.frombuffer(data, dtype)]
            rows = (", ".join(texts[i : i + _PER_LINE]) for i in range(0, len(texts), _PER_LINE))
            yield f"CONSTANT {C_TYPES[dtype]} {name}[] = {{\n  " + ",\n  ".join(rows) + "\n};"
        for text, name in self._kernels.items():
            yield f"KERNEL void {name}{text}"

    def _element(self, buffer: Buffer, index: int, shift: str = "") -> str:
        if buffer.data is not None:
            key = buffer.dtype, buffer.data.tobytes()
            array = self._constants.setdefault(key, f"c{len(self._constants)}")
        else:
            array = buffer.name or ARENAS[C_TYPES[buffer.dtype]]
        return f"{array}[{self._offsets.get(buffer, 0) + index}{shift}]"

    def _scalar(self, value: View | Formula) -> str:
        return _expression(value, lambda x, shift: self._element(x.buffer, x.index.item(), shift))

    def _call(self, statement: Assign) -> str:
        out, fold, views = statement.out, statement.fold, [*statement.reads()]
        inner = views[0].shape[-1] if fold else 1
        indices = {out: np.repeat(out.index, inner)}
        indices |= {view: view.index.ravel() for view in views if not _is_literal(view)}
        pointers: dict[tuple[Buffer, int], str] = {}

        def origin(view: View) -> int:
            """`restrict` allows only one pointer to the buffer that is written."""
            return (out if view.buffer is out.buffer else view).index.flat[0]

        def pointer(view: View) -> str:
            return pointers.setdefault((view.buffer, origin(view)), f"p{len(pointers)}")

        relative = np.stack([index - origin(view) for view, index in indices.items()])
        lengths, places = nest(relative, inner, lambda index: pointer(stored(index.astype(INT))))
        place = dict(zip(indices, places, strict=True))
        target, value = (
            _expression(part, lambda view, shift: f"{pointer(view)}[{place[view]}{shift}]")
            for part in (out, statement.value)
        )
        folded = next(
            depth for depth in range(len(lengths) + 1) if math.prod(lengths[:depth]) == inner
        )
        body = f"{target} = {value};"
        if fold:
            body = _folding(fold, lengths[:folded], target, value)
        parameters = ", ".join(
            f"{'const ' * (buffer is not out.buffer)}{C_TYPES[buffer.dtype]} *restrict {name}"
            for (buffer, _), name in pointers.items()
        )
        text = f"({parameters}) {_braced(_looped(body, lengths[folded:], folded))}"
        name = self._kernels.setdefault(text, f"k{len(self._kernels)}")
        return f"{name}({', '.join(f'&{self._element(*start)}' for start in pointers)});"


def _is_literal(view: View) -> bool:
    return view.buffer.data is not None and view.buffer.size == 1


def _expression(value: View | Formula, element: Callable[[View, str], str]) -> str:
    if isinstance(value, Formula):
        return value.code.format(*(_expression(part, element) for part in value.operands))
    if value.buffer.data is not None and _is_literal(value):
        return literal(value.buffer.data[0])
    return element(value, f" + {_expression(value.shift, element)}" if value.shift else "")


def _folding(fold: Fold, lengths: list[int], target: str, value: str) -> str:
    kind, start = C_TYPES[fold.start.dtype], literal(fold.start)
    body = _looped(f"total = {fold.code.format('total', value)};", lengths)
    if lengths and lengths[0] >= 2 * _LANES:
        rest, each = lengths[0] % _LANES, f"for (int j = 0; j < {_LANES}; j++)"
        add = f"{{ const int i0 = i + j; lanes[j] = {fold.code.format('lanes[j]', value)}; }}"
        strip = f"for (int i = 0; i < {lengths[0] - rest}; i += {_LANES})\n  WHOLE {each} {add}"
        if rest:
            last = f"total = {fold.code.format('total', value)};"
            strip += f"\nfor (int i0 = {lengths[0] - rest}; i0 < {lengths[0]}; i0++) {last}"
        body = (
            f"{kind} lanes[{_LANES}];\n{each} lanes[j] = {start};\n"
            f"{_looped(strip, lengths[1:], 1)}\n"
            f"{each} total = {fold.code.format('total', 'lanes[j]')};"
        )
    return f"{kind} total = {start};\n{body}\n{target} = total;"


def _looped(body: str, lengths: list[int], first: int = 0) -> str:
    for depth, length in enumerate(lengths, first):
        body = f"for (int i{depth} = 0; i{depth} < {length}; i{depth}++) {_braced(body)}"
    return body


def _braced(body: str) -> str:
    return "{\n" + textwrap.indent(body, "  ") + "\n}"
