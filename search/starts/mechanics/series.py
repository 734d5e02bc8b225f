"""A function of a robot's pose as a short sum of sines, cosines and their products."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr
from gpcompile.search.starts.mechanics.coordinates import Coordinates, Wave, fixed, fixed_times

_MOST_JOINTS = 3  # in the sum of angles inside one sine or cosine
_PRICE = 1.1  # a term with one more operation must do this many times as much


class Term(NamedTuple):
    """A weight times some waves. With no wave it is a constant."""

    weight: float
    waves: tuple[Wave, ...] = ()

    def at(self, poses: Floats) -> Floats:
        return math.prod((x.at(poses) for x in self.waves), start=np.full(len(poses), self.weight))

    def times(self, first: Expr) -> Expr:
        return functools.reduce(Expr.__mul__, (x.expr for x in self.waves), first)

    def exactly(self, *factors: Expr) -> Expr:
        """Return its product with the factors, with a weight that search leaves alone."""
        if not (factors or self.waves):
            return fixed(self.weight)
        first, *rest = [*factors, *(x.expr for x in self.waves)]
        return functools.reduce(Expr.__mul__, rest, fixed_times(self.weight, first))


class Series:
    """Fits values that were sampled in these poses, with waves of these hinges."""

    def __init__(self, coordinates: Coordinates, hinges: Sequence[int], poses: Floats) -> None:
        count = coordinates.robot.model.nv
        waves = [x for joints in _list_angles(hinges, count) for x in coordinates.waves(joints)]
        values = [wave.at(poses) for wave in waves]
        singles = [k for k, wave in enumerate(waves) if np.count_nonzero(wave.joints) == 1]
        everything = range(len(waves))
        products = [(), *((k,) for k in everything), *itertools.product(everything, singles)]
        self._factors = [tuple(waves[k] for k in product) for product in products]
        ones = np.ones(len(poses))
        self._table = np.array([np.prod([ones, *(values[k] for k in x)], axis=0) for x in products])
        operations = [sum(wave.operations + 1 for wave in x) for x in self._factors]
        self._prices = _PRICE ** np.array(operations)

    def fit(self, values: Floats, tolerance: float, most: int) -> list[Term]:
        """Add terms until the RMS error is within the tolerance, by orthogonal least squares."""
        chosen: list[int] = []
        while len(chosen) < most and self._measure_error(chosen, values) > tolerance:
            chosen.append(self._best_addition(chosen, values))
            # An early term may be a compromise between two that belong there.
            for _ in chosen[1:] * 2:
                chosen = [*chosen[1:], self._best_addition(chosen[1:], values)]
        for k in list(chosen):
            rest = [x for x in chosen if x != k]
            chosen = rest if self._measure_error(rest, values) <= tolerance else chosen
        chosen.sort()
        weights = np.linalg.lstsq(self._table[chosen].T, values)[0].tolist()
        return [Term(weight, self._factors[k]) for weight, k in zip(weights, chosen, strict=True)]

    def _build_basis(self, chosen: list[int]) -> Floats:
        return np.linalg.qr(self._table[chosen].T)[0]

    def _measure_error(self, chosen: list[int], values: Floats) -> float:
        basis = self._build_basis(chosen)
        return float(np.sqrt(np.mean(np.square(values - basis @ (values @ basis)))))

    def _best_addition(self, chosen: list[int], values: Floats) -> int:
        basis = self._build_basis(chosen)
        residual = values - basis @ (values @ basis)
        squares = np.einsum("ij,ij->i", self._table, self._table)
        new = squares - np.square(self._table @ basis).sum(axis=1)
        explained = np.square(self._table @ residual) / np.maximum(new, 1e-9 * squares + 1e-30)
        floor = 1e-9 * (values @ values)  # below which all fits are equally exact
        gains = -np.log((residual @ residual - explained + floor) / (residual @ residual + floor))
        return int(np.argmax(gains / self._prices))


def _list_angles(hinges: Sequence[int], count: int) -> list[Floats]:
    """Return each sum or difference of a few hinges, as a sign for each joint."""
    angles = []
    for size in range(1, _MOST_JOINTS + 1):
        for some in itertools.combinations(hinges, size):
            for signs in itertools.product((1, -1), repeat=size - 1):
                angles.append(np.bincount(some, (1, *signs), count).astype(float))
    return angles
