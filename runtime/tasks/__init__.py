"""Tasks by name. A command resolves its task once, and passes the `Task` on."""

import dataclasses
import os
from collections.abc import Sequence

from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.policy.conditions import (
    Condition,
    ConditionSource,
    lines_in,
    merged,
    read_conditions,
)
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.text import is_task_file
from gpcompile.runtime.tasks.brax import kind as brax
from gpcompile.runtime.tasks.brax.catalog import TASKS
from gpcompile.runtime.tasks.custom import kind as custom
from gpcompile.runtime.tasks.file import kind as file
from gpcompile.runtime.tasks.gymnasium import adapter as gymnasium
from gpcompile.runtime.tasks.playground import kind as playground
from gpcompile.runtime.tasks.task import Task, TaskKind
from gpcompile.runtime.tasks.trust import file_digest

KINDS = [brax.KIND, file.KIND, gymnasium.KIND, playground.KIND, custom.KIND]


def kind_of(name: str) -> TaskKind | None:
    return next((kind for kind in KINDS if kind.canonical(name)), None)


def canonical(name: str) -> str:
    """Letter case matters only in a path, a class or an ID."""
    return next(filter(None, (kind.canonical(name) for kind in KINDS)), name)


def resolve(
    name: str,
    backend: str | None = None,
    *,
    trust: bool = True,
    conditions: Sequence[Condition] = (),
) -> Task:
    """A task on its default backend or another. A user's own is read afresh each time.

    `trust` is false for a name that only a data file gave. Its code then runs only if this user
    has run the very same files before. `conditions` override the task's own.
    """
    if (kind := kind_of(name)) is None:
        others = " or ".join(kind.form for kind in KINDS[1:])
        raise InputError(f"{unknown('task', name, TASKS)} A task may also be {others}.")
    task = kind.resolve(canonical(name), backend and backend.lower(), trust)
    if not conditions:
        return task
    interface = replace(task.interface, conditions=tuple(conditions))
    return dataclasses.replace(task.under(merged(task.conditions, conditions)), interface=interface)


def is_normalised(name: str) -> bool:
    """Whether -1 to 1 stands for a motor's whole range. It runs no code to find out."""
    kind = kind_of(name)
    return kind is not None and kind.folder is None and resolve(name).normalised


def task_of(
    own: Interface | None,
    name: str | None = None,
    backend: str | None = None,
    *,
    trust: bool = False,
    conditions: ConditionSource | None = None,
) -> Task:
    """The task to run a policy on: the one that the caller names, or else its own.

    On its own task, it meets the conditions that it was given, unless the caller gives others.
    """
    own = own or Interface(observations=(), actions=())
    wanted = canonical(name) if name else own.task
    if wanted is None:
        raise InputError("the policy names no task. Give one with --task.")
    same = is_same_task(wanted, own.task)
    given = own.conditions * same if conditions is None else read_conditions(conditions)
    with lines_in(conditions):
        backend = backend or (own.backend if same else None)
        return resolve(wanted, backend, trust=trust or bool(name), conditions=given)


def is_same_task(name: str, other: str | None) -> bool:
    if is_task_file(name) and is_task_file(other):
        return os.path.realpath(name) == os.path.realpath(str(other))
    return name == other


def with_evidence_checked(policy: Policy) -> Policy:
    """Hold a stored policy against its task, as far as that runs no code."""
    own, evidence = policy.interface, policy.evidence
    if own.task is None or (kind := kind_of(own.task)) is None:
        return policy
    if kind.folder is None:
        rewired = _is_rewired(own, kind.resolve(canonical(own.task), own.backend, False).interface)
        return replace(policy, evidence=None) if rewired else policy
    if not (evidence and evidence.task_files and (folder := kind.folder(own.task))):
        return policy
    # A policy is often vendored without its task, so a file that is absent says nothing.
    edited = [
        name
        for name, recorded in evidence.task_files.items()
        if os.path.isfile(folder / name) and file_digest(folder / name) != recorded
    ]
    return replace(policy, evidence=replace(evidence, edited_since=tuple(edited)))


def _is_rewired(own: Interface, task: Interface) -> bool:
    """The digest of format 1 does not cover the period or the order of the signals."""
    for ours, theirs in ((own.observations, task.observations), (own.actions, task.actions)):
        places = {signal.name: k for k, signal in enumerate(theirs)}
        if any(places.get(signal.name, k) != k for k, signal in enumerate(ours)):
            return True
    return own.period != task.period
