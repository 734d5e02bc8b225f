"""A policy and its variants on a task, all from the same starts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.graph import Graph, Node, inputs_read, prune
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import names_of
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.bytecode import actor_of, encode
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Seeds, Trajectory
from gpcompile.runtime.transfer import adapter_for, wiring
from gpcompile.runtime.visits import Visits

_MOST_RECORDED = 600_000  # steps


class Loss(NamedTuple):
    """Of the mean return, with its standard error."""

    mean: float
    error: float

    @classmethod
    def between(cls, before: Floats, after: Floats) -> "Loss":
        gaps = before - after
        return cls(float(gaps.mean()), float(gaps.std(ddof=1) / np.sqrt(len(gaps))))


class Ablation:
    """Graphs and visits are in the policy's own order of signals, whatever the task's is."""

    def __init__(self, task: Task, engine: Engine, policy: Policy) -> None:
        self.task, self.engine, self.interface = task, engine, policy.interface
        self.graph, self.steps = graph_of(policy), 0  # that have been simulated
        self.used, self.size = inputs_read(self.graph), len(task.interface.observations)
        self.adapted = adapter_for(self.interface, self.used, task)
        places = {name: k for k, name in enumerate(names_of(task.interface.observations))}
        wired = wiring(self.interface, self.used, task.interface).observations
        self.columns = [
            places.get(signal.name) if place is None else place
            for signal, place in zip(self.interface.observations, wired, strict=True)
        ]

    @property
    def is_fast(self) -> bool:
        """Whether the physics is compiled, and not stepped from Python."""
        return self.engine.name in ("native", "cuda")

    def record(self, seeds: Seeds) -> tuple[list[Trajectory], Visits]:
        """From as many of the seeds as memory allows. An observation that the task lacks is 0."""
        act = actor_of(self.adapted(self.graph), self.size)
        most = max(2, _MOST_RECORDED // self.engine.episode_steps)
        episodes = self.engine.record(act, seeds[:most])
        table, live = Visits.of(episodes)
        known = np.array([k is not None for k in self.columns])
        return episodes, Visits(table[..., [k or 0 for k in self.columns]] * known, live)

    def returns(self, graphs: Sequence[Graph], seeds: Seeds, worst: float = np.inf) -> Floats:
        """[graph, episode]. One that diverges gets the worst of all, and at most `worst`."""
        programs = encode(list(map(self.adapted, graphs)), self.size)
        played = self.engine.run(programs, seeds, self.engine.episode_steps)
        self.steps += int(played.lengths.sum())
        return np.where(played.diverged, min(played.returns.min(), worst), played.returns)

    def losses(
        self,
        first: Graph,
        variants: Sequence[Graph],
        seeds: Seeds,
        count: int,
        room: int,
        is_in_doubt: Callable[[Loss], bool],
    ) -> list[Loss]:
        """What each variant loses, in `count` episodes at first.

        Those in doubt get twice as many, and again, while there is `room` for so many in all.
        """
        graphs, losses, done = [*variants, first], list[Loss](), 0
        returns, doubtful = [np.zeros(0)] * len(graphs), list(range(len(variants)))
        while doubtful and len(more := seeds[done : 2 * done or count]):
            if (room := room - len(more) * (len(doubtful) + 1)) < 0 and done:
                break
            played = self.returns([graphs[k] for k in (*doubtful, -1)], more)
            for k, own in zip((*doubtful, -1), played, strict=True):
                returns[k] = np.append(returns[k], own)
            losses = [Loss.between(returns[-1][: len(x)], x) for x in returns[:-1]]
            doubtful, done = [k for k in doubtful if is_in_doubt(losses[k])], done + len(more)
        return losses


def with_stuck(graph: Graph, stuck: int | None, value: float = 0) -> Graph:
    """With an observation stuck at a value.

    Each is read through a gain and an offset, so all variants of a graph share their instructions.
    """
    nodes = list(graph.nodes)
    for k, node in enumerate(graph.nodes):
        if node.op == "input":
            (gain, offset), n = (0.0, value) if node.value == stuck else (1.0, 0.0), len(nodes)
            nodes += [node, Node("const", (), gain), Node("mul", (n, n + 1))]
            nodes.append(Node("const", (), offset))
            nodes[k] = Node("add", (n + 2, n + 3))
    return prune(nodes, graph.outputs)[0]
