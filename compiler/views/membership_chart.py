"""A prototype policy's memberships along an episode, as an SVG with one strip for each."""

import numpy as np
from numpy.typing import ArrayLike

from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import task_label

_LEFT = 150
_WIDTH = 1000
_TOP = 64
_HEIGHT = 36
_GAP = 10
_MOST_POINTS = 2000


def chart(listing: PrototypeListing, observations: ArrayLike, total: float | None) -> str:
    """Return the chart as SVG.

    `observations` (steps, n) are those of one episode, if there is a return, `total`.
    """
    shares = listing.mixture.memberships(observations)
    columns = np.column_stack([shares, 1 - shares.sum(axis=1)]).T
    labels = [f"prototype {k}" for k in range(1, len(columns))] + ["no prototype"]
    last = max(len(shares) - 1, 1)
    period = None if total is None else listing.interface.period
    steps = np.arange(0, len(shares), -(-len(shares) // _MOST_POINTS))
    across = _LEFT + _WIDTH * steps / last
    strips = []
    for row, (label, values) in enumerate(zip(labels, columns, strict=True)):
        floor = _TOP + row * (_HEIGHT + _GAP) + _HEIGHT
        curve = zip(across, floor - _HEIGHT * values[steps], strict=True)
        points = " ".join(
            f"{x:.1f},{y:.1f}" for x, y in [(_LEFT, floor), *curve, (across[-1], floor)]
        )
        strips.append({"label": label, "mean": values.mean(), "floor": floor, "points": points})
    span = last * (period or 1)
    ticks = [
        (round(_LEFT + _WIDTH * value / span, 1), f"{value:g}") for value in _tick_values(span)
    ]
    return fill(
        "figures/memberships.svg.jinja",
        title=f"{task_label(listing.interface.task or 'policy')}: {listing.size()}",
        total=total,
        strips=strips,
        ticks=ticks,
        unit="seconds" if period else "prototypes, from 0" if total is None else "steps",
        frame={"left": _LEFT, "width": _WIDTH, "height": _HEIGHT},
    ).rstrip()


def _tick_values(span: float) -> list[float]:
    """Return at most eleven round values from 0 up to `span`."""
    power = 10.0 ** np.floor(np.log10(span / 10))
    step = next(power * factor for factor in (1, 2, 5, 10) if span <= 10 * power * factor)
    return [k * step for k in range(int(span / step) + 1)]
