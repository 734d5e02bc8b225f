"""Which guards can fire. Stated ranges play no part: a sensor may return anything."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.graph import Graph, inputs_read
from gpcompile.compiler.ir.intervals import Interval
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.interface import Signal, rests_of
from gpcompile.compiler.proof.bounds import AS_WRITTEN, action_limits, propagate

_ANYTHING = Interval(np.float64(-np.inf), np.float64(np.inf), np.True_)


class Guards(NamedTuple):
    nodes: frozenset[int]  # those that need their operator's guarded spelling
    nan: tuple[bool, ...]  # for each action, whether it can be NaN
    clip: tuple[bool, ...]  # and whether it can leave its bounds


def find_needed_guards(graph: Graph, actions: Sequence[Signal]) -> Guards:
    values = list(propagate(graph, dict.fromkeys(inputs_read(graph), _ANYTHING), AS_WRITTEN))
    nodes = frozenset(
        k
        for k, node in enumerate(graph.nodes)
        if node.args and (guard := OPERATORS[node.op].guard) and guard.risky(values[node.args[-1]])
    )
    pairs = zip(graph.outputs, rests_of(actions), strict=True)
    results = [values[output].including(rest, values[output].nan) for output, rest in pairs]
    limits = map(action_limits, actions)
    clip = [
        bool(result.low < low or result.high > high)
        for result, (low, high) in zip(results, limits, strict=True)
    ]
    return Guards(nodes, tuple(bool(result.nan) for result in results), tuple(clip))
