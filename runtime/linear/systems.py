"""A linear plant and a linear controller joined, without the coordinates that cannot matter."""

import functools
import math
from typing import NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats

_NEGLIGIBLE = 1e-7  # a slope, far above the error of the differences
_LASTING = 0.999  # the share of a mode that is left after a period


class Linear(NamedTuple):
    """The next change is A x + B u. The outputs are C x + D u. A plant's D is 0."""

    A: Floats
    B: Floats
    C: Floats
    D: Floats


class OpenLoop(NamedTuple):
    """The loop cut at the actuators: the next state is A x + B u, and the law asks for K x."""

    A: Floats
    B: Floats
    K: Floats
    basis: Floats  # as columns: the plant's change, then the law's memory, then old readings
    constants: NDArray[np.bool_]  # among the basis's rows, the filters that nothing affects
    # The law's matrix [[A, B], [C, D]] adds law_outputs @ matrix @ law_inputs to the closed loop.
    law_inputs: Floats
    law_outputs: Floats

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
    physics = plant.system.A.copy()
    sensors = plant.system.C
    physics[np.ix_(~(plant.cyclic | plant.software), plant.cyclic)] = 0
    delays = _build_delays((0,) * len(sensors) if lags is None else tuple(lags.tolist()))
    size, cells = len(physics), len(controller.A)
    robot, memory, old = np.split(np.eye(size + cells + len(delays.A)), [size, size + cells])
    law_inputs = np.vstack([memory, delays.D @ sensors @ robot + delays.C @ old])
    A = robot.T @ physics @ robot + old.T @ (delays.A @ old + delays.B @ sensors @ robot)
    A += memory.T @ np.hstack([controller.A, controller.B]) @ law_inputs
    B = robot.T @ plant.system.B
    K = np.hstack([controller.C, controller.D]) @ law_inputs
    law_outputs = np.hstack([memory.T, B])
    # An observation of the last action does not pass through the actuator, so the cut spares it.
    echoes = np.flatnonzero(plant.software)
    A[echoes] += B[echoes] @ K
    B[echoes] = 0
    candidates = np.concatenate([plant.droppable | plant.software, np.ones(len(A) - size, bool)])
    hidden = _find_unobservable(A, K / plant.half_ranges[:, None], np.eye(len(A))[:, candidates])
    if keeps_decaying and hidden.size:
        _, rotation, count = scipy.linalg.schur(
            hidden.T @ A @ hidden, sort=lambda real, imag: math.hypot(real, imag) > _LASTING
        )
        hidden = hidden @ rotation[:, :count]
    basis = _find_null_space(hidden.T)
    return OpenLoop(
        A=basis.T @ A @ basis,
        B=basis.T @ B,
        K=K @ basis,
        basis=basis,
        constants=candidates & ~A.any(axis=1),
        law_inputs=law_inputs @ basis,
        law_outputs=basis.T @ law_outputs,
    )


def _find_unobservable(A: Floats, C: Floats, subspace: Floats) -> Floats:
    """Return the largest part of a subspace that A never leaves and C does not see."""
    subspace = subspace @ _find_null_space(C @ subspace)
    while True:
        image = A @ subspace
        staying = _find_null_space(image - subspace @ (subspace.T @ image))
        if staying.shape[1] == subspace.shape[1]:
            return subspace
        subspace = subspace @ staying


def _find_null_space(matrix: Floats) -> Floats:
    if not matrix.size:
        return np.eye(matrix.shape[1])
    _, sizes, rows = np.linalg.svd(matrix)
    return rows[(sizes > _NEGLIGIBLE * max(1, sizes[0])).sum() :].T


@functools.lru_cache(4)
def _build_delays(lags: tuple[float, ...]) -> Linear:
    """Return a delay for each input. A fraction of a period mixes two neighbouring samples."""
    matrices = zip(*map(_build_delay, lags), strict=True)
    return Linear(*(scipy.linalg.block_diag(*parts) for parts in matrices))


def _build_delay(periods: float) -> Linear:
    depth = math.ceil(periods - 1e-6)
    weights = np.maximum(1 - np.abs(np.arange(depth + 1) - periods), 0)[None]  # by age
    return Linear(np.eye(depth, k=-1), np.eye(depth, 1), weights[:, 1:], weights[:, :1])
