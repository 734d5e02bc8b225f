"""The height and the energy of the links that swing, in closed form."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, sum_of
from gpcompile.search.starts.mechanics.coordinates import (
    Coordinates,
    Measure,
    fixed,
    fixed_times,
    squared,
)
from gpcompile.search.starts.mechanics.series import Series, Term

_MOST_LINKS = 3
_GRID = 6  # angles for each hinge. An even number has the opposite of the goal among them
_TOLERANCE = 0.01  # as a share of what is fitted
_MOST_TERMS = 5


class Pendulum(NamedTuple):
    """The hinges that gravity acts on. Every other joint only carries them, or is carried."""

    hinges: list[int]
    speeds: list[Measure]
    poses: Floats  # a grid over those hinges, with the goal first
    masses: Floats  # the mass matrix in each pose
    heights: Floats  # in each pose: 1 at the goal, and 0 on average
    unit: float  # the energy of a unit of height, in joules
    series: Series

    @property
    def lowest(self) -> int:
        return int(np.argmin(self.heights))

    def fit(self, values: Floats, size: float) -> list[Term]:
        return self.series.fit(values, _TOLERANCE * size, _MOST_TERMS)


def find_pendulum(coordinates: Coordinates) -> Pendulum | None:
    """Return None unless the goal is the highest pose of a few links that the task observes."""
    robot = coordinates.robot
    count = robot.model.nv
    anywhere = robot.goal + np.random.default_rng(0).uniform(-1, 1, (4, count)) * robot.is_hinge
    changes = [
        np.abs(robot.potential_energy(anywhere + turn) - robot.potential_energy(anywhere)).max()
        for turn in np.diag(robot.is_hinge * 1.0)
    ]
    hinges = [k for k, x in enumerate(changes) if x > max(_TOLERANCE * max(changes), 1e-12)]
    speeds = [speed for speed in map(coordinates.speed, hinges) if speed]
    if not 0 < len(hinges) <= _MOST_LINKS or len(speeds) < len(hinges):
        return None
    poses = np.tile(robot.goal, (_GRID ** len(hinges), 1))
    turns = np.arange(_GRID) * math.tau / _GRID
    poses[:, hinges] += list(itertools.product(turns, repeat=len(hinges)))
    potentials = robot.potential_energy(poses)
    potentials -= potentials.mean()
    if potentials[0] < potentials.max():
        return None
    unit = float(potentials[0])
    series = Series(coordinates, hinges, poses)
    return Pendulum(
        hinges, speeds, poses, robot.mass_matrices(poses), potentials / unit, unit, series
    )


def write_drop(pendulum: Pendulum) -> Expr | None:
    """Return how far the height is below the goal's, or None if the task hides some of it."""
    terms = pendulum.fit(1 - pendulum.heights, 1)
    fitted = sum(term.at(pendulum.poses) for term in terms)
    if np.std(fitted + pendulum.heights) > 10 * _TOLERANCE:
        return None
    return sum_of(term.exactly() for term in terms)


def write_kinetic_energy(pendulum: Pendulum) -> list[Expr]:
    """Return the terms of the kinetic energy, in the pendulum's unit, with other joints held."""
    terms = []
    links = list(zip(pendulum.hinges, pendulum.speeds, strict=True))
    inertias = pendulum.masses.mean(axis=0).diagonal()
    for (i, first), (j, second) in itertools.combinations_with_replacement(links, 2):
        product = squared(first.expr) if i == j else first.expr
        factor = (0.5 if i == j else 1) * first.scale * second.scale / pendulum.unit
        for term in pendulum.fit(pendulum.masses[:, i, j], math.sqrt(inertias[i] * inertias[j])):
            start = fixed(factor * term.weight) * product
            terms.append(term.times(start if i == j else start * second.expr))
    return terms


def write_momentum(pendulum: Pendulum, carrier: int) -> Measure | None:
    """Return the momentum that the swinging links have along a joint that carries them.

    Its product with that joint's acceleration is the power that the links lose.
    """
    couplings = pendulum.masses[:, carrier, pendulum.hinges].T
    size = float(np.abs(couplings).max())
    terms = [
        (term.weight * speed.scale, term.times(speed.expr))
        for coupling, speed in zip(couplings, pendulum.speeds, strict=True)
        for term in pendulum.fit(coupling, size)
    ]
    if not terms:
        return None
    scale = terms[0][0]
    total = sum_of(fixed_times(weight / scale, expr) for weight, expr in terms)
    return Measure(total, couplings[:, pendulum.lowest], scale)
