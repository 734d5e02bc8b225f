"""Digests of code, and the folder for what is kept by them."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Callable, Iterable
from importlib.metadata import distribution, version
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

import gpcompile
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import write_output

Kept = TypeVar("Kept")
PACKAGE = Path(gpcompile.__file__).parent
# Our code that runs while a kernel is built. What a reader makes of a task's files is data, which
# the simulator's fingerprint covers.
KERNEL_SOURCE = (
    "compiler/ir/*.py",
    "compiler/policy/conditions.py",
    "compiler/policy/interface.py",
    "runtime/*.py",
    "runtime/conditions/*.py",
    "runtime/engines/**/*.py",
    "runtime/kernel/*.py",
    "runtime/linear/*.py",
    "runtime/tasks/**/*.py",
)


def cache_folder() -> Path:
    return Path(os.environ.get("GPCOMPILE_CACHE") or platformdirs.user_cache_dir("gpcompile"))


def digest(*parts: object) -> str:
    content = b"\0".join(part if isinstance(part, bytes) else repr(part).encode() for part in parts)
    return hashlib.sha256(content).hexdigest()[:32]


def source_digest(files: Iterable[Path]) -> str:
    return digest(*(file.read_bytes() for file in sorted(files)))


@functools.cache
def kernel_toolchain_digest() -> str:
    """Digest the code that turns a loaded task into a kernel, both ours and the libraries'."""
    our_files = {file for pattern in KERNEL_SOURCE for file in PACKAGE.glob(pattern)}
    brax = Path(str(distribution("brax").locate_file("brax")))  # whose tasks people edit in place
    brax_files = [*brax.rglob("*.py"), *brax.glob("envs/assets/*.xml")]
    libraries = ("brax", "jax", "jaxopt", "llvmlite", "mujoco", "mujoco-mjx", "numpy")
    return digest(source_digest(our_files), source_digest(brax_files), *map(version, libraries))


@functools.cache
def toolchain_digest() -> str:
    """Digest the kernel's toolchain together with the code that reads a task's files."""
    return digest(kernel_toolchain_digest(), source_digest(PACKAGE.glob("compiler/**/*.py")))


def load_or_make(key: str | None, kind: type[Kept], make: Callable[[], Kept]) -> Kept:
    """Return what `make` gives, from the disk if it is there. Without a key, nothing is kept.

    This is for what only a slow import can tell.
    """
    if key is None:
        return make()
    path = cache_folder() / f"{digest(key, kind.__name__, kernel_toolchain_digest())}.json"
    with contextlib.suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    made = make()
    with contextlib.suppress(InputError):
        write_output(path, msgspec.json.encode(made))
    return made
