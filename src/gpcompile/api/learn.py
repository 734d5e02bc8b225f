"""Learning a prototype policy."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from gpcompile.api.progress import learning_status, progress_bar
from gpcompile.api.runs import deliver, gather_settings, holding
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.policy.policy import Evidence
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.base import engine_for
from gpcompile.search.prototypes.settings import convert, resolve
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs import resume as requests
from gpcompile.search.runs.checkpoints import Watch
from gpcompile.search.runs.config import as_dict
from gpcompile.search.runs.history import progress_of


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
    """Learn rules of the form "if close to this state, do this", into the folder `out`.

    `settings` are the keys of a config file, such as `prototypes`, `steps` or `seed`, and take
    precedence over those in `config`. With `resume`, the run in `out` goes on. `threads` limits
    the cores that simulate.
    """
    folder, given = Path(out), gather_settings(task, config, convert, settings, threads)
    if resume := requests.goes_on(folder, given, resume):
        resolved = requests.resumed_settings(folder, given, "learn", convert, resolve)
    else:
        resolved = resolve(given)
    # A batch is a few episodes, which a processor runs faster than a GPU.
    on_brax = resolved.engine == "auto" and not tasks.is_gymnasium(resolved.task)
    interface = tasks.describe(resolved.task, resolved.backend)
    name, width = "native" if on_brax else resolved.engine, min(2 * resolved.fresh_episodes, 4096)
    with holding(folder, resume, as_dict(resolved)) as stop:
        from gpcompile.search.prototypes import running

        engine = engine_for(interface, name, width=width, threads=threads)
        with progress_bar(resolved, learning_status, progress) as show:
            watch = Watch(show, stop)
            policy, last = running.run(engine, folder, resolved, watch)
            verification = deliver(policy, folder)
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
        iterations=last.generation,
        steps=last.steps,
        seconds=last.seconds,
        update_seconds=last.update_seconds,
        finished=progress_of(last, resolved) == 1,
    )
