"""From what a user asks for to checked settings and a start, before any work is done."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.graph import count_operations
from gpcompile.compiler.policy import Interface, Policy, graph_of
from gpcompile.runtime import tasks
from gpcompile.search import run_folder
from gpcompile.search.settings import Settings, as_dict, read_config, resolve

MAX_START_OPERATIONS = 2000  # tuning keeps a matrix with a row and a column for each constant


def new_request(folder: Path, given: Mapping[str, Any], start: Policy | None) -> Settings:
    if start is not None and start.interface.task == given["task"] and start.interface.backend:
        given = {"backend": start.interface.backend, **given}
    settings = resolve(given)
    if start is not None:
        _check_start(start, settings)
    elif settings.structure == "keep":
        raise InputError("there is no structure to keep without a policy; give one with --from.")
    run_folder.check_unused(folder)
    return settings


def resumed_request(
    folder: Path, given: Mapping[str, Any], start: Policy | None
) -> tuple[Settings, Policy | None]:
    """The run's own settings and start. What is given again must be the same."""
    if not (folder / run_folder.CONFIG).is_file():
        raise InputError(f"{folder} holds no run to resume. Leave out --resume to start one.")
    stored, own_start = read_config(folder / run_folder.CONFIG), run_folder.read_start(folder)
    settings = resolve({"task": given["task"]} | stored)
    old, new = as_dict(settings), as_dict(resolve(stored | dict(given)))
    for key in given:
        if old.get(key) != new.get(key):
            began = f"{key} = {old[key]!r}" if key in old else f"no {key}"
            raise InputError(
                f"the run in {folder} began with {began}, not {given[key]!r}. "
                "Resume it as it was, or start a new run --from its policy."
            )
    if start is not None and (own_start is None or start.source != own_start.source):
        raise InputError(f"the run in {folder} did not begin from that policy. Leave out --from.")
    return settings, own_start


def check_fit(own: Interface, task: Interface) -> None:
    """A policy runs on any task that has its numbers of observations and actions."""
    sizes = [(len(x.observations), len(x.actions)) for x in (own, task)]
    if sizes[0] != sizes[1]:
        has, needs = (f"{seen} observations and {done} actions" for seen, done in sizes)
        raise InputError(f"the policy has {has}, but {task.task} has {needs}.")
    for mine, theirs in zip(own.actions, task.actions, strict=True):
        if (mine.low, mine.high) != (theirs.low, theirs.high):
            raise InputError(
                f"the policy limits {mine.name} to [{mine.low}, {mine.high}], "
                f"but {task.task} takes [{theirs.low}, {theirs.high}]."
            )


def _check_start(start: Policy, settings: Settings) -> None:
    check_fit(start.interface, tasks.describe(settings.task, settings.backend))
    graph = graph_of(start)
    size, limit = count_operations(graph), settings.max_operations
    if size > MAX_START_OPERATIONS:
        raise InputError(f"--from takes at most {MAX_START_OPERATIONS:,} operations, not {size:,}.")
    if settings.algorithm == "linear":
        raise InputError("linear always starts from doing nothing; use the default with --from.")
    can_shrink = settings.algorithm == "default" and settings.structure != "keep"
    if limit is not None and size > limit and not can_shrink:
        raise InputError(
            f"the policy has {size} operations, more than the limit of {limit}. "
            "Only the default algorithm, free to change the structure, can shrink it."
        )
    if settings.structure == "keep" and not any(node.op == "const" for node in graph.nodes):
        raise InputError("the policy has no constants to tune. Write a factor such as 0.99 * x.")
