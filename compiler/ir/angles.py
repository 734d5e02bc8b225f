"""Which values jump by a whole turn, and filters that take the short way round on them.

`rate` and `lowpass` are linear, so the filter of a weighted sum is the same sum of filters. Each
angle in the sum gets a filter for angles, and the result differs from a plain filter's only where
an angle jumps: rate(0.5 - heading) becomes -angle_rate(heading).

`slew` is not linear, so it takes the short way only if its whole argument is an angle.
"""

import math
from collections.abc import Callable

import numpy as np

from gpcompile.compiler.ir.graph import FILTERS, RESULT, Graph, Node
from gpcompile.compiler.ir.operators import OPERATORS

TURNS = {  # a whole turn, by unit
    **dict.fromkeys(("rad", "radian", "radians"), math.tau),
    **dict.fromkeys(("deg", "degree", "degrees", "°"), 360.0),
    **dict.fromkeys(("turn", "turns", "rev"), 1.0),
}
_LINEAR = ("add", "sub", "neg", "mul", "div")
_ANGLES = ("wrap", "phase", "angle_lowpass", "angle_slew")


def turn_in(unit: str) -> float:
    """Return the size of a whole turn for a signal that wraps. Radians are the default."""
    return TURNS.get(unit.lower(), math.tau)


def is_same_turn(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-4)


class Angles:
    """Follows angles through a list of nodes that a reader is still appending to."""

    def __init__(self, nodes: list[Node], add: Callable[[Node], int]) -> None:
        self.nodes = nodes
        self.add = add
        self.turns: dict[int, float] = {}  # of the nodes that are angles themselves
        self._jumps: dict[int, float] = {}
        self._constants: dict[int, float] = {}
        self._results: dict[int, list[int]] = {}  # of each call, written out
        self._inlined: dict[int, int] = {}  # for a call, the result of its body
        self._followed = 0

    def jump_of(self, node: int) -> float:
        """Return how far a value jumps as its angles wrap: 0 if it has none, NaN if that varies."""
        while self._followed <= node:
            self._follow(self._followed)
            self._followed += 1
        return self._jump(node)

    def add_filter(self, node: Node) -> int:
        """Add a filter, and return the node of its value."""
        if f"angle_{node.op}" not in FILTERS or not self.jump_of(node.args[0]):
            return self.add(node)
        if node.op == "slew" and node.args[0] not in self.turns:
            return self.add(node)
        filtered: dict[int, int] = {}
        stack = [node.args[0]]
        while stack:
            waiting = [k for k in self._terms(stack[-1]) if k not in filtered]
            if waiting:
                stack += waiting
            elif (k := stack.pop()) not in filtered:
                filtered[k] = self._filter_term(node, k, filtered)
        return filtered[node.args[0]]

    def _jump(self, k: int) -> float:
        return self.turns.get(k) or self._jumps[k]

    def _follow(self, k: int) -> None:
        if k in self._jumps:
            return
        op, args, value = self.nodes[k]
        jumps = [self._jump(arg) for arg in args if self._jump(arg)]
        constants = [self._constants[arg] for arg in args if arg in self._constants]
        self._jumps[k] = 0
        if op == "const":
            self._constants[k] = value
        elif op in _LINEAR and len(constants) == len(args):
            with np.errstate(all="ignore"):
                self._constants[k] = float(OPERATORS[op].value(*map(np.float32, constants)))
        elif op in _ANGLES or (op == "atan2" and self._spans_full_turn(args[1])):
            self.turns[k] = math.tau
        elif op in ("call", RESULT):
            if op == "call":
                self._results[k] = self._inline(value.body, args)
            self._inlined[k] = (
                self._results[k][0] if op == "call" else self._results[args[0]][value]
            )
            self._jumps[k] = self._jump(self._inlined[k])
        elif jumps and op in ("add", "sub", "neg"):
            self._jumps[k] = jumps[0] if is_same_turn(jumps[0], jumps[-1]) else math.nan
        elif jumps and any(constants) and (op == "mul" or (op == "div" and self._jump(args[0]))):
            self._jumps[k] = jumps[0] * abs(constants[0]) ** (1 if op == "mul" else -1)
            is_converted = any(self.turns.get(arg, math.tau) != math.tau for arg in args)
            if is_converted and is_same_turn(self._jumps[k], math.tau):
                self.turns[k] = math.tau

    def _spans_full_turn(self, x: int) -> bool:
        """Return whether atan2(y, x) can go all the way round, which takes a negative x."""
        return self.nodes[x].op not in ("sqrt", "abs") and self._constants.get(x, -1) < 0

    def _inline(self, body: Graph, arguments: tuple[int, ...]) -> list[int]:
        places: list[int] = []
        for op, args, value in body.nodes:
            if op == "input":
                places.append(arguments[value])
            else:
                self.nodes.append(Node(op, tuple(places[arg] for arg in args), value))
                places.append(len(self.nodes) - 1)
                self._follow(places[-1])
        return [places[output] for output in body.outputs]

    def _terms(self, k: int) -> list[int]:
        """Return the operands that must be filtered in place of this node."""
        if k in self.turns or not self._jump(k):
            return []
        if k in self._inlined:
            return [self._inlined[k]]
        return [arg for arg in self.nodes[k].args if arg not in self._constants]

    def _filter_term(self, node: Node, k: int, filtered: dict[int, int]) -> int:
        def apply_filter(op: str, argument: int) -> int:
            return self.add(Node(op, (argument, *node.args[1:]), node.value))

        if is_same_turn(self.turns.get(k, 0), math.tau):
            return apply_filter(f"angle_{node.op}", k)
        if k in self.turns:
            radians = self.add(Node("const", (), float(np.float32(math.tau / self.turns[k]))))
            if node.op == "slew":  # its limit is in the angle's unit too
                node = node._replace(args=(k, self.add(Node("mul", (radians, node.args[1])))))
            angle = apply_filter(f"angle_{node.op}", self.add(Node("mul", (radians, k))))
            return self.add(Node("div", (angle, radians)))
        if not (terms := self._terms(k)):
            return apply_filter(node.op, k)
        op, args, _ = self.nodes[k]
        if k in self._inlined or (node.op == "rate" and op in ("add", "sub") and len(terms) == 1):
            result = filtered[terms[0]]  # the rate of a constant is 0
            return (
                self.add(Node("neg", (result,))) if op == "sub" and terms[0] == args[1] else result
            )
        return self.add(Node(op, tuple(filtered.get(arg, arg) for arg in args)))
