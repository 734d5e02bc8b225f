"""Two policies on the same episodes, and whether the new one is worse."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from gpcompile.compiler.codegen.evidence_text import end_texts
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import Margin
from gpcompile.compiler.text import printable, short_floats
from gpcompile.runtime.conditions.setup import SHORT
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.evaluation import Player, as_actor
from gpcompile.runtime.judging.comparison import Loss, scores_of, stake_of
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.trajectories import as_table, followed

_WATCHED, _STRESSED = 8, 16  # episodes
_NEGLIGIBLE = 0.01  # of the old policy's gain, or of its return if that is less
_SHRUNK = 0.5  # of a margin's distance from what is normal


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


def paired_returns(judge: Judge, players: Sequence[Player]) -> tuple[PairedReturns, list[str]]:
    """Compare the returns, and list the ways in which the new policy is worse beyond chance."""
    from scipy.special import stdtrit

    played = Rollouts.joined(map(judge.play, players), axis=0)
    old, new = scores_of(played, judge.task.episode_steps)
    loss, errors = Loss.between(old, new), float(stdtrit(judge.episodes - 1, 0.975))
    ranks = np.where(played.diverged, -np.inf, played.returns)
    before, after = map(judge.returns, players)
    found = PairedReturns(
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
    negligible = _NEGLIGIBLE * stake_of(found.old_mean, before.idle_mean)
    if loss.earns_less(0, errors) and loss.earns_less(negligible, 0):
        reasons.append(f"its mean return is lower by {loss.mean:.1f}")
    if loss.fails_more():
        reasons.append(f"it fails in {after.failed} episodes, and the old one in {before.failed}")
    return found, reasons


def visited_difference(judge: Judge, players: Sequence[Player]) -> Witness:
    """Each drives a few episodes, and the other is shown the same readings in the same order."""
    actors, actions = [as_actor(x, judge.task) for x in players], judge.task.interface.actions
    episodes = [x for act in actors for x in judge.engine.record(act, judge.seeds(_WATCHED))]
    seen, lengths = as_table(episodes), np.array([len(x.rewards) for x in episodes])
    old, new = (guard(np, followed(act, seen), actions) for act in actors)
    gaps = np.abs(new - old.astype(float)) * (np.arange(len(seen))[:, None] < lengths)[..., None]
    step, episode, k = at = np.unravel_index(gaps.argmax(), gaps.shape)
    largest, before, after = short_floats(np.array([gaps[at], old[at], new[at]]))
    where = short_floats(seen[step, episode] + 0), ("old", "new")[episode // _WATCHED], int(step)
    mean = float(gaps.max(axis=2).sum() / lengths.sum())
    return Witness(largest, actions[k].name, before, after, *where, mean, int(lengths.sum()))


def margin_changes(judge: Judge, players: Sequence[Player]) -> list[MarginChange]:
    """Compare the short form of `stress`, wherever the old policy has a margin."""
    old, new = (judge.margins(x, _STRESSED, SHORT).margins for x in players)
    pairs = zip(old, new, strict=True)
    return [
        MarginChange(a, b, _has_shrunk(a, b, judge.task.interface.period or 0))
        for a, b in pairs
        if a.tried and (b.tried or b.at_corners)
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
    old, new = ("none" if x.note else " to ".join(end_texts(x)) for x in (change.old, change.new))
    return printable(change.old.condition), old, new
