"""The phases of the default search, as shares of whatever budget it has."""

import math

import numpy as np

from gpcompile.search.evolution.grow_prune.breadth import LEAST_CANDIDATES, MOST_GENERATIONS

EPISODES_FOR_A_RACE = 200_000  # in the whole budget
GAINS_FOR_A_RACE = 16  # of a linear law; with more, a short search says little of a shape
RACE = 0.35  # the phases below are shares of what is left after it
RESTARTS = 8  # side by side
_GENERATIONS_IN_A_RACE = 10_000  # of all restarts together, so about a hundred of those
_SHORT = 250  # steps

# Rival lineages start with different spreads of action, since robots differ in how much force they
# bear. Those marked True also start with the products of the observations.
FIRST_LINEAGES = (
    *((0.3, False), (0.3, False), (0.3, False), (0.1, False), (0.03, False)),
    *((0.3, True), (0.1, True), (0.03, True)),
)
FRESH = ((0.3, False), (0.1, False), (0.3, True), (0.1, True))  # beside the winners of a race
CULLS = (0.08, 0.18, 0.3)  # the worse half of the lineages stops at each
GROWTH = (0.1, 0.65)
PRUNING = (0.3, 0.75)
FRONT = 0.88  # from here on the policy shrinks below its limit, to offer smaller ones
FALLS_COUNT = 0.2  # before this, every policy falls
REVIEWS = 10  # of integrators and of a sketch's guards, evenly spaced
DRIFT_COUNTS = 0.6  # before this, a law gets worse in a long run just for being badly tuned
LONGEST_HORIZON = 4  # whole episodes

SMOOTHNESS = 0.1  # of the return: what it costs to swing from bound to bound in every step
FAR_BEHIND = 0.1  # as a share of the leader's score


def race_plan(budget: float, whole: int) -> tuple[int, int]:
    """The steps of an episode and the candidates of a restart, for a budget of so many steps.

    Breadth comes first, then whole episodes, and then less noise.
    """
    each = RACE * budget / _GENERATIONS_IN_A_RACE
    steps = int(np.clip(each / LEAST_CANDIDATES, min(whole, _SHORT), whole))
    return steps, LEAST_CANDIDATES * int(np.clip(each / steps / LEAST_CANDIDATES, 1, 4))


def planned_generations(minutes: float, bookkeeping: float) -> float:
    """What a run sizes its population for, given the search's own seconds on each.

    Part of that cost grows with the population, so it can lengthen a generation only so far.
    """
    return min(MOST_GENERATIONS, 60 * minutes / float(np.clip(bookkeeping / 0.1, 0.04, 0.15)))


def lineages_alive(progress: float, population: int, raced: bool, islands: int) -> int:
    """A budget that affords a large population keeps several lineages to the end.

    So does a race, since a score does not tell which of its shapes will bear pruning.
    """
    halved = (islands * len(FIRST_LINEAGES)) >> sum(progress >= cull for cull in CULLS)
    return max(1, halved, min(4, round(population / 96)), 5 * (raced and progress < PRUNING[1]))


def kinds_kept(progress: float) -> list[bool]:
    """Whether the best lineage with products (True) and the best without stay, whatever their rank.

    Products are slow to start. They can also lead while large, and then not survive pruning.
    """
    return [kind for kind, until in [(True, CULLS[-1]), (False, PRUNING[1])] if progress < until]


def round_length(progress: float, pace: float) -> int:
    """In generations, each of which makes `pace` of progress."""
    return int(np.clip((0.005 if progress > FRONT else 0.01) / pace, 8, 50))


def births(candidates: int) -> int:
    """How many new terms a lineage can try in one round."""
    return int(np.clip(candidates // 8, 4, 16))


def episode_steps(progress: float, falls: bool, whole: int) -> int:
    """Short episodes find a gait cheaply. Whole ones make it last, and come early if it falls."""
    short = min(whole, max(_SHORT, whole / 4))
    return round(np.interp(progress, (0.2, 0.4) if falls else (0.65, 0.85), (short, whole)))


def survival_bonus(progress: float) -> float:
    """With the whole bonus a robot learns to stand still, and with none to end its episode."""
    return float(np.interp(progress, (0.3, 0.5), (0.3, 1)))


def caution(progress: float, before: float, falling: bool) -> float:
    """After one more round: a Lagrange multiplier on lasting to the end."""
    if progress >= PRUNING[1] or progress < FALLS_COUNT:
        return before
    return float(np.clip(before * (1.15 if falling else 0.9), 1, 20))


def fall_cost(progress: float) -> float:
    """In whole episodes' survival bonus. Without it, a dive just before the end costs nothing."""
    return float(np.interp(progress, (0.45, 0.65), (0, 1)))


def exploration(progress: float, settles: bool) -> float:
    """The share of its score that a policy may lose to the search's perturbations.

    What is left to gain for one that settles is small, and would drown in them.
    """
    return float(np.interp(progress, (0.5, 0.9), (0.04, 0.01) if settles else (0.2, 0.05)))


def most_spread(progress: float, is_wild: bool) -> float:
    """How much candidates' actions may differ.

    Wild ones find gaits, where they cost nothing and no fall ends an episode. On a motor with
    limits of its own, they find a switch from limit to limit, and no regulator.
    """
    return float(np.interp(progress, (0.5, 0.9), (2, 0.7) if is_wild else (0.3, 0.1)))


def size(progress: float, first: int, limit: int) -> int:
    """Pruning is fast while there is slack and slow near the limit, so the rest can adapt."""
    if progress > FRONT:
        return math.floor(np.interp(progress, (FRONT, 1), (limit, 0.3 * limit)))
    left = np.interp(progress, PRUNING, (1, 0))
    return round(limit + (max(first, 2 * limit) - limit) * left**3)


def gentle_size(now: float, ends: float, size: int, limit: int) -> int:
    """For a lineage that has fallen behind `size`: even steps, which still end at the limit."""
    if ends >= PRUNING[1]:
        return 0
    return size - max(2, round((size - limit) * (ends - now) / (PRUNING[1] - now)))
