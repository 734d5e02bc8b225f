"""How many episodes a generation has, and how they are dealt to islands and candidates.

A GPU plays tens of thousands of episodes in the time of one. The search's own work grows with the
candidates, so it fills such an engine with more lineages, and with more episodes for each one.
"""

from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.settings import MAX_BATCH, EvolutionSettings

GROUP = 16  # candidates that share a start, and are ranked by how they differ on it
COUNTED = 128  # the population of a run whose generations are given
LEAST_CANDIDATES = 32  # for one lineage
MOST_GENERATIONS = 1500  # that a population is sized for
_LEAST, _MOST, _MOST_IF_WIDE = 64, 4096, 2048  # candidates
_ISLAND, _MOST_ISLANDS = 8192, 4  # episodes that are worth one more set of lineages
_WAVES = 16


class Breadth(NamedTuple):
    least: int  # episodes in a generation; it adapts in steps of this
    most: int
    candidates: int  # at most, of all lineages together
    islands: int  # sets of first lineages, and of restarts

    def dealt(self, population: int, lineages: int) -> tuple[int, int]:
        """The candidates of one lineage, and the episodes of each."""
        candidates = min(population, self.candidates)
        share = GROUP * round(candidates / lineages / GROUP)
        each = min(max(share, LEAST_CANDIDATES), candidates)
        return each, 1 if population == candidates else max(1, population // (lineages * each))


def breadth_of(settings: EvolutionSettings, width: int) -> Breadth:
    """Only a budget of time makes a whole `width` free. One of steps would pay in generations."""
    if (own := settings.population) or settings.generations:
        return Breadth(own or COUNTED, own or COUNTED, own or COUNTED, 1)
    if width <= _LEAST:
        return Breadth(_LEAST, _MOST, _MOST, 1)
    least, most = _LEAST if settings.steps else width, min(max(_WAVES * width, _MOST), MAX_BATCH)
    return Breadth(least, most, _MOST_IF_WIDE, int(np.clip(least // _ISLAND, 1, _MOST_ISLANDS)))


def relative(scores: Floats) -> Floats:
    """Return each score less the mean of those from the same start."""
    valid, groups = np.isfinite(scores), np.arange(len(scores)) // GROUP
    means = np.bincount(groups, np.where(valid, scores, 0)) / np.bincount(groups, valid).clip(1)
    return np.asarray(scores - means[groups])


def job_width(settings: EvolutionSettings) -> int:
    """The episodes that a run could play at a time, given an engine that holds them."""
    if settings.population or settings.generations:
        return settings.population or COUNTED
    affordable = (settings.steps or np.inf) / MOST_GENERATIONS / 500  # an episode's steps, roughly
    return int(np.clip(affordable, _LEAST, MAX_BATCH))
