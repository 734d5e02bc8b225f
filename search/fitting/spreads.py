"""How much each logged signal moves, and how much of that is noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.angles import turn_in
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Signal
from gpcompile.search.fitting.sensors import Sensors
from gpcompile.search.fitting.windows import Stretch


class Spreads(NamedTuple):
    """Standard deviations in the logs, for each sensor."""

    signals: Floats
    noises: Floats  # of what changes from one row to the next, and so at least the sensor's noise


def measure_spreads(stretches: Sequence[Stretch], sensors: Sensors) -> Spreads:
    columns = [
        [_unwrapped(x.observations[:, place], signal) for x in stretches]
        for place, signal in zip(sensors.places, sensors.signals, strict=True)
    ]
    signals = [_deviation(np.concatenate(x)) for x in columns]
    return Spreads(np.array(signals), np.array(list(map(measure_white_noise, columns))))


def measure_white_noise(series: Sequence[Floats]) -> float:
    """White noise has six times its variance in a second difference, where motion has little."""
    return _deviation(np.concatenate([np.diff(x, 2) for x in series])) / math.sqrt(6)


def _unwrapped(column: Floats, signal: Signal) -> Floats:
    present = column[~np.isnan(column)]
    return np.unwrap(present, period=turn_in(signal.unit)) if signal.wraps else present


def _deviation(values: Floats) -> float:
    """Return a standard deviation that a few glitches do not change."""
    return float(values.clip(*np.quantile(values, [0.002, 0.998])).std()) if len(values) else 0.0
