"""A user's own Brax or Playground environment, named as path/to/file.py:Class."""

from pathlib import Path

from gpcompile.compiler.errors import InputError
from gpcompile.runtime.tasks.task import Task, TaskKind


def _canonical(name: str) -> str | None:
    return (
        name
        if any(path.lower().endswith(".py") for path in (name, name.rpartition(":")[0]))
        else None
    )


def _resolve(name: str, backend: str | None, trust: bool) -> Task:
    if name.lower().endswith(".py"):
        raise InputError(f"name the class too, as in {name}:MyRobot.")
    from gpcompile.runtime.tasks.custom.loader import load  # which loads JAX

    return load(name, backend, trust)


KIND = TaskKind(
    "path/to/file.py:Class", _canonical, _resolve, lambda name: Path(name.rpartition(":")[0]).parent
)
