"""Sorting and picking extremes along the first axis, by comparisons and selects."""

from collections.abc import Sequence

import numpy as np

from gpcompile.runtime.kernel.arrays import Nodes, choose, elementwise
from gpcompile.runtime.kernel.graph import ScalarGraph


def comes_before(g: ScalarGraph, a: Nodes, b: Nodes) -> Nodes:
    """Test a < b, with NaN above every number."""
    only_b_is_nan = elementwise(
        g,
        "and",
        "b",
        elementwise(g, "eq", "b", a, a),
        elementwise(g, "not", "b", elementwise(g, "eq", "b", b, b)),
    )
    return elementwise(g, "or", "b", elementwise(g, "lt", "b", a, b), only_b_is_nan)


def sort(
    g: ScalarGraph, columns: Sequence[Nodes], keys: int, count: int, descending: bool = False
) -> list[Nodes]:
    """Return the first `count` rows of a stable sort by the first `keys` columns."""
    columns = [np.array(column) for column in columns]
    for done in range(count):
        for k in range(len(columns[0]) - 1, done, -1):
            swaps = np.array(g.const("b", False))
            for key in reversed(columns[:keys]):
                first, second = (key[k], key[k - 1]) if descending else (key[k - 1], key[k])
                tied = elementwise(g, "not", "b", comes_before(g, first, second))
                swaps = elementwise(
                    g,
                    "or",
                    "b",
                    comes_before(g, second, first),
                    elementwise(g, "and", "b", tied, swaps),
                )
            for x in columns:
                x[k - 1], x[k] = choose(g, swaps, x[k - 1], x[k]), choose(g, swaps, x[k], x[k - 1])
    return [column[:count] for column in columns]


def arg_extreme(g: ScalarGraph, kind: str, rows: Nodes, largest: bool) -> Nodes:
    """Return the first place of the least or the largest, or of a NaN if there is one."""
    best, where = rows[0], np.full(rows.shape[1:], g.const(kind, 0))
    for k, row in enumerate(rows[1:], 1):
        keeps = elementwise(g, "le", "b", *((row, best) if largest else (best, row)))
        wins = elementwise(
            g, "and", "b", elementwise(g, "not", "b", keeps), elementwise(g, "eq", "b", best, best)
        )
        best, where = choose(g, wins, best, row), choose(g, wins, where, g.const(kind, k))
    return where
