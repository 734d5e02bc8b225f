"""TOML files, as people type them."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import read_text
from gpcompile.compiler.limits import MAX_CONFIG_BYTES, MAX_NESTING


def read_toml(path: Path) -> dict[str, Any]:
    text = toml_text(path)
    with located(path):
        return parse_toml(text, 'engine = "xla"')


def toml_text(path: Path) -> str:
    return read_text(path, MAX_CONFIG_BYTES).replace("\N{NO-BREAK SPACE}", " ")  # from web pages


def parse_toml(text: str, example: str) -> dict[str, Any]:
    # tomllib's time and memory grow with the square of the parts of a key such as a.b.c.
    if re.search(
        rf"""\.(?:[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*\.){{{MAX_NESTING}}}""", text
    ):
        raise InputError(f"a key may have at most {MAX_NESTING} parts.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}. Write lines like: {example}") from None


def tidy_keys(written: Mapping[str, Any]) -> dict[str, Any]:
    """Keys may be in any letter case, and may be spelt as their flags are."""
    values: dict[str, Any] = {}
    for spelling, value in written.items():
        if (key := spelling.lower().replace("-", "_")) in values:
            raise InputError(f"{key} is set twice.")
        values[key] = value
    return values
