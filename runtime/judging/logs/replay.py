"""A policy run on logged readings, beside the logged actions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.expansion import cells_of, expand
from gpcompile.compiler.ir.graph import Graph, Node
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.logs.rounding import draw_rounding_errors
from gpcompile.compiler.policy.interface import Signal, bounds_of, guard
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.native.sequences import run_sequences

STRAY = 0.005  # of the calls may differ, as where rounding decides a switch
_WARM_UP = 4  # calls, after which every filter has started and the memory is estimated
_DRAWS = 8
_PHASES = 8
_FLOOR = 2e-4  # of an action's range in the log, for float32 and another maths library


class Calls(NamedTuple):
    """Consecutive calls of a controller, and how coarsely each column was written."""

    readings: Floats  # [call, used observation]
    actions: Floats
    reading_steps: Floats
    action_steps: Floats

    def cut(self, rows: slice) -> "Calls":
        return self._replace(readings=self.readings[rows], actions=self.actions[rows])


class Replayed(NamedTuple):
    """Arrays of [call, action]."""

    computed: Floats  # NaN for the first calls, where the memory had to be estimated
    errors: Floats
    tolerances: Floats  # what the log's rounding can explain

    @property
    def differs(self) -> NDArray[np.bool_]:
        return np.abs(self.errors) > self.tolerances

    @property
    def matches(self) -> bool:
        return bool(self.differs.any(axis=1).mean() <= STRAY)


class Replayer:
    """Runs a law from a reset, or from the memory that best explains the logged actions."""

    def __init__(self, graph: Graph, used: Sequence[int], actions: Sequence[Signal]) -> None:
        expansion = expand(graph)
        self.actions = actions
        cells = dict(zip(cells_of(expansion.graph), expansion.cells, strict=True))
        unknown = [k for k, cell in cells.items() if cell.owner >= 0 and cell.role == "value"]
        self.has_memory = bool(cells)
        self.cells = len(unknown)
        self.phases = [
            j for j, k in enumerate(unknown) if graph.nodes[cells[k].owner].op == "phase"
        ]
        shifted = _with_shifts(expansion.graph, used, unknown)
        self.programs = encode([shifted], len(used) + self.cells)

    def replay(self, calls: Calls, shifts: Floats | None = None) -> Replayed:
        """Compare the law with the log. `shifts` come from `estimate_memory`."""
        rng = np.random.default_rng(0)
        sensitivity = np.zeros(calls.actions.shape)
        computed = self._compute(calls.readings, shifts)
        for _ in range(_DRAWS):
            pairs = zip(calls.readings.T, calls.reading_steps, strict=True)
            errors = np.transpose(
                [draw_rounding_errors(column, step, rng) for column, step in pairs]
            )
            other = self._compute(calls.readings + errors.reshape(calls.readings.shape), shifts)
            np.maximum(sensitivity, np.abs(other - computed), out=sensitivity)
        sizes = np.ptp(computed, axis=0) + 0.01 * np.abs(computed).max(axis=0)
        usual = np.quantile(sensitivity, 0.9, axis=0)
        tolerances = 2 * sensitivity + 1.5 * usual + calls.action_steps + _FLOOR * sizes
        if shifts is not None:
            computed[: _WARM_UP + 2] = np.nan
        return Replayed(computed, np.nan_to_num(calls.actions - computed), tolerances)

    def measure(self, calls: Calls) -> float:
        """Return the law's relative mean square error, from the memory that fits best."""
        shifts = self.estimate_memory(calls, iterations=4)
        errors = (self._compute(calls.readings, shifts) - calls.actions)[_WARM_UP + 2 :]
        return float(np.mean(np.square(errors / _sizes_of(calls))))

    def estimate_memory(self, calls: Calls, iterations: int = 10) -> Floats | None:
        """Return what to add to each state variable after the first calls, by Gauss-Newton."""
        if not self.cells:
            return None
        shifts = np.zeros(self.cells)
        states = self._run(calls.readings, shifts[None])[0, :, len(self.actions) :]
        probes = 0.01 * np.nan_to_num(states.std(axis=0) + 0.1 * np.abs(states).mean(axis=0)) + 1e-6
        angles = np.linspace(0, 2 * np.pi, _PHASES, endpoint=False)
        for iteration in range(iterations):
            if iteration in (0, 2):  # a clock may be anywhere
                for k in self.phases:
                    trials = shifts + np.outer(angles, np.eye(self.cells)[k])
                    shifts = self._take_best(calls, trials)
            misses = self._miss(calls, shifts + np.vstack([0 * probes, np.diag(probes)]))
            step = probes * np.linalg.lstsq((misses[1:] - misses[0]).T, -misses[0], 1e-4)[0]
            better = self._take_best(calls, shifts + np.outer([0, 1, 0.5, 0.1], step))
            has_settled = np.all(np.abs(better - shifts) < 1e-3 * probes)
            shifts = better
            if has_settled:
                break
        return shifts

    def _take_best(self, calls: Calls, shifts: Floats) -> Floats:
        return np.asarray(shifts[np.square(self._miss(calls, shifts)).sum(axis=1).argmin()])

    def _miss(self, calls: Calls, shifts: Floats) -> Floats:
        """Return [candidate, error]. Where the log is saturated, to ask for more is no error."""
        raw = self._run(calls.readings, shifts)[..., : len(self.actions)]
        low, high = np.transpose([bounds_of(action) for action in self.actions])
        floor = np.where(calls.actions <= low + calls.action_steps, 0, -1e6)
        ceiling = np.where(calls.actions >= high - calls.action_steps, 0, 1e6)
        misses = np.nan_to_num((raw - calls.actions) / _sizes_of(calls)).clip(floor, ceiling)
        return np.asarray(misses[:, _WARM_UP:].reshape(len(shifts), -1))

    def _compute(self, readings: Floats, shifts: Floats | None) -> Floats:
        raw = self._run(readings, np.zeros((1, self.cells)) if shifts is None else shifts[None])
        return np.asarray(guard(np, raw[0, :, : len(self.actions)], self.actions), float)

    def _run(self, readings: Floats, shifts: Floats) -> Any:
        """Return [candidate, call, output]: the raw actions, and then the state variables."""
        count, used = readings.shape
        table = np.zeros((len(shifts), count, used + self.cells), np.float32)
        with np.errstate(over="ignore"):
            table[..., :used] = readings
            table[:, _WARM_UP : _WARM_UP + 1, used:] = shifts[:, None]
        firsts = np.tile(np.arange(count) == 0, len(shifts))
        rows = table.reshape(len(firsts), -1)
        width = len(self.actions) + self.cells
        outputs = run_sequences(self.programs, rows, firsts, np.ones_like(firsts), width)
        return outputs.reshape(len(shifts), count, width)


def _sizes_of(calls: Calls) -> Floats:
    return np.asarray(calls.actions.std(axis=0) + 0.01 * np.abs(calls.actions).max(axis=0) + 1e-9)


def _with_shifts(graph: Graph, used: Sequence[int], cells: Sequence[int]) -> Graph:
    """Return the graph on the used observations, with an input that is added to each cell."""
    nodes = [Node("input", (), k) for k in range(len(used) + len(cells))]
    places: list[int] = []
    for k, (op, args, value) in enumerate(graph.nodes):
        if op == "input" and value in used:
            places.append(used.index(value))
            continue
        nodes.append(
            Node("const", (), 0.0)
            if op == "input"
            else Node(op, tuple(places[arg] for arg in args), value)
        )
        if k in cells:
            nodes.append(Node("add", (len(nodes) - 1, len(used) + cells.index(k))))
        places.append(len(nodes) - 1)
    nodes = [
        node._replace(value=places[node.value]) if node.op == "prev" else node for node in nodes
    ]
    return Graph(tuple(nodes), tuple(places[k] for k in (*graph.outputs, *cells)))
