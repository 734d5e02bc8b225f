"""What a policy saw and computed along recorded episodes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph, has_memory
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import UNBOUNDED
from gpcompile.compiler.policy.interface import Signal, bounds_of, guard
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.trajectories import Trajectory, as_table

_ROWS, _EPISODES = 4000, 32  # that show what a value does
_SWING = 0.05  # of an action's range, in one call


class Visits(NamedTuple):
    table: NDArray[np.float32]  # [step, episode, observation]
    live: NDArray[np.bool_]  # [step, episode]

    @classmethod
    def of(cls, episodes: Sequence[Trajectory]) -> "Visits":
        """An episode that diverged was absurd before that showed, so it counts only if all did."""
        sound = [x for x in episodes if not x.diverged] or episodes
        table = np.nan_to_num(as_table(sound), posinf=0, neginf=0)
        return cls(table, np.arange(len(table))[:, None] < [len(x.rewards) for x in sound])

    @property
    def rows(self) -> NDArray[np.float32]:
        return self.table[self.live]

    def sampled(self) -> "Visits":
        """Some of its calls, at random, since even steps might keep time with a gait."""
        live = self.live[:, :_EPISODES]
        chosen = np.random.default_rng(0).random(live.shape) * live.sum() <= _ROWS
        return Visits(self.table[:, :_EPISODES], live & chosen)


@np.errstate(all="ignore")
def node_values(graph: Graph, visits: Visits, nodes: Sequence[int] | None = None) -> Floats:
    """[live call, node], for these or for all. What is not finite counts as 0."""
    wanted = range(len(graph.nodes)) if nodes is None else nodes
    act = actor_of(Graph(graph.nodes, (*graph.outputs, *wanted)), visits.table.shape[-1])
    if has_memory(graph):
        values = np.vstack([act(rows)[live] for rows, live in zip(*visits, strict=True)])
    else:
        values = act(visits.rows)
    return np.asarray(np.nan_to_num(values[:, len(graph.outputs) :], posinf=0, neginf=0), float)


def spreads_of(values: Floats) -> Floats:
    """The mean absolute deviation of each column, which a rare spike does not decide."""
    spreads = np.abs(values - values.mean(axis=0)).mean(axis=0)
    return np.where(np.ptp(values, axis=0) > 0, spreads, 0)


def reversals(episodes: Sequence[Trajectory], actions: Sequence[Signal]) -> list[float]:
    """For each action, the share of calls in which a large change undoes the last large one."""
    sent = [guard(np, x.actions, actions).astype(float) for x in episodes]
    bounds, reached = np.array(list(map(bounds_of, actions))), np.ptp(np.vstack(sent), axis=0)
    ranges = np.where(np.abs(bounds).max(axis=1) < UNBOUNDED, np.ptp(bounds, axis=1), reached)
    counts = np.zeros(len(actions))
    for own in sent:
        for k, changes in enumerate(np.diff(own, axis=0).T):
            counts[k] += np.count_nonzero(
                np.diff(changes[np.abs(changes) > _SWING * ranges[k]] > 0)
            )
    return [round(x, 3) for x in (counts / sum(map(len, sent))).tolist()]
