"""The folder of a study: the list of its runs, and a run folder with a result for each."""

import hashlib
import os
import re
import shutil
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gpcompile.analysis.study.spec import Job
from gpcompile.analysis.tables import Table, as_csv
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import read_json, write_json, write_output
from gpcompile.compiler.generated_files import check_replaceable, set_aside, write_generated
from gpcompile.compiler.migrations.studies import upgrade_job_settings
from gpcompile.compiler.policy.storage import read_policy, with_task, write_policy
from gpcompile.compiler.text import is_task_path
from gpcompile.runtime.networks.label import label_of, set_label
from gpcompile.runtime.networks.reading import NETWORK
from gpcompile.search.methods import first_difference
from gpcompile.search.runs.locking import check_empty

MANIFEST = "study.json"
RESULT = "result.json"
RETURNS = "returns.csv"
_RUNS = "runs"
_UNFINISHED = "unfinished"
_VERSION = 1
_MAX_BYTES = 64_000_000


class Result(Struct, frozen=True, kw_only=True):
    """A run's returns on the study's episodes, or why it has none."""

    format_version: int = _VERSION
    job: Job
    error: str | None = None
    returns: list[float] = []
    front: list[tuple[int, float]] = []  # operations and mean return
    parameters: int | None = None  # of a network
    steps: int = 0
    seconds: float = 0.0
    diverged: int = 0  # of the episodes behind `returns`


class Delivery(NamedTuple):
    """What a worker sends back: the result, and the files of its run folder by name."""

    result: Result
    files: Mapping[str, bytes]


class _Manifest(Struct, frozen=True):
    format_version: int
    jobs: list[Job]


def folder_of(study: Path, job: Job) -> Path:
    return study / _RUNS / file_name(job.task) / file_name(job.method) / str(job.seed)


def scratch_of(study: Path, job: Job) -> Path:
    """Return the folder in which a worker on this machine keeps the run's checkpoints.

    Other settings get another folder.
    """
    settings = sorted(_as_stored(job).settings.items())
    digest = hashlib.sha256(repr((job.method.casefold(), settings)).encode())
    return study.absolute() / _UNFINISHED / digest.hexdigest()[:16]


def file_name(text: str) -> str:
    """Turn users' text into a safe file name, which differs if the text does."""
    text = text.casefold()
    plain = re.sub(r"[^a-z0-9_-]+", "_", text)[:40]
    return plain if plain == text else f"{plain}.{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def holds_study(folder: Path) -> bool:
    return os.path.isfile(folder / MANIFEST)


def check_usable(study: Path) -> None:
    if not holds_study(study):
        check_empty(study)


def begin(study: Path, jobs: Sequence[Job]) -> tuple[list[Job], list[Job]]:
    """Record what the study consists of. Return all its runs, and those that are still to do."""
    earlier = {folder_of(study, job): job for job in _earlier_jobs(study)}
    check_replaceable(study / RETURNS)
    listed = []
    missing = []
    stale = []
    for job in jobs:
        path = job.settings["task"]
        if folder_of(study, as_typed := replace(job, task=path)) in earlier:
            job = as_typed  # a folder keeps the name that it was given
        # Its checkpoints are found by its settings, as they were spelt when it began.
        if (old := earlier.get(folder_of(study, job))) and not _difference(old, job):
            job = replace(job, settings=old.settings | {"task": path}, kind=old.kind)
        elif old:
            stale.append(scratch_of(study, old))
        listed.append(job)
        if (result := _readable_result(study, job)) is None or result.error is not None:
            missing.append(job)
        elif difference := _difference(result.job, job):
            raise InputError(f"{study} has the run {job} {difference}, or choose another --out.")
    for path in stale:
        shutil.rmtree(path, ignore_errors=True)
    write_json(study / MANIFEST, _Manifest(_VERSION, list(map(_as_stored, listed))))
    return listed, missing


def _as_stored(job: Job) -> Job:
    """Put the task's name in the place of its path, which may show this machine's folders."""
    return replace(job, settings=job.settings | {"task": job.task})


def _earlier_jobs(study: Path) -> list[Job]:
    try:
        return read_jobs(study)
    except InputError:  # there is none yet, or it is damaged; each result names its own job
        return []


def _readable_result(study: Path, job: Job) -> Result | None:
    try:
        return read_result(study, job)
    except InputError:
        return None


def _difference(old: Job, new: Job) -> str | None:
    scoring = [
        ("the study's episodes", old.episodes, new.episodes),
        ("episode_seed", old.episode_seed, new.episode_seed),
    ]
    settings = upgrade_job_settings(old.kind, old.settings, new.settings)
    for key, was, now in filter(None, [first_difference(settings, new.settings), *scoring]):
        if was != now:
            return f"with {key} = {was!r}, not {now!r}. Set it back, rename the method"
    if not old.task_version.matches(new.task_version):
        return "from before its task was edited. Set the task back"
    return None


def save(study: Path, delivery: Delivery) -> None:
    """Write a run's files. The result goes last, so that a run with a result is whole."""
    result = delivery.result
    folder = folder_of(study, delivery.result.job)
    if (folder / RESULT).exists() and _readable_result(study, result.job) is None:
        set_aside(folder)
    for name, content in delivery.files.items():
        write_output(folder / name, content)
        if is_task_path(result.job.task):
            _set_task(folder / name, result.job.settings["task"])
    write_json(folder / RESULT, replace(result, job=_as_stored(result.job)))
    if result.error is None:  # after a passing error, the checkpoints are worth keeping
        shutil.rmtree(scratch_of(study, result.job), ignore_errors=True)


def _set_task(path: Path, task: str) -> None:
    """Point a file at its task again, whose path counted from the worker's folder."""
    if path.suffix == ".json":
        write_policy(with_task(read_policy(path), task), path)
    elif path.name == NETWORK:
        import onnx

        label = label_of(model := onnx.load(path), path.parent)
        assert label is not None
        set_label(model, replace(label, interface=replace(label.interface, task=task)), path.parent)
        write_output(path, model.SerializeToString())


def remove_checkpoints(study: Path) -> None:
    """Remove the checkpoints of a study that has no run left to do."""
    shutil.rmtree(study / _UNFINISHED, ignore_errors=True)


def write_returns(study: Path, results: Iterable[Result]) -> Path:
    rows = [
        (result.job.task, result.job.method, result.job.seed, mean_of(result)) for result in results
    ]
    write_generated({study / RETURNS: as_csv(Table(("task", "method", "seed", "return"), rows))})
    return study / RETURNS


def mean_of(result: Result) -> float | None:
    return statistics.fmean(result.returns) if result.returns else None


def read_jobs(study: Path) -> list[Job]:
    return read_json(study / MANIFEST, _Manifest, _VERSION, _MAX_BYTES).jobs


def read_result(study: Path, job: Job) -> Result | None:
    path = folder_of(study, job) / RESULT
    return read_json(path, Result, _VERSION, _MAX_BYTES) if path.is_file() else None
