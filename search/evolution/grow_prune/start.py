"""Where the default search begins: at doing nothing, at a policy or at a sketch."""

from functools import cached_property

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.compiler.policy.reduction import reduce_equations
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.search.evolution.ask_tell import Problem, stretch_for
from gpcompile.search.evolution.grow_prune import initial, restarts, schedule, shapes
from gpcompile.search.evolution.grow_prune import lineage as descent
from gpcompile.search.evolution.grow_prune.batches import Batcher
from gpcompile.search.evolution.grow_prune.frames import Frame, SketchFrame
from gpcompile.search.evolution.grow_prune.lineage import Lineage, Samples
from gpcompile.search.evolution.grow_prune.model import Model, live_inputs
from gpcompile.search.evolution.grow_prune.restarts import Race, Restart
from gpcompile.search.evolution.to_genome import tunable

_WATCHED, _WATCHED_STEPS = 128, 400


class Start:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.settings, self.rng = problem, problem.settings, rng
        self.linear = self.settings.algorithm == "linear"
        self.structure = "prune" if self.linear else self.settings.structure
        self.cells = 0 if self.linear or self.structure != "grow" else self.settings.memory
        text = None if self.linear else self.settings.sketch
        self.sketch = parse_sketch(text, problem.interface) if text else None
        # From a policy, the structure itself may change, and only the names are the sketch's.
        if self.sketch and (problem.start is None or self.structure == "keep"):
            self.frame: Frame = (frame := SketchFrame(problem.interface, self.sketch))
            self.first = frame.first_model(problem.samples, problem.dead)
            self.structure = self.structure if self.sketch.holes else "keep"
        else:
            self.frame, self.first = Frame(problem.interface, self.settings.genome), self._whole()
        self.limit = self._size_limit()

    def _whole(self) -> tuple[Model, Floats]:
        start, interface = self.problem.start, self.problem.interface
        size, stretch = len(interface.observations), stretch_for(interface)
        if self.sketch and self.sketch.written.names:
            graph, names = reduce_equations(self.sketch.written)
            model, weights = initial.model_of(graph, size, names)
        elif start is not None:
            model, weights = initial.model_of(tunable(start), size)
        elif stretch:
            model, weights = initial.centred_model(size, interface.actions)
        else:
            model, weights = initial.idle_model(size, len(interface.actions))
        pairs = zip(stretch, model.squashed, strict=False)
        reaches = tuple(1 if tanh else gain or 1 for (gain, _), tanh in pairs)
        return replace(model, reaches=reaches, dead=self.problem.dead), weights

    def _size_limit(self) -> int:
        if self.settings.max_operations is not None:
            return int(self.settings.max_operations)
        if self.linear or self.structure == "keep":
            return MAX_OPERATIONS
        if gaps := (model := self.first[0]).gaps:
            return model.given + schedule.default_size(sum(x.uses for x in gaps.values()))
        start = count_operations(self.problem.start) if self.problem.start else 0
        return max(start, schedule.default_size(len(self.problem.interface.actions)))

    def races(self) -> bool:
        """Only a budget with room for many restarts gains from them."""
        settings, whole = self.settings, self.settings.episode_steps or self.problem.episode_steps
        budgets = [
            (settings.generations or np.inf) * (settings.population or schedule.POPULATION[1]),
            (settings.steps or np.inf) / whole,
            60 * (settings.minutes or np.inf) * self.problem.speed / whole,
        ]
        is_open = self.structure == "grow" and self.problem.start is None
        return bool(is_open and min(budgets) >= schedule.EPISODES_FOR_A_RACE)

    def watch(self, model: Model, weights: Floats, steps: int = _WATCHED_STEPS) -> Samples:
        batcher = Batcher(len(self.problem.interface.observations), self.frame.whole)
        programs = batcher.trial([model], [weights], np.random.default_rng(0), 0).programs
        played = self.problem.play(programs, min(steps, self.problem.episode_steps))
        seen = self.frame.seen(played.samples[:, 0], played.memories[:, 0], model)
        return np.nan_to_num(seen, posinf=0, neginf=0)

    @cached_property
    def features(self) -> shapes.Features:
        operators = self.settings.operators
        return shapes.survey(self.first, self.frame, operators, self.cells, self.watch, self.rng)

    def restart(self, race: Race, rng: np.random.Generator) -> Restart:
        return restarts.new_restart(self.features, race, self.settings.operators, rng)

    def lineages(self, rng: np.random.Generator, race: Race | None = None) -> list[Lineage]:
        """The race's winners, if there was one, and fresh ones."""
        found = []
        for winner in restarts.best_of([*race.finished, *race.running]) if race else ():
            means = np.tile(winner.distribution.mean, (_WATCHED, 1))
            seen = self.watch(winner.model, means, self.problem.episode_steps)
            found.append(descent.adopted(winner.model, winner.distribution, seen))
        for k, (spread, products) in enumerate(schedule.FRESH if race else schedule.FIRST_LINEAGES):
            products &= self.structure == "grow"
            model, weights = self._fresh(rng, products, integrates=k == 1)
            samples = self.problem.samples
            if model.memory or model.gaps is not None:  # their scales show only in its own episodes
                samples = self.watch(model, np.tile(weights, (_WATCHED, 1)), 100)
            found.append(descent.begin(model, weights, samples, spread, products))
        return found

    def _fresh(
        self, rng: np.random.Generator, products: bool, integrates: bool
    ) -> tuple[Model, Floats]:
        inputs = live_inputs(self.first[0])
        if self.structure == "keep":
            return self.first
        if self.linear:
            return initial.with_inputs(*self.first, [inputs] * len(self.first[0].heads))
        if not self.cells and not self.frame.operators:
            return initial.widen(*self.first, inputs, rng, products)
        model, weights, plain, waves, *_ = self.features
        if integrates:
            return shapes.shaped_model(
                self.features, shapes.Recipe(tuple(plain), ("integral",), 0), rng
            )[:2]
        sources = plain + [wave for own in waves.values() for wave in own] * products
        return initial.widen(model, weights, sources, rng, products)
