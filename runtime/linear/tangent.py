"""Small changes of MuJoCo's positions and speeds, with three numbers for a rotation.

A free body's changes are measured in its heading frame, which is level and turns with the body
about the vertical. A robot that drives in a circle then makes the same change in every period.
"""

import math
from typing import Any

import mujoco
import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.tasks.mujoco.names import label_of

_FREE, _BALL = int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_BALL)
_POSITIONS = ("x", "y", "z", "roll", "pitch", "yaw")
_SPEEDS = ("vx", "vy", "vz", "wx", "wy", "wz")


class Tangent:
    """Adds a change to qpos and qvel, which lie side by side in one array, and finds one."""

    def __init__(self, model: Any) -> None:
        self.model = model
        free = model.jnt_type == _FREE
        self._free = np.stack([model.jnt_qposadr[free], model.jnt_dofadr[free]], axis=1).tolist()
        self.headings = [dof + 5 for _, dof in self._free]  # their places in a change
        is_angle = model.jnt_type[model.dof_jntid] != int(mujoco.mjtJoint.mjJNT_SLIDE)
        is_angle[[dof + k for _, dof in self._free for k in range(3)]] = False
        self.angles = np.flatnonzero(is_angle)

    def names(self) -> list[str]:
        model = self.model
        positions = []
        speeds = []
        for joint, kind in enumerate(model.jnt_type):
            if kind in (_FREE, _BALL):
                body = label_of(model, "body", model.jnt_bodyid[joint])
                first = 0 if kind == _FREE else 3
                positions += [f"{body}.{part}" for part in _POSITIONS[first:]]
                speeds += [f"{body}.{part}" for part in _SPEEDS[first:]]
            else:
                positions.append(f"{label_of(model, 'joint', joint)}.qpos")
                speeds.append(f"{label_of(model, 'joint', joint)}.qvel")
        return positions + speeds

    def move(self, origin: Floats, change: Floats) -> Floats:
        nq = self.model.nq
        nv = self.model.nv
        qpos = origin[:nq].copy()
        qvel = origin[nq:] + change[nv:]
        shift = change[:nv].copy()
        frames = [_find_frames(qpos[at + 3 : at + 7]) for at, _ in self._free]
        for (_, dof), (body, heading) in zip(self._free, frames, strict=True):
            shift[dof : dof + 3] = heading @ change[dof : dof + 3]
            shift[dof + 3 : dof + 6] = heading @ change[dof + 3 : dof + 6] @ body
        mujoco.mj_integratePos(self.model, qpos, shift, 1.0)
        for (at, dof), (body, heading) in zip(self._free, frames, strict=True):
            linear, angular = origin[nq + dof : nq + dof + 6].reshape(2, 3)
            faster = change[nv + dof : nv + dof + 6].reshape(2, 3) @ heading.T
            turn = _about_vertical(change[dof + 5])
            qvel[dof : dof + 3] = turn @ (linear + faster[0])
            new_body = _matrix(qpos[at + 3 : at + 7])
            qvel[dof + 3 : dof + 6] = turn @ (body @ angular + faster[1]) @ new_body
        return np.concatenate([qpos, qvel])

    def difference(self, origin: Floats, end: Floats) -> Floats:
        """Return the change by which `move` takes the origin to the end."""
        nq = self.model.nq
        nv = self.model.nv
        shift = np.zeros(nv)
        faster = end[nq:] - origin[nq:]
        mujoco.mj_differentiatePos(self.model, shift, 1.0, origin[:nq], end[:nq])
        for at, dof in self._free:
            body, heading = _find_frames(origin[at + 3 : at + 7])
            shift[dof : dof + 3] = shift[dof : dof + 3] @ heading
            shift[dof + 3 : dof + 6] = body @ shift[dof + 3 : dof + 6] @ heading
            turn = _about_vertical(shift[dof + 5])
            linear, angular = origin[nq + dof : nq + dof + 6].reshape(2, 3)
            end_linear, end_angular = end[nq + dof : nq + dof + 6].reshape(2, 3)
            end_spin = _matrix(end[at + 3 : at + 7]) @ end_angular
            faster[dof : dof + 3] = (end_linear @ turn - linear) @ heading
            faster[dof + 3 : dof + 6] = (end_spin @ turn - body @ angular) @ heading
        return np.concatenate([shift, faster])


def _find_frames(quat: Floats) -> tuple[Floats, Floats]:
    """Return a body's own frame and its heading frame, as rotation matrices."""
    return _matrix(quat), _about_vertical(2 * math.atan2(quat[3], quat[0]))


def _matrix(quat: Floats) -> Floats:
    mujoco.mju_quat2Mat(flat := np.empty(9), quat)
    return flat.reshape(3, 3)


def _about_vertical(angle: float) -> Floats:
    cos = math.cos(angle)
    sin = math.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
