"""Conditions checked against a task, as arrays, and their values in one episode.

An episode has a vector of *parameters*, with an entry for each part of each condition that may
vary. Its key draws those entries that the caller does not give. `xp` is the array module.
"""

import itertools
import math
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from gpcompile.compiler.errors import unknown
from gpcompile.compiler.policy.conditions import (
    FACTORS,
    KINDS,
    OF_SENSORS,
    Condition,
    condition_error,
)
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.runtime.cases import Inputs, prefer_given
from gpcompile.runtime.conditions.draws import normal, uniform, whole_part

# Every run ends with margins for these. They cost a step so little that search shares the kernel.
SHORT = ("delay", "mass", "strength", "friction")
COMMAND_STREAM = 2**16  # and the next ones, one for each command
_LONGEST_DELAY = 32  # periods, for an episode that is given its delay
_PUSH_SECONDS = 2.0  # between pushes, unless a condition says
_NOUNS = {"mass": "body", "damping": "joint", "joint_friction": "joint", "strength": "actuator"}
_NOUNS["added_mass"] = "body"
_EARLY = 0.05  # of a period: a slow sensor may read so early, so that rounding cannot delay it


class Subject(Struct, frozen=True):
    """What a task has for conditions to act on."""

    substeps: int  # time steps in a period
    parts: dict[str, list[str]]  # for each factor, a name for each part that it may scale
    idle: dict[str, list[str]]  # those among them that have nothing to scale
    refusals: dict[str, str]  # for the kinds that it cannot take, why
    start: dict[str, int] = {}  # the sizes of qpos, qvel and act, if a start can be given
    givable: list[str] = []  # the kinds that its episodes always take as parameters
    commands: dict[str, tuple[float, float]] = {}  # the range of each, in the task's order


class Setup(NamedTuple):
    identity: str
    substeps: int
    inputs: Inputs
    places: dict[str, Any]  # by kind: each part's entry among the parameters, or -1 if it is fixed
    ranges: Any  # [2, parameter]. A delay is in time steps
    streams: Any  # [parameter]: where the key draws it from
    history: int  # the longest delay, in whole periods
    drawn_history: int  # the same for a delay that the key draws
    push_steps: int
    period: float = 0.0
    holds: tuple[int, ...] = ()  # the `hold` of each observation

    def draw(self, xp: Any, key: Any, given: Any) -> Any:
        """Return an episode's parameters: those given, and for each NaN what the key draws."""
        low, high = self.ranges
        return prefer_given(xp, given, low + (high - low) * uniform(xp, key, self.streams))

    def value(self, xp: Any, kind: str, parameters: Any) -> Any:
        """Return a condition's value for each part, as [.., part]."""
        places = self.places[kind]
        return xp.where(places >= 0, parameters[..., places], np.float32(kind in FACTORS))

    def delay(self, xp: Any, parameters: Any) -> tuple[Any, Any]:
        """Return the delay as whole periods and further time steps."""
        steps = xp.zeros(parameters.shape[:-1])
        if "delay" in self.places:
            steps = xp.floor(self.value(xp, "delay", parameters)[..., 0])
        periods = whole_part(xp, steps, self.substeps)
        return periods, steps - periods * self.substeps

    def measure(self, xp: Any, key: Any, parameters: Any, steps: Any, truth: Any) -> Any:
        """Return what the sensors read of the `truth` after so many control steps."""
        seen = truth
        size = truth.shape[-1]
        if "bias" in self.places:
            seen = seen + self.value(xp, "bias", parameters)
        if "noise" in self.places:
            shakes = normal(xp, key, _streams("noise", -(-size // 2)) + 2**19, steps)[..., :size]
            seen = seen + self.value(xp, "noise", parameters) * shakes
        if "resolution" in self.places:
            quantum = self.value(xp, "resolution", parameters)
            counts = xp.round(seen * (1 / xp.where(quantum > 0, quantum, 1)))
            seen = xp.where(quantum > 0, counts * quantum, seen)
        return seen

    @property
    def sensor_cells(self) -> int:
        """Return the size of the sensors' memory: last readings, then calls missed in a row."""
        return len(self.holds) * (2 if self.inputs.drops else "every" in self.places)

    def renew(
        self, xp: Any, key: Any, parameters: Any, steps: Any, measured: Any, memory: Any
    ) -> tuple[Any, Any]:
        """Return each sensor's last good reading, and the sensors' next memory, which starts at 0.

        A slow sensor takes the `measured` value only when it is due, and a dropout loses that.
        """
        if not self.sensor_cells:
            return measured, memory
        size = len(self.holds)
        calls = xp.asarray(steps).astype(xp.int32).astype(xp.float32)
        due = xp.ones(measured.shape, bool)
        if "every" in self.places:
            share = self.period / xp.maximum(self.value(xp, "every", parameters), self.period)
            due = xp.floor((calls + _EARLY) * share) > xp.floor((calls + (_EARLY - 1)) * share)
        if not self.inputs.drops:
            return (readings := xp.where(due, measured, memory)), readings
        last, missed = memory[..., :size], memory[..., size:]
        draws = uniform(xp, key, _streams("dropout", size) + 2**19, steps)
        lost = (draws < self.value(xp, "dropout", parameters)) & (calls > 0)
        readings = xp.where(due & ~lost, measured, last)
        missed = xp.where((due & lost) | (~due & (missed > 0)), missed + 1, 0)
        return readings, xp.concatenate([readings, missed], axis=-1)

    def deliver(self, xp: Any, readings: Any, memory: Any) -> Any:
        """Return what the law gets: NaN for a reading that is missing for longer than its `hold`.

        A NaN of the simulation's own becomes infinite, so that the episode still diverges.
        """
        if not self.inputs.drops:
            return readings
        is_missing = memory[..., len(self.holds) :] > np.array(self.holds, np.float32)
        return xp.where(xp.isnan(readings), np.inf, xp.where(is_missing, np.nan, readings))

    def sense(
        self, xp: Any, key: Any, parameters: Any, steps: Any, truth: Any, memory: Any
    ) -> tuple[Any, Any]:
        """Return what the law gets of the `truth`, and the sensors' next memory."""
        measured = self.measure(xp, key, parameters, steps, truth)
        readings, memory = self.renew(xp, key, parameters, steps, measured, memory)
        return self.deliver(xp, readings, memory), memory

    def stretch(self, xp: Any, key: Any, parameters: Any, steps: Any) -> Any:
        """Return how many periods pass from the call after so many steps to the next, as [.., 1].

        Each call but the first is off its place on the clock's grid, so errors do not add up.
        """
        stream = _streams("jitter", 1) + 1
        this, following = (2 * uniform(xp, key, stream, steps + k) - 1 for k in (0, 1))
        this = xp.where(xp.asarray(steps).astype(xp.int32) > 0, this, 0)
        return 1 + self.value(xp, "jitter", parameters) * (following - this) / self.period

    def kick(self, xp: Any, key: Any, parameters: Any, steps: Any) -> Any:
        """Return what the free body's level velocity gains after so many steps, as [.., 2]."""
        turn = whole_part(xp, steps, self.push_steps)
        due = (turn > 0) & (turn * self.push_steps == steps.astype(xp.int32))
        angle = 2 * np.pi * uniform(xp, key, _streams("push", 1) + 1, turn)
        speed = xp.where(due, self.value(xp, "push", parameters), 0)
        return speed * xp.concatenate([xp.cos(angle), xp.sin(angle)], axis=-1)


NO_CONDITIONS = Setup("", 1, Inputs(), {}, np.zeros((2, 0), np.float32), [], 0, 0, 1)


def _streams(kind: str, count: int) -> Any:
    return (1 + KINDS.index(kind)) * 2**20 + np.arange(count)


def is_neutral(condition: Condition) -> bool:
    """Tell whether a condition changes nothing, as a delay of 0 with which a file turns it off."""
    return condition.low == condition.high == (condition.kind in FACTORS)


def make_setup(
    subject: Subject,
    interface: Interface,
    steps: int,
    conditions: Sequence[Condition],
    givable: Collection[str] = (),
) -> Setup:
    """Check the conditions against a task whose episodes have so many `steps`.

    Every part of the `givable` kinds becomes a parameter, even if no condition varies it.
    """
    givable = {*givable, *subject.givable}
    parts = subject.parts | {
        sensor: list(names_of(interface.observations)) for sensor in OF_SENSORS
    }
    period = interface.period or 0
    timestep = period / subject.substeps
    active = {condition.kind for condition in conditions if not is_neutral(condition)} | givable
    keys = list[str]()
    places = dict[str, Any]()
    columns = dict[str, list[int]]()
    table = []
    for kind in sorted(active, key=KINDS.index):
        names = parts.get(kind, [""])
        ends = np.full((2, len(names)), kind in FACTORS, np.float32)
        chosen = {kind: ~np.isin(names, subject.idle.get(kind, []))}  # the parts, by key
        varies = np.zeros(len(names), bool)
        if kind in givable:
            varies |= _choose_parts(subject, Condition(kind, 0, 0), names)
        for condition in conditions:
            if condition.kind != kind:
                continue
            span = condition.low, condition.high
            if kind == "delay":
                span = _time_steps(condition, timestep, steps * subject.substeps)
            chosen[condition.key] = _choose_parts(subject, condition, names)
            _check_timing(condition, period)
            ends[:, chosen[condition.key]] = np.array(span)[:, None]
            varies |= chosen[condition.key] & (not is_neutral(condition))
        places[kind] = np.where(varies, len(keys) + np.cumsum(varies) - 1, -1)
        columns |= {
            key: places[kind][mask].tolist() for key, mask in chosen.items() if varies[mask].all()
        }
        keys += (Condition(kind, 0, 0, name).key for name in itertools.compress(names, varies))
        table += list(np.vstack([ends, _streams(kind, len(names))]).T[varies])
    if subject.commands:
        places["command"] = len(keys) + np.arange(len(subject.commands))
        keys += (f"{name}.command" for name in subject.commands)
        table += [
            np.r_[command, COMMAND_STREAM + k]
            for k, command in enumerate(subject.commands.values())
        ]
    columns = {key: [place] for place, key in enumerate(keys)} | columns
    low, high, streams = np.reshape(table, (-1, 3)).T
    longest = drawn = math.floor(high[0]) if "delay" in active else 0  # it comes first
    if "delay" in givable:
        longest = min(max(_LONGEST_DELAY * subject.substeps, 2 * drawn), steps * subject.substeps)
    holds = tuple(observation.hold for observation in interface.observations)
    return Setup(
        identity=repr((conditions, sorted(givable), *([holds] if "dropout" in active else []))),
        substeps=subject.substeps,
        inputs=Inputs(
            tuple(keys), columns, subject.start, timestep, longest * timestep, period / 2
        ),
        places=places,
        ranges=np.array([low, high], np.float32),
        streams=streams.astype(np.uint32),
        history=longest // subject.substeps,
        drawn_history=drawn // subject.substeps,
        push_steps=_push_steps(conditions, period, steps) if "push" in active else 1,
        period=period,
        holds=holds,
    )


def _check_timing(condition: Condition, period: float) -> None:
    """Refuse a slow sensor that would change nothing, and calls that could swap their order."""
    seconds = condition.high
    if condition.kind == "every" and 0 < seconds <= period * (1 + 1e-6):
        raise condition_error(
            condition,
            f"the controller is called every {period:g} s, so a sensor that is renewed every "
            f"{seconds:g} s is new at each call. Take it out, or give a longer time in seconds.",
        )
    if condition.kind == "jitter" and seconds >= period / 2:
        raise condition_error(
            condition,
            f"{seconds:g} s could put a call after the next one. It must be less than half of the "
            f"period, {period / 2:g} s.",
        )


def _push_steps(conditions: Sequence[Condition], period: float, episode: int) -> int:
    """Return the control steps from one push to the next."""
    usual = Condition("push", 0, 0, every=min(_PUSH_SECONDS, episode * period / 2))
    push = next(
        (
            condition
            for condition in conditions
            if condition.kind == "push" and not is_neutral(condition)
        ),
        usual,
    )
    steps = max(1, round(push.every / period))
    if steps >= episode and push is not usual:
        raise condition_error(
            push,
            f"the first would come after {push.every:g} s, but an episode ends after "
            f"{episode * period:g} s. Give a shorter time for every.",
        )
    return steps


def _choose_parts(subject: Subject, condition: Condition, names: list[str]) -> Any:
    kind, part = condition.kind, condition.part
    if kind in subject.refusals:
        raise condition_error(
            condition, f"this task cannot take it, since {subject.refusals[kind]}."
        )
    idle = np.isin(names, subject.idle.get(kind, []))
    if not part:
        return ~idle
    for spell in (str, lambda name: re.sub(r"\W", "_", name).lower()):
        if (chosen := np.array([spell(name) == spell(part) for name in names])).any():
            if idle[chosen].all() and not is_neutral(condition):
                lack = "has none for a factor to scale"
                if kind == "added_mass":
                    lack = "is fixed to the world or has no mass. Name a moving body that has some"
                raise condition_error(condition, f"{part} {lack}.")
            return chosen
    raise condition_error(condition, unknown(_NOUNS.get(kind, "observation"), part, names))


def _time_steps(delay: Condition, timestep: float, episode: int) -> tuple[float, float]:
    """Return two ends, between which a draw's whole part is even among the delay's time steps."""
    least, most = math.ceil(delay.low / timestep - 1e-4), math.floor(delay.high / timestep + 1e-4)
    if most > episode:
        raise condition_error(
            delay, f"{delay.high:g} s is longer than an episode, {episode * timestep:g} s."
        )
    if least > most or (most == 0 < delay.high):
        raise condition_error(
            delay,
            f"it comes in whole time steps of {timestep:g} s, so {delay.high:g} s cannot be had. "
            f"The next is {(most + 1) * timestep:g}.",
        )
    return (least + 0.5,) * 2 if least == most else (least, most + 0.999)
