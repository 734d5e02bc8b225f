"""The margins of a law's linearised loop, as search and the choice of a champion count them."""

from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.requirements import Requirement
from gpcompile.runtime.linear.loop import Loop, NoLoop

# The textbook's least margins. Where a task asks for none, a law that has these is preferred.
DECENT = tuple(
    Requirement(name=measure, text="", symbol=">", limit=limit, measure=measure, implied=True)
    for measure, limit in (("phase_margin", 30), ("gain_margin", 6))
)


def relative_margins(loop: Loop | NoLoop | None, requirements: Sequence[Requirement]) -> Floats:
    """Return the room as a share of each limit, at most 1. It falls further as a loop diverges.

    A preferred margin must also hold at all actuators at once, and is met if there is no loop.
    """
    if not isinstance(loop, Loop):
        return np.array([1.0 if x.implied else -1.0 for x in requirements])
    values = {"phase_margin": loop.phase_margin, "gain_margin": loop.gain_margin}
    if all(x.implied for x in requirements) and len(loop.margins) > 1:
        together = {"phase_margin": loop.together.phase, "gain_margin": loop.together.gain}
        values = {measure: min(value, together[measure]) for measure, value in values.items()}
    margins = [x.margin(values[x.measure]) for x in requirements]
    return np.asarray(np.minimum(margins, 1) - np.log1p(max(loop.growth_rate, 0)))
