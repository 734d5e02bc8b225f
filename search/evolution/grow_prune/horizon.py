"""The length of training episodes.

A gait repeats itself, so a few seconds rank candidates almost as well as a whole episode does.
"""

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.grow_prune.plan import Plan


def choose_first_horizon(plan: Plan, period: float | None, whole: int) -> int:
    """Return the steps of the first training episodes."""
    steps = plan.short_seconds / period if period else np.inf
    return min(whole, round(np.clip(steps, *plan.short_steps)))


def is_misleading(trained: Floats, checked: float, plan: Plan) -> bool:
    """Return whether a law scores clearly less in whole episodes than in short ones.

    Both are scores of one step: `trained` has one for each short episode. A law that dives at the
    horizon does so, and so does one whose first stroke is its only one.
    """
    if len(trained) < 2:
        return False
    doubt = 2 * trained.std() / np.sqrt(len(trained))
    return bool(checked < trained.mean() - plan.misleading * abs(trained.mean()) - doubt)


def is_blind(returns: Floats) -> bool:
    """Return whether most episodes tie for the best return, as when all survive a short horizon."""
    return bool(np.median(returns) == returns.max())


def schedule_horizon(horizon: int, whole: int, progress: float, plan: Plan) -> int:
    """Return the steps of a training episode, which grow geometrically to whole ones."""
    share = np.interp(progress, plan.lengthening, (0, 1))
    return min(whole, round(horizon * (whole / horizon) ** share))
