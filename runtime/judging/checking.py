"""The design review: requirements, the worst case, the long run and the loop."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.policy import Evidence
from gpcompile.compiler.policy.requirements import Compliance
from gpcompile.compiler.policy.review import Review
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.evaluation import Player, play_one
from gpcompile.runtime.judging import requirements
from gpcompile.runtime.judging.evidence import round_to_digits
from gpcompile.runtime.judging.findings import findings_of, notes_of
from gpcompile.runtime.judging.growth import follows_time
from gpcompile.runtime.judging.judge import WORTH_A_REVIEW, Judge
from gpcompile.runtime.judging.ranges import NOT_LINEAR, Ranges
from gpcompile.runtime.judging.stability import instability_of, loop_check, loops_in, nominal_loop
from gpcompile.runtime.judging.verdicts import (
    Check,
    LongRunCheck,
    LoopCheck,
    NotApplied,
    RequirementCheck,
    WorstCase,
)
from gpcompile.runtime.judging.worst_case import HardCases
from gpcompile.runtime.linear.loop import Loop, NoLoop
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Cases, Seeds

# Episodes of a review, with compiled physics and without.
HELD_OUT = 1000
_HELD_OUT_SLOWLY = 200
_CONFIDENCE = 0.95
# Cases in which the loop's stability is tested.
_CORNERS = 32
_HARDEST = 3
_KEPT = 0.5  # of the usual gain over the zero-action baseline, by an episode that passes
_TELLING = 4  # standard errors, by which a value must differ between misses and passes
_CUT_OFF = "the task cuts its episodes off by itself"
_TOO_SHORT = "the run was too short for it. Use gpcompile check"


class Reviewed(NamedTuple):
    """A review, with what it takes to draw it."""

    check: Check
    evidence: Evidence  # of the review's episodes
    worst: Cases | None  # one case
    loop: Loop | NoLoop


def review_policy(judge: Judge, player: Player, episodes: int | None = None) -> Reviewed:
    """Review a policy on so many held-out episodes, or on as many as the judge can afford."""
    task = judge.task
    episodes = episodes or _usual_episodes(judge)
    is_whole = judge.budget >= WORTH_A_REVIEW * task.episode_steps
    evidence = judge.returns(player, episodes)
    passing = requirements.passes(task, judge.play(player, episodes))[0]
    long_run = judge.long_run(player, always=is_whole)
    lasting: LongRunCheck | NotApplied = NotApplied(_CUT_OFF if is_whole else _TOO_SHORT)
    if long_run:
        lasting = LongRunCheck(
            **asdict(long_run), passed=long_run.passed, judges_growth=not follows_time(task)
        )
    loop = nominal_loop(task, player) if is_whole or task.loop_requirements else NoLoop(_TOO_SHORT)
    linear = loop_check(loop)
    worst_case, worst = (
        _worst_case(judge, player, episodes, loop) if is_whole else (NotApplied(_TOO_SHORT), None)
    )
    of_loop = _judge_margins(task, linear)
    check = Check(
        passed=True,
        findings=(),
        task=task.name,
        period=task.interface.period,
        engine=judge.engine.name,
        seed=judge.seed,
        episodes=episodes,
        objective=task.objective,
        pass_rate=float(passing.mean()),
        pass_rate_bound=lower_bound(int(passing.sum()), episodes),
        required_pass_rate=task.pass_rate,
        failed=int(requirements.failed(judge.play(player, episodes)).sum()),
        fails=evidence.fails,
        requirements=(
            *_check_requirements(judge, player, evidence),
            *(RequirementCheck(**asdict(margin), pass_rate_bound=None) for margin in of_loop),
        ),
        worst_case=worst_case,
        long_run=lasting,
        loop=linear,
    )
    findings = findings_of(check)
    evidence = replace(evidence, requirements=(*evidence.requirements, *of_loop), long_run=long_run)
    return Reviewed(replace(check, passed=not findings, findings=findings), evidence, worst, loop)


def with_review(evidence: Evidence, judge: Judge, player: Player) -> Evidence:
    """Add the review that ends a run on a task file. Its episodes decide the requirements."""
    if judge.task.mujoco is None:
        return evidence
    check, reviewed, _, _ = review_policy(judge, player)
    notes = notes_of(check)
    return replace(
        evidence,
        requirements=reviewed.requirements,
        pass_rate=reviewed.pass_rate,
        long_run=reviewed.long_run,
        review=Review(episodes=check.episodes, findings=check.findings, notes=notes),
    )


def with_loop_requirements(evidence: Evidence, task: Task, player: Player) -> Evidence:
    """Add the requirements on stability margins, which no episode shows."""
    if not task.loop_requirements:
        return evidence
    of_loop = _judge_margins(task, loop_check(nominal_loop(task, player)))
    return replace(evidence, requirements=(*evidence.requirements, *of_loop))


def _judge_margins(task: Task, loop: LoopCheck) -> list[Compliance]:
    margins = {"phase_margin": loop.phase_margin_deg, "gain_margin": loop.gain_margin_db}
    return [
        requirements.loop_compliance(requirement, margins[requirement.measure])
        for requirement in task.loop_requirements
    ]


def find_worst_case(judge: Judge, player: Player) -> tuple[WorstCase, Cases]:
    """Return the worst case that `review_policy` finds by default, without the rest of it."""
    return _worst_case(judge, player, _usual_episodes(judge), nominal_loop(judge.task, player))


def lower_bound(passes: int, episodes: int) -> float:
    """Return the one-sided Clopper-Pearson bound on the chance to pass."""
    from scipy.special import betaincinv  # which is slow to load

    return (
        round_to_digits(betaincinv(passes, episodes - passes + 1, 1 - _CONFIDENCE), 5)
        if passes
        else 0.0
    )


def _usual_episodes(judge: Judge) -> int:
    wanted = max(HELD_OUT if judge.is_fast else _HELD_OUT_SLOWLY, judge.episodes)
    return judge.affordable(wanted, 0.25, judge.episodes)


def _check_requirements(judge: Judge, player: Player, evidence: Evidence) -> list[RequirementCheck]:
    """Add to each requirement its bound, and what the episodes that miss it have in common."""
    count = evidence.episodes
    ranges = Ranges(judge.task)
    meets = requirements.met(judge.task, judge.play(player, count))[0]
    drawn = ranges.drawn(judge.seeds(count))
    shares = (drawn - ranges.low) / (ranges.high - ranges.low) - 0.5

    def check_requirement(row: Compliance, holds: NDArray[np.bool_]) -> RequirementCheck:
        causes = () if row.passed else _causes([axis.name for axis in ranges.axes], shares, ~holds)
        bound = lower_bound(int(holds.sum()), count)
        return RequirementCheck(**asdict(row), pass_rate_bound=bound, causes=causes)

    return list(map(check_requirement, evidence.requirements, meets.T))


def _causes(names: list[str], shares: Floats, misses: NDArray[np.bool_]) -> tuple[str, ...]:
    """Name the values that differ most between the episodes that miss and the others."""
    if misses.all():
        return ()
    features = np.hstack([shares, np.abs(shares)])
    gaps = features[misses].mean(axis=0) - features[~misses].mean(axis=0)
    errors = features.std(axis=0) * math.sqrt(1 / misses.sum() + 1 / (~misses).sum())
    sided, outer = np.split(gaps / (errors + 1e-9), 2)
    sizes = np.maximum(np.abs(sided), outer)
    ways = np.select([outer > np.abs(sided), sided > 0], ["near either end", "high"], "low")
    return tuple(f"{names[k]} is {ways[k]}" for k in np.argsort(-sizes)[:2] if sizes[k] > _TELLING)


def _worst_case(
    judge: Judge, player: Player, episodes: int, nominal: Loop | NoLoop
) -> tuple[WorstCase, Cases]:
    """Search for the worst episode, and test the loop there and at the corners."""
    task = judge.task
    ranges = Ranges(judge.task)
    hard = judge.hard_cases(player, episodes)
    seeds, values = _with_corners(hard, ranges, judge.seed)
    loops: list[Loop | NoLoop] = []
    if isinstance(nominal, Loop) and isinstance(player, Graph):
        with working("Testing the loop at the corners"):
            tested = list(loops_in(task, player, nominal, seeds, values))
        values = np.array([case_values for case_values, _ in tested])
        loops = [loop for _, loop in tested]
    unstable = {k: pole for k, loop in enumerate(loops) if (pole := instability_of(loop))}
    worst = 0
    if unstable and nominal.stable and 0 not in unstable:  # that is worse than any episode
        worst = max(unstable, key=lambda k: unstable[k].growth_rate)
    case = ranges.cases(seeds[[worst]], values[worst])
    played = play_one(judge.engine, player, case)
    usual = judge.returns(player, episodes)
    passes = _passes(task, played, usual)
    names = [requirement.name for requirement in task.requirements]
    measured = [
        None if np.isnan(value) else round_to_digits(value, 6)
        for value in requirements.measured(task, played)[0, 0]
    ]
    worst_case = WorstCase(
        passed=not unstable and (passes or task.pass_rate < 1),
        conditions=ranges.named(values[worst], "conditions"),
        start=ranges.named(values[worst], "start"),
        commands=ranges.named(values[worst], "commands"),
        episode_passed=passes,
        episode_return=round_to_digits(played.returns[0, 0]),
        usual_return=usual.median,
        failed_at=int(played.lengths[0, 0]) if requirements.failed(played)[0, 0] else None,
        measured=dict(zip(names, measured, strict=True)),
        missed=tuple(itertools.compress(names, ~requirements.met(task, played)[0, 0])),
        episodes=len(hard.cases),
        loops=sum(loop.applies for loop in loops),
        unstable_loops=len(unstable),
        restless_loops=sum(not loop.applies for loop in loops),
        instability=unstable.get(worst),
    )
    return worst_case, case


def _with_corners(hard: HardCases, ranges: Ranges, seed: int) -> tuple[Seeds, Floats]:
    """Return the hardest cases, and then the corners, each with the rest of the worst case."""
    corners = ranges.corners(_CORNERS, np.random.default_rng(seed), NOT_LINEAR)
    corners = np.where(np.isnan(corners), hard.values[0], corners)
    seeds = hard.cases["seed"][:_HARDEST]
    return (
        np.append(seeds, np.repeat(seeds[0], len(corners))),
        np.vstack([hard.values[:_HARDEST], corners]),
    )


def _passes(task: Task, played: Rollouts, usual: Evidence) -> bool:
    """Judge one episode. Without the user's requirements, it must keep most of the usual return."""
    least = -math.inf
    if all(requirement.implied for requirement in task.requirements) and task.objective != "margin":
        least = usual.median - (1 - _KEPT) * abs(usual.median - usual.idle_mean)
    return bool(requirements.passes(task, played)[0, 0] and played.returns[0, 0] >= least)
