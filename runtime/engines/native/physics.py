"""A kernel's functions as vector code, with a vector for each input and each slot."""

from collections.abc import Mapping, Sequence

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
    """It takes a pointer to each of the `arrays`."""
    out = Vectors(module, name, [POINTER] * len(arrays), lanes)
    write_body(out, dict(zip(arrays, out.function.args, strict=True)), g, function)
    out.builder.ret_void()


def write_body(
    out: Vectors, pointers: Mapping[str, Value], g: ScalarGraph, function: Function
) -> None:
    """It reads its inputs from these arrays, and writes the slots."""
    b = out.builder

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
