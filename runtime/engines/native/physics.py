"""A kernel's functions as vector code, with a vector for each input and each slot."""

from collections.abc import Sequence

from gpcompile.runtime.engines.native.emit import POINTER, Value, Vectors, emit
from gpcompile.runtime.kernel.build import Function, Kernel
from gpcompile.runtime.kernel.graph import ScalarGraph


def write_physics(module: Value, kernel: Kernel, lanes: int) -> None:
    """Add `begin(arguments, slots)` and `advance(slots, actions)` to the module."""
    write_function(module, "begin", ("argument", "slot"), kernel.graph, kernel.begin, lanes)
    write_function(module, "advance", ("slot", "action"), kernel.graph, kernel.advance, lanes)


def write_function(
    module: Value, name: str, arrays: Sequence[str], g: ScalarGraph, function: Function, lanes: int
) -> None:
    """It takes a pointer to each of the `arrays`, and writes the slots."""
    out = Vectors(module, name, [POINTER] * len(arrays), lanes)
    b, pointers = out.builder, dict(zip(arrays, out.function.args, strict=True))

    def read(node: int) -> Value:
        (array, index), kind = function.inputs[node], g.nodes[node].kind
        if kind != "b":
            return out.load(pointers[array], out.type(kind), index)
        return b.fcmp_ordered(">", out.load(pointers[array], out.floats, index), out.const("f", 0))

    changed = {
        k: x for k, x in enumerate(function.results) if function.inputs.get(x) != ("slot", k)
    }
    for slot, value in zip(changed, emit(out, g, list(changed.values()), read), strict=True):
        out.store(value, pointers["slot"], slot)
    b.ret_void()
