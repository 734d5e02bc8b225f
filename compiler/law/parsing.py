"""Text to a law's tree. Nothing is passed over that could be part of a law."""

import functools
import keyword
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedToken, v_args

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.law.comments import attach_comments
from gpcompile.compiler.law.expressions import (
    CONDITION_ADVICE,
    CONDITIONS,
    HINTS,
    error_at,
    usual_spelling,
)
from gpcompile.compiler.law.tree import (
    Expr,
    Law,
    Line,
    Place,
    pack_results,
    unpack,
)
from gpcompile.compiler.limits import MAX_FLOAT32, MAX_OPERATIONS
from gpcompile.compiler.text import shortest

_SUPERSCRIPTS = "\u207b\u207a\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_PLAIN = str.maketrans(_SUPERSCRIPTS, "-+0123456789") | {0x2264: "<=", 0x2265: ">="}
# An LALR parser keeps its own stack. Python's `ast` gives up at 200 nested brackets.
_GRAMMAR = rf"""
    equation: NAME ("(" NAME ("," NAME)* ")")? "=" either
        | NAME ("," NAME)+ "=" either -> unpacking
    heading: NAME "(" NAME ("," NAME)* ")" ":"
    results: either ("," either)* | "(" either ("," either)+ ")"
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
# What may follow // where it divides: one operand, and then the end or an operator.
_DIVISOR = re.compile(r"//[-+( \t]*([\w.]+)[ \t]*($|[-+*/^;()<>#])")
_STARTS_CODE = {*keyword.kwlist, "begin", "case", "do", "end", "function", "let", "loop", "switch"}
_DEFINITION_ADVICE = (
    "A definition with several lines starts with a heading such as leg(clock, side): on a line "
    "of its own, and ends with a line such as: return hip, knee"
)


class _Statement(NamedTuple):
    rule: str  # of the grammar
    tokens: list[Token]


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
    statements = _split_statements(text, code, names, is_formula)
    lines = [_parse_statement(statement, names) for statement in statements]
    lines = list(attach_comments(lines, [x.tokens for x in statements], comments))
    return tuple(_gather_definitions(lines, statements))


def _split_statements(
    text: str, code: list[Token], names: Collection[str], is_formula: bool
) -> list[_Statement]:
    """Group the tokens into statements. A row that starts no statement continues the last one."""
    statements: list[_Statement] = []
    parts = _split_rows(code)
    is_in_definition = False
    for k, part in enumerate(parts):
        if not (words := part[1:] if part[0] == ";" else part):
            continue
        if _is_heading(words) and (_reaches_return(parts, k) or not _is_title(text, words, names)):
            statements.append(_Statement("heading", words))
            is_in_definition = True
        elif _defines(words):
            statements.append(_Statement("equation", words))
        elif is_in_definition and words[0] == "return":
            statements.append(_Statement("results", words))
            is_in_definition = False
        elif statements and statements[-1].rule != "heading":
            statements[-1].tokens.extend(part)
        elif is_formula and not statements:
            statements.append(_Statement("either", words))
        elif statements or not _is_title(text, words, names):
            statements.append(_Statement("equation", words))
    return statements


def _is_heading(tokens: list[Token]) -> bool:
    """Tell whether a row has the form `leg(clock, side):`, perhaps after the word def."""
    if len(tokens) < 4 or tokens[-2:] != [")", ":"]:
        return False
    word, bracket = tokens[1:3] if tokens[0] == "def" else tokens[:2]
    return word.type == "NAME" and word.lower() not in CONDITIONS and bracket == "("


def _reaches_return(parts: list[list[Token]], heading: int) -> bool:
    """Tell whether a return follows a row before any other heading does."""
    below = (parts[k] for k in range(heading + 1, len(parts)))
    end = next((part for part in below if _is_heading(part) or part[0] == "return"), None)
    return end is not None and not _is_heading(end) and not _defines(end)


def _gather_definitions(lines: list[Line], statements: list[_Statement]) -> Iterator[Line]:
    """Give the lines below a heading its scope, and join the heading to what it returns."""
    heading: Line | None = None
    for line, (rule, _) in zip(lines, statements, strict=True):
        if heading and line.parameters:
            problem = f"{heading.name} must end with return before another definition starts."
            raise error_at(line.place, problem)
        if rule == "heading":
            heading = line
        elif heading is None:
            yield line
        elif rule == "results":
            comment = f"{heading.comment} {line.comment}".strip()
            yield heading._replace(body=line.body, comment=comment, end=line.end)
            heading = None
        else:
            yield line._replace(parameters=heading.parameters, scope=heading.name)
    if heading:
        raise error_at(heading.place, f"{heading.name} has no return. {_DEFINITION_ADVICE}")


def _scan(text: str) -> Iterator[Token]:
    """Yield the tokens, and refuse too many before the much slower work of parsing them."""
    operations = 0
    last = ""
    scanner: Any = _parser().parse_interactive(text, "aside")
    for count, token in enumerate(scanner.lexer_thread.lex(None)):
        operations += token.type in _OPS and last in ("NAME", "NUMBER", "RPAR", "HOLE")
        operations += token.type == "LPAR" and last == "NAME"
        if operations > MAX_OPERATIONS or count > _MOST_TOKENS:
            raise InputError(f"the equations are past the limit of {MAX_OPERATIONS:,} operations.")
        last = token.type
        yield token


def _defined_names(tokens: list[Token]) -> Iterator[str]:
    """Yield the names before each "=", the last of which may end in a superscript."""
    for k, token in enumerate(tokens):
        if k and token == "=":
            left = tokens[k - 1]
            yield tokens[k - 2] + left if left.type == "SUPERSCRIPT" else left
            while k > 2 and tokens[k - 2] == "," and tokens[k - 3].type == "NAME":
                k -= 2
                yield tokens[k - 1]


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


def _split_rows(code: list[Token]) -> list[list[Token]]:
    """Cut before each line and each semicolon. A part that holds "=" starts an equation."""
    parts: list[list[Token]] = []
    in_parameters = False
    for token in code:
        # A definition's parameters may go on in the next row, after a comma.
        goes_on = in_parameters and parts[-1][-1] == ","
        if not parts or token == ";" or (token.line != parts[-1][-1].line and not goes_on):
            parts.append([])
            in_parameters = False
        parts[-1].append(token)
        if token in ("(", ")"):
            in_parameters = token == "(" and len(parts[-1]) == 2 + (parts[-1][0] == "def")
    return parts


def _defines(tokens: list[Token]) -> bool:
    return "=" in tokens


def _is_title(text: str, tokens: list[Token], names: Collection[str]) -> bool:
    """Tell whether a row is only plain words, or a rule under them, and so no statement."""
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


def _parse_statement(statement: _Statement, names: Collection[str]) -> Line:
    rule, tokens = statement
    parser: Any = _parser().parse_interactive(start=rule)
    end = tokens[-1].end_line or 0, tokens[-1].end_column or 0
    has_keyword = rule == "results" or (rule == "heading" and tokens[0] == "def")
    try:
        for token in tokens[has_keyword:]:
            parser.feed_token(token)
        parsed = parser.feed_eof(tokens[-1])
    except UnexpectedToken as error:
        if condition := _condition_in(tokens, names):
            raise error_at(_place(condition), CONDITION_ADVICE) from None
        if error.token.type != "$END":
            raise error_at(_place(error.token), _explain_unexpected(error)) from None
        is_open = "RPAR" in parser.accepts()
        problem = "a bracket is not closed." if is_open else "the equation is not finished."
        raise error_at(end, problem) from None
    line: Line = Line("", parsed) if isinstance(parsed, Expr) else parsed
    return line._replace(place=_place(tokens[0]), end=end)


def _explain_unexpected(error: UnexpectedToken) -> str:
    token = error.token
    hint = HINTS.get(token[-1], "")
    if token.type in ("OTHER", "COLON"):
        hint = hint or "Equations hold only numbers, names, arithmetic and functions."
    elif token == "return":
        hint = _DEFINITION_ADVICE
    elif "EQUAL" in error.expected:
        hint = "An equation is written: name = expression. A remark needs # before it."
    elif "TIMES" in error.expected and token.type in ("NAME", "NUMBER", "LPAR"):
        hint = "An operator such as * is missing before it, or a # before a comment."
    return f"unexpected {str(token)!r}. {hint}".strip()


def _place(token: Token) -> Place:
    return token.line or 0, token.column or 0


@v_args(inline=True)
class _TreeBuilder(Transformer[Token, Any]):
    """Lark calls the method of each rule as it reduces that rule."""

    def equation(self, name: Token, *parts: Any) -> Line:
        return Line(str(name), parts[-1], tuple(map(str, parts[:-1])))

    def unpacking(self, *parts: Any) -> Line:
        return unpack(parts[:-1], parts[-1])

    def heading(self, name: Token, *parameters: Token) -> Line:
        return Line(str(name), Expr("results"), tuple(map(str, parameters)))

    def results(self, *results: Expr) -> Expr:
        return pack_results(results)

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
        value = float(digits)
        place = _place(digits)
        if value > MAX_FLOAT32:
            raise error_at(place, f"{digits} is too large for float32, which ends at 3.4e38.")
        if np.float32(value) == 0 and digits.lower().partition("e")[0].strip("0."):
            raise error_at(place, f"{digits} is too small for float32, which ends at 1e-45.")
        return Expr("number", (), shortest(value), place)


@functools.cache
def _parser() -> Lark:
    starts = ["equation", "either", "heading", "results", "aside"]
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", start=starts, transformer=_TreeBuilder())
