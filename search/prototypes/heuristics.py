"""What the learner works out for itself, so that it needs no settings for a new robot."""

from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Interface
from gpcompile.search.prototypes.settings import LearnSettings

_PAPERS_PERIOD = 0.02  # s, that of its biped
_ORDER_ONE = 1.25  # the largest deviation of an observation that needs no scaling
_SCALED_VARIANCE = 1.5  # of all observations together; more makes each prototype more local


class Rates(NamedTuple):
    discount: float
    trace_decay: float  # GAE's lambda
    entropy_step: float


def rates_for(interface: Interface, settings: LearnSettings) -> Rates:
    """Return the paper's rates, but slower for a shorter period, unless the settings give them.

    With the paper's discount, Brax's hopper looks so little ahead that it learns to dive forward.
    """
    pace = float(np.clip((interface.period or _PAPERS_PERIOD) / _PAPERS_PERIOD, 0.3, 1))
    defaults = Rates(1 - 0.01 * pace**2, 1 - 0.05 * pace, 0.00375 * pace * len(interface.actions))
    chosen = {key: getattr(settings, key) for key in Rates._fields}
    return defaults._replace(**{key: value for key, value in chosen.items() if value is not None})


def scales_for(seen: Any) -> Floats:
    """Return a scale for each observation, which is 1 if all are of order 1, as in the paper.

    Otherwise each counts equally. One that hardly varies gets a floor, so that it cannot take over.
    """
    deviations = np.asarray(seen, float).std(axis=0)
    if deviations.max() <= _ORDER_ONE and np.square(deviations).sum() >= _SCALED_VARIANCE:
        return np.ones(len(deviations))
    floor = 0.01 * deviations.mean() + 1e-6
    scales = np.maximum(deviations, floor) * np.sqrt(len(deviations) / _SCALED_VARIANCE)
    scales[deviations < 1e-6] = max(1, scales.max())  # on a real robot, a dead sensor has a bias
    return np.array([float(f"{scale:.2g}") for scale in scales.clip(max=1e6)])
