"""TOML files, as people type them."""

import contextlib
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import read_text
from gpcompile.compiler.limits import MAX_CONFIG_BYTES, MAX_NESTING

_KEY = r"""(?:[\w\s.-]|"[^"\n]*"|'[^'\n]*')"""
_PARTS = re.compile(
    rf"^[ \t]*\[(?P<table>{_KEY}+)\]|^[ \t]*(?P<key>[\w\"'][^=\n#]*)=|"
    r"""\"\"\"(?s:.*?)\"\"\"|'{3}(?s:.*?)'{3}|"[^"\n]*"|'[^'\n]*'|#.*""",
    re.MULTILINE,
)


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


class TomlFile:
    """One whose errors name their line."""

    def __init__(self, path: Path, example: str) -> None:
        self.path, self.text = path, toml_text(path)
        with located(path):
            self.values = parse_toml(self.text, example)
        self._offsets = dict(reversed(list(_offsets(self.text))))

    @contextlib.contextmanager
    def at(self, *keys: str) -> Iterator[None]:
        """Errors inside get the line of this key."""
        offset = self._offset(keys)
        line = "" if offset is None else f"line {self.text.count(chr(10), 0, offset) + 1}"
        with located(line) if line else contextlib.nullcontext():
            yield

    def placed(self, value: object, *keys: str) -> str:
        """An expression after as many lines and columns as stand before it in the file."""
        text, offset = str(value).strip(), self._offset(keys) or 0
        found = self.text.find(text.partition("\n")[0], self.text.find("=", offset))
        before = self.text[: offset if found < 0 else found]
        return "\n" * before.count("\n") + " " * len(before.rpartition("\n")[2]) + text

    def has(self, key: str) -> bool:
        return _tidy(key) in self._offsets

    def _offset(self, keys: tuple[str, ...]) -> int | None:
        paths = (_tidy(".".join(keys[:count])) for count in range(len(keys), 0, -1))
        return next((self._offsets[path] for path in paths if path in self._offsets), None)


def _offsets(text: str) -> Iterator[tuple[str, int]]:
    """Of each table and key. tomllib keeps no positions."""
    table = ""
    for part in _PARTS.finditer(text):
        if part["table"]:
            table = part["table"] + "."
        if part["table"] or part["key"]:
            yield _tidy(part["table"] or table + part["key"]), part.start()


def _tidy(path: str) -> str:
    return re.sub(r"""[\s"']""", "", path).lower().replace("-", "_")
