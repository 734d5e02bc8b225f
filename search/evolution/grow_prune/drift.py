"""Whether a lineage's integrators make it worse after its episode's end.

Within one episode, the integral of a biased sensor looks like a useful signal. Only a longer run
shows that no feedback stops it.
"""

from collections.abc import Callable

import numpy as np

from gpcompile.runtime.engines.base import Rollouts

_SETTLED, _LONG = 2, 10  # episode lengths
_DECLINE = 0.01  # of the return
_GROWTH = _LONG / _SETTLED / 2  # half of what a ramp grows by


def measure_drift(play: Callable[[int], Rollouts], steps: int, cells: list[int]) -> float | None:
    """Return what a late episode length loses to the second one, or None if nothing drifts.

    `play` runs the same episodes for so many steps, and `cells` hold the law's integrals.
    """
    first, settled, long = (play(lengths * steps) for lengths in (1, _SETTLED, _LONG))
    counted = settled.lengths == _SETTLED * steps
    if not counted.any():  # the episodes end by themselves
        return None
    early = float((settled.returns - first.returns)[counted].mean())
    late = float((long.returns - settled.returns)[counted].mean()) / (_LONG - _SETTLED)
    before, after = (np.abs(x.memories[counted][:, cells]).mean(axis=0) for x in (settled, long))
    allowed = _DECLINE * abs(early)
    ramps = (after > _GROWTH * before).any() and late < early + allowed
    return max(early - late, 0) if ramps or late < early - allowed else None
