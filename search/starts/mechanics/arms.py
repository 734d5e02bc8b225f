"""Arms: the torque that carries their weight, and control of a point through its Jacobian."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, Line, call, name, rounded, sum_of
from gpcompile.runtime.linear.differences import probes, slopes
from gpcompile.search.starts.design import Design
from gpcompile.search.starts.mechanics.coordinates import (
    Coordinates,
    fixed_times,
    weighted,
)
from gpcompile.search.starts.mechanics.draft import Draft
from gpcompile.search.starts.mechanics.dynamics import Robot
from gpcompile.search.starts.mechanics.series import Series, Term
from gpcompile.search.starts.start import Start

WITH_GRAVITY = ", with gravity"  # ends the name of such a start
_POSES = 100
# Radians each way from the goal over which a closed form must hold, or further if episodes start
# further away. Feedback forgives a wrong lever more readily than a wrong weight.
_GRAVITY_SWEEP = 0.7
_JACOBIAN_SWEEP = 0.2
_GRAVITY_TOLERANCE = 0.01  # of an action's half range. Feedback can carry what is left
_JACOBIAN_TOLERANCE = 0.08  # of the longest lever
_BANDWIDTHS = {"tight": 0.3, "gentle": 0.12}  # times the loop's delay, with the period
_POSTURE = 0.3  # the bandwidth of the joints that the point leaves free, as a share of its own


class Arm(NamedTuple):
    """A robot with a torque on each joint."""

    coordinates: Coordinates
    joints: list[int]  # that each action drives
    gears: Floats  # the torque for a unit of each action
    gravity: list[list[Term]]  # for each action, in its unit


def find_arm(coordinates: Coordinates, design: Design) -> Arm | None:
    robot = coordinates.robot
    model = coordinates.robot.model
    gears = robot.gears()
    joints = np.abs(gears).argmax(axis=1).tolist()
    is_direct = np.count_nonzero(gears) == len(set(joints)) == len(gears)
    if not is_direct or model.nu + model.neq < model.nv or robot.has_servos(joints):
        return None
    poses, series = _sample_poses(coordinates, design, _GRAVITY_SWEEP)
    gears = gears.sum(axis=1)
    holding = robot.holding_torques(poses)[:, joints] / gears
    if (np.abs(holding).max(axis=0) > 2 * robot.half_ranges).any():  # it cannot carry itself
        return None
    gravity = [
        series.fit(torques, _GRAVITY_TOLERANCE * half_range, most=3)
        for torques, half_range in zip(holding.T, robot.half_ranges, strict=True)
    ]
    return Arm(coordinates, joints, gears, gravity)


def _sample_poses(
    coordinates: Coordinates, design: Design, least_sweep: float
) -> tuple[Floats, Series]:
    """Return random poses around the goal, and the series that fits values in them."""
    robot = coordinates.robot
    model = coordinates.robot.model
    travels = np.abs(design.point.departures[:, : model.nv]).max(axis=0)
    sweeps = np.clip(travels, least_sweep, math.pi) * robot.is_hinge
    ends = robot.goal + np.outer([-1, 1], sweeps)
    ends = np.where(model.jnt_limited, np.clip(ends, *model.jnt_range.T), ends)
    poses = np.random.default_rng(0).uniform(ends[0], ends[1], (_POSES, model.nv))
    return poses, Series(coordinates, np.flatnonzero(robot.is_hinge).tolist(), poses)


def gravity_starts(arm: Arm, designs: Sequence[Design]) -> list[Start]:
    """Return the designs with the gravity torque as their trim, if it changes with the pose."""
    if not any(term.waves for terms in arm.gravity for term in terms):
        return []
    starts = []
    for design in designs:
        draft = Draft(arm.coordinates, design)
        gravity = _add_gravity(arm, draft)
        lines = design._replace(trim=gravity, lines=()).start().law
        starts.append(draft.finish(design.name + WITH_GRAVITY, list(lines), design.modes))
    return starts


def _add_gravity(arm: Arm, draft: Draft) -> dict[str, Expr]:
    """Add a line for each joint that carries weight, and return their names by action."""
    added = {}
    for action, label, terms in zip(
        arm.coordinates.actions, _name_joints(arm), arm.gravity, strict=True
    ):
        if terms:
            body = sum_of(term.times(rounded(term.weight)) for term in terms)
            added[action] = draft.add(
                f"gravity_{label}", body, "carries the weight beyond this joint"
            )
    return added


def _name_joints(arm: Arm) -> list[str]:
    """Return the driven joints' names, without the words that they all begin with."""
    names = [arm.coordinates.robot.joint_name(joint) for joint in arm.joints]
    stem = names[0][: names[0].rfind("_") + 1]
    return (
        [x.removeprefix(stem) for x in names] if all(x.startswith(stem) for x in names) else names
    )


class _Axis(NamedTuple):
    """One coordinate of a point's error."""

    word: str
    error: Expr
    rate: Expr | None  # if an observation gives it
    levers: Floats  # the error's slope along each joint, in each pose


def jacobian_starts(arm: Arm, design: Design, integrates: bool) -> list[Start]:
    """Return laws that pull a point to its goal with a spring, if the task observes its error."""
    coordinates = arm.coordinates
    if len(coordinates.others) < 2 or not all(map(coordinates.speed, arm.joints)):
        return []
    poses, series = _sample_poses(coordinates, design, _JACOBIAN_SWEEP)
    axes = _find_axes(coordinates, design, poses)
    if len(axes) < 2:
        return []
    longest = max(np.abs(axis.levers).max() for axis in axes)
    levers = [
        [series.fit(x.levers[:, joint], _JACOBIAN_TOLERANCE * longest, most=2) for x in axes]
        for joint in arm.joints
    ]
    plant = design.plant
    lag = plant.period * (1 + plant.delay_steps.max() / plant.substeps)
    # Only an arm that carries weight can be pulled aside by an unknown load.
    integrates &= any(arm.gravity)
    return [
        _write_spring(
            arm, design, axes, levers, share / lag, integrates, f"Jacobian transpose, {word}"
        )
        for word, share in _BANDWIDTHS.items()
    ]


def _find_axes(coordinates: Coordinates, design: Design, poses: Floats) -> list[_Axis]:
    robot = coordinates.robot
    by_pose, by_speed = robot.gradients(poses[0], np.zeros(robot.model.nv))
    levers = _measure_levers(robot, poses)
    axes = []
    for k in coordinates.others:
        word = coordinates.observations[k]
        size = np.abs(levers[:, k]).max()
        vanishes = abs(design.point.readings[k]) < 0.1 * size
        if by_speed[k].any() or not (vanishes or word in design.errors):
            continue
        rates = (
            fixed_times(sign, name(other))
            for other, row in zip(coordinates.observations, by_speed, strict=True)
            for sign in (1, -1)
            if np.allclose(sign * row, by_pose[k], atol=1e-4 * size)
        )
        error = name(word) if vanishes else design.errors[word]
        axes.append(_Axis(word, error, next(rates, None), levers[:, k]))
    return axes


def _measure_levers(robot: Robot, poses: Floats) -> Floats:
    """Return the slope of each observation along each joint, as [pose, observation, joint]."""
    nearby = (robot.states(pose + probes(len(pose))) for pose in poses)
    return np.array([slopes(robot.plant.read_nearby(x).observations) for x in nearby])


def _write_spring(
    arm: Arm,
    design: Design,
    axes: list[_Axis],
    levers: list[list[list[Term]]],
    bandwidth: float,
    integrates: bool,
    title: str,
) -> Start:
    coordinates = arm.coordinates
    robot = arm.coordinates.robot
    draft = Draft(coordinates, design)
    mass = robot.mass_matrices(robot.goal[None])[0]
    jacobians = np.stack([axis.levers for axis in axes], axis=1)

    def least_at_point(impedance: Floats) -> float:
        """Return what an impedance of the joints amounts to in the point's lightest direction."""
        mobilities = jacobians @ np.linalg.inv(impedance) @ jacobians.mT
        return float(1 / np.median(np.linalg.eigvalsh(mobilities)[:, -1]))

    stiffness = bandwidth * least_at_point(bandwidth * mass + np.diag(robot.model.dof_damping))
    damping = 1.4 * bandwidth * least_at_point(mass)
    longest = np.abs(jacobians[:, :, arm.joints]).max(axis=(0, 1))
    strongest = 1 / (longest / np.abs(arm.gears * robot.half_ranges)).max()
    forces = []
    for word, error, rate, _ in axes:
        terms = [rounded(-stiffness) * error, *([rounded(-damping) * rate] if rate else [])]
        if integrates:
            gain = _POSTURE**2 * bandwidth * stiffness
            limit = rounded(0.2 * strongest / gain, 2)
            comment = "removes the steady error under a constant load"
            summed = draft.add(f"{word}_integral", call("integral", error, limit), comment)
            terms.append(rounded(-gain) * summed)
        forces.append(draft.add(f"pull_{word}", sum_of(terms), f"a spring that takes {word} to 0"))
    gravity = _add_gravity(arm, draft)
    inertias = 1 / np.linalg.inv(mass).diagonal()
    slow = _POSTURE * bandwidth
    joint_damping = 1.4 * (slow if all(axis.rate for axis in axes) else bandwidth)
    joint_stiffness = slow**2 * (len(arm.joints) > len(axes))
    actions = []
    for k, (action, label) in enumerate(zip(coordinates.actions, _name_joints(arm), strict=True)):
        joint = arm.joints[k]
        terms = [gravity[action]] if action in gravity else []
        if any(levers[k]):
            scale, moment = _write_moment(levers[k], forces)
            moment = draft.add(f"moment_{label}", moment, "the springs' moment about this joint")
            terms.append(rounded(scale / arm.gears[k]) * moment)
        gain = -inertias[joint] / arm.gears[k]
        terms += weighted(
            [
                (gain * joint_stiffness, coordinates.deviation(joint)),
                (gain * joint_damping, coordinates.speed(joint)),
            ]
        )
        comment = f"the torque on the joint {label}"
        actions.append(Line(action, sum_of(terms), comment=comment))
    return draft.finish(title, actions, tuple(coordinates.actions))


def _write_moment(levers: list[list[Term]], forces: list[Expr]) -> tuple[float, Expr]:
    """Return a factor and an expression, whose product is one row of the Jacobian's transpose."""
    scale = max(abs(term.weight) for terms in levers for term in terms)
    products = []
    for terms, force in zip(levers, forces, strict=True):
        if terms:
            lever = [term._replace(weight=term.weight / scale) for term in terms]
            products.append(
                lever[0].exactly(force)
                if len(lever) == 1
                else force * sum_of(x.exactly() for x in lever)
            )
    return scale, sum_of(products)
