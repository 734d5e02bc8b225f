"""Policies as data for the engines, so that a task is compiled once and not once per policy.

A program is a list of instructions `(opcode, target, first, second)` on registers: the
observations, then the policy's constants, then one for each result. It ends with one OUTPUT for
each action, whose target is the action's index, and a STOP.

Each episode also has cells of memory, which start at 0. A LOAD reads the cell `first`, and an
OUTPUT past the actions writes one. A STOP's target is the number of cells that its program has. If
it has any, a NaN action or a cell that is not finite makes every action NaN and every cell 0.

If an observation that a program reads is missing, which is NaN, every action is NaN and the cells
stay as they were, but for the one that counts the periods since the last good reading. A STOP's
`first` is that cell's number plus 1, or 0 without one. Only a task with dropouts pays for this.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.evaluation import evaluate
from gpcompile.compiler.ir.expansion import ensure_expanded, is_since
from gpcompile.compiler.ir.graph import WEIGHT, Graph, Node, inputs_read
from gpcompile.compiler.ir.operators import OPERATORS

OPCODES = {name: opcode for opcode, name in enumerate(OPERATORS)}
LOAD, OUTPUT, STOP = range(len(OPCODES), len(OPCODES) + 3)
_OPERATORS = tuple(OPERATORS.values())


class Programs(NamedTuple):
    """Policies that differ only in their constants share their instructions."""

    code: NDArray[np.int32]  # [instruction, 4]
    entries: NDArray[np.int32]  # [policy]: its first instruction
    constants: NDArray[np.float32]  # [policy, constant]
    registers: int
    cells: int = 0  # the most that any has


def constants_of(graph: Graph) -> list[float]:
    """Return a graph's constants, in the order of its nodes.

    A "weight" is a constant that a search will fill in, and whose value is its number.
    """
    return [node.value for node in graph.nodes if node.op in ("const", WEIGHT)]


def encode(graphs: Sequence[Graph], observations: int) -> Programs:
    graphs = list(map(ensure_expanded, graphs))
    values = [constants_of(graph) for graph in graphs]
    constants = np.zeros((len(graphs), max(map(len, values))), np.float32)
    for row, numbers in zip(constants, values, strict=True):
        row[: len(numbers)] = numbers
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
    table = np.array(code, np.int32).reshape(-1, 4)
    cells = max(instructions[-3] for instructions in known)
    return Programs(table, np.array(entries, np.int32), constants, registers, cells)


def stops_of(programs: Programs) -> NDArray[np.intp]:
    """Return the place of each policy's STOP."""
    stops = np.flatnonzero(programs.code[:, 0] == STOP)
    return stops[np.searchsorted(stops, programs.entries)]


def check_programs(programs: Programs, observations: int, actions: int) -> None:
    """Refuse programs with an index out of range.

    Machine code trusts every index, so a wrong one must end here, whatever made it.
    """
    code, entries, constants, registers, cells = programs
    if not (
        observations + constants.shape[1] <= registers
        and len(constants) == len(entries)
        and 0 <= entries.min() <= entries.max() < len(code)
        and code.min() >= 0
        and code[:, 0].max() == code[-1, 0] == STOP
        and code[:, 2:].max() < registers
        and (
            code[:, 1]
            < np.select(
                [code[:, 0] == OUTPUT, code[:, 0] == STOP], [actions + cells, cells + 1], registers
            )
        ).all()
        and (code[code[:, 0] == LOAD, 2] < cells).all()
        and (code[code[:, 0] == STOP, 2] <= cells).all()
    ):
        raise ValueError("a policy's instructions reach outside its registers or its code")


class ProgramActor:
    """Policies in NumPy, one for each row of observations. It can be pickled."""

    def __init__(self, programs: Programs, policies: NDArray[np.intp], actions: int) -> None:
        entries = programs.entries[policies]
        stops = stops_of(programs)[policies]
        self.actions = actions
        self.cells = programs.cells
        self.groups = []
        for entry in np.unique(entries):
            rows = np.flatnonzero(entries == entry)
            code = programs.code[entry : stops[rows[0]] + 1].tolist()
            graph = _decode(code, actions)
            constants = list(programs.constants[policies[rows]].T)
            # One policy alone plays any number of episodes.
            lanes = slice(None) if len(policies) == 1 else rows
            self.groups.append((lanes, graph, constants, code[-1][2]))
        self.reset()

    def reset(self) -> None:
        self.memories: list[NDArray[np.float32]] = []  # after each call

    def __call__(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        outputs = np.zeros((len(observations), self.actions + self.cells), np.float32)
        memory = self.memories[-1] if self.memories else outputs[:, self.actions :].copy()
        lacks_any = np.isnan(observations).any()
        for rows, graph, constants, since in self.groups:
            values = evaluate(graph, [*observations[rows].T, *constants], memory[rows].T)
            for target, node in enumerate(graph.outputs):
                outputs[rows, target] = values[node]
            if len(graph.outputs) > self.actions:
                outputs[rows] = np.hstack(apply_stop(np, *np.hsplit(outputs[rows], [self.actions])))
            if lacks_any:
                read = [k for k in inputs_read(graph) if k < observations.shape[1]]
                missing = np.isnan(observations[rows][:, read]).any(axis=1)
                actions, cells = np.hsplit(outputs[rows], [self.actions])
                outputs[rows] = np.hstack(
                    skip_missing(np, actions, cells, memory[rows], missing, since)
                )
        if self.cells:
            self.memories.append(outputs[:, self.actions :])
        return outputs[:, : self.actions]


def _decode(code: list[list[int]], actions: int) -> Graph:
    """Return a program as a graph, with its constants as further inputs and cells as outputs."""
    cells = code[-1][1]
    nodes = [*[Node("prev")] * cells, Node("const")]
    outputs = [cells] * (actions + cells)  # a cell that nothing writes is 0
    node_in: dict[int, int] = {}  # by register

    def read(register: int) -> int:
        if register not in node_in:
            node_in[register] = len(nodes)
            nodes.append(Node("input", (), register))
        return node_in[register]

    for opcode, target, *operands in code[:-1]:
        if opcode == OUTPUT:
            outputs[target] = read(operands[0])
        elif opcode == LOAD:
            node_in[target] = operands[0]
        else:
            operator = _OPERATORS[opcode]
            nodes.append(Node(operator.name, tuple(map(read, operands[: operator.arity]))))
            node_in[target] = len(nodes) - 1
    return Graph(tuple(nodes), tuple(outputs))


def apply_stop(xp: Any, actions: Any, cells: Any, has_cells: Any = True) -> tuple[Any, Any]:
    """Make every action NaN and every cell 0 where a call has failed, as a STOP does."""
    fails = has_cells & (xp.isnan(actions).any(axis=-1) | ~xp.isfinite(cells).all(axis=-1))
    return xp.where(fails[..., None], xp.nan, actions), xp.where(fails[..., None], 0, cells)


def skip_missing(
    xp: Any, actions: Any, cells: Any, old_cells: Any, missing: Any, since: Any
) -> tuple[Any, Any]:
    """Undo a call where a reading was `missing`. `since` is as a STOP has it."""
    counts = (xp.arange(1, 1 + cells.shape[-1]) == since) & (old_cells >= 1)
    missing = missing[..., None]
    return xp.where(missing, xp.nan, actions), xp.where(missing, old_cells + counts, cells)


def actor_of(graph: Graph, observations: int) -> ProgramActor:
    return ProgramActor(encode([graph], observations), np.zeros(1, np.intp), len(graph.outputs))


def _instructions(graph: Graph, first_constant: int, first_result: int) -> tuple[int, ...]:
    code: list[int] = []
    where: list[int] = []
    cells: list[int] = []  # the node that each takes
    constant = first_constant
    result = first_result
    since = 0
    for op, args, value in graph.nodes:
        assert len(args) <= 2, "an instruction has room for two operands"
        if op == "input":
            where.append(int(value))
        elif op in ("const", WEIGHT):
            where.append(constant)
            constant += 1
        else:
            operands = (where[args[0]], where[args[-1]]) if args else (len(cells), 0)
            if not args:
                cells.append(value)
                since = len(cells) if is_since(graph, len(where)) else since
            code += (OPCODES.get(op, LOAD), result, *operands)
            where.append(result)
            result += 1
    for action, output in enumerate([*graph.outputs, *cells]):
        code += (OUTPUT, action, where[output], where[output])
    return (*code, STOP, len(cells), since, 0)
