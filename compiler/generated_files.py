"""gpcompile replaces a file only if a checksum shows it to be as gpcompile wrote it.

The checksum is at the file's end. For a format that has no place for one, such as CSV, it is in a
list in the same folder.
"""

import hashlib
import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import read_bytes, write_output, writing
from gpcompile.compiler.log import notify
from gpcompile.compiler.migrations.outputs import is_from_before_checksums

_CHECKSUM = re.compile(r"checksum\W{1,4}([0-9a-f]{16})\b")
_MAX_BYTES = 2**31
CHECKSUMS = ".gpcompile-checksums"


def append_checksum(text: str, ending: str) -> str:
    """Append `ending`, with the checksum in place of the `{}` after its word "checksum"."""
    return text + ending.replace("{}", _digest(text + ending.replace("{}", "")))


def is_intact(text: str) -> bool | None:
    """Tell whether a text matches its checksum, or return None if it has none."""
    if not (matches := list(_CHECKSUM.finditer(text))):
        return None
    last = matches[-1]
    return last[1] == _digest(text[: last.start(1)] + text[last.end(1) :])


def check_replaceable(path: Path) -> None:
    """Refuse a file that the user made or edited. Call this before any slow work."""
    _needs_backup(path)


def write_generated(files: Mapping[Path, str | bytes | None]) -> None:
    """Write every file, or none if that would lose the user's work. None deletes a file."""
    for path in list(filter(_needs_backup, files)):
        set_aside(path)
    for path, content in files.items():
        if content is None:
            path.unlink(missing_ok=True)
            continue
        text = content if isinstance(content, str) else content.decode(errors="replace")
        if not is_intact(text):
            _list_checksum(path, text)
        write_output(path, content)


def set_aside(path: Path) -> None:
    names = (path.with_name(f"{path.name}.bak{k or ''}") for k in itertools.count())
    backup = next(name for name in names if not os.path.lexists(name))
    with writing(backup):
        path.rename(backup)
    notify(f"Note: {path} may have been edited, so it is kept as {backup.name}.")


def _needs_backup(path: Path) -> bool:
    """Tell whether the file is too old to show an edit. Refuse it if it holds the user's work."""
    text = _read_if_present(path)
    listed = _read_if_present(path.with_name(CHECKSUMS))
    if not text.strip() or _entry(path, text) in listed or (intact := is_intact(text)):
        return False
    if intact is False or f" {path.name}\n" in listed:
        raise InputError(f"{path} was edited since gpcompile wrote it. Move it, or delete it.")
    if not is_from_before_checksums(path.name, text):
        raise InputError(f"{path} was not written by gpcompile. Move it, or use another name.")
    return True


def _list_checksum(path: Path, text: str) -> None:
    """Record the checksums of a file's old and new texts, so that either passes after a kill."""
    listing = path.with_name(CHECKSUMS)
    others = [
        line
        for line in _read_if_present(listing).splitlines(True)
        if not line.endswith(f" {path.name}\n")
    ]
    entries = dict.fromkeys(_entry(path, version) for version in (_read_if_present(path), text))
    write_output(listing, "".join([*others, *entries]))


def _entry(path: Path, text: str) -> str:
    return f"{_digest(text)} {path.name}\n"


def _read_if_present(path: Path) -> str:
    return read_bytes(path, _MAX_BYTES).decode(errors="replace") if os.path.exists(path) else ""


def _digest(text: str) -> str:
    """Hash a text, ignoring line endings and trailing spaces, which git and editors change."""
    lines = text.removeprefix("\ufeff").strip().splitlines()
    return hashlib.sha256("\n".join(map(str.rstrip, lines)).encode()).hexdigest()[:16]
