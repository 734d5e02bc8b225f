"""Equations as text to a graph. The text is parsed, never evaluated."""

import functools
import itertools
import math
import re
from functools import cache
from typing import Any

import numpy as np
from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.graph import NamedGraph, Node, prune
from gpcompile.compiler.ir.identifiers import identifiers
from gpcompile.compiler.ir.operators import ATOM, CGPAX_CONSTANTS, OPERATORS
from gpcompile.compiler.limits import MAX_ACTIONS, MAX_FLOAT32, MAX_OPERATIONS, MAX_POWER
from gpcompile.compiler.policy.equation_text import EquationText, split_equations

# An LALR parser keeps its own stack. Python's `ast` gives up at 200 nested brackets.
_GRAMMAR = r"""
    start: NAME "=" test
    ?test: sum (COMPARISON sum)*
    ?sum: product | sum "+" product -> add | sum "-" product -> sub
    ?product: signed | product "*" signed -> mul | product "/" signed -> div
    ?signed: power | "-" signed -> neg | "+" signed
    ?power: atom | atom POWER signed
    ?atom: NUMBER | NAME | "(" test ")" | (NAME | BARS) "(" test ("," test)* ")" -> call
    COMPARISON: "<" | ">"
    POWER: "**" | "^"
    BARS: "|.|"
    NAME: /[^\W\d]\w*/
    NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    %ignore /\s+|\\\n/
"""
_FUNCTIONS = [name for name, operator in OPERATORS.items() if operator.binding == ATOM]
# Controllers' names for them, and those of cgpax and of textbooks.
_SYNONYMS = {word: x.name for x in OPERATORS.values() for word in x.function_names()}
_SYNONYMS |= {"|.|": "abs", "ln": "log", "sgn": "sign"}
_REWRITES = {
    "clip": "min(max(x, low), high)",
    "cosh": "(exp(x) + exp(-x)) / 2",
    "log10": "log(x) / log(10)",
    "log2": "log(x) / log(2)",
    "pow": "x ^ 3",
    "sinh": "(exp(x) - exp(-x)) / 2",
    "tan": "sin(x) / cos(x)",
}
_CONSTANTS = {"pi": math.pi, "\u03c0": math.pi, "inf": math.inf, "nan": math.nan}
_HINTS = {
    ",": "Write decimals with a point, and one equation a line.",
    "=": "Write one equation a line, and compare with < or >.",
    ":": "An equation is written: name = expression",
    ".": "Write functions without a prefix, such as sin(x).",
    "|": "Write abs(x) for an absolute value.",
    "[": "Observations are written i0, i1 and so on, and brackets are round.",
}


def parse_equations(
    text: str, observations: tuple[str, ...], actions: tuple[str, ...] | None, cgpax: bool = False
) -> NamedGraph:
    """The graph that the text spells. Without `actions`, they are o0 up to the highest defined.

    `cgpax` adds what that tool leaves out: two constant inputs, and a tanh on each action.
    """
    statements = split_equations(text, (*observations, *(actions or ())))
    if not statements:
        raise InputError("there are no equations. Write one a line, such as: o0 = i0 - 2 * i1")
    reader = _Reader(observations, actions, cgpax)
    for statement in statements:
        reader.read(statement)
    return reader.finish()


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _parse(statement: EquationText) -> Tree[Token]:
    try:
        return _parser().parse(statement.text)
    except UnexpectedCharacters as error:
        offset, found = error.pos_in_stream, error.char
        hint = _HINTS.get(found, "Equations hold only numbers, names, arithmetic and functions.")
    except UnexpectedToken as error:
        if error.token.type == "$END":
            unclosed = statement.text.count("(") > statement.text.count(")")
            problem = "a bracket is not closed." if unclosed else "the equation is not finished."
            raise statement.error(None, problem) from None
        offset, found = error.token.start_pos, str(error.token)
        hint = _HINTS.get(found, "")
        if "EQUAL" in error.expected:
            hint = "An equation is written: name = expression. A remark needs # before it."
        elif "STAR" in error.expected and error.token.type in ("NAME", "NUMBER", "LPAR"):
            hint = "An operator such as * is missing before it, or a # before a comment."
    raise statement.error(offset, f"unexpected {found!r}. {hint}".strip())


def _unknown_function(name: str) -> object:
    """The nearest spelling to a real function that we lack would be another law."""
    known, lower = [*_FUNCTIONS, "sign"], name.lower()
    if lower in _REWRITES:
        return f"there is no function {name}. Write it as in: {_REWRITES[lower]}"
    if hasattr(math, lower) or lower in np.__all__ or lower in ("sat", "sigmoid", "sech"):
        return f"there is no function {name}. There are: {', '.join(known)}."
    return unknown("function", name, known)


class _Reader:
    """Turns statements into nodes, one after the other."""

    def __init__(
        self, observations: tuple[str, ...], actions: tuple[str, ...] | None, cgpax: bool
    ) -> None:
        self.cgpax, self.actions, self.size = cgpax, actions, len(observations)
        self.inputs, self.outputs = identifiers(observations, actions or ())
        self.nodes = [Node("input", (), index) for index in range(self.size)]
        self.nodes += [Node("const", (), float(np.float32(x))) for x in CGPAX_CONSTANTS if cgpax]
        self.operations = 0
        # Each way to write a signal. Where they clash, its identifier wins over a position.
        self.signals = {f"i{k}": ("i", k) for k in range(len(self.nodes))}
        for kind, names in (("o", actions or ()), ("i", observations)):
            self.signals |= {name: (kind, k) for k, name in enumerate(names)}
        for kind, words in (("o", self.outputs), ("i", self.inputs)):
            self.signals |= {word: (kind, k) for k, word in enumerate(words)}
        self.any_case = {name.lower(): signal for name, signal in self.signals.items()}
        self.defined: dict[str, int] = {}
        self.results: dict[int, int] = {}

    def read(self, statement: EquationText) -> None:
        self.statement = statement
        tree = _parse(statement)
        name: Any = tree.children[0]
        value = self._evaluate(tree.children[1])
        kind, index = self._signal(name)
        if kind == "i":
            raise self._error(name, f"{name} is an observation. Give this value another name.")
        if name in self.defined or (kind == "o" and index in self.results):
            raise self._error(name, f"{name} is defined twice. Give each value its own name.")
        if kind == "o":
            self.results[index] = value
        else:
            self.defined[str(name)] = value

    def finish(self) -> NamedGraph:
        count = len(self.outputs) or max(self.results, default=0) + 1
        for index in range(count):
            if index not in self.results:
                name = f"{self.outputs[index]} (o{index})" if self.outputs else f"o{index}"
                raise self.statement.error(None, f"there is no equation for the action {name}.")
        results = [self.results[index] for index in range(count)]
        if self.cgpax:
            results = [self._apply("tanh", result) for result in results]
        graph, numbers = prune(self.nodes, results)
        names = {
            numbers[k]: name
            for name, k in reversed(self.defined.items())
            if k in numbers and self.nodes[k].op != "input"
        }
        return NamedGraph(graph, names)

    def _evaluate(self, root: Tree[Token] | Token) -> int:
        """Add an expression's nodes from left to right, without recursion."""
        values: list[int] = []
        stack: list[tuple[Any, bool]] = [(root, False)]
        while stack:
            item, ready = stack.pop()
            if isinstance(item, Token):
                values.append(self._number(item) if item.type == "NUMBER" else self._name(item))
                continue
            operands = item.children[1:] if item.data == "call" else item.children
            operands = operands[::2] if item.data in ("power", "test") else operands
            if ready:
                values[-len(operands) :] = [self._combine(item, values[-len(operands) :])]
            else:
                stack += [(item, True), *((operand, False) for operand in reversed(operands))]
        return values[0]

    def _combine(self, tree: Any, args: list[int]) -> int:
        if tree.data == "call":
            return self._call(tree.children[0], args)
        if tree.data == "power":
            return self._power(tree.children[1], *args)
        if tree.data == "test":
            return self._chain(tree.children[1::2], args)
        if tree.data == "neg" and getattr(tree.children[0], "type", "") == "NUMBER":
            return self._const(-self.nodes[args[0]].value)
        return self._apply(str(tree.data), *args)

    def _call(self, name: Token, args: list[int]) -> int:
        op = _SYNONYMS.get(name.lower(), name.lower())
        if op not in ("sign", *_SYNONYMS.values()):
            raise self._error(name, _unknown_function(str(name)))
        arity = 1 if op == "sign" else OPERATORS[op].arity
        if len(args) != arity:
            wanted = "one argument" if arity == 1 else "two arguments"
            raise self._error(name, f"{op} takes {wanted}, not {len(args)}.")
        if op == "sign":
            return self._apply(
                "sub", *(self._apply(x, *args, self._const(0)) for x in ("gt", "lt"))
            )
        return self._apply(op, *args)

    def _chain(self, symbols: list[Token], args: list[int]) -> int:
        """a < x < b holds where both of its comparisons do."""
        pairs = zip(symbols, itertools.pairwise(args), strict=True)
        tests = [self._apply("lt" if symbol == "<" else "gt", *pair) for symbol, pair in pairs]
        return functools.reduce(functools.partial(self._apply, "mul"), tests)

    def _power(self, symbol: Token, base: int, exponent: int) -> int:
        node = self.nodes[exponent]
        if node.op != "const" or node.value not in range(-MAX_POWER, MAX_POWER + 1):
            allowed = f"a whole number from -{MAX_POWER} to {MAX_POWER}"
            raise self._error(
                symbol, f"a power must be {allowed}. Use sqrt, exp or log for others."
            )
        result = base if node.value else self._const(1)
        for _ in range(abs(int(node.value)) - 1):
            result = self._apply("mul", result, base)
        return self._apply("div", self._const(1), result) if node.value < 0 else result

    def _number(self, token: Token) -> int:
        if float(token) > MAX_FLOAT32:
            raise self._error(token, f"{token} is too large for float32, which ends at 3.4e38.")
        if np.float32(float(token)) == 0 and re.match(r"[0.]*[1-9]", token):
            raise self._error(token, f"{token} is too small for float32, which ends at 1e-45.")
        return self._const(float(token))

    def _name(self, name: Token) -> int:
        if name in self.defined:
            return self.defined[name]
        kind, index = self._signal(name, any_case=True)
        if kind == "i":
            return index
        if kind == "o" and index in self.results:
            return self.results[index]
        if name.lower() in _CONSTANTS:
            return self._const(_CONSTANTS[name.lower()])
        if kind == "o" or name in _FUNCTIONS:
            problem = (
                "is used before it is defined" if kind else "needs brackets around its argument"
            )
            raise self._error(name, f"{name} {problem}.")
        error = unknown("name", str(name), [*self.inputs, *self.defined])
        raise self._error(name, f"{error} Define a name before using it.")

    def _signal(self, name: Token, any_case: bool = False) -> tuple[str, int]:
        """("i", k) for an observation, ("o", k) for an action, or ("", 0) for neither."""
        signal = self.signals.get(name)
        alike = self.any_case.get(name.lower())
        if signal is None and alike and (any_case or alike[0] == "o"):
            signal = alike
        if signal:
            return signal
        position = re.fullmatch(r"([io])([0-9]{1,9})", name.lower())
        if not position:
            return "", 0
        kind, index = position[1], int(position[2])
        count = self.size if kind == "i" else len(self.outputs) or MAX_ACTIONS
        if index >= count:
            noun = "observations" if kind == "i" else "actions"
            problem = (
                f"{name} does not exist: there are {count} {noun}, {kind}0 to {kind}{count - 1}."
            )
            if kind == "i" and index < count + len(CGPAX_CONSTANTS):
                problem += " If cgpax wrote this file, pass --cgpax."
            raise self._error(name, problem)
        return kind, index

    def _const(self, value: float) -> int:
        self.nodes.append(Node("const", (), float(np.float32(value))))
        return len(self.nodes) - 1

    def _apply(self, op: str, *args: int) -> int:
        self.operations += 1
        if self.operations > MAX_OPERATIONS:
            raise self.statement.error(0, f"past the limit of {MAX_OPERATIONS:,} operations.")
        self.nodes.append(Node(op, args))
        return len(self.nodes) - 1

    def _error(self, token: Token, message: object) -> InputError:
        return self.statement.error(token.start_pos, message)
