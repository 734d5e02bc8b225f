"""Reading users' files within a limit, and writing files whole or not at all."""

import contextlib
import io
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from gpcompile.compiler.errors import DiskError, InputError, check_version, located, plain_problem
from gpcompile.compiler.limits import MAX_FILE_BYTES

PathLike = str | os.PathLike[str]
Document = TypeVar("Document")


class _Versioned(msgspec.Struct):
    format_version: int


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that no reader and no crash sees half of it."""
    draft = path.with_name(f".gpcompile-{uuid.uuid4().hex[:8]}.part")
    try:
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_draft(path: Path) -> bool:
    """Tell whether this file is what a killed `write_whole` leaves behind."""
    return bool(re.fullmatch(r"\.gpcompile-\w{8}\.part", path.name))


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DiskError(f"cannot write {path}: {error.strerror}.") from None


def write_output(path: Path, content: str | bytes) -> None:
    """Write to a place that a user chose, making its folder if need be."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)


def write_json(path: Path, document: object) -> None:
    write_output(path, msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Read a user's file, and refuse one that is missing or too large."""
    try:
        with path.open("rb") as file:
            content = b"" if (size := path.stat().st_size) > limit else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if max(size, len(content)) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
    return content


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """Read a user's UTF-8 file, with every line ending as a newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit)), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path, kind: type[Document], version: int, limit: int) -> Document:
    """Read a file that gpcompile wrote, whose `format_version` is at most `version`."""
    text = read_text(path, limit)
    with located(path):
        try:
            check_version(msgspec.json.decode(text, type=_Versioned).format_version, version)
            return msgspec.json.decode(text, type=kind)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"it is damaged: {plain_problem(error)}") from None


def relative_path(path: Path, folder: Path) -> str:
    """Return `path` relative to `folder`. Links are resolved, since .. does not lead out of one."""
    real = os.path.join(os.path.realpath(path.parent), path.name)
    return Path(os.path.relpath(real, os.path.realpath(folder))).as_posix()
