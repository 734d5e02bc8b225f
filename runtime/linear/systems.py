"""A linear plant and a linear controller joined, without the coordinates that cannot matter."""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.plant import Linear

_NEGLIGIBLE = 1e-7  # a slope, far above the error of the differences
_LASTING = 0.999  # the share of a mode that is left after a period


class OpenLoop(NamedTuple):
    """The loop cut at the actuators: the next state is A x + B u, and the law asks for K x."""

    A: Floats
    B: Floats
    K: Floats
    basis: Floats  # as columns: the plant's change, then the law's memory, then old readings
    constants: NDArray[np.bool_]  # among the basis's rows, the filters that nothing affects

    @property
    def closed(self) -> Floats:
        return self.A + self.B @ self.K


class LinearPlant(NamedTuple):
    """A plant's linearisation, with masks over its change."""

    system: Linear
    cyclic: NDArray[np.bool_]  # positions that the physics ignores
    droppable: NDArray[np.bool_]  # positions that are left out, as far as nothing depends on them
    software: NDArray[np.bool_]  # the task's filters, and the last actions that it passes on
    half_ranges: Floats  # of the actions


def join(
    plant: LinearPlant, controller: Linear, lags: Floats | None = None, keeps_decaying: bool = False
) -> OpenLoop:
    """Join the two, with each observation so many periods old as `lags` says.

    Droppable positions and filters are left out as far as they never reach an action. That may hold
    only for a combination, such as a wheel's angle together with the `rate` that remembers it.
    If it `keeps_decaying`, only those are left out that would never come to rest.
    """
    law = controller if lags is None or not lags.any() else _after_lags(controller, lags)
    physics, sensors, size = plant.system.A.copy(), plant.system.C, len(plant.cyclic)
    physics[np.ix_(~(plant.cyclic | plant.software), plant.cyclic)] = 0
    A = np.block([[physics, np.zeros((size, len(law.A)))], [law.B @ sensors, law.A]])
    B = np.vstack([plant.system.B, np.zeros((len(law.A), len(law.C)))])
    K = np.hstack([law.D @ sensors, law.C])
    # An observation of the last action does not pass through the actuator, so the cut spares it.
    echoes = np.flatnonzero(plant.software)
    A[echoes] += B[echoes] @ K
    B[echoes] = 0
    candidates = np.concatenate([plant.droppable | plant.software, np.ones(len(law.A), bool)])
    hidden = _unobservable(A, K / plant.half_ranges[:, None], np.eye(len(A))[:, candidates])
    if keeps_decaying and hidden.size:
        _, rotation, count = scipy.linalg.schur(
            hidden.T @ A @ hidden, sort=lambda real, imag: math.hypot(real, imag) > _LASTING
        )
        hidden = hidden @ rotation[:, :count]
    basis = _kernel(hidden.T)
    constants = candidates & ~A.any(axis=1)
    return OpenLoop(basis.T @ A @ basis, basis.T @ B, K @ basis, basis, constants)


def _unobservable(A: Floats, C: Floats, subspace: Floats) -> Floats:
    """Return the largest part of a subspace that A never leaves and C does not see."""
    subspace = subspace @ _kernel(C @ subspace)
    while True:
        image = A @ subspace
        staying = _kernel(image - subspace @ (subspace.T @ image))
        if staying.shape[1] == subspace.shape[1]:
            return subspace
        subspace = subspace @ staying


def _kernel(matrix: Floats) -> Floats:
    if not matrix.size:
        return np.eye(matrix.shape[1])
    _, sizes, rows = np.linalg.svd(matrix)
    return rows[(sizes > _NEGLIGIBLE * max(1, sizes[0])).sum() :].T


def _after_lags(controller: Linear, lags: Floats) -> Linear:
    """Put a delay before each input. A fraction of a period mixes two neighbouring samples."""
    delays = [_delay(lag) for lag in lags]
    A, B, C, D = (scipy.linalg.block_diag(*parts) for parts in zip(*delays, strict=True))
    return Linear(
        np.block([[controller.A, controller.B @ C], [np.zeros((len(A), len(controller.A))), A]]),
        np.vstack([controller.B @ D, B]),
        np.hstack([controller.C, controller.D @ C]),
        controller.D @ D,
    )


def _delay(periods: float) -> Linear:
    depth = math.ceil(periods - 1e-6)
    weights = np.maximum(1 - np.abs(np.arange(depth + 1) - periods), 0)[None]  # by age
    return Linear(np.eye(depth, k=-1), np.eye(depth, 1), weights[:, 1:], weights[:, :1])
