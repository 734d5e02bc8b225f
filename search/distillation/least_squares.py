"""A model's weights, fitted to demonstrations by Levenberg and Marquardt's method."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph, prune
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import bounds_of, stretch_of
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.native.sequences import run_sequences
from gpcompile.search.evolution.grow_prune.batches import Batcher
from gpcompile.search.evolution.grow_prune.cma import Gaussian
from gpcompile.search.evolution.grow_prune.frames import Frame
from gpcompile.search.evolution.grow_prune.model import Model, unit_values
from gpcompile.search.evolution.grow_prune.scaling import unit_steps

_VALUES, _SAMPLES = 24_000, 1000  # actions that are compared; rows that show a unit's scale
_NUDGE = 0.01  # of a weight's natural step
RIDGE = 1e-8
_DAMPINGS = np.geomspace(1e-7, 1, 8)  # all are tried at once, one in each lane
_WORST, _NEAR = 1e6, 0.2  # in half ranges


class Demonstrations(NamedTuple):
    """Rows in the order of the calls."""

    observations: NDArray[np.float32]
    actions: NDArray[np.float32]
    firsts: NDArray[np.bool_]  # where a stretch of calls begins
    # Whether the teacher was reset there. If not, nobody knows what its integrators held.
    from_reset: bool = True


class Linearised(NamedTuple):
    """The normal equations, with each weight in units of its `sizes`."""

    gram: Floats
    slope: Floats
    sizes: Floats
    loss: float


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
        self.frame, self.data, actions = frame, data, frame.interface.actions
        self.kept = counted if every_row else _thinned(counted, _VALUES // len(actions))
        self.watched = _thinned(self.kept, _SAMPLES)
        self.targets = data.actions[self.kept]
        self.reaches = np.array([stretch_of(x)[0] or 1 for x in actions], np.float32)
        # Where the teacher is about at a limit, to ask for more is no error: the clip takes it off.
        below, above = (
            (np.array(x, "f") - self.targets) / self.reaches
            for x in zip(*map(bounds_of, actions), strict=True)
        )
        self.floor = np.where(below > -_NEAR, below, -np.inf)
        self.ceiling = np.where(above < _NEAR, above, np.inf)
        stretches = np.cumsum(data.firsts)[self.kept]
        _, self.starts, self.lengths = np.unique(stretches, return_index=True, return_counts=True)
        self.batcher = Batcher(data.observations.shape[1], frame.whole)

    def _run(self, model: Model, weights: Floats, kept: Any, cells: bool = False) -> Any:
        programs = self.batcher.trial([model], [weights], np.random.default_rng(0), 0).programs
        data, actions = self.data, len(self.reaches)
        return run_sequences(
            programs, data.observations, data.firsts, kept, actions, cells * programs.cells
        )

    def values(self, model: Model, weights: Floats) -> dict[int, Floats]:
        """Of each unit, on some of the rows."""
        cells = self._run(model, weights[None], self.watched, True)[0, :, len(self.reaches) :]
        seen = self.frame.seen(self.data.observations[self.watched], cells, model)
        return unit_values(model, weights, np.nan_to_num(seen, posinf=0, neginf=0))

    def errors(self, model: Model, weights: Floats) -> NDArray[np.float32]:
        """[candidate, row, action]"""
        return self._missed(self._run(model, weights, self.kept), self.frame.whole(model))

    def errors_of(self, graph: Graph) -> NDArray[np.float32]:
        """[row, action], in each action's own unit."""
        data, programs = self.data, encode([graph], self.data.observations.shape[1])
        raw = run_sequences(programs, data.observations, data.firsts, self.kept, len(self.reaches))
        return np.asarray(self._missed(raw, graph)[0] * self.reaches)

    def _missed(self, raw: NDArray[np.float32], graph: Graph) -> NDArray[np.float32]:
        """What an integrator held when a stretch began costs nothing, if that is not known."""
        with np.errstate(all="ignore"):
            errors = np.nan_to_num((raw - self.targets) / self.reaches, copy=False, nan=_WORST)
        errors.clip(-_WORST, _WORST, out=errors)
        if not self.data.from_reset and any(own := _integrating(graph)):
            free = np.isinf(self.floor) & np.isinf(self.ceiling)
            sums, counts = (
                np.add.reduceat(x, self.starts, -2, float) for x in (errors * free, free)
            )
            errors -= np.repeat((own * sums / counts.clip(1)).astype("f"), self.lengths, axis=1)
        return np.asarray(errors.clip(self.floor, self.ceiling, out=errors))

    def losses(self, model: Model, weights: Floats) -> Floats:
        return np.asarray(np.square(self.errors(model, weights), dtype=float).mean(axis=(1, 2)))

    def linearised(self, model: Model, weights: Floats) -> Linearised:
        """By finite differences, which work through any memory and any sketch."""
        sizes = np.linalg.norm(unit_steps(model, self.values(model, weights)), axis=1)
        nudged = np.vstack([weights, weights + _NUDGE * np.diag(sizes)])
        errors = self.errors(model, nudged).reshape(len(nudged), -1).astype(float)
        errors[1:] = (errors[1:] - errors[0]) / _NUDGE
        products = errors @ errors.T / errors.shape[1]
        return Linearised(products[1:, 1:], products[0, 1:], sizes, float(products[0, 0]))

    def fitted(self, model: Model, weights: Floats, iterations: int) -> Fitted:
        for _ in range(iterations):
            gram, slope, sizes, loss = self.linearised(model, weights)
            spreads, axes = np.linalg.eigh(gram)
            spreads = spreads.clip(0) + RIDGE * max(1, spreads.max(initial=0) * 1e-4)
            tries = weights - sizes * ((slope @ axes / (spreads + _DAMPINGS[:, None])) @ axes.T)
            before, losses = loss, self.losses(model, tries)
            if losses.min() < loss:
                weights, loss = tries[losses.argmin()], float(losses.min())
            if loss > 0.997 * before:
                break
        covariance = (own := sizes[:, None] * axes) / spreads @ own.T
        return Fitted(model, Gaussian(weights, covariance, np.zeros(len(weights))), loss)


def _integrating(graph: Graph) -> list[bool]:
    cones = (prune(graph.nodes, [output])[0] for output in graph.outputs)
    return [any(node.op == "integral" for node in cone.nodes) for cone in cones]


def _thinned(rows: NDArray[np.bool_], most: int) -> NDArray[np.bool_]:
    """At random, since even steps might keep time with a gait."""
    kept = np.zeros(len(rows), bool)
    kept[np.random.default_rng(0).permutation(np.flatnonzero(rows))[:most]] = True
    return kept
