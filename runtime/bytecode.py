"""Policies as data for the engines, so that a task is compiled once and not once per policy.

A program is a list of instructions `(opcode, target, first, second)` on registers: the
observations, then the policy's constants, then one for each result. It ends with one OUTPUT for
each action, whose target is the action's index, and a STOP.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.runtime.trajectories import Actor

OPCODES = {name: opcode for opcode, name in enumerate(OPERATORS)}
OUTPUT, STOP = len(OPCODES), len(OPCODES) + 1
_OPERATORS = tuple(OPERATORS.values())


class Programs(NamedTuple):
    """Policies that differ only in their constants share their instructions."""

    code: NDArray[np.int32]  # [instruction, 4]
    entries: NDArray[np.int32]  # [policy]: its first instruction
    constants: NDArray[np.float32]  # [policy, constant]
    registers: int


def constants_of(graph: Graph) -> list[float]:
    return [node.value for node in graph.nodes if node.op == "const"]


def encode(graphs: Sequence[Graph], observations: int) -> Programs:
    values = [constants_of(graph) for graph in graphs]
    constants = np.zeros((len(graphs), max(map(len, values))), np.float32)
    for row, own in zip(constants, values, strict=True):
        row[: len(own)] = own
    first_result = observations + constants.shape[1]
    code: list[int] = []
    known: dict[tuple[int, ...], int] = {}
    entries = []
    for graph in graphs:
        instructions = _instructions(graph, observations, first_result)
        if instructions not in known:
            known[instructions] = len(code) // 4
            code += instructions
        entries.append(known[instructions])
    registers = first_result + max(map(len, known)) // 4
    return Programs(
        np.array(code, np.int32).reshape(-1, 4), np.array(entries, np.int32), constants, registers
    )


def stops_of(programs: Programs) -> NDArray[np.intp]:
    """For each policy, the place of its STOP."""
    stops = np.flatnonzero(programs.code[:, 0] == STOP)
    return stops[np.searchsorted(stops, programs.entries)]


def check_programs(programs: Programs, observations: int, actions: int) -> None:
    """Machine code trusts every index, so a wrong one must end here, whatever made it."""
    code, entries, constants, registers = programs
    if not (
        observations + constants.shape[1] <= registers
        and len(constants) == len(entries)
        and 0 <= entries.min() <= entries.max() < len(code)
        and code.min() >= 0
        and code[:, 0].max() == code[-1, 0] == STOP
        and code[:, 2:].max() < registers
        and (code[:, 1] < np.where(code[:, 0] == OUTPUT, actions, registers)).all()
    ):
        raise ValueError("a policy's instructions reach outside its registers or its code")


def actor_of(programs: Programs, policies: NDArray[np.intp]) -> Actor:
    """These policies in NumPy, one for each row of observations. It can be pickled."""
    entries, stops = programs.entries[policies], stops_of(programs)[policies]
    groups = []
    for entry in np.unique(entries):
        rows = np.flatnonzero(entries == entry)
        code = programs.code[entry : stops[rows[0]]].tolist()
        groups.append((rows, code, list(programs.constants[policies[rows]].T)))
    actions = sum(instruction[0] == OUTPUT for instruction in groups[0][1])
    return partial(_act, groups, actions)


def _act(groups: list[Any], count: int, observations: NDArray[np.float32]) -> NDArray[np.float32]:
    actions = np.empty((len(observations), count), np.float32)
    for rows, code, constants in groups:
        registers = dict(enumerate([*observations[rows].T, *constants]))
        for opcode, target, first, second in code:
            if opcode == OUTPUT:
                actions[rows, target] = registers[first]
            elif (operator := _OPERATORS[opcode]).arity == 2:
                registers[target] = operator.value(registers[first], registers[second])
            else:
                registers[target] = operator.value(registers[first])
    return actions


def _instructions(graph: Graph, first_constant: int, first_result: int) -> tuple[int, ...]:
    code: list[int] = []
    where: list[int] = []
    constant, result = first_constant, first_result
    for op, args, value in graph.nodes:
        assert len(args) <= 2, "an instruction has room for two operands"
        if op == "input":
            where.append(int(value))
        elif op == "const":
            where.append(constant)
            constant += 1
        else:
            code += (OPCODES[op], result, where[args[0]], where[args[-1]])
            where.append(result)
            result += 1
    for action, output in enumerate(graph.outputs):
        code += (OUTPUT, action, where[output], where[output])
    return (*code, STOP, 0, 0, 0)
