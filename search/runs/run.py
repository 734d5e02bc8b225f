"""A whole run of any method: its folder, its budget and clock, its choice and its delivery."""

import contextlib
import importlib.metadata
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from gpcompile.compiler.errors import DeviceError, DiskError
from gpcompile.compiler.files import write_output
from gpcompile.compiler.policy.laws import comments_in
from gpcompile.compiler.policy.policy import Equations, Evidence, Policy, Provenance, named_graph_of
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import generator
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.networks.perceptron import Perceptron
from gpcompile.runtime.verification.verify import Verdict
from gpcompile.search import methods
from gpcompile.search.evolution.method import Evolution
from gpcompile.search.history import Record, progress_of
from gpcompile.search.method import Contender, FirstLaw, Optimizer, Origin
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.checkpoints import (
    Checkpoints,
    Restart,
    Watch,
    identity_of,
    restore_state,
)
from gpcompile.search.runs.curve import Curve
from gpcompile.search.runs.delivery import check_unedited, deliver_policy
from gpcompile.search.runs.finishing import finish
from gpcompile.search.runs.locking import lock_folder
from gpcompile.search.runs.restarting import plan_restart
from gpcompile.search.runs.resume import Request, after_sketch, origin_of
from gpcompile.search.runs.signals import stop_requests

Display = contextlib.AbstractContextManager[Callable[[Any], None]]

_LOST = "# A start from nothing did better than this one.\n"


class RunResults(NamedTuple):
    """A run that was stopped has the best so far. Only a policy has a front and a verdict."""

    champion: Policy | Perceptron
    evidence: Evidence
    last: Any  # the method's own kind of Record
    finished: bool
    front: Sequence[tuple[Policy, Path]] = ()  # for `evolve`: smallest first, and the champion last
    verdict: Verdict | None = None
    signalled: bool = False  # a stop was asked, even if too late to cut the search short


def run(
    request: Request,
    folder: Path,
    threads: int | None = None,
    display: Display | None = None,
    judge: Judge | None = None,
) -> RunResults:
    """Begin or continue the run in `folder`. `display` gives a function to show each record to."""
    settings = request.settings
    with open_run(folder, methods.as_dict(settings), request.start, request.resume) as stop:
        judge = judge or open_judge(request, threads)
        with display or contextlib.nullcontext(lambda record: None) as show:
            contenders, last, first = search(request, judge.engine, folder, Watch(show, stop))
        if first:
            write_output(
                folder / run_folder.FIRST_LAW, first.text if first.won else _LOST + first.text
            )
        networks = [contender for contender in contenders if isinstance(contender, Perceptron)]
        players = networks or as_policies(request, contenders, first)
        champion, evidence, front, verdict = finish(
            request, judge, players, provenance_of(request), last, folder
        )
    finished = progress_of(last, settings) == 1
    return RunResults(champion, evidence, last, finished, front, verdict, stop.is_set())


def open_judge(request: Request, threads: int | None) -> Judge:
    """Open the run's one engine, in the judge that will measure its results."""
    method, task, settings = request[:3]
    width = method.width(settings) if method.width else min(2 * settings.fresh_episodes, 256)
    engine = open_engine(task, settings.engine, width=width, threads=threads)
    return Judge(task, engine, settings.seed, settings.fresh_episodes, threads)


def run_fit(
    settings: Mapping[str, Any], folder: Path, resume: bool, fit: Callable[[], Sequence[Policy]]
) -> tuple[list[tuple[Policy, Path]], Verdict]:
    """Deliver the front that `fit` gives in one step. With no episodes, it has no checkpoints."""
    with open_run(folder, settings, None, resume), threadpool_limits(1):
        front = fit()
        paths, verdict = deliver_policy(front[-1], front, folder)
    return list(zip(front, paths, strict=True)), verdict


@contextlib.contextmanager
def open_run(
    folder: Path, settings: Mapping[str, Any], start: Policy | None, resume: bool
) -> Iterator[threading.Event]:
    """Lock the folder, and save the settings at once, so that even an early kill can be resumed.

    Ctrl-C and SIGTERM set the event.
    """
    held = lock_folder(folder) if resume else run_folder.create(folder, settings, start)
    with stop_requests() as stop, held:
        check_unedited(folder)
        try:
            yield stop
        except DiskError as error:
            raise DiskError(f"{error} Fix that, and go on with --resume.") from None
        except DeviceError as error:
            raise DeviceError(f"{error} Go on from the last checkpoint with --resume.") from None


def search(
    request: Request, engine: Engine, folder: Path, watch: Watch
) -> tuple[Sequence[Contender], Record, FirstLaw | None]:
    """Step the method from its last checkpoint, until the budget is spent or a stop is asked."""
    method, task, settings, start, _ = request
    checkpoints = Checkpoints(folder, identity_of(settings, task, start and start.source), method)
    saved, last = checkpoints.load()
    # BLAS threads would spin on the engine's cores, and make rounding depend on their number.
    with threadpool_limits(1):
        if saved and saved.state_version != method.state_version:
            progress = progress_of(last, settings)
            checkpoints.restart = plan_restart(request, engine, folder, saved, progress)
        restart = checkpoints.restart
        optimizer = _start_optimizer(request, engine, restart)
        if saved and saved.state_version == method.state_version:
            restore_state(optimizer, saved)

        def contenders() -> list[Contender]:
            candidates = [*optimizer.contenders(), *restart.laws]
            checkpoints.laws = tuple(law for law in candidates if not isinstance(law, Perceptron))
            return candidates

        clock_zero = time.perf_counter() - last.seconds
        kernel_zero = engine.kernel_seconds - last.kernel_seconds
        curve = Curve(folder, engine, settings.seed)
        while (progress := progress_of(last, settings)) < 1:
            checkpoints.save_if_due(optimizer)
            generation = last.generation + 1
            share = (progress - restart.progress) / (1 - restart.progress)
            last = replace(
                optimizer.step(generator(settings.seed, generation), share, last),
                generation=generation,
                seconds=round(time.perf_counter() - clock_zero, 4),
                kernel_seconds=round(engine.kernel_seconds - kernel_zero, 4),
            )
            checkpoints.unsaved.append(last)
            watch.show(last)
            if watch.stop.is_set():
                break
            clock_zero += curve.note(last, progress_of(last, settings), contenders)
        try:
            first = optimizer.first_law() if isinstance(optimizer, Evolution) else None
            return contenders(), last, first
        finally:
            checkpoints.save(optimizer)


def _start_optimizer(request: Request, engine: Engine, restart: Restart) -> Optimizer:
    method, task, settings, start, _ = request
    origin = origin_of(start, task)
    if (law := restart.origin) is not None:
        is_persons = getattr(settings, "sketch", None) or (origin and origin.equations)
        written = law if is_persons and isinstance(law, Equations) else None
        origin = Origin(named_graph_of(law, task.interface).graph, written)
        settings = after_sketch(settings)
    return method.start(task, engine, settings, origin)


def provenance_of(request: Request) -> Provenance:
    method, task, settings, start, _ = request
    flags, complete = methods.fewest_flags(settings, task)
    flags += [f"--from {run_folder.START}"] if start else []
    flags += [] if complete else [f"--config {run_folder.CONFIG}"]
    stored = methods.as_dict(settings)
    libraries = ("gpcompile", *task.libraries, "jax", "numpy")
    return Provenance(
        command=" ".join(["gpcompile", method.command, shlex.quote(stored["task"]), *flags]),
        seed=settings.seed,
        settings=stored,
        versions={name: importlib.metadata.version(name) for name in libraries},
    )


def as_policies(
    request: Request, contenders: Sequence[Contender], first: FirstLaw | None = None
) -> list[Policy]:
    _, task, settings, start, _ = request
    provenance = provenance_of(request)
    sketch = first.text if first and first.won else getattr(settings, "sketch", None)
    comments = start.comments if start else comments_in(sketch or "")
    return [
        Policy(interface=task.interface, source=source, comments=comments, provenance=provenance)
        for source in contenders
        if not isinstance(source, Perceptron)
    ]
