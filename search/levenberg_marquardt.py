"""Levenberg and Marquardt's method, for residuals that are computed many candidates at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats

RIDGE = 1e-8
_NUDGE = 0.01  # of a parameter's scale
_DAMPINGS = np.geomspace(1e-7, 1, 8)  # all are tried at once

Residuals = Callable[[Floats], NDArray[Any]]  # from [candidate, parameter] to [candidate, ..]


class Linearised(NamedTuple):
    """The normal equations, with each parameter in units of its scale."""

    gram: Floats
    slope: Floats
    loss: float


class Solution(NamedTuple):
    parameters: Floats
    inverse_hessian: Floats
    loss: float  # the mean square of the residuals


def mean_squares(residuals: NDArray[Any]) -> Floats:
    return np.asarray(np.square(residuals, dtype=float).reshape(len(residuals), -1).mean(axis=1))


def linearise(residuals: Residuals, parameters: Floats, scales: Floats) -> Linearised:
    """Return the normal equations by finite differences, which work through any memory."""
    nudged = np.vstack([parameters, parameters + _NUDGE * np.diag(scales)])
    errors = residuals(nudged).reshape(len(nudged), -1).astype(float)
    errors[1:] = (errors[1:] - errors[0]) / _NUDGE
    products = errors @ errors.T / errors.shape[1]
    return Linearised(products[1:, 1:], products[0, 1:], float(products[0, 0]))


def minimise(
    residuals: Residuals, parameters: Floats, scales_at: Callable[[Floats], Floats], iterations: int
) -> Solution:
    """Fit the parameters. `scales_at` gives the size of a natural step in each of them."""
    for _ in range(iterations):
        scales = scales_at(parameters)
        gram, slope, loss = linearise(residuals, parameters, scales)
        curvatures, axes = np.linalg.eigh(gram)
        curvatures = curvatures.clip(0) + RIDGE * max(1, curvatures.max(initial=0) * 1e-4)
        tries = parameters - scales * ((slope @ axes / (curvatures + _DAMPINGS[:, None])) @ axes.T)
        before = loss
        losses = mean_squares(residuals(tries))
        if losses.min() < loss:
            parameters = tries[losses.argmin()]
            loss = float(losses.min())
        if loss > 0.997 * before:
            break
    directions = scales[:, None] * axes
    return Solution(parameters, directions / curvatures @ directions.T, loss)
