"""How many episodes a generation has, and how they are allocated to islands and candidates.

A GPU plays tens of thousands of episodes in the time of one. The search's own work grows with the
candidates, so it fills such an engine with more lineages, and with more episodes for each one.
"""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.evolution.settings import MAX_BATCH, EvolutionSettings

LANES = 16  # episodes that a processor plays side by side, at most
GROUP = 8  # candidates that share a start, and are ranked by how they differ on it
COUNTED = 128  # the population of a run whose generations are given
LEAST_CANDIDATES = 32  # for one lineage
_LEAST, _MOST, _MOST_IF_WIDE = 64, 4096, 2048  # candidates
_ISLAND, _MOST_ISLANDS = 8192, 4  # episodes that are worth one more set of lineages
_WAVES = 16
_CALLS_CLOCKED = 64  # enough to span a round
_BOOKKEEPING = 0.12  # the share of a timed run that may go to the search itself
_GENERATION_SECONDS = 0.02, 0.1
_USUAL_STEPS = 500  # of an episode


class Breadth(NamedTuple):
    least: int  # episodes in a generation; it adapts in steps of this
    most: int
    candidates: int  # at most, of all lineages together
    islands: int  # sets of rivals

    def allocate(self, population: int, lineages: int) -> tuple[int, int]:
        """Return the candidates of one lineage, and the episodes of each."""
        candidates = min(population, self.candidates)
        share = LANES * round(candidates / lineages / LANES)
        each = min(max(share, LEAST_CANDIDATES), candidates)
        return each, 1 if population == candidates else max(1, population // (lineages * each))


def breadth_of(settings: EvolutionSettings, width: int) -> Breadth:
    """Return the limits of a generation on an engine of this `width`.

    Only a budget of time makes the whole width free. A budget of steps would pay in generations.
    """
    if settings.population or settings.generations:
        population = settings.population or COUNTED
        return Breadth(population, population, population, 1)
    if width <= _LEAST:
        return Breadth(_LEAST, _MOST, _MOST, 1)
    least = _LEAST if settings.steps else width
    most = min(max(_WAVES * width, _MOST), MAX_BATCH)
    return Breadth(least, most, _MOST_IF_WIDE, int(np.clip(least // _ISLAND, 1, _MOST_ISLANDS)))


def relative(scores: Floats) -> Floats:
    """Return each score less the mean of those from the same start."""
    valid = np.isfinite(scores)
    groups = np.arange(len(scores)) // GROUP
    means = np.bincount(groups, np.where(valid, scores, 0)) / np.bincount(groups, valid).clip(1)
    return np.asarray(scores - means[groups])


def spread_in_groups(values: Floats) -> Floats:
    """Return the deviation of `values` [candidate, episode] in each case of each group."""
    padded = np.pad(values, ((0, -len(values) % GROUP), (0, 0)), "edge")
    return np.asarray(padded.reshape(-1, GROUP, values.shape[1]).std(axis=1).ravel())


def job_width(settings: EvolutionSettings) -> int:
    """Return the episodes that a run could play at a time, given an engine that holds them."""
    if settings.population or settings.generations:
        return settings.population or COUNTED
    affordable = (settings.steps or np.inf) / Plan().generations / _USUAL_STEPS
    return int(np.clip(affordable, _LEAST, MAX_BATCH))


class Pacer:
    """Sizes the population so that the budget lasts for about the planned generations."""

    def __init__(self, settings: EvolutionSettings, breadth: Breadth, plan: Plan) -> None:
        self.settings = settings
        self.breadth = breadth
        self.plan = plan
        self.allocate = breadth.allocate
        self.bookkeeping = 0.0  # seconds that a recent generation spent outside the engine

    @contextlib.contextmanager
    def clocked(self) -> Iterator[None]:
        """Time half of a generation's bookkeeping: its `ask` or its `tell`."""
        began = time.perf_counter()
        yield
        self.bookkeeping += (2 * (time.perf_counter() - began) - self.bookkeeping) / _CALLS_CLOCKED

    def count_checked(self, population: int, lineages: int, share: float, decides: bool) -> int:
        """Return each lineage's whole episodes in a check-up, which costs about one generation.

        A training episode has this `share` of a whole one. One that `decides` a duel costs more.
        """
        times = self.plan.deciding if decides else 1
        most = max(times * self.plan.checked, self.breadth.least // lineages)
        trained = math.prod(self.allocate(population, lineages))
        affordable = max(LANES * round(share * trained / LANES), min(LANES, trained))
        return min(times * affordable, most)

    def adapt(self, population: int, pace: float, before: int, alive: int) -> tuple[int, float]:
        """Return the next population and its pace, which is the progress of a generation.

        The last round had `before` lineages, and the next has `alive`.
        """
        if self.settings.generations is not None:
            return population, pace
        episodes = before * math.prod(self.allocate(population, before))
        if self.settings.population is None:
            # Bookkeeping grows with the population, so that can lengthen a generation only so far.
            seconds = float(np.clip(self.bookkeeping / _BOOKKEEPING, *_GENERATION_SECONDS))
            planned = min(self.plan.generations, 60 * (self.settings.minutes or np.inf) / seconds)
            wanted = episodes * min(1 / (pace * planned), 2)
            least, most = self.breadth[:2]
            population = int(np.clip(least * round(wanted / least), least, most))
        return population, pace * alive * math.prod(self.allocate(population, alive)) / episodes
