"""A model's weights, fitted to demonstrations by Levenberg and Marquardt's method."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph, prune
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import bounds_of, stretch_of
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.native.sequences import run_sequences
from gpcompile.search.laws.batches import Batcher
from gpcompile.search.laws.cma import Gaussian
from gpcompile.search.laws.frames import Frame
from gpcompile.search.laws.model import Model, unit_values
from gpcompile.search.laws.scaling import unit_steps
from gpcompile.search.levenberg_marquardt import Linearised, linearise, mean_squares, minimise

_VALUES = 24_000  # actions that are compared
_SAMPLES = 1000  # rows that show a unit's scale
# Errors, in half ranges of an action.
_WORST = 1e6
_NEAR = 0.2


class Demonstrations(NamedTuple):
    """Rows in the order of the calls."""

    observations: NDArray[np.float32]
    actions: NDArray[np.float32]
    firsts: NDArray[np.bool_]  # where a stretch of calls begins
    # Whether the teacher was reset there. If not, nobody knows what its integrators held.
    from_reset: bool = True


class Fitted(NamedTuple):
    model: Model
    distribution: Gaussian  # its covariance is the inverse Hessian, which pruning goes by
    loss: float


class Regression:
    """The loss is the mean square error of the `counted` rows, in each action's half range."""

    def __init__(
        self,
        frame: Frame,
        data: Demonstrations,
        counted: NDArray[np.bool_],
        every_row: bool = False,
    ) -> None:
        self.frame = frame
        self.data = data
        actions = frame.interface.actions
        self.kept = counted if every_row else _sample_rows(counted, _VALUES // len(actions))
        self.watched = _sample_rows(self.kept, _SAMPLES)
        self.targets = data.actions[self.kept]
        self.reaches = np.array([stretch_of(action)[0] or 1 for action in actions], np.float32)
        # Where the teacher is nearly saturated, to ask for more is no error: the clip takes it off.
        below, above = (
            (np.array(limits, "f") - self.targets) / self.reaches
            for limits in zip(*map(bounds_of, actions), strict=True)
        )
        self.floor = np.where(below > -_NEAR, below, -np.inf)
        self.ceiling = np.where(above < _NEAR, above, np.inf)
        stretches = np.cumsum(data.firsts)[self.kept]
        _, self.starts, self.lengths = np.unique(stretches, return_index=True, return_counts=True)
        self.batcher = Batcher(data.observations.shape[1], frame.whole)

    def _run(self, model: Model, weights: Floats, kept: Any, with_cells: bool = False) -> Any:
        programs = self.batcher.programs([model], [weights])
        data = self.data
        actions = len(self.reaches)
        cells = programs.cells if with_cells else 0
        return run_sequences(programs, data.observations, data.firsts, kept, actions, cells)

    def values(self, model: Model, weights: Floats) -> dict[int, Floats]:
        """Return each unit's value on some of the rows."""
        cells = self._run(model, weights[None], self.watched, True)[0, :, len(self.reaches) :]
        seen = self.frame.seen(self.data.observations[self.watched], cells, model)
        return unit_values(model, weights, np.nan_to_num(seen, posinf=0, neginf=0))

    def errors(self, model: Model, weights: Floats) -> NDArray[np.float32]:
        """Return the errors as [candidate, row, action], in half ranges."""
        return self._compare(self._run(model, weights, self.kept), self.frame.whole(model))

    def errors_of(self, graph: Graph) -> NDArray[np.float32]:
        """Return a graph's errors as [row, action], in each action's own unit."""
        data = self.data
        programs = encode([graph], self.data.observations.shape[1])
        raw = run_sequences(programs, data.observations, data.firsts, self.kept, len(self.reaches))
        return np.asarray(self._compare(raw, graph)[0] * self.reaches)

    def _compare(self, raw: NDArray[np.float32], graph: Graph) -> NDArray[np.float32]:
        """Return how far raw actions are from the targets, in half ranges.

        What an integrator held when a stretch began costs nothing, if that is not known.
        """
        with np.errstate(all="ignore"):
            errors = np.nan_to_num((raw - self.targets) / self.reaches, copy=False, nan=_WORST)
        errors.clip(-_WORST, _WORST, out=errors)
        if not self.data.from_reset and any(integrates := _integrating(graph)):
            free = np.isinf(self.floor) & np.isinf(self.ceiling)
            sums, counts = (
                np.add.reduceat(values, self.starts, -2, float) for values in (errors * free, free)
            )
            errors -= np.repeat(
                (integrates * sums / counts.clip(1)).astype("f"), self.lengths, axis=1
            )
        return np.asarray(errors.clip(self.floor, self.ceiling, out=errors))

    def losses(self, model: Model, weights: Floats) -> Floats:
        return mean_squares(self.errors(model, weights))

    def _scales(self, model: Model, weights: Floats) -> Floats:
        return np.asarray(np.linalg.norm(unit_steps(model, self.values(model, weights)), axis=1))

    def linearise_at(self, model: Model, weights: Floats) -> Linearised:
        return linearise(partial(self.errors, model), weights, self._scales(model, weights))

    def fit_weights(self, model: Model, weights: Floats, iterations: int) -> Fitted:
        weights, covariance, loss = minimise(
            partial(self.errors, model), weights, partial(self._scales, model), iterations
        )
        return Fitted(model, Gaussian(weights, covariance, np.zeros(len(weights))), loss)


def node_values_on(data: Demonstrations, graph: Graph) -> Floats:
    """Return [row, node] for some of the rows."""
    everything = Graph(graph.nodes, tuple(range(len(graph.nodes))))
    programs = encode([everything], data.observations.shape[1])
    rows = _sample_rows(np.ones(len(data.firsts), bool), _SAMPLES)
    values = run_sequences(programs, data.observations, data.firsts, rows, len(graph.nodes))[0]
    return np.asarray(np.nan_to_num(values, posinf=0, neginf=0), float)


def _integrating(graph: Graph) -> list[bool]:
    cones = (prune(graph.nodes, [output])[0] for output in graph.outputs)
    return [any(node.op == "integral" for node in cone.nodes) for cone in cones]


def _sample_rows(rows: NDArray[np.bool_], most: int) -> NDArray[np.bool_]:
    """Keep at most so many rows, at random, since even steps might keep time with a gait."""
    kept = np.zeros(len(rows), bool)
    kept[np.random.default_rng(0).permutation(np.flatnonzero(rows))[:most]] = True
    return kept
