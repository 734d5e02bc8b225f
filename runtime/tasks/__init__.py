"""Tasks by name: one of Brax's, `gymnasium:ID`, or `path/to/file.py:Class`.

Describing one of Brax's is cheap. Describing any other runs its code.
"""

import sys
from typing import TYPE_CHECKING, Any

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.policy.policy import Interface
from gpcompile.runtime.tasks.brax.catalog import BACKENDS, TASKS, Task
from gpcompile.runtime.tasks.gymnasium import adapter as gymnasium_tasks

if TYPE_CHECKING:
    from gpcompile.runtime.recording.scenes import Recording
    from gpcompile.runtime.simulator import Simulator
    from gpcompile.runtime.trajectories import Actor, Seeds


def is_gymnasium(name: str | None) -> bool:
    return str(name).lower().startswith(gymnasium_tasks.PREFIX)


def canonical(name: str) -> str:
    """Letter case matters only in a path, a class or an ID."""
    if is_gymnasium(name):
        return gymnasium_tasks.PREFIX + name.partition(":")[2]
    return name.lower() if name.lower() in TASKS else name


def forget() -> None:
    """Each command reads a user's task afresh, since it may have been edited since the last."""
    gymnasium_tasks.find_registered.cache_clear()
    if own_robots := sys.modules.get(f"{__name__}.own_robots"):
        own_robots.forget()


def find(name: str, backend: str | None = None) -> Task:
    """`backend` matters only to a user's robot, which is made for one at a time."""
    if name in TASKS:
        return TASKS[name]
    if is_gymnasium(name):
        return gymnasium_tasks.find_registered(name).task
    if name.rpartition(":")[0].lower().endswith(".py"):
        from gpcompile.runtime.tasks.custom.loader import find_robot

        return find_robot(name, backend).task
    if name.lower().endswith(".py"):
        raise InputError(f"name the class too, as in {name}:MyRobot.")
    others = "A task may also be gymnasium:ID or path/to/file.py:Class."
    raise InputError(f"{unknown('task', name, TASKS)} {others}")


def describe(name: str, backend: str | None = None) -> Interface:
    """What a controller for this task reads and writes, on its default backend or another."""
    task = find(name, backend)
    backend = task.backend if backend is None else backend
    if backend not in task.periods:
        if is_gymnasium(name):
            raise InputError(f"{name} has its own physics. Leave out --backend.")
        if backend not in BACKENDS:
            raise unknown("backend", backend, task.periods)
        raise InputError(
            f"Brax has no {backend} backend for {name}. Choose from: {', '.join(task.periods)}."
        )
    return Interface(
        task=name,
        backend=backend,
        period=task.periods[backend],
        observations=task.observations,
        actions=task.actions,
        notes=task.notes,
    )


def load(name: str, backend: str | None = None) -> "Simulator":
    """A Brax environment, built in or the user's own, as JAX functions."""
    interface = describe(name, backend)
    if name not in TASKS:
        from gpcompile.runtime.tasks.custom.loader import load_robot

        return load_robot(interface)
    from gpcompile.runtime.tasks.brax.adapter import load_brax

    return load_brax(interface, TASKS[name].feet)


def environment_of(interface: Interface) -> Any:
    """The Brax environment itself, without wrappers."""
    from gpcompile.runtime.tasks.brax.adapter import make_environment
    from gpcompile.runtime.tasks.custom.loader import find_robot

    if interface.task in TASKS:
        return make_environment(interface.task, interface.backend)
    return find_robot(str(interface.task), interface.backend).environment


def film(interface: Interface, act: "Actor", seeds: "Seeds") -> "Recording":
    """Play the episode of this one seed, and keep what it takes to draw it."""
    if is_gymnasium(interface.task):
        from gpcompile.runtime.recording import gymnasium as gymnasium_films

        return gymnasium_films.film(str(interface.task), act, seeds)
    from gpcompile.runtime.recording import brax as brax_films

    return brax_films.film(interface, act, seeds)
