"""Phase and gain margins as constraints on candidates.

A margin costs milliseconds, which is too much for every candidate. So each round takes the slopes
of the margins at a lineage's mean, and a candidate's margin is the least of their predictions.
"""

import functools
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.graph import WEIGHT, Graph, Node, prune
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.policy import Equations, named_graph_of
from gpcompile.compiler.policy.requirements import Requirement
from gpcompile.runtime.judging.loop_losses import corner_loops
from gpcompile.runtime.linear.controller import Controller
from gpcompile.runtime.linear.loop import Loop, NoLoop, analyse_loop
from gpcompile.runtime.linear.sensitivity import Pieces, Sensitivity
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.evolution.grow_prune.lineage import Lineage, Slopes
from gpcompile.search.laws.frames import Frame
from gpcompile.search.loop_margins import list_margins, relative_margins

_IN_A_CORNER = 0.5  # the share of a preferred margin that must be left there
_FURTHER_MISS = 0.25  # the weight of each miss but the worst
_NUDGE = 0.01  # of each weight's standard deviation, for the slopes of the law's own matrix
_PIECES = 48  # the least values that are kept of each margin


class MarginSlopes:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.requirements = list_margins(task)
        self._find_loop = functools.lru_cache(1)(self._analyse)
        self._find_corners = functools.lru_cache(1)(self._choose_corners)
        self._find_controller = functools.lru_cache(8)(self._make_controller)

    def _graph_of(self, law: Equations) -> Graph:
        return named_graph_of(law, self.task.interface).graph

    def _analyse(self, reference: Equations) -> Loop | NoLoop:
        return analyse_loop(self.task, self._graph_of(reference))

    def _choose_corners(self, reference: Equations) -> list[Loop]:
        """Return the corner that is nearest to instability, and the one with the least phase."""
        loops = corner_loops(self.task, self._graph_of(reference), self._find_loop(reference))
        usable = [x for x in loops if isinstance(x, Loop) and not x.saturated]
        by_gain = sorted(usable, key=lambda x: (x.together.gain_up, -x.growth_rate))
        by_phase = sorted(usable, key=lambda x: (x.together.phase, -x.growth_rate))
        return list(dict.fromkeys(by_gain[:1] + by_phase[:1]))

    def _make_controller(self, template: Graph) -> Controller:
        """Return a law that reads its weights as further inputs."""
        first = len(self.task.interface.observations)
        nodes = [
            Node("input", (), first + x.value) if x.op == WEIGHT else x for x in template.nodes
        ]
        return Controller(prune(nodes, template.outputs)[0], self.task.interface)

    def is_stable(self, law: Equations) -> bool:
        """Return whether the law comes to a rest, and is stable there."""
        loop = self._find_loop(law)
        return loop.applies and loop.stable

    def fit(self, frame: Frame, lineage: Lineage, reference: Equations) -> Lineage:
        """Return the lineage with the margins of its mean, and their slopes.

        The plant is linearised about the rest that the `reference` law reaches.
        """
        mean = lineage.distribution.mean
        if lineage.slopes and np.array_equal(lineage.slopes.origin, mean):
            return lineage
        margins = np.ones((len(self.requirements), _PIECES))
        gradients = np.zeros((len(mean), *margins.shape))
        nominal = self._find_loop(reference)
        law = self._linearise(frame, lineage, nominal) if isinstance(nominal, Loop) else None
        if law is None or isinstance(nominal, NoLoop):
            margins[:, 0] = relative_margins(None, self.requirements)
            return replace(lineage, slopes=Slopes(mean, margins, gradients))
        found: list[list[Pieces]] = [[] for _ in self.requirements]
        for loop in (nominal, *self._find_corners(reference)):
            for k, pieces in self._measure(Sensitivity(loop, *law), loop is not nominal):
                found[k].append(pieces)
        for k, parts in enumerate(found):
            values, slopes = map(np.concatenate, zip(*parts, strict=True))
            least = np.argsort(values)[:_PIECES]
            margins[k, : len(least)] = values[least]
            gradients[:, k, : len(least)] = np.nan_to_num(slopes[least].T, posinf=0, neginf=0)
        return replace(lineage, slopes=Slopes(mean, margins, gradients))

    def _linearise(
        self, frame: Frame, lineage: Lineage, loop: Loop
    ) -> tuple[Floats, Floats] | None:
        """Return the mean law's matrix at the rest, and its slope along each weight."""
        controller = self._find_controller(frame.whole(lineage.model))
        mean = lineage.distribution.mean
        nudges = _NUDGE * np.sqrt(lineage.distribution.covariance.diagonal())
        memory = controller.primed(np.append(loop.observations, mean), loop.rest.point.memory)
        weights = np.vstack([mean, mean + np.diag(nudges)])
        matrices = controller.linearise_each(loop.observations, memory, weights)
        with np.errstate(all="ignore"):
            changes = (matrices[1:] - matrices[0]) / nudges[:, None, None]
        is_finite = np.isfinite(matrices[0]).all()
        return (matrices[0], np.nan_to_num(changes, posinf=0, neginf=0)) if is_finite else None

    def _measure(self, loop: Sensitivity, is_corner: bool) -> Iterator[tuple[int, Pieces]]:
        """Yield relative margins, each with the number of its requirement.

        A corner counts only for the preferred margins, and only at all actuators at once.
        """
        counted = [(k, x) for k, x in enumerate(self.requirements) if x.implied or not is_corner]
        if not loop.stable:
            rates, slopes = loop.growth_rates()
            pieces = Pieces(-1 - np.log1p(rates), -slopes / (1 + rates[:, None]))
            yield from ((k, pieces) for k, _ in counted)
            return
        is_single = len(self.task.interface.actions) == 1
        for together in (False,) if is_single else (True,) if is_corner else (False, True):
            margins = loop.margins(together)
            share = _IN_A_CORNER if is_corner else 1
            for k, requirement in counted:
                if requirement.implied or not together:
                    yield k, _relative(margins[requirement.measure], requirement, share)

    def predict(self, lineage: Lineage, weights: Floats) -> Floats:
        """Return the margins [candidate, requirement] by the lineage's slopes, if it has any."""
        if (slopes := lineage.slopes) is None:
            return np.ones((len(weights), len(self.requirements)))
        changes = np.tensordot(weights - slopes.origin, slopes.gradients, 1)
        pieces = slopes.margins + changes
        least = pieces.min(axis=-1).clip(max=1)
        # Every miss counts, or one joint's margin would decay while another's is being mended.
        further = pieces.clip(max=0).sum(axis=-1) - least.clip(max=0)
        return np.asarray(least + _FURTHER_MISS * further)


def _relative(pieces: Pieces, requirement: Requirement, share: float) -> Pieces:
    """Return the room that the values leave, where they need only this share of the limit."""
    at_zero = requirement.margin(0)
    scale = (requirement.margin(1) - at_zero) / share
    return Pieces(at_zero + scale * pieces.values, scale * pieces.slopes)
