"""Statements as text in each language: literals, brackets and line breaks."""

from collections.abc import Callable, Container
from typing import NamedTuple

from gpcompile.compiler.codegen.statements import Plan, operands_as_read
from gpcompile.compiler.ir.operators import ATOM, COMPARISON, OPERATORS, SIGN, SUM, Spelling
from gpcompile.compiler.text import shortest


class Language(NamedTuple):
    pick: Callable[[Spelling], str]  # its own form of an operator, or of an operator's helper
    literal: Callable[[float], str]


EQUATIONS = Language(lambda spelling: spelling.equation, shortest)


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


def float_literal(value: float) -> str:
    """A finite value, spelt so that no language takes it for an integer."""
    text = shortest(value)
    return f"{text}.0" if text.lstrip("-").isdigit() else text


def print_statements(
    plan: Plan, language: Language = EQUATIONS, guarded: Container[int] = ()
) -> list[Statement]:
    """Nodes in `guarded` get their guards."""
    definitions: list[Phrase] = []
    mentions: list[Phrase] = []
    for k, node in enumerate(plan.graph.nodes):
        if node.op == "input":
            phrase = Phrase(plan.observations[int(node.value)])
        elif node.op == "const":
            text = language.literal(node.value)
            phrase = Phrase(text, SIGN, negative=True) if text[0] == "-" else Phrase(text)
        else:
            pattern = language.pick(OPERATORS[node.op].spelt(k in guarded))
            operands = [mentions[arg] for arg in operands_as_read(plan.graph, k, plan.names)]
            phrase = _combine(node.op, pattern, operands)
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
