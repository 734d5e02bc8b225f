"""The conditions under which to evolve a law for the fitted robot.

A task draws each condition on its own, but the logs tie parameters together: a heavier arm would
need a stronger motor. So each range is how far that one value can move while all the others stay,
and not its interval. A robot drawn from all the ranges at once then still fits the logs.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.conditions import FACTORS, Condition
from gpcompile.search.fitting.descent import Descent
from gpcompile.search.fitting.intervals import Uncertainty
from gpcompile.search.fitting.objective import measure_sensor_noise
from gpcompile.search.fitting.parameters import declared_range

_HALF_RANGE = 3**0.5  # of an even draw, in standard deviations
_NARROWEST = 1e-3
_WIDEST = {"mass": 0.3, "strength": 0.3}  # where the logs and the task say nothing; otherwise 1
_AS_FACTOR = {"kp": "strength"}  # a servo's strength scales its gains too


def derive_conditions(
    descent: Descent, uncertainty: Uncertainty, declared: Sequence[Condition], timestep: float
) -> list[Condition]:
    """Return a condition for each fitted part, and for each sensor's noise."""
    return [
        *_of_delay(descent, uncertainty, timestep),
        *_of_factors(descent, uncertainty.leeways, declared),
        *_of_biases(descent, uncertainty.leeways),
        *_of_noise(descent, declared),
    ]


def _of_delay(descent: Descent, uncertainty: Uncertainty, timestep: float) -> Iterator[Condition]:
    if (delay := descent.variants.parameters[-1]).kind == "delay":
        half_range = uncertainty.quantile * uncertainty.leeways[-1]
        ends = delay.value_at(
            descent.estimate.coordinates[-1] + np.array([-half_range, half_range])
        )
        low, high = (
            _round(round(end / timestep) * timestep, 9) for end in ends.clip(0, delay.most)
        )
        yield Condition("delay", low, high)


def _of_factors(
    descent: Descent, leeways: Floats, declared: Sequence[Condition]
) -> Iterator[Condition]:
    half_ranges: dict[tuple[str, str], float] = {}
    for parameter, coordinate, leeway in zip(
        descent.variants.parameters, descent.estimate.coordinates, leeways, strict=True
    ):
        if (kind := _AS_FACTOR.get(parameter.kind, parameter.kind)) in FACTORS:
            half_range = _HALF_RANGE * leeway * parameter.spread
            if not parameter.is_factor:  # nothing can scale a friction of 0
                half_range = (
                    half_range / value
                    if (value := parameter.value_at(coordinate)) > 1e-9 * parameter.spread
                    else 0
                )
            low, high = declared_range(declared, kind, parameter.part)
            widest = (high - low) / (high + low) if low < high else _WIDEST.get(kind, 1)
            half_ranges[kind, parameter.part] = min(
                half_range, widest, half_ranges.get((kind, parameter.part), 1)
            )
    for (kind, part), half_range in half_ranges.items():
        half_range = half_range and _round(max(half_range, _NARROWEST), 2)
        yield Condition(kind, _round(1 - half_range, 9), _round(1 + half_range, 9), part)


def _of_biases(descent: Descent, leeways: Floats) -> Iterator[Condition]:
    problem = descent.objective.problem
    estimate = descent.estimate
    offsets = dict(zip(problem.drifts, estimate.states[:, problem.physical :].T, strict=True))
    for parameter, coordinate, leeway in zip(
        problem.variants.parameters, estimate.coordinates, leeways, strict=True
    ):
        if parameter.kind == "bias":
            half_range = _HALF_RANGE * leeway * parameter.spread
            seen = parameter.value_at(coordinate) + offsets.get(
                parameter.number, np.array([-half_range, half_range])
            )
            yield Condition("bias", _round(seen.min(), 3), _round(seen.max(), 3), parameter.part)


def _of_noise(descent: Descent, declared: Sequence[Condition]) -> Iterator[Condition]:
    signals = descent.objective.problem.sensors.signals
    noises = measure_sensor_noise(descent.objective, descent.estimate.errors)
    for signal, variance in zip(signals, noises**2, strict=True):
        rounding = declared_range(declared, "resolution", signal.name)[1] ** 2 / 12
        # The task adds the rounding itself.
        noise = _round(np.sqrt(variance - rounding), 2) if variance > 1.2 * rounding else 0
        yield Condition("noise", noise, noise, signal.name)


def _round(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}") + 0
