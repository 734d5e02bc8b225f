"""The paper's three measures of how readable a policy is."""

import statistics
from typing import NamedTuple

from gpcompile.compiler.ir.graph import Graph, count_operations, without_final_tanh
from gpcompile.compiler.policy.genomes import Cgp, Lgp
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.compiler.policy.reduction import active_genes
from gpcompile.search.laws.space import SIZE_CEILING

_ARITHMETIC = ("add", "sub", "mul", "div", "neg")


class Readability(NamedTuple):
    operations: int
    complexity_used: float | None  # the paper's rho_c
    edges: int
    phi: float


class _Counts(NamedTuple):
    """Of one equation, written out in full. Floats, since sharing can double them at each step."""

    size: float = 0
    operations: float = 0
    non_arithmetic: float = 0
    compositions: float = 0


def readability(policy: Policy) -> Readability:
    graph = graph_of(policy)
    inner = without_final_tanh(graph)  # the paper's equations leave it out
    edges = sum(len(node.args) for node in inner.nodes) + len(inner.outputs)
    operations = count_operations(graph)
    return Readability(operations, _complexity_used(policy, operations), edges, phi(inner))


def phi(graph: Graph) -> float:
    """Return the median over actions of Virgolin and others' estimate; 78.9 for a lone variable."""
    special = [bool(node.args) and node.op not in _ARITHMETIC for node in graph.nodes]
    counts: list[_Counts] = []
    for node, is_special in zip(graph.nodes, special, strict=True):
        composed = sum(is_special and special[arg] for arg in node.args)
        parts = [
            _Counts(1.0, bool(node.args), is_special, composed),
            *(counts[k] for k in node.args),
        ]
        counts.append(_Counts(*(float(sum(column)) for column in zip(*parts, strict=True))))
    return statistics.median(
        79.1
        - 0.2 * count.size
        - 0.5 * count.operations
        - 3.4 * count.non_arithmetic
        - 4.5 * count.compositions
        for count in (counts[k] for k in graph.outputs)
    )


def _complexity_used(policy: Policy, operations: int) -> float | None:
    """Return the share of genes that are active, or of the default search's limit of operations."""
    settings = policy.provenance.settings
    source = policy.source
    if ("nodes" in settings or "lines" in settings) and isinstance(source, Cgp | Lgp):
        genes = source.nodes if isinstance(source, Cgp) else source.lines
        sizes = len(policy.interface.observations), len(policy.interface.actions)
        used = len(active_genes(source, *sizes))
        room = settings.get("nodes" if isinstance(source, Cgp) else "lines")
        return used / max(len(genes), room if isinstance(room, int) else 0, 1)
    if settings.get("algorithm") == "default":
        room = settings.get("max_operations", SIZE_CEILING)
        return operations / max(operations, room if isinstance(room, int) else 0, 1)
    return None
