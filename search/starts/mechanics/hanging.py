"""How an action moves a hanging pendulum and the joint that carries it, from the linear model.

The linear model has the motor's kind, its lag and the delay in it, so a torque, a speed and a
position command are all treated alike.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from gpcompile.runtime.linear.systems import Linear
from gpcompile.search.starts.mechanics.dynamics import Robot
from gpcompile.search.starts.mechanics.energy import Pendulum

_PHASE_MARGIN = math.radians(40)


class Swing(NamedTuple):
    """The slowest oscillation about the lowest pose."""

    frequency: float  # rad/s
    # The action that feeds it best is in phase with `real * angle - imag * speed / frequency`.
    # Its size is the lean, in radians, that a unit of action is worth.
    drive: complex
    linear: Linear
    period: float  # of the linear model's steps


def find_swing(robot: Robot, pendulum: Pendulum) -> Swing | None:
    """Return None if the pendulum does not oscillate, or the action does not reach it."""
    plant = robot.plant
    state = plant.state_at(pendulum.poses[pendulum.lowest], None, robot.trim)
    linear = plant.linearise(state, robot.trim)
    if not np.isfinite(linear.A).all():
        return None
    # A long delay has no full set of eigenvectors, so the left ones cannot come from an inverse.
    poles, lefts, shapes = scipy.linalg.eig(linear.A, left=True)
    overlaps = (lefts.conj() * shapes).sum(axis=0)
    inverse = (lefts.conj() / np.where(np.abs(overlaps) > 1e-9, overlaps, np.inf)).T
    participations = np.abs(shapes * inverse.T)[pendulum.hinges].sum(axis=0)
    swinging = np.flatnonzero((poles.imag > 1e-6) & (participations > 0.1))
    if not swinging.size:
        return None
    mode = swinging[np.argmin(np.angle(poles[swinging]))]
    advance = float(np.angle(poles[mode]))  # in one period
    push = 2 * shapes[pendulum.hinges[0], mode] * (inverse[mode] @ linear.B[:, 0]) / poles[mode]
    if abs(push) * robot.half_ranges[0] < 1e-3 * advance:
        return None
    return Swing(advance / plant.period, complex(push / advance), linear, plant.period)


def centring_gains(swing: Swing, joint: int, crossover: float) -> tuple[float, float]:
    """Return the gains on a carrier's position and speed that bring it back at this rate."""

    def response(s: complex) -> complex:
        shifted = cmath.exp(s * swing.period) * np.eye(len(swing.linear.A)) - swing.linear.A
        return complex(np.linalg.solve(shifted, swing.linear.B[:, 0])[joint])

    sign = math.copysign(1, response(crossover).real)
    at_crossover = sign * response(1j * crossover)
    lag = math.pi / 2 - cmath.phase(1j * at_crossover)
    if lag < _PHASE_MARGIN:  # a position servo returns by itself
        return 0.0, 0.0
    lead = min(max(lag + _PHASE_MARGIN - math.pi, 0), math.pi / 2 - 0.2)
    gain = cmath.rect(-sign / abs(at_crossover), lead)
    return gain.real, gain.imag / crossover
