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
    given: Mapping[str, Any],
    start: Policy | None,
    resume: bool,
    *,
    sketch_file: PathLike | None = None,
    trust: bool = True,
) -> Request:
    """Resolve the task and check the settings. No file in `folder` decides which task runs."""
    if resume := should_resume(folder, given, resume):
        given, start = stored_settings(command, folder, given), _stored_start(folder, start)
    elif start is not None:
        given = with_setup_of(start.interface, given)
    if start is not None and isinstance(start.source, Prototypes):
        raise InputError("--from takes equations or a genome, and this policy holds prototypes.")
    method = methods.method_for(given, command)
    asked = methods.convert(method, given)
    conditions = read_conditions(asked.conditions or {})
    task = tasks.resolve(asked.task, asked.backend, trust=trust, conditions=conditions)
    origin = origin_of(start, task)
    if origin and (sketch := given.get("sketch")):
        if not origin.equations or sketch.splitlines() != list(origin.equations.lines):
            raise InputError("a search begins at --from or at --sketch. Leave out one.")
        given = {key: x for key, x in given.items() if key != "sketch"}
    elif sketch_file is not None:
        with located(sketch_file):
            parse_sketch(given["sketch"], task.interface)
    return Request(method, task, methods.resolve(method, given, task, origin), start, resume)


def with_setup_of(interface: Interface, given: Mapping[str, Any]) -> dict[str, Any]:
    """On a policy's own task, its backend and its conditions hold unless others are given."""
    if not tasks.is_same_task(given["task"], interface.task):
        return dict(given)
    setup = {"backend": interface.backend, "conditions": as_table(interface.conditions)}
    return {key: value for key, value in setup.items() if value} | dict(given)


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


def should_resume(folder: Path, given: Mapping[str, Any], resume: bool) -> bool:
    """Whether there is a run to resume. If it was killed before it had saved its settings, the
    same command with --resume starts it; with no settings at all, that could be another run."""
    if not resume or run_folder.holds_run(folder):
        return resume
    if len(given) == 1:
        raise InputError(f"{folder} holds no run to resume. Leave out --resume to start one.")
    notify(f"{folder} holds no run yet, so this one starts from the beginning.")
    return False


def stored_settings(command: Command, folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """Read a run's settings. What is given again, the task included, must be the same."""
    config = folder / run_folder.CONFIG
    has_start = (folder / run_folder.START).exists()
    stored = {"task": given["task"]} | upgrade_config(read_config(config), has_start)
    with located(config):
        methods.convert(method := methods.method_of_run(stored), stored)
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
    stored = run_folder.read_start(folder)
    if start is not None and (stored is None or start.source != stored.source):
        raise InputError(f"the run in {folder} did not begin from that policy. Leave out --from.")
    return stored
