"""Turning a jaxpr into statements. Constants are folded, and nothing is worked out twice."""

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.extend import core, source_info_util

from aidif.errors import AidifError
from aidif.runtime.export.generator.program import (
    C_TYPES,
    Assign,
    Block,
    Formula,
    Move,
    Statement,
    Value,
    View,
    allocate,
    moved,
    spread,
    stored,
)

Rule = Callable[..., Value | Sequence[Value]]
"""From the builder, a primitive's operands and its parameters to its results."""

_CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint", "remat2"}


class Builder:
    def __init__(self, rules: Mapping[str, Rule], moves: Mapping[str, Callable[..., Move]]) -> None:
        self.statements: list[Statement] = []
        self._rules, self._moves = rules, moves
        self._known: ChainMap[Hashable, Sequence[Value]] = ChainMap()
        self._trail: list[core.JaxprEqn] = []

    def call(self, function: Callable[..., Any], *operands: Value) -> list[Value]:
        """Add what a JAX function does."""
        shapes = [jax.ShapeDtypeStruct(operand.shape, operand.dtype) for operand in operands]
        return self.inline(jax.make_jaxpr(function)(*shapes), *operands)

    def inline(self, closed: Any, *operands: Value) -> list[Value]:
        jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
        values = dict(zip(jaxpr.constvars, map(np.asarray, constants), strict=True))
        values.update(zip(jaxpr.invars, operands, strict=True))

        def read(atom: Any) -> Value:
            literal = isinstance(atom, core.Literal)
            return np.asarray(atom.val, atom.aval.dtype) if literal else values[atom]

        for equation in jaxpr.eqns:
            self._trail.append(equation)
            results = self._once(equation, [*map(read, equation.invars)])
            self._trail.pop()
            values.update(zip(equation.outvars, results, strict=True))
        return [*map(read, jaxpr.outvars)]

    def compute(self, code: str, dtype: np.dtype, *operands: Value) -> View:
        """A formula of operands that broadcast together."""
        out = allocate(np.broadcast_shapes(*(operand.shape for operand in operands)), dtype)
        formula = Formula(code, tuple(spread(operand, out.shape) for operand in operands))
        self.statements.append(Assign(out, formula))
        return out

    def write(self, out: View, value: Value) -> View:
        if out.index.size:
            self.statements.append(Assign(out, spread(value, out.shape)))
        return out

    def copy(self, value: Value, fusable: bool = True) -> View:
        return self.write(allocate(value.shape, value.dtype, fusable=fusable), value)

    def contiguous(self, value: Value) -> View:
        if isinstance(value, np.ndarray):
            return stored(value)
        return value if value.contiguous else self.copy(value)

    @contextmanager
    def block(self, header: str, control: View) -> Iterator[None]:
        outer = self.statements, self._known
        self.statements, self._known = [], self._known.new_child()
        yield
        block = Block(header, control, self.statements)
        self.statements, self._known = outer
        self.statements.append(block)

    def _once(self, equation: core.JaxprEqn, operands: list[Value]) -> Sequence[Value]:
        if equation.primitive.name in _CALLS:
            inner = equation.params.get("call_jaxpr") or equation.params["jaxpr"]
            return self.inline(inner, *operands)
        names = [x if isinstance(x, View) else (x.shape, x.dtype, x.tobytes()) for x in operands]
        key = equation.primitive, *names, *sorted(equation.params.items())
        if key not in self._known:
            self._known[key] = self._apply(equation, operands)
        return self._known[key]

    def _apply(self, equation: core.JaxprEqn, operands: list[Value]) -> Sequence[Value]:
        primitive, params = equation.primitive, equation.params
        results: list[Any] = [variable.aval for variable in equation.outvars]
        for result in results:
            if result.dtype not in C_TYPES:
                raise self._lacking(f"values of type {result.dtype}")
        if not any(result.size for result in results):
            return [np.zeros(result.shape, result.dtype) for result in results]
        if primitive.name in self._moves:
            return [moved(operands[0], self._moves[primitive.name](**params))]
        if not any(isinstance(operand, View) for operand in operands):
            found = jax.device_get(primitive.bind(*operands, **params))
        elif primitive.name in self._rules:
            found = self._rules[primitive.name](self, *operands, results=results, **params)
        else:
            raise self._lacking(f"the operation {primitive.name}")
        return found if isinstance(found, Sequence) else [found]

    def _lacking(self, what: str) -> AidifError:
        places = (source_info_util.summarize(each.source_info) for each in reversed(self._trail))
        return AidifError(
            f"the C export lacks {what}, used at {next(filter(None, places), 'an unknown line')}; "
            "write that with other operations of jax.numpy, in single precision"
        )
