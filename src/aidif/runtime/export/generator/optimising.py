"""Dropping statements whose results go unread, and fusing chains of formulas into one loop."""

from collections import Counter
from dataclasses import replace

import numpy as np

from aidif.runtime.export.generator.program import (
    Assign,
    Block,
    Buffer,
    Formula,
    Statement,
    View,
    walk,
)

_MOST_OPERANDS = 12
"""Of a formula that is fused further. It keeps expressions within what any C compiler takes."""


def without_dead(statements: list[Statement]) -> list[Statement]:
    read: set[Buffer] = set()

    def sweep(statements: list[Statement]) -> list[Statement]:
        kept = []
        for statement in reversed(statements):
            if isinstance(statement, Block):
                statement = replace(statement, body=sweep(statement.body))
                live = bool(statement.body)
            else:
                live = statement.out.buffer in read or not statement.out.buffer.scratch
            if live:
                kept.append(statement)
                read.update(view.buffer for view in statement.reads())
        return kept[::-1]

    while True:  # What a loop carries is read before it is written, so one sweep is not enough.
        before, kept = len(read), sweep(statements)
        if len(read) == before:
            return kept


def fused(statements: list[Statement]) -> list[Statement]:
    """A result that is written once and read once is worked out where it is read."""
    every = [*walk(statements)]
    uses = Counter(view.buffer for statement in every for view in statement.reads())
    uses.update(statement.out.buffer for statement in every if not isinstance(statement, Block))

    def fuse(statements: list[Statement]) -> list[Statement]:
        waiting: dict[Buffer, Assign] = {}

        def expand(value: View | Formula) -> View | Formula:
            if isinstance(value, Formula):
                return Formula(value.code, tuple(map(expand, value.operands)))
            source, index = waiting.get(value.buffer), value.index
            if source is None or value.shift or np.bincount(index.ravel()).max() > 1:
                return value
            return source.value.moved(lambda places: places.ravel()[index])

        done = []
        for statement in statements:
            if isinstance(statement, Block):
                statement = replace(statement, body=fuse(statement.body))
            elif isinstance(statement, Assign):
                statement = replace(statement, value=expand(statement.value))
                if uses[statement.out.buffer] == 2 and _defines(statement):
                    waiting[statement.out.buffer] = statement
            done.append(statement)
        return done

    return without_dead(fuse(statements))


def _defines(statement: Assign) -> bool:
    """Whether it gives the whole of a scratch buffer, in order, as a short formula."""
    out, buffer = statement.out, statement.out.buffer
    short = statement.fold is None and len([*statement.reads()]) <= _MOST_OPERANDS
    whole = out.contiguous and out.index.size == buffer.size
    return buffer.scratch and buffer.fusable and short and whole
