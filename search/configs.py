"""Settings as people type them: in a TOML file, as flags or as keywords."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gpcompile.compiler.errors import InputError, located, plain_problem, unknown
from gpcompile.compiler.files import read_text
from gpcompile.compiler.limits import MAX_CONFIG_BYTES
from gpcompile.runtime import tasks

Kind = TypeVar("Kind", bound=msgspec.Struct)


def read_config(path: Path, check: Callable[[Mapping[str, Any]], object]) -> dict[str, Any]:
    """Keys and names may be in any letter case, and keys may be spelt as their flags are."""
    text = read_text(path, MAX_CONFIG_BYTES).replace("\N{NO-BREAK SPACE}", " ")  # from web pages
    with located(path):
        try:
            written = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f'not valid TOML: {error}. Write lines like: engine = "xla"') from None
        values: dict[str, Any] = {}
        for spelling, value in written.items():
            key = spelling.lower().replace("-", "_")
            if isinstance(value, dict):
                raise InputError(f"settings go at the top level; remove the line [{spelling}].")
            if key in values:
                raise InputError(f"{key} is set twice.")
            values[key] = value
        check({"task": ""} | values)
    return values


def convert(
    values: Mapping[str, Any], kind: type[Kind], choices: Mapping[str, Sequence[str]]
) -> Kind:
    for key in values:
        if key not in kind.__struct_fields__:
            raise unknown("key", key, kind.__struct_fields__)
    try:
        settings = msgspec.convert(
            {key: _tidy(key, x) for key, x in values.items()}, kind, strict=False
        )
    except msgspec.ValidationError as error:
        raise InputError(plain_problem(error)) from None
    for key, known in choices.items():
        if (value := getattr(settings, key)) not in (*known, None):
            raise unknown(key, value, known)
    return settings


def fewest_flags(
    settings: Kind, keys: Sequence[str], resolve: Callable[[Mapping[str, Any]], Kind], task: str
) -> tuple[list[str], bool]:
    """Flags for these settings, and whether flags alone can express them all.

    `keys` are those that have a flag, each before any whose default depends on it.
    """
    given: dict[str, Any] = {"task": task}
    for key in keys:
        if (value := getattr(settings, key)) != getattr(resolve(given), key):
            given[key] = value
    flags = [f"--{key.replace('_', '-')} {x}".removesuffix(".0") for key, x in given.items()]
    return flags[1:], resolve(given) == settings


def _tidy(key: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_tidy(key, item) for item in value]
    if not isinstance(value, str):
        return value
    return tasks.canonical(value) if key == "task" else value.lower()
