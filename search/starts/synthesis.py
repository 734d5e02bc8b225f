"""The gains of a law whose form is given: the least quadratic cost over a few models of the robot.

An LQR needs the whole state. A law has only its signals, which are late, noisy and filtered. So the
LQR's gains are projected onto the signals, and then improved by Anderson and Moore's iteration.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.systems import Linear
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.regulator import Regulator, solve_lqr
from gpcompile.search.starts.signals import Feedback

_ITERATIONS = 25
_IDLE = 0.003  # a term that carries less of its mode's variance is left out


class Integral(NamedTuple):
    signal: int  # its place among the signals
    mode: int
    tolerance: float  # how much of the integral costs as much as one tolerance of the state


class System(NamedTuple):
    """A robot with its sensors and the law's filters. The modes are gains @ C @ state."""

    A: Floats
    B: Floats
    C: Floats  # the signals, and then their integrals
    Q: Floats  # the diagonal
    R: Floats
    covariance: Floats  # of the first state
    noise: Floats  # the covariance that the sensors add in a whole episode


def build_system(
    problem: Problem,
    linear: Linear,
    regulator: Regulator,
    mixer: Floats,
    signals: Sequence[Feedback],
    integrals: Sequence[Integral],
    smoothing: float,
) -> System:
    """Return the linear plant together with the law's filters and integrals, and its costs.

    `smoothing` is the time constant of the rates' filter.
    """
    period = problem.plant.period
    size = len(linear.A)
    is_read = np.any([(x.sensors != 0) | (x.reference != 0) for x in signals], axis=0)
    lags = np.broadcast_to(problem.plant.observation_lags, is_read.shape)
    noisy, slow = (np.flatnonzero(is_read & (x > 0)) for x in (problem.noise, lags))
    total = size + len(noisy) + len(slow) + sum(x.is_rate for x in signals) + len(integrals)
    # Every quantity is a row of weights on the whole state. `first` starts that from the robot's.
    unit = np.eye(total)
    places = iter(range(size, total))
    A = np.zeros((total, total))
    first = np.eye(total, size)
    variances = np.zeros(total)
    noise = np.zeros((total, total))
    A[:size, :size] = linear.A
    Q = np.pad(regulator.Q, (0, total - size))
    readings = linear.C @ unit[:size]

    def lowpass(source: Floats, seconds: float) -> Any:
        k = next(places)
        A[k] = unit[k] + period / (seconds + period) * (source - unit[k])
        first[k] = source @ first
        return k

    for k, place in zip(noisy, places, strict=False):
        readings[k] += unit[place]
        noise[place, place] = problem.noise[k] ** 2 * problem.seconds / period
    for k in slow:
        readings[k] = A[lowpass(readings[k], lags[k])]
    rows = []
    for signal in signals:
        row = signal.sensors @ readings
        if signal.is_rate:
            k = lowpass(row, smoothing)
            row = (A[k] - unit[k]) / period
        rows.append(row - signal.reference @ readings)
    for integral, place in zip(integrals, places, strict=True):
        A[place] = unit[place] + period * rows[integral.signal]
        Q[place] = integral.tolerance**-2
        variances[place] = (integral.tolerance / 3) ** 2
        rows.append(A[place])
    starts = first @ regulator.upsets.T
    B = np.pad(linear.B @ mixer, ((0, total - size), (0, 0)))
    covariance = starts @ starts.T + np.diag(variances)
    return System(A, B, np.array(rows), Q, np.diag(regulator.efforts**-2.0), covariance, noise)


class _Slopes(NamedTuple):
    cost: float
    gradient: Floats  # [mode, signal]
    curvatures: list[tuple[Floats, Floats]]  # the Hessian is the sum of their Kronecker products

    def hessian(self, mask: Any) -> Floats:
        modes, signals = np.nonzero(mask)
        parts = [x[np.ix_(modes, modes)] * y[np.ix_(signals, signals)] for x, y in self.curvatures]
        return np.asarray(sum(parts))


def find_gains(
    systems: Sequence[System], mask: Any, discount: float
) -> tuple[Floats, float] | None:
    """Return gains where the mask allows them, and their cost. None means that none is stable."""
    # Until the loop is stable, noise would only argue against the damping that it needs.
    quiet = [x._replace(noise=0 * x.noise) for x in systems]
    gains = _project_lqr(systems[0], mask, discount)
    # A heavier discount gives an unstable loop a finite cost. It is eased as the loop calms down.
    for _ in range(_ITERATIONS):
        poles = [np.linalg.eigvals(x.A + x.B @ gains @ x.C) for x in systems]
        radius = float(np.abs(poles).max())
        if radius**1.1 * discount < 1:
            break
        gains = _improve(quiet, gains, mask, discount / radius**1.1, 3)[0]
    gains, slopes = _improve(systems, gains, mask, discount, _ITERATIONS)
    return None if slopes is None else (gains, slopes.cost)


def prune_gains(systems: Sequence[System], gains: Floats, ranks: Floats, discount: float) -> Floats:
    """Drop the terms that the other terms of their mode can stand in for.

    Those of a lower rank go first, and those of an infinite one stay.
    """
    mask = gains != 0
    slopes = _differentiate_cost(systems, gains, discount)
    assert slopes is not None
    trial = gains.copy()
    for mode, terms in enumerate(mask):
        covariance = np.sum([x[mode, mode] * y for x, y in slopes.curvatures], axis=0)
        variance = gains[mode] @ covariance @ gains[mode]
        while (places := np.flatnonzero(terms)).size > 1:
            inverse = _invert(covariance[np.ix_(places, places)])
            losses = trial[mode, places] ** 2 / np.diag(inverse)
            order = np.where(losses < _IDLE * variance, ranks[mode, places], np.inf)
            k = np.lexsort([losses, order])[0]
            if order[k] == np.inf:
                break
            trial[mode, places] -= trial[mode, places[k]] * inverse[k] / inverse[k, k]
            terms[places[k]] = False
    if mask.sum() == np.count_nonzero(gains):
        return gains
    trial, after = _improve(systems, trial * mask, mask, discount, _ITERATIONS)
    return trial if after is not None and after.cost < 1.1 * slopes.cost else gains


def _project_lqr(system: System, mask: Any, discount: float) -> Floats:
    """Return the gains whose actions are nearest to the LQR's, on the LQR's own motions."""
    A = discount * system.A
    B = discount * system.B
    full, P = solve_lqr(A, B, system.Q, np.diag(system.R))
    sums = _solve_lyapunov(A + B @ full, np.diag(system.Q), system.covariance)
    gains = np.zeros(mask.shape)
    if sums is not None:
        weight = system.R + B.T @ P @ B
        seen = sums[1] @ system.C.T
        slopes = _Slopes(0, weight @ full @ seen, [(weight, system.C @ seen)])
        gains[mask] = _invert(slopes.hessian(mask)) @ slopes.gradient[mask]
    return gains


def _improve(
    systems: Sequence[System], gains: Floats, mask: Any, discount: float, iterations: int
) -> tuple[Floats, _Slopes | None]:
    slopes = _differentiate_cost(systems, gains, discount)
    share = 1.0
    for _ in range(iterations):
        if slopes is None or share < 1e-3:
            break
        step = np.zeros(mask.shape)
        step[mask] = -_invert(slopes.hessian(mask)) @ slopes.gradient[mask]
        if -np.vdot(step, slopes.gradient) < 1e-3 * slopes.cost:
            break
        after = _differentiate_cost(systems, gains + share * step, discount)
        if after is None or after.cost >= slopes.cost:
            share /= 3
        else:
            gains = gains + share * step
            slopes = after
            share = min(1, 2 * share)
    return gains, slopes


def _differentiate_cost(
    systems: Sequence[System], gains: Floats, discount: float
) -> _Slopes | None:
    """Return None if the cost is infinite on any system."""
    cost = 0.0
    gradient = np.zeros(gains.shape)
    curvatures = []
    for A, B, C, Q, R, starts, noise in systems:
        law = gains @ C
        covariance = starts + noise
        closed = discount * (A + B @ law)
        if (sums := _solve_lyapunov(closed, np.diag(Q) + law.T @ R @ law, covariance)) is None:
            return None
        P, X = sums
        cost += float(np.vdot(P, covariance))
        gradient += (R @ law + discount * B.T @ P @ closed) @ X @ C.T
        curvatures.append((R + discount**2 * B.T @ P @ B, C @ X @ C.T))
    return _Slopes(cost, gradient, curvatures)


def _solve_lyapunov(A: Floats, weight: Floats, covariance: Floats) -> tuple[Floats, Floats] | None:
    """Return the cost to go and the sum of all covariances, or None if the loop is unstable.

    Doubling the horizon gives both, and the verdict, several times faster than SciPy gives one.
    """
    for _ in range(40):
        weight = weight + A.T @ weight @ A
        covariance = covariance + A @ covariance @ A.T
        A = A @ A
        if (largest := np.abs(A).max()) < 1e-6:
            return weight, covariance
        if not largest < 1e20:
            break
    return None


def _invert(matrix: Floats) -> Floats:
    """Invert a positive matrix whose rows have any units."""
    scales = np.sqrt(np.abs(np.outer(np.diag(matrix), np.diag(matrix)))) + 1e-300
    return np.linalg.inv(matrix / scales + 1e-9 * np.eye(len(matrix))) / scales
