"""A graph as trees, in the words of the equations or of a target's language."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from gpcompile.compiler.codegen.statements import (
    Plan,
    operands_as_read,
    plan_definition,
    plan_statements,
)
from gpcompile.compiler.ir.expansion import CALLS, SINCE, Cell
from gpcompile.compiler.ir.filters import SPELLINGS, count_warm_up_calls
from gpcompile.compiler.ir.graph import RESULT, WHERE, Definition, Graph, NamedGraph, definitions_of
from gpcompile.compiler.ir.operators import OPERATORS, Spelling
from gpcompile.compiler.law.tree import Expr, Law, Line, call, define, name, number, term_texts
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.text import shortest


class Language(NamedTuple):
    pick: Callable[[Spelling], str]  # its own form of an operator, or of an operator's helper
    literal: Callable[[float], str]
    # Code has these: what goes before a definition's name, and a constant as its argument.
    prefix: str | None = None
    argument: str = "{}"
    cell: str = "{}"  # as the argument of a filter, which updates it


EQUATIONS = Language(lambda spelling: spelling.equation, shortest)


class Statement(NamedTuple):
    name: str
    node: int
    phrase: Expr

    def lines(self, width: int, before: str = "", after: str = "") -> list[str]:
        return break_line(f"{before}{self.name} = ", self.phrase, width, after)

    def __str__(self) -> str:
        return f"{self.name} = {self.phrase.text}"


def break_line(lead: str, right: Expr, width: int, after: str = "") -> list[str]:
    """Return the equation on one line if it fits, and else with one term or argument a line."""
    if len(line := f"{lead}{right.text}{after}") <= width:
        return [line]
    functions = []
    while right.op == "call" and len(right.args) == 1:
        functions.append(right.word)
        right = right.args[0]
    if right.op in ("call", "results"):
        functions.append(right.word)
        parts = [*(f"{arg.text}," for arg in right.args[:-1]), right.args[-1].text]
    else:
        parts = term_texts(right)
    opening, closing = "(".join(functions) + "(", ")" * (len(functions) or 1)
    return [lead + opening, *(f"    {part}" for part in parts), closing + after]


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


def print_results(
    plan: Plan, language: Language = EQUATIONS, guarded: Container[int] = ()
) -> list[Expr]:
    """Return what a function returns after its statements."""
    mentions = _phrases(plan, language, guarded)[1]
    return [mentions[k] for k in plan.graph.outputs]


def expression_of(graph: Graph, inputs: Sequence[Expr], words: dict[str, str]) -> Expr:
    """Return the first output, with every value written in place. `words` are as in a Plan."""
    plan = Plan(graph, [], [], {}, [], {}, words)
    return _phrases(plan, EQUATIONS, (), inputs)[0][graph.outputs[0]]


def law_of_graph(named: NamedGraph, interface: Interface) -> Law:
    return law_of_plan(plan_statements(named, interface))


def law_of_plan(plan: Plan) -> Law:
    """Return the definitions, and then the statements."""
    lines: list[Line] = []
    for definition in definitions_of(plan.graph):
        inner = as_written(plan_definition(definition, plan.words), definition)
        word = plan.words[f"{definition.name}()"]
        lines += define(word, inner.observations, _lines_of(inner), print_results(inner))
    return (*lines, *_lines_of(plan))


def as_written(plan: Plan, definition: Definition) -> Plan:
    """Return a function's plan without statements, if its definition is one expression."""
    if definition.names or definition.has_several_results:
        return plan
    has_unpacking = any(node.op == RESULT for node in plan.graph.nodes)
    return plan if has_unpacking else plan._replace(names={}, statements=[])


def _lines_of(plan: Plan) -> list[Line]:
    return [Line(statement.name, statement.phrase) for statement in print_statements(plan)]


def print_updates(
    plan: Plan, language: Language, guarded: Container[int], clip: str
) -> dict[str, str]:
    """The code for the next value of each cell that no filter updates.

    `clip` takes a value and its two bounds.
    """
    mentions, updates = _phrases(plan, language, guarded)[1], {}
    for cell, word in plan.cells.items():
        if cell == SINCE:
            updates[word] = language.literal(1)
        elif cell == CALLS:
            most = language.literal(max(count_warm_up_calls(plan.graph).values()))
            count = f"{word} + {language.literal(1)}"
            updates[word] = language.pick(OPERATORS["min"].spelling).format(count, most)
        elif (node := plan.graph.nodes[cell.owner]).op == "prev_action":
            action, *bounds = node.value
            updates[word] = clip.format(plan.actions[action], *map(language.literal, bounds))
        elif node.op == "prev":
            updates[word] = mentions[node.value].text
    return updates


def _phrases(
    plan: Plan, language: Language, guarded: Container[int], inputs: Sequence[Expr] = ()
) -> tuple[list[Expr], list[Expr]]:
    """Return for each node what defines it, and what stands for it elsewhere."""
    definitions: list[Expr] = []
    mentions: list[Expr] = []
    inputs = inputs or list(map(name, plan.observations))
    warm_ups = count_warm_up_calls(plan.graph) if CALLS in plan.cells else {}
    for k, (op, args, value) in enumerate(plan.graph.nodes):
        if not args:
            phrase = inputs[int(value)] if op == "input" else _leaf(plan, language, k)
        elif op == RESULT:
            phrase = name(plan.names[k])
        elif op in OPERATORS:
            operands = [mentions[arg] for arg in operands_as_read(plan.graph, k, plan.names)]
            phrase = _spell(op, language.pick(OPERATORS[op].spelt(k in guarded)), operands)
        else:
            operands = [_argument(plan, language, arg, mentions[arg]) for arg in args]
            if op in SPELLINGS and language.prefix is not None:
                operands += map(name, _filter_state(plan, language, k, warm_ups.get(k)))
            phrase = call(_function_name(plan, language, k), *operands)
        definitions.append(phrase)
        mentions.append(name(plan.names[k]) if k in plan.names else phrase)
    return definitions, mentions


def _leaf(plan: Plan, language: Language, k: int) -> Expr:
    op, _, value = plan.graph.nodes[k]
    if op == "input":
        return name(plan.observations[int(value)])
    if language.prefix is None:
        return number(value) if op == "const" else call("prev", _recalled(plan, k))
    if op != "const":
        return name(plan.cells[Cell(k)])
    text = language.literal(value)
    return -name(text[1:]) if text[0] == "-" else name(text)


def recalled_name(plan: Plan, k: int) -> str:
    """Return what stands inside a prev."""
    return _recalled(plan, k).text


def _recalled(plan: Plan, k: int) -> Expr:
    op, _, value = plan.graph.nodes[k]
    if op == "prev_action":
        return name(plan.actions[int(value[0])])
    return name(plan.names[value]) if value in plan.names else _leaf(plan, EQUATIONS, value)


def _argument(plan: Plan, language: Language, k: int, mention: Expr) -> Expr:
    is_wrapped = plan.graph.nodes[k].op == "const" and language.prefix is not None
    return name(language.argument.format(mention.text)) if is_wrapped else mention


def _function_name(plan: Plan, language: Language, k: int) -> str:
    op, _, value = plan.graph.nodes[k]
    if op != "call":
        return SPELLINGS[op].word if language.prefix is None else plan.words[op]
    return "where" if value == WHERE else (language.prefix or "") + plan.words[f"{value.name}()"]


def _filter_state(plan: Plan, language: Language, k: int, warm_up: int | None) -> list[str]:
    """What a filter takes in code after its operands: its cells, and perhaps `since`."""
    cells = [language.cell.format(word) for cell, word in plan.cells.items() if cell.owner == k]
    if not SPELLINGS[plan.graph.nodes[k].op].reads_since:
        return cells
    has_started = f"({plan.cells[CALLS]} >= {language.literal(warm_up)}) * " if warm_up else ""
    return [*cells, has_started + plan.cells[SINCE]]


def _spell(op: str, pattern: str, operands: list[Expr]) -> Expr:
    """Return the tree for a pattern of the operator table, such as "sqrtf(fabsf({}))"."""
    *functions, arguments = pattern.rstrip(")").split("(")
    if functions:
        zeros = [number(0)] * arguments.count("0")
        phrase = call(functions.pop(), *operands, *zeros)
        return call(functions[0], phrase) if functions else phrase
    if op in ("add", "sub"):
        return operands[0] + operands[1] if op == "add" else operands[0] - operands[1]
    if op in ("mul", "div", "neg"):
        return Expr(op, tuple(operands))
    return Expr("compare", tuple(operands), pattern.split()[1])
