"""The mass matrix and the bias forces, by Featherstone's recursions in each link's own axes.

There a link's inertia is constant, and a hinge mixes only two coordinates. That takes about half
of the operations that MJX needs in the world's axes.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from mujoco import mjx
from mujoco.mjx._src import support

from gpcompile.runtime.kernel.expr import Exprs
from gpcompile.runtime.kernel.scalar_call import scalar_call
from gpcompile.runtime.tasks.mjx.kinematics import BALL, FREE, SLIDE, hinge_matrix, quat_matrix
from gpcompile.runtime.tasks.mjx.linalg import cross, cross_matrix, identity, snapped, symmetric

_FROM_MODEL = """
    qpos0 jnt_pos jnt_axis body_pos body_quat body_ipos body_iquat body_mass body_inertia
    dof_armature
""".split()  # noqa: SIM905
_FROM_DATA = ["qpos", "qvel", "xmat"]


class _Inertia(NamedTuple):
    """The inertia of rigid bodies about the origin of a frame."""

    mass: Any
    moment: Exprs  # the mass times the centre of mass
    tensor: Exprs

    def plus(self, other: "_Inertia") -> "_Inertia":
        return _Inertia(*(a + b for a, b in zip(self, other, strict=True)))

    def moved(self, rotation: Exprs, offset: Exprs) -> "_Inertia":
        """Return this inertia in an outer frame, in which its own frame has the given pose."""
        moment = rotation @ self.moment
        shift = cross_matrix(offset) @ cross_matrix(moment + offset * (self.mass * 0.5))
        tensor = rotation @ self.tensor @ rotation.T - (shift + shift.T)
        return _Inertia(self.mass, moment + offset * self.mass, symmetric(tensor))


class _Link(NamedTuple):
    """A frame that one joint turns or slides. Link 0 is the world."""

    parent: int
    rotation: Exprs  # this and the offset are its pose in the parent's frame
    offset: Exprs
    dofs: list[int]
    axes: Exprs  # [dof, 3]
    slides: bool = False

    def to_parent(self, force: Exprs, torque: Exprs) -> tuple[Exprs, Exprs]:
        force = self.rotation @ force
        return force, self.rotation @ torque + cross(self.offset, force)

    def along_axes(self, force: Exprs, torque: Exprs) -> Exprs:
        return self.axes @ (force if self.slides else torque)


def set_mass_matrix(m: Any, d: Any) -> Any:
    """Replace `smooth.crb`."""
    matrix = _call(_mass_matrix, m, d, (m.nv, m.nv))
    if support.is_sparse(m):
        matrix = matrix[np.repeat(np.arange(m.nv), m.M_rownnz), m.M_colind]
    return d.tree_replace({"_impl.M": matrix})


def set_bias_forces(m: Any, d: Any) -> Any:
    """Replace `smooth.rne`."""
    gravity = m.opt.gravity * (not m.opt.disableflags & mjx.DisableBit.GRAVITY)
    return d.replace(qfrc_bias=_call(_bias_forces, m, d, (m.nv,), gravity=gravity))


def _call(function: Any, m: Any, d: Any, shape: tuple[int, ...], **more: Any) -> Any:
    fields = {x: getattr(m, x) for x in _FROM_MODEL} | {x: getattr(d, x) for x in _FROM_DATA} | more

    def on_scalars(*arrays: Exprs) -> list[Exprs]:
        scalars = dict(zip(fields, arrays, strict=True))
        return [function(scalars, *_build_links(m, scalars))]

    return scalar_call(on_scalars, [shape], *fields.values())[0]


def _build_links(m: Any, fields: dict[str, Exprs]) -> tuple[list[_Link], list[_Inertia]]:
    """Return the links, parents first, and the inertia of the bodies that are fixed to each."""
    origin, qpos = fields["body_pos"][0], fields["qpos"]
    level = identity(origin[0])
    links = [_Link(0, level, origin, [], level[:0])]
    carried: dict[int, list[_Inertia]] = {}
    places = [(0, level, origin)]  # for each body, its link and its pose in that link
    for body in range(1, m.nbody):
        link, rotation, offset = places[m.body_parentid[body]]
        offset = offset + rotation @ fields["body_pos"][body]
        rotation = snapped(rotation @ snapped(quat_matrix(fields["body_quat"][body])))
        if m.body_mocapid[body] >= 0:
            rotation = fields["xmat"][body]
        for joint in range(m.body_jntadr[body], m.body_jntadr[body] + m.body_jntnum[body]):
            kind, at, dof = m.jnt_type[joint], m.jnt_qposadr[joint], m.jnt_dofadr[joint]
            anchor, axis = fields["jnt_pos"][joint], snapped(fields["jnt_axis"][joint])
            travel = qpos[at] - fields["qpos0"][at]
            if kind == FREE:  # three slides along the world's axes, and then a ball
                links.append(_Link(0, level, origin, [dof, dof + 1, dof + 2], level, slides=True))
                link, rotation, offset, anchor = len(links) - 1, level, origin, origin
                kind, at, dof = BALL, at + 3, dof + 3
            offset = offset + rotation @ anchor
            if kind == SLIDE:
                offset = offset + rotation @ axis * travel
            elif kind == BALL:
                rotation = rotation @ quat_matrix(qpos[at : at + 4])
            else:
                rotation = rotation @ hinge_matrix(axis, travel)
            axes = level if kind == BALL else axis[None]
            dofs = list(range(dof, dof + len(axes)))
            links.append(_Link(link, rotation, offset, dofs, axes, kind == SLIDE))
            link, rotation, offset = len(links) - 1, level, -anchor
        places.append((link, rotation, offset))
        principal = _Inertia(
            fields["body_mass"][body], origin, level * fields["body_inertia"][body]
        )
        tilt = snapped(rotation @ snapped(quat_matrix(fields["body_iquat"][body])))
        centre = offset + rotation @ fields["body_ipos"][body]
        carried.setdefault(link, []).append(principal.moved(tilt, centre))
    massless = _Inertia(origin[0], origin, level * 0)
    inertias = [
        functools.reduce(_Inertia.plus, carried.get(k, []), massless) for k in range(len(links))
    ]
    return links, inertias


def _mass_matrix(fields: dict[str, Exprs], links: list[_Link], inertias: list[_Inertia]) -> Exprs:
    """Compute the mass matrix by the composite rigid body algorithm."""
    armature, composites = fields["dof_armature"], list(inertias)
    matrix = np.full((len(armature), len(armature)), armature[0].like(0))
    for k in range(len(links) - 1, 0, -1):
        link, (mass, moment, tensor) = links[k], composites[k]
        for dof, axis in zip(link.dofs, link.axes, strict=True):
            # The force and the torque that a unit acceleration of this dof takes.
            load = (axis * mass, cross(moment, axis))
            if not link.slides:
                load = (cross(axis, moment), tensor @ axis)
            ancestor = link
            while ancestor.dofs:
                matrix[dof, ancestor.dofs] = ancestor.along_axes(*load)
                load, ancestor = ancestor.to_parent(*load), links[ancestor.parent]
            matrix[dof, dof] += armature[dof]
        if link.parent:
            moved = composites[k].moved(link.rotation, link.offset)
            composites[link.parent] = composites[link.parent].plus(moved)
    return symmetric(matrix)


def _bias_forces(fields: dict[str, Exprs], links: list[_Link], inertias: list[_Inertia]) -> Exprs:
    """Compute gravity and the velocity terms by the recursive Newton-Euler algorithm."""
    qvel, still = fields["qvel"], links[0].offset
    # A link's angular velocity, its angular acceleration, and the acceleration of its origin.
    motions = [(still, still, -fields["gravity"])]
    loads = [(still, still)]
    for link, (mass, moment, tensor) in zip(links[1:], inertias[1:], strict=True):
        spin, spin_up, acceleration = motions[link.parent]
        acceleration = acceleration + _relative_acceleration(spin, spin_up, link.offset)
        spin, spin_up, acceleration = (x @ link.rotation for x in (spin, spin_up, acceleration))
        rate = qvel[link.dofs] @ link.axes
        if link.slides:
            acceleration = acceleration + cross(spin, rate + rate)
        else:
            spin_up = spin_up + cross(spin, rate)
            spin = spin + rate
        motions.append((spin, spin_up, acceleration))
        force = acceleration * mass + _relative_acceleration(spin, spin_up, moment)
        torque = tensor @ spin_up + cross(spin, tensor @ spin) + cross(moment, acceleration)
        loads.append((force, torque))
    bias = np.empty_like(qvel)
    for k in range(len(links) - 1, 0, -1):
        link = links[k]
        bias[link.dofs] = link.along_axes(*loads[k])
        force, torque = link.to_parent(*loads[k])
        loads[link.parent] = (loads[link.parent][0] + force, loads[link.parent][1] + torque)
    return bias


def _relative_acceleration(spin: Exprs, spin_up: Exprs, arm: Exprs) -> Exprs:
    """Return the acceleration of a point on a rigid body, less that of the body's origin."""
    return cross(spin_up, arm) + cross(spin, cross(spin, arm))
