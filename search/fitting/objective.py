"""What a fit minimises: Cauchy's loss of the errors, in units of the noise, and the priors."""

from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.shooting.rig import Singles
from gpcompile.search.fitting.problem import Problem, StatePrior
from gpcompile.search.fitting.spreads import measure_white_noise
from gpcompile.search.fitting.windows import Windows

_OUTLYING = 5.0  # standard deviations at which a reading has half of its weight
_STRAYING = 2.0  # times the variance of white noise, beyond which a whole window counts less
_LEAST_NOISE = 5e-4  # of a signal's standard deviation, which float32 still resolves


class Noise(NamedTuple):
    """How large each sensor's errors are, and how many rows count as one independent reading."""

    deviations: Floats
    durations: Floats
    outlying: float = _OUTLYING
    trust: Any = 1.0  # a factor on each window's weight, as [window, 1]

    @property
    def variances(self) -> Floats:
        """Return the variances of independent errors that would tell as much."""
        return self.deviations**2 * self.durations


class Estimate(NamedTuple):
    coordinates: Floats
    states: Floats  # [window, state]
    errors: Singles  # [window, sensor, row]

    def take(self, which: Any) -> "Estimate":
        return Estimate(self.coordinates, self.states[which], self.errors[which])


def measure_noise(problem: Problem, windows: Windows, errors: Singles) -> Noise:
    """Estimate each sensor's noise from errors, of which some may be outliers."""
    counted = problem.find_counted(windows)
    counts = counted.sum(axis=(0, 2)).clip(1)
    least = _LEAST_NOISE * problem.spreads.signals
    sizes = np.abs(errors)
    deviations = np.array(
        [
            np.median(sizes[:, k][rows]) if rows.any() else 0
            for k, rows in enumerate(counted.swapaxes(0, 1))
        ]
    )
    for _ in range(4):
        limits = _OUTLYING * np.maximum(deviations, least)[:, None].astype(np.float32)
        clipped = errors.clip(-limits, limits)
        deviations = np.sqrt(np.square(clipped).sum(axis=(0, 2), dtype=float) / counts)
    # The sum of n independent errors has n times their variance. Correlated ones give more.
    durations = np.ones(len(counts))
    sums = clipped
    while sums.shape[2] >= 4:
        sums = sums[..., : sums.shape[2] // 2 * 2 : 2] + sums[..., 1::2]
        variances = np.square(sums).sum(axis=(0, 2), dtype=float) / counts
        durations = np.maximum(durations, variances / np.maximum(deviations, least) ** 2)
    deviations = np.maximum(deviations, least)
    return Noise(deviations, durations, _OUTLYING, _measure_trust(clipped / deviations[:, None]))


def _measure_trust(errors: Floats) -> Floats:
    """Discount the windows that stray far more than most, as after a bump or a wheel's hop.

    `errors` are in standard deviations. Where most windows stray, that is the model's fault, and
    those that stray most have most to tell. So the limit rises with the square of what is usual.
    """
    starts = np.linspace(0, errors.shape[2], 4, endpoint=False, dtype=int)
    sums = np.add.reduceat(errors, starts, axis=2)
    strays = np.square(sums).mean(axis=(1, 2)) * len(starts) / errors.shape[2]  # 1 for white noise
    limit = _STRAYING * max(float(np.quantile(strays, 0.7)), 1) ** 2
    return np.asarray((limit / np.maximum(strays, limit)[:, None]) ** 2)


class Objective:
    """Twice the negative log of the posterior, for one set of windows and one estimate of noise."""

    def __init__(self, problem: Problem, windows: Windows, noise: Noise, prior: StatePrior) -> None:
        self.problem = problem
        self.windows = windows
        self.noise = noise
        self.prior = prior
        self._outlying = noise.outlying * noise.deviations[:, None].astype(np.float32)

    @property
    def readings(self) -> float:
        """Return the number of independent readings that the windows amount to."""
        return float(self.windows.size * self.windows.rows * (1 / self.noise.durations).sum())

    def take(self, which: Any) -> "Objective":
        trust = np.broadcast_to(self.noise.trust, (self.windows.size, 1))[which]
        prior = StatePrior(*(field[which] for field in self.prior))
        noise = self.noise._replace(trust=trust)
        return Objective(self.problem, self.windows.take(which), noise, prior)

    def errors_at(self, coordinates: Floats, states: Floats) -> Singles:
        return self.problem.replay(self.windows, coordinates, states).errors

    def estimate_at(self, coordinates: Floats, states: Floats) -> Estimate:
        return Estimate(coordinates, states, self.errors_at(coordinates, states[:, None])[:, 0])

    def window_costs(self, errors: Singles, states: Floats) -> Floats:
        """Return [window, candidate]."""
        losses = np.log1p(np.square(errors / self._outlying)).sum(axis=3, dtype=float)
        of_states = np.square(self.prior.errors(states)).sum(axis=2)
        of_sensors = losses @ (self.noise.outlying**2 / self.noise.durations)
        return np.asarray(of_sensors * self.noise.trust + of_states)

    def choose_states(self, coordinates: Floats, states: Floats, errors: Singles) -> Estimate:
        """Keep the best of each window's candidates."""
        best = np.arange(len(states)), self.window_costs(errors, states).argmin(axis=1)
        return Estimate(coordinates, states[best], errors[best])

    def cost(self, estimate: Estimate) -> float:
        costs = self.window_costs(estimate.errors[:, None], estimate.states[:, None])
        return float(costs.sum() + estimate.coordinates @ estimate.coordinates)

    def root_weights(self, errors: Singles) -> Singles:
        variances = (self.noise.variances / self.noise.trust)[..., None].astype(np.float32)
        return np.asarray(1 / np.sqrt(variances * (1 + np.square(errors / self._outlying))))


def measure_sensor_noise(objective: Objective, errors: Singles) -> Floats:
    """Return the part of each sensor's errors that changes from one reading to the next."""
    counted = objective.problem.find_counted(objective.windows).swapaxes(0, 1)
    noises = [
        measure_white_noise([value[kept] for value, kept in zip(values, keeps, strict=True)])
        for values, keeps in zip(errors.swapaxes(0, 1), counted, strict=True)
    ]
    return np.asarray(np.minimum(noises, objective.problem.spreads.noises))


def measure_misfit(objective: Objective, errors: Singles) -> float:
    """Return the largest ratio of a sensor's errors to its noise."""
    least = _LEAST_NOISE * objective.problem.spreads.signals
    return float(
        (objective.noise.deviations / measure_sensor_noise(objective, errors).clip(least)).max()
    )
