"""The design review of a policy."""

from pathlib import Path

from msgspec.structs import replace

from gpcompile.analysis.episode_log import check_log, write_log
from gpcompile.analysis.html import check_page, write_page
from gpcompile.api.players import (
    NetworkOptions,
    interface_of,
    load_either,
    open_judge,
    player_for,
    with_seconds,
)
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.limits import MAX_EPISODES, check_count, check_seed
from gpcompile.compiler.log import working
from gpcompile.compiler.logs.calls import read_calls
from gpcompile.compiler.logs.reading import Log
from gpcompile.compiler.policy.conditions import ConditionSource
from gpcompile.compiler.policy.interface import names_of
from gpcompile.compiler.policy.policy import Policy
from gpcompile.runtime.evaluation import as_actor
from gpcompile.runtime.judging.checking import HELD_OUT, review_policy
from gpcompile.runtime.judging.logs.review import review_log
from gpcompile.runtime.judging.verdicts import Check, LogCheck
from gpcompile.runtime.tasks import task_of
from gpcompile.runtime.tasks.task import Task


def check(
    policy: Policy | PathLike,
    output: PathLike | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    seconds: float | None = None,
    trajectories: PathLike | None = None,
    engine: str = "auto",
    backend: str | None = None,
    task: str | None = None,
    conditions: ConditionSource | None = None,
    network: NetworkOptions = None,
    trust: bool = False,
    log: PathLike | None = None,
    mapping: PathLike | None = None,
    period: float | None = None,
) -> Check | LogCheck:
    """Review a policy or a network: its requirements, its worst case, a long run and its loop.

    A review that fails is returned too, with `passed` false and a sentence in `findings` for each
    cause. `output` is an HTML file for the review with its plots, and `trajectories` a CSV file
    for the worst episode. `episodes` is 1,000 where the physics is compiled, and otherwise 200.
    The other arguments are as for `evaluate`.

    Given a robot's `log`, it reviews that instead: whether the logged actions are the policy's,
    the period, the envelope and the requirements. `mapping` is the file that `export` takes, and
    `period` stands in for a time column.
    """
    loaded = load_either(policy, network)
    check_count("episodes", HELD_OUT if episodes is None else episodes, 1, MAX_EPISODES)
    check_seed(seed)
    if output is not None:
        check_page(Path(output))
    if log is None and (mapping or period):
        raise InputError("--mapping and --period describe a log. Give it with --log.")
    if log is not None:
        if not isinstance(loaded, Policy) or episodes or trajectories:
            raise InputError("--log takes a policy, and neither --episodes nor --trajectories.")
        on_task = None
        if task or loaded.interface.task:
            on_task = task_of(loaded.interface, task, backend, trust=trust, conditions=conditions)
            on_task = with_seconds(on_task, seconds)
        calls = read_calls(Path(log), loaded, Path(mapping) if mapping else None, period)
        return _check_calls(loaded, calls, on_task, output, engine, seed)
    resolved = task_of(interface_of(loaded), task, backend, trust=trust, conditions=conditions)
    resolved = with_seconds(resolved, seconds)
    player = player_for(loaded, resolved)
    if trajectories is not None:
        check_log(Path(trajectories), resolved.interface, 1, resolved.episode_steps)
    judge = open_judge(resolved, engine, seed, min(episodes or HELD_OUT, 100))
    reviewed = review_policy(judge, player, episodes)
    if trajectories is not None and reviewed.worst is not None:
        worst = judge.engine.record(as_actor(player, resolved), reviewed.worst)
        write_log(Path(trajectories), resolved.interface, worst)
    if output is None:
        return reviewed.check
    from gpcompile.analysis.review.page import review_page  # which loads Matplotlib

    equations = listing_of(loaded).equation_texts() if isinstance(loaded, Policy) else []
    with working("Drawing the review"):
        write_page(Path(output), review_page(judge, player, reviewed, equations))
    return replace(reviewed.check, page=str(output))


def _check_calls(
    policy: Policy, calls: Log, task: Task | None, output: PathLike | None, engine: str, seed: int
) -> LogCheck:
    sides = (policy.interface, task.interface if task else policy.interface)
    if task and len({(names_of(side.observations), names_of(side.actions)) for side in sides}) > 1:
        raise InputError(
            f"{task.name} has other signals than the policy, so it cannot judge its log."
        )
    reviewed = review_log(policy, calls, task)
    if output is None:
        return reviewed.check
    from gpcompile.analysis.review.log_page import log_page  # which loads Matplotlib

    simulation = (open_judge(task, engine, seed, 100), player_for(policy, task)) if task else None
    with working("Drawing the review"):
        write_page(
            Path(output), log_page(reviewed, simulation, listing_of(policy).equation_texts())
        )
    return replace(reviewed.check, page=str(output))
