"""Gauss-Newton steps for the parameters and every window's state together.

A window's state touches only that window's errors, so it is eliminated there, and the system that
remains has the size of the parameters. The loss is Cauchy's, by iteratively reweighted squares.

Slopes are finite differences in float32. One nudge for each parameter would drown the weakly
determined combinations in rounding and in curvature. So the nudges follow the axes of the last
Hessian, each as long as it takes to change the errors clearly, and the states follow along as they
did last time. A nudged replay then stays near the log, even if the plant is unstable.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.shooting.rig import Singles
from gpcompile.search.fitting.problem import Problem, StatePrior
from gpcompile.search.fitting.spreads import measure_white_noise
from gpcompile.search.fitting.windows import Windows

_OUTLYING = 5.0  # standard deviations at which a reading has half of its weight
_STRAYING = 2.0  # times the variance of white noise, beyond which a whole window counts less
_LEAST_NOISE = 5e-4  # of a signal's standard deviation, which float32 still resolves
_STATE_NUDGE = 3e-4  # of its scale
_FARTHEST_FOLLOWING = 0.03  # of its scale
_CLEAR_CHANGE = 0.3  # of the noise: what a nudge should change the errors by
_FIRST_NUDGE, _LONGEST_NUDGE = 0.01, 0.1  # in coordinates
_SHORTEST_NUDGE = 3e-3  # of the longest
_LONGEST_STEP = 1.5
_LENGTHS = np.array([0, 0.3, 1])  # of a step in the states, among which each window chooses
_TRIES, _MOST_DAMPING = 4, 1e4  # the latter at a step's first try
_ERRATIC = 50  # times the squared change that a nudge should make in all windows together
_FEWEST_WINDOWS = 8


class Noise(NamedTuple):
    """How large each sensor's errors are, and how many rows count as one independent reading."""

    deviations: Floats
    durations: Floats
    outlying: float = _OUTLYING
    trust: Any = 1.0  # a factor on each window's weight, as [window, 1]


class Estimate(NamedTuple):
    coordinates: Floats
    states: Floats  # [window, state]
    errors: Singles  # [window, sensor, row]

    def take(self, which: Any) -> "Estimate":
        return Estimate(self.coordinates, self.states[which], self.errors[which])


class Reduced(NamedTuple):
    """The least squares that remain for the coordinates once the states have been eliminated."""

    hessians: Floats  # [window, coordinate, coordinate], without the coordinates' prior
    gradients: Floats  # [window, coordinate]
    response: Floats  # [window, state, coordinate]: how the best state moves with them
    correction: Floats  # [window, state]: the step to the best state, if they stay
    private: Floats  # the part of that step which does not follow from the stretch's offsets
    cost: float  # after the step


def measure_noise(problem: Problem, windows: Windows, errors: Singles) -> Noise:
    """Estimate each sensor's noise from errors, of which some may be outliers."""
    counted = problem.find_counted(windows)
    counts = counted.sum(axis=(0, 2)).clip(1)
    least = _LEAST_NOISE * problem.spreads.signals
    sizes = np.abs(errors)
    deviations = np.array(
        [np.median(sizes[:, k][x]) if x.any() else 0 for k, x in enumerate(counted.swapaxes(0, 1))]
    )
    for _ in range(4):
        limits = np.float32(_OUTLYING * np.maximum(deviations, least))[:, None]
        clipped = errors.clip(-limits, limits)
        deviations = np.sqrt(np.square(clipped).sum(axis=(0, 2), dtype=float) / counts)
    # The sum of n independent errors has n times their variance. Correlated ones give more.
    durations, sums = np.ones(len(counts)), clipped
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
    return np.asarray(limit / np.maximum(strays, limit))[:, None] ** 2


class Objective:
    """Twice the negative log of the posterior, for one set of windows and one estimate of noise."""

    def __init__(self, problem: Problem, windows: Windows, noise: Noise, prior: StatePrior) -> None:
        self.problem, self.windows, self.noise, self.prior = problem, windows, noise, prior
        self._outlying = np.float32(noise.outlying * noise.deviations)[:, None]

    @property
    def clear_change(self) -> float:
        """The sum of weighted squares by which a nudge should change the errors."""
        readings = self.windows.size * self.windows.rows * (1 / self.noise.durations).sum()
        return float(_CLEAR_CHANGE**2 * readings)

    def take(self, which: Any) -> "Objective":
        trust = np.broadcast_to(self.noise.trust, (self.windows.size, 1))[which]
        prior = StatePrior(*(x[which] for x in self.prior))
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
        return np.asarray(
            losses @ (self.noise.outlying**2 / self.noise.durations) * self.noise.trust + of_states
        )

    def choose_states(self, coordinates: Floats, states: Floats, errors: Singles) -> Estimate:
        """Keep the best of each window's candidates."""
        best = np.arange(len(states)), self.window_costs(errors, states).argmin(axis=1)
        return Estimate(coordinates, states[best], errors[best])

    def cost(self, estimate: Estimate) -> float:
        costs = self.window_costs(estimate.errors[:, None], estimate.states[:, None])
        return float(costs.sum() + estimate.coordinates @ estimate.coordinates)

    def root_weights(self, errors: Singles) -> Singles:
        variances = np.float32(self.noise.deviations**2 * self.noise.durations / self.noise.trust)[
            ..., None
        ]
        return np.asarray(1 / np.sqrt(variances * (1 + np.square(errors / self._outlying))))


class Linearisation:
    """The slopes of the errors around an estimate, along the states and along some `nudges`."""

    def __init__(
        self,
        objective: Objective,
        estimate: Estimate,
        nudges: Floats,
        response: Floats,
        is_central: bool = False,
    ) -> None:
        """`nudges` is [coordinate, nudge], and the states move with them by `response`."""
        self.objective, self.nudges = objective, nudges
        problem, (count, size) = objective.problem, estimate.states.shape
        state_nudges = np.tile(np.diag(_STATE_NUDGE * problem.scales), (count, 1, 1))
        following = response @ nudges
        physical = following[:, : problem.physical]  # where a window is erratic, so is its response
        reaches = np.abs(physical / problem.scales[: problem.physical, None]).max(axis=1)
        physical *= reaches[:, None] < _FARTHEST_FOLLOWING
        self._moves = np.concatenate([state_nudges, following], axis=2)
        coordinates = estimate.coordinates + np.vstack([np.zeros((size, len(nudges))), nudges.T])
        states = estimate.states[:, None] + self._moves.swapaxes(1, 2)
        errors = objective.errors_at(coordinates, states)
        self._weights = objective.root_weights(estimate.errors)[:, None]
        errors -= estimate.errors[:, None]
        if is_central:  # which a combination needs to show that it has no effect at all
            opposite = 2 * estimate.coordinates - coordinates
            within = opposite.clip(problem.variants.low, problem.variants.high)
            lanes = np.flatnonzero(np.isclose(opposite, within, rtol=0, atol=1e-9).all(axis=1))
            states = estimate.states[:, None] - self._moves.swapaxes(1, 2)[:, lanes]
            backward = estimate.errors[:, None] - objective.errors_at(within[lanes], states)
            errors[:, lanes] = (errors[:, lanes] + backward) / 2
        errors *= self._weights
        self._slopes = errors.reshape(count, len(coordinates), -1)
        self._prior_slopes = (objective.prior.roots @ self._moves).swapaxes(1, 2)
        self._gram = self._prior_slopes @ self._prior_slopes.swapaxes(1, 2)
        for gram, slopes in zip(self._gram, self._slopes, strict=True):
            gram += (precise := slopes.astype(float)) @ precise.T

    def find_erratic(self) -> Any:
        """Tell which windows a nudge sends far astray, as when it breaks a stuck joint loose."""
        changes = np.diagonal(self._gram, axis1=1, axis2=2)[:, -self.nudges.shape[1] :]
        most = np.sort(changes, axis=0)[: len(changes) * 9 // 10].sum(axis=0)
        return (changes > _ERRATIC * np.maximum(most, self.objective.clear_change)).any(axis=1)

    def reduce(self, estimate: Estimate, damping: float = 0) -> Reduced:
        """Eliminate the states, for the errors of this estimate or of one near it.

        The `damping` holds back the stretches' offsets, as it does the coordinates.
        """
        problem, windows = self.objective.problem, self.objective.windows
        gram = self._gram_with(estimate)
        offsets = np.arange(problem.physical, len(problem.scales))
        gram[:, offsets, offsets] += damping * self._prior_slopes[:, offsets, offsets] ** 2
        of_windows = _eliminate(gram, problem.physical, np.arange(windows.size))
        gram = of_windows.swapaxes(1, 2) @ gram @ of_windows
        of_stretches = _eliminate(gram, len(problem.drifts), windows.stretches)
        per_coordinate = scipy.linalg.block_diag(np.linalg.inv(self.nudges), 1)
        of_stretches = of_stretches @ per_coordinate
        gram = of_stretches.swapaxes(1, 2) @ gram @ of_stretches
        moves = self._moves @ (of_windows @ of_stretches)[:, :-1]
        hessians, gradients, cost = gram[:, :-1, :-1], gram[:, :-1, -1], gram[:, -1, -1].sum()
        private = (self._moves @ of_windows[:, :-1, -1:])[..., 0]
        return Reduced(hessians, gradients, moves[..., :-1], moves[..., -1], private, float(cost))

    def improve_states(self, estimate: Estimate) -> Estimate:
        """Take one step in each window's own state, or none where that is better."""
        size = self.objective.problem.physical
        gram = self._gram_with(estimate)
        step = -self._moves[..., :size] @ np.linalg.solve(
            gram[:, :size, :size], gram[:, :size, -1:]
        )
        states = estimate.states[:, None] + _LENGTHS[:, None] * step.swapaxes(1, 2)
        moved = self.objective.errors_at(estimate.coordinates, states[:, 1:])
        errors = np.concatenate([estimate.errors[:, None], moved], axis=1)
        return self.objective.choose_states(estimate.coordinates, states, errors)

    def _gram_with(self, estimate: Estimate) -> Floats:
        """Return each window's products of the slopes, with the errors as a last column."""
        count = len(estimate.states)
        errors = (estimate.errors[:, None] * self._weights).reshape(count, -1, 1)
        of_prior = self.objective.prior.errors(estimate.states[:, None]).swapaxes(1, 2)
        gram = np.pad(self._gram, [(0, 0), (0, 1), (0, 1)])
        gram[:, -1, :-1] = gram[:, :-1, -1] = (
            self._slopes @ errors + self._prior_slopes @ of_prior
        )[..., 0]
        gram[:, -1, -1] = np.square(errors).sum(axis=(1, 2)) + np.square(of_prior).sum(axis=(1, 2))
        return gram


def _eliminate(gram: Floats, size: int, groups: Any) -> Floats:
    """Return the matrices that extend the other unknowns by the best first `size` of them.

    Windows of one group share those unknowns.
    """
    labels, which = np.unique(groups, return_inverse=True)
    sums = np.zeros((len(labels), size, gram.shape[2]))
    np.add.at(sums, which, gram[:, :size])
    best = -np.linalg.solve(sums[..., :size], sums[..., size:])[which]
    others = np.tile(np.eye(gram.shape[2] - size), (len(gram), 1, 1))
    return np.concatenate([best, others], axis=1)


def fit_states(objective: Objective, coordinates: Floats, states: Floats, steps: int) -> Estimate:
    """Improve the windows' states for a model that stays as it is."""
    estimate = objective.estimate_at(coordinates, states)
    for _ in range(steps):
        no_nudges = np.zeros((len(coordinates), 0))
        still = np.zeros((*states.shape, len(coordinates)))
        before = objective.cost(estimate)
        estimate = Linearisation(objective, estimate, no_nudges, still).improve_states(estimate)
        if objective.cost(estimate) > 0.995 * before:
            break
    return estimate


class Descent:
    """Levenberg and Marquardt's method, with what it has learnt of the problem so far."""

    def __init__(self, objective: Objective, estimate: Estimate, last: "Descent | None") -> None:
        """`last` is a descent on the same windows, perhaps for fewer rows or other noise."""
        self.objective, self.estimate = objective, estimate
        self.variants = objective.problem.variants
        self.reduced: Reduced | None = last.reduced if last else None
        self.damping: float = last.damping if last else 1.0
        self._has_measured = False  # the slopes for windows of this length, to size the nudges by

    def linearise(self, is_central: bool = False) -> Linearisation:
        """Find the slopes at the estimate, and drop for good the windows that have none."""
        response = np.zeros((*self.estimate.states.shape, len(self.estimate.coordinates)))
        if self.reduced is not None:
            response = self.reduced.response
        nudges = self._choose_nudges()
        slopes = Linearisation(self.objective, self.estimate, nudges, response, is_central)
        kept = ~slopes.find_erratic()
        if self._has_measured and not kept.all() and kept.sum() >= _FEWEST_WINDOWS:
            self.objective, self.estimate = self.objective.take(kept), self.estimate.take(kept)
            slopes = Linearisation(
                self.objective, self.estimate, nudges, response[kept], is_central
            )
        self.reduced, self._has_measured = slopes.reduce(self.estimate), True
        return slopes

    def measure_noise(self) -> None:
        """Weigh the sensors and the windows anew, by their present errors."""
        problem, windows = self.objective.problem, self.objective.windows
        noise = measure_noise(problem, windows, self.estimate.errors)
        self.objective = Objective(problem, windows, noise, self.objective.prior)

    def white_noise(self) -> Floats:
        """Return the part of each sensor's errors that changes from one reading to the next."""
        problem, errors = self.objective.problem, self.estimate.errors
        counted = problem.find_counted(self.objective.windows)
        found = [
            measure_white_noise(
                [x[kept] for x, kept in zip(errors[:, k], counted[:, k], strict=True)]
            )
            for k in range(errors.shape[1])
        ]
        return np.asarray(np.minimum(found, problem.spreads.noises))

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
                self.estimate, self.damping = trial, self.damping / 5
                return gain
            self.damping = max(20 * self.damping, 1)
        self.estimate = slopes.improve_states(self.estimate)
        return before - self.objective.cost(self.estimate)

    def _follow(self, slopes: Linearisation, estimate: Estimate, damping: float) -> Estimate:
        coordinates, reduced = estimate.coordinates, slopes.reduce(estimate, damping)
        hessian, gradient = reduced.hessians.sum(axis=0), reduced.gradients.sum(axis=0)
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
        below, above = coordinates - self.variants.low, self.variants.high - coordinates
        inwards = np.diag(np.where(above < below, -1.0, 1.0))
        if self.reduced is None:
            return _FIRST_NUDGE * inwards
        rooms = np.minimum(below, above)
        is_free = rooms > _FIRST_NUDGE  # to move either way
        reaches = np.where(is_free, rooms.clip(max=_LONGEST_NUDGE), _LONGEST_NUDGE)
        hessian = self.reduced.hessians.sum(axis=0) / self.objective.clear_change
        # Every nudge gets a length of 1 in this metric, in which each coordinate reaches 1.
        curvatures, axes = np.linalg.eigh(hessian * np.outer(reaches, reaches))
        metric = axes * (1 + curvatures.clip(0, _SHORTEST_NUDGE**-2)) @ axes.T
        nudges, free = inwards, np.ix_(is_free, is_free)
        nudges[is_free] = -np.linalg.solve(metric[free], metric[is_free] @ inwards)
        nudges[free] = np.linalg.eigh(metric[free])[1]
        return np.asarray(reaches[:, None] * nudges / np.sqrt(np.diag(nudges.T @ metric @ nudges)))
