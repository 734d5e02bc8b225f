"""Comparing methods. Each run is one sample, however many episodes scored it."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from gpcompile.analysis.report.results import Groups

LEVEL = 0.05
# A test is exact up to so many runs in its smaller group, and in its larger one.
_FEW = 8
_MOST_EXACT = 200


class Summary(Struct, frozen=True):
    """The returns of one method's runs on one task."""

    task: str
    method: str
    runs: int
    median: float
    lower_quartile: float
    upper_quartile: float
    worst: float
    best: float


class RankTest(Struct, frozen=True):
    """A two-sided Mann-Whitney test of the methods `a` and `b`.

    `adjusted_p` has Bonferroni's correction for all the task's pairs. `effect` is Cliff's delta:
    1 if every run of `a` beats every run of `b`, and -1 for the opposite. `too_few` says that
    with these numbers of runs, no outcome at all could be significant.
    """

    task: str
    a: str
    b: str
    p: float
    adjusted_p: float
    significant: bool
    effect: float
    too_few: bool


def summarise(groups: Groups) -> list[Summary]:
    return [
        Summary(
            task,
            method,
            len(runs),
            *np.percentile([run.value for run in runs], (50, 25, 75, 0, 100)).tolist(),
        )
        for task, methods in groups.items()
        for method, runs in methods.items()
    ]


def compare_methods(groups: Groups) -> list[RankTest]:
    tests = []
    for task, methods in groups.items():
        values = {method: [run.value for run in runs] for method, runs in methods.items()}
        pairs = list(itertools.combinations(values, 2))
        for a, b in pairs:
            p, effect = mann_whitney(values[a], values[b])
            adjusted = min(1.0, p * len(pairs))
            least = 2 * len(pairs) / math.comb(len(values[a]) + len(values[b]), len(values[a]))
            tests.append(
                RankTest(task, a, b, p, adjusted, adjusted < LEVEL, effect, least >= LEVEL)
            )
    return tests


def mann_whitney(a: Sequence[float], b: Sequence[float]) -> tuple[float, float]:
    """Return the p-value and Cliff's delta. The test is exact if a group has at most eight runs."""
    from scipy.stats import mannwhitneyu, rankdata  # slow to load, and a bad file never needs it

    if len({*a, *b}) == 1:
        return 1.0, 0.0  # the ranks have no variance, which some releases of SciPy divide by
    test = mannwhitneyu(a, b, alternative="two-sided", method="asymptotic")
    few, many = sorted((a, b), key=len)
    if len(few) <= _FEW and len(many) <= _MOST_EXACT:
        p = _exact_p((2 * rankdata([*few, *many])).astype(int).tolist(), len(few))
    else:  # with many ties, the approximation can fall below what any outcome could give
        p = max(float(test.pvalue), 2 / math.comb(len(a) + len(b), len(a)))
    return p, 2 * float(test.statistic) / (len(a) * len(b)) - 1


def _exact_p(ranks: list[int], size: int) -> float:
    """Return the p-value over every way to give `size` of the ranks to one group.

    SciPy's exact test assumes that no ranks tie.
    """
    ways = np.zeros((size + 1, size * max(ranks) + 1))  # by the ranks taken, and by their sum
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    sums = ways[size]
    rank_sum = sum(ranks[:size])
    return min(1.0, float(2 * min(sums[: rank_sum + 1].sum(), sums[rank_sum:].sum()) / sums.sum()))
