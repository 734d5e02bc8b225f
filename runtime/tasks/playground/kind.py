"""playground:NAME. Loading Playground takes seconds, so what describes a task is cached."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import msgspec

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.digests import digest, load_or_make, source_digest
from gpcompile.runtime.tasks.brax.adapter import SpeedLimits, simulator_of, without_notices
from gpcompile.runtime.tasks.brax.varying import varying_of
from gpcompile.runtime.tasks.task import ROBOT_MEMORY, Task, TaskKind

PREFIX = "playground:"
BACKEND = "mjx"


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
    sources = (file for kind in ("py", "xml") for file in folder.rglob(f"*.{kind}"))
    fingerprint = digest(name.lower(), source_digest(sources))
    environment = functools.cache(lambda: _environment(name))
    described = load_or_make(fingerprint, Description, lambda: _describe(environment()))
    interface, steps = described.interface, described.episode_steps
    simulator = simulator_of(interface, environment, (), SpeedLimits(), steps).derive(fingerprint)
    return Task(
        summary="One of MuJoCo Playground's",
        interface=interface,
        periods={BACKEND: interface.period},
        usual_backend=BACKEND,
        libraries=("playground", "mujoco", "llvmlite"),
        simulator=simulator,
        varying=varying_of(simulator, environment, known=True),
        episode_steps=steps,
        memory=ROBOT_MEMORY,
    )


def _environment(name: str) -> Any:
    with without_notices():
        from gpcompile.runtime.tasks.playground.loading import load

        return load(name.removeprefix(PREFIX))


def _describe(environment: Any) -> Description:
    from gpcompile.runtime.tasks.playground.signals import interface_of

    interface = interface_of(environment)
    interface = msgspec.structs.replace(interface, task=PREFIX + environment.name, backend=BACKEND)
    return Description(interface, environment.episode_steps)


KIND = TaskKind("playground:NAME", _canonical, _resolve, lambda name: None)
