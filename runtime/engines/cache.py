"""Compiled kernels on disk. A missing, damaged or read-only cache costs only a rebuild."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import filelock
import msgspec

from gpcompile.compiler.files import write_whole
from gpcompile.compiler.log import notify
from gpcompile.runtime.digests import cache_folder, digest, kernel_toolchain_digest
from gpcompile.runtime.envelopes import decode_envelope, encode_envelope
from gpcompile.runtime.kernel.build import Layout
from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.simulator import Simulator

Built = TypeVar("Built")


class Compiled(msgspec.Struct):
    layout: Layout
    objects: list[bytes]


def kernel_for(
    simulator: Simulator, target: object, place: str, build: Callable[[], Compiled]
) -> Compiled:
    """Load or build a kernel. `target` is all that `build` depends on besides the task."""
    if simulator.fingerprint is None:
        return build()
    key = digest(simulator.fingerprint, target, kernel_toolchain_digest())
    return load_or_build(key, Compiled, build, f"Compiling {simulator.interface.task} for {place}.")


def load_or_build(key: str, kind: type[Built], build: Callable[[], Built], note: str = "") -> Built:
    """Load a result, or build and save it. A task's being unsupported is saved too."""
    path = cache_folder() / f"{key}.kernel"
    if (found := _read(path, kind)) is None:
        if note:
            notify(note)
        with _lock(path):
            found = _read(path, kind) or _build_and_save(build, path)
    if isinstance(found, str):
        raise UnsupportedError(found)
    return found


def _read(path: Path, kind: type[Built]) -> Built | str | None:
    try:
        envelope = decode_envelope(path.read_bytes())
    except OSError:
        return None
    either: Any = kind | str
    return None if envelope is None else msgspec.msgpack.decode(envelope.content, type=either)


def _build_and_save(build: Callable[[], Built], path: Path) -> Built | str:
    result: Built | str
    try:
        result = build()
    except UnsupportedError as error:
        result = str(error)
    with contextlib.suppress(OSError):
        write_whole(path, encode_envelope(result, 1))
    return result


@contextlib.contextmanager
def _lock(path: Path) -> Iterator[None]:
    """Lock a file where locks work, so that only one of a study's workers builds a kernel."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(
                filelock.FileLock(path.with_suffix(".lock"), fallback_to_soft=False)
            )
        yield
