"""Where the default search begins: at doing nothing, at a policy or at a sketch."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.search.evolution.ask_tell import Problem
from gpcompile.search.evolution.grow_prune import lineage as descent
from gpcompile.search.evolution.grow_prune import restarts, schedule, shapes
from gpcompile.search.evolution.grow_prune.breadth import COUNTED, LEAST_CANDIDATES, breadth_of
from gpcompile.search.evolution.grow_prune.drift import measure_drift
from gpcompile.search.evolution.grow_prune.lineage import Lineage
from gpcompile.search.evolution.grow_prune.restarts import Race, Restart
from gpcompile.search.evolution.settings import GrowPruneSettings
from gpcompile.search.laws import initial
from gpcompile.search.laws.batches import Batcher
from gpcompile.search.laws.model import (
    Model,
    Samples,
    count_cells,
    find_integrals,
    live_inputs,
    may_read,
    open_heads,
)
from gpcompile.search.laws.scaling import correlation
from gpcompile.search.laws.space import Survey, make_space
from gpcompile.search.method import Origin

_WATCHED, _WATCHED_STEPS = 128, 400
_LONG_RUNS = 32
_LASTING = 0.4  # the correlation of a reading within an episode with the one at its end
_CAP = 2.0  # times an offset


class Start:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.settings, self.rng = problem, problem.settings, rng
        self.breadth = breadth_of(self.settings, problem.width)
        self.linear = self.settings.algorithm == "linear"
        settings = self.settings
        if self.linear:  # the baseline is pruned only to a limit that the user sets
            limit = MAX_OPERATIONS if settings.max_operations is None else settings.max_operations
            fields: dict[str, Any] = asdict(settings) | {
                "structure": "prune",
                "max_operations": limit,
            }
            settings = GrowPruneSettings(**fields)
        self.cells = settings.memory if settings.structure == "grow" else 0
        survey = Survey(problem.samples, problem.watch, problem.dead, problem.commands)
        origin = problem.start and Origin(problem.start, problem.equations)
        self.space = make_space(problem.interface, settings, survey, origin)
        self.frame, self.first, self.structure, _ = self.space

    def race(self, rng: np.random.Generator) -> Race | None:
        """Only a budget with room for many restarts gains from them."""
        settings, whole = self.settings, self.settings.episode_steps or self.problem.episode_steps
        population = settings.population or COUNTED
        budget = min(
            (settings.generations or np.inf) * population * whole,
            settings.steps or np.inf,
            60 * settings.minutes * self.problem.speed if settings.minutes else np.inf,
        )
        # A wide engine's further episodes come with each generation, and buy no more of those.
        least = 1 if settings.population else self.breadth.least
        budget /= max(1, least / (schedule.RESTARTS * LEAST_CANDIDATES))
        is_open = self.structure == "grow" and self.problem.start is None
        if not is_open or budget < schedule.EPISODES_FOR_A_RACE * whole:
            return None
        model = self.first[0]
        gains = sum(len(may_read(model, head, live_inputs(model))) for head in open_heads(model))
        if gains > schedule.GAINS_FOR_A_RACE and not self.problem.sparse:
            return None
        race, count = (
            Race([], *schedule.race_plan(budget, whole)),
            schedule.RESTARTS * self.breadth.islands,
        )
        if least > count * race.candidates:
            race.candidates, race.episodes = self.breadth.dealt(least, count)
        if settings.generations is not None:
            race = Race([], whole, LEAST_CANDIDATES)
            count = max(1, population // race.candidates)
        race.running = [self.restart(race, rng) for _ in range(count)]
        return race

    def play(self, model: Model, weights: Floats, steps: int) -> Rollouts:
        """Play one episode for each row of weights, off the budget."""
        batcher = Batcher(len(self.problem.interface.observations), self.frame.whole)
        played: Rollouts = self.problem.play(batcher.programs([model], [weights]), steps)
        return played

    def watch(self, model: Model, weights: Floats, steps: int = _WATCHED_STEPS) -> Samples:
        played = self.play(model, weights, min(steps, self.problem.episode_steps))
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
        for spread, products in self.breadth.islands * (
            schedule.FRESH if race else schedule.FIRST_LINEAGES
        ):
            products &= self.structure == "grow"
            model, weights = self._fresh(rng, products)
            samples = self.problem.samples
            if model.memory or model.outline:  # their scales show only in its own episodes
                samples = self.watch(model, np.tile(weights, (_WATCHED, 1)), 100)
            found.append(descent.begin(model, weights, samples, spread, products))
        return found

    def _fresh(self, rng: np.random.Generator, products: bool) -> tuple[Model, Floats]:
        inputs = live_inputs(self.first[0])
        if self.structure == "keep":
            return self.first
        if self.linear:
            return initial.with_inputs(*self.first, [inputs] * len(self.first[0].heads))
        if not self.cells and not self.frame.operators:
            return initial.widen(*self.first, inputs, rng, products)
        known = self.features
        sources = known.plain + ([] if products else known.rates)
        return initial.widen(known.model, known.weights, sources, rng, products)

    def drift_of(self, lineage: Lineage) -> float | None:
        """Return what the lineage's mean policy loses in a long run, or None if it holds."""
        model = lineage.model
        if not any(node.op == "integral" for node in self.frame.whole(model).nodes):
            return None
        integrals = find_integrals(model)
        first_cell = self.frame.first_cell
        cells = [cell for cell, k in enumerate(model.memory, first_cell) if k in integrals]
        means = np.tile(lineage.distribution.mean, (_LONG_RUNS, 1))
        return measure_drift(partial(self.play, model, means), self.problem.episode_steps, cells)

    def with_integrators(self, lineage: Lineage, played: Rollouts) -> Lineage:
        """Once its episodes settle, each on offsets of its own, integrators may remove those."""
        model, interface = lineage.model, self.problem.interface
        cells = self.cells - count_cells(model) if interface.period else 0
        if lineage.integrates or cells <= 0 or (played.ended | played.diverged).mean() > 0.1:
            return lineage
        lasting = _lasting(interface.observations, played)
        if not lasting:
            return lineage
        if "tanh" not in self.settings.operators:  # which caps a reading
            lasting = dict.fromkeys(lasting, 0.0)
        signals, passing = self.frame.signals, set(interface.observations) - lasting.keys()
        sources = {
            k: lasting.get(signals[k], 0) for k in live_inputs(model) if signals[k] not in passing
        }
        wider = shapes.with_integrators(model, sources, cells, interface.period or 0)
        return replace(
            descent.extended(lineage, *wider), integrates=True, settles=any(lasting.values())
        )


def _lasting(signals: Sequence[Signal], played: Rollouts) -> dict[Signal, float]:
    """The readings that settle on an offset of each episode's own.

    One that is far larger on its way there would wind an integrator up. It comes with the size
    at which to cap it, and the others with 0.
    """
    found = {}
    for signal, sample, final in zip(signals, played.samples.T, played.finals.T, strict=True):
        ranks = (np.unique(x, return_inverse=True)[1].astype(float) for x in (sample, final))
        if correlation(*ranks) >= _LASTING:
            offset, passing = (float(np.sqrt(np.mean(np.square(x)))) for x in (final, sample))
            found[signal] = _CAP * offset * (passing > _CAP * offset)
    return found
