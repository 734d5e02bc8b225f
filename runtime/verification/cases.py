"""Observations to try: ordinary ones, ones where an action turns sharply, and extreme ones."""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.policy.policy import Policy, Signal
from gpcompile.compiler.policy.prototypes import Prototypes, mixture_of

Cases = NDArray[np.float32]

_SCALES = (0.001, 0.01, 0.1, 0.3, 1, 1, 3, 10)
_SPECIAL = (0, -0.0, 1, -1, 0.1, 1e-9, 1e-40, 100, -100, 3e38, -3e38, np.inf, -np.inf, np.nan)
_RADII = (0.1, 0.5, 1, 1.5, 2, 2.5, 3)
_PAIRS, _HALVINGS = 48, 16
_EXAMPLES, _MOST_COLUMNS = 100, 24


def ordinary_cases(size: int, count: int, scales: Sequence[float] = _SCALES) -> Cases:
    """Normal values at several scales, in three digits so that a person can type them."""
    generator = np.random.default_rng(0)
    values = np.round(generator.normal(size=(count, size)), 2)
    return np.asarray(values * np.resize(scales, (count, 1)), np.float32)


def informative_cases(policy: Policy, count: int) -> Cases:
    """Ordinary cases, but near the prototypes of a prototype policy: elsewhere it does nothing."""
    size = len(policy.interface.observations)
    if not isinstance(policy.source, Prototypes):
        return ordinary_cases(size, count)
    mixture = mixture_of(policy.source)
    near, other = np.random.default_rng(1).choice(mixture.states, (2, count))
    centres = near + np.resize([0, 0, 0.25, 0.5], (count, 1)) * (other - near)
    widths = mixture.scales / np.sqrt(mixture.sharpness * size)
    return np.asarray(centres + widths * ordinary_cases(size, count, _RADII), np.float32)


def cases_in_range(policy: Policy, signals: Sequence[Signal], count: int) -> Cases:
    """Telling cases inside the stated ranges. For a graph, half are spread over each range."""
    low, high = np.array([(x.low, x.high) for x in signals], float).T  # None becomes NaN

    def clipped(table: Any) -> Cases:
        return np.asarray(np.fmin(np.fmax(table, low), high), np.float32)

    if isinstance(policy.source, Prototypes):
        return clipped(informative_cases(policy, count))
    table = ordinary_cases(len(signals), count).astype(np.float64)
    generator = np.random.default_rng(1)
    for column, signal in zip(table.T, signals, strict=True):
        if signal.low is not None and signal.high is not None:
            shares = np.round(generator.uniform(size=count // 2), 2)
            column[: count // 2] = signal.low + shares * (signal.high - signal.low)
        elif not (signal.low or 0) <= 0 <= (signal.high or 0):
            column += signal.low or signal.high
    table[-1] = 0
    return clipped(table)


def edge_cases(actions_of: Callable[[Cases], Cases], starts: Cases) -> Cases:
    """Bisect between pairs of `starts` towards the steepest change in one action.

    Random cases miss a threshold that has moved a little, or the thin part of a steep tanh.
    """
    near, far = np.random.default_rng(0).choice(starts, (2, _PAIRS))
    pairs, visited = np.arange(_PAIRS), []

    def watched(table: Cases) -> Cases:
        actions = actions_of(table)
        return np.asarray(actions[pairs, pairs % actions.shape[1]])

    at_near, at_far = watched(near), watched(far)
    for _ in range(_HALVINGS):
        middle = near / 2 + far / 2
        at_middle = watched(middle)
        closer = np.abs(at_middle - at_near) >= np.abs(at_far - at_middle)
        far, at_far = np.where(closer[:, None], middle, far), np.where(closer, at_middle, at_far)
        near, at_near = (
            np.where(closer[:, None], near, middle),
            np.where(closer, at_near, at_middle),
        )
        visited.append(middle)
    return np.concatenate(visited)


def extreme_cases(size: int, used: Sequence[int]) -> Cases:
    """Zeros, denormals, huge values, infinities and NaN: everywhere, in one place, and mixed."""
    everywhere = np.repeat(np.array(_SPECIAL, np.float32)[:, None], size, axis=1)
    # Each used observation is NaN once and infinite once; other special values go round.
    alone = ordinary_cases(size, 2 * len(used) + 128)
    columns = np.resize(np.repeat(used or [0], 2), len(alone))
    values = [np.nan, np.inf] * len(used) + list(np.resize(_SPECIAL[:-1], 128))
    alone[np.arange(len(alone)), columns] = values
    unused = ordinary_cases(size, 8)
    unused[:, np.setdiff1d(np.arange(size), used)] = np.nan
    drawn = _drawn(min(size, _MOST_COLUMNS))
    mixed = drawn[:, np.arange(size) % drawn.shape[1]]
    large = ordinary_cases(size, 128, (30, 100, 1e3, 1e5))
    return np.concatenate([large, alone, unused, everywhere, mixed])


@lru_cache(maxsize=8)
def _drawn(size: int) -> Cases:
    """Hypothesis's choice of awkward floats. They are judged as one batch, which is far faster."""
    import hypothesis
    from hypothesis import configuration, strategies

    rows: list[list[float]] = []
    element = strategies.floats(width=32) | strategies.floats(-4, 4, width=32)

    @hypothesis.settings(
        max_examples=_EXAMPLES,
        database=None,
        derandomize=True,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.lists(element, min_size=size, max_size=size))
    def collect(row: list[float]) -> None:
        rows.append(row)

    # Hypothesis would otherwise leave a cache in the user's working folder. It also warns when
    # another thread, such as Dask's, draws a random number meanwhile, which changes nothing here.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        configuration.set_hypothesis_home_dir(folder)
        try:
            collect()
        finally:
            configuration.set_hypothesis_home_dir(None)
    with np.errstate(invalid="ignore"):
        return np.array(rows, np.float32)
