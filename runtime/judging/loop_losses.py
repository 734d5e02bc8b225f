"""Whether one law's loop is less robust than another's, for `tidy` and `diff`."""

import math
from collections.abc import Iterator

import numpy as np

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.text import printable
from gpcompile.runtime.judging.ranges import NOT_LINEAR, Ranges
from gpcompile.runtime.linear.loop import SLOWEST_GROWTH, Loop, NoLoop, analyse_loop, analyse_loops
from gpcompile.runtime.tasks.task import Task

MARGIN_UNITS = {"phase_margin": "deg", "gain_margin": "dB", "delay_margin": "s"}
_AMPLE_PHASE, _AMPLE_GAIN, _AMPLE_DELAY = 60, 12, 10  # deg, dB and periods; more is not defended
_CORNERS = 8


def loops_of(task: Task, graph: Graph) -> list[Loop | NoLoop]:
    """Linearise in the middle of the conditions, and then at a few corners, always the same."""
    nominal = analyse_loop(task, graph)
    return [nominal, *corner_loops(task, graph, nominal)]


def corner_loops(task: Task, graph: Graph, nominal: Loop | NoLoop) -> list[Loop | NoLoop]:
    ranges = Ranges(task)
    corners = ranges.corners(_CORNERS, np.random.default_rng(0), NOT_LINEAR)
    cases = ranges.cases(np.zeros(len(corners), np.uint64), corners)
    return analyse_loops(task, graph, cases, nominal)


def loop_losses(
    task: Task, before: list[Loop | NoLoop], after: list[Loop | NoLoop], kept: float
) -> Iterator[str]:
    """Say in which ways a loop got worse. Each margin must keep that share of what it was."""
    old = before[0]
    new = after[0]
    for requirement in task.loop_requirements:
        was, now = (getattr(x, requirement.measure) for x in (old, new))
        if requirement.holds(was) and not requirement.holds(now):
            yield f"it misses the requirement {printable(requirement.name)}, which the old one met"
    if isinstance(old, NoLoop) or isinstance(new, NoLoop) or not old.stable:
        return
    if not new.stable:
        yield "its loop is unstable"
        return
    if any(a.applies and a.stable and not b.stable for a, b in zip(before, after, strict=True)):
        yield "its loop is unstable at a corner of the conditions"
    # A loop without feedback has unlimited margins, so they do not show this loss.
    if old.growth_rate < -2 * SLOWEST_GROWTH and new.growth_rate > -SLOWEST_GROWTH:
        yield "its loop no longer returns to its rest"
    ample = _AMPLE_PHASE, _AMPLE_GAIN, _AMPLE_DELAY * (task.interface.period or 0)
    for name, enough in zip(MARGIN_UNITS, ample, strict=True):
        if getattr(new, name) < kept * min(getattr(old, name), enough):
            now, was = (margin_text(x, name) for x in (new, old))
            yield f"its loop's {name.replace('_', ' ')} is {now}, and was {was}"


def margin_text(loop: Loop | NoLoop, name: str) -> str:
    value = getattr(loop, name)
    if not loop.stable or math.isnan(value):
        return "unknown" if loop.stable else "none (unstable)"
    return "unlimited" if math.isinf(value) else f"{value:.3g} {MARGIN_UNITS[name]}"
