"""What "better" means: a paired comparison on the same episodes, with failures counted.

Callers state how much return may be lost as a share of the gain over the zero-action baseline,
so that a constant in the reward hides no loss.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.evaluation import comparable_returns

_SIGNIFICANT = 0.05  # the chance below which more failures count


class Scores(NamedTuple):
    """One policy's episodes. An episode `failed` if it diverged, or ended short of a goal."""

    returns: Floats
    failed: NDArray[np.bool_]
    diverged: NDArray[np.bool_]

    def first(self, count: int) -> "Scores":
        return Scores._make(field[:count] for field in self)

    def followed_by(self, more: "Scores") -> "Scores":
        return Scores._make(np.append(a, b) for a, b in zip(self, more, strict=True))


def scores_of(rollouts: Rollouts, steps: int) -> list[Scores]:
    """Split a batch of episodes of at most `steps` by policy."""
    failed = (rollouts.ended & (rollouts.lengths < steps) & ~rollouts.succeeded) | rollouts.diverged
    return list(map(Scores, comparable_returns(rollouts), failed, rollouts.diverged))


class Loss(NamedTuple):
    """How much worse a candidate does than a reference. `error` is the standard error."""

    mean: float
    error: float
    episodes: int
    failures: int  # episodes in which only the candidate fails
    rescues: int  # episodes in which only the reference fails

    @classmethod
    def between(cls, reference: Scores, candidate: Scores) -> "Loss":
        """Pair the episodes. One that diverged counts as the worst of either policy."""
        worst = min(reference.returns.min(), candidate.returns.min())
        before, after = (np.where(x.diverged, worst, x.returns) for x in (reference, candidate))
        gaps = before - after
        error = gaps.std(ddof=1) / math.sqrt(len(gaps)) if len(gaps) > 1 else 0
        failures = int((candidate.failed & ~reference.failed).sum())
        rescues = int((reference.failed & ~candidate.failed).sum())
        return cls(float(gaps.mean()), float(error), len(gaps), failures, rescues)

    def earns_less(self, allowed: float, errors: float) -> bool:
        """Whether the loss passes what is `allowed` by so many standard errors."""
        return self.mean - errors * self.error > allowed

    def fails_more(self) -> bool:
        """Apply McNemar's exact test to the episodes in which only one of the two fails."""
        return chance_of_at_least(self.failures, self.failures + self.rescues, 0.5) < _SIGNIFICANT

    def is_worse(self, allowed: float, errors: float) -> bool:
        """Whether the episodes show harm. A loss may be neither this nor `is_no_worse`."""
        return self.earns_less(allowed, errors) or self.fails_more()

    def is_no_worse(self, allowed: float, errors: float) -> bool:
        """Whether the episodes rule harm out."""
        return self.mean + errors * self.error <= allowed and self.failures <= self.rescues


def stake_of(mean: float, idle_mean: float) -> float:
    """Return the gain over the baseline, or the size of the return where that is less.

    Where the reward is a cost, a hundredth of the gain may be many times the cost that is left.
    """
    return min(abs(mean - idle_mean), abs(mean))


def chance_of_at_least(hits: int, tries: int, probability: float) -> float:
    """Return the upper tail of a binomial distribution."""
    if not hits:
        return 1.0
    from scipy.special import bdtrc  # which is slow to load

    return float(bdtrc(hits - 1, tries, probability))
