"""How much of each action flows along each edge of a graph."""

from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.graph import RECALLS, Graph, recalled_node
from gpcompile.compiler.ir.intervals import Floats


def edge_shares(graph: Graph, deviations: Sequence[float]) -> dict[tuple[int, int], Floats]:
    """Return each edge's share of each action, from 0 to 1, keyed by (node, operand).

    A sum divides its share among its terms by how much each varies, which `deviations` gives for
    every node. Any other operator passes all of its share on to each operand that varies.
    """
    sizes = list(deviations)
    is_sum = [node.op in ("add", "sub") for node in graph.nodes]
    for k, node in enumerate(graph.nodes):
        if is_sum[k]:
            sizes[k] = sum(sizes[arg] for arg in node.args)
    roots = np.zeros((len(graph.nodes), len(graph.outputs)))
    edges = {}
    roots[graph.outputs, range(len(graph.outputs))] = 1
    recalls = {
        k: recalled_node(graph, node) for k, node in enumerate(graph.nodes) if node.op in RECALLS
    }
    for _ in range(len(recalls) + 1):
        shares = roots.copy()
        for k in reversed(range(len(graph.nodes))):
            for arg in graph.nodes[k].args:
                part = sizes[arg] / (sizes[k] or 1) if is_sum[k] else float(sizes[arg] > 0)
                edges[k, arg] = part * shares[k].clip(max=1)
                shares[arg] += edges[k, arg]
        # What only a prev reads has the share of that prev.
        waiting = {
            k: source
            for k, source in recalls.items()
            if shares[k].any() and not shares[source].any()
        }
        if not waiting:
            break
        for k, source in waiting.items():
            roots[source] += shares[k]
    return edges
