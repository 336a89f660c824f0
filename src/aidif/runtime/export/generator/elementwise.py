"""Primitives that are one C expression for each element. `core.c` defines what libm lacks."""

from typing import Any

import numpy as np

from aidif.runtime.export.generator.builder import Builder, Rule
from aidif.runtime.export.generator.program import C_TYPES, FLOAT, Value, View

_LIBM = (
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp2 expm1 floor lgamma log "
    "log1p sin sinh sqrt tan tanh"
)
_OPERATORS = {"add": "+", "add_any": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_OPERATORS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

_ANY = {name: f"({{0}} {sign} {{1}})" for name, sign in _OPERATORS.items()} | {
    "neg": "(-{0})",
    "lt_to": "sorts_before({0}, {1})",
    "le_to": "(!sorts_before({1}, {0}))",
}
_FLOAT = {name: f"{name}f({{0}})" for name in _LIBM.split()} | {
    "abs": "fabsf({0})",
    "atan2": "atan2f({0}, {1})",
    "clamp": "least(most({0}, {1}), {2})",
    "div": "({0} / {1})",
    "exp": "exponential({0})",
    "is_finite": "(fabsf({0}) < INFINITY)",
    "logistic": "(1 / (1 + exponential(-{0})))",
    "max": "most({0}, {1})",
    "min": "least({0}, {1})",
    "nextafter": "nextafterf({0}, {1})",
    "pow": "powf({0}, (float){1})",
    "rem": "fmodf({0}, {1})",
    "rsqrt": "(1 / sqrtf({0}))",
    "sign": "signum({0})",
    "square": "power({0}, 2)",
}
_WHOLE = {
    "abs": "({0} < 0 ? -{0} : {0})",
    "clamp": "({1} > {2} || {0} > {2} ? {2} : {1} < {0} ? {0} : {1})",
    "div": "(int32_t)quotient({0}, {1})",
    "le_to": "({0} <= {1})",
    "lt_to": "({0} < {1})",
    "max": "({0} > {1} ? {0} : {1})",
    "min": "({0} < {1} ? {0} : {1})",
    "not": "(~{0})",
    "rem": "({0} - {1} * (int32_t)quotient({0}, {1}))",
    "sign": "(({0} > 0) - ({0} < 0))",
    "square": "({0} * {0})",
}


def code(name: str, dtype: np.dtype) -> str:
    """The expression for operands of this type."""
    if (name, dtype) == ("not", bool):
        return "(!{0})"
    return (_ANY | (_FLOAT if dtype == FLOAT else _WHOLE))[name]


def _plain(name: str) -> Rule:
    def rule(builder: Builder, *operands: Value, results: list[Any], **_: Any) -> View:
        return builder.compute(code(name, operands[0].dtype), results[0].dtype, *operands)

    return rule


def _divide(builder: Builder, top: Value, bottom: Value, **params: Any) -> Any:
    """As in XLA, a constant divisor becomes a factor, so that both round alike."""
    if isinstance(bottom, View) or bottom.dtype != FLOAT:
        return _plain("div")(builder, top, bottom, **params)
    with np.errstate(divide="ignore", over="ignore"):
        return _plain("mul")(builder, top, np.asarray(1 / bottom), **params)


def _convert(builder: Builder, x: Value, *, new_dtype: np.dtype, **_: Any) -> Value:
    if new_dtype == x.dtype:
        return x
    if new_dtype.kind == "b":
        return builder.compute("({0} != 0)", new_dtype, x)
    if x.dtype != FLOAT:
        return builder.compute(f"(({C_TYPES[new_dtype]}){{0}})", new_dtype, x)
    limits = np.iinfo(new_dtype)
    whole = f"(({C_TYPES[new_dtype]})truncated({{0}}, {limits.min}LL, {limits.max}LL))"
    return builder.compute(whole, new_dtype, x)


def _integer_pow(builder: Builder, x: Value, *, y: int, **_: Any) -> View:
    whole = "(" + " * ".join(["1", *["{0}"] * y]) + ")"
    return builder.compute(f"power({{0}}, {y})" if x.dtype == FLOAT else whole, x.dtype, x)


def _round(builder: Builder, x: Value, *, rounding_method: int, **_: Any) -> View:
    return builder.compute(("roundf({0})", "rintf({0})")[rounding_method], FLOAT, x)


def _select(builder: Builder, which: Value, chosen: Value, *others: Value, **_: Any) -> Value:
    for number, case in enumerate(others):
        choice = f"choose({{0}} > {number}, {{1}}, {{2}})"
        whole = f"({{0}} > {number} ? {{1}} : {{2}})"
        chosen = builder.compute(
            choice if case.dtype == FLOAT else whole, case.dtype, which, case, chosen
        )
    return chosen


RULES: dict[str, Rule] = {name: _plain(name) for name in _ANY | _FLOAT | _WHOLE} | {
    "convert_element_type": _convert,
    "div": _divide,
    "integer_pow": _integer_pow,
    "round": _round,
    "select_n": _select,
}
