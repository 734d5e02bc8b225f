"""Two policies on the same episodes, and whether the new one is worse."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from gpcompile.compiler.codegen.evidence_text import end_texts
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import Margin
from gpcompile.compiler.text import printable, short_floats
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import (
    Player,
    Stream,
    as_actor,
    comparable_returns,
    fresh_episodes,
    fresh_seeds,
)
from gpcompile.runtime.stress import SHORT, find_margins
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import as_table, followed

_WATCHED, _STRESSED = 8, 16  # episodes
_NEGLIGIBLE = 0.01  # of the old return
_SIGNIFICANT = 0.05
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


def paired_returns(
    task: Task, engine: Engine, players: Sequence[Player], episodes: int, seed: int
) -> tuple[PairedReturns, list[str]]:
    """Also gives the ways in which the new one is worse, beyond chance."""
    from scipy.special import bdtr, stdtrit

    played = fresh_episodes(engine, players, episodes, seed, Stream.REPORTING)
    before, after = comparable_returns(played)
    changes, ranks = after - before, np.where(played.diverged, -np.inf, played.returns)
    early = played.ended & (played.lengths < task.episode_steps)
    failed = early & ~played.succeeded
    counts = (x.sum(axis=1).tolist() for x in (played.diverged, failed, early & played.succeeded))
    found = PairedReturns(
        task.interface.backend,
        seed,
        before.tolist(),
        after.tolist(),
        float(before.mean()),
        float(after.mean()),
        float(changes.mean()),
        float(stdtrit(episodes - 1, 0.975) * changes.std(ddof=1) / math.sqrt(episodes)),
        int((ranks[1] > ranks[0]).sum()),
        int((ranks[1] < ranks[0]).sum()),
        *(count for pair in counts for count in pair),
    )
    reasons = []
    if found.change < -max(found.margin, _NEGLIGIBLE * abs(found.old_mean)):
        reasons.append(f"its mean return is lower by {-found.change:.1f}")
    # McNemar's exact test, on the starts from which only one of them fails.
    old, new = failed | played.diverged
    if (old != new).any() and bdtr((old & ~new).sum(), (old != new).sum(), 0.5) < _SIGNIFICANT:
        reasons.append(f"it fails in {new.sum()} episodes, and the old one in {old.sum()}")
    return found, reasons


def visited_difference(task: Task, engine: Engine, players: Sequence[Player], seed: int) -> Witness:
    """Each drives a few episodes, and the other is shown the same readings in the same order."""
    actors, actions = [as_actor(x, task) for x in players], task.interface.actions
    seeds = fresh_seeds(_WATCHED, seed, Stream.REPORTING)
    episodes = [x for act in actors for x in engine.record(act, seeds)]
    seen, lengths = as_table(episodes), np.array([len(x.rewards) for x in episodes])
    old, new = (guard(np, followed(act, seen), actions) for act in actors)
    gaps = np.abs(new - old.astype(float)) * (np.arange(len(seen))[:, None] < lengths)[..., None]
    step, episode, k = at = np.unravel_index(gaps.argmax(), gaps.shape)
    largest, before, after = short_floats(np.array([gaps[at], old[at], new[at]]))
    where = short_floats(seen[step, episode] + 0), ("old", "new")[episode // _WATCHED], int(step)
    mean = float(gaps.max(axis=2).sum() / lengths.sum())
    return Witness(largest, actions[k].name, before, after, *where, mean, int(lengths.sum()))


def margin_changes(
    task: Task, engine: Engine, players: Sequence[Player], seed: int
) -> list[MarginChange]:
    """Of the short form of `stress`, wherever both have a margin."""
    old, new = (find_margins(task, engine, x, _STRESSED, seed, SHORT).margins for x in players)
    pairs = zip(old, new, strict=True)
    return [
        MarginChange(a, b, _has_shrunk(a, b, task.interface.period or 0))
        for a, b in pairs
        if a.tried and b.tried
    ]


def _has_shrunk(old: Margin, new: Margin, period: float) -> bool:
    assert old.tried is not None
    normal, noticed = (0, period / 2) if old.condition == "delay" else (1, 0.1)
    for was, now, tried in zip((old.low, old.high), (new.low, new.high), old.tried, strict=True):
        room = abs((tried if was is None else was) - normal)
        if now is not None and room - abs(now - normal) > max(_SHRUNK * room, 0.999 * noticed):
            return True
    return False


def margin_row(change: MarginChange) -> tuple[str, str, str]:
    old, new = (" to ".join(end_texts(x)) for x in (change.old, change.new))
    return printable(change.old.condition), old, new
