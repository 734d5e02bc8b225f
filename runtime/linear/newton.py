"""Newton's method for a point that a closed loop leaves only in the coordinates that it ignores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import stretch_of
from gpcompile.runtime.linear.controller import Controller
from gpcompile.runtime.linear.differences import without_turns
from gpcompile.runtime.linear.systems import LinearPlant, OpenLoop, join
from gpcompile.runtime.linear.task_file import FilePlant

_AT_REST = 1e-7  # the most that any coordinate may change in a second
_ITERATIONS = 25
_SETBACKS = 2  # iterations without progress, after which there is no rest nearby
_LARGEST_TURN = 0.5  # rad in one iteration, so that the nearest rest is found
_LEAK = 1e-8  # moves each pole off 1, so that a quantity that the loop conserves stays as it is


class Point(NamedTuple):
    state: Floats  # of the plant
    memory: Floats  # of the controller


class Rest(NamedTuple):
    point: Point
    observations: Floats
    action: Floats
    plant: LinearPlant
    drifts: bool  # it may move steadily in a coordinate that the task cares for


class _Step(NamedTuple):
    observations: Floats
    action: Floats
    change: Floats  # of the plant and then of the controller's memory, over one period


def solve_rest(
    plant: FilePlant, controller: Controller, point: Point, drifts: bool = False
) -> Rest | None:
    """Return the rest or steady motion near a point, whether it is stable or not."""
    loop = None
    last_error = np.inf
    setbacks = 0
    tolerance = _AT_REST * plant.period
    for _ in range(_ITERATIONS):
        step = _step(plant, controller, point)
        if not np.isfinite(step.change).all():
            return None
        # While the error falls fast the old slopes will do, but a result needs its own.
        if loop is None or not tolerance < _measure_error(loop, step) < 0.1 * last_error:
            linear = _linearise(plant, point.state, step.action)
            law = controller.linearise(step.observations, point.memory)
            if not all(np.isfinite(x).all() for x in (*linear.system, *law)):
                return None
            free = linear.droppable if drifts else plant.unread(point.state, linear.droppable)
            loop = join(linear._replace(droppable=free), law, keeps_decaying=True)
        if (error := _measure_error(loop, step)) <= tolerance:
            return Rest(point, step.observations, step.action, linear, drifts)
        setbacks += error > 0.9 * last_error
        if setbacks > _SETBACKS:
            return None
        last_error = error
        move = _find_newton_move(loop, step, np.flatnonzero(plant.is_angle & ~linear.cyclic))
        point = Point(
            plant.move(point.state, move[: plant.size]), point.memory + move[plant.size :]
        )
    return None


def _step(plant: FilePlant, controller: Controller, point: Point) -> _Step:
    reading = plant.read(point.state)
    action, memory = controller.call(reading.observations, point.memory)
    after = plant.advance(point.state, action)
    after[plant.memory] = reading.memory
    changes = plant.difference(point.state, after), without_turns(memory - point.memory)
    return _Step(reading.observations, action, np.concatenate(changes))


def _linearise(plant: FilePlant, state: Floats, action: Floats) -> LinearPlant:
    software = np.zeros(plant.size, bool)
    software[plant.places_of(slice(plant.last_action.start, plant.memory.stop))] = True
    half_ranges = np.array([stretch_of(x)[0] for x in plant.actions])
    cyclic = plant.cyclic(state, action)
    # Joints that an equality ties, as gears are, may be cyclic only together.
    geared = (np.arange(plant.size) < plant.model.nv) & (plant.model.neq > 0)
    system = plant.linearise(state, action)
    return LinearPlant(system, cyclic, cyclic | geared, software, half_ranges)


def _measure_error(loop: OpenLoop, step: _Step) -> float:
    return float(np.abs(loop.basis.T @ step.change).max(initial=0))


def _find_newton_move(loop: OpenLoop, step: _Step, angles: NDArray[np.intp]) -> Floats:
    matrix = (1 + _LEAK) * np.eye(len(loop.A)) - loop.closed
    move = loop.basis @ np.linalg.lstsq(matrix, loop.basis.T @ step.change, 1e-14)[0]
    move /= max(1, np.abs(move[angles]).max(initial=0) / _LARGEST_TURN)
    # A counter or a latch must be exact, since a law compares it.
    return np.where(loop.constants, step.change, move)
