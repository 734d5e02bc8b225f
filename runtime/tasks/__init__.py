"""Tasks by name. A command resolves its task once, and passes the `Task` on."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.files import PathLike, relative_path
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.conditions import (
    Condition,
    ConditionSource,
    locate_condition_errors,
    merge_conditions,
    read_conditions,
)
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.text import is_task_path, task_label
from gpcompile.runtime.tasks.brax import kind as brax
from gpcompile.runtime.tasks.brax.catalog import BACKENDS, TASKS
from gpcompile.runtime.tasks.custom import kind as custom
from gpcompile.runtime.tasks.file import kind as file
from gpcompile.runtime.tasks.gymnasium import adapter as gymnasium
from gpcompile.runtime.tasks.playground import kind as playground
from gpcompile.runtime.tasks.task import Task, TaskKind
from gpcompile.runtime.tasks.trust import file_digest

KINDS = [brax.KIND, file.KIND, gymnasium.KIND, playground.KIND, custom.KIND]


def kind_of(name: str) -> TaskKind | None:
    return next((kind for kind in KINDS if kind.canonical(name)), None)


def canonical(name: PathLike) -> str:
    """Return a task's name in its one spelling.

    Letter case matters only in a path, a class or an ID.
    """
    name = os.fspath(name)
    return next(filter(None, (kind.canonical(name) for kind in KINDS)), name)


def shareable_name(name: str) -> str:
    """Return a task's name without the folders of this machine, for a file that may be shared."""
    if not (is_task_path(name) and os.path.isabs(name)):
        return name
    relative = relative_path(Path(name), Path())
    return task_label(name) if relative.startswith("../") else relative


def resolve(
    name: PathLike,
    backend: str | None = None,
    *,
    trust: bool = True,
    conditions: Sequence[Condition] = (),
) -> Task:
    """Load a task on its default backend or another. A user's own is read afresh each time.

    `trust` is false for a name that only a data file gave. Its code then runs only if this user
    has run the very same files before. `conditions` override the task's own.
    """
    if (kind := kind_of(name := os.fspath(name))) is None:
        others = " or ".join(kind.form for kind in KINDS[1:])
        raise InputError(f"{unknown('task', name, TASKS)} A task may also be {others}.")
    with working(f"Loading {task_label(name)}"):
        task = kind.resolve(canonical(name), backend and backend.lower(), trust)
    return with_conditions(task, conditions)


def with_conditions(task: Task, conditions: Sequence[Condition]) -> Task:
    """Return the task with these conditions on top of those that it has."""
    if not conditions:
        return task
    interface = replace(task.interface, conditions=tuple(conditions))
    return dataclasses.replace(
        task.under(merge_conditions(task.conditions, conditions)), interface=interface
    )


def is_normalised(name: str) -> bool:
    """Tell whether -1 to 1 stands for a motor's whole range. It runs no code to find out."""
    return kind_of(name) is brax.KIND


def task_of(
    interface: Interface | None,
    name: PathLike | None = None,
    backend: str | None = None,
    *,
    trust: bool = False,
    conditions: ConditionSource | None = None,
) -> Task:
    """Return the task to run a policy on: the one that the caller names, or else its own.

    On its own task, it meets the conditions that it was given, unless the caller gives others.
    """
    interface = interface or Interface(observations=(), actions=())
    wanted = canonical(name) if name else interface.task
    if wanted is None:
        raise InputError("the policy names no task. Give one with --task.")
    same = is_same_task(wanted, interface.task)
    if conditions is None:
        chosen = interface.conditions if same else ()
    else:
        chosen = read_conditions(conditions)
    with locate_condition_errors(conditions):
        backend = backend or (interface.backend if same else None)
        return resolve(wanted, backend, trust=trust or bool(name), conditions=chosen)


def is_same_task(name: str, other: str | None) -> bool:
    if is_task_path(name) and is_task_path(other):
        return os.path.realpath(name) == os.path.realpath(str(other))
    return name == other


def with_evidence_checked(policy: Policy) -> Policy:
    """Mark the files of the policy's task that were edited since its evidence was measured."""
    name = str(policy.interface.task)
    evidence = policy.evidence
    kind = kind_of(name)
    backend = policy.interface.backend
    if kind is brax.KIND and backend not in (None, *BACKENDS):
        raise unknown("backend", str(backend), TASKS[canonical(name)].periods)
    folder = kind.folder(name) if kind and kind.folder else None
    if folder is None or evidence is None or not evidence.task_files:
        return policy
    # A policy is often vendored without its task, so a file that is absent says nothing.
    edited = [
        name
        for name, recorded in evidence.task_files.items()
        if os.path.isfile(folder / name) and file_digest(folder / name) != recorded
    ]
    return replace(policy, evidence=replace(evidence, edited_since=tuple(edited)))
