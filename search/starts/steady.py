"""The linear equations of a steady state, and how their solution follows the commands."""

from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.systems import Linear
from gpcompile.search.starts.errors import Errors
from gpcompile.search.starts.goals import angles_of
from gpcompile.search.starts.problem import Problem

# Of a command's deviation, to see how the operating point follows it. A plateau's edge is found
# less exactly than a loss, and needs the second.
_NUDGES = 1e-6, 1e-3
_NEGLIGIBLE = 0.01  # m or rad in a whole episode

Equations = tuple[Floats, Floats]  # a matrix, and the right sides as columns


class Shifts(NamedTuple):
    """How the operating point moves for a typical change of each command, one to a row."""

    states: Floats
    actions: Floats
    readings: Floats
    direct: Floats  # the part of the readings' change that shows even if the robot stays put


class SteadyState:
    """The linear equations of a steady state near one guess, in order of their importance.

    1. Nothing accelerates.
    2. The goals' errors are 0.
    3. Only positions that neither the physics nor the task reads, such as a wheel's, keep moving.
    4. Positions that no action can change, such as how far a wheel has slipped, are as at first.
    5. All else is as near as can be to the preferred state.

    Time is counted in episodes, so that one threshold can tell what is negligible.
    """

    def __init__(
        self, problem: Problem, state: Floats, trim: Floats, errors: Errors, is_watched: Any
    ) -> None:
        """Set up the solver. `is_watched` marks the positions that some aim reads."""
        self.problem = problem
        self.state = state
        self.trim = trim
        self.errors = errors
        self.plant = plant = problem.plant
        nv = plant.model.nv
        size = plant.size
        self.half_ranges = np.diff(problem.action_ranges, axis=0)[0] / 2
        self.linear = plant.linearise(state, trim)
        self.cyclic = _find_cyclic(problem, state, trim, self.linear)
        # A faceted wheel's small bumps would forbid it to roll.
        self.linear.A[nv : 2 * nv, self.cyclic] = 0
        self.felt_angles = np.pad(angles_of(plant.model), (0, size - nv)) & ~self.cyclic
        self.drift = plant.difference(state, plant.step(state, trim))
        self.errors_by_change = np.pad(errors.rows, ((0, 0), (0, size - 2 * nv)))
        self.scales = np.r_[_find_state_scales(problem, self.linear), self.half_ranges]
        self.per_episode = problem.seconds / plant.period / self.scales[:size]
        A, B = self.linear[:2]
        self.motion = self.per_episode[:, None] * np.hstack([A - np.eye(size), B]) * self.scales
        self.resting = np.flatnonzero(~self.cyclic[:nv] | is_watched)

    def step(self, start: Floats, preferred: Floats | None) -> tuple[Floats, Floats]:
        """Return Newton's step for the state and for the trim."""
        plant = self.plant
        size = self.plant.size
        away = plant.difference(self.errors.state, self.state)
        errors = self.errors.values(plant) + self.errors_by_change @ away
        wishes = np.zeros(len(self.scales))
        if preferred is not None:
            wishes[:size] = plant.difference(self.state, preferred) / self.scales[:size]
        to_start = plant.difference(self.state, start)[: plant.model.nv]
        sides = -self.per_episode * self.drift, -errors, to_start, wishes
        change = self._solve(*(x[:, None] for x in sides))[0]
        return change[:size], change[size:]

    def can_stop(self, change: Floats, more: Floats) -> bool:
        """Tell whether a step would end most of the acceleration, as none does in a free fall."""
        speeds = slice(self.plant.model.nv, 2 * self.plant.model.nv)
        step = np.r_[change, more] / self.scales
        before = (self.per_episode * self.drift)[speeds]
        after = before + self.motion[speeds] @ step
        return bool(np.linalg.norm(after) < 0.5 * np.linalg.norm(before) + 1)

    def follow_commands(self) -> Shifts:
        size = self.plant.size
        errors = []
        direct = []
        for before, after, weight in self._nudge_commands():
            errors.append(weight * (self.errors.values(after) - self.errors.values(before)))
            readings = [x.read(self.state).observations for x in (after, before)]
            direct.append(weight * np.subtract(*readings))
        count = len(errors)
        zeros = np.zeros((len(self.scales), count))
        sides = -np.reshape(errors, (count, len(self.errors.rows))).T
        changes = self._solve(zeros[:size], sides, zeros[: self.plant.model.nv], zeros)
        seen = np.reshape(direct, (count, len(self.linear.C)))
        states = changes[:, :size]
        return Shifts(states, changes[:, size:], states @ self.linear.C.T + seen, seen)

    def _nudge_commands(self) -> list[tuple[Any, Any, float]]:
        """Return pairs of plants that differ a little in a command or in the time, with weights."""
        problem = self.problem
        plant = self.plant
        share = _NUDGES[any(x.edge for x in self.errors.probes)]
        nudges = share * np.diag(problem.command_deviations)
        nudges = nudges[nudges.any(axis=1)]

        def readings(commands: Floats, time: float) -> Floats:
            return plant.under(commands, time).read(self.state).observations

        # An amplitude shows differently at each time. Those count at which this point still holds.
        usual = readings(plant.commands, plant.time)
        scale = np.abs(readings(plant.commands + problem.command_deviations, plant.time) - usual)
        times = [
            time
            for time in problem.times
            if (np.abs(readings(plant.commands, time) - usual) <= 1e-3 * scale + 1e-6).all()
        ] or [plant.time]
        pairs = [
            (plant.under(plant.commands, time), plant.under(plant.commands + nudge, time))
            for time in times
            for nudge in nudges
        ]
        found = [(*pair, 1 / (share * np.sqrt(len(times)))) for pair in pairs]
        if problem.times:
            later = plant.under(plant.commands, plant.time + share * problem.seconds / 20)
            found.append((plant, later, 1 / share))
        return found

    def _solve(self, drifts: Floats, errors: Floats, to_start: Floats, wishes: Floats) -> Floats:
        """Return a change of the state and the trim for each column of the right sides."""
        nv = self.plant.model.nv
        goals = np.pad(self.errors_by_change, ((0, 0), (0, len(self.trim)))) * self.scales
        norms = np.linalg.norm(goals, axis=1, keepdims=True)
        left, singular, _ = np.linalg.svd(self.motion)
        conserved = left[:nv, singular < _NEGLIGIBLE].T
        # To save effort is no reason to leave the preferred pose.
        weights = np.where(np.arange(len(self.scales)) < 2 * nv, 1, 0.01)[:, None]
        equations = [
            (self.motion[nv:], drifts[nv:]),
            (goals / norms, errors / norms),
            (self.motion[self.resting], drifts[self.resting]),
            (np.pad(conserved, ((0, 0), (0, len(self.scales) - nv))), conserved @ to_start),
            (np.diag(weights[:, 0]), weights * wishes),
        ]
        thresholds = _NEGLIGIBLE, 1e-4, 1e-3, 1e-2, 0
        return np.asarray(_solve_in_order(equations, thresholds).T * self.scales)

    def is_steady(self, shifts: Shifts) -> bool:
        plant = self.plant
        nv = self.plant.model.nv
        low, high = self.problem.action_ranges
        beyond = np.maximum(low - self.trim, self.trim - high) / self.half_ranges
        speeds = slice(nv, 2 * nv)
        if beyond.max() > 0.05 or np.abs(self.drift[speeds]).max() > 0.01 * plant.period:
            return False
        # A joint that must keep moving under a load on the ground belongs to a leg.
        moves = np.vstack([self.drift[:nv] / plant.period, shifts.states[:, speeds]])
        travel = np.abs(moves[:, ~self.cyclic[:nv]]).max(initial=0) * self.problem.seconds
        return not (plant.pose(self.state).ncon and travel > 1)


def _find_cyclic(problem: Problem, state: Floats, trim: Floats, linear: Linear) -> Any:
    """Mark the positions on which the dynamics do not depend.

    A pull that is too weak for the plant to notice still moves a slow process in an episode.
    """
    plant = problem.plant
    nv = problem.plant.model.nv
    travel = np.abs(linear.A[nv : 2 * nv]).max(axis=0) * problem.seconds**2 / plant.period
    found = plant.cyclic(state, trim)
    return found if plant.pose(state).ncon else found & (travel < 1)


def _find_state_scales(problem: Problem, linear: Linear) -> Floats:
    """Return a unit for each coordinate. That of a lag or a filter follows from what feeds it."""
    nv = problem.plant.model.nv
    size = problem.plant.size
    known = np.r_[np.ones(nv), np.full(nv, 1 / problem.seconds)]
    half_ranges = np.diff(problem.action_ranges, axis=0)[0] / 2
    inner = linear.A[2 * nv :, 2 * nv :]
    feeds = np.hstack([linear.A[2 * nv :, : 2 * nv] * known, linear.B[2 * nv :] * half_ranges])
    leak = 1 + problem.plant.period / problem.seconds
    settled = np.abs(np.linalg.solve(leak * np.eye(size - 2 * nv) - inner, feeds)).max(axis=1)
    return np.asarray(np.r_[known, np.where(settled > 1e-9, settled, 1)])


def _solve_in_order(equations: list[Equations], thresholds: tuple[float, ...]) -> Floats:
    """Solve each set by least squares, with only the freedom that the earlier ones leave."""
    free = np.eye(equations[0][0].shape[1])
    solution = np.zeros((len(free), equations[0][1].shape[1]))
    for (matrix, sides), threshold in zip(equations, thresholds, strict=True):
        left, singular, right = np.linalg.svd(matrix @ free)
        rank = int((singular > threshold).sum())
        inverse = free @ right[:rank].T / singular[:rank] @ left[:, :rank].T
        solution += inverse @ (sides - matrix @ solution)
        free = free @ right[rank:].T
    return solution
