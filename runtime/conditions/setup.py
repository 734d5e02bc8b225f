"""Conditions checked against a task, as arrays, and their values in one episode.

To try many values of a condition in one batch and with one kernel, a setup may have *probes*.
The first word of an episode's key then names one of them and a value for it, and only the second
is random.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from gpcompile.compiler.errors import unknown
from gpcompile.compiler.policy.conditions import FACTORS, KINDS, OF_SENSORS, Condition, refusal
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.runtime.conditions.draws import normal, uniform, whole_part

_OCTAVE = 1024  # a probe's value is a sign and 2 to the power of (code - 2^15) / _OCTAVE
_NOUNS = {"mass": "body", "damping": "joint", "joint_friction": "joint", "strength": "actuator"}


class Subject(Struct, frozen=True):
    """What a task has for conditions to act on."""

    substeps: int  # time steps in a period
    parts: dict[str, list[str]]  # for each factor, a name for each part that it may scale
    idle: dict[str, list[str]]  # those among them that have nothing to scale
    refusals: dict[str, str]  # for the kinds that it cannot take, why


class Setup(NamedTuple):
    identity: str
    substeps: int
    ranges: dict[str, Any]  # by kind: [2, part]. A delay is in time steps
    probes: dict[str, Any]  # by kind: for each part, the number of its probe from 1 on, or 0
    history: int  # so many earlier actions may still be on their way
    push_steps: int

    def start_key(self, xp: Any, key: Any) -> Any:
        return key * np.array([0, 1], np.uint32) if self.probes else key

    def value(self, xp: Any, kind: str, key: Any) -> Any:
        """[.., part]"""
        low, high = self.ranges[kind]
        value = low + (high - low) * uniform(xp, self.start_key(xp, key), _streams(kind, len(low)))
        if kind not in self.probes:
            return value
        word = key[..., :1]
        code = (word & np.uint32(0xFFFF)).astype(xp.int32).astype(xp.float32)
        size = xp.exp((code - 2**15) * (math.log(2) / _OCTAVE)) * (code > 0)
        chosen = (self.probes[kind] > 0) & (word >> 17 == self.probes[kind])
        return xp.where(chosen, xp.where(word & np.uint32(2**16) > 0, -size, size), value)

    def delay(self, xp: Any, key: Any) -> tuple[Any, Any]:
        """Whole periods, and further time steps."""
        steps = xp.floor(self.value(xp, "delay", key)[..., 0]) if "delay" in self.ranges else 0.0
        periods = whole_part(xp, xp.asarray(steps), self.substeps)
        return periods, steps - periods * self.substeps

    def measured(self, xp: Any, key: Any, steps: Any, truth: Any) -> Any:
        """What the sensors read of the `truth` after so many control steps."""
        seen, size = truth, truth.shape[-1]
        if "bias" in self.ranges:
            seen = seen + self.value(xp, "bias", key)
        if "noise" in self.ranges:
            streams = _streams("noise", -(-size // 2)) + 2**19
            shakes = normal(xp, self.start_key(xp, key), streams, steps)[..., :size]
            seen = seen + self.value(xp, "noise", key) * shakes
        if "resolution" in self.ranges:
            quantum = self.value(xp, "resolution", key)
            counts = xp.round(seen * (1 / xp.where(quantum > 0, quantum, 1)))
            seen = xp.where(quantum > 0, counts * quantum, seen)
        return seen

    def kick(self, xp: Any, key: Any, steps: Any) -> Any:
        """[.., 2]: what the free body's level velocity gains after so many control steps."""
        turn = whole_part(xp, steps, self.push_steps)
        due = (turn > 0) & (turn * self.push_steps == steps.astype(xp.int32))
        angle = 2 * np.pi * uniform(xp, self.start_key(xp, key), _streams("push", 1) + 1, turn)
        speed = xp.where(due, self.value(xp, "push", key), 0)
        return speed * xp.concatenate([xp.cos(angle), xp.sin(angle)], axis=-1)


NO_CONDITIONS = Setup("", 1, {}, {}, 0, 1)


def probe_word(number: int, value: float) -> int:
    code = round(math.log2(abs(value)) * _OCTAVE) + 2**15 if value else 0
    return number << 17 | (value < 0) << 16 | min(max(code, 0), 0xFFFF)


def _streams(kind: str, count: int) -> Any:
    return (1 + KINDS.index(kind)) * 2**20 + np.arange(count)


def is_neutral(condition: Condition) -> bool:
    """Such as a delay of 0, with which a file turns one off."""
    return condition.low == condition.high == (condition.kind in FACTORS)


def make_setup(
    subject: Subject,
    interface: Interface,
    steps: int,
    conditions: Sequence[Condition],
    probes: Sequence[Condition] = (),
) -> Setup:
    """`steps` are those of an episode. A probe's `high` is the most that it will be given."""
    parts = subject.parts | {x: list(names_of(interface.observations)) for x in OF_SENSORS}
    period, ranges, numbers = interface.period or 0, dict[str, Any](), dict[str, Any]()
    active = {x.kind for x in conditions if not is_neutral(x)} | {x.kind for x in probes}
    longest, every = 0, 0.0
    for k, condition in enumerate([*conditions, *probes], 1 - len(conditions)):
        kind, ends = condition.kind, (condition.low, condition.high)
        if kind not in active:
            continue
        names = parts.get(kind, [""])
        chosen = _chosen(subject, condition, names)
        if kind == "delay":
            ends = _time_steps(condition, period / subject.substeps, steps * subject.substeps)
            longest = max(longest, math.floor(ends[1]))
        every = every or condition.every
        ranges.setdefault(kind, np.full((2, len(names)), kind in FACTORS, np.float32))
        if k > 0:
            numbers.setdefault(kind, np.zeros(len(names), np.uint32))[chosen] = k
        else:
            ranges[kind][:, chosen] = np.array(ends)[:, None]
    history = -(-longest // subject.substeps)
    push_steps = max(1, round(every / period)) if every else 1
    return Setup(repr((conditions, probes)), subject.substeps, ranges, numbers, history, push_steps)


def _chosen(subject: Subject, condition: Condition, names: list[str]) -> Any:
    kind, part = condition.kind, condition.part
    if kind in subject.refusals:
        raise refusal(condition, f"this task cannot take it, since {subject.refusals[kind]}.")
    idle = np.isin(names, subject.idle.get(kind, []))
    if not part:
        return ~idle
    for spell in (str, lambda name: re.sub(r"\W", "_", name).lower()):
        if (chosen := np.array([spell(name) == spell(part) for name in names])).any():
            if idle[chosen].all() and not is_neutral(condition):
                raise refusal(condition, f"{part} has none for a factor to scale.")
            return chosen
    raise refusal(condition, unknown(_NOUNS.get(kind, "observation"), part, names))


def _time_steps(delay: Condition, timestep: float, episode: int) -> tuple[float, float]:
    """Ends between which the whole part of a draw is even among the delay's whole time steps."""
    least, most = math.ceil(delay.low / timestep - 1e-4), math.floor(delay.high / timestep + 1e-4)
    if most > episode:
        raise refusal(
            delay, f"{delay.high:g} s is longer than an episode, {episode * timestep:g} s."
        )
    if least > most or (most == 0 < delay.high):
        raise refusal(
            delay,
            f"it comes in whole time steps of {timestep:g} s, so {delay.high:g} s cannot be had. "
            f"The next is {(most + 1) * timestep:g}.",
        )
    return (least + 0.5,) * 2 if least == most else (least, most + 0.999)
