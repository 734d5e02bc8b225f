"""What "better" means: a paired comparison on the same episodes, with failures and
requirements counted.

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
_TIGHT = 0.1  # of a requirement's limit; room beyond this may be spent
_STRAIN = 0.005  # of a limit: how much of that last room may go, on average


class Scores(NamedTuple):
    """One policy's episodes. An episode `failed` if it diverged, or ended short of a goal."""

    returns: Floats
    failed: NDArray[np.bool_]
    diverged: NDArray[np.bool_]
    missed: NDArray[np.int64] = np.zeros(1, int)  # how many requirements
    # How far it went into the last of their room, or past it. This shows a loss before any miss.
    strain: Floats = np.zeros(1)

    def first(self, count: int) -> "Scores":
        return Scores._make(field[:count] for field in self)

    def followed_by(self, more: "Scores") -> "Scores":
        return Scores._make(np.append(a, b) for a, b in zip(self, more, strict=True))


def scores_of(rollouts: Rollouts, steps: int) -> list[Scores]:
    """Split a batch of episodes of at most `steps` by policy."""
    failed = (rollouts.ended & (rollouts.lengths < steps) & ~rollouts.succeeded) | rollouts.diverged
    margins = np.zeros((*failed.shape, 0))
    if "margin" in (rollouts.metrics.dtype.names or ()):
        margins = np.nan_to_num(rollouts.metrics["margin"], nan=-1e6).clip(-1e6, _TIGHT)
    missed = (margins < 0).sum(axis=-1)
    # A miss counts for at most 1, so that one wild episode does not hide the others.
    strain = (_TIGHT - margins / (1 - np.minimum(margins, 0))).sum(axis=-1)
    returns = comparable_returns(rollouts)
    return list(map(Scores, returns, failed, rollouts.diverged, missed, strain))


class Loss(NamedTuple):
    """How much worse a candidate does than a reference. `error` is the standard error."""

    mean: float
    error: float
    episodes: int
    failures: int  # episodes in which only the candidate fails
    rescues: int  # episodes in which only the reference fails
    # The rest are of the episodes in which neither fails.
    breaks: int = 0  # in which the candidate misses more requirements
    mends: int = 0  # in which it misses fewer
    strain: float = 0  # the mean rise
    strain_error: float = 0

    @classmethod
    def between(cls, reference: Scores, candidate: Scores) -> "Loss":
        """Pair the episodes. One that diverged counts as the worst of either policy."""
        worst = min(reference.returns.min(), candidate.returns.min())
        before, after = (
            np.where(scores.diverged, worst, scores.returns) for scores in (reference, candidate)
        )
        gaps = before - after
        is_whole = ~(reference.failed | candidate.failed)
        misses = is_whole * (candidate.missed - reference.missed)
        strains = is_whole * (candidate.strain - reference.strain)
        return cls(
            mean=float(gaps.mean()),
            error=_standard_error(gaps),
            episodes=len(gaps),
            failures=int((candidate.failed & ~reference.failed).sum()),
            rescues=int((reference.failed & ~candidate.failed).sum()),
            breaks=int((misses > 0).sum()),
            mends=int((misses < 0).sum()),
            strain=float(strains.mean()),
            strain_error=_standard_error(strains),
        )

    def earns_less(self, allowed: float, errors: float) -> bool:
        """Tell whether the loss passes what is `allowed` by so many standard errors."""
        return self.mean - errors * self.error > allowed

    def fails_more(self) -> bool:
        return is_likelier(self.failures, self.rescues)

    def misses_more(self, errors: float) -> bool:
        """Tell whether requirements are missed more often, or are met with less room."""
        is_tighter = self.strain - max(errors, 1) * self.strain_error > _STRAIN
        return is_tighter or is_likelier(self.breaks, self.mends)

    def is_worse(self, allowed: float, errors: float) -> bool:
        """Tell whether the episodes show harm. A loss may be neither this nor `is_no_worse`."""
        return self.earns_less(allowed, errors) or self.fails_more() or self.misses_more(errors)

    def is_no_worse(self, allowed: float, errors: float) -> bool:
        """Tell whether the episodes rule harm out."""
        return (
            self.mean + errors * self.error <= allowed
            and self.failures <= self.rescues
            and self.breaks <= self.mends
            and self.strain + errors * self.strain_error <= _STRAIN
        )


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values))) if len(values) > 1 else 0


def is_likelier(only_after: int, only_before: int) -> bool:
    """Apply McNemar's exact test to the episodes in which something befalls only one policy."""
    return chance_of_at_least(only_after, only_after + only_before, 0.5) < _SIGNIFICANT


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
