"""Telling from a scalar graph that one signal is another, scaled, shifted and clipped."""

import math
from typing import NamedTuple

import numpy as np

from gpcompile.runtime.kernel.graph import ScalarGraph


class Drive(NamedTuple):
    """A motor's command: clip(gain * action + offset, low, high)."""

    gain: float = 1.0
    offset: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    def scale(self, gain: float, offset: float) -> "Drive":
        ends = sorted(gain * end + offset for end in (self.low, self.high))
        return Drive(gain * self.gain, gain * self.offset + offset, *ends)

    def clip(self, low: float, high: float) -> "Drive":
        return Drive(self.gain, self.offset, *np.clip((self.low, self.high), low, high).tolist())

    def action_range(self) -> list[float]:
        """Return the actions between which the command still changes."""
        return sorted(float(f"{(end - self.offset) / self.gain:.6g}") + 0 for end in self[2:])


def drive_of(g: ScalarGraph, node: int) -> Drive | None:
    """Return the node as a gain, an offset and a clip of a single leaf, or else None."""
    op, _, args, _ = g.nodes[node]
    if op in ("action", "slot"):
        return Drive()
    varying = [arg for arg in args if arg not in g.values]
    if len(varying) != 1 or (inner := drive_of(g, varying[0])) is None:
        return None
    constant = next((float(g.values[arg]) for arg in args if arg in g.values), 0.0)
    match op:
        case "neg" | "sub":  # the graph has turned x - 1 into a sum
            return inner.scale(-1, constant)
        case "add":
            return inner.scale(1, constant)
        case "mul":
            return inner.scale(constant, 0)
        case "min":
            return inner.clip(-math.inf, constant)
        case "max":
            return inner.clip(constant, math.inf)
    return None
