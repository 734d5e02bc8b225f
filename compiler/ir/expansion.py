"""Definitions and filters written out, which leaves only operators and "prev".

A graph is then a pure function, from observations and cells to actions and the next cells.
"""

from typing import NamedTuple

from gpcompile.compiler.ir.graph import FILTERS, Builder, Graph, Node
from gpcompile.compiler.ir.intervals import TURN

# Stands for a node as the owner of the one cell that filters share: the periods since the last
# good reading, or 0 if there has been none.
SINCE = -1


class Expansion(NamedTuple):
    graph: Graph
    values: list[int]  # for each of the old nodes, its new one
    cells: list[int]  # for each "prev" in order, the old node that it belongs to
    origins: list[int]  # for each of the new nodes, the old one that it is part of


def is_expanded(graph: Graph) -> bool:
    return not any(x.op in FILTERS or x.op in ("call", "prev_action") for x in graph.nodes)


def expanded(graph: Graph) -> Graph:
    """Nothing is pruned, and the graph's own cells keep their order."""
    return graph if is_expanded(graph) else expand(graph).graph


def expand(graph: Graph, folds: bool = True) -> Expansion:
    """Unless it `folds` constants, every step is there that a controller's code takes."""
    builder = _Expander(folds)
    values: list[int] = []
    origins: list[int] = []
    for k, node in enumerate(graph.nodes):
        values.append(builder.expand(k, node._replace(args=tuple(values[x] for x in node.args))))
        origins += [k] * (len(builder.nodes) - len(origins))
    for k, (op, _, value) in enumerate(graph.nodes):
        if op == "prev":
            builder.feed(values[k], values[value])
        elif op == "prev_action":
            action, (low, high) = values[graph.outputs[value[0]]], map(builder.const, value[1:])
            builder.feed(values[k], builder.apply("min", builder.apply("max", action, low), high))
            origins += [k] * (len(builder.nodes) - len(origins))
    whole = Graph(tuple(builder.nodes), tuple(values[k] for k in graph.outputs))
    return Expansion(whole, values, builder.cells, origins)


def cells_of(graph: Graph) -> list[int]:
    """The "prev" nodes of an expanded graph."""
    return [k for k, node in enumerate(graph.nodes) if node.op == "prev"]


def as_function(graph: Graph, observations: int) -> Graph:
    """An expanded graph with its cells as further inputs, and their updates as further outputs."""
    nodes, cells = list(graph.nodes), cells_of(graph)
    for index, k in enumerate(cells, observations):
        nodes[k] = Node("input", (), index)
    return Graph(tuple(nodes), (*graph.outputs, *(graph.nodes[k].value for k in cells)))


class _Expander(Builder):
    def __init__(self, folds: bool) -> None:
        super().__init__(keeps_reads=True)
        self.folds, self.cells, self.since = folds, list[int](), -1

    def apply(self, op: str, *args: int) -> int:
        return super().apply(op, *args) if self.folds else self._share((op, *args), Node(op, args))

    def expand(self, owner: int, node: Node) -> int:
        if node.op == "call":
            values: list[int] = []
            for op, args, value in node.value.body.nodes:
                own = Node(op, tuple(values[arg] for arg in args), value)
                values.append(node.args[value] if op == "input" else self.expand(owner, own))
            return values[int(node.value.body.outputs[0])]
        if node.op in ("prev", "prev_action"):
            return self.cell(owner)
        if node.op not in FILTERS:
            return self.add(node)
        cell, period = self.cell(owner), self.const(node.value)
        result, update = getattr(self, node.op)(cell, period, *node.args)
        self.feed(cell, update)
        return int(result)

    def cell(self, owner: int) -> int:
        self.cells.append(owner)
        return self.add(Node("prev"))

    def started(self, op: str = "ge") -> int:
        if self.since < 0:
            self.since = self.cell(SINCE)
            self.feed(self.since, self.const(1))
        return self.apply(op, self.since, self.const(1))

    # Each gives its value and its cell's next one.

    def rate(self, last: int, period: int, x: int, wraps: bool = False) -> tuple[int, int]:
        started, change = self.started(), self.wrapped(self.apply("sub", x, last), wraps)
        time = self.apply("mul", self.apply("max", self.since, self.const(1)), period)
        return self.apply("where", started, self.apply("div", change, time)), x

    def lowpass(
        self, last: int, period: int, x: int, tau: int, wraps: bool = False
    ) -> tuple[int, int]:
        apply, change = self.apply, self.wrapped(self.apply("sub", x, last), wraps)
        gain = apply("div", period, apply("add", apply("abs", tau), period))
        moved = self.wrapped(apply("add", last, apply("mul", gain, change)), wraps)
        y = apply(
            "add", apply("where", self.started(), moved), apply("where", self.started("lt"), x)
        )
        return y, y

    def angle_rate(self, last: int, period: int, x: int) -> tuple[int, int]:
        return self.rate(last, period, x, wraps=True)

    def angle_lowpass(self, last: int, period: int, x: int, tau: int) -> tuple[int, int]:
        return self.lowpass(last, period, x, tau, wraps=True)

    def integral(self, last: int, period: int, x: int, limit: int) -> tuple[int, int]:
        apply, size = self.apply, self.apply("abs", limit)
        total = apply("add", last, apply("mul", period, x))
        y = apply("min", apply("max", total, apply("neg", size)), size)
        return y, y

    def phase(self, angle: int, period: int, hertz: int) -> tuple[int, int]:
        step = self.apply("mul", self.apply("mul", self.const(TURN), period), hertz)
        return angle, self.apply("wrap", self.apply("add", angle, step))

    def wrapped(self, x: int, wraps: bool) -> int:
        return self.apply("wrap", x) if wraps else x
