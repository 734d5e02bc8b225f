"""Ranking by score and by size. Higher is better, and -inf is below everything."""

import moocore
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpcompile.compiler.ir.intervals import Floats

Indices = NDArray[np.intp]


def best_first(fitness: Floats) -> Indices:
    """Order by fitness. Of equals the later wins, so that offspring spread neutral changes."""
    return np.argsort(fitness, kind="stable")[::-1]


def pareto_order(fitness: Floats, sizes: ArrayLike) -> Indices:
    """Order by high fitness and small size as NSGA-II does: by front, then by crowding.

    Repeats go last, or copies of the empty policy would fill the first front.
    """
    costs = np.column_stack([-fitness, sizes])
    valid = np.zeros(len(fitness), bool)
    valid[np.unique(costs, axis=0, return_index=True)[1]] = True
    valid &= np.isfinite(fitness)
    fronts = np.full(len(fitness), len(fitness))
    room = np.zeros(len(fitness))
    if valid.any():
        fronts[valid] = moocore.pareto_rank(costs[valid])
    for front in np.unique(fronts[valid]):
        members = np.flatnonzero(valid & (fronts == front))
        room[members] = _crowding_distances(costs[members])
    return np.lexsort([-fitness, -room, fronts])


def _crowding_distances(costs: Floats) -> Floats:
    # On a front of two objectives, sorting by one sorts by the other.
    order = np.argsort(costs[:, 0], kind="stable")
    spans = np.maximum(np.ptp(costs, axis=0), 1e-12)
    distances = np.full(len(costs), np.inf)
    distances[order[1:-1]] = (np.abs(costs[order[2:]] - costs[order[:-2]]) / spans).sum(axis=1)
    return distances


def front_of(scores: ArrayLike, sizes: ArrayLike) -> Indices:
    """Return the Pareto front, smallest first: those that beat all others of their size or less."""
    values = np.asarray(scores, float)
    order = np.lexsort([-values, np.asarray(sizes)])
    best_before = np.maximum.accumulate([-np.inf, *values[order][:-1]])
    return order[values[order] > best_before]
