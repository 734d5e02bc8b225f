"""Equations from a teacher: a network, a larger policy or a robot's log."""

import importlib.metadata
import math
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from gpcompile.api.evolve import evolve
from gpcompile.api.players import interface_of, load_either, operations_of, player_for
from gpcompile.api.runs import check_sketch, check_verdict, given_settings
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.ir.graph import Graph, count_operations, has_memory
from gpcompile.compiler.limits import check_count
from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.comments import comments_in
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.compiler.policy.policy import Evidence, Fit, Policy, Provenance, graph_of
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.compiler.text import task_label
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import as_actor, gather_evidence
from gpcompile.runtime.networks.reading import Network
from gpcompile.runtime.networks.running import NetworkActor
from gpcompile.runtime.tasks import task_of
from gpcompile.runtime.tasks.task import ROBOT_MEMORY, Task
from gpcompile.search import methods
from gpcompile.search.distillation.dagger import imitate
from gpcompile.search.distillation.logs import Log, read_log
from gpcompile.search.distillation.regression import fit_log
from gpcompile.search.evolution.ask_tell import Source
from gpcompile.search.evolution.grow_prune.search import DEFAULT
from gpcompile.search.evolution.settings import GrowPruneSettings, check_sketch_size
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.config import read_config
from gpcompile.search.runs.delivery import deliver_policy
from gpcompile.search.runs.locking import locked

_IMITATING = 0.25  # of a budget in minutes
_LOGS = (".csv", ".tsv", ".txt", ".log", ".dat")
_FOR_A_LOG = {"max_operations", "memory", "sketch", "seed", "operators", "genome"}


class Candidate(Struct, frozen=True):
    """A law has `evidence` from a task, or else a `fit` to a log."""

    operations: int
    path: str
    evidence: Evidence | None = None
    fit: Fit | None = None


class Teacher(Struct, frozen=True):
    """`kept` is the share of its lead over doing nothing that the champion has, if it leads."""

    operations: int
    mean: float
    kept: float | None


class Distillation(Struct, frozen=True):
    """What `distill` delivers. The champion is the last of `front`; `policy` is its file."""

    policy: str
    controller: str
    operations: int
    equations: list[str]
    evidence: Evidence | None
    fit: Fit | None
    teacher: Teacher | None
    front: list[Candidate]
    verification: str
    finished: bool


class _Job(NamedTuple):
    teacher: Policy | PathLike
    folder: Path
    given: dict[str, Any]
    sketch: PathLike | None  # its file
    resume: bool
    threads: int | None
    progress: bool


def distill(
    teacher: Policy | PathLike,
    out: PathLike,
    *,
    task: str | None = None,
    actions: Sequence[str] | str = (),
    period: float | None = None,
    config: PathLike | None = None,
    resume: bool = False,
    threads: int | None = None,
    trust: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Distillation:
    """Find small equations that do as `teacher` does: an ONNX network, a policy or a CSV log.

    On a task, which defaults to the teacher's own, it imitates and then searches on the task's
    reward. With a log alone it is regression: `actions` names the output columns, and `period`
    stands in for a time column. `settings` and the rest are as for `evolve`.
    """
    folder, (given, sketch) = Path(out), given_settings("evolve", settings, config)
    check_count("threads", 1 if threads is None else threads, 1, 4096)
    if (method := methods.method_for(given, "evolve")) is not DEFAULT:
        raise InputError(f"distill uses the default search, not {method.name}.")
    if not (resume := resume and run_folder.holds_run(folder)):
        run_folder.check_unused(folder)
    job = _Job(teacher, folder, given, sketch, resume, threads, progress)
    names = re.findall(r"[^,;\s][^,;]*", actions) if isinstance(actions, str) else actions
    where: dict[str, Any] = {
        "trust": trust,
        "conditions": settings.get("conditions") or given.get("conditions"),
    }
    if isinstance(teacher, Policy) or Path(teacher).suffix.lower() not in _LOGS:
        if names or period:
            raise InputError("--actions and --period are for a log, whose name ends in .csv.")
        loaded = load_either(teacher)
        return _from_player(
            job, loaded, task_of(interface_of(loaded), task, given.get("backend"), **where)
        )
    resolved = task_of(None, task, given.get("backend"), **where) if task else None
    log = read_log(
        Path(teacher), [x.strip() for x in names], period, resolved.interface if resolved else None
    )
    if resolved is None:
        return _from_log(job, log)
    own = _checked(job, resolved)
    with threadpool_limits(1):
        return _searched(job, resolved, own, None if resume else fit_log(log, own)[-1].source)


def _checked(job: _Job, task: Task) -> GrowPruneSettings:
    if job.sketch is not None:
        check_sketch(job.sketch, job.given, task.interface)
    return methods.resolve(DEFAULT, job.given | {"task": task.name}, task)  # type: ignore[no-any-return]


def _from_player(job: _Job, loaded: Policy | Network, task: Task) -> Distillation:
    player, settings = player_for(loaded, task), _checked(job, task)
    engine, student = open_engine(task, settings.engine, threads=job.threads), None
    if not job.resume:
        remembers = (
            bool(player.states)
            if isinstance(player, NetworkActor)
            else isinstance(player, Graph) and has_memory(player)
        )
        seconds, show = (
            60 * _IMITATING * (settings.minutes or math.inf),
            notify if job.progress else len,
        )
        with threadpool_limits(1):
            student = imitate(
                task, engine, as_actor(player, task), remembers, settings, seconds, show
            )
    done = _searched(job, task, settings, student)
    assert done.evidence is not None
    if done.evidence.engine == "mujoco":  # which may have overruled the other
        engine = open_engine(task, "mujoco", threads=job.threads)
    (taught,), _ = gather_evidence(task, engine, [player], settings.fresh_episodes, settings.seed)
    lead, own = (x.mean - x.idle_mean for x in (taught, done.evidence))
    size = operations_of(loaded)
    return replace(
        done, teacher=Teacher(size, taught.mean, round(own / lead, 4) if lead > 0 else None)
    )


def _searched(
    job: _Job, task: Task, settings: GrowPruneSettings, student: Source | None
) -> Distillation:
    """From here on it is a run of `evolve`, which begins at the student."""
    given = {key: x for key, x in job.given.items() if key not in ("sketch", "task")}
    given |= {"minutes": settings.minutes and round((1 - _IMITATING) * settings.minutes, 9)}
    given |= {"structure": "keep"} if settings.sketch else {}
    start = None if student is None else _policy(job, task.interface, student, settings)
    run = evolve(
        task.name,
        job.folder,
        start=start,
        resume=job.resume,
        threads=job.threads,
        progress=job.progress,
        **given,
    )
    front = [Candidate(x.operations, x.path, x.evidence) for x in run.front]
    files, ending = (run.policy, run.controller), (run.verification, run.finished)
    return Distillation(
        *files, run.operations, run.equations, run.evidence, None, None, front, *ending
    )


def _from_log(job: _Job, log: Log) -> Distillation:
    for key in job.given.keys() - _FOR_A_LOG:
        raise InputError(f"{key} is for a search on a task. Give --task, or leave it out.")
    if job.given.get("memory") and not log.interface.period:
        raise InputError("memory needs a period. Give --period, or a column named time.")
    if not log.interface.period:
        notify(
            "Note: the log has no time column, so the law has no memory. Give --period for that."
        )
    given = {"task": "", "memory": ROBOT_MEMORY * bool(log.interface.period)} | job.given
    settings = methods.convert(DEFAULT, given)
    if job.sketch is not None:
        check_sketch(job.sketch, job.given, log.interface)
    if settings.sketch:
        check_sketch_size(parse_sketch(settings.sketch, log.interface), settings, True)
    stored = {"log": log.name} | {
        key: x for key, x in methods.as_dict(settings).items() if key in _FOR_A_LOG
    }
    if job.resume and read_config(job.folder / run_folder.CONFIG) != msgspec.json.decode(
        msgspec.json.encode(stored)
    ):
        raise InputError(
            f"the run in {job.folder} had another teacher or other settings. Start a new run."
        )
    held = locked(job.folder) if job.resume else run_folder.created(job.folder, stored, None)
    with held, threadpool_limits(1):
        laws = fit_log(log, settings)
        front = [replace(_policy(job, log.interface, x.source, settings), fit=x.fit) for x in laws]
        paths, verdict = deliver_policy(front[-1], front, job.folder)
    check_verdict(verdict, job.folder)
    entries = [
        Candidate(count_operations(graph_of(x)), str(path), fit=x.fit)
        for x, path in zip(front, paths, strict=True)
    ]
    files = (str(job.folder / name) for name in (run_folder.POLICY, run_folder.CONTROLLER))
    law = entries[-1].operations, Listing(front[-1]).equation_texts()
    return Distillation(
        next(files), next(files), *law, None, front[-1].fit, None, entries, verdict.summary, True
    )


def _policy(job: _Job, interface: Interface, source: Source, settings: GrowPruneSettings) -> Policy:
    teacher = "POLICY" if isinstance(job.teacher, Policy) else Path(job.teacher).name
    words = (
        ["--task", task_label(interface.task)]
        if interface.task
        else ["--actions", ",".join(names_of(interface.actions))]
    )
    provenance = Provenance(
        command=shlex.join(["gpcompile", "distill", teacher, *words]),
        seed=settings.seed,
        settings={key: x for key, x in methods.as_dict(settings).items() if key in _FOR_A_LOG},
        versions={name: importlib.metadata.version(name) for name in ("gpcompile", "numpy")},
    )
    comments = comments_in(settings.sketch or "")
    return Policy(interface=interface, source=source, comments=comments, provenance=provenance)
