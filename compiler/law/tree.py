"""A law as a tree that can be built, edited and printed. Nothing here recurses.

    error = name("goal") - name("angle")
    law = (Line("torque", 2 * error + call("rate", error), comment="PD"),)

Nodes are compared by identity, so an edit or a measurement can name one `2` among several.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gpcompile.compiler.text import shortest

Place = tuple[int, int]  # a line and a column of the text that was parsed

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(9)
# Each operator's symbol and binding, and then the least binding that each operand needs to go
# without brackets. Equal binding on the right keeps them: float arithmetic does not regroup.
_SYNTAX = {
    "or": (" or ", _OR, [_OR, _AND]),
    "and": (" and ", _AND, [_AND, _NOT]),
    "not": ("not ", _NOT, [_NOT]),
    "add": (" + ", _SUM, [_SUM, _PRODUCT]),
    "sub": (" - ", _SUM, [_SUM, _PRODUCT]),
    "mul": (" * ", _PRODUCT, [_PRODUCT, _SIGN]),
    "div": (" / ", _PRODUCT, [_PRODUCT, _SIGN]),
    "neg": ("-", _SIGN, [_POWER]),
    "power": ("^", _POWER, [_ATOM, _SIGN]),
}
_BINDINGS = {op: row[1] for op, row in _SYNTAX.items()} | {"compare": _COMPARISON}
SUMS = ("add", "sub")


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Expr:
    """An operator of _SYNTAX, or one of these, with its `word`.

    - "number": its digits, without a sign.
    - "name" and "call": the name, as the person spelt it.
    - "hole": "?". Its arguments, if it has any, are all that it may read.
    - "results": no word. Its arguments are what a definition returns, if that is several values.
    - "compare": the symbols between its operands, as "< <=" in a < x <= b.
    """

    op: str
    args: tuple["Expr", ...] = ()
    word: str = ""
    place: Place | None = None
    comment: str = ""  # of a term that has a line of its own

    @property
    def text(self) -> str:
        return _print(self)

    def __repr__(self) -> str:
        return f"<{self.text}>"

    def __add__(self, other: "Expr | float") -> "Expr":
        return _sum(self, _as_expr(other), subtracts=False)

    def __sub__(self, other: "Expr | float") -> "Expr":
        return _sum(self, _as_expr(other), subtracts=True)

    def __mul__(self, other: "Expr | float") -> "Expr":
        return Expr("mul", (self, _as_expr(other)))

    def __truediv__(self, other: "Expr | float") -> "Expr":
        return Expr("div", (self, _as_expr(other)))

    def __radd__(self, other: float) -> "Expr":
        return number(other) + self

    def __rsub__(self, other: float) -> "Expr":
        return number(other) - self

    def __rmul__(self, other: float) -> "Expr":
        return number(other) * self

    def __neg__(self) -> "Expr":
        """Negate the first factor of a product, which is exact."""
        first, products = _first_factor(self)
        if first.op == "neg":
            result = first.args[0]
        else:
            result = Expr("neg", (replace(first, comment="") if first.comment else first,))
        for product in reversed(products):
            result = Expr("mul", (result, product.args[1]))
        return with_comment(result, self.comment)


class Line(NamedTuple):
    """An equation, or with `parameters` a line of a definition. A bare expression has no name.

    A definition's local equations have its name as their `scope`. They come just before the
    definition's own line, whose body is what it returns.
    """

    name: str  # or several with ", " between them, if the body calls a definition that gives them
    body: Expr
    parameters: tuple[str, ...] = ()
    comment: str = ""
    place: Place | None = None
    end: Place | None = None
    scope: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.name.split(", "))

    @property
    def is_definition(self) -> bool:
        return bool(self.parameters) and not self.scope

    @property
    def head(self) -> str:
        """A label that no other line of the law has, such as "u", "leg(side)" or "leg.lift"."""
        if self.scope:
            return f"{self.scope}.{self.name}"
        return f"{self.name}({', '.join(self.parameters)})" if self.parameters else self.name

    @property
    def source(self) -> str:
        """The text of an equation or a one-line definition. `source_of` takes any law."""
        return source_of((self,))[0]


Law = tuple[Line, ...]
DROPPED = "_"  # the name for a result that is not wanted
_RETURN = "    return "


class Row(NamedTuple):
    """One row of a law as it is printed: `lead` and then `body`, which a heading lacks."""

    lead: str  # such as "u = ", "leg(side):", "    lift = " or "    return "
    body: Expr | None
    line: Line

    @property
    def is_return(self) -> bool:
        return self.lead == _RETURN

    @property
    def text(self) -> str:
        return self.lead + (self.body.text if self.body else "")


def define(
    function: str,
    parameters: Sequence[str],
    lines: Iterable[Line],
    results: Sequence[Expr],
    comment: str = "",
) -> Law:
    """Return the lines of a definition that computes `lines` and returns `results`."""
    parameters = tuple(parameters)
    local_lines = [line._replace(parameters=parameters, scope=function) for line in lines]
    return (*local_lines, Line(function, pack_results(results), parameters, comment))


def unpack(names: Iterable[str], use: Expr, comment: str = "") -> Line:
    """Return the line that names each result of one call of a definition."""
    return Line(", ".join(names), use, comment=comment)


def stem_of(names: Sequence[str]) -> str:
    """Return the word that several names start with, as FR in FR_hip, FR_knee, or the first."""
    kept = [word for word in names if word != DROPPED] or ["unused"]
    starts = {word.partition("_")[0] for word in kept}
    return starts.pop() if len(kept) > 1 and len(starts) == 1 and "" not in starts else kept[0]


def pack_results(results: Sequence[Expr]) -> Expr:
    return (
        results[0] if len(results) == 1 else Expr("results", tuple(results), "", results[0].place)
    )


def results_of(body: Expr) -> tuple[Expr, ...]:
    return body.args if body.op == "results" else (body,)


def rows_of(law: Law) -> Iterator[Row]:
    """Lay the law out for printing, with each definition's heading before its local equations."""
    local_lines: list[Line] = []
    for line in law:
        if line.scope:
            local_lines.append(line)
        elif local_lines or line.body.op == "results":
            yield Row(f"{line.head}:", None, line)
            yield from (Row(f"    {local.name} = ", local.body, local) for local in local_lines)
            yield Row(_RETURN, line.body, line)
            local_lines = []
        else:
            yield Row(f"{line.head} = ", line.body, line)


def source_of(law: Law) -> list[str]:
    """Return the text of each row, with the comments of its terms but not its line's comment."""
    return [_print(lead, body or "", comments=True).rstrip() for lead, body, _ in rows_of(law)]


def text_of(law: Law) -> str:
    """Return the text that parses to this law, with all of its comments."""
    texts = []
    for row, source in zip(rows_of(law), source_of(law), strict=True):
        remark = f"  # {row.line.comment}" if row.line.comment and not row.is_return else ""
        texts.append(f"{source}{remark}\n")
    return "".join(texts)


def name(word: str) -> Expr:
    return Expr("name", (), word)


def number(value: float) -> Expr:
    """Return the nearest float32, in its fewest digits."""
    size = Expr("number" if math.isfinite(value) else "name", (), shortest(abs(value)))
    return -size if math.copysign(1, value) < 0 else size


def rounded(value: float, digits: int = 3) -> Expr:
    """Return a number with so many significant digits."""
    return number(float(f"{value:.{digits}g}"))


def call(function: str, *args: Expr | float) -> Expr:
    return Expr("call", tuple(map(_as_expr, args)), function)


def hole(*args: Expr) -> Expr:
    return Expr("hole", args, "?")


def sum_of(terms: Iterable[Expr]) -> Expr:
    return functools.reduce(Expr.__add__, list(terms) or [number(0)])


def with_comment(expr: Expr, comment: str) -> Expr:
    return replace(expr, comment=comment) if comment and comment != expr.comment else expr


def value_of(expr: Expr) -> float | None:
    """Return the value of a number, with or without a minus sign, and None for anything else."""
    if expr.op == "neg" and expr.args[0].op == "number":
        return -float(expr.args[0].word)
    return float(expr.word) if expr.op == "number" else None


def is_negative(expr: Expr) -> bool:
    """Tell whether an expression starts with a minus sign that may move outwards."""
    return _first_factor(expr)[0].op == "neg"


def _as_expr(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else number(value)


def _first_factor(expr: Expr) -> tuple[Expr, list[Expr]]:
    """Return the first factor, and the products around it from the outermost."""
    products = []
    while expr.op == "mul":
        products.append(expr)
        expr = expr.args[0]
    return expr, products


def _sum(left: Expr, right: Expr, subtracts: bool) -> Expr:
    if is_negative(right):  # a + -2 * b is exactly a - 2 * b
        right = -right
        subtracts = not subtracts
    return Expr("sub" if subtracts else "add", (left, right))


def links_of(expr: Expr) -> list[Expr]:
    """Return the additions and subtractions of a sum, from left to right."""
    links = []
    while expr.op in SUMS:
        links.append(expr)
        expr = expr.args[0]
    return links[::-1]


def walk(*roots: Expr) -> Iterator[Expr]:
    """Yield each node once, from left to right, and after its operands."""
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        expr, is_ready = stack.pop()
        if is_ready:
            yield expr
        elif expr not in seen:
            seen.add(expr)
            stack += [(expr, True), *((arg, False) for arg in reversed(expr.args))]


def rebuild(root: Expr, edit: Callable[[Expr, Mapping[Expr, Expr]], Expr | None]) -> Expr:
    """Return the tree with each node replaced by what `edit` gives for it, if anything.

    `edit` also gets what the nodes below have become. An untouched subtree stays the same object.
    """
    done: dict[Expr, Expr] = {}
    for expr in walk(root):
        new = edit(expr, done) or with_args(expr, tuple(done[arg] for arg in expr.args))
        done[expr] = with_comment(new, expr.comment)
    return done[root]


def rewrite(law: Law, replacements: Mapping[Expr, Expr]) -> Law:
    return tuple(
        line._replace(body=rebuild(line.body, lambda expr, _: replacements.get(expr)))
        for line in law
    )


def with_args(expr: Expr, args: tuple[Expr, ...]) -> Expr:
    if args == expr.args:
        return expr
    if expr.op in SUMS:
        return _sum(args[0], args[1], subtracts=expr.op == "sub")
    if expr.op == "neg" and args[0].op == "neg":
        return args[0].args[0]
    return replace(expr, args=args)


def pieces_of(expr: Expr) -> list[str | Expr]:
    """Return the symbols, brackets and operands that spell one node, in order."""
    if expr.op in _SYNTAX:
        symbol, _, leasts = _SYNTAX[expr.op]
        *left, right = map(_bracketed, expr.args, leasts)
        return [*(left[0] if left else ()), symbol, *right]
    if not expr.args:
        return [expr.word]
    if expr.op == "compare":
        pieces = _bracketed(expr.args[0], _SUM)
        for symbol, operand in zip(expr.word.split(), expr.args[1:], strict=True):
            pieces += [f" {symbol} ", *_bracketed(operand, _SUM)]
        return pieces
    pieces = [expr.args[0]]
    for operand in expr.args[1:]:
        pieces += [", ", operand]
    return pieces if expr.op == "results" else [f"{expr.word}(", *pieces, ")"]


def term_texts(expr: Expr) -> list[str]:
    """Return the text of each term of a sum, with the sign before all but the first."""
    if not (links := links_of(expr)):
        return [expr.text]
    first = _print(*_bracketed(links[0].args[0], _SUM))
    return [first, *(_print(_SYNTAX[x.op][0], *_bracketed(x.args[1], _PRODUCT))[1:] for x in links)]


def _bracketed(expr: Expr, least: int) -> list[str | Expr]:
    return [expr] if _BINDINGS.get(expr.op, _ATOM) >= least else ["(", expr, ")"]


def _print(*pieces: str | Expr, comments: bool = False) -> str:
    words = []
    stack = list(reversed(pieces))
    while stack:
        piece = stack.pop()
        if isinstance(piece, str):
            words.append(piece)
        elif comments and piece.comment:
            stack += [f"  # {piece.comment}\n", *reversed(pieces_of(piece)), "\n"]
        else:
            stack += reversed(pieces_of(piece))
    return "".join(words)
