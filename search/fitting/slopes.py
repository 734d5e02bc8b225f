"""The errors as linear functions of the coordinates and of every window's state.

A window's state touches only that window's errors, so it is eliminated there, and the system that
remains has the size of the coordinates. Cauchy's loss enters as a weight on each error.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.fitting.objective import Estimate, Objective

_STATE_NUDGE = 3e-4  # of its scale
_FARTHEST_FOLLOWING = 0.03  # of its scale
_LENGTHS = np.array([0, 0.3, 1])  # of a step in the states, among which each window chooses
# A window is erratic if a nudge changes it by more than all of these.
_ASTRAY = 0.2  # standard deviations of the signals
_ASTRAY_IN_NOISE = 30
_ERRATIC = 50  # times the squares of nine in ten windows together


class Reduced(NamedTuple):
    """The least squares that remain for the coordinates once the states have been eliminated."""

    hessians: Floats  # [window, coordinate, coordinate], without the coordinates' prior
    gradients: Floats  # [window, coordinate]
    response: Floats  # [window, state, coordinate]: how the best state moves with them
    correction: Floats  # [window, state]: the step to the best state, if they stay
    private: Floats  # the part of that step which does not follow from the stretch's offsets
    cost: float  # after the step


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
        """Measure the slopes. `nudges` is [coordinate, nudge], and `response` moves the states."""
        self.objective = objective
        self.nudges = nudges
        problem = objective.problem
        count, size = estimate.states.shape
        state_nudges = np.tile(np.diag(_STATE_NUDGE * problem.scales), (count, 1, 1))
        following = response @ nudges
        physical = following[:, : problem.physical]  # where a window is erratic, so is its response
        distances = np.abs(physical / problem.scales[: problem.physical, None]).max(axis=1)
        physical *= distances[:, None] < _FARTHEST_FOLLOWING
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
        signals = self.objective.problem.spreads.signals
        noise = self.objective.noise
        far = np.maximum(_ASTRAY * signals, _ASTRAY_IN_NOISE * noise.deviations)
        astray = self.objective.windows.rows * (far**2 / noise.variances).mean()
        return (changes > np.maximum(_ERRATIC * most, astray)).any(axis=1)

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
        hessians = gram[:, :-1, :-1]
        gradients = gram[:, :-1, -1]
        cost = gram[:, -1, -1].sum()
        private = (self._moves @ of_windows[:, :-1, -1:])[..., 0]
        return Reduced(hessians, gradients, moves[..., :-1], moves[..., -1], private, float(cost))

    def improve_states(self, estimate: Estimate) -> Estimate:
        """Take one step in each window's own state, or none where that is better."""
        size = self.objective.problem.physical
        gram = self._gram_with(estimate)
        descent = np.linalg.solve(gram[:, :size, :size], gram[:, :size, -1:])
        step = -self._moves[..., :size] @ descent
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
        gradients = self._slopes @ errors + self._prior_slopes @ of_prior
        gram[:, -1, :-1] = gram[:, :-1, -1] = gradients[..., 0]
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
