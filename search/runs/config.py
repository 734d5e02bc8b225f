"""Settings as people type them: in a TOML file, as flags or as keywords."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from gpcompile.compiler.errors import InputError, located, plain_problem, unknown
from gpcompile.compiler.files import read_text
from gpcompile.compiler.limits import MAX_CONFIG_BYTES, MAX_NESTING
from gpcompile.runtime import tasks

Kind = TypeVar("Kind", bound=msgspec.Struct)

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Minutes = Annotated[float, Meta(gt=0, le=1e6)]
Generations = Annotated[int, Meta(ge=1, le=10**9)]
Steps = Annotated[int, Meta(ge=1, le=10**12)]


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


def read_config(path: Path, check: Callable[[Mapping[str, Any]], object]) -> dict[str, Any]:
    written = read_toml(path)
    with located(path):
        for key, value in written.items():
            if isinstance(value, dict):
                raise InputError(f"settings go at the top level; remove the line [{key}].")
        values = tidy_keys(written)
        check({"task": ""} | values)
    return values


def checked(values: Mapping[str, Any], kind: type[Kind]) -> Kind:
    for key in values:
        if key not in kind.__struct_fields__:
            raise unknown("key", key, kind.__struct_fields__)
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(plain_problem(error)) from None


def convert(
    values: Mapping[str, Any], kind: type[Kind], choices: Mapping[str, Sequence[str]]
) -> Kind:
    """Names may be in any letter case."""
    settings = checked({key: _tidy(key, x) for key, x in values.items()}, kind)
    for key, known in choices.items():
        if (value := getattr(settings, key)) not in (*known, None):
            raise unknown(key, value, known)
    return settings


def as_dict(settings: msgspec.Struct) -> dict[str, Any]:
    """Only what is set."""
    return {key: x for key, x in msgspec.to_builtins(settings).items() if x is not None}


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
        return [_tidy(key, item) if isinstance(item, str) else item for item in value]
    if not isinstance(value, str):
        return value
    return tasks.canonical(value) if key == "task" else value.lower()
