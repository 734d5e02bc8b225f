"""The linearised loop in a design review: its margins, and its stability at the corners."""

import math
from collections.abc import Iterator

import numpy as np

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.log import working
from gpcompile.runtime.evaluation import Player
from gpcompile.runtime.judging.evidence import round_to_digits
from gpcompile.runtime.judging.ranges import Ranges
from gpcompile.runtime.judging.verdicts import ActuatorMargins, Instability, LoopCheck
from gpcompile.runtime.linear.loop import Loop, NoLoop, analyse_loop
from gpcompile.runtime.linear.margins import Margins
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Seeds

_RESTLESS = 3


def nominal_loop(task: Task, player: Player) -> Loop | NoLoop:
    """Linearise in the middle of every range, with the longest delay."""
    if not isinstance(player, Graph):
        return NoLoop("a network is not linearised")
    with working("Linearising the loop"):
        return analyse_loop(task, player)


def loops_in(
    task: Task, graph: Graph, nominal: Loop, seeds: Seeds, values: Floats
) -> Iterator[tuple[Floats, Loop | NoLoop]]:
    """Linearise the loop in each case, and yield it with the values that it had.

    A robot may have no rest under extreme commands, as when its tyres skid, and that is slow to
    find out. After a few such cases, the others get the middle of each command's range.
    """
    ranges = Ranges(task)
    near = nominal
    restless = 0
    is_command = [axis.group == "commands" for axis in ranges.axes]
    for seed, row in zip(seeds[:, None], values, strict=True):
        if restless >= _RESTLESS:
            row = np.where(is_command, (ranges.low + ranges.high) / 2, row)
            near = nominal
        loop = analyse_loop(task, graph, ranges.cases(seed, row)[0], near)
        restless += not loop.applies
        if isinstance(loop, Loop) and loop.stable and not loop.saturated:
            near = loop
        yield row, loop


def loop_check(loop: Loop | NoLoop) -> LoopCheck:
    if isinstance(loop, NoLoop):
        return LoopCheck(passed=True, applies=False, note=loop.note)
    return LoopCheck(
        passed=bool(loop.stable),
        applies=True,
        stable=bool(loop.stable),
        gain_margin_db=round_to_digits(loop.gain_margin, 4),
        phase_margin_deg=round_to_digits(loop.phase_margin, 4),
        delay_margin=round_to_digits(loop.delay_margin, 4),
        actuators={name: _report_margins(x) for name, x in loop.margins.items()},
        together=_report_margins(loop.together) if len(loop.margins) > 1 else None,
        poles=tuple((round_to_digits(x.real, 5), round_to_digits(x.imag, 5)) for x in loop.poles),
        saturated=tuple(loop.saturated),
        ignored=tuple(loop.ignored),
        instability=instability_of(loop),
    )


def _report_margins(margins: Margins) -> ActuatorMargins:
    return ActuatorMargins(
        gain_up_db=round_to_digits(margins.gain_up, 4),
        gain_down_db=round_to_digits(margins.gain_down, 4),
        phase_margin_deg=round_to_digits(margins.phase, 4),
        delay_margin=round_to_digits(margins.delay, 4),
        crossover_hz=margins.crossover and round_to_digits(margins.crossover / math.tau, 4),
    )


def instability_of(loop: Loop | NoLoop) -> Instability | None:
    if isinstance(loop, NoLoop) or loop.stable:
        return None
    return Instability(
        growth_rate=round_to_digits(loop.poles[0].real, 4),
        frequency=round_to_digits(abs(loop.poles[0].imag) / math.tau, 4),
        mostly_in=loop.modes[0],
    )
