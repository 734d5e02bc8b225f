"""Brax's own tasks by name."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.tasks.brax.adapter import SpeedLimits, make_environment, simulator_of
from gpcompile.runtime.tasks.brax.catalog import BACKENDS, TASKS
from gpcompile.runtime.tasks.brax.meanings import actions_of, observations_of
from gpcompile.runtime.tasks.brax.varying import varying_of
from gpcompile.runtime.tasks.task import Task, TaskKind

LIBRARIES = ("brax", "mujoco", "llvmlite")


def _in_place(hidden: int) -> Callable[[Any], Any]:
    """Return a function from an observation to the joints' positions.

    An observation begins with the joints' positions, less those that say where the robot is.
    """
    return lambda seen: [*[0] * hidden, *seen]


# From an observation to the joints' positions, and perhaps more numbers after them.
JOINTS: dict[str, Callable[[Any], Any]] = {
    "inverted_pendulum": _in_place(0),
    "inverted_double_pendulum": lambda seen: [seen[0], *np.arctan2(seen[1:3], seen[3:5])],
    "reacher": lambda seen: [*np.arctan2(seen[2:4], seen[0:2]), *seen[4:6]],
    **dict.fromkeys(("hopper", "walker2d", "halfcheetah"), _in_place(1)),
    **dict.fromkeys(("swimmer", "ant", "humanoid", "humanoidstandup"), _in_place(2)),
}


def _resolve(name: str, backend: str | None, trust: bool) -> Task:
    entry = TASKS[name]
    backend = backend or entry.backend
    if backend not in BACKENDS:
        raise unknown("backend", backend, entry.periods)
    if backend not in entry.periods:
        raise InputError(
            f"Brax has no {backend} backend for {name}. Choose from: {', '.join(entry.periods)}."
        )
    interface = Interface(
        task=name,
        backend=backend,
        period=entry.periods[backend],
        observations=observations_of(name),
        actions=actions_of(name, backend),
        notes=entry.notes,
    )
    environment = functools.cache(lambda: make_environment(name, backend))
    simulator = simulator_of(interface, environment, entry.feet, SpeedLimits())
    return Task(
        summary=entry.summary,
        interface=interface,
        periods=entry.periods,
        libraries=LIBRARIES,
        simulator=simulator,
        varying=varying_of(simulator, environment, known=True),
        generations=entry.generations,
        usual_backend=entry.backend,
        normalised=True,
        pose=functools.partial(_pose, name) if name in JOINTS else None,
    )


def _pose(name: str, data: Any, observation: Any) -> None:
    import mujoco

    data.qpos = JOINTS[name](observation)[: len(data.qpos)]
    mujoco.mj_kinematics(data.model, data)
    if name in ("hopper", "walker2d"):  # these see the torso's height in place of its joint's
        data.xpos[1:, 2] += observation[0] - data.xpos[1, 2]


KIND = TaskKind(
    "one of Brax's", lambda name: name.lower() if name.lower() in TASKS else None, _resolve
)
