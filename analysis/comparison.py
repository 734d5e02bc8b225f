"""Two policies on the same episodes, and whether the new one is worse."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gpcompile.compiler.codegen.evidence_text import end_texts, percent, stated_value
from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import Margin
from gpcompile.compiler.policy.requirements import Compliance
from gpcompile.compiler.text import printable, short_floats
from gpcompile.runtime.conditions.setup import SHORT
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.evaluation import Player, as_actor
from gpcompile.runtime.judging.comparison import Loss, is_likelier, scores_of, stake_of
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.judging.loop_losses import MARGIN_UNITS, loop_losses, loops_of, margin_text
from gpcompile.runtime.judging.requirements import loop_compliance, met, passes
from gpcompile.runtime.trajectories import as_table, replay_actor

_WATCHED = 8  # episodes in which the actions are compared
_STRESSED = 16  # episodes for each value of a margin
_NEGLIGIBLE = 0.01  # of the old policy's gain, or of its return if that is less
_SHRUNK = 0.5  # of a margin's distance from what is normal
_NOTICED = 0.05  # of a limit: the least loss of the smallest margin that counts, without a reward


class PairedReturns(Struct, frozen=True):
    """Returns from the same starts. `change` is the mean of new - old, give or take `margin`.

    The margin is a 95% t interval over episodes. It speaks of these two policies alone.
    An episode that diverged counts as the worst of either policy, and is worse than any other.
    One that the task ended early has `finished` if that was at its goal, and else `failed`.
    """

    backend: str | None
    seed: int
    old: list[float]
    new: list[float]
    old_mean: float
    new_mean: float
    change: float
    margin: float
    better: int
    worse: int
    old_diverged: int
    new_diverged: int
    old_failed: int
    new_failed: int
    old_finished: int
    new_finished: int


class Witness(Struct, frozen=True):
    """The largest difference in any action, over `steps` that either policy really came to.

    `observation` is in the task's order, at this `step` of an episode that `driver` played.
    """

    largest: float
    action: str
    old: float
    new: float
    observation: list[float]
    driver: str
    step: int
    mean: float
    steps: int


class MarginChange(Struct, frozen=True):
    old: Margin
    new: Margin
    shrunk: bool  # on either side: to under half, and by half a period or a tenth at least


class RequirementChange(Struct, frozen=True):
    old: Compliance
    new: Compliance


class LoopMargin(Struct, frozen=True):
    """In degrees, dB or seconds, and 0 if the loop is unstable. NaN if it does not apply."""

    name: str
    old: float
    new: float


class LoopChanges(Struct, frozen=True):
    margins: list[LoopMargin] = []
    rows: list[tuple[str, str, str]] = []  # the same in words
    requirements: list[RequirementChange] = []
    regressions: list[str] = []


def pair_returns(judge: Judge, players: Sequence[Player]) -> tuple[PairedReturns, list[str]]:
    """Compare the returns, and list the ways in which the new policy is worse beyond chance."""
    from scipy.special import stdtrit

    played = Rollouts.joined(map(judge.play, players), axis=0)
    old, new = scores_of(played, judge.task.episode_steps)
    loss = Loss.between(old, new)
    errors = float(stdtrit(judge.episodes - 1, 0.975))
    ranks = np.where(played.diverged, -np.inf, played.returns)
    before, after = map(judge.returns, players)
    paired = PairedReturns(
        backend=judge.task.interface.backend,
        seed=judge.seed,
        old=old.returns.tolist(),
        new=new.returns.tolist(),
        old_mean=float(old.returns.mean()),
        new_mean=float(new.returns.mean()),
        change=0 - loss.mean,
        margin=errors * loss.error,
        better=int((ranks[1] > ranks[0]).sum()),
        worse=int((ranks[1] < ranks[0]).sum()),
        old_diverged=before.diverged,
        new_diverged=after.diverged,
        old_failed=before.ended_early - before.reached_goal,
        new_failed=after.ended_early - after.reached_goal,
        old_finished=before.reached_goal,
        new_finished=after.reached_goal,
    )
    reasons = []
    negligible = _NEGLIGIBLE * stake_of(paired.old_mean, before.idle_mean)
    if not judge.task.has_reward:
        negligible = max(_NOTICED, _SHRUNK * paired.old_mean)
    if loss.earns_less(0, errors) and loss.earns_less(negligible, 0):
        reasons.append(
            {
                "reward": f"its mean return is lower by {loss.mean:.1f}",
                "score": f"its mean score is lower by {loss.mean:.4g}",
                "margin": "it does worse on its tightest requirement",
            }[judge.task.objective]
        )
    if loss.fails_more():
        reasons.append(f"it fails in {after.failed} episodes, and the old one in {before.failed}")
    return paired, reasons


def requirement_changes(
    judge: Judge, players: Sequence[Player]
) -> tuple[list[RequirementChange], list[str]]:
    """Compare each requirement, and name those that the new policy misses more often."""
    task = judge.task
    played = Rollouts.joined(map(judge.play, players), axis=0)
    before, after = (judge.returns(player).requirements for player in players)
    changes = list(map(RequirementChange, before, after))
    topics = [
        f"misses the requirement {printable(requirement.name)}" for requirement in task.requirements
    ]
    reasons = _more_often(topics, ~met(task, played))
    is_specified = any(not requirement.implied for requirement in task.requirements)
    if is_specified and not reasons:  # a few more misses of each may add up
        topics = ["misses a requirement or fails"]
        reasons = _more_often(topics, ~passes(task, played)[..., None])
    return changes, reasons


def _more_often(topics: Sequence[str], happens: NDArray[np.bool_]) -> list[str]:
    """Name what the new policy does more often. `happens` is [policy, episode, topic]."""
    return [
        f"it {topic} in {new.sum()} episodes, and the old one in {old.sum()}"
        for topic, old, new in zip(topics, happens[0].T, happens[1].T, strict=True)
        if is_likelier(int((new & ~old).sum()), int((old & ~new).sum()))
    ]


def requirement_row(change: RequirementChange) -> tuple[str, str, str]:
    old, new = (
        f"met in {percent(compliance.pass_rate)}, worst {stated_value(compliance.worst)}"
        for compliance in (change.old, change.new)
    )
    return change.old.name, old, new


def loop_changes(judge: Judge, players: Sequence[Player]) -> LoopChanges:
    """Compare the linearised loops, if both policies are laws on a task file."""
    task = judge.task
    graphs = [player for player in players if isinstance(player, Graph)]
    if task.mujoco is None or len(graphs) < 2:
        return LoopChanges()
    with working("Linearising both loops"):
        before, after = (loops_of(task, graph) for graph in graphs)
    loops = before[0], after[0]
    names = list(MARGIN_UNITS) if any(loop.applies for loop in loops) else []
    return LoopChanges(
        [LoopMargin(name, *(float(getattr(loop, name)) for loop in loops)) for name in names],
        [
            (name.replace("_", " "), margin_text(loops[0], name), margin_text(loops[1], name))
            for name in names
        ],
        [
            RequirementChange(
                *(loop_compliance(rule, getattr(loop, rule.measure)) for loop in loops)
            )
            for rule in task.loop_requirements
        ],
        list(loop_losses(task, before, after, _SHRUNK)),
    )


def find_largest_difference(judge: Judge, players: Sequence[Player]) -> Witness:
    """Return the largest difference in the actions, on the readings that either policy visits.

    Each drives a few episodes, and the other is shown the same readings in the same order.
    """
    actors = [as_actor(player, judge.task) for player in players]
    actions = judge.task.interface.actions
    episodes = [
        episode for act in actors for episode in judge.engine.record(act, judge.seeds(_WATCHED))
    ]
    seen = as_table(episodes)
    lengths = np.array([len(episode.rewards) for episode in episodes])
    old, new = (guard(np, replay_actor(act, seen), actions) for act in actors)
    gaps = np.abs(new - old.astype(float)) * (np.arange(len(seen))[:, None] < lengths)[..., None]
    step, episode, k = at = np.unravel_index(gaps.argmax(), gaps.shape)
    largest, before, after = short_floats(np.array([gaps[at], old[at], new[at]]))
    return Witness(
        largest=largest,
        action=actions[k].name,
        old=before,
        new=after,
        observation=short_floats(seen[step, episode] + 0),
        driver=("old", "new")[episode // _WATCHED],
        step=int(step),
        mean=float(gaps.max(axis=2).sum() / lengths.sum()),
        steps=int(lengths.sum()),
    )


def margin_changes(judge: Judge, players: Sequence[Player]) -> list[MarginChange]:
    """Compare the short form of `stress`, wherever the old policy has a margin."""
    old, new = (judge.margins(player, _STRESSED, SHORT).margins for player in players)
    pairs = zip(old, new, strict=True)
    return [
        MarginChange(before, after, _has_shrunk(before, after, judge.task.interface.period or 0))
        for before, after in pairs
        if before.tried and (after.tried or after.at_corners)
    ]


def _has_shrunk(old: Margin, new: Margin, period: float) -> bool:
    assert old.tried is not None
    if new.note:
        return True
    normal, noticed = (0, period / 2) if old.condition == "delay" else (1, 0.1)
    for was, now, tried in zip((old.low, old.high), (new.low, new.high), old.tried, strict=True):
        room = abs((tried if was is None else was) - normal)
        if now is not None and room - abs(now - normal) > max(_SHRUNK * room, 0.999 * noticed):
            return True
    return False


def margin_row(change: MarginChange) -> tuple[str, str, str]:
    old, new = (
        "none" if margin.note else " to ".join(end_texts(margin))
        for margin in (change.old, change.new)
    )
    return printable(change.old.condition), old, new
