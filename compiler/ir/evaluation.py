"""The one evaluator of a graph, for any array module and precision.

The reference interpreter stays apart from it, so that their agreement means something.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.operators import OPERATORS


class Arithmetic(NamedTuple):
    constant: Callable[[float], Any]
    operators: Mapping[str, Callable[..., Any]]


@cache
def arithmetic_of(xp: Any, dtype: Any) -> Arithmetic:
    """Return the operators in the array module `xp`, with constants of type `dtype`."""
    return Arithmetic(
        dtype, {name: partial(operator.formula, xp) for name, operator in OPERATORS.items()}
    )


# NumPy's float32, with the maths functions rounded from float64 so that all machines agree.
FLOAT32 = Arithmetic(np.float32, {name: operator.value for name, operator in OPERATORS.items()})
FLOAT64 = arithmetic_of(np, np.float64)


def evaluate(
    graph: Graph, inputs: Any, cells: Iterable[Any] = (), arithmetic: Arithmetic = FLOAT32
) -> list[Any]:
    """Return the value of every node of an expanded graph, for one call.

    `inputs[k]` is the input numbered k, and `cells` has a value for each "prev" in order. They
    broadcast, so a node that reads neither is a scalar. Callers silence NumPy's warnings.
    """
    constant, operators = arithmetic
    remaining_cells = iter(cells)
    values: list[Any] = []
    for op, args, value in graph.nodes:
        if len(args) == 2:
            values.append(operators[op](values[args[0]], values[args[1]]))
        elif args:
            values.append(operators[op](values[args[0]]))
        elif op == "input":
            values.append(inputs[value])
        else:
            values.append(next(remaining_cells) if op == "prev" else constant(value))
    return values
