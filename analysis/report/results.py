"""The runs that a report is about, from a run folder, a study's folder or a CSV."""

import math
import os
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from gpcompile.analysis.report.returns_csv import read_returns
from gpcompile.analysis.study import folder as study_folder
from gpcompile.analysis.study.spec import MAX_PAIRS, Job
from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.compiler.policy.storage import read_policy
from gpcompile.compiler.text import task_label
from gpcompile.runtime.networks.reading import Network, network_path, read_network
from gpcompile.runtime.tasks import with_evidence_checked
from gpcompile.search.history import Iteration
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.folder import Point

MAX_TASKS = 100
MAX_METHODS = 50


class RunResult(Struct, frozen=True):
    """`value` is the run's mean return. A run without one has a `problem`.

    A run from a CSV has no other fields.
    """

    task: str
    method: str
    seed: str
    value: float = math.nan
    problem: str | None = None
    history: list[Iteration] = []
    front: list[tuple[int, float]] = []  # operations and mean return
    policy: Policy | None = None
    parameters: int | None = None  # of a network
    diverged: int = 0  # of the episodes behind `value`
    curve: list[Point] = []
    idle_mean: float | None = None
    settings: dict[str, Any] = {}
    operations: int | None = None  # of a network


# For each task, each method's runs.
Groups = dict[str, dict[str, list[RunResult]]]


def read_runs(source: Path) -> list[RunResult]:
    if not os.path.isdir(source):
        return [RunResult(*row) for row in read_returns(source)]
    if study_folder.holds_study(source):
        return [_run_of_study(source, job) for job in study_folder.read_jobs(source)]
    if os.path.isfile(source / run_folder.POLICY):
        return [_single_run(source)]
    if path := network_path(source):
        return [_network_run(read_network(path))]
    if run_folder.holds_run(source):
        raise InputError(f"the run in {source} has no policy yet. Finish it with --resume.")
    raise InputError(f"{source} is the folder of neither a run nor a study.")


def group_runs(runs: Iterable[RunResult], source: Path) -> tuple[Groups, list[str]]:
    """Group the runs that have a return, and write a line about each that has none."""
    everything: Groups = {}
    for run in runs:
        everything.setdefault(run.task, {}).setdefault(run.method, []).append(run)
    with located(source):
        _check_limits(everything)
        groups = {
            task: {method: _with_returns(method_runs) for method, method_runs in methods.items()}
            for task, methods in everything.items()
        }
    return groups, [line for methods in everything.values() for line in _missing(methods)]


def divergences(groups: Groups) -> list[str]:
    return [
        f"{run.task}, {run.method}, seed {run.seed}: the simulation diverged in {run.diverged:,} "
        "episodes, each of which counts as the worst."
        for methods in groups.values()
        for runs in methods.values()
        for run in runs
        if run.diverged
    ]


def _check_limits(groups: Groups) -> None:
    methods = {method for group in groups.values() for method in group}
    pairs = sum(map(len, groups.values()))
    if not groups:
        raise InputError("it holds no runs.")
    if len(groups) > MAX_TASKS or len(methods) > MAX_METHODS or pairs > MAX_PAIRS:
        raise InputError(
            f"a report takes at most {MAX_TASKS} tasks, {MAX_METHODS} methods and {MAX_PAIRS:,} "
            f"pairs of them, not {len(groups):,}, {len(methods):,} and {pairs:,}."
        )


def _with_returns(runs: list[RunResult]) -> list[RunResult]:
    if kept := [run for run in runs if run.problem is None]:
        return kept
    first = runs[0]
    raise InputError(
        f"no run of {first.method!r} on {first.task!r} has a return, so that group is empty "
        f"(seed {first.seed}: {first.problem}). Complete it, or take it out."
    )


def _missing(methods: dict[str, list[RunResult]]) -> Iterable[str]:
    """Yield a line about each seed that is absent or has no return.

    A seed counts as absent if another method has all of this one's, and that seed too.
    """
    seeds = {method: dict.fromkeys(run.seed for run in runs) for method, runs in methods.items()}
    for method, runs in methods.items():
        present = seeds[method]
        name = f"{runs[0].task}, {method}"
        fuller = (other for other in seeds.values() if present.keys() < other.keys())
        if absent := [
            seed for seed in max(fuller, key=len, default=present) if seed not in present
        ]:
            yield f"{name}, seed {', '.join(absent)} is missing, though other methods have it."
        yield from (
            f"{name}, seed {run.seed} is left out: {run.problem}." for run in runs if run.problem
        )


def _run_of_study(study: Path, job: Job) -> RunResult:
    names = (job.task, job.method, str(job.seed))
    folder = study_folder.folder_of(study, job)
    result = study_folder.read_result(study, job)
    if result is None:
        return RunResult(*names, problem="it has not been run")
    if result.error is not None or not result.returns:
        return RunResult(*names, problem=f"it failed with {str(result.error).rstrip('.')}")
    policy = None if result.parameters else read_policy(folder / run_folder.POLICY)
    network = read_network(path) if (path := network_path(folder)) else None
    champion = policy or (network.label if network else None)
    return RunResult(
        *names,
        value=statistics.fmean(result.returns),
        history=run_folder.read_history(folder),
        front=result.front,
        policy=policy,
        parameters=result.parameters,
        diverged=result.diverged,
        curve=run_folder.read_curve(folder),
        idle_mean=champion.evidence.idle_mean if champion and champion.evidence else None,
        settings=job.settings,
        operations=network.operations if network else None,
    )


def _single_run(folder: Path) -> RunResult:
    policy = with_evidence_checked(read_policy(folder / run_folder.POLICY))
    if policy.evidence is None:
        raise InputError(
            f"{folder / run_folder.POLICY} was edited or never run, so has no returns."
        )
    smaller = map(read_policy, run_folder.front_paths(folder)[:-1])
    front = [
        (count_operations(graph_of(member)), member.evidence.mean)
        for member in (*smaller, policy)
        if member.evidence
    ]
    settings: dict[str, Any] = policy.provenance.settings
    method = "prototypes" if isinstance(policy.source, Prototypes) else settings.get("algorithm")
    return RunResult(
        task_label(policy.interface.task or "no task"),
        str(method or "unknown"),
        str(policy.provenance.seed),
        policy.evidence.mean,
        history=run_folder.read_history(folder),
        front=front,
        policy=policy,
        diverged=policy.evidence.diverged,
        curve=run_folder.read_curve(folder),
        idle_mean=policy.evidence.idle_mean,
        settings=settings,
    )


def _network_run(network: Network) -> RunResult:
    label = network.label
    if not (label and label.evidence and label.provenance):
        raise InputError(f"{network.path} was not learned by gpcompile, so has no returns.")
    return RunResult(
        task_label(str(label.interface.task)),
        str(label.provenance.settings.get("algorithm")),
        str(label.provenance.seed),
        label.evidence.mean,
        history=run_folder.read_history(network.path.parent),
        parameters=network.parameters,
        diverged=label.evidence.diverged,
        curve=run_folder.read_curve(network.path.parent),
        idle_mean=label.evidence.idle_mean,
        settings=label.provenance.settings,
        operations=network.operations,
    )
