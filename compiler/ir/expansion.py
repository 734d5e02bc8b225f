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
    """One state variable: a node's "value", or the rounding "remainder" of that value."""

    owner: int  # the node
    role: str = "value"


# All filters share these two state variables.
SINCE = Cell(-1, "since")  # the periods since the last good reading, or 0 if there has been none
CALLS = Cell(-1, "calls")  # the good calls so far, counted until every filter has started


class Expansion(NamedTuple):
    graph: Graph
    values: list[int]  # for each of the old nodes, its new one
    cells: list[Cell]  # for each "prev" in order
    origins: list[int]  # for each of the new nodes, the old one that it is part of


def is_expanded(graph: Graph) -> bool:
    return not any(node.op in FILTERS or node.op in ("call", "prev_action") for node in graph.nodes)


def ensure_expanded(graph: Graph) -> Graph:
    """Return the graph with its filters and definitions written out.

    Nothing is pruned, and the state variables that the graph already has keep their order.
    """
    return graph if is_expanded(graph) else expand(graph).graph


def expand(graph: Graph, folds: bool = True, compensates: bool = True) -> Expansion:
    """Write out the graph's filters and definitions, and map the old nodes to the new.

    Unless it `folds` constants, the result has every step that a controller's code takes.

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
            action = values[graph.outputs[value[0]]]
            low, high = map(builder.const, value[1:])
            builder.feed(values[k], builder.apply("min", builder.apply("max", action, low), high))
            origins += [k] * (len(builder.nodes) - len(origins))
    whole = Graph(tuple(builder.nodes), tuple(values[k] for k in graph.outputs))
    return Expansion(whole, values, list(builder.cells), origins)


def cells_of(graph: Graph) -> list[int]:
    """Return the "prev" nodes of an expanded graph."""
    return [k for k, node in enumerate(graph.nodes) if node.op == "prev"]


def is_since(graph: Graph, cell: int) -> bool:
    """Tell whether a "prev" of an expanded graph is SINCE, which also counts the bad readings."""
    return graph.nodes[int(graph.nodes[cell].value)] == Node("ge", (cell, cell))


def as_function(graph: Graph, observations: int) -> Graph:
    """Return an expanded graph with its cells as extra inputs and their updates as outputs."""
    nodes = list(graph.nodes)
    cells = cells_of(graph)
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
        """Return the periods since this filter's last good input, or 0 during its warm-up."""
        since = self.cell(SINCE)
        one = self.const(1)
        # For an engine, the 1 is written as since >= since, so that `is_since` can find it.
        is_for_engine = self.folds and self.compensates
        self.feed(since, self.apply("ge", since, since) if is_for_engine else one)
        if owner not in self.warm_ups:
            return since
        calls = self.cell(CALLS)
        most = self.const(max(self.warm_ups.values()))
        self.feed(calls, self.apply("min", self.apply("add", calls, one), most))
        return self.apply("where", self.apply("ge", calls, self.const(self.warm_ups[owner])), since)

    def accumulate(self, owner: int, last: int, step: int, limit: int | None = None) -> int:
        """Add `step` to `last` by Kahan summation. A total at its `limit` keeps no remainder."""
        if not self.compensates:
            return self.apply("add", last, step)
        apply = self.apply
        remainder = self.cell(Cell(owner, "remainder"))
        wanted = apply("add", step, remainder)
        total = apply("add", last, wanted)
        lost = apply("sub", wanted, apply("sub", total, last))
        if limit is not None:
            lost = apply("where", apply("lt", apply("abs", total), limit), lost)
        self.feed(remainder, lost)
        return total

    # Each filter gives its value, and the next value of its cell.

    def rate(self, owner: int, last: int, period: int, x: int, wraps: bool = False) -> _Pair:
        apply = self.apply
        since = self.since(owner)
        one = self.const(1)
        change = self.wrap_if(apply("sub", x, last), wraps)
        time = apply("mul", apply("max", since, one), period)
        return apply("where", apply("ge", since, one), apply("div", change, time)), x

    def lowpass(
        self, owner: int, last: int, period: int, x: int, tau: int, wraps: bool = False
    ) -> _Pair:
        apply = self.apply
        change = self.wrap_if(apply("sub", x, last), wraps)
        # With no time constant at the first call, the filter starts at x.
        lag = apply("where", apply("ge", self.since(owner), self.const(1)), apply("abs", tau))
        gain = apply("div", period, apply("add", lag, period))
        y = self.wrap_if(self.accumulate(owner, last, apply("mul", gain, change)), wraps)
        return y, y

    def slew(
        self, owner: int, last: int, period: int, x: int, per_second: int, wraps: bool = False
    ) -> _Pair:
        apply = self.apply
        one = self.const(1)
        change = self.wrap_if(apply("sub", x, last), wraps)
        max_step = apply("mul", period, apply("abs", per_second))
        limited = apply("min", apply("max", change, apply("neg", max_step)), max_step)
        # The first call has no limit, so the filter starts at x.
        started = apply("ge", self.since(owner), one)
        first = apply("where", apply("sub", one, started), change)
        step = apply("add", apply("where", started, limited), first)
        y = self.wrap_if(self.accumulate(owner, last, step), wraps)
        return y, y

    angle_slew = partialmethod(slew, wraps=True)
    angle_rate = partialmethod(rate, wraps=True)
    angle_lowpass = partialmethod(lowpass, wraps=True)

    def integral(self, owner: int, last: int, period: int, x: int, limit: int) -> _Pair:
        apply = self.apply
        size = apply("abs", limit)
        total = self.accumulate(owner, last, apply("mul", period, x), size)
        y = apply("min", apply("max", total, apply("neg", size)), size)
        return y, y

    def phase(self, owner: int, angle: int, period: int, hertz: int) -> _Pair:
        step = self.apply("mul", self.apply("mul", self.const(TURN), period), hertz)
        return angle, self.apply("wrap", self.accumulate(owner, angle, step))

    def wrap_if(self, x: int, wraps: bool) -> int:
        return self.apply("wrap", x) if wraps else x
