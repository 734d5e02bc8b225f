"""Compiled kernels on disk. A missing, damaged or read-only cache costs only a rebuild."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import msgspec
import platformdirs
from llvmlite import ir

from gpcompile.compiler.files import write_whole
from gpcompile.runtime.engines.native import jit as machine
from gpcompile.runtime.engines.native.physics import Layout, trace, write_physics
from gpcompile.runtime.engines.native.rollout import write_rollout
from gpcompile.runtime.simulator import Simulator, own_digest


class Compiled(msgspec.Struct):
    layout: Layout
    objects: list[bytes]


def cache_folder() -> Path:
    return Path(os.environ.get("GPCOMPILE_CACHE") or platformdirs.user_cache_dir("gpcompile"))


def build(simulator: Simulator, lanes: int) -> Compiled:
    physics, rollout = ir.Module(), ir.Module()
    layout = write_physics(physics, trace(simulator), lanes)
    write_rollout(rollout, layout, lanes)
    objects = [machine.compile_object(physics, False), machine.compile_object(rollout, True)]
    return Compiled(layout, objects)


def load_or_build(simulator: Simulator, lanes: int, notify: Callable[[str], None]) -> Compiled:
    if simulator.fingerprint is None:
        return build(simulator, lanes)
    path = cache_folder() / f"{_key(simulator.fingerprint, lanes)}.kernel"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return msgspec.msgpack.decode(stored[32:], type=Compiled)
    notify(f"Compiling {simulator.interface.task} for this processor; later runs reuse it.")
    compiled = build(simulator, lanes)
    with contextlib.suppress(OSError):
        content = msgspec.msgpack.encode(compiled)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, hashlib.sha256(content).digest() + content)
    return compiled


def _key(fingerprint: str, lanes: int) -> str:
    versions = [version(name) for name in ("jax", "llvmlite", "numpy")]
    parts = (fingerprint, lanes, machine.host(), versions, own_digest())
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
