"""The functions that know tasks. JAX is loaded only once the input has been checked."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from gpcompile.api.compiling import deliver, load_policy, show
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.graph import count_operations
from gpcompile.compiler.policy import Evidence, Policy, Signal, graph_of
from gpcompile.compiler.validation import check_count
from gpcompile.runtime import tasks as catalog
from gpcompile.runtime.engine import engine_for
from gpcompile.runtime.scoring import gather_evidence
from gpcompile.runtime.tasks.catalog import TASKS
from gpcompile.runtime.transfer import graph_for

MAX_EPISODES = 100_000


class TaskInfo(Struct, frozen=True):
    """`periods` has the seconds between actions on each backend; `backend` is the default."""

    name: str
    summary: str
    backend: str
    periods: dict[str, float | None]
    observations: tuple[Signal, ...]
    actions: tuple[Signal, ...]
    notes: tuple[str, ...]


class Evaluation(Evidence, frozen=True, kw_only=True):
    """The evidence, with each episode's return and length."""

    task: str
    backend: str
    returns: list[float]
    lengths: list[int]


class FrontEntry(Struct, frozen=True):
    operations: int
    evidence: Evidence
    path: str


class Run(Struct, frozen=True):
    """What `evolve` delivers. The champion is the last of `front`; `policy` is its file.

    `steps` and `seconds` are the search's, and `finished` is false if Ctrl-C ended it early.
    """

    policy: str
    controller: str
    operations: int
    equations: list[str]
    evidence: Evidence
    front: list[FrontEntry]
    verification: str
    generations: int
    steps: int
    seconds: float
    kernel_seconds: float
    finished: bool


def tasks(name: str | None = None) -> list[TaskInfo]:
    """Every built-in task, or only the one with this name, which may be of any kind."""
    catalog.forget()
    found = {x: catalog.find(x) for x in (TASKS if name is None else [catalog.canonical(name)])}
    return [
        TaskInfo(key, x.summary, x.backend, dict(x.periods), x.observations, x.actions, x.notes)
        for key, x in found.items()
    ]


def gather_settings(
    task: str,
    config: PathLike | None,
    check: Callable[[Mapping[str, Any]], object],
    keywords: Mapping[str, Any],
    threads: int | None,
) -> dict[str, Any]:
    """What the user gave for a run, with keywords taking precedence over the config file."""
    from gpcompile.search.configs import read_config

    catalog.forget()
    check_count("threads", 1 if threads is None else threads, 1, 4096)
    given = read_config(Path(config), check) if config is not None else {}
    given |= {key: value for key, value in keywords.items() if value is not None}
    return given | {"task": catalog.canonical(task)}


def evolve(
    task: str,
    out: PathLike,
    *,
    start: Policy | PathLike | None = None,
    config: PathLike | None = None,
    resume: bool = False,
    threads: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Search for a policy, and write it with a verified controller into the folder `out`.

    `settings` are the keys of a config file, such as `minutes`, `seed` or `max_operations`, and
    take precedence over those in `config`. `start` is a policy to begin from. With `resume`, the
    run in `out` goes on. `threads` limits the cores that simulate, and never changes a result.
    """
    from gpcompile.api.progress import progress_bar, search_status
    from gpcompile.search import requests, run_folder, running
    from gpcompile.search.evolution import progress_of
    from gpcompile.search.settings import as_dict, batch_width, convert

    folder, origin = Path(out), None if start is None else load_policy(start)
    given = gather_settings(task, config, convert, settings, threads)
    if resume:
        resolved, origin = requests.resumed_request(folder, given, origin)
    else:
        resolved = requests.new_request(folder, given, origin)
    interface = catalog.describe(resolved.task, resolved.backend)
    engine = engine_for(interface, resolved.engine, width=batch_width(resolved), threads=threads)
    if not resume:
        run_folder.create(folder, as_dict(resolved), origin)
    with progress_bar(lambda x: progress_of(x, resolved), search_status, progress) as watch:
        (champion, front), last = running.run(engine, folder, resolved, origin, watch)

    policy, controller = folder / run_folder.POLICY, folder / run_folder.CONTROLLER
    entries = [
        FrontEntry(count_operations(graph_of(x)), x.evidence, str(path))
        for x, path in zip(front, run_folder.write_front(folder, front), strict=True)
        if x.evidence
    ]
    return Run(
        policy=str(policy),
        controller=str(controller),
        operations=entries[-1].operations,
        equations=show(champion).equations,
        evidence=entries[-1].evidence,
        front=entries,
        verification=deliver(champion, policy, controller),
        generations=last.generation,
        steps=last.steps,
        seconds=last.seconds,
        kernel_seconds=last.kernel_seconds,
        finished=progress_of(last, resolved) == 1,
    )


def evaluate(
    policy: Policy | PathLike,
    *,
    episodes: int = 100,
    seed: int = 0,
    engine: str = "auto",
    backend: str | None = None,
    task: str | None = None,
) -> Evaluation:
    """Score a policy on whole episodes under the task's own reward.

    The same seed gives the same starts, for any policy and in either engine. `task` and
    `backend` default to the policy's own.
    """
    loaded = load_policy(policy)
    own = loaded.interface
    name = catalog.canonical(task) if task else own.task
    if name is None:
        raise InputError("the policy names no task. Give one with --task.")
    check_count("episodes", episodes, 1, MAX_EPISODES)
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}.")
    catalog.forget()
    backend = backend.lower() if backend else own.backend if name == own.task else None
    interface = catalog.describe(name, backend)
    graph = graph_for(loaded, interface)

    opened = engine_for(interface, engine.lower(), width=min(2 * episodes, 4096))
    (evidence,), rollouts = gather_evidence(opened, [graph], episodes, seed)
    return Evaluation(
        **msgspec.structs.asdict(evidence),
        task=name,
        backend=str(interface.backend),
        returns=rollouts.returns[0].tolist(),
        lengths=rollouts.lengths[0].tolist(),
    )
