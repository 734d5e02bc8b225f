"""Equations from a teacher: a network, a larger policy or a robot's log."""

import importlib.metadata
import math
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from gpcompile.api.players import (
    NetworkOptions,
    interface_of,
    load_either,
    operations_of,
    player_for,
)
from gpcompile.api.runs import check_threads, check_verdict, given_settings, run_shown
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.ir.graph import Graph, count_operations, has_memory
from gpcompile.compiler.log import notify, working
from gpcompile.compiler.logs.reading import Log, read_columns, read_log
from gpcompile.compiler.policy.conditions import locate_condition_errors
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.compiler.policy.laws import comments_in
from gpcompile.compiler.policy.policy import Evidence, Fit, Policy, Provenance, graph_of
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.compiler.text import is_task_file, printable, task_label
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import Player, as_actor
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.networks.running import NetworkActor
from gpcompile.runtime.tasks.task import ROBOT_MEMORY
from gpcompile.runtime.verification.verify import Verdict
from gpcompile.search import methods
from gpcompile.search.distillation.dagger import imitate
from gpcompile.search.distillation.regression import fit_log
from gpcompile.search.evolution.settings import GrowPruneSettings, check_sketch_size, fill_memory
from gpcompile.search.method import Law
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.resume import (
    Request,
    after_sketch,
    make_request,
    stored_settings,
    with_setup_of,
)
from gpcompile.search.runs.run import open_judge, run_fit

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
    """`kept` is the champion's share of the teacher's gain over the zero-action baseline."""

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
    observations: Sequence[str] | str = (),
    mapping: PathLike | None = None,
    period: float | None = None,
    config: PathLike | None = None,
    resume: bool = False,
    threads: int | None = None,
    network: NetworkOptions = None,
    trust: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Distillation:
    """Find small equations that do as `teacher` does: an ONNX network, a policy or a CSV log.

    On a task, which defaults to the teacher's own, it imitates and then searches on the task's
    reward. With a log alone it is regression: `actions` names the output columns, `observations`
    those that the controller read, and `period` stands in for a time column. With a task, `mapping`
    says which column is which signal. `settings` and the rest are as for `evolve`.
    """
    folder = Path(out)
    values, sketch = given_settings("evolve", settings, config)
    check_threads(threads)
    if (method := methods.method_for(values, "evolve")).name != "default":
        raise InputError(f"distill uses the default search, not {method.name}.")
    if not (resume := resume and run_folder.holds_run(folder)):
        run_folder.check_unused(folder)
    job = _Job(teacher, folder, values, sketch, resume, threads, progress)
    sent, read = _split_names(actions), _split_names(observations)
    is_log = not isinstance(teacher, Policy) and Path(teacher).suffix.lower() in _LOGS
    if not is_log and (sent or read or mapping or period):
        raise InputError(
            "--actions, --observations, --mapping and --period are for a log, whose name ends in "
            ".csv."
        )
    if mapping and task is None:
        raise InputError("--mapping names the columns for a task's signals. Give --task too.")
    if is_log and network:
        raise InputError("--network is for a teacher that is a network.")
    with (
        working("Distilling", shown=progress),
        locate_condition_errors(settings.get("conditions"), config),
    ):
        if isinstance(teacher, Policy) or not is_log:
            return _from_player(job, task, network, trust)
        if task is None:
            return _from_log_alone(job, read_columns(Path(teacher), sent, read, period), not read)
        request = _make_request(job, task, None, True)
        log = _read_for_task(Path(teacher), request.task.interface, read, mapping, period)
        if not resume:
            with working("Fitting the log"), threadpool_limits(1):
                student = fit_log(log, fill_memory(request.settings, request.task))[-1].source
            request = _starting_at(job, request, student)
        return _search(job, request, None)


def _split_names(names: Sequence[str] | str) -> list[str]:
    listed = re.findall(r"[^,;\s][^,;]*", names) if isinstance(names, str) else names
    return [name.strip() for name in listed]


def _read_for_task(
    path: Path, task: Interface, read: Sequence[str], mapping: PathLike | None, period: float | None
) -> Log:
    """Read the task's signals, or only the observations that the user names."""
    names = names_of(task.observations)
    for name in read:
        if name not in names:
            raise unknown("observation", name, names)
    needed = [names.index(name) for name in read]
    log = read_log(
        path, task, mapping=Path(mapping) if mapping else None, needed=needed, period=period
    )
    lacking = [name for name in names if name not in log.columns]
    if len(lacking) == len(names):
        raise InputError(
            f"{path} has no observation of {task.task}: {', '.join(names)}. If it has other names "
            "for them, say so in a --mapping file."
        )
    if task.period and abs(log.period / task.period - 1) > 0.05:
        raise InputError(
            f"{path}: its period is {log.period:g} s, but that of {task.task} is {task.period:g} s."
        )
    if lacking and not read:
        notify(f"Note: the log lacks {printable(', '.join(lacking))}, which search may add later.")
    return log._replace(columns={name: log.columns[name] for name in read or log.columns})


def _make_request(job: _Job, task: str, taught_on: Interface | None, trust: bool) -> Request:
    """Resolve the task. A new run has the user's settings until it has its student."""
    values = job.given | {"task": tasks.canonical(task)}
    if not job.resume:
        values = with_setup_of(taught_on, values) if taught_on else values
        return make_request(
            "evolve", job.folder, values, None, False, sketch_file=job.sketch, trust=trust
        )
    asked = methods.convert(methods.method_for(values, "evolve"), values)
    searched = methods.as_dict(_search_settings(asked))
    values = {key: searched[key] for key in values.keys() & searched.keys()} | {"task": asked.task}
    return make_request("evolve", job.folder, values, None, True, trust=trust)


def _search_settings(settings: GrowPruneSettings) -> Any:
    """Return the settings of the search that follows the imitation."""
    minutes = settings.minutes and round((1 - _IMITATING) * settings.minutes, 9)
    return replace(after_sketch(settings), minutes=minutes)


def _starting_at(job: _Job, request: Request, student: Law) -> Request:
    start = _policy(job, request.task.interface, student, request.settings)
    return request._replace(settings=_search_settings(request.settings), start=start)


def _from_player(job: _Job, task: str | None, network: NetworkOptions, trust: bool) -> Distillation:
    loaded = load_either(job.teacher, network)
    taught_on = interface_of(loaded)
    if (name := task or (taught_on.task if taught_on else None)) is None:
        raise InputError("the policy names no task. Give one with --task.")
    if task is None and is_task_file(name):
        name = os.path.abspath(name)  # so that no file of the run keeps the way to it from here
    request = _make_request(job, name, taught_on, trust or task is not None)
    player = player_for(loaded, request.task)
    judge = open_judge(request, job.threads)
    if not job.resume:
        request = _starting_at(job, request, _imitate(job, request, judge.engine, player))
    done = _search(job, request, judge)
    assert done.evidence is not None
    taught = judge.returns(player)
    gain = taught.mean - taught.idle_mean
    kept = round((done.evidence.mean - done.evidence.idle_mean) / gain, 4) if gain > 0 else None
    return replace(done, teacher=Teacher(operations_of(loaded), taught.mean, kept))


def _imitate(job: _Job, request: Request, engine: Engine, teacher: Player) -> Law:
    task = request.task
    settings = fill_memory(request.settings, task)
    if isinstance(teacher, NetworkActor):
        remembers = bool(teacher.states)
    else:
        remembers = isinstance(teacher, Graph) and has_memory(teacher)
    seconds = 60 * _IMITATING * (settings.minutes or math.inf)
    show = notify if job.progress else lambda message: None
    with working("Imitating the teacher"), threadpool_limits(1):
        return imitate(task, engine, as_actor(teacher, task), remembers, settings, seconds, show)


def _search(job: _Job, request: Request, judge: Judge | None) -> Distillation:
    results = run_shown(request, job.folder, job.threads, job.progress, judge)
    assert results.verdict is not None
    return _summarize(job.folder, results.front, results.verdict, results.finished)


def _from_log_alone(job: _Job, log: Log, may_hold_outputs: bool) -> Distillation:
    for key in job.given:
        if key not in _FOR_A_LOG:
            raise InputError(f"{key} is for a search on a task. Give --task, or leave it out.")
    if job.given.get("memory") and not log.interface.period:
        raise InputError("memory needs a period. Give --period, or a column named time.")
    if not log.interface.period:
        notify(
            "Note: the log has no time column, so the law has no memory. Give --period for that."
        )
    values = job.given | {"task": "", "log": log.path.name}
    if job.resume:
        values = stored_settings("distill", job.folder, values)
    defaults = {"memory": ROBOT_MEMORY if log.interface.period else 0}
    settings = methods.convert(methods.REGRESSION, defaults | values)
    if settings.sketch:
        with located(job.sketch or "sketch"):
            sketch = parse_sketch(settings.sketch, log.interface)
        check_sketch_size(sketch, settings)

    @working("Fitting the log")
    def fit() -> list[Policy]:
        laws = fit_log(log, settings, may_hold_outputs)
        return [
            replace(_policy(job, log.interface, law.source, settings), fit=law.fit) for law in laws
        ]

    stored = {"algorithm": settings.algorithm, "log": log.path.name} | _for_a_log(settings)
    front, verdict = run_fit(stored, job.folder, job.resume, fit)
    check_verdict(verdict, job.folder)
    return _summarize(job.folder, front, verdict, True)


def _summarize(
    folder: Path, front: Sequence[tuple[Policy, Path]], verdict: Verdict, finished: bool
) -> Distillation:
    champion = front[-1][0]
    entries = [
        Candidate(count_operations(graph_of(policy)), str(path), policy.evidence, policy.fit)
        for policy, path in front
    ]
    return Distillation(
        policy=str(folder / run_folder.POLICY),
        controller=str(folder / run_folder.CONTROLLER),
        operations=entries[-1].operations,
        equations=Listing(champion).equation_texts(),
        evidence=champion.evidence,
        fit=champion.fit,
        teacher=None,
        front=entries,
        verification=verdict.summary,
        finished=finished,
    )


def _for_a_log(settings: GrowPruneSettings) -> dict[str, Any]:
    return {key: value for key, value in methods.as_dict(settings).items() if key in _FOR_A_LOG}


def _policy(job: _Job, interface: Interface, source: Law, settings: GrowPruneSettings) -> Policy:
    teacher = "POLICY" if isinstance(job.teacher, Policy) else Path(job.teacher).name
    words = (
        ["--task", task_label(interface.task)]
        if interface.task
        else [
            *("--actions", ",".join(names_of(interface.actions))),
            *("--observations", ",".join(names_of(interface.observations))),
        ]
    )
    provenance = Provenance(
        command=shlex.join(["gpcompile", "distill", teacher, *words]),
        seed=settings.seed,
        settings=_for_a_log(settings),
        versions={name: importlib.metadata.version(name) for name in ("gpcompile", "numpy")},
    )
    comments = comments_in(settings.sketch or "")
    return Policy(interface=interface, source=source, comments=comments, provenance=provenance)
