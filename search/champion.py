"""Choosing what a run delivers. Training scores are lucky, so none of them counts here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.ir.graph import Graph, count_operations
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import Stream, fresh_episodes, gather_evidence
from gpcompile.runtime.tasks import is_gymnasium
from gpcompile.search.evolution.ask_tell import floored, shaped
from gpcompile.search.evolution.settings import Settings
from gpcompile.search.pareto import front_of

_NEGLIGIBLE = 0.002  # a share of the return that is not worth one operation more


class Choice(NamedTuple):
    champion: Policy
    front: list[Policy]  # smallest first, and the champion last


def choose(engine: Engine, contenders: Sequence[Policy], settings: Settings) -> Choice:
    """Choose on one set of fresh episodes, and measure the evidence on another."""
    limit = np.inf if settings.max_operations is None else settings.max_operations
    distinct: dict[Graph, Policy] = {}
    for policy in contenders:
        if count_operations(graph := graph_of(policy)) <= limit:
            distinct.setdefault(graph, policy)
    graphs, count = list(distinct), settings.fresh_episodes
    means = fresh_means(engine, graphs, count, settings.seed)
    front = front_of(means, [count_operations(graph) for graph in graphs])
    good_enough = means.max() - _NEGLIGIBLE * abs(means.max())
    champion = next(k for k in front if means[k] >= good_enough)
    chosen = [k for k in front if means[k] <= means[champion]]
    evidence, _ = gather_evidence(engine, [graphs[k] for k in chosen], count, settings.seed)
    policies = [
        replace(distinct[graphs[k]], evidence=x) for k, x in zip(chosen, evidence, strict=True)
    ]
    # The second set of episodes may show a smaller policy's place on the front to have been luck.
    kept = front_of([x.mean for x in evidence], range(len(chosen)))
    return Choice(policies[-1], [policies[k] for k in sorted({*kept, len(chosen) - 1})])


def fresh_means(engine: Engine, graphs: Sequence[Graph], episodes: int, seed: int) -> Floats:
    """For choosing among contenders. One that always diverges is below all others."""
    rollouts = fresh_episodes(engine, graphs, episodes, seed, Stream.CHOOSING)
    if rollouts.diverged.all():
        raise diverged_error(str(engine.interface.task))
    means = floored(shaped(rollouts, 0, 1)).mean(axis=1)
    return np.where(rollouts.diverged.all(axis=1), -np.inf, means)


def diverged_error(task: str) -> CheckError:
    advice = "" if is_gymnasium(task) else " Try another backend."
    return CheckError(
        f"every episode of {task} diverged: its state became NaN or physically absurd.{advice}"
    )
