"""Phase and gain margins as constraints on candidates.

A margin costs milliseconds, which is too much for every candidate. So each round fits a linear
model of the margins around a lineage's mean, from a few of its samples.
"""

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.policy import Equations, named_graph_of
from gpcompile.runtime.linear.loop import Loop, analyse_loop
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.evolution.grow_prune.lineage import Lineage, Slopes
from gpcompile.search.laws import cma
from gpcompile.search.laws.frames import Frame

_PAIRS = 5  # of samples for a fit
_AMPLE = 0.5  # a relative margin that needs no slope


class LoopMargins:
    def __init__(self, task: Task) -> None:
        self.task, self.requirements = task, task.loop_requirements
        self._reference: Equations | None = None
        self._loop: Loop | None = None

    def linearise_at(self, reference: Equations | None) -> bool:
        """Use the plant about the rest that this law reaches. Return whether it reaches one."""
        if reference != self._reference and reference is not None:
            loop = analyse_loop(self.task, named_graph_of(reference, self.task.interface).graph)
            self._reference, self._loop = reference, loop if isinstance(loop, Loop) else None
        return reference is not None and self._loop is not None

    def measure(self, frame: Frame, lineage: Lineage, weights: Floats) -> Floats:
        """Return the relative margins. Those of an unstable loop fall with its growth rate."""
        loop = self._loop and self._loop.with_law(frame.graph(lineage.model, weights))
        if not isinstance(loop, Loop):
            return np.full(len(self.requirements), -1.0)
        margins = [x.margin(getattr(loop, x.measure)) for x in self.requirements]
        return np.asarray(np.minimum(margins, 1) - np.log1p(max(loop.growth_rate, 0)))

    def fit(
        self, frame: Frame, lineage: Lineage, rng: np.random.Generator | None = None
    ) -> Lineage:
        """Return the lineage with the margins of its mean, and given `rng`, with their slopes."""
        if not self.requirements:
            return lineage
        mean = lineage.distribution.mean
        margins = self.measure(frame, lineage, mean)
        gradients = np.zeros((len(mean), len(margins)))
        if rng and self._loop and len(mean) and margins.min() < _AMPLE:
            moves = cma.sample(lineage.distribution, rng, _PAIRS + 1)[2:]
            changes = [self.measure(frame, lineage, mean + move) - margins for move in moves]
            # Of the gradients that fit, this is the least in the Gaussian's own metric.
            factor = np.linalg.cholesky(cma.definite(lineage.distribution.covariance))
            white = np.linalg.lstsq(np.linalg.solve(factor, moves.T).T, np.array(changes))[0]
            gradients = np.linalg.solve(factor.T, white)
        return replace(lineage, slopes=Slopes(mean, margins, gradients))

    def predict(self, lineage: Lineage, weights: Floats) -> Floats:
        """Return the margins [candidate, requirement] by the lineage's slopes."""
        if (slopes := lineage.slopes) is None:
            return np.zeros((len(weights), len(self.requirements)))
        return np.asarray(slopes.margins + (weights - slopes.origin) @ slopes.gradients)
