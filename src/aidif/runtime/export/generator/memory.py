"""Laying scratch buffers in one array for each type, so that those not alive together overlap."""

from itertools import count
from typing import NamedTuple

from aidif.runtime.export.generator.program import C_TYPES, Block, Buffer, Statement

_VECTOR = 16
"""Longer buffers start at a multiple of this many elements."""


class Layout(NamedTuple):
    offsets: dict[Buffer, int]
    sizes: dict[str, int]
    """Of each C type's array."""


def lay_out(statements: list[Statement]) -> Layout:
    """The largest first, each at the lowest place that is free for as long as it lives."""
    lives, layout = _lives(statements), Layout({}, dict.fromkeys(C_TYPES.values(), 1))
    placed: dict[str, list[tuple[int, int, int, int]]] = {kind: [] for kind in layout.sizes}
    for buffer in sorted(lives, key=lambda buffer: -buffer.size):
        (born, dies), kind, offset = lives[buffer], C_TYPES[buffer.dtype], 0
        taken = [(low, high) for low, high, a, b in placed[kind] if a <= dies and born <= b]
        for low, high in sorted(taken):
            if offset + buffer.size <= low:
                break
            offset = max(offset, high + (-high % _VECTOR if buffer.size > _VECTOR else 0))
        placed[kind].append((offset, offset + buffer.size, born, dies))
        layout.offsets[buffer] = offset
        layout.sizes[kind] = max(layout.sizes[kind], offset + buffer.size)
    return layout


def _lives(statements: list[Statement]) -> dict[Buffer, tuple[int, int]]:
    """From first use to last. What is used both in a block and outside it lives through it all."""
    lives: dict[Buffer, tuple[int, int]] = {}
    blocks, clock = [], count()

    def visit(statements: list[Statement]) -> None:
        for statement in statements:
            now, views = next(clock), [*statement.reads()]
            if not isinstance(statement, Block):
                views.append(statement.out)
            for buffer in (view.buffer for view in views if view.buffer.scratch):
                lives[buffer] = lives.get(buffer, (now,))[0], now
            if isinstance(statement, Block):
                visit(statement.body)
                blocks.append((now, next(clock)))

    visit(statements)
    for start, end in blocks:
        for buffer, (born, dies) in lives.items():
            if born <= end and start <= dies and not (start < born and dies < end):
                lives[buffer] = min(born, start), max(dies, end)
    return lives
