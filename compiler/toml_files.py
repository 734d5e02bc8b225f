"""TOML files, as people type them."""

import contextlib
import functools
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomlkit
from tomlkit.container import Container
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import AbstractTable, AoT, Item

from gpcompile.compiler.errors import InputError, located, plain_problem, unknown
from gpcompile.compiler.files import read_text
from gpcompile.compiler.limits import MAX_CONFIG_BYTES, MAX_NESTING

Keys = TypeVar("Keys", bound=msgspec.Struct)
# Of nested tables. No valid file comes near it, and tomlkit's time doubles with each level.
_DEEPEST_LOCATED = 7


def normalize_keys(written: Mapping[str, Any]) -> dict[str, Any]:
    """Normalise a table's keys, which may be in any letter case or be spelt as their flags."""
    values: dict[str, Any] = {}
    for spelling, value in written.items():
        if (key := _normalize_key(spelling)) in values:
            raise InputError(f"{key} is set twice.")
        values[key] = value
    return values


class TomlFile:
    """A file whose errors name their line."""

    def __init__(self, path: Path, example: str) -> None:
        self.path = path
        self.text = read_text(path, MAX_CONFIG_BYTES).replace("\N{NO-BREAK SPACE}", " ")
        with located(path):
            self.values = _parse(self.text, example)

    @functools.cached_property
    def _offsets(self) -> dict[str, int]:
        tables: list[Any] = [self.values]
        for _ in range(_DEEPEST_LOCATED):
            values = [
                value
                for table in tables
                for value in (table.values() if isinstance(table, dict) else table)
            ]
            tables = [value for value in values if isinstance(value, dict | list)]
        with contextlib.suppress(TOMLKitError):  # a message can do without its line
            return {} if tables else _find_offsets(tomlkit.parse(self.text))
        return {}

    @contextlib.contextmanager
    def at(self, *keys: str) -> Iterator[None]:
        """Prefix any InputError inside with the line of this key."""
        try:
            yield
        except InputError:
            if (offset := self._offset(keys)) is None:
                raise
            with located(f"line {self.text.count(chr(10), 0, offset) + 1}"):
                raise

    def pad_to_position(self, value: object, *keys: str) -> str:
        """Return an expression after as many lines and columns as stand before it in the file."""
        text = str(value).strip()
        offset = self._offset(keys) or 0
        start = self.text.find(text.partition("\n")[0], self.text.find("=", offset))
        before = self.text[: offset if start < 0 else start]
        return "\n" * before.count("\n") + " " * len(before.rpartition("\n")[2]) + text

    def has(self, key: str) -> bool:
        return _normalize_key(key) in self._offsets

    def convert(self, table: Mapping[str, Any], kind: type[Keys], *keys: str) -> Keys:
        """Check the table that stands under `keys` against a struct."""
        with self.at(*keys):
            values = normalize_keys(table)
        for key in values:
            if key not in kind.__struct_fields__:
                with self.at(*keys, key):
                    raise unknown("key", key, kind.__struct_fields__)
        for field in msgspec.structs.fields(kind):
            if field.required and field.name not in values:
                below = [
                    path for path in self._offsets if path.endswith(f".{field.name}") and not keys
                ]
                with self.at(*below[:1] or keys):
                    advice = " Move it above all tables." if below else ""
                    raise InputError(f"{'.'.join((*keys[1:], field.name))} is missing.{advice}")
        try:
            return msgspec.convert(values, kind, strict=False)
        except msgspec.ValidationError as error:
            problem = plain_problem(error)
            with self.at(*keys, problem.partition(":")[0].partition("[")[0]):
                raise InputError(problem) from None

    def _offset(self, keys: tuple[str, ...]) -> int | None:
        paths = (_normalize_key(".".join(keys[:count])) for count in range(len(keys), 0, -1))
        return next((self._offsets[path] for path in paths if path in self._offsets), None)


def _parse(text: str, example: str) -> dict[str, Any]:
    # tomllib's time and memory grow with the square of the parts of a key such as a.b.c.
    if re.search(
        rf"""\.(?:[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*\.){{{MAX_NESTING}}}""", text
    ):
        raise InputError(f"a key may have at most {MAX_NESTING} parts.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}. Write lines like: {example}") from None


def _find_offsets(document: Container) -> dict[str, int]:
    """Return where each key stands, by printing the document with a mark before each."""
    for path, item in _items(document, ""):
        item.trivia.indent += f"\0{path.encode().hex()}\0"  # TOML itself may hold no NUL
    pieces = document.as_string().split("\0")
    offsets: dict[str, int] = {}
    offset = 0
    for before, mark in zip(pieces[::2], pieces[1::2], strict=False):
        offset += len(before)
        parts = bytes.fromhex(mark).decode().split(".")
        for count in range(len(parts)):  # a.b = 1 is also where a stands
            offsets.setdefault(".".join(parts[: count + 1]), offset)
    return offsets


def _items(container: Container, prefix: str) -> Iterator[tuple[str, Item]]:
    for key, item in container.body:
        if key is not None and not isinstance(item, AoT):
            yield prefix + _normalize_key(key.key), item
            if isinstance(item, AbstractTable):
                yield from _items(item.value, f"{prefix}{_normalize_key(key.key)}.")


def _normalize_key(key: str) -> str:
    return key.lower().replace("-", "_")
