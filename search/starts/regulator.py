"""A linear-quadratic regulator on the whole state, with weights that are taken from the task.

The weights follow Bryson's rule: each coordinate and action counts in units of its tolerance.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.goals import DISTANCES, crossings, room_to_move
from gpcompile.search.starts.operating import OperatingPoint
from gpcompile.search.starts.problem import Problem

_LINEAR_ANGLE = 0.5  # rad, within which a linear model is trusted
_USUAL_DEVIATION = 0.1  # rad, m, rad/s or m/s, where episodes start right at the goal
_SETTLED = 0.01  # of the first error
_LAGS_TO_RESPOND = 6  # keeps the phase that the delay takes at the crossover near 20 degrees


class Regulator(NamedTuple):
    Q: Floats  # the diagonal
    goal_weights: Floats  # the part of it that comes from the goals
    bounds: Floats  # how far each coordinate may go
    efforts: Floats  # how much of each mode counts as much as one tolerance
    headroom: Floats  # of each action, from its trim to its nearer bound
    gains: Floats  # the action is gains @ change
    closed: Floats  # the closed loop's matrix
    discount: float  # on each period's change, so that what no action can move has a finite cost
    starts: Floats  # rows of changes whose outer products add up to the starts' covariance
    upsets: Floats  # those, and a load and a kick on each mode
    crossover: float  # rad/s, of the fastest mode

    @property
    def actions_at_start(self) -> Floats:
        """Return the first actions after the starts, as shares of their room."""
        return self.starts @ self.gains.T / self.headroom

    def settle(self, inputs: Floats) -> Floats:
        """Return the steady change for each column of constant inputs to the state."""
        return np.asarray(
            np.linalg.solve(np.eye(len(self.closed)) - self.discount * self.closed, inputs)
        )

    def visited(self) -> Floats:
        """Return as columns the changes that the upsets pass through."""
        return np.hstack(self._decay(self.upsets.T)[:-1])

    def sizes(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return how large each linear function gets after the upsets, and what stays of it."""
        found = np.linalg.norm(rows @ np.array(self._decay(self.upsets.T)), axis=2)
        return found.max(axis=0), found[-1]

    def strain(self, change: Floats) -> float:
        """Return the largest share of a bound or of an action's room that the way back takes."""
        changes = np.hstack(self._decay(change[:, None])).T
        shares = np.abs(changes / self.bounds), np.abs(changes @ self.gains.T / self.headroom)
        return float(max(x.max() for x in shares))

    def _decay(self, changes: Floats) -> list[Floats]:
        """Return these columns after 0, 1, 3, 7, .. periods, up to a few episodes."""
        found = [changes]
        jump = self.closed
        for _ in range(round(1 / (1 - self.discount)).bit_length() - 1):
            found.append(jump @ found[-1])
            jump = jump @ jump
        return found


def solve_lqr(A: Floats, B: Floats, Q: Floats, R: Floats) -> tuple[Floats, Floats]:
    """Return the gains, and the matrix of the cost to go. Q and R are diagonals."""
    scaled = B / np.sqrt(R)
    unit = np.eye(len(R))
    P = scipy.linalg.solve_discrete_are(A, scaled, np.diag(Q), unit)
    gains = -np.linalg.solve(unit + scaled.T @ P @ scaled, scaled.T @ P @ A)
    return gains / np.sqrt(R)[:, None], P


class Tuner:
    """Finds the task's tolerances once, and then regulators of any tightness."""

    def __init__(self, problem: Problem, point: OperatingPoint) -> None:
        self.problem = problem
        self.point = point
        self.headroom = _find_headroom(problem, point)
        self.starts = _find_typical_starts(problem, point)
        deviations = np.linalg.norm(self.starts, axis=0)
        self.tolerances = _find_goal_tolerances(point, deviations)
        self.bounds = _find_bounds(problem, point, self.headroom)
        # To tighten a speed's tolerance as well would only damp the way to the goal.
        self.is_off = deviations > 0.1 * self.tolerances
        self.is_off |= not self.is_off.any()

    def design(self, mixer: Floats, tightness: float, effort: float = 1) -> Regulator:
        """Design the LQR for the modes of a mixer.

        A `tightness` of 1 takes a typical start for one tolerance, and 3 takes it for three.
        `effort` is a factor on how much of each mode may be used.
        """
        problem = self.problem
        point = self.point
        period = self.problem.plant.period
        A = point.linear.A
        B = point.linear.B @ mixer
        goal_weights = (np.where(self.is_off, tightness, 1) / self.tolerances) ** 2
        Q = goal_weights + self.bounds**-2.0
        discount = float(np.exp(-period / (4 * problem.seconds)))
        room = 1 / np.linalg.norm(mixer.T / self.headroom, axis=1)
        slews = 1 / np.linalg.norm(mixer.T / np.asarray(problem.slew_limits), axis=1)
        efforts = effort * np.minimum(room, _find_useful_efforts(problem, A, B, Q))
        for _ in range(1 + np.isfinite(slews).any()):
            gains, P = solve_lqr(discount * A, discount * B, Q, efforts**-2.0)
            crossovers = np.maximum(np.diag(-gains @ B) / period, 1 / problem.seconds)
            used = efforts
            efforts = np.minimum(efforts, slews / crossovers)
        closed = A + B @ gains
        # Loads that are let go, and kicks that cost as much, excite what the starts leave at rest.
        loads = np.linalg.solve(np.eye(len(A)) - discount * closed, B * used / 3).T
        costs = [np.einsum("ki,ij,kj->k", x, P, x) for x in (loads, B.T)]
        kicks = np.sqrt(costs[0] / (costs[1] + 1e-300))[:, None] * B.T
        return Regulator(
            Q=Q,
            goal_weights=goal_weights,
            bounds=self.bounds,
            efforts=used,
            headroom=self.headroom,
            gains=mixer @ gains,
            closed=closed,
            discount=discount,
            starts=self.starts,
            upsets=np.vstack([self.starts, loads, kicks]),
            crossover=float(crossovers.max()),
        )

    def find_tightness(self, mixer: Floats) -> float:
        """Return the least tightness that brings the errors down in time, as far as any helps."""
        seconds = min(self.problem.deadline, self.problem.seconds / 2)
        periods = round(seconds / self.problem.plant.period)
        weights = self.is_off / self.tolerances

        def left_at_deadline(tightness: float) -> float:
            jump = np.linalg.matrix_power(self.design(mixer, tightness).closed, periods)
            return float(np.linalg.norm(self.starts @ jump.T * weights))

        enough = _SETTLED * np.linalg.norm(self.starts * weights)
        tightness = 1
        left = left_at_deadline(1)
        while left > enough and (less := left_at_deadline(2 * tightness)) < 0.7 * left:
            tightness = 2 * tightness
            left = less
        return tightness


def _find_headroom(problem: Problem, point: OperatingPoint) -> Floats:
    plant = problem.plant
    low, high = problem.action_ranges
    room = np.maximum(np.minimum(high - point.trim, point.trim - low), (high - low) / 8)
    # A requirement may bound an action more tightly than its range does.
    shares = np.linspace(1, 0.1, 10)
    states = np.tile(point.state, (len(room), len(shares), 1))
    states[..., plant.last_action] += shares[:, None] * np.diag(room)[:, None]
    losses = plant.losses(np.vstack([point.state, *states]))[:, ~problem.is_goal]
    allowed = ((losses[1:] < 0) | (losses[0] >= 0)).all(axis=1).reshape(len(room), -1)
    return np.asarray(room * np.maximum((allowed * shares).max(axis=1), shares[-1]))


def _find_typical_starts(problem: Problem, point: OperatingPoint) -> Floats:
    """Return the mean start, its spread in each coordinate, and a step of each command."""
    motion = np.arange(problem.plant.size) < 2 * problem.plant.model.nv
    departures = point.departures * motion
    # A swing-up hands over near the goal.
    mean = np.where(point.felt_angles & point.must_swing, 0, departures.mean(axis=0))
    spread = departures.std(axis=0)
    if point.must_swing:
        spread = np.where(point.felt_angles, np.minimum(spread + 0.1, _LINEAR_ANGLE / 2), spread)
    return np.vstack([mean, np.diag(spread)[spread > 1e-9], point.shifts.states])


def _find_goal_tolerances(point: OperatingPoint, deviations: Floats) -> Floats:
    """Return the distance along each axis that loses half as much as a typical start does."""
    count = len(point.rises)
    tolerances = np.full(len(deviations), np.inf)
    for rises in np.moveaxis(point.rises.mean(axis=1)[..., point.is_goal], -1, 0):
        most = rises.max(axis=1)
        level = _interpolate_rise(rises, 1.7 * deviations[:count]).max() / 2
        if level < 1e-6 * _interpolate_rise(rises, np.ones(count)).max():
            level = _interpolate_rise(rises, np.full(count, _USUAL_DEVIATION)).max() / 2
        found = crossings(rises, np.where(most > 0.02 * level, np.minimum(level, most / 2), 0))
        tolerances[:count] = np.minimum(tolerances[:count], found)
    tolerances = np.maximum(tolerances, 1.5 * deviations)
    is_capped = point.felt_angles & np.isfinite(tolerances)
    return np.asarray(np.where(is_capped, np.minimum(tolerances, 2 * _LINEAR_ANGLE), tolerances))


def _interpolate_rise(rises: Floats, distances: Floats) -> Floats:
    logs = np.log(np.maximum(rises, 1e-300))
    found = [
        np.interp(np.log(x), np.log(DISTANCES), y) for x, y in zip(distances, logs, strict=True)
    ]
    return np.where(distances > DISTANCES[0] / 4, np.exp(found), 0)


def _find_bounds(problem: Problem, point: OperatingPoint, headroom: Floats) -> Floats:
    """Return how far each coordinate may go: by the task, by its joint, or by the linear model."""
    plant = problem.plant
    nv = problem.plant.model.nv
    # An angle that is meant to keep turning, as a boat's heading may be, has nothing to stay near.
    spins = np.vstack([point.state[plant.qvel], point.shifts.states[:, nv : 2 * nv]])
    turns = np.pad(np.abs(spins).max(axis=0) * problem.seconds > 1, (0, plant.size - nv))
    bounds = np.where(point.felt_angles & ~turns, _LINEAR_ANGLE, np.inf)
    room = -plant.losses(point.state[None])[0, ~problem.is_goal]
    rises = np.moveaxis(point.rises[..., ~problem.is_goal], -1, 0)
    by_task = crossings(rises, room[:, None, None]).min(axis=(0, 2))
    by_joint = np.abs(room_to_move(plant, point.state)).min(axis=0)
    by_joint[(by_joint < 1e-3) | (by_joint >= DISTANCES[-1])] = np.inf
    bounds[: 2 * nv] = np.min([bounds[: 2 * nv], by_task, by_joint], axis=0)
    # A wheel may not spin up for ever, even if the task does not mind.
    held = _simulate_step(
        point.linear.A, point.linear.B * headroom, 1 + _count_delay_periods(problem)
    )[nv : 2 * nv]
    speeds = np.abs(held).max(axis=1) * problem.seconds / (4 * plant.period)
    is_wheel = point.cyclic[:nv] & (speeds > 1)
    bounds[nv : 2 * nv][is_wheel] = np.minimum(bounds[nv : 2 * nv], speeds)[is_wheel]
    return bounds


def _simulate_step(A: Floats, B: Floats, periods: int) -> Floats:
    """Return the change after so many periods of a step in each action, as [change, action]."""
    changes = np.zeros_like(B)
    for _ in range(periods):
        changes = A @ changes + B
    return changes


def _count_delay_periods(problem: Problem) -> int:
    plant = problem.plant
    return int(np.ceil(plant.delay_steps.max() / plant.substeps))


def _find_useful_efforts(problem: Problem, A: Floats, B: Floats, Q: Floats) -> Floats:
    """Return how much of each mode moves the robot one tolerance as fast as the delay allows."""
    plant = problem.plant
    lag = (
        1 + plant.delay_steps.max() / plant.substeps + np.max(plant.observation_lags) / plant.period
    )
    periods = round(_LAGS_TO_RESPOND * lag) + _count_delay_periods(problem)
    return 1 / np.sqrt(Q @ _simulate_step(A, B, periods) ** 2 + 1e-300)
