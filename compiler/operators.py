"""The operator table: the one place that says what each operator means."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# A float32 scalar or array.
Floats = Any


@dataclass(frozen=True)
class Operator:
    name: str
    arity: int
    # Float32 in, float32 out. Callers silence NumPy's warnings: infinities and NaN are values.
    value: Callable[..., Floats]


def _rounded_once(function: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """Work in float64: float32 routines differ between machines, and folded constants may not."""
    return lambda x: np.float32(function(np.float64(x)))


def _divide(x: Floats, y: Floats) -> Floats:
    return np.where(y == 0, np.float32(1), x / y)[()]


OPERATORS = {
    operator.name: operator
    for operator in (
        Operator("add", 2, np.add),
        Operator("sub", 2, np.subtract),
        Operator("mul", 2, np.multiply),
        Operator("div", 2, _divide),
        Operator("abs", 1, np.abs),
        Operator("exp", 1, _rounded_once(np.exp)),
        Operator("sin", 1, _rounded_once(np.sin)),
        Operator("cos", 1, _rounded_once(np.cos)),
        Operator("log", 1, _rounded_once(lambda x: np.log(np.abs(x)))),
        Operator("lt", 2, lambda x, y: np.float32(x < y)),
        Operator("gt", 2, lambda x, y: np.float32(x > y)),
        Operator("sqrt", 1, lambda x: np.sqrt(np.abs(x))),
        Operator("neg", 1, np.negative),
        Operator("tanh", 1, _rounded_once(np.tanh)),
        Operator("min", 2, np.minimum),  # NaN on either side gives NaN
        Operator("max", 2, np.maximum),
    )
}

# The order is that of cgpax's function genes. The paper lists all but the last.
DEFAULT_OPERATORS = tuple(OPERATORS)[:12]
PAPER_OPERATORS = DEFAULT_OPERATORS[:11]
