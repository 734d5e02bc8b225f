"""A config file: a run's settings as TOML."""

from pathlib import Path
from typing import Any

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.toml_files import read_toml, tidy_keys


def read_config(path: Path) -> dict[str, Any]:
    written = read_toml(path)
    with located(path):
        for key, value in written.items():
            if isinstance(value, dict):
                raise InputError(f"settings go at the top level; remove the line [{key}].")
        return tidy_keys(written)
