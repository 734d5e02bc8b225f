"""A graph of scalar operations with loops, shared and simplified as it is built.

Kinds are "f" (float32), "i" (int32), "u" (uint32), "b" (bool) and "k" (a random key). Only
the GPU's maths functions use "d" (float64).
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpcompile.runtime.kernel.simplify import simplify

DTYPES: dict[str, Any] = {"f": np.float32, "i": np.int32, "u": np.uint32, "b": np.bool_}
FAR_ANGLE = 8192.0
TOP = 0  # the scope outside every loop

Body = Callable[[list[int]], list[int]]
# A guess about values that are carried from pass to pass. For each, the position of the first
# value that always equals it, or None if it is always the constant that it starts as.
Classes = list[int | None]

_FOLD: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    # For integers, XLA has x / 0 as -1 with a remainder of x.
    "div": lambda a, b: a / b if a.dtype.kind == "f" else np.int64(a / b if b else -1),
    "rem": lambda a, b: np.fmod(a, b) if a.dtype.kind == "f" or b else a,
    "neg": np.negative,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "round": np.rint,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": np.left_shift,
    "shr": lambda a, b: (a.view(np.uint32) >> b.view(np.uint32)).view(a.dtype),
    "sar": lambda a, b: (a.view(np.int32) >> b.view(np.int32)).view(a.dtype),
}
_ON_BOOLS = {"add": "or", "max": "or", "mul": "and", "min": "and"}
_MOST_NODES = 3_000_000  # Brax's walker2d takes 100,000
_COMMUTATIVE = {"add", "mul", "and", "or", "xor", "eq"}


class UnsupportedError(NotImplementedError):
    """The task does something that the native engine cannot lower."""


class Scalar(NamedTuple):
    """`select` takes (test, if true, if false). Leaves keep what they stand for in `tag`.

    `far_sin` and `far_cos` take (x, a value): they give that value, or from FAR_ANGLE on libm's.
    `lookup` takes (a `table`, a row as a float). A table is of kind "t", and its tag has its bytes.
    `when` takes (test, value, otherwise), and its tag is shared by those that were made together.
    """

    op: str
    kind: str
    args: tuple[int, ...] = ()
    tag: Any = None


@dataclass
class Loop:
    """Carries start as `inits` and become `nexts` on each pass; a "result" is a final carry."""

    parent: int
    inits: list[int]
    carries: list[int]
    nexts: list[int]
    length: int | None
    # The position of a carry whose being false makes a pass change nothing in that lane.
    flag: int | None
    last: int | None  # if it always makes all of its passes, a node that is true in the last


class ScalarGraph:
    """A `strict` graph is never simplified, and each of its operations is rounded as IEEE says."""

    def __init__(self, strict: bool = False) -> None:
        self.strict = strict
        self.nodes: list[Scalar] = []
        self.scopes: list[int] = []  # the innermost loop in which each node varies
        self.values: dict[int, Any] = {}  # of the constants
        self.loops: dict[int, Loop] = {}
        self._numbers: dict[Scalar, int] = {}
        self._made: dict[tuple[str, str, tuple[int, ...]], int] = {}
        self._whole: dict[tuple[str, int], int] = {}
        self._proven: dict[Hashable, Classes] = {}  # for each loop of the source
        self._groups: dict[tuple[int, ...], int] = {}
        self._open = [TOP]
        self._loops_begun = 0

    def leaf(self, op: str, kind: str, tag: Hashable, scope: int = TOP) -> int:
        return self._share(Scalar(op, kind, (), tag), scope)

    def const(self, kind: str, value: Any) -> int:
        if type(value) is int and (kind, value) in self._whole:  # a shortcut for 0, 1 and the like
            return self._whole[kind, value]
        if type(value) is int:
            return self._whole.setdefault((kind, value), self.const(kind, np.asarray(value)))
        value = np.asarray(value).astype(np.float64 if kind == "d" else DTYPES[kind])[()]
        if value == 0 and not self.strict:
            value = DTYPES[kind](0)  # physics does not care for the sign of zero
        node = self.leaf("const", kind, value.tobytes())
        self.values[node] = value
        return node

    def op(self, op: str, kind: str, *args: int) -> int:
        """Return the node for an operation whose result has this kind."""
        key = (op, kind, args)
        if key not in self._made:
            self._made[key] = self._make(op, kind, args)
        return self._made[key]

    def _make(self, op: str, kind: str, args: tuple[int, ...]) -> int:
        op = _ON_BOOLS.get(op, op) if kind == "b" else op
        if op not in ("select", "key") and all(arg in self.values for arg in args):
            return self._fold(op, kind, [self.values[arg] for arg in args])
        if op in _COMMUTATIVE:
            args = tuple(sorted(args, key=lambda arg: (arg in self.values, arg)))  # constant last
        simpler = None if self.strict else simplify(self, op, kind, args)
        if simpler is not None:
            return simpler
        return self._share(Scalar(op, kind, args), max(self.scopes[arg] for arg in args))

    def _fold(self, op: str, kind: str, values: list[Any]) -> int:
        with np.errstate(all="ignore"):
            if op == "bitcast":
                return self.const(kind, values[0].view(DTYPES[kind]))
            if op == "cast" and kind in "iu" and values[0].dtype.kind == "f":  # it saturates
                ends = np.iinfo(DTYPES[kind])
                return self.const(kind, np.nan_to_num(float(values[0])).clip(ends.min, ends.max))
            return self.const(kind, values[0] if op == "cast" else _FOLD[op](*values))

    def _share(self, node: Scalar, scope: int) -> int:
        number = self._numbers.setdefault(node, len(self.nodes))
        if number == len(self.nodes):
            if number == _MOST_NODES:
                raise UnsupportedError(f"a step of over {_MOST_NODES:,} operations")
            self.nodes.append(node)
            self.scopes.append(scope)
        return number

    def when(self, test: int, values: list[int], otherwise: list[int]) -> list[int]:
        """Return `values`, with a promise that they equal `otherwise` wherever `test` is false.

        If it is false in every lane, a target may skip all that only the values need.
        """
        if test in self.values:
            return values if self.values[test] else otherwise
        group = self._groups.setdefault(key := (test, *values, *otherwise), len(self._groups))
        scope = max(self.scopes[node] for node in key)
        return [
            self._share(Scalar("when", self.nodes[new].kind, (test, new, old), group), scope)
            if new != old
            else old
            for new, old in zip(values, otherwise, strict=True)
        ]

    def forget_sources(self) -> None:
        """Let go of the traced loops, which hold much memory and cannot be pickled."""
        self._proven.clear()

    def loop(
        self,
        body: Body,
        inits: list[int],
        length: int | None,
        flagged: bool = False,
        all_vary: bool = False,
        source: Hashable = None,
    ) -> list[int]:
        """Apply `body` `length` times. If `flagged`, only while its first value is true.

        Unless `all_vary`, `body` is built several times, to find the values that stay constant.
        A loop with the `source` of an earlier one begins with what was found there.
        """
        if length == 0:
            return inits
        classes: Classes = [*range(len(inits))] if all_vary else self.initial_classes(inits)
        if source in self._proven:
            classes = _intersect(classes, self._proven[source], inits)
        settled = False
        while not settled:
            self._loops_begun += 1
            scope = self._loops_begun
            carries = self.placeholders("carry", inits, classes, scope)
            self._open.append(scope)
            nexts = body(carries)
            self._open.pop()
            classes, settled = refine(classes, carries, nexts)
        if source is not None:
            self._proven[source] = classes
        flag = 0 if flagged else self._find_flag(carries, nexts)
        if flag is not None and (flag := classes[flag]) is None:
            if not self.values[carries[0]]:
                return inits
            if length is None:
                raise UnsupportedError("a loop that never ends")
        parent = self._open[-1]
        last = self.leaf("last", "b", scope, scope) if flag is None else None
        self.loops[scope] = Loop(parent, inits, carries, nexts, length, flag, last)
        return [
            init if k is None else self.leaf("result", self.nodes[init].kind, (scope, k), parent)
            for init, k in zip(inits, classes, strict=True)
        ]

    def initial_classes(self, inits: list[int]) -> Classes:
        """Make the most hopeful guess: constants stay constant, and equal values stay equal."""
        first: dict[int, int] = {}
        return [None if x in self.values else first.setdefault(x, k) for k, x in enumerate(inits)]

    def placeholders(self, op: str, inits: list[int], classes: Classes, scope: int) -> list[int]:
        """Return the nodes that one pass starts from, under a guess."""
        if any(self.nodes[init].kind == "k" for init in inits):
            raise UnsupportedError("a typed random key kept from one step to the next")
        return [
            init if k is None else self.leaf(op, self.nodes[init].kind, (scope, k), scope)
            for init, k in zip(inits, classes, strict=True)
        ]

    def _find_flag(self, carries: list[int], nexts: list[int]) -> int | None:
        """Spot a `while` written as a scan around a `cond`, as jaxopt writes its solvers."""

        def implies(test: int, flag: int) -> bool:
            return test == flag or (self.nodes[test].op == "and" and flag in self.nodes[test].args)

        def rests(flag: int, carry: int, after: int) -> bool:
            op, _, args, _ = self.nodes[after]
            if carry == flag:
                return implies(after, flag) and after != flag
            return after == carry or (
                op == "select" and args[2] == carry and implies(args[0], flag)
            )

        for k, flag in enumerate(carries):
            could_be = self.nodes[flag][:2] == ("carry", "b")
            if could_be and all(rests(flag, *pair) for pair in zip(carries, nexts, strict=True)):
                return k
        return None


def _intersect(classes: Classes, others: Classes, inits: list[int]) -> Classes:
    """Return the guess that hopes only for what both of two guesses do."""
    first: dict[tuple[int, int | None], int] = {}
    return [
        None if one is other is None else first.setdefault((init, other), k)
        for k, (one, other, init) in enumerate(zip(classes, others, inits, strict=True))
    ]


def refine(classes: Classes, before: list[int], after: list[int]) -> tuple[Classes, bool]:
    """Part the values that one pass has told apart. If none were, induction proves the guess."""
    first: dict[tuple[int, int], int] = {}
    better = [
        None if representative is None and old == new else first.setdefault((old, new), k)
        for k, (representative, old, new) in enumerate(zip(classes, before, after, strict=True))
    ]
    return better, better == classes
