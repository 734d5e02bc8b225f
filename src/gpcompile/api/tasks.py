"""Listing tasks."""

from msgspec import Struct

from gpcompile.compiler.policy.policy import Signal
from gpcompile.runtime import tasks as catalog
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
    catalog.forget()
    found = {x: catalog.find(x) for x in (TASKS if name is None else [catalog.canonical(name)])}
    return [
        TaskInfo(key, x.summary, x.backend, dict(x.periods), x.observations, x.actions, x.notes)
        for key, x in found.items()
    ]
