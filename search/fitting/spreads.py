"""How much each logged signal moves, and how much of that is noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.angles import turn_in
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Signal
from gpcompile.search.fitting.sensors import Sensors
from gpcompile.search.fitting.windows import Stretch, Windows

_SPIKE = 8  # times a second difference that is usual
_FEWEST_BENDS = 30


class Spreads(NamedTuple):
    """Standard deviations in the logs, for each sensor."""

    signals: Floats
    noises: Floats  # of what changes from one row to the next, and so at least the sensor's noise


def measure_spreads(stretches: Sequence[Stretch], sensors: Sensors) -> Spreads:
    columns = [
        [_unwrap(stretch.observations[:, place], signal) for stretch in stretches]
        for place, signal in zip(sensors.places, sensors.signals, strict=True)
    ]
    signals = [_deviation(np.concatenate(column)) for column in columns]
    return Spreads(np.array(signals), np.array(list(map(measure_white_noise, columns))))


def measure_motion(sensors: Sensors, windows: Windows) -> Floats:
    """Return the standard deviation of the readings in each window, as [window, sensor]."""
    motions = []
    for k, place in enumerate(sensors.places):
        values = np.ma.masked_invalid(windows.targets[..., place])
        changes = sensors.subtract(k, values, values.max(axis=1, keepdims=True))
        motions.append(changes.std(axis=1).filled(0))
    return np.column_stack(motions)


def measure_white_noise(series: Sequence[Floats]) -> float:
    """Return the standard deviation of the white noise in some series.

    White noise has six times its variance in a second difference, where motion has little.
    """
    bends = np.concatenate([np.diff(values, 2) for values in series])
    if not bends.any():
        return 0.0
    usual = bends[np.abs(bends) <= _SPIKE / 2 * np.quantile(np.abs(bends[bends != 0]), 0.9)]
    return math.sqrt(np.mean(usual**2) / 6)


def drop_spikes(column: Floats) -> Floats:
    """Return the readings with NaN for each that alone stands far out from its neighbours."""
    bends = np.diff(column, 2)
    sizes = np.abs(bends[np.abs(bends) > 0])
    if len(sizes) < _FEWEST_BENDS:
        return column
    before, at, after = bends[:-2], bends[1:-1], bends[2:]
    is_spike = np.abs(at) > _SPIKE * np.quantile(sizes, 0.9)
    is_spike &= (before * at < -(at**2) / 4) & (after * at < -(at**2) / 4)
    return np.where(np.pad(is_spike, 2), np.nan, column)


def _unwrap(column: Floats, signal: Signal) -> Floats:
    present = column[~np.isnan(column)]
    return np.unwrap(present, period=turn_in(signal.unit)) if signal.wraps else present


def _deviation(values: Floats) -> float:
    """Return a standard deviation that a few glitches do not change."""
    return float(values.clip(*np.quantile(values, [0.002, 0.998])).std()) if len(values) else 0.0
