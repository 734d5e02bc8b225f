"""From what a user asks for to checked settings and a start, before any work is done."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.runtime import tasks
from gpcompile.runtime.log import notify
from gpcompile.runtime.transfer import check_bounds, check_sizes
from gpcompile.search.evolution.settings import Settings, convert, resolve
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.config import Kind, read_config

MAX_START_OPERATIONS = 2000  # tuning keeps a matrix with a row and a column for each constant


def goes_on(folder: Path, given: Mapping[str, Any], resume: bool) -> bool:
    """Whether there is a run to resume. If it was killed before it had saved its settings, the
    same command with --resume starts it; with no settings at all, that could be another run."""
    if not resume or run_folder.holds_run(folder):
        return resume
    if len(given) == 1:
        raise InputError(f"{folder} holds no run to resume. Leave out --resume to start one.")
    notify(f"{folder} holds no run yet, so this one starts from the beginning.")
    return False


def new_request(given: Mapping[str, Any], start: Policy | None) -> Settings:
    if start is not None and start.interface.task == given["task"] and start.interface.backend:
        given = {"backend": start.interface.backend, **given}
    settings = resolve(given)
    if start is not None:
        _check_start(start, settings)
    elif settings.structure == "keep":
        raise InputError("there is no structure to keep without a policy; give one with --from.")
    return settings


def resumed_request(
    folder: Path, given: Mapping[str, Any], start: Policy | None
) -> tuple[Settings, Policy | None]:
    """The run's own settings and start."""
    settings = resumed_settings(folder, given, "evolve", convert, resolve)
    own_start = run_folder.read_start(folder)
    if start is not None and (own_start is None or start.source != own_start.source):
        raise InputError(f"the run in {folder} did not begin from that policy. Leave out --from.")
    return settings, own_start


def resumed_settings(
    folder: Path,
    given: Mapping[str, Any],
    verb: str,
    check: Callable[[Mapping[str, Any]], Kind],
    fill_in: Callable[[Mapping[str, Any]], Kind],
) -> Kind:
    """What is given again must be the same. Until that is known, no task's code is run."""
    config = folder / run_folder.CONFIG
    own_verb = "learn" if "prototypes" in read_config(config, dict) else "evolve"
    if own_verb != verb:
        raise InputError(
            f"the run in {folder} is one of `gpcompile {own_verb}`. Resume it with that."
        )
    stored = {"task": given["task"]} | read_config(config, check)
    old, new = check(stored), check(stored | dict(given))
    for key in given:
        if (value := getattr(old, key)) != getattr(new, key):
            began = f"no {key}" if value is None else f"{key} = {value!r}"
            raise InputError(
                f"the run in {folder} began with {began}, not {given[key]!r}. "
                "Resume it as it was, or start a new run."
            )
    return fill_in(stored)


def _check_start(start: Policy, settings: Settings) -> None:
    if isinstance(start.source, Prototypes):
        raise InputError("--from takes equations or a genome, and this policy holds prototypes.")
    interface = tasks.describe(settings.task, settings.backend)
    check_sizes(start.interface, interface)
    check_bounds(start.interface, interface)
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
