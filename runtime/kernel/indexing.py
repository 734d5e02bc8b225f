"""Blocks of arrays at indices that may depend on the state, which then become chains of selects."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpcompile.runtime.kernel.arrays import Nodes, choose
from gpcompile.runtime.kernel.graph import ScalarGraph, UnsupportedError

_MOST_PLACES = 4096  # that one index may choose among


class Window(NamedTuple):
    """A block, moved if need be to lie inside its array, as XLA does."""

    places: list[tuple[int, tuple[slice, ...]]]  # each block that it may be, after the test for it
    fits: int  # whether it needed no moving


def window(
    g: ScalarGraph, shape: Sequence[int], starts: Sequence[int], sizes: Sequence[int]
) -> Window:
    """Place a block of an array at `starts`, which are nodes."""
    true, axes = g.const("b", True), []
    fits = true
    for length, start, size in zip(shape, starts, sizes, strict=True):
        last = length - size
        if start in g.values:
            at = min(max(int(g.values[start]), 0), last)
            axes.append([(true, slice(at, at + size))])
            fits = fits if at == g.values[start] else g.const("b", False)
            continue
        if (last + 1) * math.prod(map(len, axes)) > _MOST_PLACES:
            raise UnsupportedError(
                f"an index into over {_MOST_PLACES:,} places that depends on the state"
            )
        kind = g.nodes[start].kind
        inside = g.op("min", kind, g.op("max", kind, start, g.const(kind, 0)), g.const(kind, last))
        tests = (g.op("eq", "b", inside, g.const(kind, at)) for at in range(last + 1))
        axes.append([(test, slice(at, at + size)) for at, test in enumerate(tests)])
        fits = g.op("and", "b", fits, g.op("eq", "b", inside, start))
    places = []
    for parts in itertools.product(*axes):
        test = true
        for is_here, _ in parts:
            test = g.op("and", "b", test, is_here)
        places.append((test, tuple(part for _, part in parts)))
    return Window(places, fits)


def windows(
    g: ScalarGraph,
    shape: Sequence[int],
    indices: Nodes,
    sizes: Sequence[int],
    axes: Sequence[int],
    batches: Any,
) -> Iterator[tuple[tuple[int, ...], Window]]:
    """Yield the position and the window of each index vector of a gather or a scatter."""
    zero = g.const("i", 0)
    for position in itertools.product(*map(range, indices.shape[:-1])):
        starts = [zero] * len(shape)
        for axis, index in zip(axes, indices[position].tolist(), strict=True):
            starts[axis] = index
        for operand_axis, index_axis in zip(*batches, strict=True):
            starts[operand_axis] = g.const("i", position[index_axis])
        yield position, window(g, shape, starts, sizes)


def read(g: ScalarGraph, array: Nodes, where: Window) -> Nodes:
    (_, first), *others = where.places
    block = np.asarray(array[first])
    for test, place in others:
        block = choose(g, test, block, array[place])
    return block


def write(
    g: ScalarGraph,
    array: Nodes,
    where: Window,
    update: Callable[[Nodes], Nodes],
    clips: bool = True,
) -> None:
    """Update a block in place. Unless it `clips`, a block that does not fit is dropped."""
    for test, place in where.places:
        test = test if clips else g.op("and", "b", test, where.fits)
        array[place] = choose(g, test, array[place], update(array[place]))
