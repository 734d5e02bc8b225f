"""Where a task's aims are best met, and how far a state may stray from there.

The losses are only evaluated, and only their differences and ratios count. So a cusp does no harm,
and neither does a constant that is added to the reward.
"""

from typing import Any, NamedTuple

import mujoco
import numpy as np
import scipy.optimize

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.problem import JudgedPlant

DISTANCES: Floats = np.power(4.0, np.arange(-7, 7))  # in rad, m, rad/s and m/s
# Poses from which a better optimum is sought, such as the top of a swing. A small target that is
# all or nothing takes the second number.
_SEEDS = 200, 3000
_FEW_JOINTS = 4  # with more, no random pose would hit such a target
RUNAWAY = DISTANCES[-1] / 2  # an optimum so far away is none
_OF_A_BOUND = 0.75
_SLOPE_STEP = 1e-7


def angles_of(model: Any) -> Any:
    """Return which degrees of freedom are rotations."""
    kinds = model.jnt_type[model.dof_jntid]
    place = np.arange(model.nv) - model.jnt_dofadr[model.dof_jntid]
    is_shift = (kinds == int(mujoco.mjtJoint.mjJNT_FREE)) & (place < 3)
    return ~is_shift & (kinds != int(mujoco.mjtJoint.mjJNT_SLIDE))


def losses_at(plant: JudgedPlant, state: Floats, motions: Floats) -> Floats:
    """Return the losses after each change of the positions and speeds, with the actions at rest."""
    states = np.tile(state, (len(motions), 1))
    end = plant.qvel.stop
    states[:, :end] = [plant.tangent.move(state[:end], motion) for motion in motions]
    states[:, plant.last_action] = plant.start[plant.last_action]
    return np.nan_to_num(plant.losses(states), nan=1e30, posinf=1e30, neginf=1e30)


def moved(plant: JudgedPlant, state: Floats, motion: Floats) -> Floats:
    return plant.move(state, np.pad(motion, (0, plant.size - len(motion))))


def room_to_move(plant: JudgedPlant, state: Floats) -> Floats:
    """Return the least and the greatest change of each position and speed, as two rows."""
    model = plant.model
    room = np.outer([-1, 1], np.full(2 * model.nv, DISTANCES[-1]))
    is_scalar = model.jnt_type >= int(mujoco.mjtJoint.mjJNT_SLIDE)
    for joint in np.flatnonzero(model.jnt_limited * is_scalar):
        ends = model.jnt_range[joint] - state[model.jnt_qposadr[joint]]
        room[:, model.jnt_dofadr[joint]] = min(ends[0], 0), max(ends[1], 0)
    return room


class Objective(NamedTuple):
    """The sum of the goals' losses, each in units of its own range."""

    plant: JudgedPlant
    weights: Floats  # for each aim

    def values(self, state: Floats, motions: Floats) -> Floats:
        return losses_at(self.plant, state, motions) @ self.weights

    def descend(self, state: Floats, axes: Any) -> tuple[Floats, float]:
        """Return the nearest optimum along these axes, and its value. The others stay put."""
        unit = np.eye(2 * self.plant.model.nv)[axes]
        probes = _SLOPE_STEP * np.vstack([0 * unit[:1], unit, -unit])
        first = self.values(state, probes[:1])[0]

        def value_and_slope(change: Floats) -> tuple[float, Floats]:
            values = self.values(state, change @ unit + probes) - first
            above, below = values[1:].reshape(2, -1)
            slope = np.where(np.abs(above - below) > 1e-14, above - below, 0) / (2 * _SLOPE_STEP)
            return values[0], slope

        bounds = room_to_move(self.plant, state)[:, axes].T
        options = {"maxfun": 60, "ftol": 1e-10, "gtol": 1e-8}
        found = scipy.optimize.minimize(
            value_and_slope, 0 * unit[:, 0], jac=True, bounds=bounds, options=options
        )
        return moved(self.plant, state, found.x @ unit), first + found.fun


def find_best_state(
    plant: JudgedPlant, state: Floats, is_goal: Any
) -> tuple[Objective, Floats] | None:
    """Return the objective and its optimum, whether or not the robot can stay there.

    Returns None if no goal depends on the state.
    """
    for count in _SEEDS[: 1 + (plant.model.nv <= _FEW_JOINTS)]:
        seeds = _draw_seeds(plant, state, count)
        losses = losses_at(plant, state, seeds)
        near = losses[np.abs(seeds).max(axis=1) < 2 * np.pi]
        spans = np.ptp(np.where(near < 1e30, near - losses[0], 0), axis=0) * is_goal
        if (spans > 1e-12).any():
            break
    else:
        return None
    objective = Objective(plant, np.where(spans > 1e-12, 1 / spans, 0))
    axes = np.arange(2 * plant.model.nv)
    best, least = objective.descend(state, axes)
    values = losses @ objective.weights
    if values.min() < least - 1e-6:
        seed = seeds[values.argmin()]
        # A seed also turns the joints that make no difference.
        undone = objective.values(state, seed * (1 - np.eye(len(seed))))
        seed = np.where(np.abs(undone - values.min()) < 1e-12, 0, seed)
        best, _ = objective.descend(moved(plant, state, seed), axes)
    best = _keep_within_bounds(
        objective, state, _remove_whole_turns(objective, state, best), is_goal
    )
    return objective, _slow_down(objective, state, best)


def _keep_within_bounds(objective: Objective, start: Floats, best: Floats, is_goal: Any) -> Floats:
    """Hold back each coordinate of which more is always better, if the task bounds it."""
    plant = objective.plant
    motion = plant.difference(start, best)[: 2 * plant.model.nv]
    runs_away = np.abs(motion) > RUNAWAY
    if not runs_away.any():
        return best
    room = -losses_at(plant, start, 0 * motion[None])[0, ~is_goal]
    rises = np.moveaxis(scan(plant, start)[..., ~is_goal], -1, 0)
    ahead, behind = _OF_A_BOUND * crossings(rises, room[:, None, None]).min(axis=0).T
    held = moved(plant, start, runs_away * motion.clip(-behind, ahead))
    return objective.descend(held, ~runs_away)[0]


def _slow_down(objective: Objective, start: Floats, best: Floats) -> Floats:
    """Slow down for as long as that loses nothing, as for a goal such as "faster than 1"."""
    plant = objective.plant
    nv = objective.plant.model.nv
    slower = np.pad(plant.difference(best, start)[nv : 2 * nv], (nv, 0))
    motions = np.linspace(0, 1, 65)[:, None] * slower
    values = objective.values(best, motions)
    return moved(plant, best, motions[np.flatnonzero(values <= values[0])[-1]])


def _remove_whole_turns(objective: Objective, start: Floats, best: Floats) -> Floats:
    """Turn each hinge back towards the start by the whole turns that make no difference."""
    plant = objective.plant
    model = objective.plant.model
    turns = np.floor((plant.difference(start, best)[: model.nv] + 3) / (2 * np.pi))
    motions = np.eye(model.nv, 2 * model.nv) * (-2 * np.pi * turns * angles_of(model))[:, None]
    values = objective.values(best, np.vstack([0 * motions[0], motions]))
    return moved(plant, best, (np.abs(values[1:] - values[0]) < 1e-9) @ motions)


def _draw_seeds(plant: JudgedPlant, state: Floats, count: int) -> Floats:
    """Return no change, steps along each axis, and random turns of all hinges together."""
    model = plant.model
    room = room_to_move(plant, state)
    is_hinge = model.jnt_type[model.dof_jntid] == int(mujoco.mjtJoint.mjJNT_HINGE)
    hinges = np.flatnonzero(is_hinge)
    steps = _move_along_axes(plant, DISTANCES[4:12]).reshape(-1, 2 * model.nv)
    # A free body that is turned far is upside down, and a hinge is turned by the random seeds.
    steps = steps[np.abs(steps[:, : model.nv] * angles_of(model)).max(axis=1) <= 1]
    turns = np.zeros((count * is_hinge.any(), 2 * model.nv))
    # Half a turn forwards lies inside this range, and half a turn backwards does not.
    low, high = np.clip([[-0.75 * np.pi], [1.25 * np.pi]], *room[:, hinges])
    turns[:, hinges] = np.random.default_rng(0).uniform(low, high, (len(turns), len(hinges)))
    return np.vstack([np.zeros(2 * model.nv), steps, turns]).clip(*room)


def _move_along_axes(plant: JudgedPlant, distances: Floats) -> Floats:
    """Return changes as [axis, sign, distance, coordinate]. No angle passes half a turn."""
    nv = plant.model.nv
    longest = np.where(np.pad(angles_of(plant.model), (0, nv)), 3.0, np.inf)
    steps = np.minimum(distances, longest[:, None])
    return np.asarray(np.einsum("ad,s,ac->asdc", steps, [1, -1], np.eye(2 * nv)))


def scan(plant: JudgedPlant, state: Floats) -> Floats:
    """Return how each loss rises at the DISTANCES, as [axis, sign, distance, aim]."""
    motions = _move_along_axes(plant, DISTANCES)
    rows = motions.reshape(-1, motions.shape[-1])
    losses = losses_at(plant, state, np.vstack([0 * rows[:1], rows]))
    return np.asarray((losses[1:] - losses[0]).reshape(*motions.shape[:-1], -1))


def crossings(rises: Floats, level: Any) -> Floats:
    """Return the distance at which each row of rises first reaches the level, or infinity."""
    level = np.broadcast_to(level, rises.shape[:-1])
    reached = rises >= level[..., None]
    first = reached.argmax(axis=-1)
    before, after = (
        np.take_along_axis(rises, k[..., None], -1)[..., 0] for k in (first - 1, first)
    )
    # A power law is a straight line between logarithms. A jump is put halfway.
    share = np.where(
        (first > 0) & (before > 0), np.log(after / level) / np.log(after / before), 0.5
    )
    return np.where(reached.any(axis=-1) & (level > 0), DISTANCES[first] / 4**share, np.inf)
