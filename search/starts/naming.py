"""Names for modes and signals, from the robot's geometry and from the names of its readings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.goals import angles_of
from gpcompile.search.starts.operating import OperatingPoint
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.signals import Feedback


class Motion(NamedTuple):
    name: str
    purpose: str


# Along and about a vehicle's own axes, with x forwards and z up.
_MOTIONS = (
    Motion("drive", "moves the robot forwards"),
    Motion("strafe", "moves the robot to its left"),
    Motion("lift", "moves the robot up"),
    Motion("roll_law", "rolls the robot"),
    Motion("pitch_law", "pitches the robot"),
    Motion("steer", "turns the robot to its left"),
)
_COMMAND_WORDS = ("command", "cmd", "target", "goal", "setpoint", "reference", "ref", "wanted")
_SPEED_WORDS = ("rate", "speed", "velocity", "vel", "qvel")
_YAW = Motion("yaw_law", "turns the robot about the vertical")
_DRIVE, _STRAFE, _LIFT, _, _, _STEER = range(6)


def name_motions(
    problem: Problem, point: OperatingPoint, mixer: Floats
) -> list[tuple[Motion, float] | None]:
    """Return what each mode does to a vehicle's body, and the sign with which it does so."""
    plant = problem.plant
    model = problem.plant.model
    nv = problem.plant.model.nv
    bases = np.flatnonzero((model.body_parentid == 0) & (model.body_dofnum >= 3))
    if not len(bases):
        return [None] * mixer.shape[1]
    base = bases[0]
    pushes = _measure_first_pushes(problem, point) @ mixer
    velocities = []
    for push in pushes[nv : 2 * nv].T:
        change = np.pad(1e-3 * push / (np.abs(push).max() + 1e-300), (nv, plant.size - 2 * nv))
        states = plant.move(point.state, change), point.state
        velocities.append(
            np.subtract(*(_measure_robot_velocity(plant.pose(x), model, base) for x in states))
        )
    # Of the whole robot, since a URDF's base is often a frame with next to no mass.
    moment = plant.pose(point.state).crb[base, :3].mean()
    inertias = np.repeat([model.body_subtreemass[base], moment], 3)
    energies = inertias * np.square(velocities) + 1e-300
    shares = energies / energies.sum(axis=1, keepdims=True)
    flies = (shares[:, _LIFT] > 0.5).any()
    found: list[tuple[Motion, float] | None] = []
    for share, velocity in zip(shares, velocities, strict=True):
        axis, along = int(share.argmax()), int(share[:_LIFT].argmax())
        # A wheel also tips what it drives.
        if not flies and axis != _STEER and share[along] > 0.05:
            axis = along
        motion = _YAW if flies and axis == _STEER else _MOTIONS[axis]
        found.append((motion, float(np.sign(velocity[axis]))))
    names = [x[0] for x in found if x]
    return [x if x and names.count(x[0]) == 1 else None for x in found]


def _measure_first_pushes(problem: Problem, point: OperatingPoint) -> Floats:
    """Return the change soon after a pulse of each action, once it has passed the delay."""
    plant = problem.plant
    A, B = point.linear[:2]
    periods = plant.delay_steps.max() // plant.substeps + 2
    return np.asarray(np.linalg.matrix_power(A, periods) @ B)


def _measure_robot_velocity(data: Any, model: Any, base: int) -> Floats:
    """Return the robot's momentum over its inertia, linear and angular, in the base's frame."""
    mujoco.mj_subtreeVel(model, data)
    spin = data.subtree_angmom[base] / data.crb[base, :3].mean()
    return np.ravel([data.subtree_linvel[base], spin] @ data.xmat[base].reshape(3, 3))


def name_sum(words: Sequence[str], weights: Floats) -> tuple[str, str]:
    """Return a stem for a sum of readings, and "sum", "difference" or "" for a single one."""
    places = np.flatnonzero(weights).tolist()
    if len(places) == 1:
        return words[places[0]], ""
    first, *others = (words[k].split("_") for k in places)
    common = "_".join(x for x in first if all(x in other for other in others))
    kind = "sum" if (weights[places] > 0).all() else "difference"
    return common or "_".join(words[k] for k in places), kind


def name_command(word: str) -> str:
    """Return what a command is for: "speed" for "speed_command" and for "target_speed"."""
    return "_".join(x for x in word.split("_") if x.lower() not in _COMMAND_WORDS) or word


def name_acceleration(speed: str) -> str:
    """Return "roll_acceleration" for "roll_rate", and "vz_acceleration" for "vz"."""
    return "_".join([*(x for x in speed.split("_") if x not in _SPEED_WORDS), "acceleration"])


def name_role(problem: Problem, signal: Feedback) -> str:
    """Return a name for the parameter of a shared law that takes this signal."""
    model = problem.plant.model
    place = int(np.abs(signal.row).argmax())
    if signal.is_acceleration:
        return "acceleration"
    if place >= 2 * model.nv:
        return "reading"
    roles = ("angle", "spin") if angles_of(model)[place % model.nv] else ("position", "speed")
    return roles[place // model.nv]
