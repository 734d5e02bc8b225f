"""The lineages that a search begins with, and the frames that lie around them."""

import itertools
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from gpcompile.compiler.ir.graph import FILTERS, RECALLS
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.compiler.policy.equations import parse_for
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.search.evolution.ask_tell import Problem
from gpcompile.search.evolution.grow_prune import shapes
from gpcompile.search.evolution.grow_prune.breadth import COUNTED, LEAST_CANDIDATES, breadth_of
from gpcompile.search.evolution.grow_prune.drift import measure_drift
from gpcompile.search.evolution.grow_prune.horizon import choose_first_horizon
from gpcompile.search.evolution.grow_prune.lineage import Derived, Lineage, begin
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.evolution.grow_prune.screening import screen_versions
from gpcompile.search.evolution.settings import MAX_MEMORY, GrowPruneSettings, fill_memory
from gpcompile.search.laws import initial
from gpcompile.search.laws.batches import Batcher
from gpcompile.search.laws.derived import DerivedFrame
from gpcompile.search.laws.frames import Frame
from gpcompile.search.laws.model import (
    Model,
    Samples,
    find_integrals,
    live_inputs,
    may_read,
    open_heads,
)
from gpcompile.search.laws.space import SIZE_CEILING, Survey, make_space
from gpcompile.search.method import Origin
from gpcompile.search.starts.start import Start

_WATCHED, _WATCHED_STEPS, _SURVEYED_STEPS = 128, 100, 400
_LONG_RUNS = 16
_REPEATS = 4  # episodes that show whether a task has any randomness


class Rivals:
    def __init__(self, problem: Problem, plan: Plan) -> None:
        self.problem = problem
        self.plan = plan
        self.breadth = breadth_of(problem.settings, problem.width)
        self.is_linear = problem.settings.algorithm == "linear"
        settings: Any = _as_pruning(problem.settings) if self.is_linear else problem.settings
        self.settings = settings
        self.whole: int = settings.episode_steps or problem.episode_steps
        self.rng = np.random.default_rng(settings.seed)
        assert problem.task is not None
        may_grow = settings.structure == "grow"
        self.cells = fill_memory(settings, problem.task).memory if may_grow else 0
        survey = Survey(problem.samples, problem.watch, problem.dead, problem.commands)
        origin = problem.start and Origin(problem.start, problem.equations)
        space = make_space(problem.interface, settings, survey, origin, SIZE_CEILING)
        self.frame, self.first, self.structure, self.limit = space
        self._frames: dict[Derived, DerivedFrame] = {}

    def frame_of(self, start: Derived | None) -> Frame:
        return self.frame if start is None else self._derived_frame(start)

    def _derived_frame(self, start: Derived) -> DerivedFrame:
        if start not in self._frames:
            law = parse_for(start.text, self.problem.interface)
            self._frames[start] = DerivedFrame(
                self.problem.interface, law, start.modes, dict(start.reaches)
            )
        return self._frames[start]

    def read_start(self, start: Derived) -> tuple[Model, Floats]:
        """Return a derived start's law before any tuning."""
        return self._derived_frame(start).start(self.problem.samples, self.problem.dead)

    def make_lineages(self) -> list[Lineage]:
        """Return the rivals, with the derived starts first."""
        plan = self.plan
        episodes = self.count_episodes()
        is_open = self.structure == "grow" and self.problem.start is None
        may_derive = is_open and plan.derives and not self.settings.sketch
        is_worth_it = self.settings.minutes or episodes >= plan.least_episodes_to_derive
        restarts = self._count_affordable(episodes, has_derived=True) // 2
        derived = self._derive(restarts) if may_derive and is_worth_it else []
        if may_derive and is_worth_it and not derived and plan.parts.symmetry:
            derived = self._mirror(restarts)
        short_episodes = episodes * self.whole / self.choose_horizon(derived)
        count = self._count_affordable(short_episodes, bool(derived)) if is_open else 0
        if any(x.is_designed for x in derived):
            count = max(count // 2, plan.rivals[0])
        else:
            count = max(count, len(plan.plain_rivals))
            # Mirrored gaits take half of the places, unless the robot may also have to get up.
            count //= 2 if derived and self.problem.baseline.may_end else 1
        numbers = ([*range(count)] * self.breadth.islands)[: max(count, plan.rivals[1])]
        others = [
            self._begin_plain(k) if k < len(plan.plain_rivals) else self._begin_shaped()
            for k in numbers
        ]
        return derived + others

    def _count_affordable(self, episodes: float, has_derived: bool) -> int:
        """Return the rivals that so many episodes pay for. One with more weights costs more."""
        plan, model = self.plan, self.first[0]
        gains = sum(len(may_read(model, k, live_inputs(model))) + 1 for k in open_heads(model))
        affordable = episodes / max(1, gains / plan.usual_gains)
        if has_derived:
            return int(min(affordable / plan.episodes_beside_derived, plan.rivals[1]))
        in_time = plan.rivals_per_minute * (self.settings.minutes or np.inf)
        return int(min(affordable / plan.episodes_per_rival, plan.most_rivals, in_time))

    def choose_horizon(self, lineages: Sequence[Lineage]) -> int:
        """Return the steps of these rivals' first training episodes."""
        task = self.problem.task
        assert task is not None
        # A score, a requirement and a derived regulator are each about a whole episode.
        may_be_cut = task.objective == "reward" and all(x.implied for x in task.requirements)
        may_be_cut &= all(x.start is None or x.start.is_gait for x in lineages)
        if self.settings.episode_steps or not may_be_cut:
            return self.whole
        return choose_first_horizon(self.plan, task.interface.period, self.whole)

    def count_episodes(self) -> float:
        """Return the whole episodes in the budget, as far as they buy generations."""
        settings, whole = self.settings, self.whole
        steps = min(
            (settings.generations or np.inf) * (settings.population or COUNTED) * whole,
            settings.steps or np.inf,
            60 * settings.minutes * self.problem.speed if settings.minutes else np.inf,
        )
        # A wide engine's further episodes come with each generation, and buy no more of those.
        least = 1 if settings.population else self.breadth.least
        return float(steps / whole / max(1, least / len(self.plan.plain_rivals) / LEAST_CANDIDATES))

    def _derive(self, restarts: int) -> list[Lineage]:
        """Return a lineage for each first law that the settings allow, and the restarts.

        Tuning may end in any of several optima. A restart takes another version, if there is one.
        """
        from gpcompile.search.starts.derive import derive_starts  # which loads MuJoCo

        assert self.problem.task is not None
        starts = derive_starts(self.problem.task, self.plan.parts)
        best, others = screen_versions(starts, self.problem, self.plan, self.count_episodes())
        firsts = self._begin(best)
        if others and all(x.is_exact for x in firsts):  # a few generations then show its worth
            restarts = min(self.plan.exact_restarts * restarts, self.plan.rivals[1])
        repeats = itertools.chain(self._begin(others[:restarts]), itertools.cycle(firsts))
        return [*firsts, *itertools.islice(repeats, restarts)]

    def _begin(self, starts: Sequence[Start]) -> list[Lineage]:
        lineages = []
        for start in (Derived(x.name, x.text, x.modes, x.is_gait, x.reaches) for x in starts):
            model, weights = self.read_start(start)
            if self._allows(self._derived_frame(start), model):
                samples = self.watch(model, np.tile(weights, (_WATCHED, 1)), start=start)
                repeats = np.tile(weights, (_REPEATS, 1))
                played = self.play(model, repeats, self.problem.episode_steps, start)
                is_exact = not (np.ptp(played.finals, axis=0).any() or np.ptp(played.returns))
                usual = self.plan.relative_step
                step = self.plan.exact_steps[0] if is_exact else usual
                lineage = begin(model, weights, samples, step, 2 * usual, start)
                lineages.append(replace(lineage, is_exact=is_exact))
        return lineages

    def _mirror(self, restarts: int) -> list[Lineage]:
        """Return gaits whose legs share one law: the best version of each, and then others."""
        from gpcompile.search.starts.mirrors.derive import derive_mirrored_gaits  # loads MuJoCo

        assert self.problem.task is not None
        starts = derive_mirrored_gaits(self.problem.task, self.rng)
        best, others = screen_versions(starts, self.problem, self.plan, self.count_episodes())
        chosen = [*best, *others][: self.plan.mirrored_rivals + restarts]
        return list(filter(None, map(self._begin_rough, chosen)))

    def _begin_rough(self, written: Start) -> Lineage | None:
        """Return a lineage in which each hole has a weight on all that it may read."""
        start = Derived(written.name, written.text, written.modes, written.is_gait)
        model, weights = self.read_start(start)
        if not self._allows(self._derived_frame(start), model):
            return None
        inputs = [may_read(model, head, live_inputs(model)) for head in open_heads(model)]
        model, weights = initial.with_inputs(model, weights, inputs)
        # A hole is on the scale of an action, as in a law from nothing.
        reach = float(np.mean(self.first[0].reaches or 1))
        constants = (self.plan.cadence_reach * x for x in model.reaches[len(inputs) :])
        model = replace(model, reaches=(*[reach] * len(inputs), *constants))
        samples = self.watch(model, np.tile(weights, (_WATCHED, 1)), start=start)
        most = self.most_spread
        lineage = begin(model, weights, samples, min(self.plan.rough_spread, most), most)
        return replace(lineage, start=start, is_rough=True)

    def _allows(self, frame: DerivedFrame, model: Model) -> bool:
        assert model.outline is not None
        ops = [node.op for node in frame.sketch.written.graph.nodes]
        cells = sum(op in FILTERS or op in RECALLS for op in ops)
        usual = GrowPruneSettings(task="", algorithm="").operators
        barred = set(usual) - set(self.settings.operators)
        # The task's own limit is meant for what search builds. An arm's law or a gait needs more.
        most_cells = MAX_MEMORY if self.settings.memory is None else self.settings.memory
        fits = cells <= most_cells and model.outline.operations <= self.limit
        return fits and barred.isdisjoint(ops)

    def _begin_plain(self, number: int) -> Lineage:
        """Return a linear law that changes nothing yet, perhaps with products or integrators."""
        spread, block = self.plan.plain_rivals[number]
        products = block == "pairs" and self.structure == "grow"
        model, weights = self.first
        inputs = live_inputs(model)
        if self.is_linear:
            model, weights = initial.with_inputs(model, weights, [inputs] * len(model.heads))
        elif self.structure != "keep" and (self.cells or self.frame.operators):
            blocks = [block] if block and self.structure == "grow" else []
            features = self.features
            model, weights, _ = shapes.build_shape(features, features.plain, blocks, self.rng)
        elif self.structure != "keep":
            model, weights = initial.widen(model, weights, inputs, self.rng, products)
        samples = self.problem.samples
        if model.memory or model.outline:  # their scales show only in its own episodes
            samples = self.watch(model, np.tile(weights, (_WATCHED, 1)))
        most = self.plan.spread if block == "integrator" else self.most_spread
        return begin(model, weights, samples, spread, most)

    @property
    def most_spread(self) -> float:
        """Return the limit on a spread. Wide ones find gaits, but without tanh only bang-bang."""
        return self.plan.wide_spread if all(self.first[0].squashed) else self.plan.spread

    def _begin_shaped(self) -> Lineage:
        shape = shapes.random_shape(self.features, self.settings.operators, self.rng)
        spread = float(np.exp(self.rng.uniform(*np.log(self.plan.shape_spreads))))
        return begin(*shape, spread, max(spread, self.most_spread))

    @cached_property
    def features(self) -> shapes.Features:
        watch = partial(self.watch, steps=_SURVEYED_STEPS)
        operators = self.settings.operators
        return shapes.survey(self.first, self.frame, operators, self.cells, watch, self.rng)

    def play(self, model: Model, weights: Floats, steps: int, start: Derived | None) -> Rollouts:
        """Play one episode for each row of weights, off the budget."""
        batcher = Batcher(len(self.problem.interface.observations), self.frame_of(start).whole)
        played: Rollouts = self.problem.play(batcher.programs([model], [weights]), steps)
        return played

    def watch(
        self,
        model: Model,
        weights: Floats,
        steps: int = _WATCHED_STEPS,
        start: Derived | None = None,
    ) -> Samples:
        played = self.play(model, weights, min(steps, self.problem.episode_steps), start)
        seen = self.frame_of(start).seen(played.samples[:, 0], played.memories[:, 0], model)
        return np.nan_to_num(seen, posinf=0, neginf=0)

    def review_drift(self, lineage: Lineage) -> Lineage:
        """Note what the integrators that search has built make a lineage lose in a long run."""
        assert self.problem.task is not None
        model = lineage.model
        integrals = find_integrals(model)
        if not integrals or self.problem.task.objective != "reward":
            return replace(lineage, decline=None)
        numbers = enumerate(model.memory, self.frame.first_cell)
        cells = [cell for cell, k in numbers if k in integrals]
        means = np.tile(lineage.distribution.mean, (_LONG_RUNS, 1))
        play = partial(self.play, model, means, start=None)
        return replace(lineage, decline=measure_drift(play, self.problem.episode_steps, cells))


def _as_pruning(settings: Any) -> GrowPruneSettings:
    """Return the settings of the linear baseline, which is pruned only to the user's limit."""
    limit = MAX_OPERATIONS if settings.max_operations is None else settings.max_operations
    fields: dict[str, Any] = asdict(settings) | {"structure": "prune", "max_operations": limit}
    return GrowPruneSettings(**fields)
