"""How well the logs determine each parameter.

Errors in a window are correlated, and so are those of neighbouring windows. The variance therefore
comes from a jackknife that leaves out one run of windows at a time, unless the fit's own curvature
gives a larger one. No resampling shows a fault of the model that is the same in every window, so
intervals also widen where the errors exceed the sensors' noise. What the logs leave open keeps the
variance of the prior.
"""

from typing import NamedTuple

import numpy as np
import scipy.special
from msgspec import Struct

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.fitting.descent import Descent
from gpcompile.search.fitting.objective import measure_misfit
from gpcompile.search.fitting.parameters import Parameter
from gpcompile.search.fitting.variants import Variants

CONFIDENCE = 0.99
_BLOCKS = 24
_PRIOR_SHARE = 0.1  # of its variance, up to which a parameter is determined by the logs
_IDENTIFIED = 0.6  # of the prior's standard deviation: the widest such interval, each way
_MOST_MISFIT = 2.0  # the factor by which errors beyond the noise may widen an interval
_NARROW = 0.03  # of its value: an interval of this half width is narrow, whatever its cause
_RESOLUTION = 1e-3  # of the prior's standard deviation: the engines differ by about so much


class Fitted(Struct, frozen=True):
    """One parameter. The interval from `low` to `high` holds the true value 99 times in 100."""

    name: str
    before: float
    value: float
    low: float
    high: float
    identified: bool  # whether the logs determine it on its own
    unit: str


class Uncertainty(NamedTuple):
    """Covariances of the coordinates."""

    jackknife: Floats
    of_noise: Floats  # from the curvature
    of_prior: Floats
    quantile: float  # the standard deviations that an interval reaches each way
    misfit: float  # the factor for a fault of the model
    leeways: Floats  # each one's standard deviation while all the others stay as they are


def measure_uncertainty(descent: Descent) -> Uncertainty:
    for _ in range(2):  # the first only finds the axes for the second
        descent.linearise(is_central=True)
    reduced = descent.reduced
    assert reduced is not None
    blocks = np.array_split(np.arange(len(reduced.hessians)), min(_BLOCKS, len(reduced.hessians)))
    hessians = np.array([reduced.hessians[block].sum(axis=0) for block in blocks])
    gradients = np.array([reduced.gradients[block].sum(axis=0) for block in blocks])
    precision = hessians.sum(axis=0) + np.eye(gradients.shape[1])
    inverse = np.linalg.inv(precision)
    gradients -= hessians @ inverse @ gradients.sum(axis=0)  # a bound leaves their sum nonzero
    shifts = np.linalg.solve(precision - hessians, gradients[..., None])[..., 0]
    jackknife = shifts.T @ shifts * (1 - 1 / len(blocks))
    of_prior = inverse @ inverse
    determined = np.trace(precision @ (inverse - of_prior))  # the number of such combinations
    excess = max(np.trace(precision @ jackknife) / max(determined, 1), 1)
    overall = np.maximum(np.diag(jackknife + of_prior), np.diag(inverse))
    misfit = measure_misfit(descent.objective, descent.estimate.errors)
    return Uncertainty(
        jackknife=jackknife,
        of_noise=inverse - of_prior,
        of_prior=of_prior,
        quantile=float(scipy.special.stdtrit(len(blocks) - 1, (1 + CONFIDENCE) / 2)),
        misfit=float(np.clip(misfit, 1, _MOST_MISFIT)),
        leeways=np.sqrt(np.minimum(1 / ((np.diag(precision) - 1) / excess + 1), overall)),
    )


def describe(
    parameter: Parameter, variants: Variants, coordinates: Floats, uncertainty: Uncertainty
) -> Fitted:
    """Return a parameter's value and interval. An inertia's is the moment about its axis."""
    size = len(coordinates)
    points = np.vstack([np.zeros(size), coordinates, coordinates + 1e-5 * np.eye(size)])
    if parameter.kind == "inertia":
        values = variants.fields_at(points)["body_inertia"][:, parameter.number, parameter.axis]
    else:
        values = parameter.value_at(points[:, variants.parameters.index(parameter)])
    before, value = values[:2].tolist()
    scaled = np.log(values) if parameter.is_factor else values
    slopes = (scaled[2:] - scaled[1]) / 1e-5
    covariances = uncertainty.jackknife, uncertainty.of_noise, uncertainty.of_prior
    jackknife, of_noise, of_prior = (max(slopes @ matrix @ slopes, 0) for matrix in covariances)
    of_logs = (
        max(jackknife, of_noise) * uncertainty.misfit**2 + (_RESOLUTION * parameter.spread) ** 2
    )
    half_width = uncertainty.quantile * float(np.sqrt(min(of_logs + of_prior, slopes @ slopes)))
    if parameter.is_factor:
        low, high = (value * float(np.exp(min(end, 50))) for end in (-half_width, half_width))
    else:
        least, most = map(parameter.value_at, parameter.bounds)
        low, high = max(value - half_width, least), min(value + half_width, most)
    is_narrow = high - low < 2 * _NARROW * abs(value)
    is_of_logs = (
        of_prior < _PRIOR_SHARE * (of_noise + of_prior) + (_RESOLUTION * parameter.spread) ** 2
    )
    identified = is_of_logs and half_width < _IDENTIFIED * parameter.spread
    before, value, low, high = (float(f"{figure + 0:.6g}") for figure in (before, value, low, high))
    identified = bool(identified or is_narrow)
    return Fitted(parameter.name, before, value, low, high, identified, parameter.unit)
