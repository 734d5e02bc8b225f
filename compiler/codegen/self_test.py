"""The test vectors that a controller carries: few, and chosen to catch every mutant that can be."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.aiming import Aimer, Region
from gpcompile.compiler.codegen.mutants import Mutant, mutant_actions, mutants_of
from gpcompile.compiler.ir.graph import Graph, Node, inputs_read
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.proof.bounds import ActionBounds, action_limits

_CASES = 64  # in a round
_PATIENCE = 8  # rounds that may catch nothing new
# These keep the work linear in the size of a policy. They bind from about 1,000 operations on,
# or from 300 that are nested in each other.
_NODES_TIMES_MUTANTS = 25_000_000
_NODES_TIMES_ROUNDS = 30_000
_DEPTH_TIMES_TRIALS = 10_000_000


class Vector(NamedTuple):
    values: list[float]  # of the observations that are used; the others are 0
    lowest: list[float]
    highest: list[float]
    ok: bool


class _Cases(NamedTuple):
    """A row for each observation, with what a right controller may return for it."""

    observations: NDArray[np.float32]
    lowest: Floats
    highest: Floats
    ok: NDArray[np.bool_]

    def take(self, rows: Sequence[int]) -> "_Cases":
        return _Cases._make(column[list(rows)] for column in self)


def record_vectors(
    graph: Graph,
    actions: Sequence[Signal],
    clipped: Sequence[bool],
    bounds_for: Callable[[NDArray[np.float32]], ActionBounds],
    region: Region,
    cells: int = 0,
) -> list[Vector]:
    """Find vectors that catch every mutant, and end them with one whose readings are NaN.

    The graph's last inputs are its state variables, of which it has `cells`.
    """
    used = inputs_read(graph)
    whole = _with_clips(graph, actions, clipped)
    mutants = mutants_of(whole)
    mutants = mutants[:: 1 + len(mutants) * len(whole.nodes) // _NODES_TIMES_MUTANTS | 1]
    aimer = Aimer(whole, region)
    surviving = mutants
    idle = 0
    found = []
    with np.errstate(all="ignore"):
        for _ in range(_count_rounds(whole, len(mutants))):
            table = aimer.cases([x.node for x in surviving] or [0], _CASES)
            cases = _keep_certain(table, bounds_for(table), actions)
            caught = _find_caught(whole, surviving, cases)
            found.append(cases.take(_cover(caught)))
            idle = 0 if caught.any() else idle + 1
            surviving = [x for x, row in zip(surviving, caught, strict=True) if not row.any()]
            if not surviving or idle == _PATIENCE:
                break
        cases = _Cases._make(map(np.concatenate, zip(*found, strict=True)))
        cases = cases.take(_cover(_find_caught(whole, mutants, cases)))
        last = np.zeros((2, len(region.widths)), np.float32)
        last[0, used] = region.centres[0, used]
        last[1, used] = np.nan
        last[1, len(region.widths) - cells :] = 1.5
        last = last[1:] if len(cases.ok) or not used else last
        return _as_vectors(cases, used) + vectors_at(last, bounds_for(last), actions, used)


def vectors_at(
    table: NDArray[np.float32], bounds: ActionBounds, actions: Sequence[Signal], used: list[int]
) -> list[Vector]:
    """Return a vector for each row whose `ok` is known."""
    return _as_vectors(_keep_certain(table, bounds, actions), used)


def _as_vectors(cases: _Cases, used: list[int]) -> list[Vector]:
    return [
        Vector(values[used].tolist(), lowest.tolist(), highest.tolist(), bool(ok))
        for values, lowest, highest, ok in zip(*cases, strict=True)
    ]


def _count_rounds(graph: Graph, mutants: int) -> int:
    """Return how many rounds of search a graph of this size and depth can afford."""
    depths: list[int] = []
    for node in graph.nodes:
        depths.append(1 + max((depths[arg] for arg in node.args), default=0))
    by_depth = _DEPTH_TIMES_TRIALS // (max(depths) * max(mutants, 1))
    return max(2, min(by_depth, _NODES_TIMES_ROUNDS // len(depths)))


def _with_clips(graph: Graph, actions: Sequence[Signal], clipped: Sequence[bool]) -> Graph:
    """Add each action's clip to the graph, so that its bounds are mutated too."""
    nodes = list(graph.nodes)
    outputs = list(graph.outputs)
    for k in np.flatnonzero(clipped).tolist():
        for op, limit in zip(("max", "min"), action_limits(actions[k]), strict=True):
            nodes += [Node("const", (), limit), Node(op, (outputs[k], len(nodes)))]
            outputs[k] = len(nodes) - 1
    return Graph(tuple(nodes), tuple(outputs))


def _keep_certain(
    table: NDArray[np.float32], bounds: ActionBounds, actions: Sequence[Signal]
) -> _Cases:
    """Return the cases whose `ok` is known, with the limits of their actions.

    Limits are rounded outwards to five decimals, or more for a narrow action, with a step to spare
    for a small target's maths library.
    """
    low, high = np.transpose([action_limits(action) for action in actions])
    digits = [5 - min(0, math.floor(math.log10(span or 1))) for span in (high - low).tolist()]
    steps = np.array([float(10**count) for count in digits])
    lowest = np.clip((np.floor(bounds.low * steps) - 1) / steps, low, high)
    highest = np.clip((np.ceil(bounds.high * steps) + 1) / steps, low, high)
    known = np.flatnonzero(bounds.surely_ok | bounds.surely_failed)
    return _Cases(table, lowest, highest, bounds.surely_ok).take(known.tolist())


def _find_caught(graph: Graph, mutants: Sequence[Mutant], cases: _Cases) -> NDArray[np.bool_]:
    """Return whether each [mutant, case] fails. A mutant must miss by more than its rounding."""
    actions = mutant_actions(graph, mutants, cases.observations)
    slack = cases.highest - cases.lowest
    outside = (actions < cases.lowest - slack) | (actions > cases.highest + slack)
    return np.asarray((outside | (np.isnan(actions) & cases.ok[:, None])).any(axis=2))


def _cover(caught: NDArray[np.bool_]) -> list[int]:
    """Choose few cases that catch every mutant that any case does, greedily."""
    chosen: list[int] = []
    while caught.any():
        chosen.append(int(caught.sum(axis=0).argmax()))
        caught = caught[~caught[:, chosen[-1]]]
    return chosen
