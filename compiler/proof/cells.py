"""Memory in proofs. What holds for one call from any finite cells holds, by induction, for all."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.expansion import SINCE, Cell
from gpcompile.compiler.ir.filters import MAX_READING
from gpcompile.compiler.ir.graph import Graph, inputs_read
from gpcompile.compiler.ir.intervals import Interval, absolute, point
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.proof.bounds import (
    AS_WRITTEN,
    REWRITTEN,
    ActionBounds,
    action_limits,
    propagate,
    rest_actions,
)

_NARROWINGS = 4
_MOST_PERIODS = 2.0**24  # where a float32 stops counting


def cell_intervals(
    function: Graph, observations: Mapping[int, Interval], first: int, cells: Sequence[Cell]
) -> dict[int, Interval]:
    """Return an interval for each cell, by its input number from `first` on.

    Each pass narrows what is already known to hold.
    """
    if not cells:
        return {}
    most = AS_WRITTEN.huge
    places = {cell: k for k, cell in enumerate(cells, first)}
    known = dict.fromkeys(places.values(), Interval(-most, most, np.False_))
    for _ in range(_NARROWINGS):
        values = list(propagate(function, {**observations, **known}, AS_WRITTEN))
        for (cell, k), output in zip(places.items(), function.outputs[-len(cells) :], strict=True):
            low, high, _ = values[output].including(0, True)
            if cell == SINCE:
                high = np.float64(_MOST_PERIODS)
            elif cell.role == "remainder":
                # Each of its two roundings loses less than the sum that the step was added to.
                high = 2 * absolute(known[places[Cell(cell.owner)]]).high
                low = -high
            low, high = np.maximum(low, known[k].low), np.minimum(high, known[k].high)
            known[k] = Interval(low, high, np.False_)
    return known


def are_sensed(readings: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Tell, for each row of used observations, whether a controller with memory accepts it."""
    return np.asarray((np.abs(readings) <= MAX_READING).all(axis=-1))


def failed_call(
    actions: Sequence[Signal],
    cells: NDArray[np.float32],
    sensed: NDArray[np.bool_],
    since: int | None,
) -> NDArray[np.float32]:
    """Return the actions and then the cells of a call in which `ok` is false.

    A bad reading leaves the cells as they are. Any other fault may lie in them, so they start anew.
    """
    kept = np.where(sensed[:, None], np.float32(0), cells)
    if since is not None:
        kept[:, since] += kept[:, since] >= 1
    return np.hstack([np.tile(rest_actions(actions), (len(cells), 1)), kept])


def bound_step(
    function: Graph, actions: Sequence[Signal], table: NDArray[np.float32], since: int | None
) -> ActionBounds:
    """Bound the actions and then the next cells, for rows of observations and then cells."""
    size = table.shape[1] - (len(function.outputs) - len(actions))
    read = inputs_read(function)
    with np.errstate(invalid="ignore"):
        inputs = {index: point(table[:, index]) for index in read}
    outputs = set(function.outputs)
    values = {
        k: interval
        for k, interval in enumerate(propagate(function, inputs, REWRITTEN))
        if k in outputs
    }
    sensed = are_sensed(table[:, [k for k in read if k < size]])
    surely_ok = sensed.copy()
    surely_failed = ~sensed
    low, high = np.empty((2, len(table), len(function.outputs)))
    for k, result in enumerate(values[output] for output in function.outputs):
        is_cell = k >= len(actions)
        limits = (-AS_WRITTEN.huge, AS_WRITTEN.huge) if is_cell else action_limits(actions[k])
        low[:, k], high[:, k] = (np.clip(end, *limits) for end in result[:2])
        surely_ok &= ~(result.nan | (is_cell & result.holds_infinity()))
        surely_failed |= np.isnan(result.low) | (is_cell & ~result.holds_finite())
    failed = failed_call(actions, table[:, size:], sensed, since)
    flushed = np.where(np.abs(failed) < np.finfo(np.float32).tiny, 0, failed)

    def either(end: NDArray[np.float64], widest: np.ufunc) -> NDArray[np.float64]:
        kept = widest(failed, flushed)
        unsure = np.where(surely_ok[:, None], end, widest(end, kept))
        return np.where(surely_failed[:, None], kept, unsure)

    return ActionBounds(either(low, np.fmin), either(high, np.fmax), surely_ok, surely_failed)
