"""A tree's expressions as nodes of a graph."""

import functools
import itertools
import math
from collections import defaultdict

import numpy as np

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.graph import WHERE, Node
from gpcompile.compiler.ir.operators import ATOM, COMPARISON, OPERATORS
from gpcompile.compiler.law.tree import Expr, Place, value_of
from gpcompile.compiler.limits import MAX_OPERATIONS, MAX_POWER

_COMPARISONS = {"<": "lt", ">": "gt", "<=": "le", ">=": "ge"}
# The fewest and the most arguments of those that are no single operator.
_COMPOSED = {
    "sign": (1, 1),
    "clip": (3, 3),
    "where": (3, 3),
    "min": (2, math.inf),
    "max": (2, math.inf),
}
FUNCTIONS = list({x.name: None for x in OPERATORS.values() if x.binding == ATOM} | _COMPOSED)
PROGRAM_WORDS = ("prev", "rate", "lowpass", "integral", "phase", "fixed")
# Controllers' names for them, and those of cgpax and of textbooks.
_SYNONYMS = {word: x.name for x in OPERATORS.values() for word in x.function_names()}
_SYNONYMS |= {"|.|": "abs", "ln": "log", "sgn": "sign", "arctan2": "atan2", "clamp": "clip"}
_REWRITES = {
    "acos": "atan2(sqrt(1 - x^2), x)",
    "asin": "atan2(x, sqrt(1 - x^2))",
    "atan": "atan2(x, 1)",
    "cosh": "(exp(x) + exp(-x)) / 2",
    "log10": "log(x) / log(10)",
    "log2": "log(x) / log(2)",
    "pow": "x ^ 3",
    "sinh": "(exp(x) - exp(-x)) / 2",
    "tan": "sin(x) / cos(x)",
}
CONSTANTS = {"pi": math.pi, "\u03c0": math.pi, "inf": math.inf, "nan": math.nan}
HINTS = {
    ",": "Write decimals with a point, and one equation a line.",
    "=": "Write one equation a line, and compare with <, <=, > or >=.",
    ":": "An equation is written: name = expression",
    ".": "Write functions without a prefix, such as sin(x).",
    "|": "Write abs(x) for an absolute value, and the word or for either of two.",
    "&": "Write the word and.",
    "!": "Write the word not.",
    "[": "Observations are written i0, i1 and so on, and brackets are round.",
}
CONDITIONS = {"if", "elif", "elseif", "else", "then", "when", "unless", "while", "otherwise"}
CONDITION_ADVICE = (
    "equations have no conditions or loops. Choose with where, as in: u = where(x > 0, a, b)"
)


def error_at(place: Place | None, message: object) -> InputError:
    return InputError(f"line {place[0]}, column {place[1]}: {message}" if place else str(message))


def usual_spelling(function: str) -> str:
    """Return a built-in function's name as the docs spell it, and any other name as it is."""
    usual = _SYNONYMS.get(function.lower(), function.lower())
    return usual if usual in (*FUNCTIONS, *PROGRAM_WORDS) else str(function)


def is_function(name: str) -> bool:
    return name.lower() in _SYNONYMS or name.lower() in _COMPOSED


def _unknown_function(name: str, others: list[str]) -> object:
    """Explain that a function is missing. No near spelling is offered for a real one like tan."""
    lower = name.lower()
    if lower in _REWRITES:
        return f"there is no function {name}. Write it as in: {_REWRITES[lower]}"
    if lower in CONDITIONS:
        return CONDITION_ADVICE
    if "." in name:
        return HINTS["."]
    if hasattr(math, lower) or lower in np.__all__ or lower in ("sat", "sigmoid", "sech"):
        return f"there is no function {name}. There are: {', '.join(FUNCTIONS + others)}."
    return unknown("function", name, FUNCTIONS + others)


class ExpressionReader:
    """Adds nodes as they are written. A subclass says what names stand for."""

    # Whether a definition or a `where` becomes plain operators at each use, instead of a call.
    writes_out = False

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.operations = 0
        self.made: dict[Expr, list[int]] = defaultdict(list)  # a node for each use of its line
        self.fixed: list[int] = []  # the nodes that no search may tune
        self.place: Place | None = None  # of what is being read
        self._tests: set[int] = set()

    def lookup(self, name: str) -> int:
        raise NotImplementedError

    def special(self, call: Expr) -> int | None:
        """Return the node for a call whose arguments are not simply evaluated, if this is one."""
        return None

    def hole(self, mark: Expr, args: list[int]) -> int:
        raise InputError("? is a hole, which only a sketch may have: evolve --sketch FILE.")

    def other_functions(self) -> list[str]:
        return []

    def const(self, value: float) -> int:
        self.nodes.append(Node("const", (), float(np.float32(value))))
        return len(self.nodes) - 1

    def apply(self, op: str, *args: int) -> int:
        return self.add(Node(op, args))

    def add(self, node: Node, operations: int = 1) -> int:
        self.operations += operations
        if self.operations > MAX_OPERATIONS:
            raise InputError(f"past the limit of {MAX_OPERATIONS:,} operations.")
        self.nodes.append(node)
        return len(self.nodes) - 1

    def is_test(self, node: int) -> bool:
        """Tell whether a node can only be 1 or 0."""
        op = self.nodes[node].op
        return node in self._tests or (op in OPERATORS and OPERATORS[op].binding == COMPARISON)

    def expression(self, root: Expr) -> int:
        """Evaluate an expression, and give any error the place where it arose."""
        try:
            return self.evaluate(root)
        except InputError as error:
            raise error_at(self.place, error) from None

    def evaluate(self, root: Expr) -> int:
        """Add an expression's nodes from left to right, without recursion."""
        values: list[int] = []
        stack = [(root, False)]
        while stack:
            expr, is_ready = stack.pop()
            self.place = expr.place
            if is_ready or not expr.args:
                first = len(values) - len(expr.args)
                values[first:] = [self._combine(expr, values[first:])]
            elif expr.op == "call" and (node := self.special(expr)) is not None:
                values.append(node)
            else:
                stack += [(expr, True), *((arg, False) for arg in reversed(expr.args))]
                continue
            self.made[expr].append(values[-1])
        return values[0]

    def _combine(self, expr: Expr, args: list[int]) -> int:
        if (value := value_of(expr)) is not None:
            return self.const(value)
        match expr.op:
            case "name":
                return self.lookup(expr.word)
            case "hole":
                return self.hole(expr, args)
            case "call":
                return self.call(expr.word, args)
            case "power":
                return self._power(*args)
            case "compare":
                return self._chain(expr.word.split(), args)
            case "or" | "and" | "not":
                return self._logic(expr.op, *args)
        return self.apply(expr.op, *args)

    def call(self, name: str, args: list[int]) -> int:
        op = _SYNONYMS.get(name.lower(), name.lower())
        if not is_function(name):
            raise InputError(str(_unknown_function(name, self.other_functions())))
        check_arguments(op, len(args), *_COMPOSED.get(op) or [OPERATORS[op].arity])
        return self._composed(op, *args) if op in _COMPOSED else self.apply(op, *args)

    def _composed(self, op: str, first: int, *others: int) -> int:
        if op == "sign":
            return self.apply("sub", *(self.apply(x, first, self.const(0)) for x in ("gt", "lt")))
        if op == "clip":
            return self.apply("min", self.apply("max", first, others[0]), others[1])
        if op == "where":
            return self._choose(first, *others)
        return functools.reduce(functools.partial(self.apply, op), others, first)

    def _choose(self, condition: int, chosen: int, other: int) -> int:
        """Add a where, without products, which would let the other side's NaN through."""
        if self.nodes[other] == Node("const", (), 0.0):
            return self.apply("where", condition, chosen)
        if not self.writes_out:
            args = self._as_test(condition), chosen, other
            return self.add(Node("call", args, WHERE), WHERE.operations)
        sides = (condition, chosen), (self._logic("not", condition), other)
        return self.apply("add", *(self.apply("where", *side) for side in sides))

    def _as_test(self, node: int) -> int:
        """Return the node as 1 or 0. Anything but 0 and NaN is true."""
        if self.is_test(node):
            return node
        return self.apply("gt", self.apply("abs", node), self.const(0))

    def _logic(self, word: str, *args: int) -> int:
        tests = list(map(self._as_test, args))
        if word == "not":
            node = self.apply("sub", self.const(1), *tests)
        else:
            node = self.apply("max" if word == "or" else "mul", *tests)
        self._tests.add(node)
        return node

    def _chain(self, symbols: list[str], args: list[int]) -> int:
        """Add a chain such as a < x < b, which holds where both of its comparisons do."""
        pairs = zip(symbols, itertools.pairwise(args), strict=True)
        tests = [self.apply(_COMPARISONS[symbol], *pair) for symbol, pair in pairs]
        return functools.reduce(functools.partial(self._logic, "and"), tests)

    def _power(self, base: int, exponent: int) -> int:
        node = self.nodes[exponent]
        if node.op != "const" or node.value not in range(-MAX_POWER, MAX_POWER + 1):
            allowed = f"a whole number from -{MAX_POWER} to {MAX_POWER}"
            raise InputError(f"a power must be {allowed}. Use sqrt, exp or log for others.")
        self.fixed.append(exponent)
        result = base if node.value else self.const(1)
        for _ in range(abs(int(node.value)) - 1):
            result = self.apply("mul", result, base)
        return self.apply("div", self.const(1), result) if node.value < 0 else result


def check_arguments(function: str, count: int, least: int, most: float = 0) -> None:
    if not least <= count <= max(least, most):
        words = {1: "one argument", 2: "two arguments", 3: "three arguments"}
        wanted = words.get(least, f"{least} arguments") + " or more" * (most > least)
        raise InputError(f"{function} takes {wanted}, not {count}.")
