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


def cache_folder() -> Path:
    return Path(os.environ.get("GPCOMPILE_CACHE") or platformdirs.user_cache_dir("gpcompile"))


def digest(*parts: object) -> str:
    content = b"\0".join(x if isinstance(x, bytes) else repr(x).encode() for x in parts)
    return hashlib.sha256(content).hexdigest()[:32]


def source_digest(files: Iterable[Path]) -> str:
    return digest(*(file.read_bytes() for file in sorted(files)))


@functools.cache
def toolchain_digest() -> str:
    """Of all that turns a task into a kernel, wherever in these folders our part of it lies."""
    ours = (x for name in ("compiler", "runtime") for x in (PACKAGE / name).rglob("*.py"))
    brax = Path(str(distribution("brax").locate_file("brax")))  # whose tasks people edit in place
    theirs = [*brax.rglob("*.py"), *brax.glob("envs/assets/*.xml")]
    libraries = ("brax", "jax", "jaxopt", "llvmlite", "mujoco", "mujoco-mjx", "numpy")
    return digest(source_digest(ours), source_digest(theirs), *map(version, libraries))


def cached(key: str | None, kind: type[Kept], make: Callable[[], Kept]) -> Kept:
    """For what only a slow import can tell. Without a key, nothing is kept."""
    if key is None:
        return make()
    path = cache_folder() / f"{digest(key, kind.__name__, toolchain_digest())}.json"
    with contextlib.suppress(OSError, ValueError):
        return msgspec.json.decode(path.read_bytes(), type=kind)
    made = make()
    with contextlib.suppress(InputError):
        write_output(path, msgspec.json.encode(made))
    return made
