"""Running a study."""

import contextlib
import itertools
import statistics
from collections.abc import Generator, Sequence
from pathlib import Path

from msgspec import Struct

from gpcompile.analysis.study import cluster
from gpcompile.analysis.study import folder as study_folder
from gpcompile.analysis.study.folder import Delivery, Result
from gpcompile.analysis.study.spec import Job, read_study
from gpcompile.analysis.study.worker import Work, failure, group_for_gpu, perform, wants_gpu
from gpcompile.analysis.study.workers import default_workers, run_on_workers
from gpcompile.compiler.errors import DiskError, InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.limits import check_count
from gpcompile.compiler.log import notify, working
from gpcompile.runtime.engines.accelerated import has_gpu
from gpcompile.search.runs.locking import lock_folder
from gpcompile.search.runs.signals import interrupt_on_sigterm


class StudyRun(Struct, frozen=True):
    """`mean` is the return over the study's episodes. A run that failed has an `error` instead."""

    task: str
    method: str
    seed: int
    folder: str
    mean: float | None
    error: str | None
    diverged: int  # episodes, each of which counts as the worst


class Study(Struct, frozen=True):
    """`runs` has all that have ended, of which this call did `performed`.

    `finished` is false if Ctrl-C or SIGTERM stopped the study before every run had ended.
    """

    runs: list[StudyRun]
    performed: int
    returns_file: str
    finished: bool


def study(
    file: PathLike,
    out: PathLike,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: bool = True,
    trust: bool = False,
) -> Study:
    """Do those runs of the study `file` that the folder `out` lacks, or has as failed.

    They run on the Dask `scheduler` at this address, or else on `workers` local processes, by
    default one for each core. With 0 workers they run in this process. `trust` lets the code
    of tasks run that only the file names.
    """
    if scheduler and workers is not None:
        raise InputError("a scheduler has its own workers. Leave out --workers.")
    count = workers if workers is not None else 1 if scheduler else default_workers()
    check_count("workers", count, 0, 4096)
    folder = Path(out)
    jobs = read_study(Path(file), trust)
    performed = 0
    if scheduler:
        cluster.check_installed()
    study_folder.check_usable(folder)
    with lock_folder(folder):
        jobs, missing = study_folder.begin(folder, jobs)
        if progress:
            notify(f"{len(missing):,} of {len(jobs):,} runs are to be done.")
        with (
            contextlib.suppress(KeyboardInterrupt),
            interrupt_on_sigterm(),
            working("Running the study", shown=progress) as wait,
            contextlib.closing(_deliveries(folder, missing, scheduler, count)) as deliveries,
        ):
            for delivery in deliveries:
                study_folder.save(folder, delivery)
                performed += 1
                wait.status = f"{performed} of {len(missing)} runs done"
                if progress:
                    notify(f"{performed}/{len(missing)}  {_outcome(delivery.result)}")
        results = list(filter(None, (study_folder.read_result(folder, job) for job in jobs)))
        if sum(result.error is None for result in results) == len(jobs):
            study_folder.remove_checkpoints(folder)
        returns = study_folder.write_returns(folder, results)
    runs = [_run_of(folder, result) for result in results]
    return Study(runs, performed, str(returns), performed == len(missing))


def _deliveries(
    folder: Path, jobs: Sequence[Job], scheduler: str | None, workers: int
) -> Generator[Delivery, None, None]:
    work = [Work(job, None if scheduler else study_folder.scratch_of(folder, job)) for job in jobs]
    if workers and not scheduler and has_gpu():
        # Processes would take turns on a GPU, so its runs go first, in one worker.
        on_gpu = list(filter(wants_gpu, group_for_gpu(work)))
        yield from _perform_groups(on_gpu, None, 1)
        work = [piece for group in group_for_gpu(work) if not wants_gpu(group) for piece in group]
    yield from _perform_groups([[piece] for piece in work], scheduler, workers)


def _perform_groups(
    groups: Sequence[list[Work]], scheduler: str | None, workers: int
) -> Generator[Delivery, None, None]:
    if not (workers and groups):
        yield from itertools.chain.from_iterable(map(perform, groups))
        return
    if scheduler:
        ended = cluster.run_on_scheduler(perform, groups, scheduler)
    else:
        ended = run_on_workers(perform, groups, min(workers, len(groups)))
    with contextlib.closing(ended):
        for group, outcome in ended:
            if isinstance(outcome, DiskError) and not scheduler:
                raise outcome
            if isinstance(outcome, Exception):
                outcome = [failure(work.job, outcome) for work in group]
            yield from outcome


def _run_of(folder: Path, result: Result) -> StudyRun:
    job = result.job
    mean = study_folder.mean_of(result)
    place = str(study_folder.folder_of(folder, job))
    return StudyRun(job.task, job.method, job.seed, place, mean, result.error, result.diverged)


def _outcome(result: Result) -> str:
    if result.error is not None:
        return f"{result.job} failed: {result.error}"
    diverged = f"; {result.diverged:,} episodes diverged" if result.diverged else ""
    return f"{result.job}: return {statistics.fmean(result.returns):,.1f}{diverged}"
