"""Choosing what a run delivers. Training scores are lucky, so none of them counts here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.ir.graph import Graph, count_operations, has_memory
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.log import notify, working
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.evaluation import (
    Player,
    Stream,
    comparable_returns,
    fresh_episodes,
    roughness,
)
from gpcompile.runtime.judging.comparison import Loss, scores_of
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.method import RunSettings
from gpcompile.search.pareto import front_of

_NEGLIGIBLE = 0.002  # of the gain over the zero-action baseline: not worth one operation more
_CHOOSING, _MOST_EPISODES = 0.04, 2000  # a share of the steps of the search
_LONG_RUNS = 6  # after so many laws have failed theirs, only those without integrators are tried


class Choice(NamedTuple):
    champion: Policy
    smaller: list[Policy]  # the rest of the Pareto front, smallest first


@working("Choosing the champion")
def choose_champion(judge: Judge, contenders: Sequence[Policy], spent: int = 0) -> Choice:
    """Choose on episodes that the evidence does not use.

    A search that has `spent` many steps can afford more episodes, which show smaller differences.
    """
    distinct = {graph_of(policy): policy for policy in reversed(contenders)}
    graphs, steps = list(distinct)[::-1], judge.task.episode_steps
    least = judge.affordable(judge.episodes, np.inf if judge.is_fast else 0.15 / len(graphs), 16)
    count = max(least, min(int(_CHOOSING * spent) // (len(graphs) * steps), _MOST_EPISODES))
    played = _fresh(judge.task, judge.engine, [*graphs, judge.idle], count, judge.seed)
    means = _means(played)[:-1]
    if not np.isfinite(means.max()):
        raise diverged_error(judge.task)
    champion, rejected = _first_that_lasts(judge, graphs, _ranked(judge, graphs, played))
    if rejected and champion != rejected[0]:
        notify(
            "Note: the law that scored best gets worse after its episode's end, so the next best "
            "that does not is the champion."
        )
    sizes = list(map(count_operations, graphs))
    smaller = [k for k in front_of(means, sizes) if sizes[k] < sizes[champion]]
    front = [distinct[graphs[k]] for k in smaller if k not in rejected]
    return Choice(distinct[graphs[champion]], front)


def _ranked(judge: Judge, graphs: Sequence[Graph], played: Rollouts) -> Iterator[int]:
    """Yield the smallest and smoothest of those that are as good as the best, and so on."""
    means, scores = _means(played), scores_of(played, judge.task.episode_steps)
    rough = roughness(played, judge.task.interface.actions).mean(axis=1)
    left = [k for k in range(len(graphs)) if np.isfinite(means[k])]
    while left:
        best = max(left, key=means.__getitem__)
        gain = abs(means[best] - means[-1]) if np.isfinite(means[-1]) else 0
        losses = {k: Loss.between(scores[best], scores[k]) for k in left}
        # The one-standard-error rule.
        alike = [k for k, x in losses.items() if x.is_no_worse(max(x.error, _NEGLIGIBLE * gain), 0)]
        yield (chosen := min(alike, key=lambda k: (count_operations(graphs[k]), rough[k])))
        left.remove(chosen)


def _first_that_lasts(
    judge: Judge, graphs: Sequence[Graph], ranking: Iterator[int]
) -> tuple[int, list[int]]:
    """Return the best law that passes the long run, and those that were rejected for failing it.

    A law that declines without drifting may do so because of the task, so it gives way only to
    one that earns more in the end. If none passes, the best is returned all the same.
    """
    rejected: list[int] = []
    declining: dict[int, float] = {}  # the late return of each
    for k in ranking:
        if len(rejected) >= _LONG_RUNS and _integrates(graphs[k]):
            continue
        run = judge.long_run(graphs[k], always=bool(declining))
        if run is None or (run.passed and run.late > max(declining.values(), default=-np.inf)):
            return k, rejected
        if run.passed or not has_memory(graphs[k]) or len(rejected) == 2 * _LONG_RUNS:
            break
        rejected.append(k)
        declining |= {} if run.drifts else {k: run.late}
    return next(iter(declining or rejected)), rejected


def _integrates(graph: Graph) -> bool:
    return any(node.op in ("integral", "prev", "prev_action") for node in graph.nodes)


def fresh_means(
    task: Task, engine: Engine, players: Sequence[Player], settings: RunSettings
) -> Floats:
    """For choosing among contenders. One that always diverges is below all others."""
    return _means(_fresh(task, engine, players, settings.fresh_episodes, settings.seed))


def _fresh(
    task: Task, engine: Engine, players: Sequence[Player], episodes: int, seed: int
) -> Rollouts:
    played = fresh_episodes(engine, players, episodes, seed, Stream.CHOOSING)
    if played.diverged.all():
        raise diverged_error(task)
    return played


def _means(played: Rollouts) -> Floats:
    return np.where(played.diverged.all(axis=1), -np.inf, comparable_returns(played).mean(axis=1))


def diverged_error(task: Task) -> CheckError:
    advice = " Try another backend." if len(task.periods) > 1 else ""
    return CheckError(
        f"every episode of {task.name} diverged: its state became NaN or physically absurd.{advice}"
    )
