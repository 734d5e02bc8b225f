"""How much each term of a policy's equations does, on recorded calls."""

from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.ir.shares import edge_shares
from gpcompile.compiler.policy.terms import WHOLE, Edge, Term, Written
from gpcompile.runtime.visits import mean_deviations

FAINT = 0.01  # of an action: a term that small is dead unless episodes show otherwise
_STEADY = 0.05  # a deviation, as a share of the mean


class Importance(NamedTuple):
    """For each action: a term's share of how much it varies, and of how large it is."""

    varying: Floats
    size: Floats
    mean: float
    is_steady: bool  # it is no number, but hardly varies

    @property
    def most(self) -> float:
        return float(max(self.varying.max(), self.size.max()))


def importances(written: Written, values: Floats) -> dict[Term, Importance]:
    """Measure each term's importance from the `values` of every node."""
    measures = mean_deviations(values), np.abs(values).mean(axis=0)
    edges = [edge_shares(written.graph, measure.tolist()) for measure in measures]
    by_term = {}
    for term in written.terms:
        varying, size = (_shares(term, edge, written.graph) for edge in edges)
        term_values = values_of(term, values)
        mean = term_values.mean()
        deviation = term_values.std()
        is_steady = not term.is_number and deviation < _STEADY * abs(mean)
        by_term[term] = Importance(varying, size, float(mean), bool(is_steady))
    return by_term


def values_of(term: Term, values: Floats) -> Floats:
    """Pick a term's values from those of all nodes, with its sign and over all of its uses."""
    return values[:, [node for _, node in term.edges]].ravel() * (-1 if term.negative else 1)


def _shares(term: Term, edges: dict[Edge, Floats], graph: Graph) -> Floats:
    if term.edges[0][0] == WHOLE:
        node = term.edges[0][1]
        ends = [
            (k, *graph.nodes[k].args) if graph.nodes[k].op == "tanh" else (k,)
            for k in graph.outputs
        ]
        return np.array([node in end for end in ends], float)
    return np.asarray(np.minimum(sum(edges[edge] for edge in term.edges), 1))
