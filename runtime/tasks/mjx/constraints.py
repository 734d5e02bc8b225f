"""Constraint rows in groups, each with a test for whether the group can act at all.

MJX makes the rows of equalities, dry friction and limits. `contact_rows.py` makes the others.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from mujoco.mjx._src import constraint

from gpcompile.runtime.kernel.expr import Expr, Exprs, when, where_each
from gpcompile.runtime.tasks.mjx.equalities import with_drift
from gpcompile.runtime.tasks.mjx.laws import DryFriction, Equality, Law, OneSided, any_of


class Rows(NamedTuple):
    """Their efc_J is `mixing @ jacobian`, so a pyramid's edges share the rows of one point."""

    test: Expr  # where it is false, these give no force
    addresses: list[list[int]]  # for each, the rows of MJX that it stands for
    dofs: list[int]  # the columns of the Jacobian that are not all 0
    jacobian: Exprs
    mixing: Exprs
    aref: Exprs
    law: Law

    def project(self, vector: Exprs) -> Exprs:
        """Return `efc_J @ vector`."""
        return self.mixing @ (self.jacobian @ vector[self.dofs])

    def x(self, qacc: Exprs) -> Exprs:
        return self.project(qacc) - self.aref


class JointArrays(NamedTuple):
    """MJX's efc arrays, without the rows of contacts."""

    J: Any
    aref: Any
    D: Any
    frictionloss: Any
    pos: Any
    margin: Any


def make_joint_arrays(m: Any, d: Any) -> JointArrays:
    # MJX picks contacts by their dimension, so it finds none here.
    contact = d._impl.contact.replace(dim=np.zeros_like(d._impl.contact.dim))
    d = with_drift(m, constraint.make_constraint(m, d.tree_replace({"_impl.contact": contact})))
    return JointArrays(*(getattr(d._impl, f"efc_{name}") for name in JointArrays._fields))


def group_joint_rows(layout: Any, arrays: JointArrays) -> Iterator[Rows]:
    """Yield the groups. `layout` is MJX's `Data._impl`, of which only the sizes are read."""
    first_friction, first_limit, end = np.cumsum([layout.ne, layout.nf, layout.nl]).tolist()
    for k in range(first_limit):
        always = arrays.D[k].like(0) < 1
        law: Law = Equality(arrays.D[k : k + 1])
        if k >= first_friction:
            law = DryFriction(arrays.D[k], arrays.frictionloss[k])
        yield _select_rows(arrays, always, [k], law)
    if first_limit < end:
        yield _group_limits(arrays, range(first_limit, end))


def _select_rows(arrays: JointArrays, test: Expr, addresses: Sequence[int], law: Law) -> Rows:
    jacobian, aref = arrays.J[addresses], arrays.aref[addresses]
    dofs = [j for j, column in enumerate(jacobian.T) if any(x.value != 0 for x in column)]
    mixing = np.eye(len(aref)) * aref[0].like(1)
    return Rows(test, [[k] for k in addresses], dofs, jacobian[:, dofs], mixing, aref, law)


def _group_limits(arrays: JointArrays, addresses: range) -> Rows:
    """Put all limits in one group, since each costs less in the solver than a branch would."""
    aref, weights = arrays.aref.copy(), arrays.D.copy()
    tests = [arrays.pos[k] < arrays.margin[k] for k in addresses]
    for k, test in zip(addresses, tests, strict=True):
        idle = [aref[k].like(0)] * 2
        aref[k], weights[k] = when(test, where_each(test, [aref[k], weights[k]], idle), idle)
    law = OneSided(weights[addresses])
    return _select_rows(arrays._replace(aref=aref), any_of(tests), addresses, law)
