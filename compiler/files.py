"""Reading users' files within a limit, and writing files whole or not at all."""

import io
import os
import uuid
from pathlib import Path

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.limits import MAX_FILE_BYTES

PathLike = str | os.PathLike[str]


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that no reader and no crash sees half of it."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_output(path: Path, content: str) -> None:
    """Write to a place that a user chose, making its folder if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """A user's file, unless it is missing or too large."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
    return content


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """A user's UTF-8 file, with every line ending as a newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit)), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
