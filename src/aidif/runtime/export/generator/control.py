"""Loops and branches."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aidif.runtime.export.generator.builder import Builder, Rule
from aidif.runtime.export.generator.program import INT, Value, View, allocate, as_view, spread


def _scan(
    builder: Builder, *operands: Value, jaxpr: Any, length: int, reverse: bool, **params: Any
) -> list[Value]:
    # What is scanned over, or stacked, has one more axis outside the body than in it.
    results, pairs = params["results"], zip(operands, jaxpr.in_avals, strict=True)
    whole = sum(outer.shape == inner.shape for outer, inner in pairs)
    pairs = zip(results, jaxpr.out_avals, strict=True)
    carried = sum(outer.shape == inner.shape for outer, inner in pairs)
    carries = [builder.copy(x) for x in operands[whole - carried : whole]]
    stacks = [allocate(result.shape, result.dtype) for result in results[carried:]]
    if not length:
        return [*carries, *stacks]
    sequences, step = [builder.contiguous(x) for x in operands[whole:]], allocate((), INT)

    def row(rows: View) -> View:
        first = np.asarray(rows.index[0])
        shift = builder.compute(f"({{0}} * {first.size})", INT, step)
        return View(rows.buffer, first, spread(shift, first.shape))

    forwards = f"for ({{0}} = 0; {{0}} < {length}; {{0}}++)"
    backwards = f"for ({{0}} = {length - 1}; {{0}} >= 0; {{0}}--)"
    with builder.block(backwards if reverse else forwards, step):
        found = builder.inline(jaxpr, *operands[: whole - carried], *carries, *map(row, sequences))
        for stack, value in zip(stacks, found[carried:], strict=True):
            builder.write(row(stack), value)
        _carry(builder, carries, found[:carried])
    return [*carries, *stacks]


def _while(
    builder: Builder, *operands: Value, cond_nconsts: int, body_nconsts: int, **params: Any
) -> Sequence[Value]:
    test, fixed = operands[:cond_nconsts], operands[cond_nconsts:][:body_nconsts]
    first = operands[cond_nconsts + body_nconsts :]
    carries = [builder.copy(x) for x in first]
    going = builder.copy(builder.inline(params["cond_jaxpr"], *test, *first)[0])
    # Under `vmap` there is a flag for each row, and rows that have finished stand still.
    [any_going] = builder.call(lambda going: going.any(), going)
    flag = builder.copy(any_going)
    with builder.block("while ({0})", flag):
        found = builder.inline(params["body_jaxpr"], *fixed, *carries)
        if going.shape:
            found = [_kept(builder, going, *pair) for pair in zip(found, carries, strict=True)]
        [again] = builder.inline(params["cond_jaxpr"], *test, *found)
        any_going = builder.call(lambda going: going.any(), again)[0]
        _carry(builder, [*carries, going, flag], [*found, again, any_going])
    return carries


def _kept(builder: Builder, going: View, new: Value, old: View) -> View:
    rows = going.moved(lambda x: x.reshape(x.shape + (1,) * (len(old.shape) - x.ndim)))
    return builder.compute("({0} ? {1} : {2})", old.dtype, rows, new, old)


def _carry(builder: Builder, carries: Sequence[View], values: Sequence[Value]) -> None:
    """All values are worked out before any carry changes, since they may read one another."""
    copies = [builder.copy(value, fusable=False) for value in values]
    for carry, copy in zip(carries, copies, strict=True):
        builder.write(carry, copy)


def _cond(
    builder: Builder, which: Value, *operands: Value, branches: Any, results: list[Any], **_: Any
) -> Sequence[Value]:
    outs = [allocate(result.shape, result.dtype) for result in results]
    for number, branch in enumerate(branches):
        with builder.block(f"if ({{0}} == {number})", as_view(which)):
            for out, value in zip(outs, builder.inline(branch, *operands), strict=True):
                builder.write(out, value)
    return outs


RULES: dict[str, Rule] = {"cond": _cond, "scan": _scan, "while": _while}
