"""A linear law in numbers: which signals feed which mode, with what gains, limits and integrals."""

from typing import Any, NamedTuple

import numpy as np

from gpcompile.runtime.linear.plant import Linear
from gpcompile.runtime.linear.tangent import Floats
from gpcompile.search.starts.modes import Mixer
from gpcompile.search.starts.operating import OperatingPoint
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.regulator import Regulator
from gpcompile.search.starts.signals import Feedback
from gpcompile.search.starts.synthesis import Integral, build_system, find_gains, prune_gains

# The loop must also be good with the quickest robot's gain raised, and the slowest one's lowered.
_GAIN_MARGINS = 1.5, 0.8
_FILTER_LAG = 0.15  # rad, that the rates' filter may cost at the crossover
_WORTH_COUPLING = 1.5  # how many times better a law must be whose modes share their signals


class Term(NamedTuple):
    """`gain * clip(signal)`, or with a `limit`, `gain * integral(clip(signal), limit)`."""

    signal: int
    gain: float
    band: float = np.inf  # to which the signal is clipped
    limit: float = 0.0


class LinearLaw(NamedTuple):
    signals: list[Feedback]
    mixer: Mixer
    modes: list[list[Term]]
    smoothing: float  # the time constant of the rates' filter, or 0


class Corner(NamedTuple):
    linear: Linear
    drift: Floats  # what the usual trim leaves of each period's change


def linearise_corners(problem: Problem, point: OperatingPoint) -> list[Corner]:
    """Return the quickest robot and the slowest, each with a margin on its gain."""
    found = []
    for plant in problem.corners:
        linear = plant.linearise(point.state, point.trim)
        linear.A[plant.model.nv : 2 * plant.model.nv, point.cyclic] = 0
        drift = plant.difference(point.state, plant.step(point.state, point.trim)) - point.drift
        found.append(Corner(linear, drift))
    found = found or [Corner(point.linear, 0 * point.drift)] * 2
    return [
        Corner(linear._replace(B=margin * linear.B), drift)
        for (linear, drift), margin in zip(found, _GAIN_MARGINS, strict=True)
    ]


class _Controlled(NamedTuple):
    """The error that a mode is there to remove."""

    signal: int
    mode: int
    tolerance: float
    seconds: float  # that it takes to respond
    largest: float  # that it may be before the way back saturates an action or passes a bound


def design_law(
    problem: Problem,
    point: OperatingPoint,
    corners: list[Corner],
    regulator: Regulator,
    signals: list[Feedback],
    mixer: Mixer,
    integrates: bool,
) -> LinearLaw | None:
    """Return None if no gains on these signals keep the robot stable."""
    controlled = _find_controlled(problem, point, regulator, signals, mixer)
    if integrates and not controlled:
        return None
    integrals = [Integral(*x[:2], 2 * x.tolerance * x.seconds) for x in controlled if integrates]
    smoothing = _smoothing(problem, point, regulator, signals)
    systems = [
        build_system(problem, linear, regulator, mixer.matrix, signals, integrals, smoothing)
        for linear in (point.linear, *(x.linear for x in corners))
    ]
    owners = np.r_[mixer.owners, [x.mode for x in integrals]]
    apart = owners == np.arange(mixer.matrix.shape[1])[:, None]
    is_integral = np.arange(len(owners)) >= len(signals)
    for models in (systems, systems[:1]):
        found = find_gains(models, apart, regulator.discount)
        if (mixer.is_coupled or found is None) and len(apart) > 1:
            coupled = find_gains(models, apart | ~is_integral, regulator.discount)
            if coupled and (found is None or coupled[1] * _WORTH_COUPLING < found[1]):
                found = coupled
        if found:
            break
    else:
        return None
    kept = apart & is_integral
    for x in controlled:
        kept[x.mode, x.signal] = True
    gains = prune_gains(models, found[0], kept, regulator.discount)
    modes = [
        {int(k): Term(int(k), row[k]) for k in np.flatnonzero(row * ~is_integral)} for row in gains
    ]
    offsets = regulator.settle(np.array([x.drift for x in corners]).T)
    room = (regulator.headroom[:, None] / (np.abs(mixer.matrix) + 1e-300)).min(axis=0)
    for place, (k, mode, _, _, largest) in enumerate(controlled, len(signals)):
        row = signals[k].row
        start = float(np.linalg.norm(regulator.starts @ row))
        # Without a damping term, the action's own limits do the same.
        if start > largest and len(modes[mode]) > 1 and not point.is_far:
            modes[mode][k] = modes[mode][k]._replace(band=largest)
        if integrates:
            # The band is about the error that would be left without the integral.
            band = max(0.1 * start, np.abs(row @ offsets).max())
            gain = gains[mode, place]
            limit = room[mode] / 2 / abs(gain)
            modes[mode][place] = Term(k, gain, band if band < start / 2 else np.inf, limit)
    return LinearLaw(signals, mixer, [list(x.values()) for x in modes], smoothing)


def _find_controlled(
    problem: Problem,
    point: OperatingPoint,
    regulator: Regulator,
    signals: list[Feedback],
    mixer: Mixer,
) -> list[_Controlled]:
    """For each mode, find the signal that best shows the harm that a constant load does."""
    rows = np.array([x.row for x in signals])
    sizes = np.array([x.size for x in signals])
    steady = regulator.settle(point.linear.B @ mixer.matrix)
    delayed = regulator.settle(steady) * problem.plant.period
    merits = _goal_shares(point, regulator, rows) - _flaws(problem, signals)
    found = []
    for mode, change in enumerate(steady.T):
        harm = regulator.goal_weights @ change**2
        shown = np.abs(rows @ change) / sizes * (mixer.owners == mode)
        # Only an integral of its own would show the error, as a gyro's does a heading.
        is_hidden = shown.max() < 0.05 * np.sqrt(harm / _goal_cost(regulator))
        if harm > 0.05 * regulator.Q @ change**2 and not is_hidden:
            k = int(np.argmax(np.where(shown > shown.max() / 2, merits, -np.inf)))
            error = rows[k] @ change
            seconds = abs(rows[k] @ delayed[:, mode] / error)
            largest = abs(error) / regulator.strain(change)
            found.append(_Controlled(k, mode, abs(error) / np.sqrt(harm), seconds, largest))
    return found


def _goal_cost(regulator: Regulator) -> float:
    return float((regulator.upsets**2 @ regulator.goal_weights).sum()) + 1e-300


def _goal_shares(point: OperatingPoint, regulator: Regulator, rows: Floats) -> Any:
    """Return how much of each signal's motion the goals' own errors explain."""
    visited = regulator.visited()
    errors, values = (point.errors @ visited).T, (rows @ visited).T
    errors = errors / (np.linalg.norm(errors, axis=0) + 1e-300)
    explained = errors @ np.linalg.lstsq(errors, values, rcond=1e-3)[0]
    return np.linalg.norm(explained, axis=0) / np.linalg.norm(values, axis=0)


def _flaws(problem: Problem, signals: list[Feedback]) -> Floats:
    """Return each signal's bias and noise, relative to its size."""
    flaws = problem.bias + problem.noise
    return np.array([np.linalg.norm(x.sensors * flaws) / x.size for x in signals])


def _smoothing(
    problem: Problem, point: OperatingPoint, regulator: Regulator, signals: list[Feedback]
) -> float:
    is_differenced = np.any([x.sensors * x.is_rate for x in signals], axis=0)
    lag = float(np.max(problem.plant.observation_lags * is_differenced))
    if not (problem.noise[is_differenced].any() or lag):
        return 0.0
    # A swing-up reads the rates too, and moves much faster than the law that balances it.
    seconds = problem.plant.period / 2 if point.is_far else _FILTER_LAG / regulator.crossover
    return max(seconds, 2 * lag)
