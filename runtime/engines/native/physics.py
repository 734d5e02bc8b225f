"""A simulator as two functions of vector code: `begin` and `advance`.

Both work on *slots*, one vector for each number that an episode carries from step to step.
Numbers that stay constant, always equal another or are never read again get no slot.
"""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from gpcompile.runtime import episodes
from gpcompile.runtime.engines.native.emit import POINTER, Value, Vectors, emit
from gpcompile.runtime.kernel.arrays import flatten, unflatten
from gpcompile.runtime.kernel.graph import TOP, ScalarGraph, refine
from gpcompile.runtime.kernel.lowering import lower
from gpcompile.runtime.kernel.schedule import needed
from gpcompile.runtime.simulator import Simulator

STEPS_LEFT, STATS = 0, 2  # the first slots follow the fields of an Episode


class Layout(NamedTuple):
    observations: int
    actions: int
    stats: int  # how many slots the stats takes; the observation comes right after
    positions: list[int]  # for each slot, its place among the flattened numbers of an Episode

    @property
    def reported(self) -> int:
        return self.stats + self.observations


class Traced(NamedTuple):
    begin: Any
    advance: Any
    episode: Any  # the shapes of an Episode


def trace(simulator: Simulator) -> Traced:
    key, action = np.zeros(2, np.uint32), np.zeros(len(simulator.interface.actions), np.float32)
    with simulator.native_tracing(), jax.enable_x64(False):
        begin, episode = jax.make_jaxpr(
            functools.partial(episodes.begin, simulator), return_shape=True
        )(key, np.float32(0), True)
        advance = jax.make_jaxpr(functools.partial(episodes.advance, simulator))(episode, action)
    return Traced(begin, advance, episode)


def write_physics(module: Value, traced: Traced, lanes: int) -> Layout:
    """Add `begin(arguments, slots)` and `advance(slots, actions)` to the module.

    `begin` takes four vectors: the two words of the key, the steps, and whether it may end early.
    """
    g = ScalarGraph()
    arguments = [g.leaf("argument", kind, k) for k, kind in enumerate("uufb")]
    starts = flatten(lower(g, traced.begin, unflatten(arguments, traced.begin.in_avals)))
    actions = [g.leaf("action", "f", k) for k in range(traced.advance.in_avals[-1].size)]
    stats = sum(leaf.size for leaf in traced.episode.stats)
    observations = traced.episode.state.observation.size
    visible = STATS + stats + observations  # the rollout reads these, so each has its own slot

    classes, settled = [*range(visible), *g.initial_classes(starts)[visible:]], False
    while not settled:
        before = g.placeholders("slot", starts, classes, TOP)
        inputs = unflatten(before + actions, traced.advance.in_avals)
        after = flatten(lower(g, traced.advance, inputs))
        classes, settled = refine(classes, before, after)
    positions = _positions_read(g, after, visible)

    # A lane without an episode stands still, so that it never keeps a solver busy.
    live = g.op("lt", "b", g.const("f", 0), before[STEPS_LEFT])
    kept = [g.op("select", g.nodes[after[k]].kind, live, after[k], before[k]) for k in positions]
    slot_of = {before[position]: slot for slot, position in enumerate(positions)}

    out = Vectors(module, "begin", [POINTER, POINTER], lanes)
    sources = {node: (0, k) for k, node in enumerate(arguments)}
    _write(out, g, [starts[k] for k in positions], sources, target=1)
    out = Vectors(module, "advance", [POINTER, POINTER], lanes)
    sources = {node: (0, slot) for node, slot in slot_of.items()}
    _write(out, g, kept, sources | {node: (1, k) for k, node in enumerate(actions)}, target=0)
    return Layout(observations, len(actions), stats, positions)


def _positions_read(g: ScalarGraph, after: list[int], visible: int) -> list[int]:
    positions: set[int] = set()
    more = set(range(visible))
    while more:
        positions |= more
        nodes = [g.nodes[node] for node in needed(g, (after[k] for k in more))]
        more = {node.tag[1] for node in nodes if node.op == "slot"} - positions
    return sorted(positions)


def _write(
    out: Vectors,
    g: ScalarGraph,
    results: list[int],
    sources: dict[int, tuple[int, int]],
    target: int,
) -> None:
    """Fill a function. `sources` has each input's argument and index. Bools are kept as 0 or 1."""
    b, pointers = out.builder, out.function.args

    def read(node: int) -> Value:
        (argument, index), kind = sources[node], g.nodes[node].kind
        if kind != "b":
            return out.load(pointers[argument], out.type(kind), index)
        return b.fcmp_ordered(
            ">", out.load(pointers[argument], out.floats, index), out.const("f", 0)
        )

    stored = [g.op("cast", "f", x) if g.nodes[x].kind == "b" else x for x in results]
    for slot, value in enumerate(emit(out, g, stored, read)):
        out.store(value, pointers[target], slot)
    b.ret_void()
