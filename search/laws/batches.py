"""Candidates as one batch. They differ only in constants, so lanes run them side by side."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.expansion import ensure_expanded
from gpcompile.compiler.ir.graph import WEIGHT, Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.bytecode import Programs, encode
from gpcompile.search.laws.model import bounded, template


class Batcher:
    """Keeps the instructions of the last models, since they change only between rounds."""

    def __init__(self, observations: int, whole: Callable[[Any], Graph] = template) -> None:
        """`whole` gives the policy for one of the `models`, with its weights as in `template`."""
        self.observations = observations
        self.whole = whole
        self.models: list[Any] = []
        self.graphs: list[Graph] = []

    def _lay_out(self, model: Any) -> Graph:
        is_known = model in self.models
        return (
            self.graphs[self.models.index(model)]
            if is_known
            else ensure_expanded(self.whole(model))
        )

    def programs(self, models: list[Any], weights: Sequence[Floats]) -> Programs:
        """Return a program for each candidate. Each model has an array [candidate, weight]."""
        if models != self.models:
            self.graphs = list(map(self._lay_out, models))
            self.models = models
            self.encoded = encode(self.graphs, self.observations)
            self.orders = list(map(_weight_numbers, self.graphs))
        count = len(weights[0])
        width = self.encoded.constants.shape[1]
        constants = self.encoded.constants[:, None].repeat(count, axis=1)
        for block, rows, order in zip(constants, weights, self.orders, strict=True):
            block[:, np.flatnonzero(order >= 0)] = bounded(rows[:, order[order >= 0]])
        return self.encoded._replace(
            entries=self.encoded.entries.repeat(count),
            constants=constants.reshape(len(models) * count, width),
        )


def _weight_numbers(graph: Graph) -> NDArray[np.intp]:
    """Return the weight's number for each of the graph's constants, or -1 for a fixed one."""
    leaves = (x for x in graph.nodes if x.op in ("const", WEIGHT))
    return np.array([x.value if x.op == WEIGHT else -1 for x in leaves], int)
