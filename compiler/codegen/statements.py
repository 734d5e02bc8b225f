"""Where to cut a graph into statements, and what to call them.

No choice here depends on a constant's value, so changing one moves and renames nothing.
"""

import builtins
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpcompile.compiler.codegen.naming import Describer, is_sum, row_of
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
from gpcompile.compiler.ir.identifiers import Namer, signal_identifiers
from gpcompile.compiler.law.tree import DROPPED
from gpcompile.compiler.policy.interface import Interface, holds_of, names_of

_WIDEST_TERM = 68  # characters, so that a term fits on a line of its own in every target
_WIDEST_WRITTEN = 200
_ARITHMETIC = ("add", "sub", "mul", "neg", "abs")
_MOST_REPEATED = 3  # operations of those, which are written twice rather than given a name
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


def plan_statements(named: NamedGraph, interface: Interface, is_written: bool = False) -> Plan:
    """Give a statement to each value that has a name, is shared or is long.

    A law that `is_written` as equations has its layout already, so less of it is cut up.
    """
    inputs, actions = signal_identifiers(
        names_of(interface.observations), names_of(interface.actions)
    )
    # Positions stay free, because equations may use them for signals.
    positions = [f"i{k}" for k in range(len(inputs))] + [f"o{k}" for k in range(len(actions))]
    namer = Namer(inputs + actions + positions)
    graph = named.graph
    filters = [x.op for x in graph.nodes if x.op in FILTERS]
    needed = ["control_law", *filters, "state"] if has_memory(graph) else ["control_law"]
    needed += ["accumulate" for op in filters if SPELLINGS[op].accumulates]
    holds = holds_of(interface, inputs_read(graph))
    needed += ["state", "hold", "apply_law"] if holds else []
    definitions = definitions_of(graph)
    needed += ["unused"] if any(x.has_several_results for x in definitions) else []
    words = {x: namer.claim(x) for x in dict.fromkeys(needed)} | {"where()": "where"}
    for name in (x.name for x in definitions):
        words[f"{name}()"] = namer.claim(f"{name}_law" if name in _TAKEN else name)
    names = _name_statements(named, inputs, actions, namer, is_written)
    plan = Plan(graph, inputs, actions, names, _in_order(graph, names, actions), {}, words)
    for cell in expand(graph).cells if has_memory(graph) else ():
        plan.cells[cell] = namer.claim_first(_propose_cell_names(plan, *cell))
    held = {
        k: (namer.claim(f"{inputs[k]}_held"), namer.claim(f"{inputs[k]}_calls_left")) for k in holds
    }
    return plan._replace(held=held)


def plan_definition(definition: Definition, words: dict[str, str]) -> Plan:
    """Plan a function. It has no actions, and a result gets a statement only if it needs one."""
    namer = Namer(words.values())
    body = definition.body
    inputs = list(map(namer.claim, definition.parameters))
    named = NamedGraph(body, dict(definition.names))
    names = _name_statements(named, inputs, [], namer, is_written=True)
    return Plan(body, inputs, [], names, _in_order(body, names, []), {}, words)


def _name_statements(
    named: NamedGraph, inputs: list[str], actions: list[str], namer: Namer, is_written: bool
) -> dict[int, str]:
    """Return the name of each node that gets a statement."""
    graph = named.graph
    names = dict[int, str]()
    # prev of an action's name would be the clipped value.
    stored = {node.value for node in graph.nodes if node.op == "prev"}
    for action, output in zip(actions, graph.outputs, strict=False):
        if graph.nodes[output].args and output not in stored:
            names.setdefault(output, action)
    for k in sorted(named.names.keys() - names):
        names[k] = namer.claim(named.names[k])

    calls = {node.args[0] for node in graph.nodes if node.op == RESULT}
    stored |= {x.args[0] for x in graph.nodes if x.op.endswith("rate")}
    cuts = {*names, *calls, *(k for k in stored if graph.nodes[k].op not in ("input", "const"))}
    cuts |= {k for k, node in enumerate(graph.nodes) if node.op in (*FILTERS, RESULT)}
    _cut_shared_values(named, cuts, () if actions else graph.outputs, is_written)
    _cut_long_expressions(named, inputs, cuts, _WIDEST_WRITTEN if is_written else _WIDEST_TERM)

    readings = {k: inputs[x.value] for k, x in enumerate(graph.nodes) if x.op == "input"}
    describer = Describer(graph, readings | names)
    masks = _find_users(graph)
    for k in sorted(cuts - names.keys() - calls):
        users = [x for place, x in enumerate(actions) if masks[k] >> place & 1] or ["result"]
        names[k] = namer.claim_first(describer.propose(k, users))
    return names | _name_calls(graph, names)


def _cut_shared_values(
    named: NamedGraph, cuts: set[int], returned: Sequence[int], is_written: bool
) -> None:
    """Add to `cuts` each value that is read twice, unless it reads better in place."""
    nodes = named.graph.nodes
    reads = Counter([*returned, *(arg for node in nodes for arg in node.args)])
    costs: list[float] = []  # the arithmetic in each node's expression
    for k, (op, args, _) in enumerate(nodes):
        cost = sum(costs[arg] for arg in args) + (1 if op in _ARITHMETIC else math.inf)
        # Equal weights on one reading are only chance.
        stays = _is_weighted_reading(named.graph, k) or _is_negated_name(named, k)
        if reads[k] > 1 and args and not stays and not (is_written and cost <= _MOST_REPEATED):
            cuts.add(k)
        costs.append(cost if args and k not in cuts else 0)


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
    """Tell whether a node is like -swing, which reads better than any name for it."""
    op, args, _ = named.graph.nodes[k]
    return op == "neg" and (args[0] in named.names or named.graph.nodes[args[0]].op == "input")


def _propose_cell_names(plan: Plan, k: int, role: str) -> list[str]:
    if role != "value":
        return [f"{plan.names[k]}_{role}" if k in plan.names else role]
    op, args, value = plan.graph.nodes[k]
    if op == "prev" and plan.graph.nodes[value] == Node("const", (), 1.0):
        return ["started"]  # 0 at the first call, and then 1
    if op == "prev_action":
        stored = plan.actions[value[0]]
    else:
        source = value if op == "prev" else args[0] if op.endswith("rate") else k
        node = plan.graph.nodes[source]
        is_reading = node.op == "input"
        stored = plan.observations[node.value] if is_reading else plan.names.get(source, "constant")
    other = f"previous_{stored}" if op in RECALLS else f"{plan.names[k]}_memory"
    return [f"{'next' if op == 'phase' else 'last'}_{stored}", other]


def operands_as_read(graph: Graph, k: int, named: set[int] | dict[int, str]) -> tuple[int, ...]:
    """Return a node's operands, swapped where that is exact and reads better.

    A weight goes before its value, and a + (b + c) is read as b + c + a, without brackets.
    """
    node = graph.nodes[k]
    if node.op == "mul" and graph.nodes[node.args[1]].op == "const":
        return node.args[::-1]
    if node.op != "add":
        return node.args
    left, right = (is_sum(graph.nodes[arg]) and arg not in named for arg in node.args)
    return node.args[::-1] if right and not left else node.args


def _cut_long_expressions(
    named: NamedGraph, inputs: list[str], cuts: set[int], widest: int
) -> None:
    """Add to `cuts` until each statement is one short term or a sum of them."""
    graph = named.graph
    widths = [0] * len(graph.nodes)
    terms = [1] * len(graph.nodes)

    def width(arg: int) -> int:
        if arg in named.names:
            return min(len(named.names[arg]), _NAME_WIDTH)
        return _NAME_WIDTH if arg in cuts else widths[arg]

    for k, node in enumerate(graph.nodes):
        if not node.args:
            widths[k] = len(inputs[int(node.value)]) if node.op == "input" else _CONSTANT_WIDTH
            continue
        operator = row_of(node)
        args = operands_as_read(graph, k, cuts)
        symbols = len(operator.spelling_for(guarded=True).array) - operator.arity
        inline = [arg for arg in args if arg not in cuts and graph.nodes[arg].args]
        inline = [arg for arg in inline if not _is_negated_name(named, arg)]
        if is_sum(node):
            # A sum may be long, since it is laid out one term a line.
            if terms[args[0]] == _MOST_TERMS:
                cuts.add(args[0])
            if args[1] in inline and width(args[1]) > widest:
                cuts.add(args[1])
            terms[k] = 1 + (1 if args[0] in cuts else terms[args[0]])
        elif not (k in cuts and len(args) == 1 and is_sum(graph.nodes[args[0]])):
            for arg in sorted(inline, key=lambda arg: -width(arg)):
                if symbols + sum(map(width, args)) > widest:
                    cuts.add(arg)
        widths[k] = symbols + sum(map(width, args))


def _find_users(graph: Graph) -> list[int]:
    """Return for each node a bit for each action that needs it."""
    masks = [0] * len(graph.nodes)
    for action, output in enumerate(graph.outputs):
        masks[output] |= 1 << action
    for k in reversed(range(len(masks))):
        for arg in graph.nodes[k].args:
            masks[arg] |= masks[k]
    return masks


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
    """Return for each node an equation in which it is written."""
    owners = {k: name for name, k in plan.statements} | plan.names
    for k in reversed(range(len(plan.graph.nodes))):
        for arg in plan.graph.nodes[k].args:
            owners.setdefault(arg, owners.get(k, "result"))
    return owners
