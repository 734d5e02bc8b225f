"""A log's clock: which column it is, its unit, the period, and where rows are missing."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.logs.header import Title

_SPELLINGS = {
    60.0: "min mins minute minutes",
    1.0: "s sec secs second seconds",
    1e-3: "ms msec msecs millis millisecond milliseconds",
    1e-6: "us \N{GREEK SMALL LETTER MU}s usec usecs micros microsecond microseconds",
    1e-9: "ns nsec nsecs nanos nanosec nanosecond nanoseconds",
}
_SECONDS = {word: size for size, words in _SPELLINGS.items() for word in words.split()}
_CLOCKS = {"t", "time", "timestamp", "stamp", "datetime", "clock", "elapsed", "uptime"}
_UNITS = (1.0, 1e-3, 1e-6, 1e-9)  # that a clock may have without saying so
_USUALLY_SECONDS = 0.1001  # a step up to this would be over 10 kHz in any smaller unit
_FASTEST = 2e-5
_SLOWEST = 4.5  # periods of the task: rows further apart may as well be fast ones in milliseconds
_NEAR = 10.5  # the largest factor between a clock's step and the task's period
_SAME = 0.05  # the relative tolerance on a period that the user gave
_WINDOW = 64  # rows
_NEIGHBOURS = 8  # rows


class Timing(NamedTuple):
    period: float
    gaps: NDArray[np.bool_]  # the rows before which the clock jumps


def is_named_as_clock(title: Title) -> bool:
    words = _split_words(title.name)
    is_unit = len(words) == 1 and words[0] in _SECONDS and words[0] not in ("s", "min")
    return is_unit or not _CLOCKS.isdisjoint(words) or title.unit.casefold() in _SECONDS


def _split_words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=time)(?=[mun]s$))", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def find_clock(
    titles: Sequence[Title], columns: Mapping[int, Floats], taken: Collection[int]
) -> int | None:
    """Return the column that is named as a clock, and rises. The plainest name goes first."""
    named = [k for k in columns if k not in taken and is_named_as_clock(titles[k])]
    words = {k: set(_split_words(titles[k].name)) - _SECONDS.keys() for k in named}
    plain = [k for k in named if words[k] <= _CLOCKS and titles[k].name != "T"]
    rising = [k for k in named if _rises(columns[k])]
    if rising:  # of whole seconds and milliseconds, the second tells more
        return min(rising, key=lambda k: (_share_of_repeats(columns[k]) > 0.5, k not in plain, k))
    for k in plain:
        if not words[k] or np.isfinite(columns[k]).sum() <= 2:
            continue
        if _rises(-columns[k]):
            raise InputError(f"{titles[k].name} runs backwards. Sort the rows by time.")
        raise InputError(
            f"{titles[k].name} does not rise from row to row. Sort the rows by time, or remove "
            "that column and give --period."
        )
    for k, title in enumerate(titles):
        if k not in columns and title.name.lower() in _CLOCKS:
            raise InputError(f"{title.name} holds neither numbers nor times such as 12:00:00.01.")
    return None


def _rises(column: Floats) -> bool:
    steps = np.diff(column[np.isfinite(column)])
    return bool(np.sum(steps > 0) > 4 * np.sum(steps < 0))


def _share_of_repeats(column: Floats) -> float:
    return float(np.mean(column[1:] == column[:-1]))


def read_timing(
    times: Floats, title: Title, unit: float | None, given: float | None, expected: float | None
) -> Timing:
    """Return the period and the gaps. `given` is the user's period, and `expected` the task's."""
    steps = np.diff(times)
    if np.sum(steps > 0) < min(8, max(len(steps) // 2, 1)):
        raise InputError(
            f"{title.name} stands still from row to row. Log it with more digits, or remove that "
            "column and give --period."
        )
    gaps = _find_gaps(times, usual := _find_usual_step(times))
    step = _fit_step(times, gaps) or usual
    unit = unit or _find_unit(times, step, given, expected)
    is_count = bool(np.all(times == np.round(times)))
    if unit is None and given and (is_count or step < _FASTEST):
        return Timing(given, np.append(False, gaps))
    if unit is None:
        raise InputError(
            f"{title.name} goes up by {step:.4g} a row, which may be seconds or another unit. "
            "Name it time_s or time_ms or time_us, or give the seconds between rows with --period."
        )
    period = step * unit
    if given and abs(period / given - 1) > _SAME:
        raise InputError(f"its rows are {period:.4g} s apart, not {given:g} s. Leave out --period.")
    return Timing(given or _round_period(period, expected), np.append(False, gaps))


def find_stated_unit(clock: Title, titles: Sequence[Title]) -> float | None:
    """Return the seconds in one unit of the clock, if the header tells."""
    words = [clock.unit.casefold(), *reversed(_split_words(clock.name))]
    if clock.unit and words[0] not in _SECONDS and words[0] not in ("utc", "ticks"):
        raise InputError(f"{clock.name} is in {clock.unit}, not in s, ms, us or ns.")
    is_px4 = {"timestamp", "timestamp_sample"} <= {title.name for title in titles}
    return next((_SECONDS[word] for word in words if word in _SECONDS), 1e-6 if is_px4 else None)


def _find_unit(times: Floats, step: float, given: float | None, near: float | None) -> float | None:
    for unit in _UNITS:
        if given and abs(step * unit / given - 1) <= _SAME:
            return unit
    is_in_days = 4e4 < times[0] < 6e4 and step < 1e-3 and not round(86400 * step, 2) % 1
    if step < _FASTEST or is_in_days:  # as a spreadsheet counts from 1900
        return None
    if step <= _USUALLY_SECONDS:
        if near is None or step < _SLOWEST * near or 1e-3 * step < _FASTEST / (1 + _SAME):
            return 1.0
        if not 1.2e9 < times[0] < 2.2e9:
            return 1e-3 if abs(1e-3 * step / near - 1) <= _SAME and not given else None
    for unit in _UNITS:
        if 1.2e9 < times[0] * unit < 2.2e9 and 1e-5 < step * unit < 100 and unit != 1:
            return unit  # since 1970
    slack = 1 + _SAME if step == 1 else _NEAR  # a step of 1 may only count the rows
    fitting = [unit for unit in _UNITS if near and 1 / slack < step * unit / near < slack]
    is_epoch = 1.2e9 < times[0] < 2.2e9 and step < 100 and np.any(times != np.round(times))
    return 1.0 if is_epoch else fitting[0] if fitting and not given else None


def _find_usual_step(times: Floats) -> float:
    """Return the step between rows, of a clock that may have few digits, jitter or gaps."""
    steps = np.diff(times)
    median = np.median(steps[steps > 0])
    single = float(steps[(steps >= 0) & (steps < 1.51 * median)].mean())
    window = min(_WINDOW, max(len(steps) // 4, 1))
    low, middle, high = np.quantile(times[window:] - times[:-window], [0.2, 0.5, 0.8])
    # A clock in whole milliseconds steps by 2 and 3 at 400 Hz, but stays within a tick of a line.
    digits = next((k for k in range(7) if np.allclose(steps, steps.round(k), 0, 1e-7)), 9)
    is_steady = high - low < 1.01 * 10.0**-digits
    comes_in_bursts = middle / window > 1.4 * single
    return float(middle / window) if middle > 0 and (is_steady or comes_in_bursts) else single


def _find_gaps(times: Floats, usual: float) -> NDArray[np.bool_]:
    """Return the steps after which the clock stays shifted. After mere jitter it comes back."""
    steps = np.diff(times)
    odd = np.flatnonzero(np.abs(steps - usual) > 0.5 * usual)
    offsets = np.pad(times - times[0] - usual * np.arange(len(times)), _NEIGHBOURS, "edge")
    windows = np.lib.stride_tricks.sliding_window_view(offsets, _NEIGHBOURS)
    before, after = (np.median(windows[odd + k], axis=1) for k in (1, _NEIGHBOURS + 1))
    # A clock that is coarser than the period shifts by a part of its tick all the time.
    tick = np.median(steps[odd][steps[odd] > 0]) if len(odd) > 0.3 * len(steps) else 0
    gaps = (steps < -usual) | (steps > 20 * max(usual, tick))
    shifts = (after - before) * np.sign(steps[odd] - usual)
    gaps[odd] |= shifts > 0.8 * max(usual, tick)
    return np.asarray(gaps)


def _fit_step(times: Floats, gaps: NDArray[np.bool_]) -> float:
    """Return the slope of the lines through all stretches, by least squares."""
    stretches = np.append(0, gaps.cumsum())
    rows, elapsed = (
        values - (np.bincount(stretches, values) / np.bincount(stretches))[stretches]
        for values in (np.arange(len(times), dtype=float), times - times[0])
    )
    return float(rows @ elapsed / max(rows @ rows, 0.5))


def _round_period(period: float, expected: float | None) -> float:
    """Return the round period or rate that was surely meant."""
    if expected and abs(period / expected - 1) < 0.005:
        return expected
    rounded = [(float(f"{period:.{k}g}"), 1 / float(f"{1 / period:.{k}g}")) for k in (1, 2, 3)]
    return next(
        (
            candidate
            for pair in rounded
            for candidate in pair
            if abs(candidate / period - 1) < 0.003
        ),
        float(f"{period:.4g}"),
    )


def counts_rows(column: Floats) -> bool:
    """Tell whether a column rises evenly, as a clock or a counter does."""
    steps = np.diff(column[np.isfinite(column)][:100_000])
    if len(steps) < _WINDOW // 4 or np.mean(steps < 0) > 0.05 or not np.any(steps > 0):
        return False
    spans = np.convolve(steps, np.ones(_NEIGHBOURS), "valid")
    usual = np.median(spans)
    return bool(usual > 0 and np.mean(np.abs(spans - usual) <= 0.06 * usual) > 0.8)
