"""The test vectors that a controller carries for its self-test."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph, inputs_read
from gpcompile.compiler.policy.policy import Interface, Signal
from gpcompile.compiler.policy.prototypes import Mixture
from gpcompile.compiler.proof.bounds import ActionBounds, action_limits, bound_actions
from gpcompile.compiler.proof.prototype_bounds import bound_mixture

_SCALES = (1.0, 0.1, 0.01, 3.0)  # small ones too, since a saturated action hides its faults
_TRIES = 8
_STEPS = 100_000  # limits are recorded to five decimals


class Vector(NamedTuple):
    values: list[float]  # of the observations that are used; the others are 0
    lowest: list[float]
    highest: list[float]
    ok: bool


def record_vectors(graph: Graph, interface: Interface) -> list[Vector]:
    """One vector at each scale, and one with a NaN. They are the same on every machine."""
    used, generator = inputs_read(graph), random.Random(0)
    scales = [scale for scale in (*_SCALES, 1.0) for _ in range(_TRIES)]
    table = np.zeros((len(scales), len(interface.observations)), np.float32)
    for row, scale in zip(table, scales, strict=True):
        row[used] = [round(scale * round(2 * generator.random() - 1, 2), 4) for _ in used]
    table[-_TRIES:, used[:1]] = np.nan
    return _best(table, used, bound_actions(graph, interface.actions, table), interface.actions)


def record_rule_vectors(mixture: Mixture, interface: Interface) -> list[Vector]:
    """Each is near a prototype, since far from all of them any controller does nothing."""
    (prototypes, size), generator = mixture.states.shape, random.Random(0)
    widths = mixture.scales / math.sqrt(mixture.sharpness * size)
    table = np.zeros(((len(_SCALES) + 1) * _TRIES, size), np.float32)
    for k, row in enumerate(table):
        moves = [2 * generator.random() - 1 for _ in range(size)]
        near = mixture.states[k // _TRIES * prototypes // (len(_SCALES) + 1)] + widths * moves
        row[:] = [float(f"{value:.4g}") for value in near]
    table[-_TRIES:, 0] = np.nan
    bounds = bound_mixture(mixture, interface.actions, table)
    return _best(table, list(range(size)), bounds, interface.actions)


def _best(
    table: NDArray[np.float32], used: list[int], bounds: ActionBounds, actions: Sequence[Signal]
) -> list[Vector]:
    """From each group of tries, the one that says the most."""
    certain = bounds.surely_ok | bounds.surely_failed
    merit = (bounds.tight.sum(axis=1) + 1) * certain
    best = [
        start + int(merit[start : start + _TRIES].argmax())
        for start in range(0, len(table), _TRIES)
    ]
    return [
        Vector(
            table[row, used].tolist(),
            _outwards(bounds.low[row].tolist(), -1, actions),
            _outwards(bounds.high[row].tolist(), 1, actions),
            bool(bounds.surely_ok[row]),
        )
        for row in (best if used else best[:1])
        if certain[row]
    ]


def _outwards(ends: list[float], direction: int, actions: Sequence[Signal]) -> list[float]:
    """Round away from the interval, with a step to spare for a small target's maths library."""
    steps = [direction * (math.ceil(direction * end * _STEPS) + 1) for end in ends]
    limits = map(action_limits, actions)
    return [min(max(n / _STEPS, low), high) for n, (low, high) in zip(steps, limits, strict=True)]
