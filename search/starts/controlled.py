"""The error that each mode is there to remove, which is the one that gets integral action."""

from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.modes import Mixer
from gpcompile.search.starts.operating import OperatingPoint
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.regulator import Regulator
from gpcompile.search.starts.signals import Feedback
from gpcompile.search.starts.synthesis import Integral

_SLOWEST = 0.1  # of an episode: the longest response time that an integral is tuned to
_SLIGHT = 0.05  # a share that does not count


class Controlled(NamedTuple):
    signal: int
    mode: int
    integral: Integral
    largest: float  # that it may be before the way back saturates an action or passes a bound


def find_controlled(
    problem: Problem,
    point: OperatingPoint,
    regulator: Regulator,
    signals: list[Feedback],
    mixer: Mixer,
) -> list[Controlled]:
    """Find for each mode the signal that best shows the harm of a constant load on that mode."""
    rows = np.array([x.row for x in signals])
    sizes = np.array([x.size for x in signals])
    steady = regulator.settle(point.linear.B @ mixer.matrix)
    # The area between each response and its steady value.
    areas = regulator.settle(steady) * problem.plant.period
    usual_harm = (regulator.upsets**2 @ regulator.goal_weights).sum()
    merits = _measure_goal_shares(point, regulator, rows) - _measure_sensor_errors(problem, signals)
    found = []
    for mode, (change, area) in enumerate(zip(steady.T, areas.T, strict=True)):
        harm = regulator.goal_weights @ change**2
        if not harm > _SLIGHT * regulator.Q @ change**2:
            continue
        scales = (mixer.owners == mode) / sizes
        shown = np.abs(rows @ change) * scales
        if shown.max() > _SLIGHT * np.sqrt(harm / usual_harm):
            k = int(np.argmax(np.where(shown > shown.max() / 2, merits, -np.inf)))
            error = abs(rows[k] @ change)
            seconds = min(abs(rows[k] @ area) / error, _SLOWEST * problem.seconds)
            tolerance = 2 * seconds * error / np.sqrt(harm)
            largest = error / regulator.strain(change)
            found.append(Controlled(k, mode, Integral(k, mode, tolerance), largest))
        elif scales.any():  # only an integral shows the error, as that of a gyro does a heading
            k = int(np.argmax(np.abs(rows @ area) * scales))
            tolerance = abs(rows[k] @ area) / np.sqrt(harm)
            found.append(Controlled(k, mode, Integral(k, mode, tolerance), np.inf))
    return found


def _measure_goal_shares(point: OperatingPoint, regulator: Regulator, rows: Floats) -> Floats:
    """Return how much of each signal's motion the goals' own errors explain."""
    visited = regulator.visited()
    errors = (point.errors @ visited).T
    values = (rows @ visited).T
    errors = errors / (np.linalg.norm(errors, axis=0) + 1e-300)
    explained = errors @ np.linalg.lstsq(errors, values, rcond=1e-3)[0]
    return np.asarray(np.linalg.norm(explained, axis=0) / np.linalg.norm(values, axis=0))


def _measure_sensor_errors(problem: Problem, signals: list[Feedback]) -> Floats:
    """Return each signal's bias and noise, relative to its size."""
    flaws = problem.bias + problem.noise
    return np.array([np.linalg.norm(x.sensors * flaws) / x.size for x in signals])
