"""What interval arithmetic proves about a policy, for all observations in their stated ranges."""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct, structs

from gpcompile.compiler.errors import unknown
from gpcompile.compiler.ir.expansion import Cell
from gpcompile.compiler.ir.filters import MAX_READING
from gpcompile.compiler.ir.graph import Graph, inputs_read
from gpcompile.compiler.ir.identifiers import signal_identifiers
from gpcompile.compiler.ir.intervals import Interval, Values, absolute
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.interface import Interface, Signal, holds_of, names_of
from gpcompile.compiler.policy.prototypes import Mixture
from gpcompile.compiler.policy.validation import validate_interface
from gpcompile.compiler.proof.bounds import AS_WRITTEN, action_limits, guarded_range, propagate
from gpcompile.compiler.proof.cells import cell_intervals
from gpcompile.compiler.proof.prototype_bounds import action_hull
from gpcompile.compiler.text import shortest

Ranges = Mapping[str, tuple[float | None, float | None]]

# One pass tries each of these as the limit of the observations that have no stated one.
_LIMITS = np.array([AS_WRITTEN.huge, *(10.0**power for power in range(38, -1, -1))])
_STEPS = 10_000  # ranges are reported to four decimals


class ActionProof(Struct, frozen=True):
    """An action stays from `low` to `high`, and no observation but its `drivers` affects it."""

    name: str
    low: float
    high: float
    drivers: list[str]


class Hazard(Struct, frozen=True):
    """Whether a NaN, or an infinity, can arise inside the policy.

    If it is not ruled out, `safe_within` is a limit on the observations without a stated range
    that would rule it out. Where there is none, `origins` says where it may first arise.
    """

    ruled_out: bool
    safe_within: float | None
    origins: list[str]


class Proof(Struct, frozen=True):
    actions: list[ActionProof]
    nan: Hazard
    infinity: Hazard


def with_ranges(interface: Interface, ranges: Ranges) -> Interface:
    """State ranges for observations, each given by its name, its identifier or as i0, i1, .."""
    names = names_of(interface.observations)
    signals = list(interface.observations)
    spellings = ([f"i{k}" for k in range(len(names))], names, signal_identifiers(names, ())[0])
    indices = {name: k for spelling in spellings for k, name in enumerate(spelling)}
    for name, (low, high) in ranges.items():
        if name not in indices:
            raise unknown("observation", name, names)
        signals[indices[name]] = structs.replace(signals[indices[name]], low=low, high=high)
    stated = structs.replace(interface, observations=tuple(signals))
    validate_interface(stated)
    return stated


def prove(
    graph: Graph,
    interface: Interface,
    owners: Mapping[int, str],
    drivers: list[list[int]],
    cells: Sequence[Cell],
) -> Proof:
    """Bound the actions, and find whether a NaN or an infinity can arise.

    `graph` has its cells as inputs and outputs. `owners` has an equation for each node.
    """
    size = len(interface.observations)
    inputs = {
        k: _stated_interval(interface.observations[k]) for k in inputs_read(graph) if k < size
    }
    too_large = [absolute(interval).high > MAX_READING for interval in inputs.values()]
    inputs |= cell_intervals(graph, inputs, size, cells)
    values = list(propagate(graph, inputs, AS_WRITTEN))
    ends = [values[output] for output in graph.outputs]
    if cells or holds_of(interface, (k for k in inputs if k < size)):
        # A fault anywhere may put every action at rest.
        faults = [value.nan | value.holds_infinity() for value in values]
        failing = functools.reduce(np.logical_or, [*too_large, *(faults[k] for k in graph.outputs)])
        ends = [end._replace(nan=failing) for end in ends]
    reads, names = signal_identifiers(names_of(interface.observations), names_of(interface.actions))
    actions = [
        ActionProof(name, *_rounded_range(result, signal), [reads[k] for k in read])
        for name, signal, result, read in zip(names, interface.actions, ends, drivers, strict=False)
    ]
    nan = [value.nan for value in values]
    infinite = [value.holds_infinity() for value in values]
    return Proof(actions, _find_hazard(graph, owners, nan), _find_hazard(graph, owners, infinite))


def within_hull(proof: Proof, interface: Interface, mixture: Mixture) -> Proof:
    """Narrow each action's range to the prototypes' hull.

    Interval arithmetic alone cannot see that an action is a weighted mean.
    """
    ends = zip(*action_hull(mixture), strict=True)
    ranges = map(
        _rounded_range, (Interval(low, high, np.False_) for low, high in ends), interface.actions
    )
    actions = [
        structs.replace(action, low=max(action.low, low), high=min(action.high, high))
        for action, (low, high) in zip(proof.actions, ranges, strict=True)
    ]
    return structs.replace(proof, actions=actions)


def _stated_interval(signal: Signal) -> Interval:
    low = -_LIMITS if signal.low is None else np.float64(np.float32(signal.low))
    high = _LIMITS if signal.high is None else np.float64(np.float32(signal.high))
    # A trial limit gives way to a stated end that lies beyond it.
    low, high = (
        (np.minimum(low, high), high) if signal.low is None else (low, np.maximum(low, high))
    )
    low, high = np.broadcast_arrays(low, high)
    return Interval(low, high, np.False_)


def _rounded_range(result: Interval, action: Signal) -> tuple[float, float]:
    low, high = (float(np.ravel(end)[0]) for end in guarded_range(result, action))
    if low < high:
        least, most = action_limits(action)
        low = max(math.floor(low * _STEPS) / _STEPS, least)
        high = min(math.ceil(high * _STEPS) / _STEPS, most)
    return float(shortest(low)), float(shortest(high))


def _find_hazard(graph: Graph, owners: Mapping[int, str], possible: Sequence[Values]) -> Hazard:
    table = np.empty((len(possible), len(_LIMITS)), bool)
    for row, flags in zip(table, possible, strict=True):
        row[:] = flags
    safe = np.flatnonzero(~table.any(axis=0))
    if len(safe):
        return Hazard(bool(safe[0] == 0), float(f"{_LIMITS[safe[0]]:g}") if safe[0] else None, [])
    origins = []
    for k, node in enumerate(graph.nodes):
        if table[k, -1] and not table[list(node.args), -1].any():
            what = "a constant"
            if node.args:
                what = OPERATORS[node.op].spelling.equation.format("x", "y")
            origins.append(f"{what} in {owners[k]}")
    return Hazard(False, None, list(dict.fromkeys(origins)))
