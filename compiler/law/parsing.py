"""Text to a law's tree. Nothing is passed over that could be part of a law."""

import functools
import keyword
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedToken, v_args

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.law.expressions import (
    CONDITION_ADVICE,
    CONDITIONS,
    HINTS,
    error_at,
    usual_spelling,
)
from gpcompile.compiler.law.tree import SUMS, Expr, Law, Line, Place, rewrite, with_comment
from gpcompile.compiler.limits import MAX_FLOAT32, MAX_OPERATIONS
from gpcompile.compiler.text import shortest

_SUPERSCRIPTS = "\u207b\u207a\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_PLAIN = str.maketrans(_SUPERSCRIPTS, "-+0123456789") | {0x2264: "<=", 0x2265: ">="}
# An LALR parser keeps its own stack. Python's `ast` gives up at 200 nested brackets.
_GRAMMAR = rf"""
    equation: NAME ("(" NAME ("," NAME)* ")")? "=" either
    ?either: both | either "or"i both
    ?both: opposite | both "and"i opposite
    ?opposite: compare | NOT opposite -> prefixed
    ?compare: sum (COMPARISON sum)*
    ?sum: product | sum (PLUS | MINUS) product -> joined
    ?product: signed | product (TIMES | OVER) signed -> joined
    ?signed: power | (PLUS | MINUS) signed -> prefixed
    ?power: atom | atom POWER signed -> joined | atom SUPERSCRIPT -> raised
    ?atom: NUMBER -> number | "(" either ")"
        | (NAME | HOLE) -> word | (NAME | HOLE | BARS) "(" either ("," either)* ")" -> word
    // These never reach an equation. A title may hold any character.
    aside: COMMENT | ";" | DOUBLED | OTHER

    NOT: "not"i
    PLUS: "+"
    MINUS: "-" | "\u2212" | "\u2013"
    TIMES: "*" | "\u00d7" | "\u00b7" | "\u22c5"
    OVER: "/" | "\u00f7"
    POWER.1: "**" | "^"
    COMPARISON: "<=" | ">=" | "<" | ">" | "\u2264" | "\u2265"
    SUPERSCRIPT: /[{_SUPERSCRIPTS[:2]}]?[{_SUPERSCRIPTS[2:]}]+/
    HOLE: "?"
    BARS: "|.|"
    NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    _REST: /\w*[^\W{_SUPERSCRIPTS}]/
    NAME: /[^\W\d{_SUPERSCRIPTS}]/ _REST? ("." _REST)* /\[[0-9]+\]/?
    COMMENT.2: /(#|\/\/).*/ | /(^|(?<=;))[ \t]*%.*/m | /\/\*.*?(\*\/|\Z)/s
    OTHER.-1: /./
    DOUBLED.1: /[=!]=+/
    %ignore /\s*\n|[^\S\n]+|\\\n/
"""
_OPS = {"PLUS": "add", "MINUS": "sub", "TIMES": "mul", "OVER": "div", "POWER": "power"}
_MOST_TOKENS = 12 * MAX_OPERATIONS
_COMMENT_MARKS = re.compile(r"^[ \t]*(#+|//+|%+|/?\*+(?!/))|\*+/$", re.MULTILINE)
# What may follow // where it divides: one operand, and then the end or an operator.
_DIVISOR = re.compile(r"//[-+( \t]*([\w.]+)[ \t]*($|[-+*/^;()<>#])")
_STARTS_CODE = {*keyword.kwlist, "begin", "case", "do", "end", "function", "let", "loop", "switch"}


def parse_law(text: str, signals: Collection[str] = ()) -> Law:
    """Parse equations, which a title may precede. Names that are `signals` are never prose."""
    return _parse(text, signals, is_formula=False)


def parse_formula(text: str, signals: Collection[str] = ()) -> Law:
    """Parse equations, or else one bare expression, which gives a line without a name."""
    return _parse(text, signals, is_formula=True)


def _parse(text: str, signals: Collection[str], is_formula: bool) -> Law:
    tokens = list(_scan(text))
    names = {word.lower() for word in (*signals, *_defined_names(tokens))}
    code, comments = _set_comments_aside(tokens, names)
    statements: list[list[Token]] = []
    for part in _parts(code):
        words = part[1:] if part[0] == ";" else part
        if statements and words and not _defines(words):
            statements[-1] += part
        elif words and (is_formula or _defines(words) or not _is_title(text, words, names)):
            statements.append(words)
    lines = [_parse_statement(x, names, is_formula and not _defines(x)) for x in statements]
    return tuple(_with_comments(lines, statements, comments))


def _scan(text: str) -> Iterator[Token]:
    """Yield the tokens, and refuse too many before the much slower work of parsing them."""
    operations, last = 0, ""
    scanner: Any = _parser().parse_interactive(text, "aside")
    for count, token in enumerate(scanner.lexer_thread.lex(None)):
        operations += token.type in _OPS and last in ("NAME", "NUMBER", "RPAR", "HOLE")
        operations += token.type == "LPAR" and last == "NAME"
        if operations > MAX_OPERATIONS or count > _MOST_TOKENS:
            raise InputError(f"the equations are past the limit of {MAX_OPERATIONS:,} operations.")
        last = token.type
        yield token


def _defined_names(tokens: list[Token]) -> Iterator[str]:
    """Yield the word before each "=", which may end in a superscript."""
    for k, token in enumerate(tokens):
        if k and token == "=":
            left = tokens[k - 1]
            yield tokens[k - 2] + left if left.type == "SUPERSCRIPT" else left


def _set_comments_aside(
    tokens: list[Token], names: Collection[str]
) -> tuple[list[Token], list[Token]]:
    """Return the code and the comments. A superscript that is part of a name joins that name."""
    code: list[Token] = []
    comments = []
    for token in tokens:
        before = code[-1] if code and code[-1].line == token.line else None
        if token.type == "COMMENT":
            _check_comment(token, before, names)
            comments.append(token)
        elif token.type == "SUPERSCRIPT" and before and (before + token).lower() in names:
            code[-1] = before.update(value=before + token)
        else:
            code.append(token)
    return code, comments


def _check_comment(comment: Token, before: Token | None, names: Collection[str]) -> None:
    if comment.startswith("/*") and not comment[2:].endswith("*/"):
        raise error_at(_place(comment), "this comment is not closed.")
    divisor = _DIVISOR.match(comment)
    if divisor and before not in (None, ";") and _is_value(divisor[1], names):
        problem = "// could divide or start a comment. Write / to divide, or # for a comment."
        raise error_at(_place(comment), problem)


def _parts(code: list[Token]) -> list[list[Token]]:
    """Cut before each line and each semicolon. A part that holds "=" starts an equation."""
    parts: list[list[Token]] = []
    for token in code:
        if not parts or token == ";" or token.line != parts[-1][-1].line:
            parts.append([])
        parts[-1].append(token)
    return parts


def _defines(tokens: list[Token]) -> bool:
    return "=" in tokens


def _is_title(text: str, tokens: list[Token], names: Collection[str]) -> bool:
    """Only plain words, or a rule under them, which no language would take for a statement."""
    line = text[tokens[0].start_pos : tokens[-1].end_pos]
    if not (words := re.findall(r"\w+", line)):
        return bool(re.fullmatch(r"[-=~*\s\u2212\u2013]*", line))
    values = [word for word in words if _is_value(word, names) and not word.isdecimal()]
    return not (
        re.search(r"[=<>*^+{}\[\]|&\\\u00b7\u00d7\u2190\u2192\u22c5\u2264\u2265]|\w\(", line)
        or not set(line).isdisjoint(_SUPERSCRIPTS)
        or words[0].lower() in _STARTS_CODE
        or _condition_in(tokens, names)
        or (values and (words[0] in values or len(words) < 3))
        or (values and re.search(r"[-/:(\u00f7\u2212\u2013]", line))
    )


def _is_value(word: str, names: Collection[str]) -> bool:
    lower = word.lower()
    return lower in names or lower in OPERATORS or bool(re.fullmatch(r"[io]\d+|pi|\.?\d.*", lower))


def _condition_in(tokens: list[Token], names: Collection[str]) -> Token | None:
    words = {*CONDITIONS, *(["?"] if ":" in tokens else [])}
    return next((x for x in tokens if x.lower() in words and x.lower() not in names), None)


def _parse_statement(tokens: list[Token], names: Collection[str], is_bare: bool) -> Line:
    parser: Any = _parser().parse_interactive(start="either" if is_bare else "equation")
    end = tokens[-1].end_line or 0, tokens[-1].end_column or 0
    try:
        for token in tokens:
            parser.feed_token(token)
        parsed = parser.feed_eof(tokens[-1])
    except UnexpectedToken as error:
        if condition := _condition_in(tokens, names):
            raise error_at(_place(condition), CONDITION_ADVICE) from None
        if error.token.type != "$END":
            raise error_at(_place(error.token), _unexpected(error)) from None
        is_open = "RPAR" in parser.accepts()
        problem = "a bracket is not closed." if is_open else "the equation is not finished."
        raise error_at(end, problem) from None
    line: Line = Line("", parsed) if is_bare else parsed
    return line._replace(place=_place(tokens[0]), end=end)


def _unexpected(error: UnexpectedToken) -> str:
    token = error.token
    hint = HINTS.get(token[-1], "")
    if token.type == "OTHER":
        hint = hint or "Equations hold only numbers, names, arithmetic and functions."
    elif "EQUAL" in error.expected:
        hint = "An equation is written: name = expression. A remark needs # before it."
    elif "TIMES" in error.expected and token.type in ("NAME", "NUMBER", "LPAR"):
        hint = "An operator such as * is missing before it, or a # before a comment."
    return f"unexpected {str(token)!r}. {hint}".strip()


def _with_comments(
    lines: list[Line], statements: list[list[Token]], comments: list[Token]
) -> Iterator[Line]:
    """A comment is about the code on its own row of the text, or else on the next that has any."""
    owners = {token.line or 0: k for k, tokens in enumerate(statements) for token in tokens}
    rows = iter(owners)
    row: int | None = 0
    said: dict[int, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for comment in comments:
        while row is not None and row < (comment.line or 0):
            row = next(rows, None)
        if row is not None:
            said[owners[row]][row] += _COMMENT_MARKS.sub("", comment).split()
    for k, (line, tokens) in enumerate(zip(lines, statements, strict=True)):
        first_row, last_row = tokens[0].line or 0, tokens[-1].line
        terms = _terms_by_row(line.body) if said[k] and first_row != last_row else {}
        words, commented = [], {}
        for row, remark in said[k].items():
            if row != first_row and len(terms.get(row, ())) == 1:
                commented[terms[row][0]] = with_comment(terms[row][0], " ".join(remark))
            else:
                words += remark
        yield rewrite((line._replace(comment=" ".join(words)),), commented)[0] if said[k] else line


def _terms_by_row(body: Expr) -> dict[int, list[Expr]]:
    """Return the terms that start on each row of the text, but for those inside another of them."""
    found: dict[int, list[Expr]] = defaultdict(list)
    stack = [(body, 0)]
    while stack:
        expr, taken = stack.pop()
        for side, arg in enumerate(expr.args):
            row = arg.place[0] if arg.place else 0
            is_term = expr.op in SUMS and (side == 1 or arg.op not in SUMS)
            if is_term and row != taken:
                found[row].append(arg)
            stack.append((arg, row if is_term else taken))
    return found


def _place(token: Token) -> Place:
    return token.line or 0, token.column or 0


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Any]):
    """Lark calls the method of each rule as it reduces that rule."""

    def equation(self, name: Token, *parts: Any) -> Line:
        return Line(str(name), parts[-1], tuple(map(str, parts[:-1])))

    def either(self, left: Expr, right: Expr) -> Expr:
        return Expr("or", (left, right), place=left.place)

    def both(self, left: Expr, right: Expr) -> Expr:
        return Expr("and", (left, right), place=left.place)

    def joined(self, left: Expr, symbol: Token, right: Expr) -> Expr:
        return Expr(_OPS[symbol.type], (left, right), place=left.place)

    def prefixed(self, symbol: Token, operand: Expr) -> Expr:
        op = {"NOT": "not", "MINUS": "neg"}.get(symbol.type)
        return Expr(op, (operand,), place=_place(symbol)) if op else operand

    def compare(self, *parts: Any) -> Expr:
        return Expr("compare", parts[::2], " ".join(parts[1::2]).translate(_PLAIN), parts[0].place)

    def raised(self, base: Expr, power: Token) -> Expr:
        digits = power.translate(_PLAIN)
        exponent = self.number(power.update(value=digits.lstrip("-+")))
        return Expr("power", (base, -exponent if digits[0] == "-" else exponent), place=base.place)

    def word(self, word: Token, *args: Expr) -> Expr:
        op = "hole" if word.type == "HOLE" else "call" if args else "name"
        return Expr(op, args, usual_spelling(word) if args else str(word), _place(word))

    def number(self, digits: Token) -> Expr:
        value, place = float(digits), _place(digits)
        if value > MAX_FLOAT32:
            raise error_at(place, f"{digits} is too large for float32, which ends at 3.4e38.")
        if np.float32(value) == 0 and digits.lower().partition("e")[0].strip("0."):
            raise error_at(place, f"{digits} is too small for float32, which ends at 1e-45.")
        return Expr("number", (), shortest(value), place)


@functools.cache
def _parser() -> Lark:
    starts = ["equation", "either", "aside"]
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", start=starts, transformer=_TreeBuilder())
