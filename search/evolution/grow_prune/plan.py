"""The numbers of the default search. docs/reference/search.md explains the algorithms."""

import numpy as np
from msgspec import Struct

from gpcompile.search.starts.start import Parts

Pair = tuple[float, float]


class Plan(Struct, frozen=True, kw_only=True):
    """A benchmark varies these through `default_method`. Times are shares of the budget."""

    # The phases.
    halving_ends: float = 0.3
    long_halving_ends: float = 0.5  # for many rivals, none of which is a derived law
    growth: Pair = (0.1, 0.65)
    pruning: Pair = (0.3, 0.75)  # on a cubic schedule, down to the size limit
    duels_end: float = 0.8
    front_begins: float = 0.9
    annealing: Pair = (0.5, 0.9)  # in which a pair of numbers below goes from first to second
    round_share: float = 0.01
    round_generations: tuple[int, int] = (8, 50)
    generations: int = 1500  # that the population is sized for
    reviews: int = 10  # of a person's guards and of the rest for the loop's margins
    checked: int = 256  # the most episodes of a lineage between two rounds
    deciding: int = 3  # times as many, at the end of a duel

    # The rivals.
    derives: bool = True
    parts: Parts = Parts()
    least_episodes_to_derive: int = 2000  # in the budget
    screening: float = 0.03  # of the budget, to try the versions of first laws as they are written
    screening_episodes: tuple[int, int] = (4, 16)  # the least and the most for each version
    # Each plain rival's first spread of action, and the block that it has beside a linear law.
    plain_rivals: tuple[tuple[float, str | None], ...] = (
        *((0.3, None), (0.1, "integrator"), (0.3, "pairs"), (0.3, None)),
        *((0.1, "pairs"), (0.3, "integrator"), (0.03, None), (0.3, None)),
    )
    # What a further rival costs in training episodes, and in proportion more past `usual_gains`.
    episodes_per_rival: int = 15_000
    episodes_beside_derived: int = 50_000  # the same, where there is a derived start
    usual_gains: int = 25  # of a linear law
    most_rivals: int = 128
    rivals_per_minute: int = 30  # at most, since each takes time outside the engine
    rivals: tuple[int, int] = (2, 40)  # beside derived starts: the least and the most from nothing
    mirrored_rivals: int = 6  # the least, for a robot with a mirror symmetry and no first law
    shape_spreads: Pair = (0.07, 3)

    # Step sizes. A spread is how much candidates' actions differ, in half ranges.
    spread: float = 0.3
    wide_spread: float = 1.2
    rough_spread: float = 0.8  # the first one of a mirrored gait
    cadence_reach: float = 0.5  # the share of its clock's frequency that counts as a half range
    relative_step: float = 0.15  # of each constant of a derived start; at most twice that
    pace: Pair = (1, 0.4)  # the learning rate of the mean
    derived_pace: Pair = (0.8, 0.25)
    last_spread: float = 0.1  # the most, at the end
    exploration: Pair = (0.2, 0.05)  # the share of its score that perturbations may cost a law
    derived_exploration: Pair = (0.02, 0.002)
    noise_allowance: float = 0.2  # they may also cost so many of their own standard deviations
    doubling: int = 50  # generations in which a step size can double or halve
    renewal: float = 0.05  # of the covariance, in each round
    # For a derived start on a task without randomness, whose step size follows its path.
    exact_steps: tuple[float, float, float] = (0.05, 0.003, 0.1)  # first, least and most
    exact_restarts: int = 5  # times as many, if the starts come in versions
    exact_exploration: float = 0.05
    exact_renewal: float = 1e-4
    weight_decay: float = 0.11  # deviations a generation, over the root of the population

    # Episodes.
    short_seconds: float = 4  # of the first episodes of a gait, or of a law from nothing
    short_steps: tuple[int, int] = (50, 250)  # the least and the most in that time
    misleading: float = 0.15  # the share of a short episode's score that a whole one may lack
    ample: int = 160  # candidates of a lineage
    horizon_growth: float = 1.15  # in each round that exceeds either of those
    lengthening: Pair = (0.6, 0.9)
    replayed: float = 0.25  # the share of starts that are hard cases
    hard_cases: int = 64
    corners: float = 0.125  # the share of starts at a corner of the conditions

    # The objective.
    smoothness: float = 0.1  # of the score: the cost of going from bound to bound in every step
    survival: Pair = (0.4, 5)  # the least and the most multiplier for not failing
    first_survival: float = 2  # with less, a robot that can fall learns to dive
    cliff: float = 0.3  # the share of that multiplier which any failure loses, however late
    multipliers: Pair = (0.03, 100)  # for a requirement
    first_multiplier: float = 0.1
    margin_price: Pair = (0.07, 0.5)  # for a loop margin that the task does not ask for
    margin_budget: float = 0.03  # the share of the gain up to which its penalty may rise
    ascent_begins: float = 0.15
    ascent_rate: float = 5  # of a multiplier's logarithm, over the whole budget
    aim: float = 0.2  # the share of the allowed failures that search aims at
    sharpness: float = 20  # the power of a requirement's barrier
    margin_sharpness: float = 6  # the same without a reward

    # Selection. The last four are in tolerances.
    tolerance: float = 0.004  # of the gain: what all cuts together may cost
    margin_tolerance: float = 0.02  # of a limit: the same, without a reward
    stall_share: float = 0.06  # over which a law's improvement is measured
    negligible: float = 2  # a weight's deviations from 0, times the root of the population
    duel_share: float = 0.035
    cut: float = 0.25  # of the operations that can go
    front_cut: float = 0.12  # the same, for each point of the front
    chance: float = 0.5  # the deviation of a random logarithm on each estimate of a cut's loss
    births: tuple[int, int] = (4, 16)  # new terms in a round
    significance: float = 3  # times further from 0 than chance would take a new term
    stalled: float = 3  # duels wait until a law improves by less than this
    hopeless: float = 25  # what a cut may lose before tuning, and still get a duel
    growth_must_gain: float = 4
    shapeless_must_gain: float = 12

    def anneal(self, values: Pair, progress: float) -> float:
        return float(np.interp(progress, self.annealing, values))

    def narrow(self, spread: float, progress: float) -> float:
        """Return the limit on a lineage's spread, which falls geometrically from its first one."""
        share = np.interp(progress, (self.halving_ends, self.front_begins), (0, 1))
        return float(spread * (self.last_spread / spread) ** share)

    def size_at(self, progress: float, first: int, limit: int) -> int:
        """Return the size on the cubic schedule of Zhu and Gupta (2017), slow near the limit."""
        left = np.interp(progress, self.pruning, (1, 0))
        return round(limit + (max(first, 2 * limit) - limit) * left**3)
