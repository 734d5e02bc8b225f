"""Where to cut a graph into statements, and what to call them.

No choice here depends on a constant's value, so changing one moves and renames nothing.
"""

import builtins
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from gpcompile.compiler.ir.expansion import Cell, expand
from gpcompile.compiler.ir.filters import SPELLINGS
from gpcompile.compiler.ir.graph import (
    FILTERS,
    RECALLS,
    RESULT,
    Definition,
    Graph,
    NamedGraph,
    Node,
    definitions_of,
    has_memory,
    inputs_read,
)
from gpcompile.compiler.ir.identifiers import Namer, identifiers
from gpcompile.compiler.ir.operators import OPERATORS, SUM, Operator, Spelling
from gpcompile.compiler.law.tree import DROPPED
from gpcompile.compiler.policy.interface import Interface, holds_of, names_of

_WIDEST_TERM = 68  # characters, so that a term fits on a line of its own in every target
_MOST_TERMS = 32  # in one sum
_CONSTANT_WIDTH = 7
_NAME_WIDTH = 16
# A definition is a function beside these.
_TAKEN = {*dir(builtins), "initial_state", "step", "step_checked", "reset", "state", "jax", "numpy"}
_TAKEN |= {"act_named", "step_named", "in_envelope", "in_envelope_named", "as_array", "by_name"}


class Plan(NamedTuple):
    graph: Graph
    observations: list[str]  # identifiers
    actions: list[str]
    names: dict[int, str]  # the nodes that have a statement
    # (name, node) in order. A name that is not the node's own is an action that copies a value.
    statements: list[tuple[str, int]]
    cells: dict[Cell, str]
    # What code calls each definition (as "name()"), each filter, and memory's other words.
    words: dict[str, str]
    # For each used observation with a hold, the state variables of its last good reading and of
    # the calls that are left.
    held: Mapping[int, tuple[str, str]] = {}


def plan_statements(named: NamedGraph, interface: Interface) -> Plan:
    """Name shared and long values, and all that a person has named."""
    inputs, actions = identifiers(names_of(interface.observations), names_of(interface.actions))
    # Positions stay free, because equations may use them for signals.
    positions = [f"i{k}" for k in range(len(inputs))] + [f"o{k}" for k in range(len(actions))]
    namer, graph = Namer(inputs + actions + positions), named.graph
    filters = [x.op for x in graph.nodes if x.op in FILTERS]
    needed = [*filters, "state", "next_state", "sensed"] if has_memory(graph) else []
    needed += ["accumulate" for op in filters if SPELLINGS[op].accumulates]
    holds = holds_of(interface, inputs_read(graph))
    needed += ["state", "hold", "apply_law", "readings"] if holds else []
    words = {x: namer.claim(x) for x in dict.fromkeys(needed)} | {"where()": "where"}
    for name in (x.name for x in definitions_of(graph)):
        words[f"{name}()"] = namer.claim(f"{name}_law" if name in _TAKEN else name)
    plan = _planned(named, inputs, actions, namer, words)
    names = {k: (f"{inputs[k]}_held", f"{inputs[k]}_calls_left") for k in holds}
    return plan._replace(held={k: (namer.claim(x), namer.claim(y)) for k, (x, y) in names.items()})


def plan_definition(definition: Definition, words: dict[str, str]) -> Plan:
    """Plan a function. It has no actions, and a result gets a statement only if it needs one."""
    namer = Namer(words.values())
    inputs = list(map(namer.claim, definition.parameters))
    return _planned(NamedGraph(definition.body, dict(definition.names)), inputs, [], namer, words)


def _planned(
    named: NamedGraph,
    inputs: list[str],
    actions: list[str],
    namer: Namer,
    words: dict[str, str],
) -> Plan:
    graph, names = named.graph, dict[int, str]()
    # prev of an action's name would be the clipped value.
    stored = {node.value for node in graph.nodes if node.op == "prev"}
    for action, output in zip(actions, graph.outputs, strict=False):
        if graph.nodes[output].args and output not in stored:
            names.setdefault(output, action)
    stored |= {x.args[0] for x in graph.nodes if x.op.endswith("rate")}
    reads = Counter(arg for node in graph.nodes for arg in node.args)
    reads.update(() if actions else graph.outputs)
    cuts = {k for k, count in reads.items() if count > 1 and graph.nodes[k].args}
    cuts -= {k for k in cuts if _is_weighted_reading(graph, k)}  # equal weights are only chance
    cuts -= {k for k in cuts if _is_negated_name(named, k)}
    cuts |= {*names, *named.names}
    cuts |= {k for k in stored if graph.nodes[k].op not in ("input", "const")}
    cuts |= {k for k, node in enumerate(graph.nodes) if node.op in (*FILTERS, RESULT)}
    calls = {node.args[0] for node in graph.nodes if node.op == RESULT}
    cuts |= calls
    _cut_long_expressions(named, inputs, cuts)

    users = _users(graph)
    for k in sorted(cuts - set(names) - calls, key=lambda k: (k not in named.names, k)):
        user = actions[users[k].bit_length() - 1] if actions else "result"
        owner = user if users[k].bit_count() == 1 else "shared"
        names[k] = namer.claim(named.names.get(k) or _describe(graph, k, inputs, owner))
    names |= _name_calls(graph, names)
    plan = Plan(graph, inputs, actions, names, _in_order(graph, names, actions), {}, words)
    for cell in expand(graph).cells if has_memory(graph) else ():
        plan.cells[cell] = namer.claim(_cell_name(plan, *cell))
    return plan


def _name_calls(graph: Graph, names: dict[int, str]) -> dict[int, str]:
    """Name each call that has several results as a Line is named: "hip, _, knee"."""
    targets: dict[int, list[str]] = {}
    for k, (op, args, value) in enumerate(graph.nodes):
        if op == "call" and value.has_several_results:
            targets[k] = [DROPPED] * len(value.body.outputs)
        elif op == RESULT:
            targets[args[0]][value] = names[k]
    return {k: ", ".join(words) for k, words in targets.items()}


def _is_weighted_reading(graph: Graph, k: int) -> bool:
    op, args, _ = graph.nodes[k]
    return op == "mul" and {graph.nodes[arg].op for arg in args} == {"const", "input"}


def _is_negated_name(named: NamedGraph, k: int) -> bool:
    """-swing reads better than any name for it."""
    op, args, _ = named.graph.nodes[k]
    return op == "neg" and (args[0] in named.names or named.graph.nodes[args[0]].op == "input")


def _cell_name(plan: Plan, k: int, role: str) -> str:
    if role != "value":
        return f"{plan.names[k]}_{role}" if k in plan.names else role
    op, args, value = plan.graph.nodes[k]
    if op == "prev_action":
        return f"last_{plan.actions[value[0]]}"
    source = value if op == "prev" else args[0] if op.endswith("rate") else k
    own = plan.graph.nodes[source]
    name = plan.observations[own.value] if own.op == "input" else plan.names.get(source, "constant")
    return f"{'next' if op == 'phase' else 'last'}_{name}"


def row_of(node: Node) -> Operator:
    """Its row of the operator table, or what printing needs of one for a call or a filter."""
    if node.op in OPERATORS:
        return OPERATORS[node.op]
    if node.op == RESULT:
        word = RESULT
    else:
        word = node.value.name if node.op == "call" else SPELLINGS[node.op].word
    pattern = f"{word}({', '.join(['{}'] * len(node.args))})"
    spelling = Spelling(pattern, pattern, pattern)
    return replace(OPERATORS["abs"], name=word, arity=len(node.args), spelling=spelling, noun=word)


def is_sum(node: Node) -> bool:
    return bool(node.args) and row_of(node).binding == SUM


def operands_as_read(graph: Graph, k: int, named: set[int] | dict[int, str]) -> tuple[int, ...]:
    """A node's operands, swapped where that is exact and reads better.

    A weight goes before its value, and a + (b + c) is read as b + c + a, without brackets.
    """
    node = graph.nodes[k]
    if node.op == "mul" and graph.nodes[node.args[1]].op == "const":
        return node.args[::-1]
    if node.op != "add":
        return node.args
    left, right = (is_sum(graph.nodes[arg]) and arg not in named for arg in node.args)
    return node.args[::-1] if right and not left else node.args


def _cut_long_expressions(named: NamedGraph, inputs: list[str], cuts: set[int]) -> None:
    """Add to `cuts` until each statement is one short term or a sum of them."""
    graph = named.graph
    widths, terms = [0] * len(graph.nodes), [1] * len(graph.nodes)

    def width(arg: int) -> int:
        if arg in named.names:
            return min(len(named.names[arg]), _NAME_WIDTH)
        return _NAME_WIDTH if arg in cuts else widths[arg]

    for k, node in enumerate(graph.nodes):
        if not node.args:
            widths[k] = len(inputs[int(node.value)]) if node.op == "input" else _CONSTANT_WIDTH
            continue
        operator, args = row_of(node), operands_as_read(graph, k, cuts)
        own = len(operator.spelt(guarded=True).array) - operator.arity
        inline = [arg for arg in args if arg not in cuts and graph.nodes[arg].args]
        inline = [arg for arg in inline if not _is_negated_name(named, arg)]
        if is_sum(node):
            # A sum may be long, since it is laid out one term a line.
            if terms[args[0]] == _MOST_TERMS:
                cuts.add(args[0])
            if args[1] in inline and width(args[1]) > _WIDEST_TERM:
                cuts.add(args[1])
            terms[k] = 1 + (1 if args[0] in cuts else terms[args[0]])
        elif not (k in cuts and len(args) == 1 and is_sum(graph.nodes[args[0]])):
            for arg in sorted(inline, key=lambda arg: -width(arg)):
                if own + sum(map(width, args)) > _WIDEST_TERM:
                    cuts.add(arg)
        widths[k] = own + sum(map(width, args))


def _users(graph: Graph) -> list[int]:
    """For each node, a bit for each action that needs it."""
    masks = [0] * len(graph.nodes)
    for action, output in enumerate(graph.outputs):
        masks[output] |= 1 << action
    for k in reversed(range(len(masks))):
        for arg in graph.nodes[k].args:
            masks[arg] |= masks[k]
    return masks


def _describe(graph: Graph, k: int, inputs: list[str], owner: str) -> str:
    """Such as `hip_angle_sin` or `knee_sum`: an observation, or else who uses it, and what it is.

    Weights and offsets do not change what a value is, so they are looked through.
    """
    node, noun = _unadjusted(graph, graph.nodes[k])
    if node.op == "const":
        return "constant"
    if node.op in RECALLS:
        return f"{owner}_earlier"
    if node.op == "input":
        return f"{inputs[int(node.value)]}_{noun}"
    sources = {_unadjusted(graph, source)[0] for source in _varying(graph, node)}
    if len(sources) == 1 and (source := sources.pop()).op == "input":
        owner = inputs[int(source.value)]
    # Only the sign of its last weight would tell a weighted sum from a difference.
    is_weighted = is_sum(node) and any(
        graph.nodes[x].op in ("add", "sub", "mul") for x in node.args
    )
    return f"{owner}_{'sum' if is_weighted else row_of(node).noun}"


def _varying(graph: Graph, node: Node) -> list[Node]:
    return [graph.nodes[arg] for arg in node.args if graph.nodes[arg].op != "const"]


def _unadjusted(graph: Graph, node: Node) -> tuple[Node, str]:
    """The value under an offset and a weight, and a word for what they did to it."""
    word = ""
    for _ in range(2):
        if node.op in ("add", "sub", "mul") and len(varying := _varying(graph, node)) == 1:
            node, word = varying[0], word or ("scaled" if node.op == "mul" else "shifted")
    return node, word


def _in_order(graph: Graph, names: dict[int, str], actions: list[str]) -> list[tuple[str, int]]:
    waiting = sorted((k for k in names if graph.nodes[k].op != RESULT), reverse=True)
    statements = []
    for action, output in zip(actions, graph.outputs, strict=False):
        while waiting and waiting[-1] <= output:
            k = waiting.pop()
            statements.append((names[k], k))
        if names.get(output) != action:
            statements.append((action, output))
    return statements + [(names[k], k) for k in reversed(waiting)]  # that only a prev reads


def owners(plan: Plan) -> dict[int, str]:
    """For each node, an equation in which it is written."""
    owners = {k: name for name, k in plan.statements} | plan.names
    for k in reversed(range(len(plan.graph.nodes))):
        for arg in plan.graph.nodes[k].args:
            owners.setdefault(arg, owners.get(k, "result"))
    return owners
