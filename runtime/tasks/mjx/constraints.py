"""MJX's constraint rows in groups, each with a test for whether it can act at all.

A row's `x` is its acceleration less its reference, `efc_J @ qacc - efc_aref`. A law gives the
forces at `x`, and how fast they fall with it.
"""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.runtime.kernel.expr import Expr, Exprs, when, where, where_each

Law = Callable[[Exprs, Exprs], tuple[Exprs, Exprs]]  # (efc_D, x) to a vector and a matrix


class Rows(NamedTuple):
    test: Expr  # where it is false, these give no force
    addresses: list[list[int]]  # for each, the rows of MJX that it stands for
    dofs: list[int]  # the columns of the Jacobian that are not all 0
    jacobian: Exprs
    aref: Exprs
    weights: Exprs  # efc_D
    law: Law
    saturates: bool = False  # at both ends, with the same stiffness in each

    def x(self, qacc: Exprs) -> Exprs:
        return self.jacobian @ qacc[self.dofs] - self.aref

    def response(self, x: Exprs) -> tuple[Exprs, Exprs]:
        return self.law(self.weights, x)


class Arrays(NamedTuple):
    """What is read of MJX's model and data."""

    jacobian: Any
    aref: Any
    weights: Any
    frictionloss: Any
    pos: Any
    margin: Any
    geoms: Any  # this and the next three have an entry for each contact
    dist: Any
    includemargin: Any
    friction: Any
    geom_xpos: Any
    geom_rbound: Any
    impratio: Any


def arrays_of(m: Any, d: Any) -> Arrays:
    own, contact = d._impl, d._impl.contact
    rows = own.efc_J, own.efc_aref, own.efc_D, own.efc_frictionloss, own.efc_pos, own.efc_margin
    contacts = contact.geom, contact.dist, contact.includemargin, contact.friction
    return Arrays(*rows, *contacts, d.geom_xpos, m.geom_rbound, m.opt.impratio)


def groups_of(m: Any, layout: Any, arrays: Arrays) -> list[Rows]:
    """`layout` is MJX's `Data._impl`, of which only the sizes and addresses are read."""
    return [rows for rows in _groups(m, layout, arrays) if rows.dofs and rows.test.value != 0]


def _groups(m: Any, layout: Any, arrays: Arrays) -> Iterator[Rows]:
    always = arrays.impratio.like(0) < 1
    frictions, limits, contacts = np.cumsum([layout.ne, layout.nf, layout.nl]).tolist()
    for k in range(frictions):
        yield _rows(arrays, always, [k], _equality)
    for k in range(frictions, limits):
        law = functools.partial(_dry_friction, arrays.frictionloss[k])
        yield _rows(arrays, always, [k], law)._replace(saturates=True)
    if limits < contacts:
        yield _limits(arrays, range(limits, contacts))
    for k, (first, dim) in enumerate(
        zip(layout.contact.efc_address, layout.contact.dim, strict=True)
    ):
        test = _touching(m, arrays, k)
        if dim > 1 and int(m.opt.cone) == int(mujoco.mjtCone.mjCONE_ELLIPTIC):
            law = functools.partial(_cone, arrays.friction[k, : dim - 1], arrays.impratio)
            yield _rows(arrays, test, range(first, first + dim), law)
        else:
            yield _rows(arrays, test, range(first, first + max(2 * dim - 2, 1)), _one_sided)


def _rows(arrays: Arrays, test: Expr, addresses: Sequence[int], law: Law) -> Rows:
    """A planar robot's pyramid has two equal edges, which act as one of twice the weight."""
    alike: dict[object, list[int]] = {}
    for k in addresses:
        key = (*arrays.jacobian[k], arrays.aref[k]) if law is _one_sided else k
        alike.setdefault(key, []).append(k)
    merged, kept = list(alike.values()), [own[0] for own in alike.values()]
    dofs = [
        j for j, column in enumerate(arrays.jacobian[kept].T) if any(x.value != 0 for x in column)
    ]
    weights = np.array([arrays.weights[own].sum() for own in merged])
    return Rows(
        test, merged, dofs, arrays.jacobian[np.ix_(kept, dofs)], arrays.aref[kept], weights, law
    )


def _limits(arrays: Arrays, addresses: range) -> Rows:
    """Each costs less in the solver than a branch would, so they share one."""
    aref, weights = arrays.aref.copy(), arrays.weights.copy()
    tests = [arrays.pos[k] < arrays.margin[k] for k in addresses]
    for k, test in zip(addresses, tests, strict=True):
        idle = [aref[k].like(0), aref[k].like(1)]
        aref[k], weights[k] = when(test, where_each(test, [aref[k], weights[k]], idle), idle)
    arrays = arrays._replace(aref=aref, weights=weights)
    return _rows(arrays, functools.reduce(operator.or_, tests), addresses, _one_sided)


def _touching(m: Any, arrays: Arrays, contact: int) -> Expr:
    """With a broad phase of bounding spheres, which a plane does not have."""
    margin, pair = arrays.includemargin[contact], [x.value for x in arrays.geoms[contact]]
    test: Expr = arrays.dist[contact] - margin < 0
    if m.geom_type[pair].min() <= int(mujoco.mjtGeom.mjGEOM_HFIELD):
        return test
    apart = arrays.geom_xpos[pair[0]] - arrays.geom_xpos[pair[1]]
    reach = arrays.geom_rbound[pair].sum() + margin
    near = apart @ apart < reach * reach
    narrowed: Expr = when(near, [test & near], [test.like(False)])[0]
    return narrowed


def _diagonal(values: Exprs) -> Exprs:
    matrix = np.full((len(values), len(values)), values[0].like(0))
    np.fill_diagonal(matrix, values)
    return matrix


def _equality(weights: Exprs, x: Exprs) -> tuple[Exprs, Exprs]:
    return -(weights * x), _diagonal(weights)


def _dry_friction(loss: Expr, weights: Exprs, x: Exprs) -> tuple[Exprs, Exprs]:
    (pull,) = weights * x
    return np.array([-pull.clip(-loss, loss)]), _diagonal([where(abs(pull) < loss, weights[0], 0)])


def _one_sided(weights: Exprs, x: Exprs) -> tuple[Exprs, Exprs]:
    acting = np.array([where(own < 0, weight, 0) for weight, own in zip(weights, x, strict=True)])
    return -(acting * x), _diagonal(acting)


def _cone(friction: Exprs, impratio: Expr, weights: Exprs, x: Exprs) -> tuple[Exprs, Exprs]:
    """An elliptic contact parts, sticks, or slides with its force on the cone."""
    mu = friction[0] / impratio.op("sqrt")
    normal, slip = x[0] * mu, x[1:] * friction
    speed = (slip @ slip).op("sqrt")
    depth, sticks = normal - mu * speed, ~(mu * normal + speed > 0)
    weight = where((depth < 0) & ~sticks, weights[0] / (mu * mu * (mu * mu + 1)), 0)
    # While it slides, the cost is weight * depth^2 / 2. These are depth's two derivatives.
    inverse = 1 / speed.op("max", 1e-15)
    way = slip * inverse * friction
    slope = np.array([mu, *(way * -mu)])
    curvature = _diagonal([mu.like(0), *(friction * friction)])
    curvature[1:, 1:] -= np.outer(way, way)
    held = where_each(sticks & (depth < 0), weights, [0] * len(x))
    sliding = np.outer(slope * weight, slope) - curvature * (weight * depth * mu * inverse)
    return -(held * x) - slope * (weight * depth), _diagonal(held) + sliding
