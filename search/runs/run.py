"""A whole run of any method: its folder, its budget and clock, its choice and its delivery."""

import contextlib
import importlib.metadata
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from gpcompile.compiler.errors import DeviceError, DiskError
from gpcompile.compiler.policy.comments import comments_in
from gpcompile.compiler.policy.policy import Evidence, Policy, Provenance
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import generator
from gpcompile.runtime.networks.label import Label
from gpcompile.runtime.networks.perceptron import Perceptron
from gpcompile.runtime.transfer import start_for
from gpcompile.runtime.verification.verify import Verdict
from gpcompile.search import methods
from gpcompile.search.champion import choose, fresh_means, with_margins
from gpcompile.search.history import Record, progress_of
from gpcompile.search.method import Contender
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.checkpoints import Checkpoints, Watch, identity_of
from gpcompile.search.runs.curve import Curve
from gpcompile.search.runs.delivery import check_unedited, deliver_network, deliver_policy
from gpcompile.search.runs.finishing import reviewed_front, tidied_champion
from gpcompile.search.runs.locking import locked
from gpcompile.search.runs.resume import Request
from gpcompile.search.runs.signals import stop_requests
from gpcompile.search.second_opinion import checked_evidence

Display = contextlib.AbstractContextManager[Callable[[Any], None]]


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
) -> RunResults:
    """Begin or continue the run in `folder`. `display` gives a function to show each record to."""
    with open_run(request, folder) as stop:
        results = _search_and_deliver(request, folder, threads, display, stop)
    return results._replace(signalled=stop.is_set())


def _search_and_deliver(
    request: Request,
    folder: Path,
    threads: int | None,
    display: Display | None,
    stop: threading.Event,
) -> RunResults:
    method, task, settings = request[:3]
    width = method.width(settings) if method.width else min(2 * settings.fresh_episodes, 256)
    engine = open_engine(task, settings.engine, width=width, threads=threads)
    with display or contextlib.nullcontext(lambda record: None) as show:
        contenders, last = search(request, engine, folder, Watch(show, stop))
    finished = progress_of(last, settings) == 1
    if networks := [x for x in contenders if isinstance(x, Perceptron)]:
        best = networks[fresh_means(task, engine, networks, settings).argmax()]
        (evidence,) = checked_evidence(task, engine, [best], settings, threads)
        deliver_network(best, Label(task.interface, evidence, provenance_of(request)), folder)
        return RunResults(best, evidence, last, finished)
    policies = as_policies(request, contenders)
    polish = partial(tidied_champion, request, engine, last.steps * finished)
    champion, front = choose(task, engine, policies, settings, threads, last.steps, polish)
    if finished:
        front = reviewed_front(request, engine, front)
        front[-1] = champion = with_margins(task, engine, front[-1], settings, threads)
    front = front if method.command == "evolve" else []
    paths, verdict = deliver_policy(champion, front, folder)
    assert champion.evidence is not None
    entries = list(zip(front, paths, strict=True))
    return RunResults(champion, champion.evidence, last, finished, entries, verdict)


@contextlib.contextmanager
def open_run(request: Request, folder: Path) -> Iterator[threading.Event]:
    """Settings are saved before anything slow, so that even an early kill can be resumed.

    Ctrl-C and SIGTERM set the event.
    """
    settings = methods.as_dict(request.settings)
    held = locked(folder) if request.resume else run_folder.created(folder, settings, request.start)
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
) -> tuple[Sequence[Contender], Record]:
    """Step the method from its last checkpoint, until the budget is spent or a stop is asked."""
    method, task, settings, start, _ = request
    # BLAS threads would spin on the engine's cores, and make rounding depend on their number.
    with threadpool_limits(1):
        optimizer = method.start(task, engine, settings, start_for(start, task) if start else None)
        checkpoints = Checkpoints(folder, identity_of(settings, task, start and start.source))
        last = checkpoints.restore(optimizer, method.record())
        clock_zero = time.perf_counter() - last.seconds
        kernel_zero = engine.kernel_seconds - last.kernel_seconds
        curve = Curve(folder, engine, settings.seed)
        while (progress := progress_of(last, settings)) < 1:
            generation = last.generation + 1
            last = replace(
                optimizer.step(generator(settings.seed, generation), progress, last),
                generation=generation,
                seconds=round(time.perf_counter() - clock_zero, 4),
                kernel_seconds=round(engine.kernel_seconds - kernel_zero, 4),
            )
            checkpoints.note(last, optimizer)
            watch.show(last)
            if watch.stop.is_set():
                break
            clock_zero += curve.note(last, progress_of(last, settings), optimizer)
        checkpoints.save(optimizer)
        return optimizer.contenders(), last


def provenance_of(request: Request) -> Provenance:
    method, task, settings, start, _ = request
    flags, complete = methods.fewest_flags(settings, task)
    flags += [f"--from {run_folder.START}"] if start else []
    flags += [] if complete else [f"--config {run_folder.CONFIG}"]
    libraries = ("gpcompile", *task.libraries, "jax", "numpy")
    return Provenance(
        command=" ".join(["gpcompile", method.command, shlex.quote(task.name), *flags]),
        seed=settings.seed,
        settings=methods.as_dict(settings),
        versions={name: importlib.metadata.version(name) for name in libraries},
    )


def as_policies(request: Request, contenders: Sequence[Contender]) -> list[Policy]:
    _, task, settings, start, _ = request
    provenance = provenance_of(request)
    comments = start.comments if start else comments_in(getattr(settings, "sketch", None) or "")
    return [
        Policy(interface=task.interface, source=source, comments=comments, provenance=provenance)
        for source in contenders
        if not isinstance(source, Perceptron)
    ]
