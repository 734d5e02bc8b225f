"""MuJoCo's Newton solver: its warm start, its steps and its limit on their number.

It skips the rows that act in no lane, and ends once a whole step has reached the minimum, where
MuJoCo's tolerance would keep float32 stirring its own rounding.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from mujoco import mjx

from gpcompile.runtime.kernel.expr import Expr, Exprs, repeat, when, where, where_each
from gpcompile.runtime.kernel.scalar_call import scalar_call
from gpcompile.runtime.tasks.mjx.constraints import (
    JointArrays,
    Rows,
    group_joint_rows,
    make_joint_arrays,
)
from gpcompile.runtime.tasks.mjx.contact_rows import (
    ContactArrays,
    group_contact_rows,
    make_contact_arrays,
)
from gpcompile.runtime.tasks.mjx.laws import any_of
from gpcompile.runtime.tasks.mjx.linalg import quadratic_form, solve_symmetric, symmetric

_FLAT = 1e-4  # of the slope at the start of a line search: what counts as none
_ROUNDING = 1e-6
_NEGLIGIBLE = 1e-7  # of the costs: a step that gains less is the last
_AMPLE = 20  # iterations, within which the solver converges from any start


class _Problem(NamedTuple):
    mass: Exprs
    qfrc_smooth: Exprs
    groups: list[Rows]
    iterations: int
    ls_iterations: int

    def imbalance(self, qacc: Exprs) -> Exprs:
        """Return the force that the constraints must give for this acceleration."""
        return self.mass @ qacc - self.qfrc_smooth

    def add_up(self, totals: Exprs, add: Callable[[Rows, Exprs], Any]) -> Exprs:
        """Let each group add to the totals, under a branch on its test."""
        for rows in self.groups:
            totals = when(rows.test, add(rows, totals), totals)
        return totals


def converges(m: Any) -> bool:
    """Say whether the model's solver always runs until the forces balance."""
    return bool(m.opt.solver == mjx.SolverType.NEWTON and m.opt.iterations >= _AMPLE)


def solve(m: Any, d: Any, mass: Any) -> Any:
    """Replace `solver.solve`."""
    start = d.qacc_smooth if m.opt.disableflags & mjx.DisableBit.WARMSTART else d.qacc_warmstart
    qacc, qfrc, force = scalar_call(
        functools.partial(_solve, m, d._impl),
        [d.qacc.shape, d.qacc.shape, d._impl.efc_force.shape],
        *(mass, d.qfrc_smooth, d.qacc_smooth, start),
        *(*make_joint_arrays(m, d), *make_contact_arrays(m, d)),
    )
    return d.tree_replace({"qacc": qacc, "qfrc_constraint": qfrc, "_impl.efc_force": force})


def _solve(
    m: Any, layout: Any, mass: Exprs, qfrc_smooth: Exprs, smooth: Exprs, warm: Exprs, *arrays: Any
) -> list[Exprs]:
    count, zero = len(JointArrays._fields), smooth[0].like(0)
    groups = [
        *group_joint_rows(layout, JointArrays(*arrays[:count])),
        *group_contact_rows(m, layout, ContactArrays(*arrays[count:])),
    ]
    groups = [rows for rows in groups if rows.dofs and rows.test.value != 0]
    problem = _Problem(mass, qfrc_smooth, groups, int(m.opt.iterations), int(m.opt.ls_iterations))
    if not groups:
        qacc = smooth
    elif converges(m):  # the start changes no result, so the smooth acceleration is not needed
        qacc = _iterate(problem, zero < 1, warm)
    else:
        qacc = _iterate_from_better(problem, warm, smooth)
    qfrc, force = np.full(len(qacc), zero), np.full(layout.nefc, zero)
    for rows in groups:
        forces = when(rows.test, rows.law.respond(rows.x(qacc))[0], [zero] * len(rows.aref))
        total = qfrc[rows.dofs] + forces @ rows.mixing @ rows.jacobian
        qfrc[rows.dofs] = when(rows.test, total, qfrc[rows.dofs])
        for addresses, shared in zip(rows.addresses, forces, strict=True):
            force[addresses] = shared / len(addresses)
    if converges(m):  # the same, but it costs less and is rounded less
        qfrc = problem.imbalance(qacc)
    return [qacc, qfrc, force]


def _iterate(problem: _Problem, live: Expr, start: Exprs) -> Exprs:
    def step(live: Expr, *values: Expr) -> list[Expr]:
        qacc = np.array(values)
        return _take_newton_step(problem, live, qacc, problem.imbalance(qacc))

    return repeat(step, [live, *start], problem.iterations)[1:]


def _iterate_from_better(problem: _Problem, warm: Exprs, smooth: Exprs) -> Exprs:
    """Start from the warm start or from the smooth acceleration, whichever costs less."""

    def add_excess(rows: Rows, totals: Exprs) -> Exprs:
        return totals + (rows.law.cost(rows.x(warm)) - rows.law.cost(rows.x(smooth)))

    acting, imbalance = any_of(rows.test for rows in problem.groups), problem.imbalance(warm)
    (excess,) = problem.add_up(np.array([imbalance @ (warm - smooth) * 0.5]), add_excess)
    is_warm = acting & (excess < 0)
    start = when(acting, where_each(is_warm, warm, smooth), smooth)
    if problem.iterations != 1:
        return when(acting, _iterate(problem, acting, start), smooth)
    imbalance = where_each(is_warm, imbalance, [0] * len(warm))
    return when(acting, _take_newton_step(problem, acting, start, imbalance)[1:], smooth)


def _take_newton_step(problem: _Problem, live: Expr, qacc: Exprs, imbalance: Exprs) -> list[Expr]:
    """Return whether another step is needed, and the new acceleration."""
    hessian, gradient = _linearise(problem, qacc, imbalance)
    search = -solve_symmetric(hessian, gradient)
    slope = gradient @ search

    def add_bends(rows: Rows, found: Exprs) -> list[Expr]:
        x = rows.x(qacc)
        return [found[0] | (rows.test & rows.law.bends(x, x + rows.project(search)))]

    # If no row changes its zone, the cost is the very quadratic that the step has minimised.
    bends = live
    if problem.iterations > 1:
        bends &= problem.add_up(np.array([live.like(False)]), add_bends)[0]
    length = _search_line(problem, bends, qacc, search, imbalance @ search, slope)
    # A cone's cost is no quadratic, and at a kink rounding can swing a row to and fro.
    force = problem.qfrc_smooth
    scale = qacc @ (imbalance + force) + force / problem.mass.diagonal() @ force
    (goes_on,) = when(bends, [bends & (-slope > scale * _NEGLIGIBLE)], [live.like(False)])
    return [goes_on, *where_each(live, qacc + search * length, qacc)]


def _linearise(problem: _Problem, qacc: Exprs, imbalance: Exprs) -> tuple[Exprs, Exprs]:
    """Return the lower triangle of the cost's Hessian, and the cost's gradient."""
    # The gradient is a last row, so that a group adds to both in one branch.
    system = np.vstack([problem.mass, imbalance])
    for rows in problem.groups:
        forces, stiffness = rows.law.respond(rows.x(qacc))
        pulls = symmetric(rows.mixing.T @ stiffness @ rows.mixing) @ rows.jacobian
        lower, place = np.tril_indices(len(rows.dofs)), np.ix_([*rows.dofs, -1], rows.dofs)
        new = system[place]
        for row, force, pull in zip(rows.jacobian, forces @ rows.mixing, pulls, strict=True):
            new[lower] += pull[lower[0]] * row[lower[1]]
            new[-1] -= row * force
        system[place] = when(rows.test, new.flat, system[place].flat).reshape(new.shape)
    return system[:-1], system[-1]


def _search_line(
    problem: _Problem, live: Expr, qacc: Exprs, search: Exprs, smooth_slope: Expr, first: Expr
) -> Expr:
    """Return the best length of the step, by Newton's method on the slope within a bracket."""
    flat = abs(first) * _FLAT + abs(smooth_slope) * _ROUNDING
    fixed = [smooth_slope, quadratic_form(problem.mass, search), flat]
    idle = [first.like(0)] * 3
    smooth_slope, smooth_bend, flat = when(live, where_each(live, fixed, idle), idle)

    def refine(going: Expr, length: Expr, low: Expr, high: Expr) -> list[Expr]:
        def add_slopes(rows: Rows, totals: Exprs) -> Exprs:
            rate = rows.project(search)
            forces, stiffness = rows.law.respond(rows.x(qacc) + rate * length)
            return totals + np.array([-(forces @ rate), stiffness @ rate @ rate])

        smooth = np.array([smooth_slope + length * smooth_bend, smooth_bend])
        slope, bend = problem.add_up(smooth, add_slopes)
        going &= abs(slope) > flat
        low, high = where(slope < 0, length, low), where(slope < 0, high, length)
        guess, middle = length - slope / bend, (low + high.op("min", low * 3 + 1)) * 0.5
        guess = where((guess > low) & (guess < high), guess, middle)
        return [going, where(going, guess, length), low, high]

    start = [live, *(first.like(x) for x in (1, 0, 1e30))]
    length: Expr = repeat(refine, start, max(2 * problem.ls_iterations, 1))[1]
    return length
