"""A prototype policy's memberships along an episode, as an SVG with one strip for each."""

import numpy as np
from numpy.typing import ArrayLike

from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import task_label

_LEFT, _WIDTH, _TOP, _HEIGHT, _GAP = 150, 1000, 64, 36, 10
_MOST_POINTS = 2000


def chart(listing: PrototypeListing, observations: ArrayLike, total: float | None) -> str:
    """`observations` (steps, n) are those of one episode, if there is a return, `total`."""
    shares = listing.mixture.memberships(observations)
    columns = np.column_stack([shares, 1 - shares.sum(axis=1)]).T
    labels = [f"prototype {k}" for k in range(1, len(columns))] + ["no prototype"]
    last, period = max(len(shares) - 1, 1), None if total is None else listing.interface.period
    steps = np.arange(0, len(shares), -(-len(shares) // _MOST_POINTS))
    across, strips = _LEFT + _WIDTH * steps / last, []
    for row, (label, values) in enumerate(zip(labels, columns, strict=True)):
        floor = _TOP + row * (_HEIGHT + _GAP) + _HEIGHT
        curve = zip(across, floor - _HEIGHT * values[steps], strict=True)
        points = " ".join(
            f"{x:.1f},{y:.1f}" for x, y in [(_LEFT, floor), *curve, (across[-1], floor)]
        )
        strips.append({"label": label, "mean": values.mean(), "floor": floor, "points": points})
    span = last * (period or 1)
    ticks = [(round(_LEFT + _WIDTH * x / span, 1), f"{x:g}") for x in _round_values(span)]
    return fill(
        "figures/memberships.svg.jinja",
        title=f"{task_label(listing.interface.task or 'policy')}: {listing.size()}",
        total=total,
        strips=strips,
        ticks=ticks,
        unit="seconds" if period else "prototypes, from 0" if total is None else "steps",
        frame={"left": _LEFT, "width": _WIDTH, "height": _HEIGHT},
    ).rstrip()


def _round_values(span: float) -> list[float]:
    """At most eleven, from 0 up."""
    power = 10.0 ** np.floor(np.log10(span / 10))
    step = next(power * factor for factor in (1, 2, 5, 10) if span <= 10 * power * factor)
    return [k * step for k in range(int(span / step) + 1)]
