"""The graph that every kind of policy reduces to, and that every target and engine reads."""

import struct
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.operators import OPERATORS


class Node(NamedTuple):
    """An operator on earlier nodes, an "input" (`value` is its index) or a "const".

    `expansion.py` reduces these others to operators and "prev":

    - "call": `value` is a Definition. If that has several results, only RESULT nodes read it.
    - RESULT: `value` is the number of one result of the call that is its argument.
    - One of FILTERS: `value` is the period.
    - "prev" has no arguments, and is what the node numbered `value` was at the last call. That
      node may come later, so the order of the nodes stays one that can be run.
    - "prev_action" is the same for an action after its clip: `value` is (action, low, high).

    Only a search's graphs have a WEIGHT or a HOLE.
    """

    op: str
    args: tuple[int, ...] = ()
    value: Any = 0


# With their number of arguments. Those for angles take the short way round.
FILTERS = {"rate": 1, "lowpass": 2, "integral": 2, "phase": 1, "slew": 2}
FILTERS |= {"angle_rate": 1, "angle_lowpass": 2, "angle_slew": 2}
RECALLS = ("prev", "prev_action")
RESULT = "result"
WEIGHT = "weight"  # a constant that a search will fill in: `value` is its number
HOLE = "hole"  # a sketch's `?`: `value` is its number, and its arguments are what it may read


class Graph(NamedTuple):
    """Nodes in an order that can be run, and the node behind each action.

    An action is its node's value with NaN replaced by 0, clipped to the action's bounds.
    """

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]


class NamedGraph(NamedTuple):
    """A graph, and the names that the user gave to some of its nodes."""

    graph: Graph
    names: dict[int, str]


@dataclass(frozen=True)
class Definition:
    """A user's own operator. Its body's inputs are its parameters, and it has no memory."""

    name: str
    parameters: tuple[str, ...]
    body: Graph = field(hash=False)
    names: Mapping[int, str] = field(default_factory=dict, hash=False)  # of its local values

    @property
    def has_several_results(self) -> bool:
        return len(self.body.outputs) > 1

    @cached_property
    def operations(self) -> int:
        return sum(map(_count_node_operations, self.body.nodes))


# where(test, a, b), which code calls by that name. It is the sum of the two sides, of which the
# operator "where" has made one 0.
WHERE = Definition(
    "where",
    ("test", "a", "b"),
    Graph(
        (
            *(Node("input", (), k) for k in range(3)),
            Node("where", (0, 1)),
            Node("const", (), 1.0),
            Node("sub", (4, 0)),
            Node("where", (5, 2)),
            Node("add", (3, 6)),
        ),
        (7,),
    ),
)


def count_operations(graph: Graph) -> int:
    """Return the size of a policy: its operator nodes, without each action's final tanh."""
    return sum(map(_count_node_operations, graph.nodes)) - len(final_tanhs(graph))


def _count_node_operations(node: Node) -> int:
    if node.op == "call":
        return int(node.value.operations)
    return int(node.op in RECALLS or (bool(node.args) and node.op != RESULT))


def has_memory(graph: Graph) -> bool:
    return any(node.op in FILTERS or node.op in RECALLS for node in graph.nodes)


def definitions_of(graph: Graph) -> list[Definition]:
    """Return the user's definitions, each after those that it uses."""
    definitions: dict[str, Definition] = {}

    def visit(nodes: Sequence[Node]) -> None:
        for definition in (node.value for node in nodes if node.op == "call"):
            if definition != WHERE and definition.name not in definitions:
                visit(definition.body.nodes)
                definitions[definition.name] = definition

    visit(graph.nodes)
    return list(definitions.values())


def inline_calls(
    nodes: Sequence[Node], add: Callable[[int, Node], int], arguments: Sequence[int] | None = None
) -> list[int]:
    """Pass each node to `add`, with the body of a definition in place of each call.

    `add` takes the number of the node that is being replaced and a node whose operands it gave
    earlier, and gives a new number. Returns the new number of each of the `nodes`.
    """
    numbers: list[int] = []
    results: dict[int, list[int]] = {}
    for k, (op, args, value) in enumerate(nodes):
        operands = tuple(numbers[arg] for arg in args)
        if op == "call":
            inner = inline_calls(value.body.nodes, lambda _, node, k=k: add(k, node), operands)  # type: ignore[misc]
            results[k] = [inner[output] for output in value.body.outputs]
            numbers.append(results[k][0])
        elif op == RESULT:
            numbers.append(results[args[0]][value])
        elif op == "input" and arguments is not None:
            numbers.append(arguments[value])
        else:
            numbers.append(add(k, Node(op, operands, value)))
    return numbers


def without_calls(graph: Graph) -> Graph:
    """Return the graph with each use of a definition written out, and nothing folded."""
    nodes: list[Node] = []

    def add(_: int, node: Node) -> int:
        nodes.append(node)
        return len(nodes) - 1

    numbers = inline_calls(graph.nodes, add)
    linked = [
        node._replace(value=numbers[node.value]) if node.op == "prev" else node for node in nodes
    ]
    return prune(linked, [numbers[k] for k in graph.outputs])[0]


def recalled_node(graph: Graph, node: Node) -> int:
    """Return the node whose last value a "prev" or a "prev_action" gives."""
    return int(node.value if node.op == "prev" else graph.outputs[node.value[0]])


def final_tanhs(graph: Graph) -> set[int]:
    """Return the tanh nodes that end an action and that no other node reads."""
    read = {arg for node in graph.nodes for arg in node.args}
    return {k for k in graph.outputs if graph.nodes[k].op == "tanh" and k not in read}


def without_final_tanh(graph: Graph) -> Graph:
    """Return the graph with each action as it is before its tanh, if it has one."""
    inner = [graph.nodes[k].args[0] if graph.nodes[k].op == "tanh" else k for k in graph.outputs]
    return prune(graph.nodes, inner)[0]


def inputs_read(graph: Graph) -> list[int]:
    """Return the indices of the observations that the graph reads, in order."""
    return sorted({int(node.value) for node in graph.nodes if node.op == "input"})


def find_action_inputs(graph: Graph) -> list[list[int]]:
    """Return, for each action, the indices of the observations that can affect it."""
    masks = [0] * len(graph.nodes)
    converged = False
    recalls = {
        k: recalled_node(graph, node) for k, node in enumerate(graph.nodes) if node.op in RECALLS
    }
    while not converged:
        for k, node in enumerate(graph.nodes):
            if node.op == "input":
                masks[k] |= 1 << int(node.value)
            operands = (recalls[k],) if k in recalls else node.args
            for arg in operands:
                masks[k] |= masks[arg]
        converged = all(masks[k] | masks[source] == masks[k] for k, source in recalls.items())
    read = inputs_read(graph)
    return [[index for index in read if masks[output] >> index & 1] for output in graph.outputs]


def prune(nodes: Sequence[Node], outputs: Sequence[int]) -> tuple[Graph, dict[int, int]]:
    """Keep what the outputs need, depth first, so that equal policies give equal graphs.

    Also returns the new number of each node that was kept.
    """
    numbers: dict[int, int] = {}
    kept: list[Node] = []
    prevs: dict[int, int] = {}  # by the node that each recalls
    roots = list(outputs)
    for root in roots:  # which grows by what each prev recalls
        stack = [root]
        while stack:
            node = nodes[stack[-1]]
            waiting = [arg for arg in reversed(node.args) if arg not in numbers]
            if waiting:
                stack += waiting
            elif (old := stack.pop()) not in numbers:
                numbers[old] = (
                    prevs.setdefault(node.value, len(kept)) if node.op == "prev" else len(kept)
                )
                if numbers[old] == len(kept):
                    kept.append(
                        Node(node.op, tuple([numbers[arg] for arg in node.args]), node.value)
                    )
                    if node.op == "prev":
                        roots.append(node.value)
    for source, k in prevs.items():
        kept[k] = Node("prev", (), numbers[source])
    return Graph(tuple(kept), tuple(numbers[output] for output in outputs)), numbers


class Builder:
    """Makes a graph, sharing equal nodes and folding constants, without changing any value.

    If it `keeps_reads`, no operand is dropped, as in x < x. With memory, what is read decides
    which readings and cells can make a call fail.
    """

    def __init__(self, keeps_reads: bool = False) -> None:
        self.keeps_reads = keeps_reads
        self.nodes: list[Node] = []
        self._numbers: dict[object, int] = {}
        self._named: set[int] = set()
        self._folded: dict[int, list[int]] = {}  # the results of each call on constants

    def input(self, index: int) -> int:
        return self._share(index, Node("input", (), index))

    def const(self, value: float) -> int:
        single = float(np.float32(value))
        # Keyed by bits, because 0.0 == -0.0 and NaN != NaN.
        return self._share(struct.pack("f", single), Node("const", (), single))

    def apply(self, op: str, *args: int) -> int:
        operands = [self.nodes[arg] for arg in args]
        if all(operand.op == "const" for operand in operands) and self._named.isdisjoint(args):
            with np.errstate(all="ignore"):
                return self.const(
                    OPERATORS[op].value(*(np.float32(operand.value) for operand in operands))
                )
        simpler = self._simplify(op, args, operands)
        if simpler is not None:
            return simpler
        # a + b and b + a round alike, so they are one node; the first spelling is kept.
        key = (op, *sorted(args)) if op in ("add", "mul") else (op, *args)
        return self._share(key, Node(op, args))

    def copy(
        self, graph: Graph, fixed: Mapping[int, float] | None = None, named: Container[int] = ()
    ) -> list[int]:
        """Add the graph's nodes, and return the new number of each. `fixed` gives inputs a value.

        A constant that is `named` stays apart from others of its value, and is folded into none.
        """
        self.keeps_reads |= has_memory(graph)
        built: list[int] = []
        for k, node in enumerate(graph.nodes):
            if node.op == "input" and fixed and int(node.value) in fixed:
                built.append(self.const(fixed[int(node.value)]))
            elif node.op == "const" and k in named:
                built.append(self._share(object(), node))
                self._named.add(built[-1])
            else:
                built.append(self.add(node._replace(args=tuple([built[arg] for arg in node.args]))))
        for node, number in zip(graph.nodes, built, strict=True):
            if node.op == "prev":
                self.feed(number, built[node.value])
        return built

    def add(self, node: Node) -> int:
        """Add a node of any kind. A "prev" is never shared, and needs a source from `feed`."""
        op, args, value = node
        if op in OPERATORS:
            return self.apply(op, *args)
        if op in ("input", "const"):
            return self.input(int(value)) if op == "input" else self.const(value)
        if op == "call" and all(self.nodes[arg].op == "const" for arg in args):
            given = {k: self.nodes[arg].value for k, arg in enumerate(args)}
            built = self.copy(value.body, given)
            results = [built[k] for k in value.body.outputs]
            if not value.has_several_results:
                return int(results[0])
            self._folded[self._share(node, node)] = results
        if op == RESULT and args[0] in self._folded:
            return self._folded[args[0]][int(value)]
        return self._share(object() if op == "prev" else node, node)

    def feed(self, prev: int, source: int) -> None:
        self.nodes[prev] = Node("prev", (), source)

    def finish(self, outputs: Sequence[int]) -> Graph:
        return prune(self.nodes, outputs)[0]

    def _share(self, key: object, node: Node) -> int:
        number = self._numbers.setdefault(key, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
        return number

    def _simplify(self, op: str, args: tuple[int, ...], operands: list[Node]) -> int | None:
        """Apply an identity that holds for every float32, or return None.

        Zeros, infinities and NaN are included.

        They may turn -0 into 0. No operator tells the two apart, since division is guarded.
        """
        first, last = operands[0], operands[-1]
        if op in ("add", "sub") and last == _ZERO:
            return args[0]
        if op in ("add", "sub") and first == _ZERO:
            return args[1] if op == "add" else self.apply("neg", args[1])
        if op == "div" and last == _ZERO and not self.keeps_reads:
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
        if op in ("lt", "gt") and args[0] == args[1] and not self.keeps_reads:
            return self.const(0)  # false for NaN too
        if op in ("min", "max") and args[0] == args[1]:
            return args[0]
        return None


_ZERO = Node("const", (), 0.0)
_ONE = Node("const", (), 1.0)
