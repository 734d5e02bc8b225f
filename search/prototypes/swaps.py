"""The journal's swap step: move prototypes to where they tell states apart, within a KL budget."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from gpcompile.compiler.ir.intervals import Floats

_PROPOSALS = 2000
_SCREENED = 128  # states on which all proposals are tried; only the best meet the whole batch
_FINALISTS = 8
_RIVALS = 3  # the kernels that a state's nearest one should stand out from
_GROWTH = 1.8


class Table(NamedTuple):
    """The prototypes in use. States count in kernel widths, and actions in deviations."""

    states: Floats
    actions: Floats
    weights: Floats


class Swap(NamedTuple):
    slots: NDArray[np.intp]
    rows: NDArray[np.intp]  # of the batch: where those prototypes go
    next_count: float  # how many to move at once


def find_swap(
    table: Table, seen: Floats, budget: float, count: float, rng: np.random.Generator
) -> Swap:
    """Try to move `count` prototypes, then half as many, and so on. Perhaps none is moved."""
    kernels = _kernels(seen, table.states)
    size = len(table.weights)
    idlest = np.argsort(_memberships(kernels, table).sum(axis=0))
    farthest = np.argsort(-cdist(seen, table.states).mean(axis=1))
    few = rng.permutation(len(seen))[:_SCREENED]
    to_batch = _kernels(seen[few], seen).T.astype(np.float32)
    count = min(count, size, len(seen))
    while count >= 1 and size >= _RIVALS:
        slots, rows = (_by_rank(order, math.ceil(count), rng) for order in (idlest, farthest))
        gains = _gains(table, kernels[few].astype(np.float32), slots, to_batch[rows], budget)
        best = np.argsort(-gains)[:_FINALISTS]
        columns = np.array([_kernels(seen[rows[k]], seen) for k in best])
        if (gains := _gains(table, kernels, slots[best], columns, budget)).max() > 0:
            chosen = best[gains.argmax()]
            return Swap(slots[chosen], rows[chosen], min(_GROWTH * count, size))
        count /= 2
    return Swap(idlest[:0], farthest[:0], 1)


def contrast(kernels: Any) -> Any:
    """Return how far each state's nearest prototype stands out, on average.

    `kernels` is [.., state, prototype].
    """
    nearest = np.sort(kernels, axis=-1)[..., -_RIVALS:]
    return (nearest[..., -1] - nearest.mean(axis=-1)).mean(axis=-1)


def _gains(table: Table, kernels: Any, slots: Any, columns: Any, budget: float) -> Floats:
    """Return the contrast that each proposal adds, or -inf if it moves the actions too far."""
    pulls = np.column_stack([table.weights[:, None] * table.actions, table.weights])
    before = kernels @ pulls
    pulls = pulls.astype(kernels.dtype)
    after = before + (columns - kernels.T[slots]).transpose(0, 2, 1) @ pulls[slots]
    moves = after[..., :-1] / (1 + after[..., -1:]) - before[:, :-1] / (1 + before[:, -1:])
    allowed = np.flatnonzero(0.5 * np.square(moves).sum(axis=2).mean(axis=1) < budget)
    swapped = np.tile(kernels, (len(allowed), 1, 1))
    swapped[np.arange(len(allowed))[:, None], :, slots[allowed]] = columns[allowed]
    gains = np.full(len(slots), -np.inf)
    gains[allowed] = contrast(swapped) - contrast(kernels)
    return gains


def _by_rank(order: NDArray[np.intp], count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Draw so many different entries for each proposal, with chances in proportion to 1 / rank."""
    odds = 1 / np.arange(1, len(order) + 1)
    drawn = rng.choice(order, (_PROPOSALS, count), p=odds / odds.sum())
    for k in range(1, count):
        while (again := (drawn[:, :k] == drawn[:, k, None]).any(axis=1)).any():
            drawn[again, k] = rng.choice(order, again.sum(), p=odds / odds.sum())
    return np.asarray(drawn)


def _kernels(seen: Floats, states: Floats) -> Floats:
    return np.asarray(np.exp(-cdist(seen, states, "sqeuclidean")))


def _memberships(kernels: Floats, table: Table) -> Floats:
    pulls = kernels * table.weights
    return np.asarray(pulls / (1 + pulls.sum(axis=1, keepdims=True)))
