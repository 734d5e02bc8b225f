"""Central differences, and a graph's arithmetic under which they never straddle a jump."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpcompile.compiler.ir.evaluation import FLOAT64, Arithmetic
from gpcompile.compiler.ir.expansion import cells_of
from gpcompile.compiler.ir.graph import Graph, find_action_inputs
from gpcompile.compiler.ir.intervals import Floats

# Far less than a soft contact's depth, so that no contact opens, and far more than rounding.
STEP = 1e-6
PRIMING_CALLS = 4  # after which a filter of a filter has started


def probes(size: int) -> Floats:
    """Return changes as rows: none, a step up in each coordinate, and a step down in each."""
    steps = STEP * np.eye(size)
    return np.vstack([np.zeros((1, size)), steps, -steps])


def slopes(results: Floats) -> Floats:
    """Return the Jacobian, from a function's result for each of the `probes`."""
    size = len(results) // 2
    return ((results[1 : size + 1] - results[size + 1 :]) / (2 * STEP)).T


def _first(x: Any) -> Any:
    return np.ravel(x)[0]


def _decide_once(compare: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, y: np.float64(compare(_first(x), _first(y)))


def _keep_on_one_turn(angle_of: Callable[..., Any]) -> Callable[..., Any]:
    def angle_near_first(*operands: Any) -> Any:
        angle = angle_of(*operands)
        turns = np.rint((angle - _first(angle)) / _TURN)
        return angle - turns * _TURN

    return angle_near_first


def _wrap(x: Any) -> Any:
    return x - _TURN * np.rint(x / _TURN)


_TURN = math.tau
EXACT = Arithmetic(np.float64, {**FLOAT64.operators, "wrap": _wrap})
# Every row takes the branches of the first row. So a relay has no slope, and no angle wraps.
LOCAL = Arithmetic(
    np.float64,
    {
        **EXACT.operators,
        **{name: _decide_once(EXACT.operators[name]) for name in ("lt", "gt", "le", "ge")},
        "where": lambda test, x: EXACT.operators["where"](_first(test), x),
        **{name: _keep_on_one_turn(EXACT.operators[name]) for name in ("wrap", "atan2")},
    },
)


def without_turns(change: Floats) -> Floats:
    """Take a whole turn off each change of a state variable that is an angle's jump."""
    return np.where(np.abs(np.abs(change) - _TURN) < 0.5, _wrap(change), change)


def cell_drivers(graph: Graph) -> list[list[int]]:
    """Return the inputs that can affect each state variable of an expanded graph."""
    return find_action_inputs(graph._replace(outputs=tuple(cells_of(graph))))


def stack_columns(values: list[Any], shape: tuple[int, ...]) -> Floats:
    """Return a graph's values, of which some are scalars, along a last axis."""
    columns = np.empty((*shape, len(values)))
    for k, value in enumerate(values):
        columns[..., k] = value
    return columns
