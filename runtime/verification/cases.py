"""Observations to try: ordinary ones, ones where an action turns sharply, and extreme ones."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.prototypes import Prototypes

Cases = NDArray[np.float32]

_SCALES = (0.001, 0.01, 0.1, 0.3, 1, 1, 3, 10)
_SPECIAL = (
    0,
    -0.0,
    1,
    -1,
    0.1,
    1e-9,
    1e-40,
    90,
    -90,
    100,
    -100,
    3e38,
    -3e38,
    np.inf,
    -np.inf,
    np.nan,
)
_RADII = (0.1, 0.5, 1, 1.5, 2, 2.5, 3)
_PAIRS = 48
_HALVINGS = 16
_MIXED = 100


def ordinary_cases(size: int, count: int, scales: Sequence[float] = _SCALES) -> Cases:
    """Return normal values at several scales, in three digits so that a person can type them."""
    generator = np.random.default_rng(0)
    values = np.round(generator.normal(size=(count, size)), 2)
    return np.asarray(values * np.resize(scales, (count, 1)), np.float32)


def informative_cases(policy: Policy, count: int) -> Cases:
    """Return ordinary cases, near a prototype policy's prototypes: elsewhere it does nothing."""
    size = len(policy.interface.observations)
    if not isinstance(policy.source, Prototypes):
        return ordinary_cases(size, count)
    states, widths = listing_of(policy).region()
    near, other = np.random.default_rng(1).choice(states, (2, count))
    centres = near + np.resize([0, 0, 0.25, 0.5], (count, 1)) * (other - near)
    return np.asarray(centres + widths * ordinary_cases(size, count, _RADII), np.float32)


def cases_in_range(policy: Policy, signals: Sequence[Signal], count: int) -> Cases:
    """Return telling cases inside the stated ranges. For a graph, half cover each range evenly."""
    low, high = np.array(
        [(signal.low, signal.high) for signal in signals], float
    ).T  # None becomes NaN

    def clip(table: Any) -> Cases:
        return np.asarray(np.fmin(np.fmax(table, low), high), np.float32)

    if isinstance(policy.source, Prototypes):
        return clip(informative_cases(policy, count))
    table = ordinary_cases(len(signals), count).astype(np.float64)
    generator = np.random.default_rng(1)
    for column, signal in zip(table.T, signals, strict=True):
        if signal.low is not None and signal.high is not None:
            shares = np.round(generator.uniform(size=count // 2), 2)
            column[: count // 2] = signal.low + shares * (signal.high - signal.low)
        elif not (signal.low or 0) <= 0 <= (signal.high or 0):
            column += signal.low or signal.high
    table[-1] = 0
    return clip(table)


def edge_cases(actions_of: Callable[[Cases], Cases], starts: Cases) -> Cases:
    """Bisect between pairs of `starts` towards the steepest change in one action.

    Random cases miss a threshold that has moved a little, or the thin part of a steep tanh.
    """
    near, far = np.random.default_rng(0).choice(starts, (2, _PAIRS))
    pairs = np.arange(_PAIRS)
    visited = []

    def probe(table: Cases) -> Cases:
        actions = actions_of(table)
        return np.asarray(actions[pairs, pairs % actions.shape[1]])

    at_near, at_far = probe(near), probe(far)
    for _ in range(_HALVINGS):
        middle = near / 2 + far / 2
        at_middle = probe(middle)
        closer = np.abs(at_middle - at_near) >= np.abs(at_far - at_middle)
        far = np.where(closer[:, None], middle, far)
        at_far = np.where(closer, at_middle, at_far)
        near = np.where(closer[:, None], near, middle)
        at_near = np.where(closer, at_near, at_middle)
        visited.append(middle)
    return np.concatenate(visited)


def extreme_cases(size: int, used: Sequence[int]) -> Cases:
    """Return zeros, denormals, huge values, infinities and NaN: everywhere, singly and mixed."""
    everywhere = np.repeat(np.array(_SPECIAL, np.float32)[:, None], size, axis=1)
    # Each used observation is NaN once and infinite once; other special values go round.
    alone = ordinary_cases(size, 2 * len(used) + 128)
    columns = np.resize(np.repeat(used or [0], 2), len(alone))
    values = [np.nan, np.inf] * len(used) + list(np.resize(_SPECIAL[:-1], 128))
    alone[np.arange(len(alone)), columns] = values
    unused = ordinary_cases(size, 8)
    unused[:, np.setdiff1d(np.arange(size), used)] = np.nan
    large = ordinary_cases(size, 128, (30, 100, 1e3, 1e5))
    return np.concatenate([large, alone, unused, everywhere, _mixed(size)])


def _mixed(size: int) -> Cases:
    """Return cases in which each value is ordinary, special, or any pattern of bits."""
    rng = np.random.default_rng(2)
    shape = (_MIXED, size)
    anything = rng.integers(2**32, size=shape, dtype=np.uint32).view(np.float32)
    kinds = [rng.uniform(-4, 4, shape).astype("f"), rng.choice(np.array(_SPECIAL, "f"), shape)]
    return np.choose(rng.choice(3, shape, p=(0.5, 0.25, 0.25)), [*kinds, anything])
