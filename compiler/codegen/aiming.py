"""Observations at which a mutant shows. At random ones, a tanh is mostly saturated and a
comparison far from its threshold, which hides all that comes before them.

The same graph gives the same observations on every machine: NumPy's RandomState never changes,
and each step is rounded to a few digits.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.evaluation import evaluate
from gpcompile.compiler.ir.graph import Graph, inputs_read
from gpcompile.compiler.ir.intervals import Floats

_SCALES = (1, 0.1, 1, 3, 0.01, 1, 10, 0.3, 1, 100, 1, 0.001, 1, 3, 1000, 0.3)
_SWITCHES = ("tanh", "lt", "gt", "le", "ge", "min", "max")
_MOST_AIMS = 8
_NEWTON_STEPS = 4
_DIGITS = 4
_PROBE = 0.02  # of a case's scale, for finite differences


class Region(NamedTuple):
    """Observations within a few `widths` (n) of any of the `centres` (k, n)."""

    centres: Floats
    widths: Floats


class Aimer:
    def __init__(self, graph: Graph, region: Region) -> None:
        self.graph = graph
        self.region = region
        self.rng = np.random.RandomState(0)
        self.used = np.isin(np.arange(len(region.widths)), inputs_read(graph))
        self.switches = [k for k, node in enumerate(graph.nodes) if node.op in _SWITCHES]
        self.readers: list[list[int]] = [[] for _ in graph.nodes]
        for k, node in enumerate(graph.nodes):
            for arg in node.args:
                self.readers[arg].append(k)

    def cases(self, sites: Sequence[int], count: int) -> NDArray[np.float32]:
        """Draw observations that are each aimed at one of the `sites`, except for a quarter."""
        rng = self.rng
        (centres, widths) = self.region
        spans = np.resize(_SCALES, (count, 1)) * widths * self.used
        near = centres[rng.randint(len(centres), size=count)] * self.used
        table = _rounded(near + spans * rng.uniform(-1, 1, near.shape))
        free = rng.random_sample(count) < 0.25
        table[free[:, None] & (rng.random_sample(table.shape) < 0.2)] = 0  # for the guards
        aims = [[] if x else self._switches_after(sites[rng.randint(len(sites))]) for x in free]
        misses = rng.choice([-1, 1], (count, _MOST_AIMS)) * rng.uniform(0.1, 1, (count, _MOST_AIMS))
        for _ in range(_NEWTON_STEPS if any(aims) else 0):
            table = self._newton_step(table, spans, aims, misses)
        return table

    def _switches_after(self, node: int) -> list[int]:
        """Choose the switches on one path to an action, and perhaps some others as well."""
        path = [node]
        while readers := self.readers[path[-1]]:
            path.append(readers[self.rng.randint(len(readers))])
        aims = [k for k in path if self.graph.nodes[k].op in _SWITCHES]
        if self.rng.random_sample() < 0.5:
            aims += [k for k in self.graph.outputs if self.graph.nodes[k].op == "tanh"]
        elif self.switches and self.rng.random_sample() < 0.5:
            aims.append(self.switches[self.rng.randint(len(self.switches))])
        return list(dict.fromkeys(aims))[:_MOST_AIMS]

    def _newton_step(
        self, table: NDArray[np.float32], spans: Floats, aims: list[list[int]], misses: Floats
    ) -> NDArray[np.float32]:
        """Take a Gauss-Newton step in a few random directions, at the cost of a few cases."""
        moves = (
            _PROBE
            * spans[:, None]
            * self.rng.uniform(-1, 1, (len(table), _MOST_AIMS + 2, len(self.used)))
        )
        points = np.concatenate([table[:, None], table[:, None] + moves], axis=1, dtype=np.float32)
        values = evaluate(self.graph, np.moveaxis(points, -1, 0))
        residuals = np.zeros((len(table), _MOST_AIMS, points.shape[1]))
        for row, switches in enumerate(aims):
            for place, k in enumerate(switches):
                sides = [
                    values[arg][row] if np.ndim(values[arg]) else values[arg]
                    for arg in self.graph.nodes[k].args
                ]
                residuals[row, place] = _residual(sides, misses[row, place])
        slopes = residuals[..., 1:] - residuals[..., :1]
        sizes = np.linalg.norm(slopes, axis=-1, keepdims=True)
        slopes, gaps = (
            np.nan_to_num(x / sizes, posinf=0, neginf=0) for x in (slopes, residuals[..., :1])
        )
        normal = slopes @ slopes.transpose(0, 2, 1) + 1e-4 * np.eye(_MOST_AIMS)
        steps = np.linalg.solve(normal, gaps).transpose(0, 2, 1) @ slopes @ moves
        moved = _rounded(table - steps[:, 0])
        return np.where((np.abs(moved) < 1e9).all(axis=1, keepdims=True), moved, table)


def _residual(operands: list[NDArray[np.float32]], miss: float) -> Floats:
    """Return a value that is 0 where a tanh is steep, or two operands are a little apart."""
    if len(operands) == 1:
        return np.asarray(operands[0] - 0.8 * miss, float)
    size = min(abs(float(np.ravel(operands[1])[0])), 1) or 1
    return np.asarray(operands[0] - operands[1] - 0.08 * miss**3 * size, float)


def _rounded(table: Floats) -> NDArray[np.float32]:
    distinct, where = np.unique(table, return_inverse=True)
    short = np.array([f"{value:.{_DIGITS}g}" for value in distinct.tolist()], float) + 0
    return np.asarray(short[where], np.float32).reshape(table.shape)
