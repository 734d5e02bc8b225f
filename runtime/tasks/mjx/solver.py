"""MuJoCo's Newton solver: its warm start, its steps and its limit on their number.

It skips the rows that act in no lane, and ends once a whole step has reached the minimum, where
MuJoCo's tolerance would keep float32 stirring its own rounding.
"""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np

from gpcompile.runtime.kernel.expr import Expr, Exprs, repeat, when, where, where_each
from gpcompile.runtime.kernel.scalar_call import scalar_call
from gpcompile.runtime.tasks.mjx.constraints import Arrays, Rows, arrays_of, groups_of
from gpcompile.runtime.tasks.mjx.linalg import solve_symmetric

_FLAT = 1e-4  # of the slope at the start of a line search: what counts as none
_ROUNDING = 1e-6
_NEGLIGIBLE = 1e-7  # of the costs: a step that gains less is the last
_AMPLE = 20  # iterations, within which the solver converges from any start


class _Problem(NamedTuple):
    mass: Exprs
    qfrc_smooth: Exprs
    energy: Expr  # of the smooth acceleration, as a scale for costs
    groups: list[Rows]
    ls_iterations: int


def solve(m: Any, d: Any, mass: Any, warm: bool) -> Any:
    start = d.qacc_warmstart if warm else d.qacc_smooth
    qacc, qfrc, force = scalar_call(
        functools.partial(_solve, m, d._impl),
        [d.qacc.shape, d.qacc.shape, d._impl.efc_force.shape],
        *(mass, d.qfrc_smooth, d.qacc_smooth, start, *arrays_of(m, d)),
    )
    return d.tree_replace({"qacc": qacc, "qfrc_constraint": qfrc, "_impl.efc_force": force})


def _solve(
    m: Any, layout: Any, mass: Exprs, qfrc_smooth: Exprs, smooth: Exprs, warm: Exprs, *arrays: Any
) -> list[Exprs]:
    groups, zero = groups_of(m, layout, Arrays(*arrays)), smooth[0].like(0)
    problem = _Problem(mass, qfrc_smooth, qfrc_smooth @ smooth, groups, int(m.opt.ls_iterations))
    acting = functools.reduce(operator.or_, (rows.test for rows in groups), zero < 0)
    start = when(
        acting, where_each(acting & _is_better(problem, warm, smooth), warm, smooth), smooth
    )
    step = functools.partial(_newton_step, problem)
    qacc = when(acting, repeat(step, [acting, *start], int(m.opt.iterations))[1:], smooth)
    qfrc, force = np.full(len(qacc), zero), np.full(layout.nefc, zero)
    for rows in groups:
        forces = when(rows.test, rows.response(rows.x(qacc))[0], [zero] * len(rows.aref))
        _add(qfrc, rows, forces @ rows.jacobian)
        for addresses, shared in zip(rows.addresses, forces, strict=True):
            force[addresses] = shared / len(addresses)
    if m.opt.iterations >= _AMPLE:  # the same, but it costs less and is rounded less
        qfrc = where_each(acting, mass @ qacc - qfrc_smooth, [0] * len(qacc))
    return [qacc, qfrc, force]


def _add(totals: Exprs, rows: Rows, more: Exprs) -> None:
    totals[rows.dofs] = when(rows.test, totals[rows.dofs] + more, totals[rows.dofs])


def _is_better(problem: _Problem, warm: Exprs, smooth: Exprs) -> Expr:
    def cost(rows: Rows, qacc: Exprs) -> Any:
        forces, _ = rows.response(x := rows.x(qacc))
        return -(forces @ (x + forces / rows.weights * 0.5))

    excess: Expr = (problem.mass @ warm - problem.qfrc_smooth) @ (warm - smooth) * 0.5
    for rows in problem.groups:
        (excess,) = when(rows.test, [excess + (cost(rows, warm) - cost(rows, smooth))], [excess])
    return excess < 0


def _newton_step(problem: _Problem, live: Expr, *values: Expr) -> list[Expr]:
    qacc = np.array(values)
    residual = problem.mass @ qacc - problem.qfrc_smooth
    # The Hessian, and the gradient as a last row, so that a group adds to both in one branch.
    system = np.vstack([problem.mass, residual])
    for rows in problem.groups:
        forces, stiffness = rows.response(rows.x(qacc))
        lower = np.tril_indices(len(rows.dofs))
        new = system[np.ix_([*rows.dofs, -1], rows.dofs)]
        for row, force, pull in zip(rows.jacobian, forces, stiffness @ rows.jacobian, strict=True):
            new[lower] += pull[lower[0]] * row[lower[1]]
            new[-1] -= row * force
        place = np.ix_([*rows.dofs, -1], rows.dofs)
        system[place] = when(rows.test, new.flat, system[place].flat).reshape(new.shape)
    search = -solve_symmetric(system[:-1], system[-1])
    slope = system[-1] @ search
    length, is_minimum = _line_search(problem, live, qacc, search, residual @ search, slope)
    # A cone's cost is no quadratic, and at a kink rounding can swing a row to and fro.
    gains = -slope > (qacc @ (problem.mass @ qacc) + problem.energy) * _NEGLIGIBLE
    return [live & gains & ~is_minimum, *where_each(live, qacc + search * length, qacc)]


def _line_search(
    problem: _Problem, live: Expr, qacc: Exprs, search: Exprs, smooth_slope: Expr, first: Expr
) -> tuple[Expr, Expr]:
    """Newton's method on the slope, within a bracket. Also says if that is the whole minimum."""
    smooth_bend = search @ (problem.mass @ search)
    flat = abs(first) * _FLAT + abs(smooth_slope) * _ROUNDING

    def refine(going: Expr, length: Expr, low: Expr, high: Expr, _: Expr) -> list[Expr]:
        totals = np.array([smooth_slope + length * smooth_bend, smooth_bend, length.like(0)])
        for rows in problem.groups:
            x, rate = rows.x(qacc), rows.jacobian @ search[rows.dofs]
            forces, stiffness = rows.response(x + rate * length)
            old_forces, old_stiffness = rows.response(x)
            changes = abs(stiffness - old_stiffness).trace()
            if rows.saturates:
                changes = where(forces @ old_forces < 0, changes + 1, changes)
            more = [-(forces @ rate), (stiffness * np.outer(rate, rate)).sum(), changes]
            totals = when(rows.test, totals + more, totals)
        slope, bend, changes = totals
        going &= abs(slope) > flat
        low, high = where(slope < 0, length, low), where(slope < 0, high, length)
        guess, middle = length - slope / bend, (low + high.op("min", low * 3 + 1)) * 0.5
        guess = where((guess > low) & (guess < high), guess, middle)
        return [going, where(going, guess, length), low, high, changes]

    start = [live, *(first.like(x) for x in (1, 0, 1e30, 0))]
    _, length, _, _, changes = repeat(refine, start, max(2 * problem.ls_iterations, 1))
    # If no row has changed its zone, the cost was the very quadratic that the step solved.
    return length, length.equals(1) & changes.equals(0)
