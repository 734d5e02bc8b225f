"""Cutting a file into its equations: comments, a title, and typeset symbols.

Nothing is passed over that could be part of a law. What is left keeps its line numbers.
"""

import keyword
import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.limits import MAX_OPERATIONS

_TYPESET = str.maketrans("\u2212\u2013\u00d7\u00b7\u22c5\u00f7", "--***/") | {
    0x2264: "<=",
    0x2265: ">=",
}
DEFINES = re.compile(r"(?<![<>!=])=(?!=)")
_SUPERSCRIPTS = "\u207b\u207a\u2070\u00b9\u00b2\u00b3\u2074\u2075\u2076\u2077\u2078\u2079"
_PLAIN_DIGITS = str.maketrans(_SUPERSCRIPTS, "-+0123456789")
COMMENT = re.compile(r"#.*|//.*|^[ \t]*%.*|/\*(?s:.*?)(\*/|\Z)", re.MULTILINE)
# What may follow // where it divides: one operand, and then the end or an operator.
_OPERAND = re.compile(r"//[-+( \t]*([\w.]+)[ \t]*($|[-+*/^;()<>#])")
_CONDITIONS = {"if", "elif", "elseif", "else", "then", "when", "unless", "while", "otherwise"}
_STARTS_CODE = {*keyword.kwlist, "begin", "case", "do", "end", "function", "let", "loop", "switch"}
_CONDITION_ADVICE = (
    "equations have no conditions or loops. Choose with where, as in: u = where(x > 0, a, b)"
)


class EquationText(NamedTuple):
    text: str
    line: int
    column: int

    def error(self, offset: int | None, message: object) -> InputError:
        before = self.text[:offset]
        column = len(before) - before.rfind("\n") + (0 if "\n" in before else self.column)
        line = self.line + before.count("\n")
        return InputError(f"line {line}, column {column}: {message}")


def split_equations(text: str, signals: Collection[str], titled: bool = True) -> list[EquationText]:
    """`signals` are the observations' and actions' names. If `titled`, a title may come first."""
    _refuse_oversize(COMMENT.sub("", text))
    names = {name.lower() for name in (*signals, *re.findall(r"\b(\w+)[ \t]*=", text))}
    text = _without_comments(text, names).translate(_TYPESET)
    text = re.sub(rf"(?:\b\w+?|\))[{_SUPERSCRIPTS}]+", partial(_as_power, names), text)
    return list(_split(text, names, titled))


def _without_comments(text: str, names: Collection[str]) -> str:
    def blank(comment: re.Match[str]) -> str:
        start, problem = comment.start(), ""
        if comment[0].startswith("/*") and not comment[1]:
            problem = "this comment is not closed."
        elif operand := _OPERAND.match(comment[0]):
            before = text[text.rfind("\n", 0, start) + 1 : start].strip()
            if before[-1:] not in ("", ";") and _is_value(operand[1], names):
                problem = (
                    "// could divide or start a comment. Write / to divide, or # for a comment."
                )
        if problem:
            raise EquationText(text, 1, 0).error(start, problem)
        return re.sub(r"[^\n]", " ", comment[0]) if comment[1] else ""

    return COMMENT.sub(blank, text)


def _is_value(word: str, names: Collection[str]) -> bool:
    lower = word.lower()
    return lower in names or lower in OPERATORS or bool(re.fullmatch(r"[io]\d+|pi|\.?\d.*", lower))


def _as_power(names: Collection[str], found: re.Match[str]) -> str:
    """x² is a power, unless it is a name."""
    base = found[0].rstrip(_SUPERSCRIPTS)
    power = found[0][len(base) :].translate(_PLAIN_DIGITS)
    return found[0] if found[0].lower() in names else f"{base}^{power}"


def _refuse_oversize(text: str) -> None:
    """Count before parsing, which is a hundred times slower."""
    marks = max(text.count(mark) for mark in "\n;(-+*/,")
    operations = re.finditer(r"[\w)](?<![\d.][eE])\s*[-+*/<>^(]|-(?=-)", text)
    powers = islice(re.finditer(r"(?:\^|\*\*) ?(\d\d?)", text), MAX_OPERATIONS)
    room = MAX_OPERATIONS - sum(max(int(power[1]) - 2, 0) for power in powers)
    if marks > 3 * MAX_OPERATIONS or room < 0 or any(islice(operations, room, None)):
        raise InputError(f"the equations are past the limit of {MAX_OPERATIONS:,} operations.")


def _split(text: str, names: Collection[str], titled: bool) -> Iterator[EquationText]:
    """An equation runs to the next line or semicolon part that holds "="."""
    lines: list[str] = []
    start = (0, 0)
    for number, line in enumerate(text.split("\n"), 1):
        for part in re.finditer(r"^[^;]*|(?<=;)[^;]*", line):
            here = EquationText(part[0], number, part.start())
            _refuse_conditions(here, names)
            if not lines and (_is_title(part[0], names) if titled else not part[0].strip()):
                continue
            if DEFINES.search(part[0]) or not lines:
                if lines:
                    yield EquationText("".join(lines).rstrip(), *start)
                lines, start = [part[0]], (number, part.start())
            else:
                lines.append((";" if part.start() and part[0].strip() else "") + part[0])
        if lines:
            lines.append("\n")
    if lines:
        yield EquationText("".join(lines).rstrip(), *start)


def _refuse_conditions(part: EquationText, names: Collection[str]) -> None:
    for word in re.finditer(r"\w+|\?(?=[^?]*:)", part.text):
        if word[0].lower() in (*_CONDITIONS, "?") and word[0].lower() not in names:
            raise part.error(word.start(), _CONDITION_ADVICE)


def _is_title(line: str, names: Collection[str]) -> bool:
    """Only plain words, or a rule under them, which no language would take for a statement."""
    if not (words := re.findall(r"\w+", line)):
        return bool(re.fullmatch(r"[-=~*\s]*", line))
    values = [word for word in words if _is_value(word, names) and not word.isdecimal()]
    return not (
        re.search(r"[=<>*^+{}\[\]|&\\\u2190\u2192\u2264\u2265]|\w\(", line)
        or words[0].lower() in _STARTS_CODE
        or (values and (words[0] in values or len(words) < 3 or re.search(r"[-/:(]", line)))
    )
