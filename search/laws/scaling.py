"""Normalisation. It shapes the search's steps, so the weights themselves stay in raw units."""

from collections import defaultdict

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.laws.model import ONE, Model, tuned

_RIDGE = 0.1
_SMALL = 0.3  # of the mean term in a sum
_UNTUNED = 1e4  # as a deviation: it leaves a person's gain on a dead sensor as they wrote it


def deviation(values: Floats) -> Floats:
    """Return standard deviations along the last axis, with a floor for nearly constant rows."""
    floor = 0.02 * np.abs(values.mean(axis=-1)) + 1e-3
    return np.asarray(np.hypot(values.std(axis=-1), floor))


def correlation(a: Floats, b: Floats) -> float:
    """Return the correlation without its sign, or 0 where either is constant."""
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(abs(np.corrcoef(a, b)[0, 1])))


def weights_by_sum(model: Model) -> dict[int, tuple[list[int], list[int]]]:
    """Return the numbers of each sum's weights, and their sources."""
    grouped: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for number, term in enumerate(tuned(model)):
        grouped[term.into][0].append(number)
        grouped[term.into][1].append(term.source)
    return grouped


def unit_steps(model: Model, values: dict[int, Floats]) -> Floats:
    """Return columns of changes to the weights, each of which makes one sum vary by about 1.

    For an action, 1 stands for its reach. Inside an operator, it stands for the sum's own size,
    and at least for its span.
    """
    steps = np.zeros((len(tuned(model)),) * 2)
    for unit, (numbers, sources) in weights_by_sum(model).items():
        features = np.array([values[source] for source in sources])
        means = features.mean(axis=1)
        sizes = deviation(features)
        sizes[np.isin(sources, model.dead)] = _UNTUNED
        if ONE in sources:
            offset = sources.index(ONE)
            block = np.diag(1 / sizes)
            block[offset] = -means / sizes
            block[offset, offset] = 1
        else:
            block = np.diag(1 / np.hypot(sizes, means))
        if unit in model.heads:
            reach = model.reaches[model.heads.index(unit)] if model.reaches else 1
            block = reach * block @ _whitening(block.T @ features)
        elif unit in model.spans:
            span = max(model.spans[unit], 0.5 * float(deviation(values[unit])))
            block = span * block @ _whitening(block.T @ features)
        else:
            block *= np.hypot(deviation(values[unit]), values[unit].mean())
        steps[np.ix_(numbers, numbers)] = block
    return steps


def relative_steps(model: Model, weights: Floats, values: dict[int, Floats]) -> Floats:
    """Return unit steps for a law that already works, in which each weight changes by itself.

    A small weight changes by a share of what the other terms of its sum contribute.
    """
    sizes = np.abs(weights)
    reaches = dict(zip(model.heads, model.reaches, strict=True))
    for unit, (numbers, sources) in weights_by_sum(model).items():
        features = np.array([values[source] for source in sources])
        contribution = np.abs(weights[numbers] * features.std(axis=1)).mean()
        typical = max(contribution, reaches.get(unit, 0)) or deviation(values[unit])
        least = _SMALL * typical / np.hypot(deviation(features), features.mean(axis=1))
        sizes[numbers] = np.hypot(sizes[numbers], least)
    return np.diag(sizes)


def _whitening(features: Floats) -> Floats:
    """Undo most of the features' correlation. Pruning then knows which can stand in for which."""
    spreads, axes = np.linalg.eigh(features @ features.T / features.shape[1])
    return np.asarray(axes / np.sqrt((spreads + _RIDGE) / (1 + _RIDGE)) @ axes.T)


def novel_covariance(steps: Floats, known: int) -> Floats:
    """Return the covariance that the weights after the first `known` bring with them.

    They move the known weights too, so as to try only what those cannot already do. That is how
    a better term can take over from a rough one.
    """
    new = steps @ steps[known:].T
    return np.asarray(new @ np.linalg.solve(new[known:], new.T))


def typical_step(covariance: Floats, steps: Floats) -> float:
    """Return a Gaussian's root mean square deviation, in unit steps."""
    inverse = np.linalg.inv(steps)
    variance = ((inverse @ covariance) * inverse).sum(axis=1).mean()
    return float(np.sqrt(abs(variance)))  # rounding can give it a sign


def step_for(spread: float, model: Model) -> float:
    """Return the step on each weight at which candidates' actions differ by about `spread`."""
    return float(spread / np.sqrt(max(1, len(tuned(model)) / len(model.heads))))
