"""Forward kinematics by rotation matrices, in which a planar robot's zeros and ones are exact."""

import functools
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.runtime.kernel.elementary import apply_function
from gpcompile.runtime.kernel.expr import Expr, Exprs
from gpcompile.runtime.kernel.scalar_call import scalar_call
from gpcompile.runtime.tasks.mjx.linalg import cross, cross_matrix, identity, snapped, unit

FREE, BALL, SLIDE = (int(getattr(mujoco.mjtJoint, f"mjJNT_{x}")) for x in ("FREE", "BALL", "SLIDE"))
_FROM_MODEL = """
    qpos0 jnt_pos jnt_axis body_pos body_quat body_ipos body_iquat geom_pos geom_quat site_pos
    site_quat
""".split()  # noqa: SIM905
_FROM_DATA = ["qpos", "mocap_pos", "mocap_quat"]
_RESULTS = """
    qpos xanchor xaxis xpos xmat xquat xipos ximat geom_xpos geom_xmat site_xpos site_xmat
""".split()  # noqa: SIM905


class _Frame(NamedTuple):
    pos: Exprs
    mat: Exprs
    quat: Exprs  # the same rotation again; it costs nothing unless it is read

    def child(self, pos: Exprs, quat: Exprs) -> "_Frame":
        mat = self.mat @ snapped(quat_matrix(quat))
        return _Frame(self.pos + self.mat @ pos, mat, _product(self.quat, quat))


def kinematics(m: Any, d: Any) -> Any:
    given = [getattr(m, name) for name in _FROM_MODEL] + [getattr(d, name) for name in _FROM_DATA]
    shapes = [getattr(d, name).shape for name in _RESULTS]
    results = scalar_call(functools.partial(_compute_frames, m), shapes, *given)
    return d.replace(**dict(zip(_RESULTS, results, strict=True)))


def _compute_frames(m: Any, *arrays: Exprs) -> list[Exprs]:
    fields = dict(zip(_FROM_MODEL + _FROM_DATA, arrays, strict=True))
    qpos, origin, level = fields["qpos"].copy(), fields["body_pos"][0], fields["body_quat"][0]
    bodies, anchors, axes = [_Frame(origin, quat_matrix(level), level)], [], []
    for body in range(1, m.nbody):
        pos, quat = fields["body_pos"][body], fields["body_quat"][body]
        if (mocap := m.body_mocapid[body]) >= 0:
            pos, quat = fields["mocap_pos"][mocap], unit(fields["mocap_quat"][mocap], level)
        frame = bodies[m.body_parentid[body]].child(pos, quat)
        for joint in range(m.body_jntadr[body], m.body_jntadr[body] + m.body_jntnum[body]):
            kind, at = m.jnt_type[joint], m.jnt_qposadr[joint]
            offset, axis = fields["jnt_pos"][joint], snapped(fields["jnt_axis"][joint])
            anchors.append(qpos[at : at + 3] if kind == FREE else frame.pos + frame.mat @ offset)
            axes.append(axis if kind == FREE else frame.mat @ axis)
            if kind in (FREE, BALL):
                at += 3 * (kind == FREE)
                qpos[at : at + 4] = quat = unit(qpos[at : at + 4], level)
                frame = (bodies[0] if kind == FREE else frame).child(origin, quat)
            elif kind == SLIDE:
                frame = frame._replace(pos=frame.pos + axes[-1] * (qpos[at] - fields["qpos0"][at]))
            else:
                frame = _turn_frame(frame, axis, qpos[at] - fields["qpos0"][at])
            if kind != SLIDE:
                frame = frame._replace(pos=anchors[-1] - frame.mat @ offset)
        bodies.append(frame)
    results = [qpos, anchors, axes, *zip(*bodies, strict=True)]
    owners = {"body_i": range(m.nbody), "geom_": m.geom_bodyid, "site_": m.site_bodyid}
    for part, ids in owners.items():
        poses = zip(ids, fields[f"{part}pos"], fields[f"{part}quat"], strict=True)
        frames = [bodies[body].child(pos, quat) for body, pos, quat in poses]
        results += [[x.pos for x in frames], [x.mat for x in frames]]
    return results


def _turn_frame(frame: _Frame, axis: Exprs, angle: Expr) -> _Frame:
    half_cos, half_sin = _cos_sin(angle * 0.5)
    quat = _product(frame.quat, np.array([half_cos, *(axis * half_sin)]))
    return frame._replace(mat=frame.mat @ hinge_matrix(axis, angle), quat=quat)


def _cos_sin(x: Expr) -> list[Expr]:
    return [Expr(x.g, apply_function(x.g, name, "f", x.node)) for name in ("cos", "sin")]


def hinge_matrix(axis: Exprs, angle: Expr) -> Exprs:
    """Return the rotation about an axis, by Rodrigues' formula."""
    cos, sin = _cos_sin(angle)
    along = np.outer(axis, axis)
    return along + (identity(angle) - along) * cos + cross_matrix(axis) * sin


def quat_matrix(quat: Exprs) -> Exprs:
    w, x, y, z = quat
    a, b, c = x + x, y + y, z + z
    return np.array([
        [1 - y * b - z * c, x * b - w * c, x * c + w * b],
        [x * b + w * c, 1 - x * a - z * c, y * c - w * a],
        [x * c - w * b, y * c + w * a, 1 - x * a - y * b],
    ])  # fmt: skip


def _product(p: Exprs, q: Exprs) -> Exprs:
    return np.array(
        [p[0] * q[0] - p[1:] @ q[1:], *(q[1:] * p[0] + p[1:] * q[0] + cross(p[1:], q[1:]))]
    )
