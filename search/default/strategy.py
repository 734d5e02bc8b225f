"""CMA-ES (Hansen, 2016) with mirrored samples, on a Gaussian that can gain and lose dimensions.

The libraries fix the dimension. Here the covariance also says which weight will be missed least,
and how the others should make up for it.
"""

import math

import numpy as np
from msgspec import Struct
from scipy.linalg import solve_triangular

from gpcompile.search.selection import Indices, best_first
from gpcompile.search.trials import Floats


CMU = 1
LR = 1


class Gaussian(Struct, frozen=True):
    """The covariance includes the step size. The paths are CMA-ES's two memories of recent steps."""

    mean: np.ndarray
    covariance: np.ndarray
    path: np.ndarray


class Draw(Struct, frozen=True):
    """`normals` became `steps`; the candidates are the mean plus each step, then minus it."""

    normals: np.ndarray
    steps: np.ndarray


def gaussian(mean: Floats, covariance: Floats) -> Gaussian:
    return Gaussian(mean, covariance, np.zeros(len(mean)))


def sample(belief: Gaussian, rng: np.random.Generator, pairs: int) -> tuple[Floats, Draw]:
    size = len(belief.mean)
    # The sliver added to the diagonal keeps rounding from making the matrix indefinite.
    factor = np.linalg.cholesky(belief.covariance + np.diag(1e-9 * belief.covariance.diagonal()))
    normals = rng.standard_normal((pairs, size))
    normals[0] = 0  # the mean itself, to measure what the perturbations cost
    steps = normals @ factor.T
    return belief.mean + np.stack([steps, -steps], axis=1).reshape(-1, size), Draw(normals, steps)


def update(belief: Gaussian, draw: Draw, scores: Floats) -> Gaussian:
    n, shares = len(belief.mean), _shares(scores)
    pull, weight = shares[0::2] - shares[1::2], shares[0::2] + shares[1::2]
    if not pull.any():
        return belief  # all tied
    parents = 1 / np.square(shares).sum()
    step, unit = pull @ draw.steps, 1 / np.linalg.norm(pull)

    path_rate = (4 + parents / n) / (n + 4 + 2 * parents / n)
    path = _remember(belief.path, path_rate, unit * step)
    rank_one = 2 / ((n + 1.3) ** 2 + parents)
    rank_many = min(0.2, CMU * 2 * (parents - 1.75 + 1 / parents) / ((n + 2) ** 2 + parents))
    rows = np.vstack([draw.steps * np.sqrt(rank_many * weight)[:, None], rank_one**0.5 * path])
    covariance = (1 - rank_one - rank_many) * belief.covariance + rows.T @ rows
    return Gaussian(belief.mean + LR * step, covariance, path)


def _shares(scores: Floats) -> Floats:
    """Weights for the better half, by rank. Equal scores get equal weights."""
    ranks = np.arange(1, len(scores) + 1)
    by_rank = np.maximum(math.log((len(scores) + 1) / 2) - np.log(ranks), 0)
    shares = np.empty(len(scores))
    shares[best_first(scores)] = by_rank / by_rank.sum()
    _, tie, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((np.bincount(tie, shares) / counts)[tie])


def _remember(path: Floats, rate: float, news: Floats) -> Floats:
    return (1 - rate) * path + math.sqrt(rate * (2 - rate)) * news


def moved(belief: Gaussian, which: Indices, values: Floats) -> Gaussian:
    """Move some weights to these values, and the others by what best makes up for it."""
    block = belief.covariance[np.ix_(which, which)]
    block = block + np.diag(1e-9 * block.diagonal())
    shift = belief.covariance[:, which] @ np.linalg.solve(block, values - belief.mean[which])
    return Gaussian(belief.mean + shift, belief.covariance, belief.path)


def given(belief: Gaussian, which: Indices, values: Floats) -> Gaussian:
    """Condition on these values, which leaves those weights without variance."""
    block = belief.covariance[np.ix_(which, which)]
    factor = np.linalg.cholesky(block + np.diag(1e-9 * block.diagonal()))
    explained = solve_triangular(factor, belief.covariance[which], lower=True, check_finite=False)
    covariance = belief.covariance - explained.T @ explained
    return Gaussian(moved(belief, which, values).mean, covariance, belief.path)


def only(belief: Gaussian, which: Indices) -> Gaussian:
    covariance = belief.covariance[np.ix_(which, which)]
    return Gaussian(belief.mean[which], covariance, belief.path[which])
