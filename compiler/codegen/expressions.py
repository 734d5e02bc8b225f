"""Statements as text in each language: literals, brackets and line breaks."""

import math
from collections.abc import Container
from typing import NamedTuple

from gpcompile.compiler.codegen.statements import Plan, operands_as_read
from gpcompile.compiler.ir.operators import ATOM, COMPARISON, OPERATORS, SIGN, SUM
from gpcompile.compiler.text import shortest

_PREFIXES = {"equation": "", "jax": "jnp.", "numpy": "np."}


class Phrase(NamedTuple):
    """An expression, and how it breaks: `opening`, then one of `parts` a line, then `closing`."""

    text: str
    binding: int = ATOM
    parts: tuple[str, ...] = ()
    opening: str = "("
    closing: str = ")"
    negative: bool = False  # it leads with a minus sign that may move outwards


class Statement(NamedTuple):
    name: str
    node: int
    phrase: Phrase

    def __str__(self) -> str:
        return f"{self.name} = {self.phrase.text}"

    def lines(self, width: int, before: str = "", after: str = "") -> list[str]:
        """The statement on one line if it fits, and otherwise with one term a line."""
        line, phrase = f"{before}{self}{after}", self.phrase
        if len(line) <= width:
            return [line]
        body = [f"    {part}" for part in phrase.parts or [phrase.text]]
        return [f"{before}{self.name} = {phrase.opening}", *body, phrase.closing + after]


def literal(value: float, language: str) -> str:
    text = shortest(value)
    if not math.isfinite(value):
        if language == "c":
            return text.replace("inf", "INFINITY").replace("nan", "NAN")
        return ("-" if value < 0 else "") + _PREFIXES[language] + text.lstrip("-")
    if language == "equation":
        return text
    text += ".0" if text.lstrip("-").isdigit() else ""
    if language == "numpy" and abs(value) > 3e38:
        return f"np.float32({text})"  # NumPy 1 would widen the arithmetic to hold it
    return text + "f" if language == "c" else text


def print_statements(plan: Plan, language: str, guarded: Container[int] = ()) -> list[Statement]:
    """Spell a plan in `language`, a field of `Spelling`. Nodes in `guarded` get their guards."""
    definitions: list[Phrase] = []
    mentions: list[Phrase] = []
    for k, node in enumerate(plan.graph.nodes):
        if node.op == "input":
            phrase = Phrase(plan.observations[int(node.value)])
        elif node.op == "const":
            text = literal(node.value, language)
            phrase = Phrase(text, SIGN, negative=True) if text[0] == "-" else Phrase(text)
        else:
            operator = OPERATORS[node.op]
            spelling = (operator.guard if operator.guard and k in guarded else operator).spelling
            operands = [mentions[arg] for arg in operands_as_read(plan.graph, k, plan.names)]
            phrase = _combine(node.op, getattr(spelling, language), operands)
        definitions.append(phrase)
        mentions.append(Phrase(plan.names[k]) if k in plan.names else phrase)
    return [
        Statement(name, k, definitions[k] if plan.names.get(k) == name else mentions[k])
        for name, k in plan.statements
    ]


def _combine(op: str, pattern: str, operands: list[Phrase]) -> Phrase:
    first, last = operands[0], operands[-1]
    if pattern.endswith(")"):
        text = pattern.format(*(operand.text for operand in operands))
        opening, *_, closing = pattern.split("{}")
        if len(operands) == 2:
            return Phrase(text, ATOM, (f"{first.text},", last.text), opening, closing)
        return Phrase(text, ATOM, _terms(first) or (first.text,), opening, closing)
    binding = OPERATORS[op].binding
    # Equal binding on the right keeps its brackets: float arithmetic does not regroup.
    right = _bracketed(last, binding + 1)
    if len(operands) == 1:
        return Phrase(pattern.format(right), binding, negative=True)
    left = _bracketed(first, binding + (binding == COMPARISON))
    if binding == SUM:
        sign = "+" if op == "add" else "-"
        if last.negative:  # a + -2 * b is exactly a - 2 * b
            sign, right = "-" if op == "add" else "+", right[1:]
        term = f"{sign} {right}"
        return Phrase(f"{left} {term}", SUM, (*(_terms(first) or (left,)), term))
    return Phrase(pattern.format(left, right), binding, negative=op == "mul" and first.negative)


def _terms(phrase: Phrase) -> tuple[str, ...]:
    return phrase.parts if phrase.binding == SUM else ()


def _bracketed(phrase: Phrase, least: int) -> str:
    return phrase.text if phrase.binding >= least else f"({phrase.text})"
