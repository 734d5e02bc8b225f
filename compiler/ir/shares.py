"""How much of each action flows along each edge of a graph."""

from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.graph import RECALLS, Graph, recalled
from gpcompile.compiler.ir.intervals import Floats


def edge_shares(graph: Graph, spreads: Sequence[float]) -> dict[tuple[int, int], Floats]:
    """By a node and its operand: a share from 0 to 1 of each action.

    A sum deals its own share out to its terms by how much each varies, which `spreads` gives for
    every node. Any other operator passes all of its share on to each operand that varies.
    """
    sizes = list(spreads)
    is_sum = [node.op in ("add", "sub") for node in graph.nodes]
    for k, node in enumerate(graph.nodes):
        sizes[k] = sum(sizes[arg] for arg in node.args) if is_sum[k] else sizes[k]
    roots, edges = np.zeros((len(graph.nodes), len(graph.outputs))), {}
    roots[graph.outputs, range(len(graph.outputs))] = 1
    recalls = {k: recalled(graph, x) for k, x in enumerate(graph.nodes) if x.op in RECALLS}
    for _ in range(len(recalls) + 1):
        shares = roots.copy()
        for k in reversed(range(len(graph.nodes))):
            for arg in graph.nodes[k].args:
                part = sizes[arg] / (sizes[k] or 1) if is_sum[k] else float(sizes[arg] > 0)
                edges[k, arg] = part * shares[k].clip(max=1)
                shares[arg] += edges[k, arg]
        # What only a prev reads has the share of that prev.
        waiting = {k: x for k, x in recalls.items() if shares[k].any() and not shares[x].any()}
        if not waiting:
            break
        for k, source in waiting.items():
            roots[source] += shares[k]
    return edges
