"""Learning a prototype policy."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from gpcompile.api.runs import perform_run
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.policy.policy import Evidence
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.search.runs import folder as run_folder


class LearningRun(Struct, frozen=True):
    """What `learn` delivers. `policy` and `controller` are files, and `rules` their text.

    `steps` and `seconds` are the learner's, and `update_seconds` the part not spent simulating.
    `finished` is false if a signal ended the run early.
    """

    policy: str
    controller: str
    prototypes: int
    operations: int
    rules: list[str]
    evidence: Evidence
    verification: str
    iterations: int
    steps: int
    seconds: float
    update_seconds: float
    finished: bool


def learn(
    task: str,
    out: PathLike,
    *,
    config: PathLike | None = None,
    resume: bool = False,
    threads: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> LearningRun:
    """Learn prototypes, of the form "if close to this state, do this", into the folder `out`.

    `settings` are the keys of a config file, such as `prototypes`, `steps` or `seed`, and take
    precedence over those in `config`. With `resume`, the run in `out` goes on. `threads` limits
    the cores that simulate.
    """
    folder = Path(out)
    policy, results, verification = perform_run(
        "learn",
        task,
        folder,
        settings,
        config=config,
        resume=resume,
        threads=threads,
        progress=progress,
    )
    assert policy.evidence and isinstance(policy.source, Prototypes)
    listing = listing_of(policy)
    return LearningRun(
        policy=str(folder / run_folder.POLICY),
        controller=str(folder / run_folder.CONTROLLER),
        prototypes=len(policy.source.rules),
        operations=listing.operations,
        rules=listing.equation_texts(),
        evidence=policy.evidence,
        verification=verification,
        iterations=results.last.generation,
        steps=results.last.steps,
        seconds=results.last.seconds,
        update_seconds=results.last.update_seconds,
        finished=results.finished,
    )
