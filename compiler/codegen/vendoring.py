"""Controllers that live in someone's project: replacing them safely, and spotting stale ones."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from gpcompile.compiler.codegen.targets import target_of
from gpcompile.compiler.files import read_text
from gpcompile.compiler.limits import MAX_CONTROLLER_BYTES


def read_controller(path: Path) -> str:
    return read_text(path, MAX_CONTROLLER_BYTES)


def existing_target(path: Path) -> str:
    """Return the target for `path`, so that exporting again keeps a NumPy file NumPy."""
    return target_of(path.name, _current(path)).name


def staleness(texts: dict[Path, str]) -> str:
    """Return a unified diff from the files on disk to `texts`. Line endings do not count."""
    return "".join(f"{line}\n" for path, text in texts.items() for line in _diff(path, text))


def changed_lines(old: list[str], new: list[str], context: int = 2) -> list[str]:
    """Return a unified diff without file names, and with "..." between its parts."""
    lines = list(_unified(old, new, context=context))[3:]
    return ["..." if line.startswith("@@") else line for line in lines]


def _current(path: Path) -> str:
    return read_controller(path) if path.exists() else ""


def _diff(path: Path, text: str) -> Iterable[str]:
    if not path.exists():
        return [f"{path} does not exist."]
    return _unified(read_controller(path).split("\n"), text.split("\n"), str(path))


def _unified(old: list[str], new: list[str], name: str = "", context: int = 3) -> Iterable[str]:
    return difflib.unified_diff(old, new, name, f"{name} (expected)", n=context, lineterm="")
