"""All that a gait is derived from: the legs, the sensors, and the speed that the task asks for."""

from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.identifiers import signal_identifiers
from gpcompile.compiler.law.tree import name
from gpcompile.compiler.policy.interface import Interface, names_of, rests_of
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.starts.legs import senses
from gpcompile.search.starts.legs.anatomy import Body, find_body
from gpcompile.search.starts.legs.probes import probe_of
from gpcompile.search.starts.legs.senses import Goal, Signal


class Walker(NamedTuple):
    interface: Interface
    period: float
    body: Body
    signals: dict[str, Signal]  # those of `senses.find_signals` that are observed
    goal: Goal  # for "vx", "vy" and "wz", a command or a constant


def find_walker(task: Task) -> Walker | None:
    """Return None unless the robot has legs with position servos, and the task pays for speed."""
    interface, probe = task.interface, probe_of(task)
    rests = np.array(rests_of(interface.actions), float)
    body = probe and find_body(probe, rests)
    if not (probe and body and interface.period):
        return None
    words, _ = signal_identifiers(names_of(interface.observations), names_of(interface.actions))
    observations = list(map(name, words))
    stand = senses.Stand(probe, body, rests)
    goal, best = senses.find_goal(stand, observations)
    if not any(goal.values()):
        return None
    signals = senses.find_signals(stand, observations, senses.holds_heading(stand, best))
    return Walker(interface, interface.period, body, signals, goal)
