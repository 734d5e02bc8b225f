"""The length of training episodes.

A gait repeats itself, so a few seconds rank candidates almost as well as a whole episode does.
"""

import numpy as np
from numpy.typing import NDArray

from gpcompile.search.evolution.grow_prune.plan import Plan

_LATE = 0.8  # of the horizon: a law that dives at the last moment falls after this
_NOTICED = 0.1  # the share of episodes that must fail late


def choose_first_horizon(plan: Plan, period: float | None, whole: int) -> int:
    """Return the steps of the first training episodes."""
    steps = plan.short_seconds / period if period else np.inf
    return min(whole, round(np.clip(steps, *plan.short_steps)))


def lengthen_horizon(
    horizon: int, lengths: NDArray[np.int64], failed: NDArray[np.bool_], plan: Plan
) -> int:
    """Return a longer horizon if a law's whole episodes fail mostly where training does not look.

    Failures at a steady rate need none, since short episodes meet as many in the same steps.
    """
    boundary = _LATE * horizon
    is_late = lengths > boundary
    early_rate = (failed & ~is_late).sum() / np.minimum(lengths, boundary).sum()
    late_steps = (lengths - boundary)[is_late].sum()
    late_failures = (failed & is_late).sum()
    is_misled = late_failures > max(_NOTICED * len(lengths), 2 * early_rate * late_steps)
    return round(plan.horizon_growth * horizon) if is_misled else horizon


def schedule_horizon(horizon: int, whole: int, progress: float, plan: Plan) -> int:
    """Return the steps of a training episode, which grow geometrically to whole ones."""
    share = np.interp(progress, plan.lengthening, (0, 1))
    return min(whole, round(horizon * (whole / horizon) ** share))
