"""Filling the templates."""

import operator
import re
import textwrap
from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2

from gpcompile.compiler.text import printable

_LINE = 100


def fill(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpcompile.templates", ""),
        autoescape=jinja2.select_autoescape(["svg.jinja", "html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "lines": _lines,
        "packed": _fill_lines,
        "docstring": _docstring,
        "comment": _comment,
        "inert": _inert,
        "printable": printable,
        "repr": repr,
        "prefixed": lambda text, prefix: prefix + text,
        "wrapped": lambda text: textwrap.wrap(text, _LINE - 12),
        "as_tuple": lambda items: repr(tuple(items)),
    }
    environment.tests |= {"any": any, "has": operator.contains}
    environment.globals["zip"] = zip
    return environment


def _lines(lines: Iterable[str], indent: int = 0) -> str:
    return "\n".join(" " * indent + line for line in lines)


def _fill_lines(text: str, indent: int) -> str:
    """Fill a long list of numbers into indented lines."""
    margin = " " * indent
    hanging = " " if text[0] in "[{" else ""
    return textwrap.fill(
        text,
        _LINE,
        initial_indent=margin,
        subsequent_indent=margin + hanging,
        break_on_hyphens=False,
    )


def _docstring(text: str) -> str:
    """Escape a text so that it cannot end the Python string that holds it."""
    return text.replace("\\", "\\\\").replace('"', '\\"')


def _inert(text: str) -> str:
    """Escape a text so that it cannot end a C comment, nest another or form a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", r"\\", text)


def _comment(text: str) -> str:
    """Format a text as the inside of a C comment of many lines."""
    return "".join(f" * {line}".rstrip() + "\n" for line in _inert(text).splitlines())
