"""The constraint rows of contacts, with MuJoCo's weights and references.

All rows of a contact share the Jacobian of its point in the world's axes, where a free joint's
columns and a planar robot's third row are constants.
"""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco.mjx._src import constraint

from gpcompile.runtime.kernel.expr import Expr, Exprs, when, where
from gpcompile.runtime.tasks.mjx.constraints import Rows
from gpcompile.runtime.tasks.mjx.kinematics import BALL, FREE, SLIDE
from gpcompile.runtime.tasks.mjx.laws import Cone, Law, OneSided, any_of
from gpcompile.runtime.tasks.mjx.linalg import cross, identity

_PLANE, _HFIELD = int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_HFIELD)
_FROM_DATA = ("qvel", "xmat", "xanchor", "xaxis", "geom_xpos", "geom_xmat")


class ContactArrays(NamedTuple):
    """What the rows are made of. The first ten have an entry for each contact."""

    geoms: Any
    depth: Any  # the distance less the margin
    margin: Any
    pos: Any
    frame: Any
    friction: Any
    stiffness: Any  # this and the next two are MuJoCo's efc_KBIP
    damping: Any
    impedance: Any
    slip_damping: Any  # of an elliptic cone's other rows
    qvel: Any
    xmat: Any
    xanchor: Any
    xaxis: Any
    geom_xpos: Any
    geom_xmat: Any
    geom_rbound: Any
    body_invweight0: Any
    impratio: Any


def make_contact_arrays(m: Any, d: Any) -> ContactArrays:
    contact = d._impl.contact
    depth = contact.dist - contact.includemargin
    soften = jax.vmap(functools.partial(constraint._kbi, m))
    is_given = contact.solreffriction.any(axis=1, keepdims=True)
    slip_solref = jnp.where(is_given, contact.solreffriction, contact.solref)
    stiffness, damping, impedance = soften(contact.solref, contact.solimp, depth)
    return ContactArrays(
        geoms=contact.geom,
        depth=depth,
        margin=contact.includemargin,
        stiffness=stiffness,
        damping=damping,
        impedance=impedance,
        slip_damping=soften(slip_solref, contact.solimp, depth)[1],
        impratio=m.opt.impratio,
        **{name: getattr(contact, name) for name in ("pos", "frame", "friction")},
        **{name: getattr(d, name) for name in _FROM_DATA},
        **{name: getattr(m, name) for name in ("geom_rbound", "body_invweight0")},
    )


def group_contact_rows(m: Any, layout: Any, arrays: ContactArrays) -> Iterator[Rows]:
    """Yield a group for each contact that can act. `layout` is MJX's `Data._impl`."""
    for k, test in _nest_tests(m, arrays).items():
        first, dim = layout.contact.efc_address[k], layout.contact.dim[k]
        if test.value != 0 and (rows := _make_rows(m, arrays, k, test, first, dim)):
            yield rows


def _nest_tests(m: Any, arrays: ContactArrays) -> dict[int, Expr]:
    """Return whether each contact touches, under a test of its geoms and one of their types.

    One branch then skips all the idle contacts of a box, or of all boxes.
    """
    tree: dict[Any, dict[Any, list[int]]] = {}
    for k, geoms in enumerate(arrays.geoms):
        pair = tuple(x.value for x in geoms)
        tree.setdefault(tuple(m.geom_type[list(pair)]), {}).setdefault(pair, []).append(k)
    tests = {}
    # The first group to add to the Hessian also copies it, so likely feet, such as spheres, lead.
    for pairs in sorted(tree.values(), key=lambda pairs: max(map(len, pairs.values()))):
        touching = {pair: _test_pair(m, arrays, pair, slots) for pair, slots in pairs.items()}
        any_pair = any_of(touching.values())
        for pair, slots in pairs.items():
            outer = _narrow(any_pair, touching[pair])
            for k in slots:
                tests[k] = _narrow(outer, outer & (arrays.depth[k] < 0)) if slots[1:] else outer
    return tests


def _narrow(broad: Expr, test: Expr) -> Expr:
    """Return a `test` that implies `broad`, and skip it where `broad` holds in no lane."""
    narrowed: Expr = test if test == broad else when(broad, [test], [test.like(False)])[0]
    return narrowed


def _test_pair(m: Any, arrays: ContactArrays, pair: tuple[int, int], slots: list[int]) -> Expr:
    """Test whether two geoms touch, after a broad phase with their bounding spheres."""
    touches = any_of(arrays.depth[k] < 0 for k in slots)
    first, second = pair
    apart = arrays.geom_xpos[second] - arrays.geom_xpos[first]
    reach = arrays.geom_rbound[first] + arrays.geom_rbound[second] + arrays.margin[slots[0]]
    if m.geom_type[first] == _HFIELD or (m.geom_type[first] == _PLANE and len(slots) <= 2):
        return touches  # a sphere or a capsule costs no more than its broad phase
    near = apart @ apart < reach * reach
    if m.geom_type[first] == _PLANE:
        near = arrays.geom_xmat[first][:, 2] @ apart < reach
    return _narrow(near, touches & near)


def _make_rows(
    m: Any, arrays: ContactArrays, k: int, test: Expr, first: int, dim: int
) -> Rows | None:
    """Return the rows of contact `k`, or None if no dof moves it."""
    bodies = m.geom_bodyid[[x.value for x in arrays.geoms[k]]]
    # Between geoms that are apart, a collider's point and frame need not be finite.
    mask = np.frompyfunc(lambda x: where(test, x, 0) if x.value is None else x, 1, 1)
    columns = _point_jacobian(m, arrays, bodies, mask(arrays.pos[k]))
    if not columns:
        return None
    dofs, friction = sorted(columns), arrays.friction[k, : dim - 1]
    jacobian = np.array([columns[dof] for dof in dofs]).T[: 3 if dim <= 3 else 6]
    mixing = np.kron(np.eye(2), mask(arrays.frame[k]))[:dim, : len(jacobian)]
    impedance, invweight = arrays.impedance[k], arrays.body_invweight0[bodies, 0].sum()

    def weigh(invweight: Expr) -> Expr:
        softness = (invweight * (1 - impedance)).op("max", impedance * mujoco.mjMINVAL)
        return where(test, impedance / softness, 0)

    spring = arrays.stiffness[k] * impedance * where(test, arrays.depth[k], 0)
    velocity = jacobian @ arrays.qvel[dofs]
    law: Law
    if dim > 1 and int(m.opt.cone) == int(mujoco.mjtCone.mjCONE_ELLIPTIC):
        addresses = [[first + row] for row in range(dim)]
        shares = [friction[0] * friction[0] / (mu * mu) / arrays.impratio for mu in friction]
        weights = np.array([weigh(invweight * share) for share in [1, *shares]])
        law = Cone(weights, friction, friction[0] / arrays.impratio.op("sqrt"))
        speeds = mixing @ velocity
        aref = -np.array(
            [speeds[0] * arrays.damping[k] + spring, *speeds[1:] * arrays.slip_damping[k]]
        )
    else:
        if dim > 1:
            square = friction[0] * friction[0]
            invweight = invweight * ((square + 1) * square * 2 / arrays.impratio)
        addresses, mixing = _find_edges(mixing, friction, jacobian, first)
        law = OneSided(np.array([weigh(invweight) * len(alike) for alike in addresses]))
        aref = -(mixing @ velocity * arrays.damping[k] + spring)
    if len(mixing) == 1:
        jacobian, mixing = mixing @ jacobian, identity(spring)[:1, :1]
    return Rows(test, addresses, dofs, jacobian, mixing, aref, law)


def _find_edges(
    frame: Exprs, friction: Exprs, jacobian: Exprs, first: int
) -> tuple[list[list[int]], Exprs]:
    """Return the distinct edges of a friction pyramid, and the addresses that each stands for.

    A planar robot's pyramid has two equal edges, which act as one of twice the weight.
    """
    frame = frame * np.array([any(x.value != 0 for x in row) for row in jacobian], float)
    sides = [
        axis * mu * sign for axis, mu in zip(frame[1:], friction, strict=True) for sign in (1, -1)
    ]
    alike: dict[tuple[Expr, ...], list[int]] = {}
    for address, side in enumerate(sides or [0], first):
        alike.setdefault(tuple(frame[0] + side), []).append(address)
    return list(alike.values()), np.array(list(alike))


def _point_jacobian(m: Any, arrays: ContactArrays, bodies: Any, point: Exprs) -> dict[int, Exprs]:
    """Return what each dof adds to the second body's velocity over the first's, linear first."""
    first, second = (_find_dofs(m, body) for body in bodies)
    level = identity(point[0])
    columns = {}
    for dof in first ^ second:
        joint = m.dof_jntid[dof]
        kind, place = m.jnt_type[joint], dof - m.jnt_dofadr[joint]
        if kind == SLIDE or (kind == FREE and place < 3):
            column = [*(arrays.xaxis[joint] if kind == SLIDE else level[place]), *level[0] * 0]
        else:
            axis = arrays.xaxis[joint]
            if kind in (FREE, BALL):
                axis = arrays.xmat[m.dof_bodyid[dof]][:, place % 3]
            column = [*cross(axis, point - arrays.xanchor[joint]), *axis]
        columns[dof] = np.array(column) * (1 if dof in second else -1)
    return columns


def _find_dofs(m: Any, body: int) -> set[int]:
    """Return the dofs that move a body."""
    dofs: set[int] = set()
    while body:
        dofs.update(range(m.body_dofadr[body], m.body_dofadr[body] + m.body_dofnum[body]))
        body = m.body_parentid[body]
    return dofs
