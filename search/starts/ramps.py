"""A rate limiter on each action whose rate a requirement bounds."""

import numpy as np

from gpcompile.compiler.ir.identifiers import Namer, signal_identifiers
from gpcompile.compiler.law.tree import Line, call, name
from gpcompile.compiler.policy.interface import names_of, rests_of
from gpcompile.search.starts.limit import LIMIT
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.start import Start

_SHARE = 0.8  # of the allowed rate


def with_ramps(start: Start, problem: Problem) -> Start:
    """Return the start with each action's rate kept within the task's limit.

    The filter `slew` would not do: it starts at its first input, and a robot starts at rest.
    """
    interface = problem.interface
    readings, actions = signal_identifiers(
        names_of(interface.observations), names_of(interface.actions)
    )
    steps = _SHARE * np.broadcast_to(problem.slew_limits, len(actions)) * problem.plant.period
    if (steps == np.inf).all():
        return start
    ramps = dict(zip(actions, zip(steps, rests_of(interface.actions), strict=True), strict=True))
    namer = Namer([*readings, *(line.name for line in start.law)])
    limiter = next((x for x in start.law if x.body is LIMIT.body), None)
    lines = []
    renamed = {}
    if limiter is None:
        lines.append(limiter := LIMIT._replace(name=namer.claim(LIMIT.name)))
    for line in start.law:
        step, rest = ramps.get(line.head, (np.inf, 0))
        if step == np.inf:
            lines.append(line)
            continue
        renamed[line.name] = wish = namer.claim(f"{line.name}_law")
        ramp = namer.claim(f"{line.name}_ramp") if rest else line.name
        last, offset = call("prev", name(ramp)), call("fixed", rest)
        change = name(wish) - offset - last if rest else name(wish) - last
        body = last + call(limiter.name, change, float(f"{step:.3g}"))
        lines += [
            line._replace(name=wish),
            Line(ramp, body, comment="a rate limiter, as a requirement asks"),
            *[
                Line(
                    line.name,
                    offset + name(ramp),
                    comment="the ramp, counted from the action's rest",
                )
            ]
            * bool(rest),
        ]
    return start._replace(law=tuple(lines), modes=tuple(renamed.get(x, x) for x in start.modes))
