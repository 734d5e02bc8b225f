"""What each node of a graph can be, in any faithful float32 implementation."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph, Node, inputs_read
from gpcompile.compiler.ir.intervals import ULP, Interval, Values, point
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.interface import Signal, guard, rests_of

TIGHT = 1e-4  # a narrower bound decides its case

# Keeps products of ends inside float64, so that only a true infinity is ever infinite.
_FAR = 1e100


class FloatRange(NamedTuple):
    """A magnitude under `tiny` may be flushed to 0, and one over `huge` may overflow."""

    tiny: float
    huge: float


AS_WRITTEN = FloatRange(float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max))
# XLA regroups products, which moves the place where they overflow. This leaves it room.
REWRITTEN = FloatRange(1e-18, 1e18)


class ActionBounds(NamedTuple):
    """For a batch of observations: limits on the actions (cases, m) and on the flag (cases,)."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    surely_ok: NDArray[np.bool_]
    surely_failed: NDArray[np.bool_]

    @property
    def tight(self) -> NDArray[np.bool_]:
        return self.high - self.low < TIGHT


def propagate(
    graph: Graph, inputs: Sequence[Interval] | dict[int, Interval], float_range: FloatRange
) -> Iterator[Interval]:
    """Yield the interval of each node in order, holding only those that are still to be read."""
    last_reader = {arg: k for k, node in enumerate(graph.nodes) for arg in node.args}
    live: dict[int, Interval] = {}
    for k, node in enumerate(graph.nodes):
        with np.errstate(all="ignore"):
            if node.op == "input":
                live[k] = _widen_for_overflow(inputs[int(node.value)], AS_WRITTEN)
            elif node.op == "const":
                live[k] = _constant(node.value, float_range)
            else:
                live[k] = _widen_for_overflow(
                    _apply(node, [live[arg] for arg in node.args]), float_range
                )
        yield live[k]
        for arg in node.args:
            if last_reader[arg] == k:
                live.pop(arg, None)


def bound_actions(
    graph: Graph, actions: Sequence[Signal], observations: NDArray[np.float32]
) -> ActionBounds:
    """Bound what a correct controller returns for observations of shape (cases, n)."""
    read = inputs_read(graph)
    outputs = set(graph.outputs)
    with np.errstate(invalid="ignore"):
        inputs = {index: point(observations[:, index]) for index in read}
    results = {
        k: interval
        for k, interval in enumerate(propagate(graph, inputs, REWRITTEN))
        if k in outputs
    }
    low, high = np.empty((2, len(observations), len(actions)))
    sensed = np.asarray(np.isfinite(observations[:, read]).all(axis=1))
    surely_ok = sensed.copy()
    surely_failed = ~sensed
    for k, (output, signal) in enumerate(zip(graph.outputs, actions, strict=True)):
        low[:, k], high[:, k] = guarded_range(results[output], signal)
        surely_ok &= ~results[output].nan
        surely_failed |= np.isnan(results[output].low)
    low[~sensed] = high[~sensed] = rest_actions(actions)
    return ActionBounds(low, high, surely_ok, surely_failed)


def rest_actions(actions: Sequence[Signal]) -> NDArray[np.float32]:
    """Return the actions that a controller gives for a bad reading."""
    return np.asarray(guard(np, np.float32(np.nan), actions))


def guarded_range(result: Interval, action: Signal) -> tuple[Values, Values]:
    """Return the ends of an action once NaN has become `rest` and the clip has been applied."""
    safe = result.including(rests_of([action])[0], result.nan)
    limits = action_limits(action)
    return np.clip(safe.low, *limits), np.clip(safe.high, *limits)


def action_limits(action: Signal) -> tuple[float, float]:
    """Return an action's bounds as float32 holds them."""
    return float(np.float32(action.low)), float(np.float32(action.high))


def _constant(value: float, float_range: FloatRange) -> Interval:
    ordinary = value == 0 or float_range.tiny <= abs(value) <= float_range.huge
    return point(value) if ordinary else _widen_for_overflow(point(value), float_range)


def _apply(node: Node, operands: list[Interval]) -> Interval:
    operator = OPERATORS[node.op]
    if operator.interval_on_itself and node.args[0] == node.args[1]:
        low, high, nan = operator.interval_on_itself(operands[0])
    else:
        low, high, nan = operator.interval(*operands)
    if operator.ulps:
        error = operator.ulps * ULP
        low = np.maximum(low * (1 - error * np.sign(low)), -operator.limit)
        high = np.minimum(high * (1 + error * np.sign(high)), operator.limit)
    return Interval(low, high, nan)


def _widen_for_overflow(x: Interval, float_range: FloatRange) -> Interval:
    """Add the zeros and infinities that underflow and overflow may give, and keep the rest."""

    def lowest(end: Values) -> Values:
        end = np.where(end < -float_range.huge, -np.inf, end)
        end = np.where((end > _FAR) & (end < np.inf), _FAR, end)
        end = np.where((end > 0) & (end < float_range.tiny), 0.0, end)
        return np.where((end < 0) & (end > -float_range.tiny), -float_range.tiny, end)

    sizes = np.abs((x.low, x.high))
    if not ((sizes > float_range.huge) | ((sizes < float_range.tiny) & (sizes > 0))).any():
        return x
    return Interval(lowest(x.low), -lowest(-x.high), x.nan)
