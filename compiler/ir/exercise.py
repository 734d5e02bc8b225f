"""Which parts of a graph some recorded calls leave untested, such as a brake that never acts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import FILTERS, HOLE, RECALLS, Graph, Node, prune, recalled_node
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.ir.operators import COMPARISON, OPERATORS

_FLAT = 0.01  # a soft switch is off, or saturated, within this of its end
_ROUNDING = 1e-5  # of its terms, a sum that is 0 but for rounding
_STEEP = 4  # a power from which it is a barrier, as in (speed / 300)^8

Calls = NDArray[np.bool_]


class Unexercised(NamedTuple):
    nodes: frozenset[int]  # whose values no call checks
    guards: frozenset[int]  # those nodes, their readers, and the readers of idle switches


def find_unexercised(graph: Graph, values: Floats, rare: float = 0) -> Unexercised:
    """Find what never reached an action. `values` is [call, node], and the graph has no "call".

    What happened in no more than the share `rare` of the calls counts as if it never had.
    """
    calls = _Calls(graph, values, rare)
    reached = np.zeros((len(graph.nodes), len(values)), bool)
    reached[list(graph.outputs)] = True
    last_count = -1
    while reached.sum() > last_count:  # repeat, since a prev may recall a later node
        last_count = int(reached.sum())
        for k in reversed(range(len(graph.nodes))):
            if graph.nodes[k].op in (*FILTERS, *RECALLS):  # what it stores counts in later calls
                reached[k] |= not calls.never(reached[k])
            for operand, passes in calls.passing[k]:
                reached[operand] |= passes & reached[k]
    nodes = {k for k in range(len(graph.nodes)) if calls.stuck[k] or calls.never(reached[k])}
    blocked = [
        (k, operand)
        for k, operands in enumerate(calls.passing)
        for operand, passes in operands
        if calls.never(passes & reached[k])
    ]
    # A limit keeps its value even if another line, which is exercised, reads it too.
    nodes.update(
        prune(graph.nodes, [operand for _, operand in blocked if calls.is_constant[operand]])[1]
    )
    switches = {k for k, _ in blocked} | {k for k in nodes if not calls.is_constant[k]}
    return Unexercised(frozenset(nodes), frozenset(nodes | _with_readers(graph, switches)))


def _operands(graph: Graph, node: Node) -> tuple[int, ...]:
    return (recalled_node(graph, node),) if node.op in RECALLS else node.args


def _with_readers(graph: Graph, sources: set[int]) -> set[int]:
    """Return the sources, and every node that reads one of them, now or in a later call."""
    readers = set(sources)
    last_count = -1
    while len(readers) > last_count:
        last_count = len(readers)
        for k, node in enumerate(graph.nodes):
            if not readers.isdisjoint(_operands(graph, node)):
                readers.add(k)
    return readers


class _Calls:
    """For each node: whether a switch held it constant, and when each operand mattered."""

    def __init__(self, graph: Graph, values: Floats, rare: float) -> None:
        self.graph = graph
        self.values = values.T
        self.rare = rare
        self.is_constant: list[bool] = []
        # What reads a hole, or a gain that is still 0, may yet take any value.
        zeros = {k for k, node in enumerate(graph.nodes) if node == Node("const", (), 0.0)}
        blanks = {
            k
            for k, (op, args, _) in enumerate(graph.nodes)
            if op == HOLE or (op == "mul" and not zeros.isdisjoint(args))
        }
        self.open = _with_readers(graph, blanks)
        self.stuck: list[bool] = []
        self.passing: list[list[tuple[int, Calls]]] = []
        for k, node in enumerate(graph.nodes):
            is_computed = node.op in OPERATORS and all(self.is_constant[arg] for arg in node.args)
            self.is_constant.append(node.op == "const" or is_computed)
            self.stuck.append(not self.is_constant[k] and self._is_stuck(k))
            operands = _operands(graph, node)
            passes = [self._passes(k, side) & (not self.stuck[k]) for side in range(len(operands))]
            self.passing.append(list(zip(operands, passes, strict=True)))

    def never(self, calls: Calls) -> bool:
        return bool(calls.mean() <= self.rare)

    def _is_stuck(self, k: int) -> bool:
        op, args, _ = self.graph.nodes[k]
        value = self.values[k]
        is_still = self.never(value != np.median(value))
        if op in ("mul", "where") and any(self._is_off(arg) for arg in args):
            return True
        if k in self.open:
            return False
        if any(self.stuck[arg] for arg in args) and all(self._is_idle(arg) for arg in args):
            return True
        if op == "exp" or self._power(k) >= _STEEP:
            return self.never(np.abs(value) > _FLAT)
        if op in ("add", "sub"):  # as in the dead band x - clip(x, -300, 300)
            size = np.abs(self.values[args[0]])
            return not self.never(size > 0) and self.never(np.abs(value) > _ROUNDING * size)
        if op == "tanh":
            return self.never(value < 1 - _FLAT) or self.never(value > _FLAT - 1)
        is_test = op in OPERATORS and OPERATORS[op].binding == COMPARISON
        return is_still and (is_test or op in ("input", "min", "max", "where", *RECALLS))

    def _is_idle(self, k: int) -> bool:
        return self.stuck[k] or self.is_constant[k]

    def _is_off(self, k: int) -> bool:
        return self.stuck[k] and self.never(np.abs(self.values[k]) > _FLAT)

    def _power(self, k: int) -> int:
        """Return n if the node is x^n, which is written out as ((x * x) * x) * .."""
        nodes = self.graph.nodes
        power = 1
        base = nodes[k].args[-1:]
        while nodes[k].op == "mul" and nodes[k].args[-1:] == base and power < _STEEP:
            k = nodes[k].args[0]
            power += 1
        return power

    def _passes(self, k: int, side: int) -> Calls:
        """Return the calls in which this operand affects the node's value."""
        op, args, _ = self.graph.nodes[k]
        always = np.ones(self.values.shape[1], bool)
        if len(args) != 2:
            return always
        operand, other = args[side], args[1 - side]
        if op in ("min", "max"):
            return np.asarray((operand in self.open) | (self.values[k] == self.values[operand]))
        if op == "integral" and side == 1:
            return np.asarray(np.abs(self.values[k]) >= np.abs(self.values[operand]))
        if op.endswith("slew") and side == 1:  # the limit counts while the output lags
            lag = self.values[k] - self.values[other]
            lag = OPERATORS["wrap"].value(np.float32(lag)) if op == "angle_slew" else lag
            return np.asarray(np.abs(lag) > _ROUNDING * np.abs(self.values[other]).max())
        is_gate = (op == "where" and side == 1) or (op == "mul" and not self.is_constant[other])
        return np.asarray(self.values[other] != 0) if is_gate and other not in self.open else always
