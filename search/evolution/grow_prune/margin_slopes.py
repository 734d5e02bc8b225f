"""Phase and gain margins as constraints on candidates.

A margin costs milliseconds, which is too much for every candidate. So each round fits a linear
model of the margins around a lineage's mean, from a few of its samples.
"""

import functools

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.policy import Equations, named_graph_of
from gpcompile.runtime.linear.loop import Loop, NoLoop, analyse_loop
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.evolution.grow_prune.lineage import Lineage, Slopes
from gpcompile.search.laws import cma
from gpcompile.search.laws.frames import Frame
from gpcompile.search.loop_margins import DECENT, relative_margins

_SAMPLES = 6  # for a fit
_NEAR = 0.3  # of a candidate's step, since a margin is the least of several
_AMPLE = 0.3  # a relative margin that needs no slope


class MarginSlopes:
    def __init__(self, task: Task) -> None:
        self.task, self.requirements = task, task.loop_requirements or DECENT
        self._find_loop = functools.lru_cache(1)(self._analyse)

    def _analyse(self, reference: Equations) -> Loop | NoLoop:
        return analyse_loop(self.task, named_graph_of(reference, self.task.interface).graph)

    def is_stable(self, law: Equations) -> bool:
        """Return whether the law comes to a rest, and is stable there."""
        loop = self._find_loop(law)
        return loop.applies and loop.stable

    def fit(
        self,
        frame: Frame,
        lineage: Lineage,
        reference: Equations,
        rng: np.random.Generator | None = None,
    ) -> Lineage:
        """Return the lineage with the margins of its mean, and given `rng`, with their slopes.

        The plant is linearised about the rest that the `reference` law reaches.
        """
        near = self._find_loop(reference)

        def measure(weights: Floats) -> Floats:
            graph = frame.graph(lineage.model, weights)
            loop = near.with_law(graph) if isinstance(near, Loop) else near
            return relative_margins(loop, self.requirements)

        mean, covariance = lineage.distribution.mean, lineage.distribution.covariance
        margins = measure(mean)
        gradients = np.zeros((len(mean), len(margins)))
        if rng and near.applies and len(mean) and margins.min() < _AMPLE:
            # Of the gradients that fit, this is the least in the Gaussian's own metric.
            factor = np.linalg.cholesky(cma.definite(covariance))
            white = rng.standard_normal((_SAMPLES, len(mean)))
            changes = np.array([measure(mean + _NEAR * factor @ x) - margins for x in white])
            gradients = np.linalg.solve(factor.T, np.linalg.lstsq(white, changes / _NEAR)[0])
        return replace(lineage, slopes=Slopes(mean, margins, gradients))

    def predict(self, lineage: Lineage, weights: Floats) -> Floats:
        """Return the margins [candidate, requirement] by the lineage's slopes, if it has any."""
        if (slopes := lineage.slopes) is None:
            return np.ones((len(weights), len(self.requirements)))
        return np.asarray(slopes.margins + (weights - slopes.origin) @ slopes.gradients)
