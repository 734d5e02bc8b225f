"""What a logger does to a signal: rows of its own for each topic, glitches, and wrapped angles."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats

_SPARSE = 0.4  # of the rows are empty in a column that is only written when it is published
_FAR = 20  # times a signal's usual range
_LONGEST_GLITCH = 3  # rows
_FULL_SCALES = (32767, -32768, 65535, 2**31 - 1, -(2**31))  # as a failed read of a sensor gives
_NEARLY = 0.1  # of a turn


def find_calls(columns: Mapping[int, Floats], actions: Sequence[int]) -> NDArray[np.intp] | None:
    """Return the rows that have the first action, if other topics have rows of their own."""
    empty = np.isnan(columns[actions[0]])
    return np.flatnonzero(~empty) if _SPARSE < empty.mean() < 1 else None


def sample_column(column: Floats, calls: NDArray[np.intp] | None, is_action: bool) -> Floats:
    """Return a value for each call: the latest reading, or the action that is nearest."""
    sampled = column if calls is None else column[calls]
    if np.isnan(sampled).mean() <= _SPARSE or (is_action and calls is None):
        return sampled
    if not len(written := np.flatnonzero(~np.isnan(column))):
        return sampled
    rows = np.arange(len(column)) if calls is None else calls
    latest = np.searchsorted(written, rows, "right") - 1
    before, after = written[latest.clip(0)], written[(latest + 1).clip(max=len(written) - 1)]
    if is_action and np.median(after - rows) < np.median(np.abs(rows - before)):
        return np.asarray(column[after])
    return np.where(latest >= 0, column[before], np.nan)


def find_glitches(column: Floats) -> NDArray[np.bool_]:
    """Return the few rows in which a reading leaps far out of its range, and comes right back."""
    glitches = np.zeros(len(column), bool)
    sample = column[:: max(len(column) // 20_000, 1) | 1]
    if not len(sample := sample[np.isfinite(sample)]):
        return glitches
    low, high = np.quantile(sample, [0.05, 0.95])
    if low == high:  # a flag, or a pulse
        return glitches
    beyond = np.fmax(column - high, low - column) / (high - low)
    far = beyond > 2
    far[far] = (beyond[far] > _FAR) | np.isin(column[far], _FULL_SCALES)
    edges = np.flatnonzero(np.diff(far, prepend=False, append=False))
    padded = np.pad(np.nan_to_num(beyond), 1) if len(edges) else beyond
    for begin, end in edges.reshape(-1, 2):
        comes_back = max(padded[begin], padded[end + 1]) < beyond[begin:end].min() / 4
        glitches[begin:end] = end - begin <= _LONGEST_GLITCH and comes_back
    return glitches


def find_turn(
    column: Floats, stretches: Sequence[slice], turns: Sequence[float] = (math.tau, 360.0)
) -> float | None:
    """Return the turn by which a moving angle jumps, if it does."""
    if not np.isfinite(column).any():
        return None
    steps = np.abs(np.diff(column))
    steps[[stretch.start - 1 for stretch in stretches[1:]]] = 0
    size = np.nanmax(column) - np.nanmin(column)
    for turn in turns:
        if not (1 - _NEARLY) * turn < size < 1.01 * turn:
            continue
        jumps = steps[steps > turn / 2]
        moves = np.sum(steps > 0) > 4 * len(jumps)  # a set point may step from one end to the other
        if len(jumps) and moves and jumps.min() > (1 - _NEARLY) * turn:
            return turn
    return None


def unwrap_angle(column: Floats, stretches: Sequence[slice], turn: float, centre: float) -> Floats:
    """Return the angle without its jumps. Each stretch lies in the turn around `centre`."""
    unwrapped = column.copy()
    for stretch in stretches:
        angles = unwrapped[stretch]
        if (known := np.isfinite(angles)).any():
            angles[known] = np.unwrap(angles[known], period=turn)
            angles -= turn * np.round((np.median(angles[known]) - centre) / turn)
    return unwrapped
