"""The frequency response of a sampled loop, and its gain, phase and delay margins.

All of it comes from the closed loop's response T at the actuators, which is finite wherever the
loop is stable. The open loop L = -T / (1 + T) has gain 1 where T's real part is -1/2. A further
gain of 1 + 1 / T puts a pole on the unit circle wherever T is real.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.systems import OpenLoop

Complexes = NDArray[np.complex128]

_SLOWEST = 1e-3  # rad/s; the response there stands for the steady state
_WIDEST_GAIN = 60  # dB, past which a gain margin counts as infinite
_AROUND_A_POLE = np.tan(np.linspace(-1.45, 1.45, 21))  # equal steps of its phase, in half widths


class Margins(NamedTuple):
    """How much more the loop can take. A margin is infinite where nothing limits it."""

    gain_up: float  # dB
    gain_down: float  # dB, also positive
    phase: float  # degrees
    delay: float  # seconds
    crossover: float | None  # rad/s, where the phase margin is least

    @property
    def gain(self) -> float:
        return min(self.gain_up, self.gain_down)


NO_MARGINS = Margins(0.0, 0.0, 0.0, 0.0, None)


class Crossings(NamedTuple):
    """The points at which loci of T decide a margin."""

    frequencies: Floats
    values: Complexes
    loci: NDArray[np.intp]

    @property
    def lags(self) -> Floats:
        """Return the phase in radians that takes L to -1, where its gain is 1."""
        return np.angle(-_open_loop(self.values))

    @property
    def gains(self) -> Floats:
        """Return the gain in dB that takes L to -1, where it is real and negative."""
        return 20 * np.log10(1 + 1 / self.values.real)


class Response:
    def __init__(
        self, loop: OpenLoop, period: float, slowness: float, per_decade: int = 60
    ) -> None:
        self.period = period
        self._per_decade = per_decade
        self._slowest = _SLOWEST / slowness
        self._triangle, rotation = scipy.linalg.schur(loop.closed, "complex")
        self._inputs = rotation.conj().T @ loop.B
        self._outputs = loop.K @ rotation
        self.poles = np.diag(self._triangle)  # of the closed loop, in the z-plane

    @functools.cached_property
    def frequencies(self) -> Floats:
        """Return rad/s up to the Nyquist frequency, closer together around each sharp resonance."""
        nyquist = math.pi / self.period
        poles = self.poles
        count = round(self._per_decade * math.log10(nyquist / self._slowest))
        poles = np.log(poles[(poles.imag > 0) & (np.abs(poles) > 0.1)]) / self.period
        sharp = poles[np.abs(poles.real) < 0.2 * poles.imag, None]
        around = (sharp.imag + (np.abs(sharp.real) + 1e-3 * self._slowest) * _AROUND_A_POLE).ravel()
        inside = around[(around > self._slowest) & (around < nyquist)]
        return np.union1d(np.geomspace(self._slowest, nyquist, count), inside)

    @functools.cached_property
    def closed(self) -> Complexes:
        """Return T as [frequency, action, action], by back substitution for all frequencies."""
        # Just outside the unit circle, since an undamped pole lies on it.
        z = np.exp(1e-12 + 1j * self.frequencies * self.period)[:, None]
        size, actions = self._inputs.shape
        states = np.zeros((size, len(z) * actions), complex)
        for k in reversed(range(size)):
            driven = (self._triangle[k, k + 1 :] @ states[k + 1 :]).reshape(-1, actions)
            states[k] = ((driven + self._inputs[k]) / (z - self._triangle[k, k])).ravel()
        outputs: Complexes = self._outputs @ states
        return outputs.reshape(actions, len(z), actions).swapaxes(0, 1)

    @property
    def diagonal(self) -> Complexes:
        """Return T at each actuator while the others stay closed, as [frequency, action]."""
        return np.diagonal(self.closed, axis1=1, axis2=2)

    @property
    def eigenvalues(self) -> Complexes:
        """Return T's characteristic loci, which show one change at all actuators alike."""
        return np.linalg.eigvals(self.closed).astype(complex)

    @property
    def open(self) -> Complexes:
        """Return L at each actuator while the others stay closed, as [frequency, action]."""
        with np.errstate(all="ignore"):
            return _open_loop(self.diagonal)

    def margins_at(self, action: int) -> Margins:
        return self._read_margins(self.diagonal[:, [action]])

    def common_margins(self) -> Margins:
        """Return the margins for one change at all actuators alike."""
        return self._read_margins(self.eigenvalues)

    def _read_margins(self, loci: Complexes) -> Margins:
        at_unit_gain, at_half_turn = self.find_crossings(loci, are_ordered=False)
        frequencies = at_unit_gain.frequencies
        lags = at_unit_gain.lags
        gains = at_half_turn.gains
        return Margins(
            gain_up=float(gains[gains > 0].min(initial=np.inf)),
            gain_down=float((-gains[gains < 0]).min(initial=np.inf)),
            phase=math.degrees(np.abs(lags).min(initial=np.inf)),
            delay=float((lags % math.tau / frequencies).min(initial=np.inf)),
            crossover=float(frequencies[np.abs(lags).argmin()]) if len(lags) else None,
        )

    def find_crossings(self, loci: Complexes, are_ordered: bool) -> tuple[Crossings, Crossings]:
        """Return where L has a gain of 1, and where it is real and negative."""
        successors = loci[1:]
        if not are_ordered:  # as eigenvalues are not, so each one's successor is the nearest
            nearest = np.abs(loci[:-1, :, None] - loci[1:, None, :]).argmin(axis=2)
            successors = np.take_along_axis(successors, nearest, axis=1)
        at_unit_gain = self._interpolate(loci[:-1], successors, lambda t: t.real + 0.5)
        ends = loci[[0, -1]]
        end, locus = np.nonzero(np.abs(ends.imag) < 0.05 * np.abs(ends))
        at_ends = self.frequencies[[0, -1]][end], ends[end, locus], locus
        between = self._interpolate(loci[:-1], successors, np.imag)
        real = Crossings._make(map(np.concatenate, zip(between, at_ends, strict=True)))
        with np.errstate(all="ignore"):
            counts = np.abs(real.gains) < _WIDEST_GAIN
        return at_unit_gain, Crossings._make(x[counts] for x in real)

    def _interpolate(
        self, values: Complexes, successors: Complexes, side_of: Callable[[Complexes], Floats]
    ) -> Crossings:
        """Return the points at which a locus changes sides."""
        row, locus = np.nonzero((side_of(values) > 0) != (side_of(successors) > 0))
        before = values[row, locus]
        after = successors[row, locus]
        share = side_of(before) / (side_of(before) - side_of(after))
        frequencies = self.frequencies[row] + share * np.diff(self.frequencies)[row]
        return Crossings(frequencies, before + share * (after - before), locus)


def _open_loop(closed: Complexes) -> Complexes:
    return -closed / (1 + closed)
