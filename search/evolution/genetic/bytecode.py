"""A whole population's active genes as programs, in array operations.

Reducing each genome in Python would take half as long as simulating it. These programs are not
reduced, so they may repeat a little work; they compute the same actions but for rounding.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.runtime.bytecode import LOAD, OPCODES, OUTPUT, STOP, Programs
from gpcompile.search.evolution.genetic.genes import Genes, Space
from gpcompile.search.pareto import Indices


class Assembly(NamedTuple):
    """Genomes whose active genes are the same share one program."""

    programs: Programs
    which: Indices  # for each genome, its program
    active: Genes  # for each genome, how many nodes or lines are active


def assemble(space: Space, genes: Genes, actions: int) -> Assembly:
    lines, ends, registers = _lines(space, genes, actions)
    outputs = ends[:, :actions]
    stored = ends[:, actions:]
    cells = np.arange(space.cells)
    live = np.zeros(stored.shape, bool)
    while True:  # until no further cell turns out to be read
        roots = np.hstack([outputs, np.where(live, stored, outputs[:, :1])])
        active, unwritten = _active(lines, roots, registers)
        if (live == (live := unwritten[:, space.inputs + cells])).all():
            break
    # LGP's registers start at 0, which is the last constant minus itself.
    writable = np.arange(space.inputs + space.cells, registers)
    constant = space.inputs - 1
    results = registers + np.arange(actions)
    # The table of constants runs on past the registers, so that the genes keep their numbers.
    unused = [0.0] * (registers + actions - space.inputs) if space.stretch else []
    constants = [*space.constants, *unused, *np.ravel(space.stretch)]
    gains = registers + actions + 2 * np.arange(actions)
    parts: list[tuple[NDArray[np.int32], ArrayLike]] = [
        (_instructions(OPCODES["sub"], writable, constant, constant), unwritten[:, writable]),
        (_instructions(LOAD, space.inputs + cells, cells, 0), live),
        (lines, active),
        (_instructions(OPCODES["tanh"], results, outputs, outputs), True),
        (_instructions(OPCODES["mul"], results, gains, results), bool(space.stretch)),
        (_instructions(OPCODES["add"], results, results, gains + 1), bool(space.stretch)),
        (_instructions(OUTPUT, np.arange(actions), results, results), True),
        (_instructions(OUTPUT, actions + cells, stored, stored), live),
        (_instructions(STOP, space.cells * live.any(axis=1, keepdims=True), 0, 0), True),
    ]
    count = len(genes)
    table = np.hstack([np.broadcast_to(code, (count, *code.shape[-2:])) for code, _ in parts])
    used = np.hstack([np.broadcast_to(mask, (count, code.shape[-2])) for code, mask in parts])
    numbers: dict[bytes, int] = {}
    pairs = zip(table, used, strict=True)
    which = [numbers.setdefault(code[mask].tobytes(), len(numbers)) for code, mask in pairs]
    lengths = np.array([len(code) // table[0, 0].nbytes for code in numbers], np.int32)
    programs = Programs(
        code=np.frombuffer(b"".join(numbers), np.int32).reshape(-1, 4),
        entries=np.cumsum(lengths, dtype=np.int32) - lengths,
        constants=np.tile(np.array(constants, np.float32), (len(numbers), 1)),
        registers=registers + actions + 2 * len(space.stretch),
        cells=space.cells,
    )
    return Assembly(programs, np.array(which), active.sum(axis=1))


def _instructions(*fields: object) -> NDArray[np.int32]:
    return np.stack(np.broadcast_arrays(*map(np.asarray, fields)), axis=-1).astype(np.int32)


def _lines(space: Space, genes: Genes, actions: int) -> tuple[NDArray[np.int32], Genes, int]:
    """Return each gene's instruction, the outputs' and cells' registers, and the register count."""
    if space.kind == "cgp":
        registers = space.inputs + space.cells + space.length
        nodes, outputs = np.hsplit(genes, [3 * space.length])
        function, first, second = nodes.reshape(len(genes), -1, 3).transpose(2, 0, 1)
        target = np.arange(registers - space.length, registers)
    else:
        registers = space.inputs + space.cells + space.extra_registers + actions
        ends = np.r_[registers - actions : registers, space.inputs : space.inputs + space.cells]
        outputs = np.tile(ends, (len(genes), 1))
        target, function, first, second = genes.reshape(len(genes), -1, 4).transpose(2, 0, 1)
    opcodes, arities = np.array(
        [(OPCODES[operator], OPERATORS[operator].arity) for operator in space.operators]
    ).T
    second = np.where(arities[function] == 1, first, second)
    return _instructions(opcodes[function], target, first, second), outputs, registers


def _active(
    lines: NDArray[np.int32], outputs: Genes, registers: int
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Find the lines that the outputs need, and the registers that are read before any write."""
    count, length, _ = lines.shape
    # One flat array for all genomes, since indexing with a single array is the fastest.
    needed = np.zeros(count * registers, bool)
    offsets = registers * np.arange(count)
    needed[outputs + offsets[:, None]] = True
    places = lines[..., 1:].transpose(1, 2, 0) + offsets
    active = np.empty((length, count), bool)
    for k in reversed(range(length)):
        active[k] = needed[places[k, 0]]
        needed[places[k, 0]] = False
        needed[places[k, 1:][:, active[k]]] = True
    return active.T, needed.reshape(count, registers)
