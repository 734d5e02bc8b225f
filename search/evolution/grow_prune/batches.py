"""Candidates as one trial. They differ only in constants, so lanes run them side by side."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.expansion import expanded
from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.evaluation import draw_seeds
from gpcompile.search.evolution.ask_tell import Trial
from gpcompile.search.evolution.grow_prune.model import Model, bounded, size_of, template

GROUP = 16  # candidates that share a start, and are ranked by how they differ on it


class Batcher:
    """Keeps the instructions of the last models, since they change only between rounds."""

    def __init__(self, observations: int, whole: Callable[[Model], Graph] = template) -> None:
        """`whole` gives the policy around a model, with its weights as in `template`."""
        self.observations, self.whole = observations, whole
        self.models: list[Model] = []

    def trial(
        self,
        models: list[Model],
        weights: Sequence[Floats],
        rng: np.random.Generator,
        steps: int,
        episodes: int = 1,
    ) -> Trial:
        """`weights` has one array [candidate, weight] for each model."""
        if models != self.models:
            self.sizes = list(map(size_of, models))
            graphs = [expanded(self.whole(model)) for model in models]
            self.models, self.programs = models, encode(graphs, self.observations)
            self.orders = list(map(_weight_numbers, graphs))
        count, width = len(weights[0]), self.programs.constants.shape[1]
        constants = self.programs.constants[:, None].repeat(count, axis=1)
        for block, own, order in zip(constants, weights, self.orders, strict=True):
            block[:, np.flatnonzero(order >= 0)] = bounded(own[:, order[order >= 0]])
        programs = self.programs._replace(
            entries=self.programs.entries.repeat(count),
            constants=constants.reshape(len(models) * count, width),
        )
        starts = draw_seeds(rng, -(-count // GROUP) * episodes).reshape(-1, episodes)
        seeds = np.tile(starts.repeat(GROUP, axis=0)[:count], (len(models), 1))
        return Trial(programs, lambda k: self.sizes[k // count], seeds, steps)


def _weight_numbers(graph: Graph) -> NDArray[np.intp]:
    """For each of its constants; -1 for one that is no weight."""
    leaves = (x for x in graph.nodes if x.op in ("const", "weight"))
    return np.array([x.value if x.op == "weight" else -1 for x in leaves], int)


def relative(scores: Floats) -> Floats:
    """Each score less the mean of those from the same start."""
    valid, groups = np.isfinite(scores), np.arange(len(scores)) // GROUP
    means = np.bincount(groups, np.where(valid, scores, 0)) / np.bincount(groups, valid).clip(1)
    return np.asarray(scores - means[groups])
