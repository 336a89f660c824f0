"""Write reference.md from the docstrings of the public names.

python docs/reference.py
"""

import ast
import inspect
from pathlib import Path
from typing import Any

import aidif
from aidif._util.files import writing
from aidif.data.columns import Columns
from aidif.runtime.reports import ControlReport, Report

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# Reference

The public names of `aidif` and `aidif.sim`, and the types that they take and return.
`python docs/reference.py` writes this page from the docstrings."""
TABLE_HEAD = "| Attribute | Type and default | Meaning |\n| --- | --- | --- |"
BUILT_BY_USERS = (aidif.sim.Shifted,)
"""Other classes with an `__init__` come from a function, so theirs is left out."""
WIDTH = 100


def page() -> str:
    named = {
        f"{package.__name__}.{name}": getattr(package, name)
        for package in (aidif, aidif.sim)
        for name in package.__all__
    }
    groups = {
        "Functions": {name: x for name, x in named.items() if inspect.isfunction(x)},
        "Classes": {name: x for name, x in named.items() if inspect.isclass(x)},
        "Keywords and reports": {x.__name__: x for x in (Columns, Report, ControlReport)},
    }
    listed = [x for group in groups.values() for x in group.values()]
    index, parts = [], []
    for title, group in groups.items():
        links = (f"[`{name}`](#{name.replace('.', '').lower()})" for name in group)
        index.append(f"- {title}: {', '.join(links)}")
        parts.append(f"## {title}")
        for name, thing in group.items():
            parts.append(f"### {name}")
            parts += _class(thing, listed) if inspect.isclass(thing) else _function(_parse(thing))
    return "\n\n".join(filter(None, [HEAD, "\n".join(index), *parts])) + "\n"


def _parse(thing: Any) -> Any:
    """The source, unlike the object, has the docstrings of fields, and annotations as written."""
    return ast.parse(inspect.getsource(thing)).body[0]


def _function(node: Any, owner: str = "") -> list[str]:
    name = owner if node.name == "__init__" else f"{owner}.{node.name}".lstrip(".")
    arguments = _arguments(node.args)[bool(owner) :]
    returns = "" if name == owner else f" -> {ast.unparse(node.returns)}"
    signature = f"{name}({', '.join(arguments)}){returns}"
    if len(signature) > WIDTH:
        signature = "\n".join([f"{name}(", *(f"    {each}," for each in arguments), f"){returns}"])
    return [f"```python\n{signature}\n```", ast.get_docstring(node) or ""]


def _arguments(node: ast.arguments) -> list[str]:
    def spelled(argument: ast.arg, default: ast.expr | None) -> str:
        return ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")

    positional = [*node.posonlyargs, *node.args]
    defaults = [None] * (len(positional) - len(node.defaults)) + node.defaults
    return [
        *map(spelled, positional, defaults),
        *([f"*{ast.unparse(node.vararg)}"] if node.vararg else ["*"] * bool(node.kwonlyargs)),
        *map(spelled, node.kwonlyargs, node.kw_defaults),
        *([f"**{ast.unparse(node.kwarg)}"] if node.kwarg else []),
    ]


def _class(cls: type, listed: list[Any]) -> list[str]:
    """With what it inherits, unless that is another library's or has an entry of its own."""
    bases = [base for base in cls.__mro__[1:] if base.__module__.startswith("aidif.")]
    values: dict[str, tuple[str, str]] = {}
    methods: dict[str, Any] = {}
    for each in (*(base for base in reversed(bases) if base not in listed), cls):
        values |= _values(body := _parse(each).body)
        for node in (node for node in body if isinstance(node, ast.FunctionDef)):
            decorators = " ".join(map(ast.unparse, node.decorator_list))
            if "property" in decorators:
                values[node.name] = ast.unparse(node.returns), ast.get_docstring(node) or ""
            elif node.name == "__init__" and cls not in BUILT_BY_USERS:
                values |= _values(node.body)
            elif not decorators.endswith(".setter") and cls is not Columns:
                methods[node.name] = node

    parts = [ast.get_docstring(_parse(cls)) or ""]
    parts += [f"It has all that `{base.__name__}` has." for base in bases if base in listed]
    if rows := [_row(name, *value) for name, value in values.items() if name[0] != "_"]:
        parts.append("\n".join([TABLE_HEAD, *rows]))
    for name, node in methods.items():
        if name[0] != "_" or name == "__init__":
            parts += _function(node, cls.__name__)
    return parts


def _values(body: list[ast.stmt]) -> dict[str, tuple[str, str]]:
    """A class's fields, or those attributes of `__init__` that a docstring follows."""
    found = {}
    for node, after in zip(body, [*body[1:], None], strict=True):
        described = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
        text = after.value.value if described else ""
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            found[node.target.id] = ast.unparse(node).partition(": ")[2].split(" = field(")[0], text
        elif isinstance(node, ast.Assign) and text:
            found[ast.unparse(node.targets[0]).removeprefix("self.")] = "", text
    return found


def _row(name: str, kind: str, text: str) -> str:
    cells = f"`{name}`", kind and f"`{kind}`", " ".join(text.split())
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


if __name__ == "__main__":
    with writing(PAGE, overwrite=True) as draft:
        draft.write_text(page(), encoding="utf-8")
