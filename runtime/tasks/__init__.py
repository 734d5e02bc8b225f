"""Tasks by name. Describing one is cheap; only `load` imports JAX and Brax."""

from typing import TYPE_CHECKING

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.policy import Interface, Signal
from gpcompile.runtime.tasks.catalog import BACKENDS, TASKS, Task

if TYPE_CHECKING:
    from gpcompile.runtime.simulator import Simulator


def find(name: str) -> Task:
    if name not in TASKS:
        raise unknown("task", name, TASKS)
    return TASKS[name]


def describe(name: str, backend: str | None = None) -> Interface:
    """What a controller for this task reads and writes, on its default backend or another."""
    task = find(name)
    backend = task.backend if backend is None else backend
    if backend not in BACKENDS:
        raise unknown("backend", backend, task.periods)
    if backend not in task.periods:
        raise InputError(
            f"Brax has no {backend} backend for {name}. Choose from: {', '.join(task.periods)}."
        )
    return Interface(
        task=name,
        backend=backend,
        period=task.periods[backend],
        observations=task.observations,
        actions=tuple(Signal(action, "", -1.0, 1.0) for action in task.actions),
        notes=task.notes,
    )


def load(name: str, backend: str | None = None) -> "Simulator":
    interface = describe(name, backend)
    from gpcompile.runtime.tasks.brax_tasks import load_brax

    return load_brax(interface, find(name).feet)
