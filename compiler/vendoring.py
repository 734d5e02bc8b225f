"""Controllers that live in someone's project: replacing them safely, and spotting stale ones."""

import difflib
from collections.abc import Iterator
from pathlib import Path

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import read_text, write_output
from gpcompile.compiler.limits import MAX_CONTROLLER_BYTES
from gpcompile.compiler.rendering import BANNER, target_of

_MOST_DIFF_LINES = 20_000  # past this, difflib can take minutes


def read_controller(path: Path) -> str:
    return read_text(path, MAX_CONTROLLER_BYTES)


def existing_target(path: Path) -> str:
    """The target that `path` calls for, so that exporting again keeps a NumPy file NumPy."""
    return target_of(path.name, _current(path))


def write_controller(texts: dict[Path, str]) -> None:
    """Write every file, or none if that would replace something that a person wrote."""
    for path in texts:
        if (current := _current(path)).strip() and BANNER not in current:
            raise InputError(f"{path} was not written by gpcompile. Move it, or use another name.")
    for path, text in texts.items():
        write_output(path, text)


def staleness(texts: dict[Path, str]) -> str:
    """A unified diff from the files on disk to `texts`. Line endings do not count."""
    return "".join(f"{line}\n" for path, text in texts.items() for line in _diff(path, text))


def _current(path: Path) -> str:
    return read_controller(path) if path.exists() else ""


def _diff(path: Path, text: str) -> Iterator[str]:
    if not path.exists():
        yield f"{path} does not exist."
        return
    old, new = read_controller(path).split("\n"), text.split("\n")
    if old != new and max(len(old), len(new)) > _MOST_DIFF_LINES:
        yield f"{path} differs, and is too long to show how."
    else:
        yield from difflib.unified_diff(old, new, str(path), f"{path} (expected)", lineterm="")
