"""Definitions and filters written out, which leaves only operators and "prev".

A graph is then a pure function, from observations and cells to actions and the next cells.
"""

from functools import partialmethod
from typing import NamedTuple

from gpcompile.compiler.ir.filters import count_warm_up_calls
from gpcompile.compiler.ir.graph import FILTERS, Builder, Graph, Node, inline_calls
from gpcompile.compiler.ir.intervals import TURN

_Pair = tuple[int, int]


class Cell(NamedTuple):
    """One state variable: the "value" that a node keeps, or the "remainder" of that value."""

    owner: int  # the node
    role: str = "value"


# Filters share these two.
SINCE = Cell(-1, "since")  # the periods since the last good reading, or 0 if there has been none
CALLS = Cell(-1, "calls")  # the good calls so far, counted until every filter has started


class Expansion(NamedTuple):
    graph: Graph
    values: list[int]  # for each of the old nodes, its new one
    cells: list[Cell]  # for each "prev" in order
    origins: list[int]  # for each of the new nodes, the old one that it is part of


def is_expanded(graph: Graph) -> bool:
    return not any(x.op in FILTERS or x.op in ("call", "prev_action") for x in graph.nodes)


def expanded(graph: Graph) -> Graph:
    """Nothing is pruned, and the graph's own cells keep their order."""
    return graph if is_expanded(graph) else expand(graph).graph


def expand(graph: Graph, folds: bool = True, compensates: bool = True) -> Expansion:
    """Unless it `folds` constants, every step is there that a controller's code takes.

    Unless it `compensates`, filters keep no remainder, and so take the fewest cells and nodes.
    """
    builder = _Expander(folds, compensates, count_warm_up_calls(graph))
    origins: list[int] = []

    def add(origin: int, node: Node) -> int:
        number = builder.expand(origin, node)
        origins.extend([origin] * (len(builder.nodes) - len(origins)))
        return number

    values = inline_calls(graph.nodes, add)
    for k, (op, _, value) in enumerate(graph.nodes):
        if op == "prev":
            builder.feed(values[k], values[value])
        elif op == "prev_action":
            action, (low, high) = values[graph.outputs[value[0]]], map(builder.const, value[1:])
            builder.feed(values[k], builder.apply("min", builder.apply("max", action, low), high))
            origins += [k] * (len(builder.nodes) - len(origins))
    whole = Graph(tuple(builder.nodes), tuple(values[k] for k in graph.outputs))
    return Expansion(whole, values, list(builder.cells), origins)


def cells_of(graph: Graph) -> list[int]:
    """The "prev" nodes of an expanded graph."""
    return [k for k, node in enumerate(graph.nodes) if node.op == "prev"]


def is_since(graph: Graph, cell: int) -> bool:
    """Tell whether a "prev" of an expanded graph is SINCE, which also counts the bad readings."""
    return graph.nodes[int(graph.nodes[cell].value)] == Node("ge", (cell, cell))


def as_function(graph: Graph, observations: int) -> Graph:
    """An expanded graph with its cells as further inputs, and their updates as further outputs."""
    nodes, cells = list(graph.nodes), cells_of(graph)
    for index, k in enumerate(cells, observations):
        nodes[k] = Node("input", (), index)
    return Graph(tuple(nodes), (*graph.outputs, *(graph.nodes[k].value for k in cells)))


class _Expander(Builder):
    def __init__(self, folds: bool, compensates: bool, warm_ups: dict[int, int]) -> None:
        super().__init__(keeps_reads=True)
        self.folds = folds
        self.compensates = compensates
        self.warm_ups = warm_ups
        self.cells: dict[Cell, int] = {}  # the "prev" of each

    def apply(self, op: str, *args: int) -> int:
        return super().apply(op, *args) if self.folds else self._share((op, *args), Node(op, args))

    def expand(self, owner: int, node: Node) -> int:
        if node.op in ("prev", "prev_action"):
            return self.cell(Cell(owner))
        if node.op not in FILTERS:
            return self.add(node)
        last = self.cell(Cell(owner))
        result, update = getattr(self, node.op)(owner, last, self.const(node.value), *node.args)
        self.feed(last, update)
        return int(result)

    def cell(self, cell: Cell) -> int:
        if cell not in self.cells:
            self.cells[cell] = self.add(Node("prev"))
        return self.cells[cell]

    def since(self, owner: int) -> int:
        """The periods since this filter's last good input, which are 0 while it warms up."""
        since, one = self.cell(SINCE), self.const(1)
        # For an engine the 1 is spelt since >= since, by which `is_since` knows the cell again.
        is_for_engine = self.folds and self.compensates
        self.feed(since, self.apply("ge", since, since) if is_for_engine else one)
        if owner not in self.warm_ups:
            return since
        calls, most = self.cell(CALLS), self.const(max(self.warm_ups.values()))
        self.feed(calls, self.apply("min", self.apply("add", calls, one), most))
        return self.apply("where", self.apply("ge", calls, self.const(self.warm_ups[owner])), since)

    def accumulate(self, owner: int, last: int, step: int, limit: int | None = None) -> int:
        """Kahan's sum. A total that has reached the `limit` keeps no remainder."""
        if not self.compensates:
            return self.apply("add", last, step)
        apply, remainder = self.apply, self.cell(Cell(owner, "remainder"))
        wanted = apply("add", step, remainder)
        total = apply("add", last, wanted)
        lost = apply("sub", wanted, apply("sub", total, last))
        if limit is not None:
            lost = apply("where", apply("lt", apply("abs", total), limit), lost)
        self.feed(remainder, lost)
        return total

    # Each filter gives its value, and the next value of its cell.

    def rate(self, owner: int, last: int, period: int, x: int, wraps: bool = False) -> _Pair:
        apply, since, one = self.apply, self.since(owner), self.const(1)
        change = self.wrapped(apply("sub", x, last), wraps)
        time = apply("mul", apply("max", since, one), period)
        return apply("where", apply("ge", since, one), apply("div", change, time)), x

    def lowpass(
        self, owner: int, last: int, period: int, x: int, tau: int, wraps: bool = False
    ) -> _Pair:
        apply, change = self.apply, self.wrapped(self.apply("sub", x, last), wraps)
        # With no time constant at the first call, the filter starts at x.
        lag = apply("where", apply("ge", self.since(owner), self.const(1)), apply("abs", tau))
        gain = apply("div", period, apply("add", lag, period))
        y = self.wrapped(self.accumulate(owner, last, apply("mul", gain, change)), wraps)
        return y, y

    def slew(
        self, owner: int, last: int, period: int, x: int, per_second: int, wraps: bool = False
    ) -> _Pair:
        apply, one = self.apply, self.const(1)
        change = self.wrapped(apply("sub", x, last), wraps)
        most = apply("mul", period, apply("abs", per_second))
        limited = apply("min", apply("max", change, apply("neg", most)), most)
        # The first call has no limit, so the filter starts at x.
        started = apply("ge", self.since(owner), one)
        first = apply("where", apply("sub", one, started), change)
        step = apply("add", apply("where", started, limited), first)
        y = self.wrapped(self.accumulate(owner, last, step), wraps)
        return y, y

    angle_slew = partialmethod(slew, wraps=True)
    angle_rate = partialmethod(rate, wraps=True)
    angle_lowpass = partialmethod(lowpass, wraps=True)

    def integral(self, owner: int, last: int, period: int, x: int, limit: int) -> _Pair:
        apply, size = self.apply, self.apply("abs", limit)
        total = self.accumulate(owner, last, apply("mul", period, x), size)
        y = apply("min", apply("max", total, apply("neg", size)), size)
        return y, y

    def phase(self, owner: int, angle: int, period: int, hertz: int) -> _Pair:
        step = self.apply("mul", self.apply("mul", self.const(TURN), period), hertz)
        return angle, self.apply("wrap", self.accumulate(owner, angle, step))

    def wrapped(self, x: int, wraps: bool) -> int:
        return self.apply("wrap", x) if wraps else x
