"""The model's own limits, which are requirements unless a task file turns them off."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.compiler.policy.requirements import Requirement
from gpcompile.compiler.text import shortest
from gpcompile.runtime.tasks.file.actions import Motors
from gpcompile.runtime.tasks.file.reader import TaskReader
from gpcompile.runtime.tasks.mujoco.names import joint_unit, label_of

_LONGEST_PRESS = 0.25  # seconds; a joint may bump into its stop
_AT_STOP = 0.001  # of the joint's range
_PRESSING = 0.01  # of the motors' largest force
_SPEED_TOLERANCE = 1.02  # the governor holds a joint at its limit, and cuts off 1% past it
_NO_STOPS = int(mujoco.mjtDisableBit.mjDSBL_LIMIT) | int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
# Time off the stop is taken off the count, so that chatter does not start it anew.
_HELD = """
    presses = (angle > high) * (force > least) + (angle < low) * (force < -least)
    held = max(prev(held) + 2 * period * presses - period, 0)
"""


class ModelLimit(NamedTuple):
    requirement: Requirement
    node: int  # which must meet the limit at every step


def model_limits(reader: TaskReader, motors: Motors) -> Iterator[ModelLimit]:
    model = reader.quantities.model
    longest = max(_LONGEST_PRESS, 2.5 * reader.file.settings.period)
    for joint, actions in _stopped_joints(model, motors).items():
        name = label_of(model, "joint", joint)
        text = f"seconds for which a motor holds {name} against its stop"
        yield _limit(f"{name}.stop", text, longest, _time_held(reader, motors, joint, actions))
    for dof, speed in motors.speed_limits.items():
        name = label_of(model, "joint", model.dof_jntid[dof])
        node = reader.apply("abs", reader.read("qvel", dof))
        yield _limit(f"{name}.speed", f"abs({name}.qvel)", _SPEED_TOLERANCE * speed, node)


def _limit(name: str, signal: str, limit: float, node: int) -> ModelLimit:
    limit = float(f"{limit:.6g}")
    text = f"{signal} < {shortest(limit)}"
    return ModelLimit(
        Requirement(name=name, text=text, symbol="<", limit=limit, implied=True, signal=signal),
        node,
    )


def _stopped_joints(model: Any, motors: Motors) -> dict[int, list[int]]:
    """Return the actions that drive each hinge or slide with stops, if their force is known."""
    driven: dict[int, list[int]] = defaultdict(list)
    for action, k in enumerate(motors.actuators):
        joint = int(model.actuator_trnid[k, 0])
        is_plain = (
            model.actuator_trntype[k] <= int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)
            and model.actuator_gaintype[k] == int(mujoco.mjtGain.mjGAIN_FIXED)
            and model.actuator_biastype[k] <= int(mujoco.mjtBias.mjBIAS_AFFINE)
        )
        if is_plain and model.jnt_limited[joint] and joint_unit(model, joint):
            driven[joint].append(action)
    return {} if model.opt.disableflags & _NO_STOPS else driven


def _time_held(reader: TaskReader, motors: Motors, joint: int, actions: list[int]) -> int:
    """Return the node that counts how long motors hold a joint against its stop.

    The force is what the motors give at a standstill, so MuJoCo need compute nothing more.
    """
    model = reader.quantities.model
    angle = reader.read("qpos", model.jnt_qposadr[joint])
    force = reader.const(0)
    largest = 0.0
    for action in actions:
        k = motors.actuators[action]
        signal = motors.signals[action]
        gear = model.actuator_gear[k, 0]
        gain = model.actuator_gainprm[k, 0]
        offset, spring = model.actuator_biasprm[k, :2] if model.actuator_biastype[k] else (0, 0)
        integrates = model.actuator_dyntype[k] == int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
        force = reader.formula(
            "sum = force + gain * drive + offset + spring * angle",
            force=force,
            angle=angle,
            drive=reader.read(
                *(("act", model.actuator_actadr[k]) if integrates else ("action", action))
            ),
            gain=reader.const(gear * gain),
            offset=reader.const(gear * offset),
            spring=reader.const(gear * gear * spring),
        )["sum"]
        ends = gain * np.array([signal.low, signal.high]) + offset
        forces = np.add.outer(ends, spring * gear * model.jnt_range[joint])
        if model.actuator_forcelimited[k]:
            forces = forces.clip(*model.actuator_forcerange[k])
        largest += np.abs(gear * forces).max()
    low, high = model.jnt_range[joint]
    near = model.jnt_margin[joint] + _AT_STOP * (high - low)
    constants = {"low": low + near, "high": high - near, "least": _PRESSING * largest}
    nodes = {name: reader.const(value) for name, value in constants.items()}
    return reader.formula(_HELD, angle=angle, force=force, **nodes)["held"]
