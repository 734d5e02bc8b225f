"""How far a logger rounded its numbers."""

import numpy as np

from gpcompile.compiler.ir.intervals import Floats

_SAMPLE = 5000


def find_decimal_step(column: Floats) -> float:
    """Return the last decimal place of a column that has up to six, and otherwise 0.

    Whole numbers give 0 too, since a controller reads counts as they are.
    """
    values = column[np.isfinite(column)][:: max(len(column) // _SAMPLE, 1)].astype(float)
    slack = 2e-7 * np.abs(values)  # for a float32
    for decimals in range(7):
        if np.all(np.abs(values - values.round(decimals)) <= slack):
            return 10.0**-decimals if decimals else 0.0
    return 0.0


def draw_rounding_errors(column: Floats, step: float, rng: np.random.Generator) -> Floats:
    """Return errors such as rounding to this step makes. Each lasts until the value changes."""
    changes = np.cumsum(np.diff(column, prepend=column[:1]) != 0)
    return np.asarray(step * rng.uniform(-0.5, 0.5, len(column))[changes])
