"""How far a logger rounded its numbers."""

from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.intervals import Floats

_SAMPLE = 5000
_FEW = 12  # distinct values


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


def find_steps(columns: Sequence[Floats]) -> list[float]:
    """Return how coarsely each column was written, in decimals or in significant digits.

    A column with few values, such as a goal of 0.5, is taken to be written like the others.
    """
    samples = [column[:: max(len(column) // _SAMPLE, 1)] for column in columns]
    samples = [np.unique(np.abs(sample[np.isfinite(sample) & (sample != 0)])) for sample in samples]
    formats = [_find_format(sample) if len(sample) else (0.0, 1.0) for sample in samples]
    finest = min((size * share for size, share in formats if size), default=0.0)
    least = min(share for _, share in formats)
    return [
        size * share if len(sample) >= _FEW else max(size * least, finest)
        for (size, share), sample in zip(formats, samples, strict=True)
    ]


def _find_format(sizes: Floats) -> tuple[float, float]:
    """Return the power of ten of the largest of these sorted values, and the last digit's share."""
    decades = 10 ** np.floor(np.log10(sizes))
    mantissas = sizes / decades
    digits = next((k for k in range(7) if np.allclose(mantissas, mantissas.round(k), 1e-12, 0)), 7)
    # A float32 has about seven digits, however many are written.
    return float(decades[-3 if len(sizes) >= _FEW else -1]), max(10.0**-digits, 5e-7)
