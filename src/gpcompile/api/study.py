"""Running a study."""

import contextlib
import statistics
from collections.abc import Generator, Sequence
from pathlib import Path

from msgspec import Struct

from gpcompile.analysis.report.tables import Table, as_csv
from gpcompile.analysis.study import cluster
from gpcompile.analysis.study import folder as study_folder
from gpcompile.analysis.study.folder import Delivery, Result
from gpcompile.analysis.study.spec import Job, read_study
from gpcompile.api.study_worker import failure, perform
from gpcompile.compiler.errors import DiskError, InputError
from gpcompile.compiler.files import PathLike, write_output
from gpcompile.compiler.limits import check_count
from gpcompile.runtime import tasks
from gpcompile.runtime.log import notify
from gpcompile.search.runs.locking import locked
from gpcompile.search.runs.signals import terminated_as_interrupted


class StudyRun(Struct, frozen=True):
    """`mean` is the return over the study's episodes. A run that failed has an `error` instead."""

    task: str
    method: str
    seed: int
    folder: str
    mean: float | None
    error: str | None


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
) -> Study:
    """Do those runs of the study `file` that the folder `out` lacks, or has as failed.

    They run on the Dask `scheduler` at this address, or else on `workers` local processes, by
    default one for each core. With 0 workers they run in this process, and need no Dask.
    """
    if scheduler and workers is not None:
        raise InputError("a scheduler has its own workers. Leave out --workers.")
    count = cluster.default_workers() if workers is None else workers
    check_count("workers", count, 0, 4096)
    tasks.forget()
    folder, jobs, performed = Path(out), read_study(Path(file)), 0
    if count:
        cluster.check_installed()
    study_folder.check_usable(folder)
    with locked(folder):
        missing = study_folder.begin(folder, jobs)
        if progress:
            notify(f"{len(missing):,} of {len(jobs):,} runs are to be done.")
        with (
            contextlib.suppress(KeyboardInterrupt),
            terminated_as_interrupted(),
            contextlib.closing(_deliveries(folder, missing, scheduler, count)) as deliveries,
        ):
            for delivery in deliveries:
                study_folder.save(folder, delivery)
                performed += 1
                if progress:
                    notify(f"{performed}/{len(missing)}  {_outcome(delivery.result)}")
            study_folder.tidy(folder)
        results = (study_folder.read_result(folder, job) for job in jobs)
        runs = [_run_of(folder, result) for result in results if result]
        rows = [(x.task, x.method, x.seed, x.mean) for x in runs]
        returns = folder / study_folder.RETURNS
        write_output(returns, as_csv(Table(("task", "method", "seed", "return"), rows)))
    return Study(runs, performed, str(returns), performed == len(missing))


def _deliveries(
    folder: Path, jobs: Sequence[Job], scheduler: str | None, workers: int
) -> Generator[Delivery, None, None]:
    work = [_Work(job, None if scheduler else study_folder.scratch_of(folder, job)) for job in jobs]
    if not (workers and jobs):
        yield from map(_Work.do, work)
        return
    ended = cluster.completed(_Work.do, work, scheduler, min(workers, len(jobs)))
    with contextlib.closing(ended):
        for piece, outcome in ended:
            if isinstance(outcome, DiskError) and not scheduler:
                raise outcome
            yield failure(piece.job, outcome) if isinstance(outcome, Exception) else outcome


class _Work(Struct, frozen=True):
    job: Job
    scratch: Path | None

    def do(self) -> Delivery:
        return perform(self.job, self.scratch)


def _run_of(folder: Path, result: Result) -> StudyRun:
    job, mean = result.job, statistics.fmean(result.returns) if result.returns else None
    place = str(study_folder.folder_of(folder, job))
    return StudyRun(job.task, job.method, job.seed, place, mean, result.error)


def _outcome(result: Result) -> str:
    if result.error is not None:
        return f"{result.job} failed: {result.error}"
    return f"{result.job}: return {statistics.fmean(result.returns):,.1f}"
