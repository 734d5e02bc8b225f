"""`hold`: the last good reading stands in for a bad one, before the law sees either.

Each held observation has two state variables, after those of the law: that reading, and the calls
for which it may still be used. They change at every call, whether or not the law then succeeds.
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.filters import MAX_READING
from gpcompile.compiler.proof.bounds import ActionBounds

Rows = NDArray[np.float32]


def apply_holds(holds: Mapping[int, int], table: Rows) -> tuple[Rows, Rows]:
    """Return the law's rows and the holds' next state, for rows of observations and state."""
    rows, cells = (part.copy() for part in np.hsplit(table, [table.shape[1] - 2 * len(holds)]))
    for k, (place, calls) in enumerate(holds.items()):
        reading = rows[:, place]
        last = cells[:, 2 * k]
        calls_left = cells[:, 2 * k + 1]
        is_good = np.abs(reading) <= MAX_READING
        last[is_good] = reading[is_good]
        reading[:] = np.where(is_good | (calls_left >= 1), last, np.nan)
        calls_left[:] = np.where(is_good, calls, np.maximum(calls_left - 1, 0))
    return rows, cells


def bound_held(
    holds: Mapping[int, int], table: Rows, bound_law: Callable[[Rows], ActionBounds]
) -> ActionBounds:
    """Bound the actions and the whole next state. A hold rounds nothing, but may flush to 0."""
    rows, cells = apply_holds(holds, table)
    law = bound_law(rows)
    flushed = np.where(np.abs(cells) < np.finfo(np.float32).tiny, 0, cells)
    return law._replace(
        low=np.hstack([law.low, np.fmin(cells, flushed)]),
        high=np.hstack([law.high, np.fmax(cells, flushed)]),
    )
