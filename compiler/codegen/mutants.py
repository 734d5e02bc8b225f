"""Mutation testing of a graph: the slips that a self-test must catch, and their actions."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.evaluation import evaluate
from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.operators import COMPARISON, OPERATORS, PRODUCT, SUM, Float32s, Operator

_CHUNK = 256  # mutants that run side by side
_OFF_BY_A_TENTH = ((1.1, 0.0), (0.9, 0.0), (1.0, 0.1), (1.0, -0.1))


class Mutant(NamedTuple):
    """One node with another operator, or with one operand times `gain` plus `offset`.

    The operator "keep" leaves only that operand, and "root" is a square root without its guard.
    """

    node: int
    op: str
    operand: int = 0
    gain: float = 1.0
    offset: float = 0.0


def mutants_of(graph: Graph) -> list[Mutant]:
    """List the mutants in the order of their nodes. Each use of a constant has its mutants."""
    found = []
    for k, (op, args, _) in enumerate(graph.nodes):
        if not args:
            continue
        family = _family(OPERATORS[op])
        found += [
            Mutant(k, x.name) for x in OPERATORS.values() if _family(x) == family and x.name != op
        ]
        for place, arg in enumerate(args):
            found += [Mutant(k, op, place, -1.0), Mutant(k, "keep", place)]
            if graph.nodes[arg].op == "const":
                found += [Mutant(k, op, place, *change) for change in _OFF_BY_A_TENTH]
        if OPERATORS[op].binding == SUM:  # x + -2 is written x - 2, and its slip is x * 2
            found += [Mutant(k, other, 1, -1.0) for other in ("mul", "div")]
        found += [Mutant(k, "root")] * (op == "abs")
        if OPERATORS[op].flushes:  # for the constants in its helper: a 0 that no longer counts
            found.append(Mutant(k, op, len(args) - 1, 1.0, 1e-30))
    return found


def _family(operator: Operator) -> tuple[int, bool, bool]:
    return operator.arity, operator.binding in (SUM, PRODUCT), operator.binding == COMPARISON


def mutant_actions(
    graph: Graph, mutants: Sequence[Mutant], observations: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return the actions [mutant, case, action], before any check or clipping."""
    values = evaluate(graph, observations.T)
    actions = np.empty((len(mutants), len(observations), len(graph.outputs)), np.float32)
    last_reader = {arg: k for k, node in enumerate(graph.nodes) for arg in node.args}
    last_reader |= dict.fromkeys(graph.outputs, len(graph.nodes))
    for first in range(0, len(mutants), _CHUNK):
        chunk = mutants[first : first + _CHUNK]
        block = actions[first : first + _CHUNK]
        changed = _changed_values(graph, values, chunk, block.shape[:2], last_reader)
        for action, output in enumerate(graph.outputs):
            block[..., action] = changed.get(output, values[output])
    return actions


def _changed_values(
    graph: Graph,
    values: list[Float32s],
    mutants: Sequence[Mutant],
    shape: tuple[int, ...],
    last_reader: dict[int, int],
) -> dict[int, Float32s]:
    """Compute again only the nodes downstream of a mutant, with a row for each mutant."""
    rows = defaultdict(list)
    changed = dict[int, Float32s]()
    for row, mutant in enumerate(mutants):
        rows[mutant.node].append(row)
    for k in range(min(rows), len(graph.nodes)):
        op, args, _ = graph.nodes[k]
        if k in rows or any(arg in changed for arg in args):
            result = OPERATORS[op].value(*[changed.get(arg, values[arg]) for arg in args])
            changed[k] = np.array(np.broadcast_to(result, shape)) if k in rows else result
            for row in rows.get(k, ()):
                changed[k][row] = _mutated(mutants[row], [values[arg] for arg in args])
            for arg in args:
                if last_reader[arg] == k:
                    changed.pop(arg, None)
    return changed


def _mutated(mutant: Mutant, operands: list[Float32s]) -> Float32s:
    place = mutant.operand
    operands[place] = np.float32(mutant.gain) * operands[place] + np.float32(mutant.offset)
    if mutant.op in ("keep", "root"):
        return operands[place] if mutant.op == "keep" else np.sqrt(operands[place])
    return OPERATORS[mutant.op].value(*operands)
