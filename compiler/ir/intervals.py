"""Interval arithmetic over the extended reals, with NaN tracked beside the numbers.

Each rule maps sets of operands to a set that holds every exact result. `bounds.py` then widens
that set for rounding. Fields are float64 arrays, so one call covers a whole batch of cases.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A NumPy scalar or array.
Values = Any
Floats = NDArray[np.float64]

ULP = 2.0**-23  # the widest relative gap between neighbouring float32 values
TURN = float(np.float32(2 * np.pi))
_NEARLY_ZERO = 1e-200
_EXP_ARGUMENT_LIMIT = 200.0  # far outside float32, well inside float64


class Interval(NamedTuple):
    """The numbers from `low` to `high`, and NaN if `nan`. With NaN ends it holds no number."""

    low: Values
    high: Values
    nan: Values

    def holds(self, value: float) -> Values:
        return (self.low <= value) & (value <= self.high)

    def holds_infinity(self) -> Values:
        return (self.low == -np.inf) | (self.high == np.inf)

    def holds_finite(self) -> Values:
        return (self.low < np.inf) & (self.high > -np.inf)

    def including(self, value: Values, where: Values) -> "Interval":
        extra = np.where(where, value, np.nan)
        return Interval(np.fmin(self.low, extra), np.fmax(self.high, extra), self.nan)


def point(value: Values) -> Interval:
    exact = np.asarray(value, np.float64)[()]
    return Interval(exact, exact, np.isnan(exact))


def _hull(values: list[Values], nan: Values) -> Interval:
    return Interval(reduce(np.fmin, values), reduce(np.fmax, values), nan)


def _choice(zero: Values, one: Values, nan: Values) -> Interval:
    return _hull([np.where(zero, 0.0, np.nan), np.where(one, 1.0, np.nan)], nan)


def negate(x: Interval) -> Interval:
    return Interval(-x.high, -x.low, x.nan)


def absolute(x: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(x.low, -x.high), 0), np.maximum(-x.low, x.high), x.nan)


def add(x: Interval, y: Interval) -> Interval:
    """Bound x + y.

    The error scales with the operands, since a compiler may regroup (x + 1e6) + 0.1.
    """

    def nudge(value: Values, direction: int) -> Values:
        return value * (1 + direction * ULP * np.sign(value))

    low, high = nudge(x.low, -1) + nudge(y.low, -1), nudge(x.high, 1) + nudge(y.high, 1)
    opposed = np.isnan(x.low + y.high) | np.isnan(x.high + y.low)
    return _hull([low, high], x.nan | y.nan | opposed)


def subtract(x: Interval, y: Interval) -> Interval:
    return add(x, negate(y))


def subtract_itself(x: Interval) -> Interval:
    return _choice(x.holds_finite(), False, x.nan | x.holds_infinity())


def multiply(x: Interval, y: Interval) -> Interval:
    x_zero = x.holds(0)
    y_zero = y.holds(0)
    nan = x.nan | y.nan | (x_zero & y.holds_infinity()) | (y_zero & x.holds_infinity())
    corners = _hull([a * b for a in x[:2] for b in y[:2]], nan)
    return corners.including(0, (x_zero & y.holds_finite()) | (y_zero & x.holds_finite()))


def square(x: Interval) -> Interval:
    size = absolute(x)
    return Interval(size.low**2, size.high**2, x.nan)


def divide(x: Interval, y: Interval) -> Interval:
    zero = y.holds(0)
    divisors = [np.where(end == 0, np.nan, end) for end in y[:2]]
    divisors.append(np.where(zero & (y.low < 0), -_NEARLY_ZERO, np.nan))
    divisors.append(np.where(zero & (y.high > 0), _NEARLY_ZERO, np.nan))
    nonzero = (y.low != 0) | (y.high != 0)
    nan = y.nan | (x.nan & nonzero) | (x.holds_infinity() & y.holds_infinity())
    corners = _hull([a / b for a in x[:2] for b in divisors], nan)
    return corners.including(0, x.holds_finite() & y.holds_infinity()).including(1, zero)


def divide_itself(x: Interval) -> Interval:
    return _choice(False, x.holds_finite(), x.nan | x.holds_infinity())


def exp(x: Interval) -> Interval:
    """Bound exp(x).

    The error grows with the argument, since XLA turns exp(a) * exp(b) into exp(a + b).

    Even exp(inf) may be only huge: XLA clamps the argument, and can fuse the multiplication that
    would overflow into the next sum, so that inf - exp(inf) is inf.
    """

    def end(value: Values, direction: int) -> Values:
        near = np.clip(value, -_EXP_ARGUMENT_LIMIT, _EXP_ARGUMENT_LIMIT)
        exact = (value == -np.inf) | (direction * value == np.inf)
        return np.exp(np.where(exact, value, near + direction * ULP * np.abs(near)))

    return Interval(end(x.low, -1), end(x.high, 1), x.nan)


def rising(function: Callable[[Values], Values]) -> Callable[[Interval], Interval]:
    """Return the rule for a function that never decreases."""
    return lambda x: Interval(function(x.low), function(x.high), x.nan)


def rising_with_size(function: Callable[[Values], Values]) -> Callable[[Interval], Interval]:
    return lambda x: rising(function)(absolute(x))


def wave(function: Callable[[Values], Values], crest: float) -> Callable[[Interval], Interval]:
    """Return the rule for sin or cos, which is 1 at `crest`."""

    def passes(x: Interval, phase: float) -> Values:
        first, last = (x.low - phase) / (2 * np.pi), (x.high - phase) / (2 * np.pi)
        return (x.low < x.high) & (np.ceil(first) <= last)

    def rule(x: Interval) -> Interval:
        ends = _hull([function(x.low), function(x.high)], x.nan | x.holds_infinity())
        return ends.including(1, passes(x, crest)).including(-1, passes(x, crest + np.pi))

    return rule


def less(x: Interval, y: Interval) -> Interval:
    return _choice((x.high >= y.low) | x.nan | y.nan, x.low < y.high, np.False_)


def greater(x: Interval, y: Interval) -> Interval:
    return less(y, x)


def minimum(x: Interval, y: Interval) -> Interval:
    return Interval(np.minimum(x.low, y.low), np.minimum(x.high, y.high), x.nan | y.nan)


def maximum(x: Interval, y: Interval) -> Interval:
    return negate(minimum(negate(x), negate(y)))


def at_most(x: Interval, y: Interval) -> Interval:
    return _choice((x.high > y.low) | x.nan | y.nan, x.low <= y.high, np.False_)


def gate(test: Interval, x: Interval) -> Interval:
    opens = (test.low < 0) | (test.high > 0)
    low, high = (np.where(opens, end, np.nan) for end in x[:2])
    return Interval(low, high, x.nan & opens).including(0, test.holds(0) | test.nan)


def angle(y: Interval, x: Interval) -> Interval:
    """Bound atan2(y, x).

    The extremes are at the corners, unless the box meets the negative x axis, where it jumps.
    """
    corners = _hull([np.arctan2(a + 0.0, b + 0.0) for a in y[:2] for b in x[:2]], x.nan | y.nan)
    jumps = (x.low < 0) & (y.low < 0) & (y.high >= 0)
    origin = x.holds(0) & y.holds(0)
    return corners.including(-np.pi, jumps).including(np.pi, jumps).including(0, origin)


def wrap(x: Interval) -> Interval:
    low, high = (np.fmod(end, TURN) for end in x[:2])
    low, high = (end - TURN * np.sign(end) * (np.abs(end) > TURN / 2) for end in (low, high))
    jumps = (x.high - x.low > TURN / 2) | (low > high)
    ends = _hull([low, high], x.nan | x.holds_infinity())
    return ends.including(-TURN / 2, jumps).including(TURN / 2, jumps)
