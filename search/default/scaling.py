"""Normalisation. It shapes the search's steps, so the weights themselves stay in raw units."""

from collections import defaultdict

import numpy as np

from gpcompile.search.default.model import ONE, Model, tuned
from gpcompile.search.trials import Floats


def deviation(values: Floats) -> Floats:
    """Along the last axis, with a floor so that what is nearly constant gets no huge weight."""
    floor = 0.02 * np.abs(values.mean(axis=-1)) + 1e-3
    return np.asarray(np.hypot(values.std(axis=-1), floor))


def weights_by_sum(model: Model) -> dict[int, tuple[list[int], list[int]]]:
    """For each sum, the numbers of its weights and their sources."""
    grouped: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for number, term in enumerate(tuned(model)):
        grouped[term.into][0].append(number)
        grouped[term.into][1].append(term.source)
    return grouped


def unit_steps(model: Model, values: dict[int, Floats]) -> Floats:
    """Column k changes weight k so that its sum varies by about 1, and keeps that sum's mean.

    Inside an operator, 1 stands for the sum's own size.
    """
    steps = np.zeros((len(tuned(model)),) * 2)
    for unit, (numbers, sources) in weights_by_sum(model).items():
        features = np.array([values[source] for source in sources])
        means, sizes = features.mean(axis=1), deviation(features)
        if ONE in sources:
            offset = sources.index(ONE)
            block = np.diag(1 / sizes)
            block[offset] = -means / sizes
            block[offset, offset] = 1
        else:
            block = np.diag(1 / np.hypot(sizes, means))
        own_size = np.hypot(deviation(values[unit]), values[unit].mean())
        steps[np.ix_(numbers, numbers)] = block * (1 if unit in model.heads else own_size)
    return steps


def typical_step(covariance: Floats, steps: Floats) -> float:
    """How many unit steps a Gaussian spans along a typical weight, when the others are held."""
    precision = np.linalg.inv(covariance + np.diag(1e-9 * covariance.diagonal()))
    return float(np.median(((precision @ steps) * steps).sum(axis=0)) ** -0.5)
