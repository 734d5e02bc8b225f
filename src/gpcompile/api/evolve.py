"""Evolving a policy. JAX is loaded only once the input has been checked."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from gpcompile.api.load_policy import load_policy
from gpcompile.api.runs import perform_run
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.policy import Evidence, Policy, graph_of
from gpcompile.search.runs import folder as run_folder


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
    first_law: str | None = None  # the file of the sketch that was derived from the model


def evolve(
    task: PathLike,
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
    take precedence over those in `config`. `conditions` is a table or its file, and `sketch` a
    file. `start` is a policy to begin from. With `resume`, the run in `out` goes on. `threads`
    limits the cores that simulate, and never changes a result.
    """
    folder = Path(out)
    origin = None if start is None else load_policy(start)
    results = perform_run(
        "evolve",
        task,
        folder,
        settings,
        start=origin,
        config=config,
        resume=resume,
        threads=threads,
        progress=progress,
    )
    assert isinstance(results.champion, Policy) and results.verdict
    entries = [
        FrontEntry(count_operations(graph_of(policy)), policy.evidence, str(path))
        for policy, path in results.front
        if policy.evidence
    ]
    first_law = folder / run_folder.FIRST_LAW
    return Run(
        policy=str(folder / run_folder.POLICY),
        controller=str(folder / run_folder.CONTROLLER),
        operations=entries[-1].operations,
        equations=Listing(results.champion).equation_texts(),
        evidence=entries[-1].evidence,
        front=entries,
        verification=results.verdict.summary,
        generations=results.last.generation,
        steps=results.last.steps,
        seconds=results.last.seconds,
        kernel_seconds=results.last.kernel_seconds,
        finished=results.finished,
        first_law=str(first_law) if first_law.exists() else None,
    )
