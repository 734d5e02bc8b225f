"""How a loop's margins change with its law, to first order.

A margin is the least of several values, one for each crossing of each locus. Each of those is
smooth, and its slope follows from the loop's resolvent at the crossing's frequency.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.loop import SLOWEST_GROWTH, Loop
from gpcompile.runtime.linear.margins import Complexes, Crossings, Response
from gpcompile.runtime.linear.systems import Linear, OpenLoop

_PER_DECADE = 20  # frequencies, which finds a phase margin to about half a degree
_GRAZING = 0.2  # the sine of the least angle at which a locus is taken to cross


class Pieces(NamedTuple):
    """Values whose least is a margin, and their slopes as [piece, change of the law]."""

    values: Floats
    slopes: Floats


class Sensitivity:
    """The loop of another law about the rest of a `loop`, and changes to that law.

    The law's matrix is [[A, B], [C, D]], and `changes` has one such matrix for each change.
    """

    def __init__(self, loop: Loop, matrix: Floats, changes: Floats) -> None:
        cells = len(matrix) - len(loop.action)
        blocks = (np.split(rows, [cells], axis=1) for rows in np.split(matrix, [cells]))
        law = Linear(*(block for row in blocks for block in row))
        # Two equal filters cancel in one direction, which a change of their gains would reveal.
        self.system = loop.join(law, keeps_decaying=True)
        self.plant = loop.plant
        self.changes = changes.reshape(len(changes), matrix.size)
        self._closed = self.system.closed
        self._response = Response(self.system, self.plant.period, self.plant.slowness, _PER_DECADE)

    @property
    def stable(self) -> bool:
        fastest = SLOWEST_GROWTH / self.plant.slowness * self.plant.period
        return bool(np.abs(self._response.poles).max(initial=0) < math.exp(fastest))

    def growth_rates(self) -> Pieces:
        """Return in 1/s how fast each unstable mode grows."""
        poles, left, right = scipy.linalg.eig(self._closed, left=True)
        grows = (np.abs(poles) > 1) & (poles.imag >= 0)
        poles = poles[grows]
        left = left[:, grows].T.conj()
        right = right[:, grows].T
        scales = poles * (left * right).sum(axis=1) * self.plant.period
        moves = self._project(left @ self.system.law_outputs, right)
        return Pieces(np.log(np.abs(poles)) / self.plant.period, (moves / scales[:, None]).real)

    def margins(self, together: bool) -> dict[str, Pieces]:
        """Return the phase and the gain margin at each actuator, or else at all `together`."""
        response = self._response
        loci = response.eigenvalues if together else response.diagonal
        at_unit_gain, at_half_turn = response.find_crossings(loci, are_ordered=not together)
        lags = at_unit_gain.lags
        gains = at_half_turn.gains
        turns = self._find_log_slopes(at_unit_gain, together, across=1).imag
        rises = self._find_log_slopes(at_half_turn, together, across=1j).real * 20 / math.log(10)
        return {
            "phase_margin": Pieces(
                np.degrees(np.abs(lags)), np.degrees(np.sign(lags)[:, None] * turns)
            ),
            "gain_margin": Pieces(np.abs(gains), -np.sign(gains)[:, None] * rises),
        }

    def _find_log_slopes(self, crossings: Crossings, together: bool, across: complex) -> Complexes:
        """Return the slopes of log L at each crossing, whose frequency moves so that it stays one.

        `across` is the direction in which T would leave the line that it crosses.
        """
        system = self.system
        period = self.plant.period
        z = np.exp(1e-12 + 1j * crossings.frequencies * period)
        resolvents = np.linalg.inv(
            z[:, None, None] * np.eye(len(self._closed)) - self._closed
        ).astype(complex)
        left, right = _find_directions(system, resolvents, crossings, together)
        states = np.einsum("kij,kj->ki", resolvents, right @ system.B.T)
        costates = np.einsum("ki,kij->kj", left @ system.K, resolvents)
        outputs = costates @ system.law_outputs
        outputs[:, -left.shape[1] :] += left
        moves = self._project(outputs, states)
        tangents = -1j * z * (costates * states).sum(axis=1)
        tangents /= np.abs(tangents) + 1e-300
        steepness = (tangents / across).real
        steepness = np.copysign(np.maximum(np.abs(steepness), _GRAZING), steepness)
        moves -= (tangents / steepness)[:, None] * (moves / across).real
        return moves / (crossings.values * (1 + crossings.values))[:, None]

    def _project(self, outputs: Complexes, states: Complexes) -> Complexes:
        """Return what each change adds between each row of states and of the law's outputs."""
        pairs = outputs[:, :, None] * (states @ self.system.law_inputs.T)[:, None, :]
        pairs = pairs.reshape(len(states), self.changes.shape[1])
        return pairs.real @ self.changes.T + 1j * (pairs.imag @ self.changes.T)


def _find_directions(
    system: OpenLoop, resolvents: Complexes, crossings: Crossings, together: bool
) -> tuple[Complexes, Complexes]:
    """Return the left and the right vectors among the actions that pick out each locus."""
    if not together:
        units = np.eye(len(system.K), dtype=complex)[crossings.loci]
        return units, units
    values, vectors = np.linalg.eig(system.K @ resolvents @ system.B)
    rows = np.arange(len(values))
    nearest = np.abs(values - crossings.values[:, None]).argmin(1)
    return np.linalg.pinv(vectors)[rows, nearest], vectors[rows, :, nearest]
