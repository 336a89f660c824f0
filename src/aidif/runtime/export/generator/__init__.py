"""A compiler from a JAX function of fixed shapes to C99 that allocates nothing.

`builder` walks the jaxpr, and the rules for its primitives add statements in the form that
`program` describes. `optimising` prunes and fuses them, `memory` places their buffers, and
`printing` writes them out.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
from jaxtyping import Array

from aidif.runtime.export.generator import (
    control,
    elementwise,
    indexing,
    movement,
    ordering,
    reductions,
)
from aidif.runtime.export.generator.builder import Builder
from aidif.runtime.export.generator.memory import lay_out
from aidif.runtime.export.generator.optimising import fused, without_dead
from aidif.runtime.export.generator.printing import ARENAS, Printer
from aidif.runtime.export.generator.program import C_TYPES, PANEL, allocate
from aidif.runtime.export.rendering import render

_FAMILIES = control, elementwise, indexing, movement, ordering, reductions
RULES = {name: rule for family in _FAMILIES for name, rule in family.RULES.items()}


class Generated(NamedTuple):
    source: str
    prototype: str
    """The function takes the scratch arrays, the inputs and the outputs, none of which overlap."""
    scratch: list[tuple[str, str, int]]
    """Each array's C type, name and length."""
    outputs: dict[str, tuple[int, ...]]
    """Their shapes."""


def generate(
    name: str,
    function: Callable[..., Mapping[str, Array]],
    inputs: Mapping[str, jax.ShapeDtypeStruct],
) -> Generated:
    """`function` takes its inputs by name, and returns its outputs by name."""
    builder = Builder(RULES, movement.MOVES)
    names: list[str] = []

    def flat(*arrays: Array) -> list[Array]:
        results = function(**dict(zip(inputs, arrays, strict=True)))
        names.extend(results)
        return [*results.values()]

    given = [allocate(like.shape, like.dtype, name=key) for key, like in inputs.items()]
    results = zip(builder.call(flat, *given), names, strict=True)
    outs = [builder.write(allocate(x.shape, x.dtype, name=key), x) for x, key in results]
    statements = fused(without_dead(builder.statements))
    layout = lay_out(statements)
    printer = Printer(layout.offsets)
    lines = [*printer.lines(statements)]

    scratch = [(kind, ARENAS[kind], size) for kind, size in layout.sizes.items()]
    parameters = [(kind, array) for kind, array, _ in scratch]
    parameters += [(f"const {C_TYPES[x.dtype]}", str(x.buffer.name)) for x in given]
    parameters += [(C_TYPES[x.dtype], str(x.buffer.name)) for x in outs]
    listed = ",".join(f"\n    {kind} *restrict {array}" for kind, array in parameters)
    prototype = f"void {name}({listed})"
    source = render(
        "core.c",
        prototype=prototype,
        parameters=[array for _, array in parameters],
        definitions=printer.definitions(),
        lines=lines,
        panel=PANEL,
    )
    return Generated(source, prototype, scratch, {str(x.buffer.name): x.shape for x in outs})
