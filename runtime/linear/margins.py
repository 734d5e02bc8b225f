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
_PER_DECADE = 60
_WIDEST_GAIN = 1e3  # a gain margin past this factor counts as infinite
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


class Response:
    def __init__(self, loop: OpenLoop, period: float, slowness: float) -> None:
        self.period = period
        self._slowest = _SLOWEST / slowness
        self._triangle, rotation = scipy.linalg.schur(loop.closed, "complex")
        self._inputs = rotation.conj().T @ loop.B
        self._outputs = loop.K @ rotation

    @functools.cached_property
    def frequencies(self) -> Floats:
        """Return rad/s up to the Nyquist frequency, closer together around each sharp resonance."""
        nyquist, poles = math.pi / self.period, np.diag(self._triangle)
        count = round(_PER_DECADE * math.log10(nyquist / self._slowest))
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
    def open(self) -> Complexes:
        """Return L at each actuator while the others stay closed, as [frequency, action]."""
        with np.errstate(all="ignore"):
            return _opened(np.diagonal(self.closed, axis1=1, axis2=2))

    def margins_at(self, action: int) -> Margins:
        return self._margins(self.closed[:, action, action, None])

    def common_margins(self) -> Margins:
        """Return the margins for one change at all actuators alike, from T's eigenvalues."""
        return self._margins(np.linalg.eigvals(self.closed).astype(complex))

    def _margins(self, loci: Complexes) -> Margins:
        frequencies, crossing = self._crossings(loci, lambda t: t.real + 0.5)
        lags = np.angle(-_opened(crossing))  # the phase that takes L to -1
        ends = loci[[0, -1]].ravel()
        real = ends[np.abs(ends.imag) < 0.05 * np.abs(ends)].real
        real = np.concatenate([self._crossings(loci, np.imag)[1].real, real])
        gains = 1 + 1 / real[real != 0]
        up = gains[(gains > 1) & (gains < _WIDEST_GAIN)].min(initial=np.inf)
        down = (1 / gains[(gains < 1) & (gains > 1 / _WIDEST_GAIN)]).min(initial=np.inf)
        return Margins(
            gain_up=20 * math.log10(up),
            gain_down=20 * math.log10(down),
            phase=math.degrees(np.abs(lags).min(initial=np.inf)),
            delay=float((lags % math.tau / frequencies).min(initial=np.inf)),
            crossover=float(frequencies[np.abs(lags).argmin()]) if len(lags) else None,
        )

    def _crossings(
        self, loci: Complexes, side_of: Callable[[Complexes], Floats]
    ) -> tuple[Floats, Complexes]:
        """Return the frequencies at which a locus changes sides, and its values there."""
        # Eigenvalues come in no order, so each one's successor is the nearest.
        nearest = np.abs(loci[:-1, :, None] - loci[1:, None, :]).argmin(axis=2)
        successors = np.take_along_axis(loci[1:], nearest, axis=1)
        row, locus = np.nonzero((side_of(loci[:-1]) > 0) != (side_of(successors) > 0))
        before, after = loci[row, locus], successors[row, locus]
        share = side_of(before) / (side_of(before) - side_of(after))
        frequencies = self.frequencies[row] + share * np.diff(self.frequencies)[row]
        return frequencies, before + share * (after - before)


def _opened(closed: Complexes) -> Complexes:
    return -closed / (1 + closed)
