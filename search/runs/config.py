"""A config file: a run's settings as TOML."""

from pathlib import Path
from typing import Any

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.policy.conditions import as_table, conditions_in
from gpcompile.compiler.toml_files import TomlFile, normalize_keys


def read_config(path: Path) -> dict[str, Any]:
    file = TomlFile(path, 'engine = "xla"')
    with located(path):
        values = normalize_keys(file.values)
        for key, value in values.items():
            if key == "conditions":
                values[key] = as_table(conditions_in(file, value, key))
            elif isinstance(value, dict):
                raise InputError(f"settings go at the top level; remove the line [{key}].")
        return values
