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

# The sample that shows what a value does.
_ROWS = 4000
_EPISODES = 32
_SWING = 0.05  # of an action's range, in one call


class Visits(NamedTuple):
    table: NDArray[np.float32]  # [step, episode, observation]
    live: NDArray[np.bool_]  # [step, episode]

    @classmethod
    def of(cls, episodes: Sequence[Trajectory]) -> "Visits":
        """Collect the calls of some episodes.

        An episode that diverged was absurd before that showed, so it counts only if all did.
        """
        sound = [episode for episode in episodes if not episode.diverged] or episodes
        table = np.nan_to_num(as_table(sound), posinf=0, neginf=0)
        return cls(
            table, np.arange(len(table))[:, None] < [len(episode.rewards) for episode in sound]
        )

    @property
    def rows(self) -> NDArray[np.float32]:
        return self.table[self.live]

    def sample(self) -> "Visits":
        """Sample some of its calls, at random, since even steps might keep time with a gait."""
        live = self.live[:, :_EPISODES]
        chosen = np.random.default_rng(0).random(live.shape) * live.sum() <= _ROWS
        return Visits(self.table[:, :_EPISODES], live & chosen)


@np.errstate(all="ignore")
def node_values(graph: Graph, visits: Visits, nodes: Sequence[int] | None = None) -> Floats:
    """Return the values of these nodes, or of all, as [live call, node].

    A value that is not finite becomes 0.
    """
    wanted = range(len(graph.nodes)) if nodes is None else nodes
    act = actor_of(Graph(graph.nodes, (*graph.outputs, *wanted)), visits.table.shape[-1])
    if has_memory(graph):
        values = np.vstack([act(rows)[live] for rows, live in zip(*visits, strict=True)])
    else:
        values = act(visits.rows)
    return np.asarray(np.nan_to_num(values[:, len(graph.outputs) :], posinf=0, neginf=0), float)


def mean_deviations(values: Floats) -> Floats:
    """Return the mean absolute deviation of each column, which a rare spike does not decide."""
    deviations = np.abs(values - values.mean(axis=0)).mean(axis=0)
    return np.where(np.ptp(values, axis=0) > 0, deviations, 0)


def reversals(episodes: Sequence[Trajectory], actions: Sequence[Signal]) -> list[float]:
    """Return each action's share of calls in which a large change undoes the last large one."""
    sent = [guard(np, episode.actions, actions).astype(float) for episode in episodes]
    bounds = np.array(list(map(bounds_of, actions)))
    reached = np.ptp(np.vstack(sent), axis=0)
    ranges = np.where(np.abs(bounds).max(axis=1) < UNBOUNDED, np.ptp(bounds, axis=1), reached)
    counts = np.zeros(len(actions))
    for series in sent:
        for k, changes in enumerate(np.diff(series, axis=0).T):
            counts[k] += np.count_nonzero(
                np.diff(changes[np.abs(changes) > _SWING * ranges[k]] > 0)
            )
    return [round(share, 3) for share in (counts / sum(map(len, sent))).tolist()]
