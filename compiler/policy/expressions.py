"""Expressions as text to nodes. The text is parsed, never evaluated."""

import functools
import itertools
import math
import re
from typing import Any

import numpy as np
from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.graph import Node
from gpcompile.compiler.ir.operators import ATOM, COMPARISON, OPERATORS
from gpcompile.compiler.limits import MAX_FLOAT32, MAX_OPERATIONS, MAX_POWER
from gpcompile.compiler.policy.equation_text import EquationText

# An LALR parser keeps its own stack. Python's `ast` gives up at 200 nested brackets.
_GRAMMAR = r"""
    equation: NAME ("(" NAME ("," NAME)* ")")? "=" either
    expression: either
    ?either: both | either "or"i both
    ?both: opposite | both "and"i opposite
    ?opposite: test | "not"i opposite -> negation
    ?test: sum (COMPARISON sum)*
    ?sum: product | sum "+" product -> add | sum "-" product -> sub
    ?product: signed | product "*" signed -> mul | product "/" signed -> div
    ?signed: power | "-" signed -> neg | "+" signed
    ?power: atom | atom POWER signed
    ?atom: NUMBER | NAME | "(" either ")" | (NAME | BARS) "(" either ("," either)* ")" -> call
        | HOLE | HOLE "(" either ("," either)* ")" -> call
    HOLE: "?"
    COMPARISON: "<=" | ">=" | "<" | ">"
    POWER: "**" | "^"
    BARS: "|.|"
    NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    %ignore /\s+|\\\n/
"""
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
_HINTS = {
    ",": "Write decimals with a point, and one equation a line.",
    "=": "Write one equation a line, and compare with <, <=, > or >=.",
    ":": "An equation is written: name = expression",
    ".": "Write functions without a prefix, such as sin(x).",
    "|": "Write abs(x) for an absolute value, and the word or for either of two.",
    "&": "Write the word and.",
    "!": "Write the word not.",
    "[": "Observations are written i0, i1 and so on, and brackets are round.",
}


@functools.cache
def _parser(names: str, positions: bool) -> Lark:
    grammar = f"{_GRAMMAR}NAME: /{names}/"
    starts = ["equation", "expression"]
    return Lark(grammar, parser="lalr", lexer="basic", start=starts, propagate_positions=positions)


def is_function(name: str) -> bool:
    return name.lower() in _SYNONYMS or name.lower() in _COMPOSED


def _unknown_function(name: str, others: list[str]) -> object:
    """The nearest spelling to a real function that we lack would be another law."""
    lower = name.lower()
    if lower in _REWRITES:
        return f"there is no function {name}. Write it as in: {_REWRITES[lower]}"
    if "." in name:
        return _HINTS["."]
    if hasattr(math, lower) or lower in np.__all__ or lower in ("sat", "sigmoid", "sech"):
        return f"there is no function {name}. There are: {', '.join(FUNCTIONS + others)}."
    return unknown("function", name, FUNCTIONS + others)


class ExpressionReader:
    """Adds nodes as they are written. A subclass says what names stand for."""

    names = r"[^\W\d]\w*"
    positions = False  # whether trees know where in the text they lie
    statement: EquationText  # the one that is being read

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.operations = 0
        self._tests: set[int] = set()

    def lookup(self, name: Token) -> int:
        raise NotImplementedError

    def special(self, call: Any) -> int | None:
        """The node for a call whose arguments are not simply evaluated, if this is one."""
        return None

    def hole(self, mark: Token, args: list[int] | None = None) -> int:
        raise self.error(mark, "? is a hole, which only a sketch may have: evolve --sketch FILE.")

    def negative(self, number: int) -> int:
        return self.const(-self.nodes[number].value)

    def other_functions(self) -> list[str]:
        return []

    def expression(self, statement: EquationText) -> int:
        return self.evaluate(*self.parse(statement, "expression"))

    def const(self, value: float) -> int:
        self.nodes.append(Node("const", (), float(np.float32(value))))
        return len(self.nodes) - 1

    def apply(self, op: str, *args: int) -> int:
        return self.add(Node(op, args))

    def add(self, node: Node, operations: int = 1) -> int:
        self.operations += operations
        if self.operations > MAX_OPERATIONS:
            raise self.statement.error(0, f"past the limit of {MAX_OPERATIONS:,} operations.")
        self.nodes.append(node)
        return len(self.nodes) - 1

    def is_test(self, node: int) -> bool:
        """Whether it can only be 1 or 0."""
        op = self.nodes[node].op
        return node in self._tests or (op in OPERATORS and OPERATORS[op].binding == COMPARISON)

    def error(self, token: Token, message: object) -> InputError:
        return self.statement.error(token.start_pos, message)

    def parse(self, statement: EquationText, start: str) -> list[Any]:
        self.statement = statement
        try:
            return _parser(self.names, self.positions).parse(statement.text, start).children
        except UnexpectedCharacters as error:
            offset, found = error.pos_in_stream, error.char
            hint = _HINTS.get(
                found, "Equations hold only numbers, names, arithmetic and functions."
            )
        except UnexpectedToken as error:
            if error.token.type == "$END":
                unclosed = statement.text.count("(") > statement.text.count(")")
                problem = (
                    "a bracket is not closed." if unclosed else "the equation is not finished."
                )
                raise statement.error(None, problem) from None
            offset, found = error.token.start_pos, str(error.token)
            hint = _HINTS.get(found, "")
            if "EQUAL" in error.expected:
                hint = "An equation is written: name = expression. A remark needs # before it."
            elif "STAR" in error.expected and error.token.type in ("NAME", "NUMBER", "LPAR"):
                hint = "An operator such as * is missing before it, or a # before a comment."
        raise statement.error(offset, f"unexpected {found!r}. {hint}".strip())

    def evaluate(self, root: Tree[Token] | Token) -> int:
        """Add an expression's nodes from left to right, without recursion."""
        values: list[int] = []
        stack: list[tuple[Any, bool]] = [(root, False)]
        while stack:
            item, ready = stack.pop()
            if isinstance(item, Token):
                read = self.number if item.type == "NUMBER" else self.lookup
                values.append(self.hole(item) if item == "?" else read(item))
                continue
            if item.data == "call" and not ready and (node := self.special(item)) is not None:
                values.append(node)
                continue
            operands = item.children[1:] if item.data == "call" else item.children
            operands = operands[::2] if item.data in ("power", "test") else operands
            if ready:
                values[-len(operands) :] = [self.combine(item, values[-len(operands) :])]
            else:
                stack += [(item, True), *((operand, False) for operand in reversed(operands))]
        return values[0]

    def combine(self, tree: Any, args: list[int]) -> int:
        if tree.data == "call":
            return (self.hole if tree.children[0] == "?" else self.call)(tree.children[0], args)
        if tree.data == "power":
            return self._power(tree.children[1], *args)
        if tree.data == "test":
            return self._chain(tree.children[1::2], args)
        if tree.data in ("either", "both", "negation"):
            return self._logic(str(tree.data), args)
        if tree.data == "neg" and getattr(tree.children[0], "type", "") == "NUMBER":
            return self.negative(args[0])
        return self.apply(str(tree.data), *args)

    def call(self, name: Token, args: list[int]) -> int:
        op = _SYNONYMS.get(name.lower(), name.lower())
        if not is_function(name):
            raise self.error(name, _unknown_function(str(name), self.other_functions()))
        composed = op in _COMPOSED and name != "only_if"
        least, most = _COMPOSED[op] if composed else (OPERATORS[op].arity,) * 2
        self.check_count(name, op, len(args), least, most)
        return self._composed(op, *args) if composed else self.apply(op, *args)

    def check_count(self, name: Token, op: str, count: int, least: int, most: float = 0) -> None:
        if not least <= count <= max(least, most):
            words = {1: "one argument", 2: "two arguments", 3: "three arguments"}
            wanted = words.get(least, f"{least} arguments") + " or more" * (most > least)
            raise self.error(name, f"{op} takes {wanted}, not {count}.")

    def _composed(self, op: str, first: int, *others: int) -> int:
        if op == "sign":
            return self.apply("sub", *(self.apply(x, first, self.const(0)) for x in ("gt", "lt")))
        if op == "clip":
            return self.apply("min", self.apply("max", first, others[0]), others[1])
        if op != "where":
            return functools.reduce(functools.partial(self.apply, op), others, first)
        # Not by products, through which the NaN of the side that was not chosen would pass.
        chosen = self.apply("where", first, others[0])
        if self.nodes[others[1]] == Node("const", (), 0.0):
            return chosen
        other = self.apply("where", self._logic("negation", [first]), others[1])
        return self.apply("add", chosen, other)

    def _logic(self, word: str, args: list[int]) -> int:
        """Anything but 0 and NaN is true."""
        tests = [
            x if self.is_test(x) else self.apply("gt", self.apply("abs", x), self.const(0))
            for x in args
        ]
        op = {"either": "max", "both": "mul", "negation": "sub"}[word]
        self._tests.add(node := self.apply(op, *([self.const(1)] if op == "sub" else []), *tests))
        return node

    def _chain(self, symbols: list[Token], args: list[int]) -> int:
        """a < x < b holds where both of its comparisons do."""
        pairs = zip(symbols, itertools.pairwise(args), strict=True)
        tests = [self.apply(_COMPARISONS[symbol], *pair) for symbol, pair in pairs]
        return functools.reduce(lambda *both: self._logic("both", list(both)), tests)

    def _power(self, symbol: Token, base: int, exponent: int) -> int:
        node = self.nodes[exponent]
        if node.op != "const" or node.value not in range(-MAX_POWER, MAX_POWER + 1):
            allowed = f"a whole number from -{MAX_POWER} to {MAX_POWER}"
            raise self.error(symbol, f"a power must be {allowed}. Use sqrt, exp or log for others.")
        result = base if node.value else self.const(1)
        for _ in range(abs(int(node.value)) - 1):
            result = self.apply("mul", result, base)
        return self.apply("div", self.const(1), result) if node.value < 0 else result

    def number(self, token: Token) -> int:
        if float(token) > MAX_FLOAT32:
            raise self.error(token, f"{token} is too large for float32, which ends at 3.4e38.")
        if np.float32(float(token)) == 0 and re.match(r"[0.]*[1-9]", token):
            raise self.error(token, f"{token} is too small for float32, which ends at 1e-45.")
        return self.const(float(token))
