"""Whether a task asks for a motion that can never be steady, found without any law."""

from collections.abc import Iterator

import mujoco
import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.task_file import FilePlant
from gpcompile.runtime.tasks.file.scenario import Scenario
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings

_POSES = 12
_SPEEDS = (0.05, -0.05, 0.5, -0.5)  # m/s or rad/s
_FARTHEST = 20.0  # m; further from the start than any goal that a robot stops at
_HINGE, _BALL = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_BALL)
_AT_A_JOINT = int(mujoco.mjtTrn.mjTRN_JOINT)


@mujoco_warnings()
def why_never_rests(scenario: Scenario) -> str:
    """Return why a task has no rest or steady motion to linearise about, or "" if it may have one.

    It has none if its reward or a requirement asks for speed, wherever the robot is, in a
    coordinate that cannot keep a steady speed. A legged robot that must advance is one such task.
    A crank that must turn against gravity is another.
    """
    commands = [[draw.low, draw.high] for draw, _ in scenario.commands]
    for ends in np.reshape(commands, (-1, 2)).T[: 1 + bool(commands)]:
        plant = FilePlant(scenario, commands=ends)
        for dof, motion in _find_unsteady(plant):
            if _pays_for_speed(plant, dof):
                return (
                    f"the task asks for {plant.names[plant.model.nv + dof]}, which takes {motion}"
                )
    return ""


def _find_unsteady(plant: FilePlant) -> Iterator[tuple[int, str]]:
    """Yield the coordinates that could go on for ever, but not at a steady speed."""
    model = plant.model
    hinges = _find_endless_hinges(plant)
    # Off the first pose, where gravity often has no pull to show.
    tilted = plant.move(plant.start, np.where(np.isin(np.arange(plant.size), hinges), 0.7, 0.0))
    cyclic = plant.cyclic(tilted, plant.start[plant.last_action])
    if not (model.neq or model.ntendon):  # or joints might turn steadily together, as gears do
        yield from ((dof, "a periodic motion") for dof in hinges if not cyclic[dof])
    can_roll = plant.wheels or (model.jnt_type == _BALL).any()
    has_ground = (model.geom_contype | model.geom_conaffinity)[model.geom_bodyid == 0].any()
    if has_ground and not can_roll and (model.actuator_trntype == _AT_A_JOINT).all():
        joints = model.dof_jntid
        is_base = (model.jnt_limited[joints] == 0) & ~np.isin(joints, model.actuator_trnid[:, 0])
        yield from (
            (dof, "a gait") for dof in np.flatnonzero(is_base).tolist() if dof not in hinges
        )


def _find_endless_hinges(plant: FilePlant) -> list[int]:
    model = plant.model
    return list(model.jnt_dofadr[(model.jnt_type == _HINGE) & (model.jnt_limited == 0)])


def _pays_for_speed(plant: FilePlant, dof: int) -> bool:
    """Return whether one speed earns more than none, all along a coordinate."""
    model = plant.model
    reach = np.pi if plant.is_angle[dof] else _FARTHEST
    changes = np.zeros((_POSES, 1 + len(_SPEEDS), plant.size))
    changes[..., dof] = np.linspace(-reach, reach, _POSES)[:, None]
    changes[..., model.nv + dof] = [0, *_SPEEDS]
    still = plant.state_at(plant.start[plant.qpos])
    states: Floats = np.array([[plant.move(still, x) for x in row] for row in changes])
    merits = plant.merits(states)
    gains = merits[:, 1:] - merits[:, :1]
    return bool((gains > 1e-9 * np.abs(merits[:, :1])).all(axis=0).any())
