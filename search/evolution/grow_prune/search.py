"""The default search as ask and tell.

Generations of tuning come in rounds. Between two rounds comes a check-up: a generation that scores
each lineage's mean policy on new, whole episodes. All selection and all edits happen there.
"""

from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.policy import Equations
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.evaluation import draw_seeds
from gpcompile.runtime.trajectories import Cases
from gpcompile.search.evolution.ask_tell import Problem, Trial, floor_diverged
from gpcompile.search.evolution.grow_prune import guards, horizon, selection
from gpcompile.search.evolution.grow_prune import lineage as descent
from gpcompile.search.evolution.grow_prune.archive import (
    Checked,
    count_delivered,
    describe,
    keep_best,
    list_last_laws,
)
from gpcompile.search.evolution.grow_prune.breadth import GROUP, LANES, Pacer, spread_in_groups
from gpcompile.search.evolution.grow_prune.lineage import Derived, Lineage
from gpcompile.search.evolution.grow_prune.margin_slopes import MarginSlopes
from gpcompile.search.evolution.grow_prune.objective import Objective, Prices, Terms
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.evolution.grow_prune.replay import HardCases, Replay
from gpcompile.search.evolution.grow_prune.rivals import Rivals
from gpcompile.search.evolution.grow_prune.selection import Duel, Milestone, Stepwise
from gpcompile.search.laws import cma
from gpcompile.search.laws.batches import Batcher
from gpcompile.search.laws.frames import Frame, SketchFrame, hold
from gpcompile.search.laws.model import Model, round_weights, size_of
from gpcompile.search.laws.to_genome import Source
from gpcompile.search.method import FirstLaw


class GrowPruneState(Struct):
    lineages: list[Lineage]  # the leader first
    rivals: int  # that there were at first
    horizon: int  # steps of a training episode, before the last phases lengthen it
    population: int  # episodes in a generation, of all lineages together
    left: int  # generations of tuning before the next check-up
    prices: Prices
    stepwise: Stepwise
    may_end: bool  # whether any episode has ended early
    best_start: Derived | None
    generation: int = 0
    round_began: tuple[int, float] = (0, 0.0)  # the generation and the progress
    duel: Duel | None = None
    screens: bool = False  # whether the next generation tries the leader without each of its terms
    hard: HardCases = []
    reference: Equations | None = None  # the law about whose rest the plant is linearised
    checked: list[Checked] = []
    trend: list[Milestone] = []  # the leader's latest check-ups


class DefaultSearch:
    def __init__(self, problem: Problem, plan: Plan) -> None:
        assert problem.task is not None
        self.problem = problem
        self.plan = plan
        self.settings = problem.settings
        self.rivals = Rivals(problem, plan)
        self.slopes = MarginSlopes(problem.task)
        self.objective = Objective(problem, plan, self.slopes.requirements)
        self.replay = Replay(problem.task, plan, self.settings.seed)
        self.pacer = Pacer(self.settings, self.rivals.breadth, plan)
        self.batcher = Batcher(len(problem.interface.observations), self._template)
        self.keeps_sketch = isinstance(self.rivals.frame, SketchFrame)
        self.whole = self.rivals.whole
        lineages = self.rivals.make_lineages()
        self.state = GrowPruneState(
            lineages,
            rivals=len(lineages),
            horizon=self.rivals.choose_horizon(lineages),
            population=self.rivals.breadth.least,
            left=descent.WARM_UP,
            prices=self.objective.first_prices(),
            stepwise=Stepwise(plan.cut),
            may_end=problem.baseline.may_end,
            best_start=lineages[0].start,
        )

    @property
    def training_steps(self) -> int:
        return horizon.schedule_horizon(self.state.horizon, self.whole, self.progress, self.plan)

    def frame_of(self, lineage: Lineage) -> Frame:
        return self.rivals.frame_of(lineage.start)

    def _template(self, law: tuple[Derived | None, Model]) -> Graph:
        return self.rivals.frame_of(law[0]).whole(law[1])

    def ask(self, rng: np.random.Generator, progress: float) -> Trial:
        self.progress = progress
        state = self.state
        with self.pacer.clocked():
            if state.screens:
                return self.screen(rng)
            return self.perturb(rng) if state.left else self.check_up(rng)

    def tell(self, rng: np.random.Generator, rollouts: Rollouts) -> None:
        state = self.state
        with self.pacer.clocked():
            state.generation += 1
            state.may_end |= bool(rollouts.ended.any())
            terms = self.objective.terms(rollouts, self._steps, self._margins)
            scores = self.objective.scores(terms, state.prices, self._steps, state.may_end)
            if state.screens:
                self.end_screening(floor_diverged(scores).mean(axis=1))
            elif state.left:
                self.tune(rollouts, terms, scores)
            else:
                self.end_round(rng, terms, floor_diverged(scores))

    def make_trial(
        self, lineages: list[Lineage], weights: list[Floats], cases: Cases, steps: int
    ) -> Trial:
        """Return the trial of as many rows of weights for each lineage."""
        self._steps = steps
        count = len(weights[0])
        self._margins = np.vstack(list(map(self.slopes.predict, lineages, weights)))
        programs = self.batcher.programs([(x.start, x.model) for x in lineages], weights)
        return Trial(programs, lambda k: size_of(lineages[k // count].model), cases, steps)

    def perturb(self, rng: np.random.Generator) -> Trial:
        """Draw candidates. Each group of them shares its cases with the other lineages'."""
        state, lineages = self.state, self.state.lineages
        count, episodes = self.pacer.allocate(state.population, len(lineages))
        self._moves = [cma.sample(x.distribution, rng, -(-count // 2)) for x in lineages]
        weights = [x.distribution.mean + y for x, y in zip(lineages, self._moves, strict=True)]
        count = len(weights[0])
        self._drawn = self.replay.draw(rng, -(-count // GROUP) * episodes, state.hard)
        cases = self.replay.as_cases(self._drawn).reshape(-1, episodes).repeat(GROUP, axis=0)
        cases = np.tile(cases[:count], (len(lineages), 1))
        return self.make_trial(lineages, weights, cases, self.training_steps)

    def tune(self, rollouts: Rollouts, terms: Terms, scores: Floats) -> None:
        state = self.state
        state.left -= 1
        if horizon.is_blind(rollouts.returns):
            state.horizon = min(2 * state.horizon, self.whole)
        # A candidate that diverged in all of its episodes stays below all others.
        means = np.where(
            np.isfinite(scores).any(axis=1), floor_diverged(scores).mean(axis=1), -np.inf
        )
        count = len(means) // len(state.lineages)
        for k, lineage in enumerate(state.lineages):
            rows = slice(k * count, (k + 1) * count)
            frame = self.frame_of(lineage)
            seen = frame.seen(rollouts.samples[rows, 0], rollouts.memories[rows, 0], lineage.model)
            renormalises = self.progress < self.plan.halving_ends
            lineage = descent.observe(lineage, means[rows], seen, renormalises)
            state.lineages[k] = descent.tune(
                lineage, self._moves[k], means[rows], state.left, self.plan, self.progress
            )
        penalties = terms.costs[:count] @ state.prices.multipliers
        state.hard = self.replay.update(state.hard, self._drawn, spread_in_groups(penalties))

    def check_up(self, rng: np.random.Generator) -> Trial:
        state = self.state
        # A law is archived once it has been tuned at its size, and a grown one once it has won.
        self._are_final = [not x.fading for x in state.lineages]
        state.lineages = [descent.end_round(x, self.plan) for x in state.lineages]
        if state.duel and state.duel.move == "grow":
            self._are_final[1:] = False, False
            if self.is_decided:  # the gain must come from the new terms, and not from tuning
                incumbent, challenger = state.lineages
                state.lineages.insert(1, descent.remove_growth(challenger, incumbent.model))
        self.linearise()
        state.lineages = list(map(self.with_slopes, state.lineages))
        episodes = self.pacer.count_checked(
            state.population, len(state.lineages), self.training_steps / self.whole, self.is_decided
        )
        # As they will be delivered, since rounding can tip an exactly tuned law into failure.
        means = [round_weights(x.distribution.mean)[None] for x in state.lineages]
        return self.make_trial(state.lineages, means, draw_seeds(rng, episodes), self.whole)

    def linearise(self) -> None:
        """Choose the law about whose rest the loop's margins are measured, until one has a rest.

        Margins that no requirement names count once a derived start leads. On a task without
        randomness they would blur the race, so they wait for its end.
        """
        state, leader = self.state, self.state.lineages[0]
        has_won = self.progress >= self.plan.halving_ends
        counts = leader.is_designed and (has_won or not leader.is_exact)
        if self.slopes.requirements[0].implied and not counts:
            return
        if state.reference is None:
            state.checked = []  # whose margins were not counted
        elif not self.is_review_due or self.slopes.is_stable(state.reference):
            return
        state.reference = self.frame_of(leader).source(leader.model, leader.distribution.mean)

    def with_slopes(self, lineage: Lineage) -> Lineage:
        if (reference := self.state.reference) is None:
            return lineage
        return self.slopes.fit(self.frame_of(lineage), lineage, reference)

    @property
    def is_review_due(self) -> bool:
        reviews = self.plan.reviews
        return int(reviews * self.progress) > int(reviews * self.state.round_began[1])

    @property
    def is_decided(self) -> bool:
        """Whether this check-up ends a duel. Its first round made the cuts."""
        duel = self.state.duel
        if duel is None or not duel.rounds:
            return False
        return duel.move == "front" or self.progress >= duel.began + self.plan.duel_share

    def end_round(self, rng: np.random.Generator, terms: Terms, scores: Floats) -> None:
        """Learn from a check-up, and begin the next round."""
        state, plan = self.state, self.plan
        means = scores.mean(axis=1).tolist()
        results = zip(state.lineages, means, floor_diverged(terms.gains).mean(axis=1), strict=True)
        lineages = [replace(x, score=score, gain=float(gain)) for x, score, gain in results]
        if self.is_decided:
            lineages = list(map(self.rivals.review_drift, lineages))
        self.record(lineages, terms)
        alive = lineages
        if state.duel is None:
            alive = selection.halve(
                lineages, state.rivals, self.progress, self.objective, state.prices
            )
        elif self.is_decided:
            doubt = selection.measure_doubt(scores[0], scores[-1])
            winner, state.stepwise = selection.decide(
                lineages, state.duel, state.stepwise, self.objective, state.prices, doubt
            )
            alive = [winner]
            state.duel = None
        else:
            state.duel = replace(state.duel, rounds=state.duel.rounds + 1)
        if self.progress < plan.front_begins:
            leader = next(
                k for k, x in enumerate(lineages) if x.distribution is alive[0].distribution
            )
            self.follow_leader(lineages[leader], Terms._make(x[leader] for x in terms))
        state.best_start = next((x.start for x in alive if x.start), state.best_start)
        alive = self.review_guards(alive)
        if len(alive) == 1 and state.duel is None:
            alive = self.begin_duel(rng, alive[0])
        self.begin_round(rng, alive)

    def follow_leader(self, leader: Lineage, played: Terms) -> None:
        """Adapt the prices and the horizon to the leader's check-up."""
        state, plan, now = self.state, self.plan, self.progress
        spent = max(0, now - max(state.round_began[1], plan.ascent_begins))
        state.prices = self.objective.updated(state.prices, played, self.whole, spent)
        trained = np.array([score for score, _, _ in leader.probes]) / self.training_steps
        # A budget that buys more candidates than tuning needs is better spent on longer episodes.
        candidates, _ = self.pacer.allocate(state.population, len(state.lineages))
        is_ample = candidates > plan.ample and state.population > self.rivals.breadth.least
        if is_ample or horizon.is_misleading(trained, leader.score / self.whole, plan):
            state.horizon = min(round(plan.horizon_growth * state.horizon), self.whole)
        recent = [x for x in state.trend if x.progress > now - 2 * plan.stall_share]
        state.trend = [*recent, Milestone(now, state.prices.gain, played.costs.mean(axis=0))]

    def record(self, lineages: list[Lineage], terms: Terms) -> None:
        """Archive the laws within the limit that have been tuned at their size."""
        state = self.state
        starts = {x.start for x in lineages}
        laws = [x for x in state.checked if x.start in starts]
        for k, lineage in enumerate(lineages):
            law = describe(self.frame_of(lineage), lineage, terms, k, laws)
            if lineage.is_designed and law.size > self.rivals.limit:
                law = replace(law, size=count_delivered(self.frame_of(lineage), lineage))
            if law.size <= self.rivals.limit and self._are_final[k]:
                laws.append(law)
        penalty = partial(self.objective.penalties, prices=state.prices, steps=self.whole)
        state.checked = keep_best(laws, lambda x: x.gain - float(penalty(x.costs)))

    def review_guards(self, lineages: list[Lineage]) -> list[Lineage]:
        """Hold the constants of a person's sketch that the leader does not exercise.

        None is released after growth has ended, so that the rest has time to adapt.
        """
        state, frame, leader = self.state, self.rivals.frame, lineages[0]
        if not (self.is_review_due and isinstance(frame, SketchFrame)):
            return lineages
        untested = guards.find_untested(self.problem, frame, leader.model, leader.distribution.mean)
        state.checked = [
            x for x in state.checked if hold(x.model, x.weights, untested)[0] == x.model
        ]
        may_release = self.progress <= self.plan.growth[1]
        return [guards.review_guards(frame, x, untested, may_release) for x in lineages]

    def begin_duel(self, rng: np.random.Generator, incumbent: Lineage) -> list[Lineage]:
        """Return the incumbent and its challenger, if it has one now."""
        state = self.state
        move = selection.choose_move(incumbent, state.stepwise, self.progress, self.plan)
        if move is None or self.rivals.structure == "keep" or self.rivals.is_linear:
            return [incumbent]
        # A duel halves the tuning of its winner, so it waits until tuning gains little.
        improvement = selection.measure_improvement(
            state.trend, self.objective, state.prices, self.whole
        )
        if move != "front" and improvement > self.plan.stalled:
            return [incumbent]
        state.duel = Duel(move, self.progress)
        if move == "grow":
            return [incumbent, incumbent]
        if incumbent.is_designed:
            state.screens = True
            return [incumbent]
        share = self.plan.front_cut if move == "front" else state.stepwise.cut
        return self.enter_duel(
            incumbent, selection.cut_by_covariance(incumbent, rng, share, self.plan)
        )

    def enter_duel(self, incumbent: Lineage, challenger: Lineage) -> list[Lineage]:
        assert self.state.duel is not None
        self.state.duel = replace(self.state.duel, cuts=challenger.fading)
        return [challenger] if self.state.duel.move == "front" else [incumbent, challenger]

    def screen(self, rng: np.random.Generator) -> Trial:
        leader = self.state.lineages[0]
        _, weights = selection.list_lesions(leader)
        return self.make_trial([leader], [weights], draw_seeds(rng, LANES), self.whole)

    def end_screening(self, scores: Floats) -> None:
        state = self.state
        assert state.duel is not None
        losses = -np.array([self.objective.lead(x, scores[0], state.prices) for x in scores[1:]])
        leader = state.lineages[0]
        if challenger := selection.cut_by_lesions(leader, losses, state.duel.move, self.plan):
            state.lineages = self.enter_duel(leader, challenger)
        state.screens = False

    def begin_round(self, rng: np.random.Generator, alive: list[Lineage]) -> None:
        state, plan, now = self.state, self.plan, self.progress
        generation, progress = state.round_began
        pace = max(now - progress, 1e-12) / (state.generation - generation)
        state.population, pace = self.pacer.adapt(
            state.population, pace, len(state.lineages), len(alive)
        )
        state.left = int(np.clip(plan.round_share / pace, *plan.round_generations))
        ends = min(1.0, now + pace * state.left)
        may_grow = self.rivals.structure == "grow" and plan.growth[0] <= now
        may_drop = plan.pruning[0] <= now < plan.duels_end and not self.rivals.is_linear
        candidates, _ = self.pacer.allocate(state.population, len(alive))
        births = int(np.clip(candidates // 8, *plan.births))
        state.lineages = []
        for k, lineage in enumerate(alive):
            if lineage.is_designed:  # which grows only as a challenger
                grows = k > 0 and state.duel is not None and state.duel.move == "grow"
            else:
                grows = may_grow and ends <= plan.growth[1]
            lineage = descent.adapt_step_size(lineage, self.objective, now)
            if self.rivals.structure != "keep":
                size = plan.size_at(ends, lineage.first_size, self.rivals.limit)
                if lineage.is_designed and size < (counted := size_of(lineage.model)):
                    size += counted - count_delivered(self.frame_of(lineage), lineage)
                lineage = descent.shrink(lineage, rng, size, spares_young=grows)
                if may_drop and not (state.duel or lineage.is_designed):
                    lineage = descent.drop_negligible(lineage, plan.negligible / candidates**0.5)
            if grows:
                lineage = descent.grow(lineage, rng, births, self.settings.operators)
            state.lineages.append(self.with_slopes(lineage))
        state.round_began = state.generation, now

    def contenders(self) -> list[Source]:
        """Return the laws that descend from the leader's start."""
        state = self.state
        start = state.lineages[0].start
        laws = [(x.model, x.weights) for x in state.checked if x.start == start]
        alive = state.lineages[:1] if state.duel and state.duel.move == "grow" else state.lineages
        latest = [x for x in alive if x.start == start and not (laws and x.fading)]
        rng = np.random.default_rng(self.settings.seed)
        laws += list_last_laws(latest, self.rivals.limit, self.plan, rng)
        if start:  # as it was derived, in case no tuned law passes the review
            laws.append(self.rivals.read_start(start))
        untested = guards.find_untested(self.problem, self.rivals.frame, *laws[0])
        return [self.rivals.frame_of(start).source(*hold(*law, untested)) for law in laws]

    def first_law(self) -> FirstLaw | None:
        start = self.state.best_start
        return FirstLaw(start.text, start == self.state.lineages[0].start) if start else None
