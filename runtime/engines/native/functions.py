"""A graph without memory as compiled code, for a caller that makes thousands of small calls."""

import ctypes
import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph
from gpcompile.runtime.bytecode import check_programs, encode
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.bytecode import run_program
from gpcompile.runtime.engines.native.control_flow import count_to
from gpcompile.runtime.engines.native.emit import INT, POINTER, Vectors


class NativeFunction:
    """Computes a graph's outputs for a fixed number of rows, each of `size` inputs."""

    def __init__(self, graph: Graph, size: int, rows: int) -> None:
        programs, lanes = encode([graph], size), jit.host_lanes()
        check_programs(programs, size, len(graph.outputs))
        assert not programs.cells
        blocks, constants = -(-rows // lanes), programs.constants[0]
        self.code = programs.code
        self.places = np.divmod(np.arange(rows), lanes)
        self.registers = np.zeros((blocks, programs.registers, lanes), np.float32)
        self.registers[:, size : size + len(constants)] = constants[:, None]
        self.outputs = np.zeros((blocks, len(graph.outputs), lanes), np.float32)
        self.size = size

    def __call__(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        block, lane = self.places
        self.registers[block, : self.size, lane] = inputs
        addresses = (x.ctypes.data for x in (self.code, self.registers, self.outputs))
        _compile()[1](*addresses, *self.registers.shape[:2], self.outputs.shape[1])
        return self.outputs[block, :, lane]


@functools.cache
def _compile() -> tuple[jit.Library, Any]:
    out = Vectors(module := ir.Module(), "apply", [POINTER] * 3 + [INT] * 3, jit.host_lanes())
    code, registers, outputs, blocks, register_count, output_count = out.function.args
    with count_to(out, blocks) as block:
        arrays = (
            out.address(base, out.floats, out.builder.mul(block, count))
            for base, count in ((registers, register_count), (outputs, output_count))
        )
        run_program(out, code, INT(0), next(arrays), next(arrays), 0, out.const("b", 1))
    out.builder.ret_void()
    library = jit.Library([jit.compile_object(module, True)], ["apply"])
    return library, library.function("apply", *[ctypes.c_void_p] * 3, *[ctypes.c_int32] * 3)
