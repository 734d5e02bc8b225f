"""A linear law in numbers: which signals feed which mode, with what gains, limits and integrals."""

import itertools
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.systems import Linear
from gpcompile.search.starts.controlled import Controlled, find_controlled
from gpcompile.search.starts.modes import Mixer
from gpcompile.search.starts.operating import OperatingPoint
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.regulator import Regulator
from gpcompile.search.starts.signals import Feedback
from gpcompile.search.starts.synthesis import (
    Integral,
    System,
    build_system,
    find_gains,
    prune_gains,
)

# The loop must also be good with the quickest robot's gain raised, and the slowest one's lowered.
_GAIN_MARGINS = 1.5, 0.8
_FILTER_LAG = 0.15  # rad, that the rates' filter may cost at the crossover
_BAND = 0.1  # of a typical first error: no more of an error than this is integrated
_TUNED = 8  # the factor by which tuning may raise a gain, so that a smaller error saturates
_FAR = 1.5  # typical first errors: a band within this is reached, so tuning can place it
_AUTHORITY = 0.5  # the share of a mode's room that its integral may take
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


class Setting(NamedTuple):
    """What all variants of a law have in common."""

    problem: Problem
    point: OperatingPoint
    corners: list[Corner]
    signals: list[Feedback]
    mixer: Mixer


class _Solution(NamedTuple):
    gains: Floats  # [mode, signal or integral]
    cost: float
    systems: list[System]


def design_law(setting: Setting, regulator: Regulator, integrates: bool) -> LinearLaw | None:
    """Return None if no gains keep the robot stable, or if there is nothing to integrate."""
    _, point, corners, signals, mixer = setting
    controlled = find_controlled(setting.problem, point, regulator, signals, mixer)
    integrals = [x.integral for x in controlled] * integrates
    if integrates and not integrals:
        return None
    found, smoothing = _solve_with_filter(setting, regulator, integrals)
    if found is None:
        return None
    ranks = np.full(found.gains.shape, np.inf)
    ranks[:, : len(signals)] = [not x.is_rate for x in signals]  # a sensor beats a difference
    for x in controlled:
        ranks[x.mode, x.signal] = np.inf
    gains = prune_gains(found.systems, found.gains, ranks, regulator.discount)
    signals, gains = _write_as_differences(signals, gains, controlled)
    modes = [
        {k: Term(k, row[k]) for k in np.flatnonzero(row[: len(signals)]).tolist()} for row in gains
    ]
    offsets = regulator.settle(np.array([x.drift for x in corners]).T)
    room = (regulator.headroom[:, None] / np.abs(mixer.matrix)).min(axis=0)
    for place, (k, mode, _, largest) in enumerate(controlled, len(signals)):
        terms = modes[mode]
        row = signals[k].row
        start = float(np.linalg.norm(regulator.starts @ row))
        # Without a damping term, the action's own limits do the same.
        if _TUNED * start > largest and len(terms) > 1 and not point.must_swing:
            terms[k] = terms[k]._replace(band=min(largest, _FAR * start))
        if integrates:
            gain = gains[mode, place]
            # The band is about the error that would be left without the integral.
            band = max(_BAND * start, np.abs(row @ offsets).max())
            is_clipped = band < start / 2 and largest < np.inf
            limit = _AUTHORITY * room[mode] / abs(gain)
            terms[place] = Term(k, gain, band if is_clipped else np.inf, limit)
    return LinearLaw(signals, mixer, [list(x.values()) for x in modes], smoothing)


def _write_as_differences(
    signals: list[Feedback], gains: Floats, controlled: list[Controlled]
) -> tuple[list[Feedback], Floats]:
    """Measure from a controlled error each other signal that follows the same command.

    The two ends of a spring then give one error and the twist, and only the error is ever large.
    """
    signals = list(signals)
    gains = gains.copy()
    others = sorted(set(range(len(signals))) - {x.signal for x in controlled})
    for k, (main, *_) in itertools.product(others, controlled):
        signal, error = signals[k], signals[main]
        factor = signal.reference @ error.reference / (error.reference @ error.reference + 1e-300)
        is_alike = np.allclose(signal.reference, factor * error.reference, atol=0)
        if factor and is_alike and not (signal.is_rate or error.is_rate):
            offset = float(signal.offset - factor * error.offset)
            signals[k] = signal._replace(
                sensors=signal.sensors - factor * error.sensors,
                reference=0 * signal.reference,
                offset=offset,
                row=signal.row - factor * error.row,
                is_error=False,
            )
            gains[:, main] += factor * gains[:, k]
    return signals, gains


def _solve_with_filter(
    setting: Setting, regulator: Regulator, integrals: list[Integral]
) -> tuple[_Solution | None, float]:
    """Return the gains and the rates' time constant, which grows for as long as that pays."""
    problem = setting.problem
    is_differenced = np.any([x.sensors * x.is_rate for x in setting.signals], axis=0)
    lag = float(np.max(problem.plant.observation_lags * is_differenced))
    if not (problem.noise[is_differenced].any() or lag):
        return _solve(setting, regulator, integrals, 0), 0
    # A swing-up reads the rates too, and moves much faster than the law that balances it.
    if setting.point.must_swing:
        seconds = max(problem.plant.period / 2, 2 * lag)
        return _solve(setting, regulator, integrals, seconds), seconds
    seconds = max(_FILTER_LAG / regulator.crossover, 2 * lag)
    found = _solve(setting, regulator, integrals, seconds)
    while found and (slower := _solve(setting, regulator, integrals, 2.5 * seconds)):
        if slower.cost > 0.99 * found.cost or len(slower.systems) < len(found.systems):
            break
        found = slower
        seconds = 2.5 * seconds
    return found, seconds


def _solve(
    setting: Setting, regulator: Regulator, integrals: list[Integral], smoothing: float
) -> _Solution | None:
    """Give each mode its own signals if that will do, and be stable in the corners if possible."""
    problem, point, corners, signals, mixer = setting
    systems = [
        build_system(problem, linear, regulator, mixer.matrix, signals, integrals, smoothing)
        for linear in (point.linear, *(x.linear for x in corners))
    ]
    owners = np.r_[mixer.owners, [x.mode for x in integrals]]
    apart = owners == np.arange(mixer.matrix.shape[1])[:, None]
    together = apart | (np.arange(len(owners)) < len(signals))
    for models in (systems, systems[:1]):
        found = find_gains(models, apart, regulator.discount)
        if (mixer.is_coupled or found is None) and len(apart) > 1:
            coupled = find_gains(models, together, regulator.discount)
            if coupled and (found is None or coupled[1] * _WORTH_COUPLING < found[1]):
                found = coupled
        if found:
            return _Solution(*found, models)
    return None
