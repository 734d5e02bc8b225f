"""A policy and its variants on a task, all from the same starts."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from gpcompile.compiler.ir.graph import Graph, Node, inputs_read, prune
from gpcompile.compiler.policy.interface import names_of
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.bytecode import actor_of, encode
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.judging.comparison import Loss, Scores, scores_of
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Seeds, Trajectory
from gpcompile.runtime.transfer import adapter_for, wiring
from gpcompile.runtime.visits import Visits

_MOST_RECORDED = 600_000  # steps


class Ablation:
    """Graphs and visits are in the policy's own order of signals, whatever the task's is."""

    def __init__(self, task: Task, engine: Engine, policy: Policy) -> None:
        self.task = task
        self.engine = engine
        self.interface = policy.interface
        self.graph = graph_of(policy)
        self.steps = 0  # that have been simulated
        self.used = inputs_read(self.graph)
        self.size = len(task.interface.observations)
        self.adapted = adapter_for(self.interface, self.used, task)
        places = {name: k for k, name in enumerate(names_of(task.interface.observations))}
        wired = wiring(self.interface, self.used, task.interface).observations
        self.columns = [
            places.get(signal.name) if place is None else place
            for signal, place in zip(self.interface.observations, wired, strict=True)
        ]
        self.player = self.adapted(self.graph)
        self._scores: dict[tuple[Graph, int], Scores] = {}  # by the graph and the first seed

    def record(self, seeds: Seeds) -> tuple[list[Trajectory], Visits]:
        """Record the policy from as many of the seeds as memory allows."""
        most = max(2, _MOST_RECORDED // self.engine.episode_steps)
        episodes = self.engine.record(actor_of(self.player, self.size), seeds[:most])
        return episodes, self.visits_of(episodes)

    def visits_of(self, episodes: Sequence[Trajectory]) -> Visits:
        """Put the readings in the policy's order. An observation that the task lacks is 0."""
        table, live = Visits.of(episodes)
        known = np.array([k is not None for k in self.columns])
        return Visits(table[..., [k or 0 for k in self.columns]] * known, live)

    def scores(self, graphs: Sequence[Graph], seeds: Seeds) -> list[Scores]:
        """Play the graphs, but for the episodes of this series of seeds that each has had."""
        series = int(seeds[0])
        steps = self.engine.episode_steps
        waiting = defaultdict(list)  # by the number of episodes that they have had
        for graph in dict.fromkeys(graphs):
            known = self._scores.get((graph, series))
            if (done := len(known.returns) if known else 0) < len(seeds):
                waiting[done].append(graph)
        for done, batch in waiting.items():
            programs = encode(list(map(self.adapted, batch)), self.size)
            played = self.engine.run(programs, seeds[done:], steps)
            self.steps += int(played.lengths.sum())
            for graph, more in zip(batch, scores_of(played, steps), strict=True):
                key = graph, series
                self._scores[key] = self._scores[key].followed_by(more) if done else more
        return [self._scores[graph, series].first(len(seeds)) for graph in graphs]

    def losses(
        self,
        first: Graph,
        variants: Sequence[Graph],
        seeds: Seeds,
        count: int,
        room: float,
        is_in_doubt: Callable[[Loss], bool],
    ) -> list[Loss]:
        """Measure what each variant loses against `first`, by the one sequential test.

        Each plays `count` episodes. Those in doubt get twice as many, and again, while there are
        seeds, and `room` for so many episodes in all.
        """
        losses: dict[int, Loss] = {}
        doubtful = list(range(len(variants)))
        done = 0
        while doubtful and done < len(seeds):
            total = min(2 * done or count, len(seeds))
            room -= (total - done) * (len(doubtful) + 1)
            if room < 0 and done:
                break
            reference, *played = self.scores(
                [first, *(variants[k] for k in doubtful)], seeds[:total]
            )
            for k, scores in zip(doubtful, played, strict=True):
                losses[k] = Loss.between(reference, scores)
            doubtful = [k for k in doubtful if is_in_doubt(losses[k])]
            done = total
        return list(losses.values())


def with_stuck(graph: Graph, stuck: int | None, value: float = 0) -> Graph:
    """Return the graph with an observation stuck at a value.

    Each is read through a gain and an offset, so all variants of a graph share their instructions.
    """
    nodes = list(graph.nodes)
    for k, node in enumerate(graph.nodes):
        if node.op == "input":
            gain, offset = (0.0, value) if node.value == stuck else (1.0, 0.0)
            n = len(nodes)
            nodes += [node, Node("const", (), gain), Node("mul", (n, n + 1))]
            nodes.append(Node("const", (), offset))
            nodes[k] = Node("add", (n + 2, n + 3))
    return prune(nodes, graph.outputs)[0]
