"""A kernel's functions as vector code, with a vector for each input and each slot."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from gpcompile.runtime.engines.native.emit import POINTER, Value, Vectors, emit
from gpcompile.runtime.engines.native.spilling import emit_spilling
from gpcompile.runtime.kernel.build import Function, Kernel
from gpcompile.runtime.kernel.graph import ScalarGraph

_WORTH_A_BRANCH = 8  # slots
Slots = dict[int, int]  # the node that each slot gets


def write_physics(module: Value, kernel: Kernel, lanes: int) -> None:
    """Add `begin(arguments, slots)` and `advance(slots, actions)` to the module."""
    write_function(module, "begin", ("argument", "slot"), kernel.graph, kernel.begin, lanes)
    write_function(module, "advance", ("slot", "action"), kernel.graph, kernel.advance, lanes)


def write_function(
    module: Value, name: str, arrays: Sequence[str], g: ScalarGraph, function: Function, lanes: int
) -> None:
    """Add a function to the module, which takes a pointer to each of the `arrays`."""
    out = Vectors(module, name, [POINTER] * len(arrays), lanes)
    write_body(out, dict(zip(arrays, out.function.args, strict=True)), g, function, emit_spilling)
    out.builder.ret_void()


def write_body(
    out: Vectors,
    pointers: Mapping[str, Value],
    g: ScalarGraph,
    function: Function,
    emit_most: Callable[..., Iterable[Value]] = emit,
) -> None:
    """Write the code that reads a function's inputs from these arrays and stores the slots."""
    b = out.builder

    def read(node: int) -> Value:
        (array, index), kind = function.inputs[node], g.nodes[node].kind
        if kind != "b":
            return out.load(pointers[array], out.type(kind), index)
        return b.fcmp_ordered(">", out.load(pointers[array], out.floats, index), out.const("f", 0))

    def store(slots: Iterable[int], values: Iterable[Value]) -> None:
        for slot, value in zip(slots, values, strict=True):
            out.store(value, pointers["slot"], slot)

    changed = {
        k: x for k, x in enumerate(function.results) if function.inputs.get(x) != ("slot", k)
    }
    flag, gated = _find_gated_slots(g, function, changed)
    always = {slot: node for slot, node in changed.items() if slot not in gated}
    values = emit_most(out, g, list(always.values()), read)
    if gated:  # before any other store, since these read the old slots
        with b.if_then(out.any(read(flag)), likely=False):
            store(gated, emit(out, g, list(gated.values()), read))
    store(always, values)


def _find_gated_slots(g: ScalarGraph, function: Function, changed: Slots) -> tuple[int, Slots]:
    """Find the largest group of slots that change only in episodes with some flag set.

    The far end of a delay's queue is such a group. Returns the flag's leaf and the group.
    """
    groups: dict[int, Slots] = {}
    for slot, node in changed.items():
        while g.nodes[node].op == "select":
            test, node, otherwise = g.nodes[node].args
            if function.inputs.get(otherwise) != ("slot", slot):
                break
            if g.nodes[test].op == "fixed":
                groups.setdefault(test, {})[slot] = changed[slot]
                break
    large = [group for group in groups.items() if len(group[1]) >= _WORTH_A_BRANCH]
    return max(large, key=lambda group: len(group[1]), default=(0, {}))
