"""A simulator as two functions over a graph of scalars, for any target to print.

Both work on *slots*, one for each number that an episode carries from step to step. Numbers that
stay constant, always equal another or are never read again get no slot. Those that follow from
what is fixed for an episode get one.
"""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.log import working
from gpcompile.runtime import episodes
from gpcompile.runtime.kernel.arrays import flatten, unflatten
from gpcompile.runtime.kernel.graph import TOP, ScalarGraph, refine
from gpcompile.runtime.kernel.hoisting import hoist
from gpcompile.runtime.kernel.lowering import lower
from gpcompile.runtime.kernel.schedule import needed
from gpcompile.runtime.simulator import Simulator


class Layout(NamedTuple):
    arguments: int  # of `begin`
    actions: int
    slots: int
    # The first slot and the size of each field that `Episode.reported` names.
    fields: dict[str, tuple[int, int]]
    drops: bool = False  # whether a reading can be missing

    @property
    def reported(self) -> int:
        """Count the named slots, which come first."""
        return sum(size for _, size in self.fields.values())

    @property
    def observations(self) -> int:
        return self.fields["observation"][1]

    def first(self, name: str) -> int:
        return self.fields[name][0]

    def named(self, slots: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Split slots along the last axis into a view for each field."""
        return {name: slots[..., at : at + size] for name, (at, size) in self.fields.items()}


class Function(NamedTuple):
    """Inputs and results are 32 bits each. A bool among them is the float 0 or 1."""

    inputs: dict[int, tuple[str, int]]  # for each leaf: "argument", "slot" or "action", and which
    results: list[int]  # the node for each slot


class Kernel(NamedTuple):
    graph: ScalarGraph
    begin: Function  # its arguments: the words of a Given, the steps, and if it may end early
    advance: Function  # from slots and actions; an episode that is over stands still
    advance_live: Function  # the same, for a target that never steps an episode that is over
    layout: Layout


Trace = Callable[[Simulator], Kernel]  # `build_kernel`, or what has its result already


@contextlib.contextmanager
def pause_collector() -> Iterator[None]:
    """Pause Python's garbage collector, which would scan a million new nodes again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@working("Tracing the physics")
@pause_collector()
def build_kernel(simulator: Simulator) -> Kernel:
    """Trace a simulator. Raises UnsupportedError for what cannot be lowered."""
    begin, advance, episode = _trace(simulator)
    g = ScalarGraph()
    kinds = "uu" + "f" * sum(vector.size for vector in begin.in_avals[1:3]) + "fb"
    arguments = [g.leaf("argument", kind, k) for k, kind in enumerate(kinds)]
    starts = flatten(lower(g, begin, unflatten(arguments, begin.in_avals)))
    actions = [g.leaf("action", "f", k) for k in range(len(simulator.interface.actions))]
    named = _locate_fields(episode)
    visible = [position for field in named.values() for position in field]

    # An engine reads the named ones, so each has a slot of its own.
    classes, settled = g.initial_classes(starts), False
    for position in visible:
        classes[position] = position
    while not settled:
        before = g.placeholders("slot", starts, classes, TOP)
        after = flatten(lower(g, advance, unflatten(before + actions, advance.in_avals)))
        classes, settled = refine(classes, before, after)
    positions = [*visible, *sorted(_find_positions_read(g, after, visible) - set(visible))]

    # A lane without an episode stands still, so that it never keeps a solver busy.
    live = g.op("lt", "b", g.const("f", 0), before[named["steps_left"][0]])
    firsts = {before[k]: starts[k] for k in positions}  # by the leaf of each slot
    kept = {
        before[k]: g.op("select", g.nodes[after[k]].kind, live, after[k], before[k])
        for k in positions
    }
    firsts |= hoist(g, kept.values(), {leaf: firsts[leaf] for leaf, x in kept.items() if x == leaf})
    read = needed(g, (x for leaf, x in kept.items() if x != leaf))
    slots = [leaf for k, leaf in enumerate(firsts) if k < len(visible) or leaf in read]
    inputs = {leaf: ("slot", slot) for slot, leaf in enumerate(slots)}
    inputs |= {node: ("action", k) for k, node in enumerate(actions)}
    sizes = list(map(len, named.values()))
    fields = {name: (sum(sizes[:k]), sizes[k]) for k, name in enumerate(named)}
    g.forget_sources()
    return Kernel(
        g,
        function_of(
            g, {x: ("argument", k) for k, x in enumerate(arguments)}, [firsts[x] for x in slots]
        ),
        function_of(g, inputs, [kept.get(leaf, leaf) for leaf in slots]),
        function_of(g, inputs, [_if_live(g, live, kept.get(leaf, leaf)) for leaf in slots]),
        Layout(len(arguments), len(actions), len(slots), fields, simulator.inputs.drops),
    )


def _if_live(g: ScalarGraph, live: int, node: int) -> int:
    op, _, args, _ = g.nodes[node]
    return args[1] if op == "select" and args[0] == live else node


def _trace(simulator: Simulator) -> tuple[Any, Any, Any]:
    """Return the jaxprs of `begin` and `advance`, and the shapes of an Episode."""
    given = simulator.inputs.unpack(np.zeros((), np.uint64))
    action = np.zeros(len(simulator.interface.actions), np.float32)
    with jax.enable_x64(False), simulator.kernel_tracing():
        begin, episode = jax.make_jaxpr(
            functools.partial(episodes.begin, simulator), return_shape=True
        )(given, np.float32(0), True)
        advance = jax.make_jaxpr(functools.partial(episodes.advance, simulator))(episode, action)
    return begin, advance, episode


def _locate_fields(episode: Any) -> dict[str, list[int]]:
    """Return where each field lies among the flattened numbers of an Episode."""
    leaves, structure = jax.tree.flatten(episode)
    ends = np.cumsum([leaf.size for leaf in leaves]).tolist()
    spans = [range(end - leaf.size, end) for leaf, end in zip(leaves, ends, strict=True)]
    named = jax.tree.unflatten(structure, spans).reported()
    return {name: list(span) for name, span in named.items()}


def _find_positions_read(g: ScalarGraph, after: list[int], visible: list[int]) -> set[int]:
    positions: set[int] = set()
    more = set(visible)
    while more:
        positions |= more
        nodes = [g.nodes[node] for node in needed(g, (after[k] for k in more))]
        more = {node.tag[1] for node in nodes if node.op == "slot"} - positions
    return positions


def function_of(g: ScalarGraph, inputs: dict[int, tuple[str, int]], results: list[int]) -> Function:
    """Make a Function. A bool result becomes a float, unless it is a slot that stays as it is."""
    converted = (
        g.op("cast", "f", x) if g.nodes[x].kind == "b" and inputs.get(x) != ("slot", slot) else x
        for slot, x in enumerate(results)
    )
    return Function(inputs, list(converted))
