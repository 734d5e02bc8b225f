"""CMA-ES (Hansen, 2016) with mirrored samples, on a Gaussian that can gain and lose dimensions.

The libraries fix the dimension. Here the covariance also says which weight will be missed least,
and how the others should make up for it. The overall step size is set elsewhere: once tanh
saturates, CMA-ES's own rule for it runs away.
"""

import math

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.pareto import Indices, best_first

_LEARNING_RATE_FACTOR = 3  # on the covariance's usual rate, since the structure keeps changing
_LEAST_VARIANCE = 1e-100
_PATH_GAIN = 0.3


class Gaussian(Struct, frozen=True):
    mean: np.ndarray
    covariance: np.ndarray
    path: np.ndarray  # a fading sum of recent steps


def sample(distribution: Gaussian, rng: np.random.Generator, pairs: int) -> Floats:
    """Draw steps to add to the mean. Each is followed by its opposite. The first pair is 0."""
    factor = np.linalg.cholesky(make_definite(distribution.covariance))
    steps = rng.standard_normal((pairs, len(distribution.mean))) @ factor.T
    steps[0] = 0  # the mean itself shows what the others' perturbations cost
    return np.stack([steps, -steps], axis=1).reshape(2 * pairs, len(distribution.mean))


def update(distribution: Gaussian, steps: Floats, scores: Floats, pace: float = 1) -> Gaussian:
    """Move towards the better half of the steps. A `pace` below 1 averages noisy scores."""
    n = len(distribution.mean)
    shares = _shares(scores)
    steps = steps[0::2]  # one of each mirrored pair
    pull = shares[0::2] - shares[1::2]
    weight = shares[0::2] + shares[1::2]
    if not pull.any():
        return distribution  # all tied
    parents = 1 / np.square(shares).sum()
    move = pull @ steps
    rate = (4 + parents / n) / (n + 4 + 2 * parents / n) if n else 1
    direction = move / np.linalg.norm(pull)
    path = (1 - rate) * distribution.path + math.sqrt(rate * (2 - rate)) * direction
    rank_one = 2 / ((n + 1.3) ** 2 + parents)
    rank_many = min(
        0.2, _LEARNING_RATE_FACTOR * 2 * (parents - 1.75 + 1 / parents) / ((n + 2) ** 2 + parents)
    )
    rows = np.vstack([steps * np.sqrt(rank_many * weight)[:, None], math.sqrt(rank_one) * path])
    covariance = (1 - rank_one - rank_many) * distribution.covariance + rows.T @ rows
    return Gaussian(distribution.mean + pace * move, covariance, path)


def with_scale_of(distribution: Gaussian, before: Gaussian) -> Gaussian:
    """Keep the new shape of the covariance, at about the overall size that it had `before`."""
    ratios = distribution.covariance.diagonal() / before.covariance.diagonal()
    return replace(distribution, covariance=distribution.covariance / ratios.mean())


def path_scale(distribution: Gaussian, before: Gaussian) -> float:
    """Return a factor for the step size: above 1 if the path is longer than a random walk's."""
    factor = np.linalg.cholesky(make_definite(before.covariance))
    length = np.sqrt(np.mean(np.square(np.linalg.solve(factor, distribution.path))))
    return math.exp(_PATH_GAIN * min(length - 1, 1))


def _shares(scores: Floats) -> Floats:
    """Return weights for the better half, by rank. Equal scores get equal weights."""
    ranks = np.arange(1, len(scores) + 1)
    by_rank = np.maximum(math.log((len(scores) + 1) / 2) - np.log(ranks), 0)
    shares = np.empty(len(scores))
    shares[best_first(scores)] = by_rank / by_rank.sum()
    _, tie, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((np.bincount(tie, shares) / counts)[tie])


def decay_weights(distribution: Gaussian, deviations: float) -> Gaussian:
    """Pull every weight towards 0, so that one without use does not drift and seem to have one."""
    sizes = np.sqrt(distribution.covariance.diagonal())
    slope = np.clip(distribution.mean / sizes, -1, 1) / sizes
    pull = distribution.covariance @ slope
    # Correlated weights add up their pulls, which must not outweigh the search's own moves.
    excess = math.sqrt(max(pull @ slope / max(len(sizes), 1), 1))
    return replace(distribution, mean=distribution.mean - deviations * pull / excess)


def follow_weight_sizes(distribution: Gaussian, before: Floats) -> Gaussian:
    """Let each deviation follow its weight's size since `before`, as on a logarithmic scale."""
    least = 2 * np.sqrt(distribution.covariance.diagonal())  # so that a weight can change its sign
    factors = np.hypot(distribution.mean, least) / np.hypot(before, least)
    covariance = distribution.covariance * np.outer(factors, factors)
    return Gaussian(distribution.mean, covariance, distribution.path * factors)


def fade_weights(distribution: Gaussian, which: Indices, share: float) -> Gaussian:
    """Shrink some weights by a share, and move the others by what best makes up for it."""
    block = make_definite(distribution.covariance[np.ix_(which, which)])
    shift = distribution.covariance[:, which] @ np.linalg.solve(block, distribution.mean[which])
    return replace(distribution, mean=distribution.mean - share * shift)


def condition_on_zeros(distribution: Gaussian, which: Indices) -> Gaussian:
    """Condition on these weights being 0, which leaves them without variance."""
    block = make_definite(distribution.covariance[np.ix_(which, which)])
    explained = np.linalg.solve(np.linalg.cholesky(block), distribution.covariance[which])
    return replace(
        fade_weights(distribution, which, 1),
        covariance=distribution.covariance - explained.T @ explained,
    )


def marginalise(distribution: Gaussian, which: Indices) -> Gaussian:
    """Return the marginal distribution of these weights, in this order."""
    return Gaussian(
        distribution.mean[which],
        distribution.covariance[np.ix_(which, which)],
        distribution.path[which],
    )


def repair_covariance(distribution: Gaussian) -> Gaussian:
    """Drop the correlations if rounding has spoilt them, as with scales many digits apart."""
    try:
        np.linalg.cholesky(make_definite(distribution.covariance))
    except np.linalg.LinAlgError:
        variances = np.abs(distribution.covariance.diagonal()).clip(min=_LEAST_VARIANCE)
        return replace(distribution, covariance=np.diag(variances))
    return distribution


def make_definite(covariance: Floats) -> Floats:
    """Add a little to the diagonal, so that rounding cannot make the matrix indefinite."""
    return covariance + np.diag(1e-9 * covariance.diagonal())
