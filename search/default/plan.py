"""The phases of the default search, as shares of whatever budget it has."""

import math

import numpy as np

from gpcompile.runtime.scoring import EPISODE_STEPS

# Rival lines start with these spreads of action, since robots differ in how much force they bear.
FIRST_LINES = ((0.3, False), (0.1, False), (0.3, True), (0.03, True), (0.3, False), (0.6, False), (0.1, True), (0.03, False))
CULLS = (0.08, 0.18, 0.3)  # the worse half of the lines stops at each
GROWTH = (0.1, 0.7)
PRUNING = (0.3, 0.75)
PER = 96
FAR_BEHIND = 0.1
FRONT = 0.88  # from here on the policy shrinks below its limit, to offer smaller ones

GENERATIONS = 1500  # a timed run sizes its population so as to make about this many
ROUNDS = 100
ROUND_LENGTH = (8, 50)
LEAST_CANDIDATES = 32
POPULATION = (64, 128, 4096)  # the least, the usual and the most
BONUS = (0.3, 0.5)
FLOOR = (0.35, 0.07)
HORIZON = (0.2, 0.4)
LATE = (0.65, 0.85)
SHORT = 250


def default_size(actions: int) -> int:
    """Operations that a person can still review: about five terms for each action."""
    return max(20, 10 * actions)


def lines_alive(progress: float, population: int) -> int:
    """A budget that affords a large population keeps several lines to the end."""
    halved = len(FIRST_LINES) >> sum(progress >= cull for cull in CULLS)
    return max(1, halved, min(4, round(population / PER)))


def episode_steps(progress: float, falls: bool) -> int:
    """Short episodes find a gait cheaply. Whole ones make it last, and come early if it falls."""
    return round(np.interp(progress, HORIZON if falls else LATE, (SHORT, EPISODE_STEPS)))


def survival_bonus(progress: float) -> float:
    """With the whole bonus a robot learns to stand still, and with none to end its episode."""
    return float(np.interp(progress, (BONUS[1] - 0.2, BONUS[1]), (BONUS[0], 1)))


def exploration(progress: float) -> float:
    """As a share of a line's first step."""
    return float(np.interp(progress, (0.5, 0.9), FLOOR))


def size(progress: float, first: int, limit: int) -> int:
    """Pruning is fast while there is slack and slow near the limit, so the rest can adapt."""
    if progress > FRONT:
        return math.floor(np.interp(progress, (FRONT, 1), (limit, 0.3 * limit)))
    left = np.interp(progress, PRUNING, (1, 0))
    return round(limit + (max(first, 2 * limit) - limit) * left**3)
