"""Programs on recorded observations, with no physics. Each lane has other constants."""

import ctypes
import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from gpcompile.runtime.bytecode import Programs, check_programs
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.bytecode import run_program
from gpcompile.runtime.engines.native.control_flow import count_to, variable
from gpcompile.runtime.engines.native.emit import FLOAT, INT, POINTER, Vectors


def run_sequences(
    programs: Programs,
    observations: NDArray[np.float32],
    firsts: NDArray[np.bool_],
    kept: NDArray[np.bool_],
    actions: int,
    cells: int = 0,
) -> NDArray[np.float32]:
    """Return the raw actions and then so many cells, as [policy, kept row, output].

    All policies have the same instructions. Memory is reset at each row of `firsts`.
    """
    check_programs(programs, observations.shape[1], actions)
    assert not programs.entries.any() and cells <= programs.cells
    if not programs.cells:  # then no row depends on another
        observations, firsts, kept = observations[kept], firsts[kept], kept[kept]
    table, lanes = np.ascontiguousarray(observations, np.float32), jit.host_lanes()
    code, flags = np.ascontiguousarray(programs.code), (firsts + 2 * kept).astype(np.int32)
    count, size = len(programs.entries), table.shape[1]
    results = np.empty((-(-count // lanes), kept.sum(), actions + cells, lanes), np.float32)
    registers, outputs = (
        np.zeros((n, lanes), np.float32) for n in (programs.registers, actions + programs.cells)
    )
    for block, of_block in enumerate(results):
        constants = programs.constants[block * lanes : (block + 1) * lanes].T
        registers[size : size + len(constants), : constants.shape[1]] = constants
        arrays = (x.ctypes.data for x in (code, registers, outputs, table, flags, of_block))
        _compiled(actions)[1](*arrays, len(table), size, programs.cells, actions + cells)
    return np.moveaxis(results, -1, 1).reshape(-1, *results.shape[1:3])[:count]


@functools.cache
def _compiled(actions: int) -> tuple[jit.Library, Any]:
    out = Vectors(module := ir.Module(), "replay", [POINTER] * 6 + [INT] * 4, jit.host_lanes())
    code, registers, outputs, table, flags, results, rows, size, cells, width = out.function.args
    b, zeros = out.builder, out.type("i")(None)
    written = variable(out, INT(0))
    with count_to(out, rows) as row:
        first, kept = (
            b.icmp_signed("!=", b.and_(out.load(flags, INT, row), INT(bit)), INT(0))
            for bit in (1, 2)
        )
        with b.if_then(first), count_to(out, cells) as k:
            out.store(out.const("f", 0), outputs, b.add(k, INT(actions)))
        with count_to(out, size) as k:
            value = out.load(table, FLOAT, b.add(b.mul(row, size), k))
            one = b.insert_element(out.floats(None), value, INT(0))
            out.store(b.shuffle_vector(one, one, zeros), registers, k)
        run_program(out, code, INT(0), registers, outputs, actions, out.const("b", 1))
        with b.if_then(kept), count_to(out, width) as k:
            out.store(out.load(outputs, out.floats, k), results, b.load(written))
            b.store(b.add(b.load(written), INT(1)), written)
    b.ret_void()
    library = jit.Library([jit.compile_object(module, True)], ["replay"])
    return library, library.function("replay", *[ctypes.c_void_p] * 6, *[ctypes.c_int32] * 4)
