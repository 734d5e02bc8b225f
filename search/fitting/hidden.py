"""Coordinates that no log can show, since neither the sensors nor the motion depend on them.

A wheel's angle is one if only its speed is measured, and so are the place and the heading of
a robot that senses neither. A fit that estimated them would only follow the noise with them.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.tasks.file.scenario import Scenario
from gpcompile.runtime.tasks.mujoco.names import joint_unit
from gpcompile.search.fitting.sensors import Sensors

_QUATERNIONS = {int(mujoco.mjtJoint.mjJNT_FREE): 3, int(mujoco.mjtJoint.mjJNT_BALL): 0}  # in qpos
_STATES = 4
_TURN = 0.9  # in radians or metres


class Hidden(NamedTuple):
    places: list[int]  # in qpos
    headings: list[int]  # by free joint
    wheels: list[int]  # the bodies whose hinges are among the places

    def directions(self, model: Any, qpos: Floats) -> Floats:
        """Return how qpos changes with each of these, and with each quaternion's length."""
        rows = list(np.eye(model.nq)[self.places])
        for joint in range(model.njnt):
            if (offset := _QUATERNIONS.get(int(model.jnt_type[joint]))) is not None:
                at = model.jnt_qposadr[joint] + offset
                for factor in [(1, 0, 0, 0)] + ([(0, 0, 0, 1)] if joint in self.headings else []):
                    rows.append(np.zeros(model.nq))
                    mujoco.mju_mulQuat(rows[-1][at : at + 4], factor, qpos[at : at + 4])
        return np.reshape(rows, (-1, model.nq))


def find_hidden(scenario: Scenario, sensors: Sensors) -> Hidden:
    model = copy.copy(scenario.model)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    usual = _sense(scenario, model, sensors, lambda data: None)

    def compare(move: Callable[[Any], None]) -> list[bool]:
        """Tell whether the observations stay the same, and whether the accelerations do."""
        moved = _sense(scenario, model, sensors, move)
        return [np.allclose(*pair, rtol=1e-3, atol=1e-5) for pair in zip(moved, usual, strict=True)]

    hidden = Hidden([], [], [])
    for joint, at in enumerate(model.jnt_qposadr.tolist()):
        is_free = model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_FREE)
        places = [at] if joint_unit(model, joint) else []
        if is_free:  # which may be anywhere on the floor
            places = [at, at + 1]
        for place in places:
            if all(compare(functools.partial(_shift, place))):
                hidden.places.append(place)
        if at in hidden.places and joint_unit(model, joint) == "rad":
            hidden.wheels.append(int(model.jnt_bodyid[joint]))
        if is_free and compare(functools.partial(_turn, model, joint))[0]:
            hidden.headings.append(joint)
    return hidden


def _sense(
    scenario: Scenario, model: Any, sensors: Sensors, move: Callable[[Any], None]
) -> tuple[Floats, Floats]:
    """Return the observations and the accelerations in a few states, each after a move."""
    data = mujoco.MjData(model)
    rng = np.random.default_rng(0)
    readings = []
    accelerations = []
    for _ in range(_STATES):
        data.qpos = model.qpos0
        data.qvel = rng.normal(size=model.nv)
        mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 0.3)
        move(data)
        mujoco.mj_forward(model, data)
        readings.append([getattr(data, field).flat[index] for field, index in sensors.readings])
        accelerations.append(data.qacc.copy())
    logged = np.zeros((1, _STATES, len(scenario.equations.observations)), np.float32)
    actions = np.zeros((1, _STATES, model.nu), np.float32)
    rows = np.array(readings, np.float32).T[:, None, None]
    return np.array(sensors.predict(rows, logged, actions)), np.array(accelerations)


def _shift(place: int, data: Any) -> None:
    data.qpos[place] += _TURN


def _turn(model: Any, joint: int, data: Any) -> None:
    """Turn a free body and its velocity about the vertical."""
    at = model.jnt_qposadr[joint]
    dof = model.jnt_dofadr[joint]
    turn = np.array([np.cos(_TURN / 2), 0, 0, np.sin(_TURN / 2)])
    attitude = data.qpos[at + 3 : at + 7]
    velocity = data.qvel[dof : dof + 3]
    mujoco.mju_mulQuat(attitude, turn, attitude.copy())
    mujoco.mju_rotVecQuat(velocity, velocity.copy(), turn)
