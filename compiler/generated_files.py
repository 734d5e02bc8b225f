"""Files that gpcompile writes end in a checksum, so that it never replaces a person's work."""

import hashlib
import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import read_bytes, write_output, writing
from gpcompile.compiler.log import notify

_CHECKSUM = re.compile(r"checksum\W{1,4}([0-9a-f]{16})\b")
_MAX_BYTES = 2**31
# Where a format has no place for a checksum, as CSV has none, the folder keeps a list of them.
CHECKSUMS = ".gpcompile-checksums"


def sealed(text: str, ending: str) -> str:
    """`text` and then `ending`, in which `{}` follows the word "checksum"."""
    return text + ending.replace("{}", _digest(text + ending.replace("{}", "")))


def is_intact(text: str) -> bool | None:
    """Whether a text is as it was sealed, or None if it has no checksum."""
    if not (found := list(_CHECKSUM.finditer(text))):
        return None
    last = found[-1]
    return last[1] == _digest(text[: last.start(1)] + text[last.end(1) :])


def check_replaceable(path: Path, mark: str) -> None:
    """`mark` is a pattern that every release has written into this kind of file."""
    text = _current(path)
    if text.strip() and not re.search(mark, text):
        raise InputError(f"{path} was not written by gpcompile. Move it, or use another name.")
    if is_intact(text) is False:
        raise edited_error(path)


def write_sealed(texts: Mapping[Path, str], mark: str) -> None:
    """Write every file, or none if that would replace what a person made or edited."""
    for path in texts:
        check_replaceable(path, mark)
    for path, text in texts.items():
        keep_if_unsealed(path)
        write_output(path, text)


def keep_if_unsealed(path: Path) -> None:
    """Without a checksum, as the first release wrote it, nothing shows that it is unedited."""
    if (text := _current(path)).strip() and is_intact(text) is None:
        set_aside(path)


def set_aside(path: Path) -> None:
    names = (path.with_name(f"{path.name}.bak{k or ''}") for k in itertools.count())
    kept = next(name for name in names if not os.path.lexists(name))
    with writing(kept):
        path.rename(kept)
    notify(f"Note: {path} may have been edited, so it is kept as {kept.name}.")


def is_listed(path: Path) -> bool:
    """Whether the file is missing, empty, or one that `write_listed` wrote."""
    text = _current(path)
    return not text.strip() or _entry(path, text) in _current(path.with_name(CHECKSUMS))


def write_listed(path: Path, content: str | bytes) -> None:
    """The list goes first, and holds the old text too, so that a kill strands no file."""
    listing = path.with_name(CHECKSUMS)
    text = content if isinstance(content, str) else content.decode(errors="replace")
    others = [x for x in _current(listing).splitlines(True) if not x.endswith(f" {path.name}\n")]
    own = dict.fromkeys(_entry(path, x) for x in (_current(path), text))
    write_output(listing, "".join([*others, *own]))
    write_output(path, content)


def edited_error(path: Path) -> InputError:
    return InputError(f"{path} was edited since gpcompile wrote it. Move it, or delete it.")


def _entry(path: Path, text: str) -> str:
    return f"{_digest(text)} {path.name}\n"


def _current(path: Path) -> str:
    return read_bytes(path, _MAX_BYTES).decode(errors="replace") if os.path.exists(path) else ""


def _digest(text: str) -> str:
    """Git and editors change line endings and trailing spaces on their own."""
    lines = text.removeprefix("\ufeff").strip().splitlines()
    return hashlib.sha256("\n".join(map(str.rstrip, lines)).encode()).hexdigest()[:16]
