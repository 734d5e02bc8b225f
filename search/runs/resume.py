"""From what a user asks for to a checked request, new or resumed, before any work is done."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.log import notify
from gpcompile.compiler.migrations.runs import upgrade_config
from gpcompile.compiler.policy.conditions import as_table, read_conditions
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Equations, Policy, named_graph_of
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.runtime import tasks
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.transfer import start_for
from gpcompile.search import methods
from gpcompile.search.evolution.settings import MAX_SKETCH
from gpcompile.search.method import Command, Method, Origin
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.config import read_config


class Request(NamedTuple):
    method: Method
    task: Task
    settings: Any  # the method's own, resolved
    start: Policy | None = None
    resume: bool = False


def make_request(
    command: Command,
    folder: Path,
    values: Mapping[str, Any],
    start: Policy | None,
    resume: bool,
    *,
    sketch_file: PathLike | None = None,
    trust: bool = True,
) -> Request:
    """Resolve the task and check the settings. No file in `folder` decides which task runs."""
    if resume := should_resume(folder, values, resume):
        values = stored_settings(command, folder, values)
        start = _stored_start(folder, start)
    elif start is not None:
        values = with_setup_of(start.interface, values)
    if start is not None and isinstance(start.source, Prototypes):
        raise InputError("--from takes equations or a genome, and this policy holds prototypes.")
    method = methods.method_for(values, command)
    asked = methods.convert(method, values)
    conditions = read_conditions(asked.conditions or {})
    task = tasks.resolve(asked.task, asked.backend, trust=trust, conditions=conditions)
    origin = origin_of(start, task)
    if origin and (sketch := values.get("sketch")):
        if not origin.equations or sketch.splitlines() != list(origin.equations.lines):
            raise InputError("a search begins at --from or at --sketch. Leave out one.")
        values = {key: value for key, value in values.items() if key != "sketch"}
    elif sketch_file is not None:
        with located(sketch_file):
            parse_sketch(values["sketch"], task.interface)
    return Request(method, task, methods.resolve(method, values, task, origin), start, resume)


def with_setup_of(interface: Interface, values: Mapping[str, Any]) -> dict[str, Any]:
    """Add a policy's backend and conditions to the values, if the task is the policy's own."""
    if not tasks.is_same_task(values["task"], interface.task):
        return dict(values)
    setup = {"backend": interface.backend, "conditions": as_table(interface.conditions)}
    return {key: value for key, value in setup.items() if value} | dict(values)


def origin_of(start: Policy | None, task: Task) -> Origin | None:
    """Connect a policy to the task, with its equations if they mean the same there."""
    if start is None:
        return None
    graph = start_for(start, task)
    if isinstance(start.source, Equations) and len("\n".join(start.source.lines)) <= MAX_SKETCH:
        with contextlib.suppress(InputError):  # as for signals with other names
            if named_graph_of(start.source, task.interface).graph == graph:
                return Origin(graph, start.source)
    return Origin(graph)


def after_sketch(settings: Any) -> Any:
    """Return the settings for a search from a filled sketch, which tunes only the constants."""
    has_sketch = getattr(settings, "sketch", None)
    return replace(settings, sketch=None, structure="keep") if has_sketch else settings


def should_resume(folder: Path, values: Mapping[str, Any], resume: bool) -> bool:
    """Tell whether there is a run to resume.

    If it was killed before it had saved its settings, the same command with --resume starts it.
    With no settings at all, that could be another run.
    """
    if not resume or run_folder.holds_run(folder):
        return resume
    if len(values) == 1:
        raise InputError(f"{folder} holds no run to resume. Leave out --resume to start one.")
    notify(f"{folder} holds no run yet, so this one starts from the beginning.")
    return False


def stored_settings(command: Command, folder: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    """Read a run's settings. What is given again, the task included, must be the same."""
    config = folder / run_folder.CONFIG
    has_start = (folder / run_folder.START).exists()
    stored = {"task": values["task"]} | upgrade_config(read_config(config), has_start)
    with located(config):
        methods.convert(method := methods.method_of_run(stored), stored)
    if method.command != command:
        raise InputError(
            f"the run in {folder} is one of `gpcompile {method.command}`. Resume it with that."
        )
    again = stored | dict(values)
    methods.check_values(values, command)
    if difference := methods.first_difference(stored, again):
        key, old, new = difference
        began = f"no {key}" if old is None else f"{key} = {old!r}"
        raise InputError(
            f"the run in {folder} began with {began}, not {new!r}. "
            "Resume it as it was, or start a new run."
        )
    return again


def _stored_start(folder: Path, start: Policy | None) -> Policy | None:
    stored = run_folder.read_start(folder)
    if start is not None and (stored is None or start.source != stored.source):
        raise InputError(f"the run in {folder} did not begin from that policy. Leave out --from.")
    return stored
