"""Damped Gauss-Newton steps for the coordinates and the states together.

Slopes are finite differences in float32. One nudge for each parameter would drown the weakly
determined combinations in rounding and in curvature. So the nudges follow the axes of the last
Hessian, each as long as it takes to change the errors clearly, and the states follow along as they
did last time. A nudged replay then stays near the log, even if the plant is unstable.
"""

import numpy as np
import scipy.linalg
import scipy.optimize

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.fitting.objective import Estimate, Objective, measure_noise
from gpcompile.search.fitting.slopes import Linearisation, Reduced

_CLEAR_CHANGE = 0.3  # of the noise: what a nudge should change the errors by
_FIRST_NUDGE = 0.01  # in coordinates
_LONGEST_NUDGE = 0.1
_SHORTEST_NUDGE = 3e-3  # of the longest
_LONGEST_STEP = 1.5
_TRIES = 4  # of a step, with ever more damping
_MOST_DAMPING = 1e4  # at the first try
_FEWEST_WINDOWS = 8


class Descent:
    """Levenberg and Marquardt's method, with what it has learnt of the problem so far."""

    def __init__(self, objective: Objective, estimate: Estimate, last: "Descent | None") -> None:
        """Begin, or go on from the `last` descent on these windows, with other rows or noise."""
        self.objective = objective
        self.estimate = estimate
        self.variants = objective.problem.variants
        self.reduced: Reduced | None = last.reduced if last else None
        self.damping: float = last.damping if last else 1.0
        self._sized_for: Floats | None = None  # the variances under which `reduced` was found

    def linearise(self, is_central: bool = False) -> Linearisation:
        """Find the slopes at the estimate, and drop for good the windows that have none."""
        response = np.zeros((*self.estimate.states.shape, len(self.estimate.coordinates)))
        if self.reduced is not None:
            response = self.reduced.response
        nudges = self._choose_nudges()
        slopes = Linearisation(self.objective, self.estimate, nudges, response, is_central)
        # A large change is erratic only if the nudges were sized for these windows and this noise.
        variances = self.objective.noise.variances
        is_settled = self._sized_for is not None and (self._sized_for < 3 * variances).all()
        kept = ~slopes.find_erratic()
        if is_settled and not kept.all() and kept.sum() >= _FEWEST_WINDOWS:
            self.objective = self.objective.take(kept)
            self.estimate = self.estimate.take(kept)
            slopes = Linearisation(
                self.objective, self.estimate, nudges, response[kept], is_central
            )
        self.reduced = slopes.reduce(self.estimate)
        self._sized_for = variances
        return slopes

    def measure_noise(self) -> None:
        """Weigh the sensors and the windows anew, by their present errors."""
        problem, windows = self.objective.problem, self.objective.windows
        noise = measure_noise(problem, windows, self.estimate.errors)
        self.objective = Objective(problem, windows, noise, self.objective.prior)

    def step(self) -> float:
        """Take one step, and return what it gained."""
        slopes = self.linearise()
        before = self.objective.cost(self.estimate)
        self.damping = min(self.damping, _MOST_DAMPING)
        for _ in range(_TRIES):
            trial = self._follow(slopes, self.estimate, self.damping)
            # A second step with the same slopes brings it back into a valley that curves.
            trial = self._follow(slopes, trial, 10 * self.damping + 10)
            if (gain := before - self.objective.cost(trial)) > 0:
                self.estimate = trial
                self.damping /= 5
                return gain
            self.damping = max(20 * self.damping, 1)
        self.estimate = slopes.improve_states(self.estimate)
        return before - self.objective.cost(self.estimate)

    def _follow(self, slopes: Linearisation, estimate: Estimate, damping: float) -> Estimate:
        coordinates = estimate.coordinates
        reduced = slopes.reduce(estimate, damping)
        hessian = reduced.hessians.sum(axis=0)
        gradient = reduced.gradients.sum(axis=0)
        curvatures, axes = np.linalg.eigh(hessian)
        room = self.variants.low - coordinates, self.variants.high - coordinates
        while True:
            roots = np.sqrt(curvatures.clip(0) + 1 + damping)
            target = -((gradient + coordinates) @ axes) / roots
            step = scipy.optimize.lsq_linear((axes * roots).T, target, room, method="bvls").x
            if np.abs(step).max() <= _LONGEST_STEP:
                break
            damping = 3 * damping + 1
        states = estimate.states + reduced.correction + reduced.response @ step
        moved = (coordinates + step).clip(self.variants.low, self.variants.high)
        # Where a joint sticks and slips, a window's own step may lead far astray.
        states = np.stack([states, states - reduced.private], axis=1)
        return self.objective.choose_states(moved, states, self.objective.errors_at(moved, states))

    def _choose_nudges(self) -> Floats:
        """Return [coordinate, nudge], with no nudge that passes a bound."""
        coordinates = self.estimate.coordinates
        below = coordinates - self.variants.low
        above = self.variants.high - coordinates
        inwards = np.diag(np.where(above < below, -1.0, 1.0))
        if self.reduced is None:
            return np.asarray(_FIRST_NUDGE * inwards)
        rooms = np.minimum(below, above)
        is_free = rooms > _FIRST_NUDGE  # to move either way
        reaches = np.where(is_free, rooms.clip(max=_LONGEST_NUDGE), _LONGEST_NUDGE)
        hessian = self.reduced.hessians.sum(axis=0) / (_CLEAR_CHANGE**2 * self.objective.readings)
        # Every nudge gets a length of 1 in this metric, in which each coordinate reaches 1.
        curvatures, axes = np.linalg.eigh(hessian * np.outer(reaches, reaches))
        metric = axes * (1 + curvatures.clip(0, _SHORTEST_NUDGE**-2)) @ axes.T
        nudges = inwards
        free = np.ix_(is_free, is_free)
        nudges[is_free] = -np.linalg.solve(metric[free], metric[is_free] @ inwards)
        nudges[free] = np.linalg.eigh(metric[free])[1]
        return np.asarray(reaches[:, None] * nudges / np.sqrt(np.diag(nudges.T @ metric @ nudges)))
