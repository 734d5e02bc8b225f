"""A robot's log: a CSV with a row for each call, and a column for each signal."""

import datetime
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpcompile.compiler import csv_files
from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.files import read_text
from gpcompile.compiler.ir.identifiers import ascii_word
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import MAX_LOG_BYTES, MAX_LOG_CELLS, MAX_LOG_COLUMNS, UNBOUNDED
from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.interface import Interface, Signal, names_of
from gpcompile.compiler.policy.validation import check_period
from gpcompile.compiler.text import printable, shortest
from gpcompile.search.distillation.least_squares import Demonstrations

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


class _Column(NamedTuple):
    name: str
    unit: str
    cells: Sequence[str]


def read_log(
    path: Path, actions: Sequence[str], period: float | None, task: Interface | None = None
) -> Log:
    """A task's signals are looked for by name. Without one, all other columns are observations."""
    check_period(period)
    text = read_text(path, MAX_LOG_BYTES)
    with located(path):
        lines, columns = _table(text, actions or (names_of(task.actions) if task else ()))
        clocks = [x for x in columns if _TIME.fullmatch(_key(x.name))]
        values = _numbers(lines, [x for x in columns if x not in clocks], clocks[:1], actions)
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
        by_key = {_key(name): x for name, x in values.items()}
        seen, sent = (
            np.column_stack([by_key.get(_key(x.name), np.zeros(len(lines))) for x in own])
            for own in (interface.observations, interface.actions)
        )
    whole = np.abs(np.hstack([seen, sent])).max(axis=1) < UNBOUNDED
    whole &= times is None or np.isfinite(times)
    firsts = jumps | ~np.append(False, whole[:-1])
    data = Demonstrations(seen[whole].astype("f"), sent[whole].astype("f"), firsts[whole], False)
    return Log(path.name, interface, data, int((~whole).sum()), int(jumps.sum()))


def _key(name: str) -> str:
    return ascii_word(name, "value").lower() if name.isascii() else name.casefold()


def _titled(cell: str) -> tuple[str, str]:
    """A name, and its unit if that follows in brackets. Only digits there are an index."""
    found = re.fullmatch(r"(.+?)\s*[(\[]\s*(?!\d+[)\]])([^()\[\]]*?)\s*[)\]]", cell)
    return (found[1], found[2]) if found else (cell, "")


def _table(text: str, actions: Sequence[str]) -> tuple[list[int], list[_Column]]:
    if not actions:
        raise InputError("say which columns are the controller's outputs, with --actions.")
    # NumPy writes its header as a comment.
    lines = io.StringIO(
        re.sub(r"(?m)^[ \t]*[#%][ \t]*(?!N/A)", "", text[:1_000_000]) + text[1_000_000:]
    )
    above, separator, header = _header(lines, actions)
    if len(header) > MAX_LOG_COLUMNS or text.count("\n") * len(header) > 2 * MAX_LOG_CELLS:
        raise _too_large()
    rows = dict(csv_files.rows_below((x.lstrip(" ") for x in lines), above, separator, len(header)))
    rows = {line: row for line, row in rows.items() if row != header}  # as logs that were joined
    if len(rows) * len(header) > MAX_LOG_CELLS:
        raise _too_large()
    titles = list(map(_titled, header))
    first = rows[min(rows)] if rows else []
    if (
        first
        and all(re.fullmatch(r"[(\[]?(\D\S*|1/\S+)?", x) and not _is_number(x) for x in first)
        and {*map(csv_files.plain, first)} - csv_files.NO_VALUE
    ):
        units = (x.strip("()[]-") for x in rows.pop(min(rows)))
        titles = [(name, own or unit) for (name, own), unit in zip(titles, units, strict=True)]
    if not rows:
        raise InputError("it has no rows below its header.")
    keys = [_key(name) for name, _ in titles if name]
    for key in (key for key in keys if keys.count(key) > 1):
        raise InputError(f"line {above} has two columns named {key}. Rename or remove one.")
    cells = zip(*rows.values(), strict=True)
    return list(rows), [
        _Column(*title, own) for title, own in zip(titles, cells, strict=True) if title[0]
    ]


def _too_large() -> InputError:
    return InputError(
        f"a log may have {MAX_LOG_COLUMNS} columns and {MAX_LOG_CELLS:,} cells at most."
    )


def _header(lines: io.StringIO, actions: Sequence[str]) -> tuple[int, str, list[str]]:
    """The last line that names the actions before the numbers begin, since a title may too."""
    wanted, found, widest = [_key(_titled(x)[0]) for x in actions], None, list[str]()
    for number, separator, cells in csv_files.possible_headers(lines, ",;\t| "):
        names = [_titled(cell)[0] for cell in cells]
        if found and found[0][0] < number and sum(map(_is_number, cells)) > len(found[0][2]) / 2:
            break
        if {*wanted} <= {*map(_key, names)} and not (found and found[0][0] == number):
            found = (number, separator, cells), lines.tell()
        if not any(map(_is_number, cells)) and separator != " ":
            widest = max(widest, names, key=len)
    if found is None:
        lacking = next(
            (x for x, key in zip(actions, wanted, strict=True) if key not in map(_key, widest)),
            actions[0],
        )
        problem = unknown("column", lacking, filter(None, widest))
        raise InputError(f"it needs a header that names each action: {problem}")
    lines.seek(found[1])
    return found[0]


def _is_number(cell: str) -> bool:
    return bool(csv_files.marks_of(csv_files.plain(cell)))


def _numbers(
    lines: list[int], columns: list[_Column], clocks: list[_Column], actions: Sequence[str]
) -> dict[str, Floats]:
    """Columns of text, and those that count the rows, are left out."""
    truths = {"true": "1", "false": "0"}
    texts = {
        x.name: [truths.get(own := csv_files.plain(cell), own) for cell in x.cells]
        for x in (*columns, *clocks)
    }
    needed = {_key(_titled(x)[0]) for x in actions}
    texts = {
        name: own
        for name, own in texts.items()
        if _key(name) in needed or any(map(csv_files.marks_of, own))
    }
    numbers = (x for own in texts.values() for x in zip(lines, own, strict=True))
    mark = csv_files.decimal_mark((x for x in numbers if x[1] not in csv_files.NO_VALUE), "value")
    values = {
        name: np.array(
            [math.nan if x in csv_files.NO_VALUE else csv_files.value_of(x, mark) for x in own]
        )
        for name, own in texts.items()
    }
    for column in columns:
        steps = np.diff(values.get(column.name, []))
        counts = _key(column.name) not in needed and (steps == 1).sum() > 0.9 * len(steps)
        if counts or column.name not in values:
            notify(f"Note: the column {printable(column.name)} is no signal, and is left out.")
            values.pop(column.name, None)
    return values


def _times(lines: list[int], clock: _Column, values: dict[str, Floats]) -> Floats:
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


def _timing(times: Floats, clock: _Column, given: float | None) -> tuple[float, np.ndarray]:
    """The period, and the rows that follow a gap."""
    steps = np.diff(times)
    if not (forward := steps[steps > 0]).size or np.mean(steps == 0) > 0.1:
        raise InputError(
            f"{clock.name} stands still from row to row. Log it with more digits, or remove that "
            "column and give --period."
        )
    usual = forward[forward < _GAP * np.median(forward)].mean()  # a clock's digits may be few
    named = _TIME.fullmatch(_key(clock.name))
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
    by_key, outputs = {_key(x.name): x for x in signals}, []
    for key in dict.fromkeys(_key(_titled(x)[0]) for x in actions):
        if key not in by_key:
            raise InputError(f"{key} is the log's clock, and cannot be an action.")
        signal = by_key.pop(key)
        own = values[signal.name][np.abs(values[signal.name]) < UNBOUNDED]
        if not own.size or not np.ptp(own):
            raise InputError(f"the action {signal.name} never changes, so there is no law to find.")
        low, high = (float(shortest(x)) for x in (own.min(), own.max()))
        outputs.append(Signal(signal.name, signal.unit, low, high))
    if not by_key:
        raise InputError("it has no column for the controller to read.")
    return Interface(period=period, observations=tuple(by_key.values()), actions=tuple(outputs))


def _on_task(task: Interface, signals: list[Signal], period: float | None) -> Interface:
    """An observation that the log lacks stays at 0, so that no law reads it."""
    logged = {_key(x.name): x for x in signals}
    if not logged.keys() & {_key(x.name) for x in task.observations}:
        raise InputError(
            f"it has no observation of {task.task}: {', '.join(names_of(task.observations))}."
        )
    for signal in (*task.observations, *task.actions):
        if (own := logged.get(_key(signal.name))) is None and signal in task.actions:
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
