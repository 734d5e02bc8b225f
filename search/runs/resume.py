"""From what a user asks for to a checked request, new or resumed, before any work is done."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.conditions import as_table, read_conditions
from gpcompile.compiler.policy.policy import Equations, Policy, named_graph_of
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.runtime import tasks
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.transfer import start_for
from gpcompile.search import methods
from gpcompile.search.evolution.settings import MAX_SKETCH
from gpcompile.search.method import Command, Method
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.config import read_config


class Request(NamedTuple):
    method: Method
    task: Task
    settings: Any  # the method's own, resolved
    start: Policy | None = None
    resume: bool = False


def make_request(
    command: Command, folder: Path, given: Mapping[str, Any], start: Policy | None, resume: bool
) -> Request:
    """The task that runs is always the one that the caller gives, never one that a file names."""
    if resume := should_resume(folder, given, resume):
        given, start = _stored_settings(command, folder, given), _stored_start(folder, start)
    elif start is not None and tasks.is_same_task(given["task"], start.interface.task):
        own = {
            "backend": start.interface.backend,
            "conditions": as_table(start.interface.conditions),
        }
        given = {key: value for key, value in own.items() if value} | dict(given)
    if start is not None and isinstance(start.source, Prototypes):
        raise InputError("--from takes equations or a genome, and this policy holds prototypes.")
    method = methods.method_for(given, command)
    asked = methods.convert(method, given)
    task = tasks.resolve(
        asked.task, asked.backend, conditions=read_conditions(asked.conditions or {})
    )
    graph = start_for(start, task) if start else None
    if start and not resume and "sketch" in asked.__struct_fields__:
        if asked.sketch not in (None, text := _as_text(start, task)):
            raise InputError("a search begins at --from or at --sketch. Leave out one.")
        given = dict(given) | ({"sketch": text} if text else {})
    settings = methods.resolve(method, given, task, graph)
    return Request(method, task, settings, start, resume)


def _as_text(start: Policy, task: Task) -> str | None:
    """Equations that mean the same on this task go on as a sketch, which keeps their names."""
    if (
        isinstance(start.source, Equations)
        and len(text := "\n".join(start.source.lines)) <= MAX_SKETCH
    ):
        with contextlib.suppress(InputError):  # as for signals with other names
            if named_graph_of(start.source, task.interface).graph == start_for(start, task):
                return text
    return None


def should_resume(folder: Path, given: Mapping[str, Any], resume: bool) -> bool:
    """Whether there is a run to resume. If it was killed before it had saved its settings, the
    same command with --resume starts it; with no settings at all, that could be another run."""
    if not resume or run_folder.holds_run(folder):
        return resume
    if len(given) == 1:
        raise InputError(f"{folder} holds no run to resume. Leave out --resume to start one.")
    notify(f"{folder} holds no run yet, so this one starts from the beginning.")
    return False


def _stored_settings(command: Command, folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """What is given again, the task included, must be the same."""
    stored = {"task": given["task"]} | read_config(config := folder / run_folder.CONFIG)
    if "log" in stored:
        raise InputError(f"the run in {folder} was fitted to a log alone. Start a new run.")
    with located(config):
        methods.convert(method := methods.method_for(stored), stored)
    if method.command != command:
        raise InputError(
            f"the run in {folder} is one of `gpcompile {method.command}`. Resume it with that."
        )
    again = stored | dict(given)
    methods.check_values(given, command)
    if difference := methods.first_difference(stored, again):
        key, old, new = difference
        began = f"no {key}" if old is None else f"{key} = {old!r}"
        raise InputError(
            f"the run in {folder} began with {began}, not {new!r}. "
            "Resume it as it was, or start a new run."
        )
    return again


def _stored_start(folder: Path, start: Policy | None) -> Policy | None:
    own = run_folder.read_start(folder)
    if start is not None and (own is None or start.source != own.source):
        raise InputError(f"the run in {folder} did not begin from that policy. Leave out --from.")
    return own
