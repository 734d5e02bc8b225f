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
    pick: Callable[[Spelling], str]  # its form of an operator, or of an operator's helper
    literal: Callable[[float], str]
    # Only code has the rest.
    prefix: str | None = None  # what goes before a definition's name
    cast: str = ""  # the function that makes a constant float32, where a bare one would not be
    pass_cells: Callable[[list[str]], list[str]] = list  # the arguments for a filter's state


EQUATIONS = Language(lambda spelling: spelling.equation, shortest)


class Statement(NamedTuple):
    name: str  # as in a Line
    node: int
    phrase: Expr

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(self.name.split(", "))


class Phrases(NamedTuple):
    """A plan in the words of one language."""

    statements: list[Statement]
    results: list[Expr]  # what stands for each output
    mentions: list[Expr]  # what stands for each node
    # In code, each number that is an operand, with its node and its place among the operands.
    constants: dict[Expr, tuple[int, int]]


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
    opening = "(".join(functions) + "("
    closing = ")" * (len(functions) or 1)
    return [lead + opening, *(f"    {part}" for part in parts), closing + after]


def float_literal(value: float) -> str:
    """Spell a finite value so that no language takes it for an integer."""
    text = shortest(value)
    return f"{text}.0" if text.lstrip("-").isdigit() else text


def spell_plan(
    plan: Plan,
    language: Language = EQUATIONS,
    guarded: Container[int] = (),
    inputs: Sequence[Expr] = (),
) -> Phrases:
    """Return a plan's statements and results as trees. The nodes in `guarded` get their guards."""
    inputs = inputs or list(map(name, plan.observations))
    warm_ups = count_warm_up_calls(plan.graph) if CALLS in plan.cells else {}
    definitions: list[Expr] = []
    mentions: list[Expr] = []
    constants: dict[Expr, tuple[int, int]] = {}

    def mention(k: int, place: int) -> Expr:
        """Return an operand. In code, a number is a new tree each time, so that it can be named."""
        op, args, _ = plan.graph.nodes[k]
        arg = args[place]
        if language.prefix is None or plan.graph.nodes[arg].op != "const" or arg in plan.names:
            return mentions[arg]
        literal = _leaf(plan, language, arg)
        if language.cast and op not in OPERATORS:
            literal = call(language.cast, literal)
        has_loose_sign = op in ("add", "sub", "mul", "div") and literal.op == "neg"
        constants[literal.args[0] if has_loose_sign else literal] = k, place
        return literal

    for k, (op, args, value) in enumerate(plan.graph.nodes):
        if not args:
            phrase = inputs[int(value)] if op == "input" else _leaf(plan, language, k)
        elif op == RESULT:
            phrase = name(plan.names[k])
        elif op in OPERATORS:
            order = operands_as_read(plan.graph, k, plan.names)
            operands = [mention(k, args.index(arg)) for arg in order]
            phrase = _spell(op, language.pick(OPERATORS[op].spelling_for(k in guarded)), operands)
        else:
            operands = [mention(k, place) for place in range(len(args))]
            if op in SPELLINGS and language.prefix is not None:
                operands += map(name, _filter_state(plan, language, k, warm_ups.get(k)))
            phrase = call(_function_name(plan, language, k), *operands)
        definitions.append(phrase)
        mentions.append(name(plan.names[k]) if k in plan.names else phrase)
    statements = [
        Statement(word, k, definitions[k] if plan.names.get(k) == word else mentions[k])
        for word, k in plan.statements
    ]
    return Phrases(statements, [mentions[k] for k in plan.graph.outputs], mentions, constants)


def expression_of(graph: Graph, inputs: Sequence[Expr], words: dict[str, str]) -> Expr:
    """Return the first output, with every value written in place. `words` are as in a Plan."""
    return spell_plan(Plan(graph, [], [], {}, [], {}, words), inputs=inputs).results[0]


def law_of_graph(named: NamedGraph, interface: Interface) -> Law:
    return law_of_plan(plan_statements(named, interface))


def law_of_plan(plan: Plan) -> Law:
    """Return the definitions, and then the statements."""
    lines: list[Line] = []
    for definition in definitions_of(plan.graph):
        inner = as_written(plan_definition(definition, plan.words), definition)
        word = plan.words[f"{definition.name}()"]
        lines += define(word, inner.observations, _lines_of(inner), spell_plan(inner).results)
    return (*lines, *_lines_of(plan))


def as_written(plan: Plan, definition: Definition) -> Plan:
    """Return a function's plan without statements, if its definition is one expression."""
    if definition.names or definition.has_several_results:
        return plan
    has_unpacking = any(node.op == RESULT for node in plan.graph.nodes)
    return plan if has_unpacking else plan._replace(names={}, statements=[])


def _lines_of(plan: Plan) -> list[Line]:
    return [Line(statement.name, statement.phrase) for statement in spell_plan(plan).statements]


def spell_updates(plan: Plan, language: Language, clip: str) -> dict[str, Expr]:
    """Return the next value of each state variable that no filter updates.

    `clip` is the name of the language's function that takes a value and its two bounds.
    """
    mentions = spell_plan(plan, language).mentions
    updates = {}
    for cell, word in plan.cells.items():
        if cell == SINCE:
            updates[word] = name(language.literal(1))
        elif cell == CALLS:
            most = language.literal(max(count_warm_up_calls(plan.graph).values()))
            count = f"{word} + {language.literal(1)}"
            updates[word] = name(language.pick(OPERATORS["min"].spelling).format(count, most))
        elif (node := plan.graph.nodes[cell.owner]).op == "prev_action":
            action, *bounds = node.value
            limits = (name(language.literal(bound)) for bound in bounds)
            updates[word] = call(clip, name(plan.actions[action]), *limits)
        elif node.op == "prev":
            updates[word] = mentions[node.value]
    return updates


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


def _function_name(plan: Plan, language: Language, k: int) -> str:
    op, _, value = plan.graph.nodes[k]
    if op != "call":
        return SPELLINGS[op].word if language.prefix is None else plan.words[op]
    return "where" if value == WHERE else (language.prefix or "") + plan.words[f"{value.name}()"]


def _filter_state(plan: Plan, language: Language, k: int, warm_up: int | None) -> list[str]:
    """Return what a filter takes in code after its operands: its cells, and perhaps `since`."""
    cells = language.pass_cells([word for cell, word in plan.cells.items() if cell.owner == k])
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
