"""Listing tasks."""

from msgspec import Struct

from gpcompile.compiler.policy.policy import Signal
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.brax.catalog import TASKS


class TaskInfo(Struct, frozen=True):
    """`periods` has the seconds between actions on each backend; `backend` is the default."""

    name: str
    summary: str
    backend: str
    periods: dict[str, float | None]
    observations: tuple[Signal, ...]
    actions: tuple[Signal, ...]
    notes: tuple[str, ...]


def tasks(name: str | None = None) -> list[TaskInfo]:
    """Every built-in task, or only the one with this name, which may be of any kind."""
    return [
        TaskInfo(
            task.name,
            task.summary,
            str(own.backend),
            dict(task.periods),
            own.observations,
            own.actions,
            own.notes,
        )
        for task in map(resolve, TASKS if name is None else [name])
        for own in [task.interface]
    ]
