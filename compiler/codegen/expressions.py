"""Statements as text in each language: literals, brackets and line breaks."""

from collections.abc import Callable, Container
from typing import NamedTuple

from gpcompile.compiler.codegen.statements import Plan, operands_as_read, plan_definition
from gpcompile.compiler.ir.expansion import CALLS, SINCE, Cell
from gpcompile.compiler.ir.filters import SPELLINGS, count_warm_up_calls
from gpcompile.compiler.ir.graph import Graph, definitions_of
from gpcompile.compiler.ir.operators import ATOM, COMPARISON, OPERATORS, SIGN, SUM, Spelling
from gpcompile.compiler.text import shortest


class Language(NamedTuple):
    pick: Callable[[Spelling], str]  # its own form of an operator, or of an operator's helper
    literal: Callable[[float], str]
    # Code has these: what goes before a definition's name, and a constant as its argument.
    prefix: str | None = None
    argument: str = "{}"
    cell: str = "{}"  # as the argument of a filter, which updates it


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
    definitions, mentions = _phrases(plan, language, guarded)
    return [
        Statement(name, k, definitions[k] if plan.names.get(k) == name else mentions[k])
        for name, k in plan.statements
    ]


def print_expression(graph: Graph, inputs: list[str], words: dict[str, str]) -> Phrase:
    """Its first output, with every value written in place. `words` are as in a Plan."""
    return _phrases(Plan(graph, inputs, [], {}, [], {}, words), EQUATIONS, ())[0][graph.outputs[0]]


def print_equations(plan: Plan) -> list[Statement]:
    """The definitions, each as one expression, and then the statements."""
    lines = []
    for definition in definitions_of(plan.graph):
        own = plan_definition(definition, plan.words)
        phrase = print_expression(own.graph, own.observations, plan.words)
        name = f"{plan.words[f'{definition.name}()']}({', '.join(own.observations)})"
        lines.append(Statement(name, -1, phrase))
    return lines + print_statements(plan)


def print_updates(
    plan: Plan, language: Language, guarded: Container[int], clip: str
) -> dict[str, str]:
    """The code for the next value of each cell that no filter updates.

    `clip` takes a value and its two bounds.
    """
    mentions, updates = _phrases(plan, language, guarded)[1], {}
    for cell, name in plan.cells.items():
        if cell == SINCE:
            updates[name] = language.literal(1)
        elif cell == CALLS:
            most = language.literal(max(count_warm_up_calls(plan.graph).values()))
            count = f"{name} + {language.literal(1)}"
            updates[name] = language.pick(OPERATORS["min"].spelling).format(count, most)
        elif (node := plan.graph.nodes[cell.owner]).op == "prev_action":
            action, *bounds = node.value
            updates[name] = clip.format(plan.actions[action], *map(language.literal, bounds))
        elif node.op == "prev":
            updates[name] = mentions[node.value].text
    return updates


def _phrases(
    plan: Plan, language: Language, guarded: Container[int]
) -> tuple[list[Phrase], list[Phrase]]:
    """For each node: what defines it, and what stands for it elsewhere."""
    definitions: list[Phrase] = []
    mentions: list[Phrase] = []
    warm_ups = count_warm_up_calls(plan.graph) if CALLS in plan.cells else {}
    for k, node in enumerate(plan.graph.nodes):
        if not node.args:
            phrase = _leaf(plan, language, k)
        else:
            args = operands_as_read(plan.graph, k, plan.names)
            operands = [mentions[arg] for arg in args]
            if node.op in OPERATORS:
                pattern = language.pick(OPERATORS[node.op].spelt(k in guarded))
            else:
                pattern = _call_pattern(plan, language, k)
                if node.op in SPELLINGS and language.prefix is not None:
                    operands += map(Phrase, _filter_state(plan, language, k, warm_ups.get(k)))
                    pattern = pattern[:-1] + ", {}" * (len(operands) - len(args)) + ")"
            phrase = _combine(node.op, pattern, operands)
        definitions.append(phrase)
        mentions.append(Phrase(plan.names[k]) if k in plan.names else phrase)
    return definitions, mentions


def _leaf(plan: Plan, language: Language, k: int) -> Phrase:
    op, _, value = plan.graph.nodes[k]
    if op == "input":
        return Phrase(plan.observations[int(value)])
    if op == "const":
        text = language.literal(value)
        return Phrase(text, SIGN, negative=True) if text[0] == "-" else Phrase(text)
    if language.prefix is not None:
        return Phrase(plan.cells[Cell(k)])
    return Phrase(f"prev({recalled_name(plan, k)})")


def recalled_name(plan: Plan, k: int) -> str:
    """What stands inside a prev."""
    op, _, value = plan.graph.nodes[k]
    if op == "prev_action":
        return plan.actions[int(value[0])]
    return plan.names.get(value) or _leaf(plan, EQUATIONS, value).text


def _call_pattern(plan: Plan, language: Language, k: int) -> str:
    op, args, value = plan.graph.nodes[k]
    places = [language.argument if plan.graph.nodes[x].op == "const" else "{}" for x in args]
    if op == "call":
        name = (language.prefix or "") + plan.words[f"{value.name}()"]
    else:
        name = SPELLINGS[op].word if language.prefix is None else plan.words[op]
    return f"{name}({', '.join(places)})"


def _filter_state(plan: Plan, language: Language, k: int, warm_up: int | None) -> list[str]:
    """What a filter takes in code after its operands: its cells, and perhaps `since`."""
    cells = [language.cell.format(name) for cell, name in plan.cells.items() if cell.owner == k]
    if not SPELLINGS[plan.graph.nodes[k].op].reads_since:
        return cells
    has_started = f"({plan.cells[CALLS]} >= {language.literal(warm_up)}) * " if warm_up else ""
    return [*cells, has_started + plan.cells[SINCE]]


def _combine(op: str, pattern: str, operands: list[Phrase]) -> Phrase:
    first, last = operands[0], operands[-1]
    if pattern.endswith(")"):
        text = pattern.format(*(operand.text for operand in operands))
        opening, *between, closing = pattern.split("{}")
        if len(operands) > 1:
            parts = (
                x.text + after.rstrip() for x, after in zip(operands, [*between, ""], strict=True)
            )
            return Phrase(text, ATOM, tuple(parts), opening, closing)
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
