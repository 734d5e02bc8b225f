"""playground:NAME. Loading Playground takes seconds, so what describes a task is cached."""

import contextlib
import functools
import importlib.util
from pathlib import Path
from typing import Any

import msgspec

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import write_whole
from gpcompile.compiler.policy.policy import Interface
from gpcompile.runtime.digests import cache_folder, digest, source_digest, toolchain_digest
from gpcompile.runtime.tasks.brax.adapter import SpeedLimits, simulator_of, without_notices
from gpcompile.runtime.tasks.task import Task, TaskKind

PREFIX, BACKEND = "playground:", "mjx"


class Description(msgspec.Struct):
    interface: Interface
    episode_steps: int


def _canonical(name: str) -> str | None:
    return PREFIX + name[len(PREFIX) :] if name.lower().startswith(PREFIX) else None


def _resolve(name: str, backend: str | None, trust: bool) -> Task:
    if (package := importlib.util.find_spec("mujoco_playground")) is None:
        raise InputError(
            f"{name} needs MuJoCo Playground. Install it: pip install 'gpcompile[playground]'"
        )
    if backend not in (None, BACKEND):
        raise InputError(f"{name} runs only on {BACKEND}. Leave out --backend.")
    folder = Path(str(package.origin)).parent
    sources = (x for kind in ("py", "xml") for x in folder.rglob(f"*.{kind}"))
    fingerprint = digest(name.lower(), source_digest(sources))
    environment = functools.cache(lambda: _environment(name))
    path = cache_folder() / f"{digest(fingerprint, toolchain_digest())}.task"
    interface, steps = msgspec.structs.astuple(_cached(path) or _described(environment(), path))
    simulator = simulator_of(interface, environment, (), SpeedLimits(), steps)
    return Task(
        summary="One of MuJoCo Playground's",
        interface=interface,
        periods={BACKEND: interface.period},
        usual_backend=BACKEND,
        libraries=("playground", "mujoco", "llvmlite"),
        simulator=simulator.wrapped(fingerprint),
        episode_steps=steps,
    )


def _environment(name: str) -> Any:
    with without_notices():
        from gpcompile.runtime.tasks.playground.loading import load

        return load(name.removeprefix(PREFIX))


def _cached(path: Path) -> Description | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Description)
    except (OSError, ValueError):
        return None


def _described(environment: Any, path: Path) -> Description:
    from gpcompile.runtime.tasks.playground.signals import interface_of

    interface = interface_of(environment)
    interface = msgspec.structs.replace(interface, task=PREFIX + environment.name, backend=BACKEND)
    description = Description(interface, environment.episode_steps)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, msgspec.json.encode(description))
    return description


KIND = TaskKind("playground:NAME", _canonical, _resolve, lambda name: None)
