"""Modes: ways to move several actions together, so that each affects only some of the signals."""

from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.operating import OperatingPoint
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.regulator import Regulator
from gpcompile.search.starts.signals import Feedback

ALIKE = 0.03  # the relative difference within which two responses count as the same
_PAIRED = 0.75  # the relative gain above which a signal is best left to one action


class Mixer(NamedTuple):
    matrix: Floats  # [action, mode]
    owners: Any  # the mode that each signal is fed to
    is_coupled: bool  # whether a mode may also need the signals of another

    @property
    def is_plain(self) -> bool:
        """Return whether each mode is one action."""
        return np.array_equal(self.matrix, np.eye(len(self.matrix)))


def frequency_response(problem: Problem, point: OperatingPoint, regulator: Regulator) -> Any:
    """Return the state's response as [change, frequency, action]. The last is at the crossover."""
    A, B = point.linear[:2]
    frequencies = regulator.crossover * np.array([0.1, 0.3, 1])
    # Growing waves keep clear of the poles of an undamped robot.
    places = np.exp((0.3 + 1j) * frequencies * problem.plant.period)
    return np.stack([np.linalg.solve(z * np.eye(len(A)) - A, B) for z in places], axis=1)


def responses_of(rows: Floats, response: Any) -> Any:
    """Return [row, frequency, action], for rows that are first put in the model's own units."""
    return np.tensordot(rows / np.abs(rows).max(axis=1, keepdims=True), response, 1)


def direction_of(response: Any) -> Floats | None:
    """Return the one combination of actions that moves a signal, if there is only one."""
    shapes = response / (np.linalg.norm(response, axis=1, keepdims=True) + 1e-300)
    _, singular, right = np.linalg.svd(np.vstack([shapes.real, shapes.imag]))
    return right[0] if singular[1:].max(initial=0) < ALIKE * singular[0] else None


def find_mixer(
    signals: list[Feedback], response: Any, regulator: Regulator, mirrored: Floats | None
) -> Mixer:
    """Choose the mixer from modes to actions, and the mode that each signal belongs to.

    `mirrored` has the even and the odd combinations of actions, if the robot has a mirror.
    """
    responses = responses_of(np.array([x.row for x in signals]), response)
    plain = np.eye(response.shape[-1])
    shares = _find_relative_gains(signals, response, plain)
    if mirrored is None and (shares.max(axis=1) > _PAIRED).all():
        return Mixer(plain, shares.argmax(axis=1), is_coupled=False)
    decoupling = _find_decoupling(responses * regulator.headroom)
    if decoupling is not None:
        matrix = _round_mixer(regulator.headroom[:, None] * decoupling)
    else:
        matrix = plain if mirrored is None else mirrored
    owners = _find_relative_gains(signals, response, matrix).argmax(axis=1)
    return Mixer(matrix, owners, is_coupled=decoupling is None)


def without_modes(signals: list[Feedback], response: Any) -> Mixer:
    plain = np.eye(response.shape[-1])
    return Mixer(
        plain, _find_relative_gains(signals, response, plain).argmax(axis=1), is_coupled=True
    )


def _find_relative_gains(signals: list[Feedback], response: Any, matrix: Floats) -> Floats:
    """Return Bristol's relative gain array at the crossover. Each signal's row adds up to 1."""
    gains = np.array([x.row / x.size for x in signals]) @ response[:, -1] @ matrix
    gains /= np.linalg.norm(gains, axis=0) + 1e-300
    shares = (gains * np.linalg.pinv(gains, rcond=1e-4).T).real
    return np.asarray(shares / (shares.sum(axis=1, keepdims=True) + 1e-300))


def _find_decoupling(responses: Any) -> Floats | None:
    """Return a matrix under which each mode moves only its own group of signals, if one exists."""
    directions: list[Floats] = []
    for found in map(direction_of, responses):
        if found is not None and all(abs(found @ x) < 1 - ALIKE**2 for x in directions):
            directions.append(found)
    if not directions or np.linalg.matrix_rank(directions, tol=0.1) < len(directions):
        return None
    inverse: Any = np.linalg.pinv(directions)
    missed = np.linalg.norm(responses - responses @ inverse @ directions, axis=(1, 2))
    return inverse if (missed < ALIKE * np.linalg.norm(responses, axis=(1, 2))).all() else None


def _round_mixer(matrix: Floats) -> Floats:
    """Return it with 1 for the largest entry of each mode, and with whole numbers made exact."""
    largest = np.argmax(np.abs(matrix) > (1 - ALIKE) * np.abs(matrix).max(axis=0), axis=0)
    matrix = matrix / matrix[largest, np.arange(matrix.shape[1])]
    whole = np.rint(matrix)
    return np.asarray(np.where(np.abs(matrix - whole) < ALIKE, whole, np.round(matrix, 3)))
