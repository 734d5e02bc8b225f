"""A task file, named by its path."""

import os
from pathlib import Path

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.text import is_task_file
from gpcompile.runtime.tasks.task import Task, TaskKind

BACKEND = "mjx"


def _canonical(name: str) -> str | None:
    return name if is_task_file(name) or name.lower().endswith((".xml", ".urdf")) else None


def _resolve(name: str, backend: str | None, trust: bool) -> Task:
    if not is_task_file(name):
        raise InputError(f"{name} is a model. Give it a task: gpcompile init {name} -o task.toml")
    if backend not in (None, BACKEND):
        raise InputError(f"{name} has MuJoCo's physics. Leave out --backend.")
    from gpcompile.runtime.tasks.file.loader import load  # which loads MuJoCo

    return load(Path(name), BACKEND)


KIND = TaskKind("path/to/task.toml", _canonical, _resolve, lambda name: Path(os.path.dirname(name)))
