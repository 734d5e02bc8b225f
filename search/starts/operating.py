"""The operating point: the rest or the steady motion that meets a task's goals best."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.plant import Plant
from gpcompile.runtime.linear.systems import Linear
from gpcompile.search.starts.errors import Errors, Probe, centre_plateaus, choose_probes
from gpcompile.search.starts.goals import (
    RUNAWAY,
    Objective,
    angles_of,
    find_best_state,
    scan,
)
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.steady import Shifts, SteadyState

_NEWTON_STEPS = 12
_LONGEST_TURN = 0.5  # rad, in one of Newton's steps
_FALLING_SECONDS = 0.5
_FAR = 1.0  # rad from the goal, where a linear model says nothing


class OperatingPoint(NamedTuple):
    state: Floats
    trim: Floats
    readings: Floats
    linear: Linear
    cyclic: Any  # the positions on which the physics does not depend, as a mask over a change
    felt_angles: Any  # the angles on which it does
    drift: Floats  # the change in one period, which is not 0 in a steady motion
    errors: Floats  # [error, change]: what the goals measure
    shifts: Shifts
    departures: Floats  # the change from this state to each of the problem's starts
    is_goal: Any  # for each aim
    rises: Floats  # of the aims' losses, as `scan` gives them
    is_far: bool  # whether episodes start at angles where the linear model does not hold
    must_swing: bool  # whether, moreover, the robot cannot creep from there to the goal


def find_operating_point(problem: Problem) -> OperatingPoint | None:
    """Return None if the goals need a gait, more force than there is, or no steady state at all."""
    plant = problem.plant
    points = (_solve_from(problem, start) for start in _list_first_guesses(plant))
    return next(filter(None, points), None)


def _list_first_guesses(plant: Plant) -> Iterator[Floats]:
    """Yield the start, and then where a robot that is dropped from there stands or first lands."""
    yield plant.start
    state = plant.start
    rest = plant.start[plant.last_action]
    landed = []
    if plant.model.geom_contype.any() or plant.model.npair:
        for _ in range(round(_FALLING_SECONDS / plant.period)):
            state = plant.advance(state, rest)
            landed += [state] * bool(plant.data.ncon)
    for state in landed[-1:] + landed[:1]:
        turns = plant.difference(plant.start, state)[: plant.model.nv] * angles_of(plant.model)
        if np.abs(turns).max() < _LONGEST_TURN:
            yield plant.state_at(state[plant.qpos])


def _solve_from(problem: Problem, start: Floats) -> OperatingPoint | None:
    plant = problem.plant
    is_goal = problem.is_goal
    found = find_best_state(plant, start, is_goal)
    if found is None:  # then the middle of the bounds is the goal, or else any rest will do
        is_goal = np.arange(len(is_goal)) != 1
        found = find_best_state(plant, start, is_goal)
    objective, best = found or (Objective(plant, 0.0 * is_goal), start)
    if np.abs(plant.difference(start, best)).max() > RUNAWAY:
        return None
    # The best state's speeds may have a wheel slide, where its linear model would mislead.
    state = start.copy()
    trim = start[plant.last_action]
    state[plant.qpos] = best[plant.qpos]
    # The probes are chosen again where the robot can stay, unless that is where they were chosen.
    for _ in range(2):
        rises = scan(plant, best)
        probes = choose_probes(plant, best, rises, objective.weights)
        if any(x.edge for x in probes):
            best, probes = centre_plateaus(plant, best, probes)
            rises = scan(plant, best)
        is_watched = (np.abs(rises[: plant.model.nv]) > 1e-9).any(axis=(1, 2, 3))
        solver = _settle(problem, objective, probes, is_watched, start, best, state, trim)
        if solver is None:
            return None
        if np.abs(plant.difference(best, solver.errors.state)[: 2 * plant.model.nv]).max() < 1e-3:
            break
        best = solver.errors.state
        state = solver.state
        trim = solver.trim
    assert solver is not None
    shifts = solver.follow_commands()
    if not solver.is_steady(shifts):
        return None
    state = solver.state
    trim = solver.trim
    departures = np.array([plant.difference(state, x) for x in problem.starts])
    turns = np.abs(departures * solver.felt_angles).max(axis=1)
    is_far = bool(np.quantile(turns, 0.75) > _FAR)
    halfway = (plant.move(state, x / 2) for x in departures[turns.argsort()[-4:]])
    return OperatingPoint(
        state=state,
        trim=trim,
        readings=plant.read(state).observations,
        linear=solver.linear,
        cyclic=solver.cyclic,
        felt_angles=solver.felt_angles,
        drift=solver.drift,
        errors=solver.errors_by_change,
        shifts=shifts,
        departures=departures,
        is_goal=objective.weights > 0,
        rises=rises,
        is_far=is_far,
        must_swing=is_far and not all(_can_hold(problem, x) for x in halfway),
    )


def _settle(
    problem: Problem,
    objective: Objective,
    probes: list[Probe],
    is_watched: Any,
    start: Floats,
    best: Floats,
    state: Floats,
    trim: Floats,
) -> SteadyState | None:
    """Find a steady state by Newton's method, and return the solver that stands there."""
    plant = problem.plant
    optimum = best
    axes = np.flatnonzero(sum(x.steps.any(axis=0) for x in probes))
    for count in range(_NEWTON_STEPS):
        errors = Errors(plant, optimum, probes)
        solver = SteadyState(problem, state, trim, errors, is_watched)
        if not np.isfinite(solver.motion).all():
            return None
        # A later pull towards a state that is not steady would keep the steps from settling.
        change, more = solver.step(start, None if count else best)
        if not solver.can_stop(change, more):
            return None
        if np.abs(change).max() < 1e-5 and np.abs(more / solver.half_ranges).max() < 1e-5:
            break
        share = min(1, _LONGEST_TURN / np.abs(change * solver.felt_angles).max())
        state = plant.move(state, share * change)
        trim = trim + share * more
        state[plant.last_action] = trim
        optimum = state
        # The errors are measured at the optimum nearest to the state.
        if not errors.are_linear_at(plant.difference(errors.state, state)):
            optimum = objective.descend(state, axes)[0]
    return solver


def _can_hold(problem: Problem, state: Floats) -> bool:
    """Tell whether some actions within their bounds keep the robot at rest in this pose."""
    plant = problem.plant
    low, high = problem.action_ranges
    actions = low + np.vstack([0 * low, np.diag(high - low)])
    states = [plant.state_at(state[plant.qpos], action=x) for x in actions]
    first, *others = (plant.pose(x).qacc.copy() for x in states)
    effects = np.transpose(others - first)
    left = scipy.optimize.lsq_linear(effects, -first, bounds=(0, 1)).fun
    unaided = first + effects.sum(axis=1) / 2
    return bool(np.linalg.norm(left) <= 1e-3 * np.linalg.norm(unaided) + 1e-6)
