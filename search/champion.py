"""Choosing what a run delivers. Training scores are lucky, so none of them counts here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.evaluation import (
    Player,
    Stream,
    comparable_returns,
    fresh_episodes,
    idle_graph,
    roughness,
)
from gpcompile.runtime.stress import SHORT, find_margins
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.transfer import graph_for
from gpcompile.search.method import RunSettings
from gpcompile.search.pareto import front_of
from gpcompile.search.second_opinion import checked_evidence

_NEGLIGIBLE = 0.002  # of the lead over doing nothing: not worth one operation more
_CHOOSING, _MOST_EPISODES = 0.04, 2000  # a share of the steps of the search


class Choice(NamedTuple):
    champion: Policy
    front: list[Policy]  # smallest first, and the champion last


def choose(
    task: Task,
    engine: Engine,
    contenders: Sequence[Policy],
    settings: RunSettings,
    threads: int | None = None,
    spent: int = 0,
    polish: Callable[[Policy], Policy] = lambda policy: policy,
) -> Choice:
    """Choose on one set of fresh episodes, and measure the evidence on another.

    A search that has `spent` many steps can afford more episodes, which show smaller differences.
    `polish` edits the champion, before its evidence is measured.
    """
    distinct = {graph_of(policy): policy for policy in reversed(contenders)}
    graphs, idle = list(distinct)[::-1], idle_graph(task.interface)
    affordable = min(int(_CHOOSING * spent) // (len(graphs) * task.episode_steps), _MOST_EPISODES)
    choosing = replace(settings, fresh_episodes=max(settings.fresh_episodes, affordable))
    played = _fresh(task, engine, [*graphs, idle], choosing)
    means, returns = _means(played), comparable_returns(played)
    means, idle_mean = means[:-1], means[-1] if np.isfinite(means[-1]) else means.max()
    if not np.isfinite(means.max()):
        raise diverged_error(task)
    sizes, rough = list(map(count_operations, graphs)), roughness(played, task.interface.actions)
    # The one-standard-error rule, on differences from the same starts.
    errors = (returns[:-1] - returns[means.argmax()]).std(axis=1) / np.sqrt(returns.shape[1])
    alike = means >= means.max() - np.maximum(errors, _NEGLIGIBLE * abs(means.max() - idle_mean))
    # Rare falls widen the error, which must not be what lets a policy pass.
    falls = ((played.ended & ~played.succeeded) | played.diverged).sum(axis=1)[:-1]
    alike &= falls <= falls[means.argmax()]
    champion = min(np.flatnonzero(alike), key=lambda k: (sizes[k], rough[k].mean()))
    best = polish(distinct[graphs[champion]])
    size = count_operations(graph_of(best))
    chosen = [*(distinct[graphs[k]] for k in front_of(means, sizes) if sizes[k] < size), best]
    evidence = checked_evidence(task, engine, list(map(graph_of, chosen)), settings, threads)
    policies = [replace(policy, evidence=x) for policy, x in zip(chosen, evidence, strict=True)]
    # The second set of episodes may show a smaller policy's place on the front to have been luck.
    kept = front_of([x.mean for x in evidence], range(len(chosen)))
    return Choice(policies[-1], [policies[k] for k in sorted({*kept, len(chosen) - 1})])


def fresh_means(
    task: Task, engine: Engine, players: Sequence[Player], settings: RunSettings
) -> Floats:
    """For choosing among contenders. One that always diverges is below all others."""
    return _means(_fresh(task, engine, players, settings))


def _fresh(
    task: Task, engine: Engine, players: Sequence[Player], settings: RunSettings
) -> Rollouts:
    played = fresh_episodes(
        engine, players, settings.fresh_episodes, settings.seed, Stream.CHOOSING
    )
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


def with_margins(
    task: Task, engine: Engine, champion: Policy, settings: RunSettings, threads: int | None
) -> Policy:
    """The short form of `stress`, for a task on a model."""
    if task.varying is None or task.environment or champion.evidence is None:
        return champion
    if champion.evidence.engine != engine.name:  # MuJoCo has overruled it
        engine = open_engine(task, champion.evidence.engine, width=32, threads=threads)
    # MuJoCo's own engine is slow, so there it is shorter still.
    episodes, kinds = (8, SHORT[:2]) if engine.name == "mujoco" else (16, SHORT)
    episodes = max(2, min(episodes, settings.fresh_episodes))
    found = find_margins(
        task, engine, graph_for(champion, task), episodes, settings.seed, kinds, threads
    )
    margins = tuple(margin for margin in found.margins if not margin.note)
    return replace(champion, evidence=replace(champion.evidence, margins=margins))
