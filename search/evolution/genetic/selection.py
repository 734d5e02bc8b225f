"""Who breeds and who survives. Higher is better throughout, and -inf is below everything."""

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.pareto import Indices


def tournaments(rng: np.random.Generator, fitness: Floats, count: int, size: int) -> Indices:
    entrants = rng.integers(len(fitness), size=(count, size))
    return np.asarray(entrants[np.arange(count), fitness[entrants].argmax(axis=1)])
