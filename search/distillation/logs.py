"""A robot's log: a CSV with a row for each call, and a column for each signal."""

import datetime
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import read_text
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import MAX_LOG_BYTES, UNBOUNDED
from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.interface import Interface, Signal, names_of
from gpcompile.compiler.policy.validation import check_period
from gpcompile.compiler.text import printable, shortest
from gpcompile.search.distillation.least_squares import Demonstrations
from gpcompile.search.distillation.log_columns import (
    Column,
    as_numbers,
    key_of,
    read_columns,
    titled,
)

_SECONDS = {
    "s": 1,
    "sec": 1,
    "seconds": 1,
    "ms": 1e-3,
    "us": 1e-6,
    "\N{GREEK SMALL LETTER MU}s": 1e-6,
    "ns": 1e-9,
}
_TIME = re.compile(rf"(?:t|time|timestamp|time_stamp)(?:_({'|'.join(_SECONDS)}))?")
_GAP = 1.5  # periods


class Log(NamedTuple):
    name: str
    interface: Interface
    data: Demonstrations
    dropped: int  # rows with a value missing
    gaps: int  # in time


def read_log(
    path: Path, actions: Sequence[str], period: float | None, task: Interface | None = None
) -> Log:
    """A task's signals are looked for by name. Without one, all other columns are observations."""
    check_period(period)
    text = read_text(path, MAX_LOG_BYTES)
    with located(path):
        lines, columns = read_columns(text, actions or (names_of(task.actions) if task else ()))
        clocks = [x for x in columns if _TIME.fullmatch(key_of(x.name))]
        values = as_numbers(lines, [x for x in columns if x not in clocks], clocks[:1], actions)
        times = _times(lines, clocks[0], values) if clocks else None
        period, jumps = (
            _timing(times, clocks[0], period)
            if times is not None
            else (period, np.zeros(len(lines), bool))
        )
        signals = [Signal(x.name, x.unit) for x in columns if x not in clocks and x.name in values]
        interface = (
            _on_task(task, signals, period) if task else _own(signals, values, actions, period)
        )
        by_key = {key_of(name): x for name, x in values.items()}
        seen, sent = (
            np.column_stack([by_key.get(key_of(x.name), np.zeros(len(lines))) for x in own])
            for own in (interface.observations, interface.actions)
        )
    whole = np.abs(np.hstack([seen, sent])).max(axis=1) < UNBOUNDED
    whole &= times is None or np.isfinite(times)
    firsts = jumps | ~np.append(False, whole[:-1])
    data = Demonstrations(seen[whole].astype("f"), sent[whole].astype("f"), firsts[whole], False)
    return Log(path.name, interface, data, int((~whole).sum()), int(jumps.sum()))


def _times(lines: list[int], clock: Column, values: dict[str, Floats]) -> Floats:
    if clock.name in values:
        return values.pop(clock.name)
    times = []
    for line, cell in zip(lines, clock.cells, strict=True):
        day = "2000-01-01 " * bool(re.match(r"\d\d:", cell))
        try:
            moment = datetime.datetime.fromisoformat(day + cell) if cell else None
        except ValueError:
            raise InputError(
                f"line {line}: the time {cell!r} is no number, nor like 2026-05-01 12:00:00.01."
            ) from None
        times.append(
            moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp() if moment else math.nan
        )
    return np.array(times)


def _timing(times: Floats, clock: Column, given: float | None) -> tuple[float, np.ndarray]:
    """The period, and the rows that follow a gap."""
    steps = np.diff(times)
    if not (forward := steps[steps > 0]).size or np.mean(steps == 0) > 0.1:
        raise InputError(
            f"{clock.name} stands still from row to row. Log it with more digits, or remove that "
            "column and give --period."
        )
    usual = forward[forward < _GAP * np.median(forward)].mean()  # a clock's digits may be few
    named = _TIME.fullmatch(key_of(clock.name))
    unit = (
        clock.unit.casefold()
        or (named and named[1])
        or ("s" if usual < 1 or ":" in clock.cells[0] else "")
    )
    if unit not in _SECONDS and given is None:
        raise InputError(
            f"{clock.name} goes up by {usual:.4g} a row, which may be seconds or a smaller unit. "
            "Name it time_s or time_ms, or give --period."
        )
    own = float(f"{usual * _SECONDS[unit]:.4g}") if unit in _SECONDS else None
    if own and given and abs(own / given - 1) > 0.05:
        raise InputError(f"its rows are {own:g} s apart, not {given:g} s. Leave out --period.")
    return given or own or 0, np.append(False, (steps <= 0) | (steps > _GAP * usual))


def _own(
    signals: list[Signal], values: dict[str, Floats], actions: Sequence[str], period: float | None
) -> Interface:
    """An action's bounds are the least and the most that the log shows."""
    by_key, outputs = {key_of(x.name): x for x in signals}, []
    for key in dict.fromkeys(key_of(titled(x)[0]) for x in actions):
        if key not in by_key:
            raise InputError(f"{key} is the log's clock, and cannot be an action.")
        signal = by_key.pop(key)
        own = values[signal.name][np.abs(values[signal.name]) < UNBOUNDED]
        if not own.size or not np.ptp(own):
            raise InputError(f"the action {signal.name} is empty, or never changes.")
        low, high = (float(shortest(x)) for x in (own.min(), own.max()))
        outputs.append(Signal(signal.name, signal.unit, low, high))
    if not by_key:
        raise InputError("it has no column for the controller to read.")
    return Interface(period=period, observations=tuple(by_key.values()), actions=tuple(outputs))


def _on_task(task: Interface, signals: list[Signal], period: float | None) -> Interface:
    """An observation that the log lacks stays at 0, so that no law reads it."""
    logged = {key_of(x.name): x for x in signals}
    if not logged.keys() & {key_of(x.name) for x in task.observations}:
        raise InputError(
            f"it has no observation of {task.task}: {', '.join(names_of(task.observations))}."
        )
    for signal in (*task.observations, *task.actions):
        if (own := logged.get(key_of(signal.name))) is None and signal in task.actions:
            raise InputError(f"it lacks the action {signal.name} of {task.task}.")
        if own is None:
            notify(f"Note: the log lacks {printable(signal.name)}, which search may add later.")
        elif own.unit and signal.unit and own.unit != signal.unit:
            raise InputError(f"it has {own.name} in {own.unit}, but {task.task} in {signal.unit}.")
    if period and task.period and abs(period / task.period - 1) > 0.05:
        raise InputError(
            f"its period is {period:g} s, but that of {task.task} is {task.period:g} s."
        )
    return task
