"""Angles that no log can show, since neither the sensors nor the motion depend on them.

A wheel's angle is one if only its speed is measured, and so is the heading of a robot without a
compass. A fit that estimated them would only follow the noise with them.
"""

import copy
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.tasks.file.scenario import Scenario
from gpcompile.search.fitting.sensors import Sensors

_QUATERNIONS = {int(mujoco.mjtJoint.mjJNT_FREE): 3, int(mujoco.mjtJoint.mjJNT_BALL): 0}  # in qpos
_STATES = 4
_TURN = 0.9  # radians


class Hidden(NamedTuple):
    hinges: list[int]  # by joint
    headings: list[int]  # of free joints

    def directions(self, model: Any, qpos: Floats) -> Floats:
        """Return how qpos changes with each of these angles, and with each quaternion's length."""
        rows = list(np.eye(model.nq)[model.jnt_qposadr[self.hinges]])
        for joint in range(model.njnt):
            if (offset := _QUATERNIONS.get(int(model.jnt_type[joint]))) is not None:
                at = model.jnt_qposadr[joint] + offset
                for factor in [(1, 0, 0, 0)] + [(0, 0, 0, 1)] * (joint in self.headings):
                    rows.append(np.zeros(model.nq))
                    mujoco.mju_mulQuat(rows[-1][at : at + 4], factor, qpos[at : at + 4])
        return np.reshape(rows, (-1, model.nq))


def find_hidden(scenario: Scenario, sensors: Sensors) -> Hidden:
    model = copy.copy(scenario.model)
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    readings, accelerations = _sense(scenario, model, sensors, None)
    hidden = Hidden([], [])
    for joint, kind in enumerate(map(mujoco.mjtJoint, model.jnt_type)):
        if kind in (mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_FREE):
            turned = _sense(scenario, model, sensors, joint)
            if not np.allclose(turned[0], readings, rtol=1e-4, atol=1e-5):
                continue
            if kind == mujoco.mjtJoint.mjJNT_FREE:
                hidden.headings.append(joint)
            elif np.allclose(turned[1], accelerations, rtol=1e-3, atol=1e-6):
                hidden.hinges.append(joint)
    return hidden


def _sense(
    scenario: Scenario, model: Any, sensors: Sensors, turned: int | None
) -> tuple[Floats, Floats]:
    """Return the observations and the accelerations in a few states, with one joint turned."""
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    readings, accelerations = [], []
    for _ in range(_STATES):
        data.qpos, data.qvel = model.qpos0, rng.normal(size=model.nv)
        mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 0.3)
        if turned is not None:
            _turn(model, data, turned)
        mujoco.mj_forward(model, data)
        readings.append([getattr(data, field).flat[index] for field, index in sensors.readings])
        accelerations.append(data.qacc.copy())
    logged = np.zeros((1, _STATES, len(scenario.equations.observations)), np.float32)
    actions = np.zeros((1, _STATES, model.nu), np.float32)
    rows = np.array(readings, np.float32).T[:, None, None]
    return np.array(sensors.predict(rows, logged, actions)), np.array(accelerations)


def _turn(model: Any, data: Any, joint: int) -> None:
    """Turn a hinge, or a free body and its velocity about the vertical."""
    at, dof = model.jnt_qposadr[joint], model.jnt_dofadr[joint]
    if model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_HINGE):
        data.qpos[at] += _TURN
        return
    turn = np.array([np.cos(_TURN / 2), 0, 0, np.sin(_TURN / 2)])
    attitude, velocity = data.qpos[at + 3 : at + 7], data.qvel[dof : dof + 3]
    mujoco.mju_mulQuat(attitude, turn, attitude.copy())
    mujoco.mju_rotVecQuat(velocity, velocity.copy(), turn)
