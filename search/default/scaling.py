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


def novel_steps(model: Model, values: dict[int, Floats], known: int) -> Floats:
    """Unit steps for the weights after the first `known`.

    One that feeds an action moves the known weights too, so that it tries only what they cannot
    already do. That is how a better term can take over from a rough one.
    """
    steps = unit_steps(model, values)
    for unit, (numbers, sources) in weights_by_sum(model).items():
        old, new = [k for k in numbers if k < known], [k for k in numbers if k >= known]
        if unit in model.heads and old and new:
            effects = np.array([values[source] for source in sources]).T @ steps[numbers]
            before, added = effects[:, old], effects[:, new]
            ridge = 0.01 * len(effects) * np.eye(len(old))
            overlap = np.linalg.solve(before.T @ before + ridge, before.T @ added)
            rest = np.sqrt(np.square(added - before @ overlap).mean(axis=0))
            steps[:, new] = (steps[:, new] - steps[:, old] @ overlap) / np.maximum(rest, 0.2)
    return steps[:, known:]


def typical_step(covariance: Floats, steps: Floats) -> float:
    """A Gaussian's root mean square deviation, in unit steps."""
    inverse = np.linalg.inv(steps)
    return float(np.sqrt(((inverse @ covariance) * inverse).sum(axis=1).mean()))
