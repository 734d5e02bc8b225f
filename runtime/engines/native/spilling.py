"""A writer that decides itself which values stay in registers, and where the others lie.

A step's code is far larger than the processor's instruction cache, so its speed is that of
fetching its bytes. LLVM's allocator, which is made for small functions, spends twice as many of
them on loads and stores. Volatile accesses hold it to this plan.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from llvmlite import ir

from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.emit import INT, POINTER, Value, Vectors, VolatileLoad, Writer
from gpcompile.runtime.kernel.graph import TOP, ScalarGraph
from gpcompile.runtime.kernel.schedule import Block, Schedule

_SPARE = 2  # registers, for the statement being computed
_LONGEST_STAY = 600  # reads, for which a value may wait in a register
_FEW = 3  # values, which pass through a branch in registers
# On x86, an address within 128 bytes of a register takes one byte and not four. So the busiest
# cells lie around several pointers, which LLVM must not see through.
_BASES, _NEAR_A_BASE = 10, 8


@dataclass(eq=False)
class _Cell:
    """A place for one vector, from the time of its first store to that of its last access."""

    first: int
    last: int = 0
    is_read: bool = False
    weight: int = 0  # its accesses, where those in loops count more
    addresses: list[Value] = field(default_factory=list)
    stores: list[Value] = field(default_factory=list)


def emit_spilling(
    out: Vectors, g: ScalarGraph, outputs: list[int], read: Callable[[int], Value]
) -> Iterator[Value]:
    """Write the instructions that compute `outputs`, which are loaded as they are asked for."""
    writer = _SpillingWriter(out, Schedule(g, outputs), read)
    writer.write_steps(writer.schedule.steps[TOP])
    for node in outputs:
        if node not in writer.cells and node not in g.values:  # a slot may be written before then
            writer.define(node, writer.get_wide(node))

    def load_outputs() -> Iterator[Value]:
        writer.held.clear()
        yield from map(writer.get, outputs)
        writer.place_cells()

    return load_outputs()


class _SpillingWriter(Writer):
    """Each value is stored when it is made. Stores that no load needs are dropped at the end."""

    def __init__(self, out: Vectors, schedule: Schedule, read: Callable[[int], Value]) -> None:
        super().__init__(out, schedule, read)
        self.registers = jit.host_registers() - _SPARE
        self.cells: dict[int, _Cell] = {}
        self.all_cells: list[_Cell] = []
        self.held: dict[int, tuple[Value, int]] = {}  # a value in a register, and its last use
        self.occupied = [0]  # the registers in use at each time
        self.unread = Counter(schedule.uses)
        self.carry_of: dict[int, int] = {}  # by the node that is its next value
        self.loops: list[set[_Cell]] = []  # the cells that each open loop accesses

    def get_wide(self, node: int) -> Value:
        """Keep a value since its last use if a register was free all that time, as Belady would."""
        if node in self.schedule.inlined or self.g.nodes[node].op in ("const", "table"):
            return self.compute_wide(node)
        self.unread[node] -= 1
        now = len(self.occupied)
        value, since = self.held.get(node, (None, -_LONGEST_STAY))
        if now - since < _LONGEST_STAY and max(self.occupied[since:], default=0) < self.registers:
            self.occupied[since:] = [count + 1 for count in self.occupied[since:]]
        else:
            value = self.load(node)
        self.occupied.append(0)
        self.held[node] = value, now
        return value

    def load(self, node: int) -> Value:
        if node not in self.cells:  # an input
            value = self.compute_wide(node)
            if isinstance(value, ir.LoadInstr):
                value.__class__ = VolatileLoad
            return value
        cell, kind = self.cells[node], self.g.nodes[node].kind
        cell.is_read = True
        return self.out.load_volatile(
            self.access(cell), self.out.type("i" if kind == "b" else kind)
        )

    def access(self, cell: _Cell) -> Value:
        cell.last = len(self.occupied)
        cell.weight += 3 ** len(self.loops)
        for accessed in self.loops:
            accessed.add(cell)
        cell.addresses.append(self.out.address(POINTER(None), self.out.floats, 0))
        return cell.addresses[-1]

    def store(self, value: Value, cell: _Cell) -> None:
        cell.stores.append(self.out.store_volatile(value, self.access(cell)))

    def define(self, node: int, value: Value, *replaced: int | None) -> None:
        """Keep a new value, in the cell of one that it replaces if nothing reads that any more."""
        self.cells[node] = self.find_cell(self.g.scopes[node], *replaced)
        self.store(value, self.cells[node])
        self.held[node] = value, len(self.occupied)

    def find_cell(self, scope: int, *replaced: int | None) -> _Cell:
        for old in replaced:
            if old in self.cells and not self.unread[old] and self.g.scopes[old] == scope:
                self.unread[old] = -1  # so that nothing else takes the cell
                return self.cells[old]
        self.all_cells.append(_Cell(len(self.occupied)))
        return self.all_cells[-1]

    def write_statement(self, node: int) -> None:
        op, _, args, tag = self.g.nodes[node]
        if op == "result":
            self.cells[node] = self.cells[self.g.loops[tag[0]].carries[tag[1]]]
        elif op == "when":
            value = self.get_wide(args[1])
            self.unread[args[2]] -= 1
            self.define(node, value, args[2])
        else:
            self.define(node, self.compute_wide(node), self.carry_of.get(node))

    def write_block(self, block: Block) -> None:
        b, fallbacks = self.out.builder, block.find_fallbacks(self.g)
        exported = {
            node: fallback
            for node in self.schedule.read_outside(block)
            if (fallback := fallbacks[node]) is not None
        }
        self.unread.update(block.guard)  # a branch is not among the uses that were counted
        holds = self.test(block.guard)
        if len(exported) <= _FEW:
            self.write_small_block(block, holds, exported)
            return
        before = dict(self.held)
        with b.if_else(holds) as (taken, skipped):
            with taken:
                self.write_steps(block.steps)
            with skipped:
                for node, fallback in exported.items():
                    self.held = {}
                    self.copy(fallback, self.cells[node])
        self.restore(before)

    def write_small_block(self, block: Block, holds: Value, exported: dict[int, int]) -> None:
        """Pass a few totals through a block in registers, so that no sum waits for a store."""
        b = self.out.builder
        self.unread.update([*exported, *exported.values()])
        stand_ins = list(map(self.get_wide, exported.values()))
        before, start = dict(self.held), b.block
        with b.if_then(holds):
            self.write_steps(block.steps)
            results, end = list(map(self.get_wide, exported)), b.block
        self.restore(before)
        phis = [b.phi(x.type) for x in results]
        for node, phi, stand_in, result in zip(exported, phis, stand_ins, results, strict=True):
            phi.add_incoming(stand_in, start)
            phi.add_incoming(result, end)
            self.define(node, phi)

    def restore(self, held: dict[int, tuple[Value, int]]) -> None:
        """Forget the values that a block has loaded or made, since it may have been skipped."""
        self.held = {x: y for x, y in held.items() if len(self.occupied) - y[1] < _LONGEST_STAY}

    def copy(self, node: int, cell: _Cell) -> None:
        if self.cells.get(node) is not cell:
            self.unread[node] += 1
            self.store(self.get_wide(node), cell)

    def write_loop(self, scope: int) -> None:
        b, loop, positions = self.out.builder, self.g.loops[scope], self.schedule.carried[scope]
        for k in positions:
            self.unread[loop.inits[k]] -= 1
            self.cells[loop.carries[k]] = cell = self.find_cell(loop.parent, loop.inits[k])
            self.copy(loop.inits[k], cell)
            self.carry_of[loop.nexts[k]] = loop.carries[k]
        carried = {self.cells[loop.carries[k]]: loop.nexts[k] for k in positions}
        start, self.held = len(self.occupied), {}
        self.loops.append(set())
        if loop.flag is not None:
            self.unread[loop.carries[loop.flag]] += 1
        with self.repeat(loop, b.block, self.begin_loop()):
            self.write_steps(self.schedule.steps[scope])
            moves = {cell: x for cell, x in carried.items() if self.cells.get(x) is not cell}
            early = {
                cell: self.get_wide(x) for cell, x in moves.items() if self.cells.get(x) in moves
            }
            for cell, node in moves.items():
                self.store(early.get(cell) or self.get_wide(node), cell)
        self.held = {}
        self.occupied.append(0)
        for cell in self.loops.pop() | carried.keys():
            if cell.first <= start:
                cell.last = len(self.occupied)
        self.occupied.append(0)

    def place_cells(self) -> None:
        """Give each cell that is read an address, and drop the stores to the others."""
        b, cells = self.out.builder, self.all_cells
        dropped = {
            id(x) for cell in cells if not cell.is_read for x in cell.stores + cell.addresses
        }
        for block in self.out.function.blocks:
            block.instructions[:] = [x for x in block.instructions if id(x) not in dropped]
        places = _assign_places([cell for cell in cells if cell.is_read], _BASES * _NEAR_A_BASE)
        here, entry = b.block, self.out.function.entry_basic_block
        b.position_at_start(entry)
        frame = b.alloca(self.out.floats, INT(max(places.values(), default=0) + 1))
        frame.align = 64
        holder = b.alloca(POINTER)
        middles = range(_NEAR_A_BASE // 2, _BASES * _NEAR_A_BASE, _NEAR_A_BASE)
        bases = []
        for middle in middles:
            self.out.store_volatile(self.out.address(frame, self.out.floats, middle), holder)
            bases.append(self.out.load_volatile(holder, POINTER))
        b.position_at_end(here)
        for cell, place in places.items():
            k = place // _NEAR_A_BASE if place < _BASES * _NEAR_A_BASE else 0
            for address in cell.addresses:
                address.pointer, address.indices = bases[k], [INT(place - middles[k])]


def _assign_places(cells: list[_Cell], near: int) -> dict[_Cell, int]:
    """Give cells places, which they share only at different times. The busiest get `near` ones."""
    places: dict[_Cell, int] = {}
    taken = [0] * near  # for each near place, a bit for each stretch of time
    for cell in sorted(cells, key=lambda x: (x.last - x.first + 16) / x.weight):
        span = (2 << cell.last // 16) - (1 << cell.first // 16)
        if (place := next((k for k in range(near) if not taken[k] & span), None)) is not None:
            taken[place] |= span
            places[cell] = place
    ends: list[tuple[int, int]] = []
    free: list[int] = []
    for cell in sorted((x for x in cells if x not in places), key=lambda x: x.first):
        while ends and ends[0][0] < cell.first:
            free.append(heapq.heappop(ends)[1])
        places[cell] = free.pop() if free else near + len(ends)
        heapq.heappush(ends, (cell.last, places[cell]))
    return places
