"""The folder of a study: the list of its runs, and a run folder with a result for each."""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from gpcompile.analysis.study.spec import Job
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import read_json, write_json, write_output
from gpcompile.search.runs.locking import check_empty

MANIFEST, RESULT, RETURNS = "study.json", "result.json", "returns.csv"
_RUNS, _UNFINISHED = "runs", "unfinished"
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
    """Where a worker on this machine keeps the run's checkpoints. Other settings get another."""
    digest = hashlib.sha256(repr((job.method.casefold(), sorted(job.settings.items()))).encode())
    return study.absolute() / _UNFINISHED / digest.hexdigest()[:16]


def file_name(text: str) -> str:
    """Users' text as a name that is safe on any file system, and differs if the text does."""
    text = text.casefold()
    plain = re.sub(r"[^a-z0-9_-]+", "_", text)[:40]
    return plain if plain == text else f"{plain}.{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def holds_study(folder: Path) -> bool:
    return os.path.isfile(folder / MANIFEST)


def check_usable(study: Path) -> None:
    if not holds_study(study):
        check_empty(study)


def begin(study: Path, jobs: Sequence[Job]) -> list[Job]:
    """Record what the study consists of, and return the runs that are missing or failed."""
    missing = []
    for job in jobs:
        try:
            result = read_result(study, job)
        except InputError:  # a damaged result is as good as none
            result = None
        if result is None or result.error is not None:
            missing.append(job)
        else:
            _check_same(study, result.job, job)
    write_json(study / MANIFEST, _Manifest(_VERSION, list(jobs)))
    return missing


def _check_same(study: Path, old: Job, new: Job) -> None:
    before, now = (
        x.settings | {"the study's episodes": x.episodes, "episode_seed": x.episode_seed}
        for x in (old, new)
    )
    for key, value in before.items():
        if now.get(key) != value:
            raise InputError(
                f"{study} has the run {old} with {key} = {value!r}, not {now.get(key)!r}. "
                "Set it back, rename the method, or choose another --out."
            )


def save(study: Path, delivery: Delivery) -> None:
    """The result goes last, so that a run with a result is whole."""
    job = delivery.result.job
    for name, content in delivery.files.items():
        write_output(folder_of(study, job) / name, content)
    write_json(folder_of(study, job) / RESULT, delivery.result)
    shutil.rmtree(scratch_of(study, job), ignore_errors=True)


def tidy(study: Path) -> None:
    shutil.rmtree(study / _UNFINISHED, ignore_errors=True)


def read_jobs(study: Path) -> list[Job]:
    return read_json(study / MANIFEST, _Manifest, _VERSION, _MAX_BYTES).jobs


def read_result(study: Path, job: Job) -> Result | None:
    path = folder_of(study, job) / RESULT
    return read_json(path, Result, _VERSION, _MAX_BYTES) if path.is_file() else None
