"""Laws of every size for some demonstrations. A model grows past the limit, and is then pruned."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Interface
from gpcompile.search.distillation.least_squares import (
    Demonstrations,
    Fitted,
    Regression,
    node_values_on,
)
from gpcompile.search.distillation.terms import (
    Room,
    add_blocks,
    add_terms,
    drop_unused_cells,
    fit_integral_limits,
)
from gpcompile.search.laws import initial, pruning
from gpcompile.search.laws.blocks import may_build
from gpcompile.search.laws.frames import SketchFrame, hold, release
from gpcompile.search.laws.model import Model, open_heads, size_of
from gpcompile.search.laws.space import LawSettings, Survey, make_space
from gpcompile.search.laws.to_genome import Source, source_of

# What is tried on top of plain terms.
RECIPES = (("neuron",) * 3, ("switch",), ("neuron",) * 5, ("product",), ("switch", "product"))
_ROUNDS = 16  # of adding terms, at most
_PAST_LIMIT = 1.5
_SHRINKING = 0.92  # of the size, in one step


class Student:
    """The space of laws that the settings allow."""

    def __init__(
        self, interface: Interface, settings: LawSettings, data: Demonstrations, cells: int
    ) -> None:
        self.rng = np.random.default_rng([settings.seed, 2])
        samples = self.rng.permutation(data.observations)[:512]
        dead = tuple(np.flatnonzero(np.ptp(data.observations, axis=0) == 0).tolist())
        self.genome = settings.genome
        # The teacher's own calls decide which of a sketch's constants are exercised.
        self.observe = partial(node_values_on, data)
        survey = Survey(samples, lambda _: self.observe, dead)
        self.frame, (model, weights), _, self.limit = make_space(interface, settings, survey)
        if not data.from_reset:  # whoever wrote that controller ended it in a clip
            model = replace(model, squashed=(False,) * len(model.heads))
        self.first = initial.with_inputs(model, weights, [[]] * len(open_heads(model)))
        # In a loop of its own, a student would use an integrator as a clock, to follow the teacher.
        self.room = Room(settings.operators, cells, integrals=not data.from_reset)
        self.recipes = [
            recipe
            for recipe in RECIPES
            if open_heads(model) and may_build(recipe, settings.operators)
        ]

    def grow(
        self, regression: Regression, begin: tuple[Model, Floats], errors_only: bool = False
    ) -> list[Fitted]:
        """Add terms round by round, and return each model on the way."""
        path = [regression.fit_weights(*begin, 30)]
        room = self.room._replace(errors_only=errors_only)
        while len(path) <= _ROUNDS and size_of(path[-1].model) < _PAST_LIMIT * self.limit:
            if not open_heads((last := path[-1]).model):
                break
            wider = add_terms(regression, last, room, 1 + self.limit // 24, self.rng)
            if wider[0].terms == last.model.terms:
                break
            path.append(regression.fit_weights(*wider, 5))
        return [*path[:-1], self.refit_exercised(regression, path[-1])]

    def refit_exercised(self, regression: Regression, fit: Fitted) -> Fitted:
        """Refit with just those of a sketch's constants that the fitted law exercises."""
        if not isinstance(self.frame, SketchFrame):
            return fit
        untested = self.frame.find_untested(fit.model, fit.distribution.mean, self.observe)
        model, weights = hold(fit.model, fit.distribution.mean, untested)
        model, more = release(self.frame, model, untested)
        return (
            fit
            if model == fit.model
            else regression.fit_weights(model, np.append(weights, more), 30)
        )

    def halfway(self, path: Sequence[Fitted]) -> Fitted:
        """Return the model that leaves about half of the limit for hidden units."""
        return min(path, key=lambda fit: abs(size_of(fit.model) - self.limit / 2))

    def add_hidden_units(
        self, regression: Regression, plain: Fitted, blocks: Sequence[str]
    ) -> Fitted:
        return regression.fit_weights(*add_blocks(regression, plain, blocks, self.rng), 25)

    def prune(self, regression: Regression, fit: Fitted, least: int = 0) -> Iterator[Fitted]:
        """Prune step by step down to about `least` operations, and yield those within the limit."""
        while True:
            if (size := size_of(fit.model)) <= self.limit:
                yield fit
            wanted = (
                max(int(0.75 * size), self.limit) if size > self.limit else int(_SHRINKING * size)
            )
            cuts = pruning.choose_cuts(fit.model, fit.distribution, wanted, self.rng)
            if size <= least or not cuts:
                return
            model, distribution = pruning.cut_terms(fit.model, fit.distribution, cuts)
            fit = regression.fit_weights(drop_unused_cells(model), distribution.mean, 4)

    def source(self, regression: Regression, fit: Fitted) -> Source:
        weights = fit_integral_limits(regression, fit.model, fit.distribution.mean)
        if isinstance(self.frame, SketchFrame):
            return self.frame.source(fit.model, weights)
        return source_of(self.frame.graph(fit.model, weights), self.genome, self.frame.interface)
