"""The interpreter for programs, in JAX.

A loop whose length XLA does not know asks the host after every pass. So a call runs a fixed
number of instructions, and the host queues as many calls as the longest program needs.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.runtime.bytecode import (
    LOAD,
    OPCODES,
    OUTPUT,
    Programs,
    apply_stop,
    skip_missing,
    stops_of,
)

CHUNK = 16  # instructions


class Room(NamedTuple):
    """The sizes of the arrays. They grow seldom, since each size is compiled."""

    instructions: int = 4096
    registers: int = 256
    cells: int = 0

    def holding(self, programs: Programs) -> "Room":
        needs = len(programs.code), programs.registers, programs.cells
        return Room(*(max(size, power_of_two(x)) for size, x in zip(self, needs, strict=True)))


class Tables(NamedTuple):
    """With a row for each policy."""

    registers: Any  # as an episode begins. After a program's own come a 0, a spare and the cells.
    entry: Any
    stop: Any
    outputs: Any  # the register of each action, and then of each cell
    has_cells: Any
    reads: Any  # whether it reads each observation. It is empty if none can be missing
    since: Any  # as its STOP has it


def power_of_two(least: int) -> int:
    return least and 1 << (least - 1).bit_length()


def tables_of(
    programs: Programs, room: Room, observations: int, actions: int, drops: bool = False
) -> tuple[NDArray[np.int32], Tables]:
    """Also the instructions, of which all that is left to do is an operator's."""
    code, zero, stops = programs.code.copy(), room.registers, stops_of(programs)
    last, which = np.unique(stops, return_inverse=True)
    outputs = np.full((len(last), actions + room.cells), zero, np.int32)
    at = np.flatnonzero(code[: last[-1], 0] == OUTPUT)
    program = np.searchsorted(last, at)
    firsts = np.zeros(len(last), int)
    firsts[which] = programs.entries
    # Leave out the outputs of a program that no policy has.
    at, program = (x[at >= firsts[program]] for x in (at, program))
    outputs[program, code[at, 1]] = code[at, 2]
    loads = code[:, 0] == LOAD
    code[loads, 2:] = code[loads, 2:3] * [1, 0] + [zero + 2, zero]
    code[loads, 0] = OPCODES["add"]
    code[code[:, 0] >= OUTPUT] = (0, zero + 1, 0, 0)  # harmless, so a short program repeats it
    registers = np.zeros((len(stops), zero + 2 + room.cells), np.float32)
    registers[:, observations:][:, : programs.constants.shape[1]] = programs.constants
    entry, stop = (x.astype(np.int32) for x in (programs.entries, stops))
    reads = np.zeros((len(stops), observations * drops), bool)
    for row, first, end in zip(reads, entry, stop, strict=True) if drops else ():
        lines = programs.code[first:end]
        row[:] = np.isin(np.arange(observations), lines[lines[:, 0] != LOAD, 2:])
    _, cells, since, _ = programs.code[stops].T
    tables = Tables(registers, entry, stop, outputs[which], cells > 0, reads, since)
    return np.pad(code, [(0, room.instructions - len(code)), (0, 0)]), tables


def act(
    code: jax.Array, first: jax.Array, tables: Tables, observation: jax.Array, memory: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Run one chunk for one episode. Return its registers, and its actions and cells at the end."""

    def execute(k: jax.Array, registers: jax.Array) -> jax.Array:
        opcode, target, x, y = code[jnp.minimum(tables.entry + first + k, tables.stop)]
        operands = registers[x], registers[y]
        results = [op.formula(jnp, *operands[: op.arity]) for op in OPERATORS.values()]
        return registers.at[target].set(jax.lax.select_n(opcode, *results))

    kept = tables.registers[len(observation) : len(tables.registers) - len(memory)]
    registers = jax.lax.fori_loop(0, CHUNK, execute, jnp.hstack([observation, kept, memory]))
    actions, updates = jnp.split(registers[tables.outputs], [len(tables.outputs) - len(memory)])
    actions, updates = apply_stop(jnp, actions, updates, tables.has_cells)
    if len(tables.reads):
        missing = (tables.reads & jnp.isnan(observation)).any()
        actions, updates = skip_missing(jnp, actions, updates, memory, missing, tables.since)
    return registers, actions, updates
