"""The margins of a law's linearised loop, as search and the choice of a champion count them."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.requirements import Requirement
from gpcompile.runtime.linear.loop import Loop, NoLoop
from gpcompile.runtime.tasks.task import Task

# The textbook's least margins. A law that has these is preferred, even if its task asks for none.
DECENT = tuple(
    Requirement(name=measure, text="", symbol=">", limit=limit, measure=measure, implied=True)
    for measure, limit in (("phase_margin", 30), ("gain_margin", 6))
)


def list_margins(task: Task) -> tuple[Requirement, ...]:
    """Return the task's requirements on its loop, and then the preferred margins.

    A task that asks for less than the textbook does is taken at its word.
    """
    asked = task.loop_requirements

    def least_limit(preferred: Requirement) -> float:
        alike = (x for x in (preferred, *asked) if x.measure == preferred.measure and x.sign < 0)
        return min(x.limit or 0 for x in alike)

    return (*asked, *(replace(x, limit=least_limit(x)) for x in DECENT))


def relative_margins(loop: Loop | NoLoop | None, requirements: Sequence[Requirement]) -> Floats:
    """Return the room as a share of each limit, at most 1. It falls further as a loop diverges.

    A preferred margin must also hold at all actuators at once, and is met if there is no loop.
    """
    if not isinstance(loop, Loop):
        return np.array([1.0 if x.implied else -1.0 for x in requirements])
    apart = {"phase_margin": loop.phase_margin, "gain_margin": loop.gain_margin}
    together = {"phase_margin": loop.together.phase, "gain_margin": loop.together.gain}
    margins = [
        x.margin(min(apart[x.measure], together[x.measure] if x.implied else np.inf))
        for x in requirements
    ]
    return np.asarray(np.minimum(margins, 1) - np.log1p(max(loop.growth_rate, 0)))
