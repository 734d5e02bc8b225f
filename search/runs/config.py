"""TOML files of settings, as people type them."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import read_text
from gpcompile.compiler.limits import MAX_CONFIG_BYTES, MAX_NESTING


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_CONFIG_BYTES).replace("\N{NO-BREAK SPACE}", " ")  # from web pages
    # tomllib's time and memory grow with the square of the parts of a key such as a.b.c.
    if any(line.count(".") > MAX_NESTING for line in re.sub(r"\d\.\d|\.\.", "", text).split("\n")):
        raise InputError(f"{path}: a key may have at most {MAX_NESTING} parts.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        advice = 'Write lines like: engine = "xla"'
        raise InputError(f"{path}: not valid TOML: {error}. {advice}") from None


def tidy_keys(written: Mapping[str, Any]) -> dict[str, Any]:
    """Keys may be in any letter case, and may be spelt as their flags are."""
    values: dict[str, Any] = {}
    for spelling, value in written.items():
        if (key := spelling.lower().replace("-", "_")) in values:
            raise InputError(f"{key} is set twice.")
        values[key] = value
    return values


def read_config(path: Path) -> dict[str, Any]:
    written = read_toml(path)
    with located(path):
        for key, value in written.items():
            if isinstance(value, dict):
                raise InputError(f"settings go at the top level; remove the line [{key}].")
        return tidy_keys(written)
