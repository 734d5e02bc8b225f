"""The paper's three measures of how readable a policy is."""

import statistics
from typing import NamedTuple

from gpcompile.compiler.ir.graph import Graph, count_operations, prune
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.genomes import Cgp, Genome, Lgp
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.search.evolution.grow_prune.schedule import default_size
from gpcompile.search.evolution.settings import GENETIC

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
    inner = _without_final_tanh(graph)
    edges = sum(len(node.args) for node in inner.nodes) + len(inner.outputs)
    operations = count_operations(graph)
    return Readability(operations, _complexity_used(policy, operations), edges, phi(inner))


def phi(graph: Graph) -> float:
    """The median over actions of Virgolin and others' estimate; 78.9 for a lone variable."""
    special = [bool(node.args) and node.op not in _ARITHMETIC for node in graph.nodes]
    counts: list[_Counts] = []
    for node, own in zip(graph.nodes, special, strict=True):
        composed = sum(own and special[arg] for arg in node.args)
        parts = [_Counts(1.0, bool(node.args), own, composed), *(counts[k] for k in node.args)]
        counts.append(_Counts(*(float(sum(column)) for column in zip(*parts, strict=True))))
    return statistics.median(
        79.1 - 0.2 * x.size - 0.5 * x.operations - 3.4 * x.non_arithmetic - 4.5 * x.compositions
        for x in (counts[k] for k in graph.outputs)
    )


def _without_final_tanh(graph: Graph) -> Graph:
    """The paper's equations leave it out, and so does our count of operations."""
    inner = [graph.nodes[k].args[0] if graph.nodes[k].op == "tanh" else k for k in graph.outputs]
    return prune(graph.nodes, inner)[0]


def _complexity_used(policy: Policy, operations: int) -> float | None:
    """Active genes over all genes. The default search has a limit of operations in their place."""
    settings, source = policy.provenance.settings, policy.source
    if settings.get("algorithm") in GENETIC and isinstance(source, Cgp | Lgp):
        genes = source.nodes if isinstance(source, Cgp) else source.lines
        used = _active_genes(
            source, len(policy.interface.observations), len(policy.interface.actions)
        )
        room = settings.get("nodes" if isinstance(source, Cgp) else "lines")
        return used / max(len(genes), room if isinstance(room, int) else 0, 1)
    if settings.get("algorithm") == "default":
        room = settings.get("max_operations", default_size(len(policy.interface.actions)))
        return operations / max(operations, room if isinstance(room, int) else 0, 1)
    return None


def _active_genes(genome: Genome, observations: int, actions: int) -> int:
    inputs = observations + len(genome.constants)
    if isinstance(genome, Cgp):
        genes = [(k, x.op, x.first, x.second) for k, x in enumerate(genome.nodes, inputs)]
        needed = set(genome.outputs)
    else:
        genes = [(x.target, x.op, x.first, x.second) for x in genome.lines]
        needed = {inputs + genome.extra_registers + k for k in range(actions)}
    active = 0
    for target, op, *operands in reversed(genes):
        if target in needed:
            needed.remove(target)
            needed.update(operands[: OPERATORS[op].arity])
            active += 1
    return active
