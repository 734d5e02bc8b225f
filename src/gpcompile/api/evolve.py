"""Evolving a policy. JAX is loaded only once the input has been checked."""

from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from gpcompile.api.load_policy import load_policy
from gpcompile.api.progress import progress_bar, search_status
from gpcompile.api.runs import deliver, gather_settings, holding
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.policy import Evidence, Policy, graph_of
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.base import engine_for
from gpcompile.search.evolution.settings import as_dict, batch_width, convert
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs import resume as requests
from gpcompile.search.runs.checkpoints import Watch
from gpcompile.search.runs.history import progress_of


class FrontEntry(Struct, frozen=True):
    operations: int
    evidence: Evidence
    path: str


class Run(Struct, frozen=True):
    """What `evolve` delivers. The champion is the last of `front`; `policy` is its file.

    `steps` and `seconds` are the search's, and `finished` is false if a signal ended it early.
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
    folder, origin = Path(out), None if start is None else load_policy(start)
    given = gather_settings(task, config, convert, settings, threads)
    if resume := requests.goes_on(folder, given, resume):
        resolved, origin = requests.resumed_request(folder, given, origin)
    else:
        resolved = requests.new_request(given, origin)
    interface = tasks.describe(resolved.task, resolved.backend)
    with holding(folder, resume, as_dict(resolved), origin) as stop:
        from gpcompile.search.runs import run as running

        width = batch_width(resolved)
        engine = engine_for(interface, resolved.engine, width=width, threads=threads)
        with progress_bar(resolved, partial(search_status, resolved), progress) as show:
            watch = Watch(show, stop)
            (champion, front), last = running.run(engine, folder, resolved, origin, watch)
            paths = run_folder.write_front(folder, front)
            verification = deliver(champion, folder)
    entries = [
        FrontEntry(count_operations(graph_of(x)), x.evidence, str(path))
        for x, path in zip(front, paths, strict=True)
        if x.evidence
    ]
    return Run(
        policy=str(folder / run_folder.POLICY),
        controller=str(folder / run_folder.CONTROLLER),
        operations=entries[-1].operations,
        equations=Listing(champion).equation_texts(),
        evidence=entries[-1].evidence,
        front=entries,
        verification=verification,
        generations=last.generation,
        steps=last.steps,
        seconds=last.seconds,
        kernel_seconds=last.kernel_seconds,
        finished=progress_of(last, resolved) == 1,
    )
