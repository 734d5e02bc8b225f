"""The default search as ask and tell. A large budget begins with a race of restarts.

Then generations of tuning come in rounds, and between two rounds comes one check-up: a generation
that scores each lineage's mean policy on whole episodes.
"""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.evaluation import draw_seeds, roughness
from gpcompile.search.evolution.ask_tell import Problem, Trial, floored, shaped
from gpcompile.search.evolution.grow_prune import lineage as descent
from gpcompile.search.evolution.grow_prune import restarts, schedule
from gpcompile.search.evolution.grow_prune.breadth import GROUP, job_width
from gpcompile.search.evolution.grow_prune.lineage import Lineage
from gpcompile.search.evolution.grow_prune.restarts import Race, Restart
from gpcompile.search.evolution.grow_prune.start import Start
from gpcompile.search.evolution.method import evolution_method
from gpcompile.search.evolution.settings import (
    EvolutionSettings,
    GrowPruneSettings,
    check_tuning,
    tuning_defaults,
)
from gpcompile.search.history import Record, progress_of
from gpcompile.search.laws import cma
from gpcompile.search.laws.batches import Batcher
from gpcompile.search.laws.frames import SketchFrame, hold, release
from gpcompile.search.laws.model import Model, find_integrals, size_of
from gpcompile.search.laws.to_genome import Source
from gpcompile.search.method import Method, generation_status
from gpcompile.search.pareto import best_first, front_of

_FINALISTS = 8
_CHECKED = 256  # episodes of each lineage in a check-up, unless the engine has room for more
_CALLS_CLOCKED = 64  # enough to span a round


class Checked(Struct, frozen=True):
    model: Model
    weights: np.ndarray
    size: int
    score: float
    is_sound: bool  # no episode diverged, and no integrator has been seen to drift


class GrowPruneState(Struct):
    lineages: list[Lineage]
    population: int  # of all lineages together
    left: int  # generations of tuning before the next check-up
    generation: int = 0
    falls: bool = False  # whether the best lineage has been seen to end its episodes early
    may_end: bool = False  # whether any policy has
    caution: float = 1.0  # a factor on the survival bonus, which grows for as long as it does
    round_began: tuple[int, float] = (0, 0.0)  # the generation and the progress
    checked: list[Checked] = []
    anchor: Lineage | None = None  # the best lineage of the final size
    race: Race | None = None  # while it is on, there are no lineages
    origin: float = 0.0  # the share of the budget that it took
    horizon: int = 1  # whole episodes in one of tuning, which doubles while integrators drift


class DefaultSearch:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.settings = problem, problem.settings
        self.observations = len(problem.interface.observations)
        self.start = Start(problem, np.random.default_rng(self.settings.seed))
        self.frame, _, self.structure, self.limit = self.start.space
        self.keeps_sketch = isinstance(self.frame, SketchFrame)
        self.batcher = Batcher(self.observations, self.frame.whole)
        self.breadth = self.start.breadth
        population = self.breadth.least
        self.state = GrowPruneState([], population, left=descent.WARM_UP)
        rng = np.random.default_rng([self.settings.seed, 1])
        self.state.race = self.start.race(rng)
        self.state.lineages = [] if self.state.race else self.start.lineages(rng)
        self.bookkeeping = 0.0  # seconds that a recent generation spent in `ask` and `tell`

    @contextlib.contextmanager
    def clocked(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.bookkeeping += (2 * (time.perf_counter() - began) - self.bookkeeping) / _CALLS_CLOCKED

    def ask(self, rng: np.random.Generator, progress: float) -> Trial:
        with self.clocked():
            return self.propose(rng, progress)

    def tell(self, rng: np.random.Generator, rollouts: Rollouts) -> None:
        with self.clocked():
            self.learn(rng, rollouts)

    def propose(self, rng: np.random.Generator, progress: float) -> Trial:
        state, whole = self.state, self.problem.episode_steps
        if state.race and progress >= schedule.RACE:
            self.end_race(rng, progress)
        self.progress = 0 if state.race else (progress - state.origin) / (1 - state.origin)
        if race := state.race:
            return self.candidates(rng, race.running, (race.candidates, race.episodes), race.steps)
        if not state.left:
            return self.check_up(rng)
        # What won the race on whole episodes may need all of one, as a swing-up does. And only
        # a whole one shows what an integrator is worth.
        steps = schedule.episode_steps(self.progress, state.falls, whole)
        steps = whole if state.origin or any(x.settles for x in state.lineages) else steps
        integrates = any(x.decline is not None or find_integrals(x.model) for x in state.lineages)
        if state.horizon > 1 and integrates:
            steps = state.horizon * whole
        dealt = self.dealt(len(state.lineages))
        return self.candidates(rng, state.lineages, dealt, self.settings.episode_steps or steps)

    def candidates(
        self,
        rng: np.random.Generator,
        parents: Sequence[Lineage | Restart],
        dealt: tuple[int, int],
        steps: int,
    ) -> Trial:
        count, episodes = dealt
        self._steps = [cma.sample(x.distribution, rng, -(-count // 2)) for x in parents]
        weights = [x.distribution.mean + own for x, own in zip(parents, self._steps, strict=True)]
        models = [x.model for x in parents]
        count = len(weights[0])
        starts = draw_seeds(rng, -(-count // GROUP) * episodes).reshape(-1, episodes)
        seeds = np.tile(starts.repeat(GROUP, axis=0)[:count], (len(models), 1))
        programs = self.batcher.programs(models, weights)
        return Trial(programs, lambda k: size_of(models[k // count]), seeds, steps)

    def end_race(self, rng: np.random.Generator, progress: float) -> None:
        state = self.state
        state.lineages = self.start.lineages(rng, state.race)
        state.race, state.origin, state.round_began = None, progress, (state.generation, 0.0)

    def dealt(self, lineages: int) -> tuple[int, int]:
        return self.breadth.dealt(self.state.population, lineages)

    def episodes(self, lineages: int) -> int:
        """In a generation of tuning."""
        return lineages * math.prod(self.dealt(lineages))

    def check_up(self, rng: np.random.Generator) -> Trial:
        self.state.lineages = [descent.settled(lineage) for lineage in self.state.lineages]
        graphs = [self.frame.graph(x.model, x.distribution.mean) for x in self.state.lineages]
        sizes = [size_of(lineage.model) for lineage in self.state.lineages]
        most = max(_CHECKED, min(self.breadth.least, self.problem.width) // len(sizes))
        seeds = draw_seeds(rng, min(math.prod(self.dealt(len(sizes))), most))
        steps = self.settings.episode_steps or self.problem.episode_steps
        return Trial(encode(graphs, self.observations), sizes.__getitem__, seeds, steps)

    def scores(self, rollouts: Rollouts) -> Floats:
        """What search climbs. Only the task's own reward decides among its results."""
        problem, bonus, fall = self.problem, self.settings.survival_bonus, 0.0
        if bonus is None:
            bonus = schedule.survival_bonus(self.progress) * self.state.caution
            fall = schedule.fall_cost(self.progress) * problem.idle_reward * problem.episode_steps
        rough = np.abs(rollouts.returns).mean() * roughness(rollouts, problem.interface.actions)
        costs = schedule.SMOOTHNESS * rough + fall * (rollouts.ended & ~rollouts.succeeded)
        return np.asarray(shaped(rollouts, problem.idle_reward, bonus) - costs)

    def learn(self, rng: np.random.Generator, rollouts: Rollouts) -> None:
        state, scores = self.state, self.scores(rollouts)
        state.generation += 1
        state.may_end |= bool(rollouts.ended.any())
        if race := state.race:
            rows = _of_candidates(scores).reshape(len(race.running), -1)
            race.running = list(map(restarts.tuned_once, race.running, self._steps, rows))
            restarts.judge(race, lambda: self.start.restart(race, rng))
            return
        if not state.left:
            self.end_round(rng, rollouts, floored(scores))
            return
        state.left -= 1
        scores = _of_candidates(scores).reshape(len(state.lineages), -1)
        count, renormalises = scores.shape[1], self.progress < schedule.PRUNING[0]
        for k, lineage in enumerate(state.lineages):
            own = slice(k * count, (k + 1) * count)
            seen = self.frame.seen(
                rollouts.samples[own, 0], rollouts.memories[own, 0], lineage.model
            )
            lineage = descent.observed(lineage, scores[k], seen, renormalises)
            state.lineages[k] = descent.tuned_once(lineage, self._steps[k], scores[k], state.left)

    def end_round(self, rng: np.random.Generator, rollouts: Rollouts, scores: Floats) -> None:
        """Learn from a check-up, and begin the next round."""
        state = self.state
        reviews = int(schedule.REVIEWS * self.progress) > int(
            schedule.REVIEWS * state.round_began[1]
        )
        if reviews and self.progress >= schedule.DRIFT_COUNTS:
            state.lineages = [replace(x, decline=self.start.drift_of(x)) for x in state.lineages]
            if any(x.decline is not None for x in state.lineages):
                state.horizon = min(2 * state.horizon, schedule.LONGEST_HORIZON)
        self.record(rollouts)
        falling = (rollouts.ended & ~rollouts.succeeded)[scores.mean(axis=1).argmax()].mean() > 0.1
        state.falls |= bool(falling) and self.progress > schedule.FALLS_COUNT
        state.caution = schedule.caution(self.progress, state.caution, bool(falling))
        scored = list(map(descent.scored, state.lineages, scores))
        if 2 * self.progress - state.round_began[1] < schedule.PRUNING[1]:  # a round is left
            scored = list(map(descent.unless_ruined, scored))
        if schedule.GROWTH[0] <= self.progress <= schedule.GROWTH[1]:
            played = (Rollouts._make(x[k] for x in rollouts) for k in range(len(scored)))
            scored = list(map(self.start.with_integrators, scored, played))
        if reviews:
            scored = self.review_guards(scored)
        self.begin_round(rng, scored)

    def untested_by(self, model: Model, weights: Floats) -> set[int]:
        if not isinstance(self.frame, SketchFrame):
            return set()
        observe = self.problem.watch(self.frame.graph(model, weights))
        return self.frame.find_untested(model, weights, observe)

    def review_guards(self, lineages: list[Lineage]) -> list[Lineage]:
        """Tune only those of a sketch's constants that the best law so far exercises.

        Worse laws may have reached a guard that this one does not. It then goes back to what the
        person wrote. None is released after growth, so that the rest has time to adapt.
        """
        if not isinstance(frame := self.frame, SketchFrame):
            return lineages
        state = self.state
        leader = max(lineages, key=lambda lineage: lineage.score)
        untested = self.untested_by(leader.model, leader.distribution.mean)
        state.checked = [
            x for x in state.checked if hold(x.model, x.weights, untested)[0] == x.model
        ]
        state.anchor = state.anchor and descent.holding(state.anchor, untested)
        reviewed = []
        for lineage in (descent.holding(x, untested) for x in lineages):
            model, weights = release(frame, lineage.model, untested)
            releases = weights and self.progress <= schedule.GROWTH[1]
            reviewed.append(descent.extended(lineage, model, weights) if releases else lineage)
        return reviewed

    def record(self, rollouts: Rollouts) -> None:
        checked = list(self.state.checked)
        scores = floored(shaped(rollouts, 0, 1)).mean(axis=1).tolist()
        for lineage, score, diverged in zip(
            self.state.lineages, scores, rollouts.diverged, strict=True
        ):
            model = lineage.model
            if (size := size_of(model)) <= self.limit:
                is_sound = lineage.decline is None and not diverged.any()
                checked.append(Checked(model, lineage.distribution.mean, size, score, is_sound))
        # Diverging and drifting cost too little in one check-up, and the final choice may reject
        # such laws. So the others keep places of their own.
        groups = (
            range(len(checked)),
            [k for k, x in enumerate(checked) if x.is_sound],
            [k for k, x in enumerate(checked) if x.is_sound and not find_integrals(x.model)],
        )
        kept = {group[k] for group in groups for k in _finalists([checked[k] for k in group])}
        self.state.checked = [checked[k] for k in sorted(kept)]

    def begin_round(self, rng: np.random.Generator, scored: list[Lineage]) -> None:
        state = self.state
        alive = self.survivors(scored)
        pace = self.pace(len(alive))
        state.left = schedule.round_length(self.progress, pace)
        ends = min(1.0, self.progress + pace * state.left)
        state.lineages = [
            self.edited(rng, lineage, ends, self.dealt(len(alive))[0]) for lineage in alive
        ]
        state.round_began = state.generation, self.progress

    def survivors(self, scored: list[Lineage]) -> list[Lineage]:
        """The best lineages. One that is far behind gives its place to a copy of the leader."""
        state = self.state
        ranked = sorted(scored, key=lambda lineage: -lineage.score)
        if schedule.PRUNING[1] <= self.progress and state.round_began[1] <= schedule.FRONT:
            # At the final size, a lineage that has lost its gait can go back to the best so far.
            if state.anchor is None or ranked[0].score > state.anchor.score:
                state.anchor = ranked[0]
            elif _far_behind(ranked[0], state.anchor) or self.progress > schedule.FRONT:
                ranked.insert(0, state.anchor)
        alive = ranked[
            : min(
                len(scored),
                schedule.lineages_alive(
                    self.progress, state.population, bool(state.origin), self.breadth.islands
                ),
            )
        ]
        if self.progress >= schedule.CULLS[-1] and _far_behind(alive[-1], alive[0]):
            alive[-1] = alive[0]
        for products in schedule.kinds_kept(self.progress):
            own = [x for x in ranked if x.products == products and not x.raced]
            if own and all(x is not own[0] for x in alive):
                alive.append(own[0])
        # An integrator may yet be rejected for drifting, so a rival is retuned without any.
        is_final_size = schedule.PRUNING[1] <= self.progress <= schedule.FRONT
        if is_final_size and all(find_integrals(x.model) for x in alive):
            rivals = (x for x in ranked if not find_integrals(x.model))
            alive.append(next(rivals, descent.without_integrators(alive[0])))
        return alive

    def pace(self, alive: int) -> float:
        """The progress of a generation. Unless those are counted, the population adapts to it."""
        state = self.state
        generation, progress = state.round_began
        pace = max(self.progress - progress, 1e-12) / (state.generation - generation)
        if self.settings.generations is not None:
            return pace
        episodes = self.episodes(len(state.lineages))
        if self.settings.population is None:
            least, most = self.breadth[:2]
            minutes = (1 - state.origin) * (self.settings.minutes or math.inf)
            generations = schedule.planned_generations(minutes, self.bookkeeping)
            wanted = episodes * min(1 / (pace * generations), 2)
            state.population = int(np.clip(least * round(wanted / least), least, most))
        return pace * alive * math.prod(self.dealt(alive)) / episodes

    def edited(
        self, rng: np.random.Generator, lineage: Lineage, ends: float, candidates: int
    ) -> Lineage:
        """The lineage as it enters a round that will end at this progress."""
        now, is_risky = self.progress, self.state.may_end or self.problem.costly
        spread = schedule.most_spread(now, all(lineage.model.squashed) and not is_risky)
        lineage = descent.refreshed(lineage, schedule.exploration(now, lineage.settles), spread)
        grows = self.structure == "grow" and schedule.GROWTH[0] <= now <= ends <= schedule.GROWTH[1]
        if self.structure != "keep" and self.limit < MAX_OPERATIONS:
            size = schedule.size(ends, lineage.first_size, self.limit)
            if lineage.regrets:
                size = max(
                    size, schedule.gentle_size(now, ends, size_of(lineage.model), self.limit)
                )
            lineage = descent.shrinking(lineage, rng, size, grows)
        if grows:
            lineage = descent.grown(
                lineage, rng, schedule.births(candidates), self.settings.operators
            )
        return lineage

    def contenders(self) -> list[Source]:
        # A run that stops early may have nothing small enough yet, so each lineage is cut to size.
        rng, state = np.random.default_rng(self.settings.seed), self.state
        last = list(map(descent.settled, state.lineages or self.start.lineages(rng, state.race)))
        last += [descent.without_integrators(x) for x in last if find_integrals(x.model)]
        cut = [descent.settled(descent.shrinking(lineage, rng, self.limit)) for lineage in last]
        laws = [(x.model, x.weights) for x in sorted(state.checked, key=lambda x: -x.score)]
        laws += [(x.model, x.distribution.mean) for x in cut]
        untested = self.untested_by(*laws[0])
        return [self.frame.source(*hold(*law, untested)) for law in laws]


def _of_candidates(scores: Floats) -> Floats:
    """One that diverged in all of its episodes stays below all others."""
    return np.where(np.isfinite(scores).any(axis=1), floored(scores).mean(axis=1), -np.inf)


def _finalists(checked: list[Checked]) -> set[int]:
    scores = np.array([x.score for x in checked])
    front = front_of(scores, [x.size for x in checked])
    return {*front, *best_first(scores)[:_FINALISTS]}


def _far_behind(lineage: Lineage, leader: Lineage) -> bool:
    return leader.score - lineage.score > max(
        schedule.FAR_BEHIND * abs(leader.score), 2 * lineage.error
    )


def _status(settings: GrowPruneSettings, record: Record) -> str:
    """The returns fall in the last phase, which would look like a failure."""
    text = generation_status(settings, record)
    shrinks = settings.structure != "keep" and progress_of(record, settings) > schedule.FRONT
    return text.replace("best", "trying smaller ones:") if shrinks else text


_SHARED = {
    "defaults": tuning_defaults,
    "check": check_tuning,
    "width": job_width,
    "tidies": True,
}
DEFAULT: Method = evolution_method(
    "default",
    DefaultSearch,
    settings=GrowPruneSettings,
    choices={"structure": ("grow", "prune", "keep")},
    status=_status,
    **_SHARED,
)
LINEAR: Method = evolution_method("linear", DefaultSearch, settings=EvolutionSettings, **_SHARED)
