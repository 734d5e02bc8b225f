"""One inverse kinematics for all the legs, written in each leg's side and end."""

import functools
import operator
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, call
from gpcompile.search.starts.legs.anatomy import Body, Leg
from gpcompile.search.starts.mechanics.coordinates import fixed

_SINGULAR = 0.05  # of a Jacobian's largest singular value: a foot cannot move in such a direction
_WEAK = 0.3  # of a joint's largest gain: search's own terms make up for a weaker coupling
_NOTICED = 0.03  # rad
_EXACT = 1e-3


class Corners:
    """Writes a number that differs from leg to leg as a formula in `side` and `end`."""

    def __init__(self, legs: Sequence[Leg], side: Expr, end: Expr) -> None:
        self.legs = legs
        sides, ends = np.array([(leg.side, leg.end) for leg in legs]).T
        # With as many patterns as legs, any numbers have an exact formula.
        patterns = [([], np.ones(len(legs))), ([end], ends), ([call("abs", end)], np.abs(ends))]
        patterns = patterns[: len(legs) // 2]
        patterns += [([side, *factors], sides * values) for factors, values in patterns]
        self._factors = [factors for factors, _ in patterns]
        self._table = np.column_stack([values for _, values in patterns])

    def write_rests(self, joint: int, load: float = 0) -> list[Expr]:
        """Return the terms of the action at which this servo of each leg holds the stance.

        Each foot carries `load` newtons. Without a load, that is the rest action.
        """
        servos = [leg.servos[joint] for leg in self.legs]
        sags = [load * leg.jacobian[2, joint] / leg.servos[joint].kp for leg in self.legs]
        rests = [
            servo.rest - (abs(sag) > _NOTICED) * round(sag / servo.gain, 2)
            for servo, sag in zip(servos, sags, strict=True)
        ]
        return self._write(rests, [], least=_EXACT, digits=4)

    def write_inverse(self, joint: int, foot: Sequence[Expr]) -> list[Expr]:
        """Return the terms of the change of action that moves the foot by (x, y, z) metres."""
        gains = np.array([inverse_of(leg)[joint] / leg.servos[joint].gain for leg in self.legs])
        least = _WEAK * np.abs(gains).max(axis=1).min()
        moves = zip(foot, gains.T, strict=True)
        return [term for x, column in moves for term in self._write(column, [x], least, digits=2)]

    def _write(
        self, values: ArrayLike, operands: list[Expr], least: float, digits: int
    ) -> list[Expr]:
        shares = np.linalg.solve(self._table, np.asarray(values, float))
        return [
            functools.reduce(operator.mul, [*factors, *operands], fixed(share, digits))
            for share, factors in zip(shares, self._factors, strict=True)
            if abs(share) > least
        ]


def inverse_of(leg: Leg) -> Floats:
    """Return the joints' changes for each metre that the foot moves, as [servo, 3]."""
    return np.asarray(np.linalg.pinv(leg.jacobian[:3], _SINGULAR), float)


def measure_sag(body: Body) -> float:
    """Return by how many metres the servos of one leg would yield under the whole weight."""
    stiffnesses = np.array([[servo.kp for servo in leg.servos] for leg in body.legs])
    levers = np.array([leg.jacobian[2] for leg in body.legs])
    return float(body.weight * (levers**2 / stiffnesses).sum(axis=1).mean())


def name_joints(legs: Sequence[Leg], actions: Sequence[str]) -> list[str]:
    """Return the words that each joint's actions share, as "knee" for FL_knee and FR_knee."""
    names = []
    for number, servos in enumerate(zip(*(leg.servos for leg in legs), strict=True), 1):
        first, *others = (re.findall("[a-z]+", actions[x.action].lower()) for x in servos)
        names.append("_".join(x for x in first if all(x in y for y in others)) or f"joint{number}")
    is_clear = len(set(names)) == len(names)
    return names if is_clear else [f"joint{k + 1}" for k in range(len(names))]
