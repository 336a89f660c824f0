"""Filling in the templates of C files. Users' text enters them only through the `quoted` filter."""

import re
from typing import Any

import jinja2


def quoted(text: str) -> str:
    """A C string. All but plain characters are escaped, so no quote, comment or trigraph forms."""
    escaped = re.sub(
        rb"[^\w .,:%()\[\]+-]", lambda x: b"\\%03o" % x[0][0], text.encode(errors="replace")
    )
    return f'"{escaped.decode()}"'


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("aidif.runtime.export"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["quoted"] = quoted


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(**values)
