"""The graph that every kind of policy reduces to, and that every target and engine reads."""

import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.operators import OPERATORS


class Node(NamedTuple):
    """An operator on earlier nodes, an "input" (`value` is its index) or a "const"."""

    op: str
    args: tuple[int, ...] = ()
    value: float = 0


class Graph(NamedTuple):
    """Nodes in an order that can be run, and the node behind each action.

    An action is its node's value with NaN replaced by 0, clipped to the action's bounds.
    """

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]


class NamedGraph(NamedTuple):
    """A graph, and the names that a person gave to some of its nodes."""

    graph: Graph
    names: dict[int, str]


def count_operations(graph: Graph) -> int:
    """The size of a policy: its operator nodes, without each action's final tanh."""
    return sum(node.op in OPERATORS for node in graph.nodes) - len(final_tanhs(graph))


def final_tanhs(graph: Graph) -> set[int]:
    """The tanh nodes that only end actions."""
    read = {arg for node in graph.nodes for arg in node.args}
    return {k for k in graph.outputs if graph.nodes[k].op == "tanh" and k not in read}


def without_final_tanh(graph: Graph) -> Graph:
    """Each action as it is before its tanh, if it has one."""
    inner = [graph.nodes[k].args[0] if graph.nodes[k].op == "tanh" else k for k in graph.outputs]
    return prune(graph.nodes, inner)[0]


def inputs_read(graph: Graph) -> list[int]:
    """The indices of the observations that the graph reads, in order."""
    return sorted({int(node.value) for node in graph.nodes if node.op == "input"})


def drivers(graph: Graph) -> list[list[int]]:
    """For each action, the indices of the observations that can affect it."""
    masks: list[int] = []
    for node in graph.nodes:
        masks.append(1 << int(node.value) if node.op == "input" else 0)
        for arg in node.args:
            masks[-1] |= masks[arg]
    read = inputs_read(graph)
    return [[index for index in read if masks[output] >> index & 1] for output in graph.outputs]


def prune(nodes: Sequence[Node], outputs: Sequence[int]) -> tuple[Graph, dict[int, int]]:
    """Keep what the outputs need, depth first, so that equal policies give equal graphs.

    Also returns the new number of each node that was kept.
    """
    numbers: dict[int, int] = {}
    kept: list[Node] = []
    stack = list(reversed(outputs))
    while stack:
        node = nodes[stack[-1]]
        waiting = [arg for arg in reversed(node.args) if arg not in numbers]
        if waiting:
            stack += waiting
        elif (old := stack.pop()) not in numbers:
            numbers[old] = len(kept)
            kept.append(Node(node.op, tuple([numbers[arg] for arg in node.args]), node.value))
    return Graph(tuple(kept), tuple(numbers[output] for output in outputs)), numbers


class Builder:
    """Makes a graph, sharing equal nodes and folding constants, without changing any value."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._numbers: dict[object, int] = {}

    def input(self, index: int) -> int:
        return self._share(index, Node("input", (), index))

    def const(self, value: float) -> int:
        single = float(np.float32(value))
        # Keyed by bits, because 0.0 == -0.0 and NaN != NaN.
        return self._share(struct.pack("f", single), Node("const", (), single))

    def apply(self, op: str, *args: int) -> int:
        operands = [self.nodes[arg] for arg in args]
        if all(operand.op == "const" for operand in operands):
            with np.errstate(all="ignore"):
                return self.const(OPERATORS[op].value(*(np.float32(x.value) for x in operands)))
        simpler = self._simplify(op, args, operands)
        if simpler is not None:
            return simpler
        # a + b and b + a round alike, so they are one node; the first spelling is kept.
        key = (op, *sorted(args)) if op in ("add", "mul") else (op, *args)
        return self._share(key, Node(op, args))

    def copy(self, graph: Graph, fixed: Mapping[int, float] | None = None) -> list[int]:
        """The number here of each of the graph's nodes. `fixed` gives some inputs a value."""
        built: list[int] = []
        for op, args, value in graph.nodes:
            if op == "input" and int(value) not in (fixed or {}):
                built.append(self.input(int(value)))
            elif args:
                built.append(self.apply(op, *[built[arg] for arg in args]))
            else:
                built.append(self.const(fixed[int(value)] if fixed and op == "input" else value))
        return built

    def finish(self, outputs: Sequence[int]) -> Graph:
        return prune(self.nodes, outputs)[0]

    def _share(self, key: object, node: Node) -> int:
        number = self._numbers.setdefault(key, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
        return number

    def _simplify(self, op: str, args: tuple[int, ...], operands: list[Node]) -> int | None:
        """Only identities that hold for every float32: zeros, infinities and NaN included.

        They may turn -0 into 0. No operator tells the two apart, since division is guarded.
        """
        first, last = operands[0], operands[-1]
        if op in ("add", "sub") and last == _ZERO:
            return args[0]
        if op in ("add", "sub") and first == _ZERO:
            return args[1] if op == "add" else self.apply("neg", args[1])
        if op == "div" and last == _ZERO:
            return self.const(1)  # the guard always fires, whatever the dividend
        if op in ("mul", "div") and last == _ONE:
            return args[0]  # x * 1 and x / 1 are exact
        if op == "mul" and first == _ONE:
            return args[1]
        if op == "neg" and first.op == "neg":
            return first.args[0]  # only the sign bit moves
        if op == "abs" and first.op in ("abs", "exp", "sqrt", "lt", "gt"):
            return args[0]  # never negative
        if op in ("abs", "log", "sqrt") and first.op in ("abs", "neg"):
            return self.apply(op, first.args[0])  # these drop the sign themselves
        if op in ("lt", "gt") and args[0] == args[1]:
            return self.const(0)  # false for NaN too
        if op in ("min", "max") and args[0] == args[1]:
            return args[0]
        return None


_ZERO = Node("const", (), 0.0)
_ONE = Node("const", (), 1.0)
