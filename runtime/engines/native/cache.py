"""Compiled kernels on disk. A missing, damaged or read-only cache costs only a rebuild."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock
import msgspec
from llvmlite import ir

from gpcompile.compiler.files import write_whole
from gpcompile.compiler.log import notify
from gpcompile.runtime.digests import cache_folder, digest, toolchain_digest
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.physics import write_physics
from gpcompile.runtime.engines.native.rollout import write_rollout
from gpcompile.runtime.envelopes import enclosed, opened
from gpcompile.runtime.kernel.build import Layout, build_kernel
from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.simulator import Simulator


class Compiled(msgspec.Struct):
    layout: Layout
    objects: list[bytes]


def build(simulator: Simulator, lanes: int) -> Compiled:
    kernel, physics, rollout = build_kernel(simulator), ir.Module(), ir.Module()
    write_physics(physics, kernel, lanes)
    write_rollout(rollout, kernel.layout, lanes)
    objects = [jit.compile_object(physics, False), jit.compile_object(rollout, True)]
    return Compiled(kernel.layout, objects)


def load_or_build(simulator: Simulator, lanes: int) -> Compiled:
    """That a task cannot be lowered is kept too, since finding it out takes as long."""
    if simulator.fingerprint is None:
        return build(simulator, lanes)
    path = (
        cache_folder()
        / f"{digest(simulator.fingerprint, lanes, jit.host(), toolchain_digest())}.kernel"
    )
    if (found := _read(path)) is None:
        notify(f"Compiling {simulator.interface.task} for this processor.")
        with _alone(path):
            found = _read(path) or _built_and_saved(simulator, lanes, path)
    if isinstance(found, str):
        raise UnsupportedError(found)
    return found


def _read(path: Path) -> Compiled | str | None:
    try:
        envelope = opened(path.read_bytes())
    except OSError:
        return None
    return (
        None if envelope is None else msgspec.msgpack.decode(envelope.content, type=Compiled | str)
    )


def _built_and_saved(simulator: Simulator, lanes: int, path: Path) -> Compiled | str:
    result: Compiled | str
    try:
        result = build(simulator, lanes)
    except UnsupportedError as error:
        result = str(error)
    with contextlib.suppress(OSError):
        write_whole(path, enclosed(result, 1))
    return result


@contextlib.contextmanager
def _alone(path: Path) -> Iterator[None]:
    """The workers of a study all want the same kernel at once. One builds it, if locks work."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(
                filelock.FileLock(path.with_suffix(".lock"), fallback_to_soft=False)
            )
        yield
