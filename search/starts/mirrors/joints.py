"""The mirror planes of a model, and what each does to the model's state."""

from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats

_FREE, _BALL, _SLIDE, _HINGE = range(4)  # MuJoCo's types of joint
_MISS = 0.02  # by which a mirror image may miss: a share of the robot's size, or of a unit axis


class Plane(NamedTuple):
    """A vertical plane through the robot's base, in the model's reference pose."""

    model: Any
    reflection: Floats  # in the world's frame
    partners: NDArray[np.intp]  # for each joint, its mirror image, which may be the joint itself
    signs: Floats  # the factor between the two joints' coordinates
    sides: NDArray[np.intp]  # for each joint 1 or -1, and 0 if the joint is its own image

    def mirror(self, qpos: Floats, qvel: Floats) -> tuple[Floats, Floats]:
        """Return the mirror images of rows of states."""
        model = self.model
        new_qpos, new_qvel = qpos.copy(), qvel.copy()
        for joint, (partner, sign) in enumerate(zip(self.partners, self.signs, strict=True)):
            position, speed = model.jnt_qposadr[joint], model.jnt_dofadr[joint]
            if model.jnt_type[joint] == _FREE:
                pose, twist = slice(position, position + 7), slice(speed, speed + 6)
                mirrored = self._mirror_base(qpos[:, pose], qvel[:, twist], model.qpos0[pose])
                new_qpos[:, pose], new_qvel[:, twist] = mirrored
                continue
            target = model.jnt_qposadr[partner]
            travel = qpos[:, position] - model.qpos0[position]
            new_qpos[:, target] = model.qpos0[target] + sign * travel
            new_qvel[:, model.jnt_dofadr[partner]] = sign * qvel[:, speed]
        return new_qpos, new_qvel

    def _mirror_base(self, pose: Floats, twist: Floats, first: Floats) -> tuple[Floats, Floats]:
        """Mirror a free joint, whose angular velocity is in the body's own frame."""
        upright = _matrix_of(first[3:])
        local = upright.T @ self.reflection @ upright
        quaternions = np.zeros((len(pose), 4))
        for new, old in zip(quaternions, pose[:, 3:], strict=True):
            mujoco.mju_mat2Quat(new, (self.reflection @ _matrix_of(old) @ local).ravel())
            new *= np.sign(new @ first[3:] * (old @ first[3:]))  # q and -q are one rotation
        positions = first[:3] + (pose[:, :3] - first[:3]) @ self.reflection
        speeds = twist[:, :3] @ self.reflection, -twist[:, 3:] @ local
        return np.hstack([positions, quaternions]), np.hstack(speeds)

    def count_limbs(self) -> int:
        """Return the number of limbs on one side."""
        parents = _find_parents(self.model)
        return sum(
            parents[k] < 0 or not self.sides[parents[k]] for k in np.flatnonzero(self.sides > 0)
        )

    def measure_reach(self) -> float:
        """Return the distance from the base to the furthest of the robot's shapes."""
        model, data = self.model, mujoco.MjData(self.model)
        mujoco.mj_kinematics(model, data)
        base = model.body_rootid[model.jnt_bodyid[0]]
        centres = data.geom_xpos[model.body_rootid[model.geom_bodyid] == base]
        return float(np.linalg.norm(centres - data.xpos[base], axis=1).max())


def _matrix_of(quaternion: Floats) -> Floats:
    matrix = np.zeros(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def find_planes(model: Any) -> list[Plane]:
    """Return the planes that swap the legs of a robot which can travel over a floor.

    A leg has at least two joints. The two legs of a planar robot may lie in the plane itself.
    """
    bases = np.unique(model.body_rootid[model.jnt_bodyid])
    has_floor = (model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)).any()
    if len(bases) != 1 or not has_floor or (model.jnt_type == _BALL).any():
        return []
    if not np.isin(model.jnt_type[model.jnt_bodyid == bases[0]], (_FREE, _SLIDE)).any():
        return []
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    anchors = data.xanchor - data.xpos[bases[0]]
    planes = (_pair_joints(model, anchors, data.xaxis, normal) for normal in np.eye(3)[[1, 0]])
    return [x for x in planes if x and (x.sides > 0).sum() >= max(2 * x.count_limbs(), 1)]


def _find_parents(model: Any) -> NDArray[np.intp]:
    """Return the joint above each joint, or -1."""
    above = model.dof_parentid[model.jnt_dofadr]
    return np.where(above < 0, -1, model.dof_jntid[above])


def _pair_joints(model: Any, anchors: Floats, axes: Floats, normal: Floats) -> Plane | None:
    """Give each joint a mirror image, from the base outwards. Return None if one has none."""
    reflection = np.eye(3) - 2 * np.outer(normal, normal)
    tolerance = _MISS * np.ptp(anchors, axis=0).max()
    parents = _find_parents(model)
    partners = np.full(model.njnt, -1)
    signs, sides = np.ones(model.njnt), np.zeros(model.njnt, int)
    for joint, (kind, parent) in enumerate(zip(model.jnt_type, parents, strict=True)):
        if partners[joint] >= 0:
            continue
        cosines = axes @ reflection @ axes[joint]
        fits = (partners < 0) & (model.jnt_type == kind) & (np.abs(cosines) > 1 - _MISS)
        fits &= parents == (partners[parent] if parent >= 0 else -1)
        fits &= np.abs(anchors - reflection @ anchors[joint]).max(axis=1) <= tolerance
        if not fits.any():
            return None
        partner = int(np.flatnonzero(fits)[-1])  # another joint, if there is one
        partners[[joint, partner]] = partner, joint
        # A mirror reverses the sense of a rotation.
        signs[[joint, partner]] = np.sign(cosines[partner]) * (-1 if kind == _HINGE else 1)
        if partner != joint:
            inherited = sides[parent] if parent >= 0 else 0
            side = inherited or (-1 if anchors[joint] @ normal < -tolerance else 1)
            sides[[joint, partner]] = side, -side
    return Plane(model, reflection, partners, signs, sides)
