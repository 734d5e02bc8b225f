"""Following each action through a user's `step` to the motors, to find its bounds."""

import copy
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from gpcompile.runtime.kernel.arrays import flatten, unflatten
from gpcompile.runtime.kernel.graph import ScalarGraph
from gpcompile.runtime.kernel.lowering import lower
from gpcompile.runtime.kernel.schedule import needed


class Drive(NamedTuple):
    """A motor's command: clip(gain * action + offset, low, high)."""

    gain: float = 1.0
    offset: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    def scaled(self, gain: float, offset: float) -> "Drive":
        ends = sorted(gain * end + offset for end in (self.low, self.high))
        return Drive(gain * self.gain, gain * self.offset + offset, *ends)

    def clipped(self, low: float, high: float) -> "Drive":
        return Drive(self.gain, self.offset, *np.clip((self.low, self.high), low, high).tolist())

    def reach(self) -> list[float]:
        """The actions between which the command still changes."""
        return sorted(float(f"{(end - self.offset) / self.gain:.6g}") + 0 for end in self[2:])


class _Pipeline:
    """Stands in for Brax's physics, and keeps what it is told."""

    def __init__(self, real: Any) -> None:
        self.init, self.commands = real.init, list[Any]()

    def step(self, system: Any, state: Any, ctrl: Any, *rest: Any) -> Any:
        self.commands.append(jax.numpy.broadcast_to(ctrl, system.act_size()))
        return state


def drives_of(environment: Any, state: Any, ranges: Any) -> list[list[Drive]]:
    """For each action, what it does to each motor that it reaches, within the motor's `ranges`.

    The list is empty unless all are a gain, an offset and a clip of that action alone.
    """
    g, count = ScalarGraph(), int(environment.action_size)
    actions = [g.leaf("action", "f", k) for k in range(count)]
    try:
        commands = _commands(g, environment, state, actions)
    except Exception:  # the step itself is sound, but hides its commands, as behind a branch
        return [[] for _ in actions]
    drives: dict[int, list[Drive]] = {action: [] for action in actions}
    tangled: set[int] = set()
    for k, command in enumerate(commands):
        sources = needed(g, [command]) & drives.keys()
        if not sources or (drive := drive_of(g, command)) is None:
            tangled |= sources
        else:
            drives[sources.pop()].append(drive.clipped(*ranges[k % len(ranges)]))
    return [[] if action in tangled else drives[action] for action in actions]


def _commands(g: ScalarGraph, environment: Any, state: Any, actions: list[int]) -> list[int]:
    own = environment.unwrapped
    real, spy = own._pipeline, _Pipeline(own._pipeline)

    def step(action: Any, state: Any) -> Any:
        environment.step(copy.copy(state), action)
        return spy.commands

    own._pipeline = spy
    try:
        with jax.disable_jit():  # loops then unroll, and nothing of the stand-in is cached
            jaxpr = jax.make_jaxpr(step)(np.zeros(len(actions), np.float32), state)
    finally:
        own._pipeline = real
    others = [g.leaf("slot", "f", k) for k in range(sum(x.size for x in jaxpr.in_avals[1:]))]
    return flatten(lower(g, jaxpr, unflatten(actions + others, jaxpr.in_avals)))


def drive_of(g: ScalarGraph, node: int) -> Drive | None:
    """None unless the node is a gain, an offset and a clip of a single leaf."""
    op, _, args, _ = g.nodes[node]
    if op in ("action", "slot"):
        return Drive()
    varying = [arg for arg in args if arg not in g.values]
    if len(varying) != 1 or (inner := drive_of(g, varying[0])) is None:
        return None
    constant = next((float(g.values[arg]) for arg in args if arg in g.values), 0.0)
    match op:
        case "neg" | "sub":  # the graph has turned x - 1 into a sum
            return inner.scaled(-1, constant)
        case "add":
            return inner.scaled(1, constant)
        case "mul":
            return inner.scaled(constant, 0)
        case "min":
            return inner.clipped(-math.inf, constant)
        case "max":
            return inner.clipped(constant, math.inf)
    return None
