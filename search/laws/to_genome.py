"""From a graph back to a genome: the opposite of reduction."""

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.codegen.expressions import law_of_graph
from gpcompile.compiler.ir.expansion import cells_of, expand, is_expanded
from gpcompile.compiler.ir.graph import (
    FILTERS,
    Graph,
    NamedGraph,
    Node,
    prune,
    without_calls,
    without_final_tanh,
)
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Genome, Lgp, LgpLine, Stretch
from gpcompile.compiler.policy.interface import Interface, stretch_of
from gpcompile.compiler.policy.laws import equations_of_law
from gpcompile.compiler.policy.policy import Equations, Policy, graph_of
from gpcompile.compiler.policy.reduction import reduce_equations
from gpcompile.compiler.text import shortest

Source = Genome | Equations

_ZERO = Node("const", (), 0.0)


def encoded(policy: Policy, settings: object, start: Policy | None = None) -> Policy:
    """Return the policy for delivery: as a genome, if one can hold it and no person wrote it."""
    kind = getattr(settings, "genome", None)
    is_written = getattr(settings, "sketch", None) or (
        start and isinstance(start.source, Equations)
    )
    if kind is None or is_written or not isinstance(policy.source, Equations):
        return policy
    graph = with_finite_constants(graph_of(policy))
    if not _fits_genome(graph):
        return policy
    return replace(policy, source=genome_of(graph, kind, len(policy.interface.observations)))


def source_of(graph: Graph, kind: str, interface: Interface) -> Source:
    """Return the graph as a genome if one can hold it, and otherwise as equations."""
    if _fits_genome(graph):
        return genome_of(graph, kind, len(interface.observations))
    return equations_of(NamedGraph(graph, {}), interface)


def _fits_genome(graph: Graph) -> bool:
    """Return whether the graph has no filters and ends each action in tanh, as a genome does."""
    graph = with_tanh_on_constants(graph)
    ends = (graph.nodes[k] for k in graph.outputs)
    return is_expanded(graph) and all(node.op == "tanh" for node in ends)


def equations_of(named: NamedGraph, interface: Interface) -> Equations:
    reduced = with_positive_sizes(reduce_equations(named))
    return equations_of_law(law_of_graph(reduced, interface))


def with_positive_sizes(named: NamedGraph) -> NamedGraph:
    """Make each time constant and limit positive, since tuning may take one through 0."""
    nodes = list(named.graph.nodes)
    for k, (op, args, value) in enumerate(named.graph.nodes):
        if FILTERS.get(op) == 2 and nodes[args[1]].op == "const" and nodes[args[1]].value <= 0:
            nodes.append(Node("const", (), float(np.float32(-nodes[args[1]].value or 1e-30))))
            nodes[k] = Node(op, (args[0], len(nodes) - 1), value)
    graph, numbers = prune(nodes, named.graph.outputs)
    return NamedGraph(graph, {numbers[k]: x for k, x in named.names.items() if k in numbers})


def tunable(graph: Graph) -> Graph:
    """Write out each use of a definition, so that its constants can be tuned."""
    if any(node.op == "call" for node in graph.nodes):
        graph = reduce_equations(NamedGraph(without_calls(graph), {})).graph
    return with_tanh_on_constants(graph)


def with_finite_constants(graph: Graph) -> Graph:
    """Spell out the constants that a genome cannot hold: -inf is log(0)."""
    nodes, zero = [*graph.nodes, _ZERO], len(graph.nodes)
    nodes.append(Node("log", (zero,)))
    spelt = {"-inf": nodes[-1], "inf": Node("neg", (zero + 1,)), "nan": Node("sin", (zero + 1,))}
    return prune(
        [spelt.get(str(node.value), node) if node.op == "const" else node for node in nodes],
        graph.outputs,
    )[0]


def with_tanh_on_constants(graph: Graph) -> Graph:
    """Put back the tanh of a constant action, which reduction folds, to within rounding."""
    nodes, outputs = list(graph.nodes), list(graph.outputs)
    for action, node in enumerate(graph.nodes[k] for k in graph.outputs):
        if node.op == "const" and abs(node.value) <= 1:
            inner = float(np.arctanh(np.clip(node.value, -1 + 1e-9, 1 - 1e-9)))
            nodes += [Node("const", (), inner), Node("tanh", (len(nodes),))]
            outputs[action] = len(nodes) - 1
    return prune(nodes, outputs)[0]


def stretch_for(interface: Interface) -> Stretch:
    """Return what takes tanh to each action's bounds, or nothing if they are all -1 and 1."""
    stretch = tuple(map(stretch_of, interface.actions))
    unit = all((x.low, x.high) == (-1, 1) and not x.rest for x in interface.actions)
    return () if unit else stretch


def without_stretch(graph: Graph, stretch: Stretch) -> Graph:
    """Where an action ends in this gain and offset, take them off: its genome will add them."""
    outputs = list(graph.outputs)
    for action, (gain, offset) in enumerate(stretch):
        for op, constant in (("add", offset), ("mul", gain)):
            node, wanted = (
                graph.nodes[outputs[action]],
                Node("const", (), float(np.float32(constant))),
            )
            others = [arg for arg in node.args if graph.nodes[arg] != wanted]
            if node.op == op and len(others) == 1:
                outputs[action] = others[0]
    return prune(graph.nodes, outputs)[0]


def genome_of(graph: Graph, kind: str, observations: int) -> Genome:
    """Return the graph as a genome. An action that does not end in tanh gains one."""
    plain = graph if is_expanded(graph) else expand(graph, compensates=False).graph
    cgp = _cgp_of(without_final_tanh(with_tanh_on_constants(plain)), observations)
    return cgp if kind == "cgp" else _lgp_of(cgp, observations)


def _cgp_of(graph: Graph, observations: int) -> Cgp:
    constants = {x.value: None for x in graph.nodes if x.op == "const"}
    places = {value: observations + k for k, value in enumerate(constants)}
    nodes: list[CgpNode] = []
    where: list[int] = []
    cells, first_cell = cells_of(graph), observations + len(places)
    for k, (op, args, value) in enumerate(graph.nodes):
        if args:
            where.append(first_cell + len(cells) + len(nodes))
            nodes.append(CgpNode(op, where[args[0]], where[args[-1]]))
        elif op == "prev":
            where.append(first_cell + cells.index(k))
        else:
            where.append(int(value) if op == "input" else places[value])
    return Cgp(
        tuple(float(shortest(x)) for x in places),
        tuple(nodes),
        tuple(where[k] for k in graph.outputs),
        cells=tuple(where[graph.nodes[k].value] for k in cells),
    )


def _lgp_of(cgp: Cgp, observations: int) -> Lgp:
    """Convert a CGP genome. Each node gets the register with its own number."""
    first_cell = observations + len(cgp.constants)
    inputs = first_cell + len(cgp.cells)
    # Cells change all at once, so each one's next value is put aside. max(x, x) is a copy.
    nodes = [*cgp.nodes, *(CgpNode("max", source, source) for source in cgp.cells)]
    lines = [LgpLine(k, x.op, x.first, x.second) for k, x in enumerate(nodes, inputs)]
    # An output register starts at 0, so adding to it copies.
    outputs = enumerate(cgp.outputs, inputs + len(lines))
    lines += [LgpLine(register, "add", value, register) for register, value in outputs]
    aside = range(inputs + len(cgp.nodes), inputs + len(nodes))
    lines += [LgpLine(cell, "max", copy, copy) for cell, copy in enumerate(aside, first_cell)]
    return Lgp(cgp.constants, len(nodes), tuple(lines), cells=len(cgp.cells))
