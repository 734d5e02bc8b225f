"""How the force of each kind of constraint row follows from the row's `x`.

`x` is a row's acceleration less its reference, `efc_J @ qacc - efc_aref`, and `weights` are efc_D.
The forces are minus the gradient of the cost, and the stiffness is the Hessian of the cost.
"""

import functools
import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from gpcompile.runtime.kernel.expr import Expr, Exprs, where, where_each


def any_of(tests: Iterable[Expr]) -> Expr:
    return functools.reduce(operator.or_, tests)


def _diagonal(values: Exprs) -> Exprs:
    matrix = np.full((len(values), len(values)), values[0].like(0))
    np.fill_diagonal(matrix, values)
    return matrix


class Equality(NamedTuple):
    """Rows that always act."""

    weights: Exprs

    def respond(self, x: Exprs) -> tuple[Exprs, Exprs]:
        """Return the forces and the stiffness matrix."""
        return -(self.weights * x), _diagonal(self.weights)

    def cost(self, x: Exprs) -> Any:
        return self.weights * x @ x * 0.5

    def bends(self, x: Exprs, y: Exprs) -> Expr:
        """Test whether the cost is anything but one quadratic between `x` and `y`."""
        zero: Expr = x[0].like(0)
        return zero < 0


class OneSided(NamedTuple):
    """Limits and the edges of friction pyramids, which push and never pull."""

    weights: Exprs

    def respond(self, x: Exprs) -> tuple[Exprs, Exprs]:
        acting = np.array(
            [where(a < 0, weight, 0) for weight, a in zip(self.weights, x, strict=True)]
        )
        return -(acting * x), _diagonal(acting)

    def cost(self, x: Exprs) -> Any:
        depths = np.array([a.op("min", 0) for a in x])
        return self.weights * depths @ depths * 0.5

    def bends(self, x: Exprs, y: Exprs) -> Expr:
        return any_of((a < 0).op("xor", b < 0) for a, b in zip(x, y, strict=True))


class DryFriction(NamedTuple):
    """One row whose force saturates at `loss` in both directions."""

    weight: Expr
    loss: Expr

    def respond(self, x: Exprs) -> tuple[Exprs, Exprs]:
        stiffness = where(self._sticks(x), self.weight, 0)
        return np.array([-(self.weight * self._stretch(x))]), _diagonal([stiffness])

    def cost(self, x: Exprs) -> Any:
        stretch = self._stretch(x)
        return self.weight * stretch * (x[0] - stretch * 0.5)

    def bends(self, x: Exprs, y: Exprs) -> Expr:
        stays = self._stretch(x).equals(self._stretch(y)) | (self._sticks(x) & self._sticks(y))
        return ~stays

    def _stretch(self, x: Exprs) -> Expr:
        most = self.loss / self.weight
        above = where(x[0] < -most, -most, x[0])  # `clip` would test its bounds for NaN
        return where(above > most, most, above)

    def _sticks(self, x: Exprs) -> Expr:
        return self._stretch(x).equals(x[0])


class Cone(NamedTuple):
    """An elliptic contact, which parts, sticks, or slides with its force on the cone."""

    weights: Exprs
    friction: Exprs
    mu: Expr  # the friction of the regularised cone

    def respond(self, x: Exprs) -> tuple[Exprs, Exprs]:
        mu, friction = self.mu, self.friction
        depth, speed, sticks, slides = self._zone(x)
        held, weight = self._acting_weights(sticks, slides)
        # While it slides, the cost is weight * depth^2 / 2. These are depth's two derivatives.
        inverse = 1 / speed.op("max", 1e-15)
        way = x[1:] * friction * inverse * friction
        slope = np.array([mu, *(way * -mu)])
        curvature = _diagonal([mu.like(0), *(friction * friction)])
        curvature[1:, 1:] -= np.outer(way, way)
        sliding = np.outer(slope * weight, slope) - curvature * (weight * depth * mu * inverse)
        return -(held * x) - slope * (weight * depth), _diagonal(held) + sliding

    def cost(self, x: Exprs) -> Any:
        depth, _, sticks, slides = self._zone(x)
        held, weight = self._acting_weights(sticks, slides)
        return (held * x @ x + weight * depth * depth) * 0.5

    def bends(self, x: Exprs, y: Exprs) -> Expr:
        (*_, stuck, slid), (*_, sticks, slides) = self._zone(x), self._zone(y)
        return slid | slides | stuck.op("xor", sticks)

    def _zone(self, x: Exprs) -> tuple[Expr, Expr, Expr, Expr]:
        """Return the depth in the cone, the speed of slip, and whether it sticks or slides."""
        normal, slip = x[0] * self.mu, x[1:] * self.friction
        speed = (slip @ slip).op("sqrt")
        depth, slips = normal - self.mu * speed, self.mu * normal + speed > 0
        return depth, speed, (depth < 0) & ~slips, (depth < 0) & slips

    def _acting_weights(self, sticks: Expr, slides: Expr) -> tuple[Exprs, Expr]:
        square = self.mu * self.mu
        held = where_each(sticks, self.weights, [0] * len(self.weights))
        return held, where(slides, self.weights[0] / (square * (square + 1)), 0)


Law = Equality | OneSided | DryFriction | Cone
