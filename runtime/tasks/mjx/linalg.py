"""Small vectors and matrices on the scalar graph, where products with a constant 0 vanish."""

import numpy as np

from gpcompile.runtime.kernel.expr import Expr, Exprs, where, where_each

_ROUNDING = 3e-7


def constants(like: Expr, *values: float) -> Exprs:
    return np.array([like.like(value) for value in values])


def identity(like: Expr) -> Exprs:
    return constants(like, *np.eye(3).flat).reshape(3, 3)


def cross(a: Exprs, b: Exprs) -> Exprs:
    return a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]]


def cross_matrix(vector: Exprs) -> Exprs:
    """Return the matrix whose product with `b` is `cross(vector, b)`."""
    (x, y, z), zero = vector, vector[0].like(0)
    return np.array([[zero, -z, y], [z, zero, -x], [-y, x, zero]])


def symmetric(matrix: Exprs) -> Exprs:
    """Mirror the lower triangle, so that the upper one is never computed."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix, matrix.T)


def quadratic_form(matrix: Exprs, x: Exprs) -> Expr:
    """Return `x @ matrix @ x` from the lower triangle of a symmetric matrix."""
    total: Expr = x[0].like(0)
    for k, row in enumerate(matrix):
        total += (row[k] * x[k] * 0.5 + row[:k] @ x[:k]) * x[k]
    return total * 2


def unit(vector: Exprs, otherwise: Exprs) -> Exprs:
    """Return the direction of `vector`, or `otherwise` where it has none."""
    if sum(x.value != 0 for x in vector) == 1:  # as in a planar robot
        return np.array([x if x.value == 0 else where(x < 0, x.like(-1), 1) for x in vector])
    size = (vector @ vector).op("sqrt")
    return where_each(size < 1e-15, otherwise, vector * (1 / size))


def snapped(values: Exprs) -> Exprs:
    """Round the constants of a rotation or a direction that are nearly whole.

    A right angle leaves a 1e-7, which would hide a zero.
    """

    def snap(x: Expr) -> Expr:
        near = x.value is not None and abs(x.value - np.rint(x.value)) < _ROUNDING
        return x.like(np.rint(x.value)) if near else x

    return np.frompyfunc(snap, 1, 1)(values)


def solve_symmetric(matrix: Exprs, right: Exprs) -> Exprs:
    """Solve by L^T D L from the lower triangle. Leaves go first, so a tree's zeros stay zeros."""
    lower, x = matrix.copy(), right.copy()
    above: dict[int, list[int]] = {}
    for k in reversed(range(len(x))):
        above[k] = [i for i in range(k) if lower[k, i].value != 0]
        inverse = 1 / lower[k, k]
        for i in reversed(above[k]):
            ratio = lower[k, i] * inverse
            for j in (j for j in above[k] if j <= i):
                lower[i, j] -= ratio * lower[k, j]
            x[i] -= ratio * x[k]
            lower[k, i] = ratio
        x[k] *= inverse
    for k in range(len(x)):
        for i in above[k]:
            x[k] -= lower[k, i] * x[i]
    return x
