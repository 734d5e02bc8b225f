"""A log as a task's or a policy's signals, in their units, for `fit`, `check` and `distill`."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.ports import Port, column_names, own_ports, read_mapping
from gpcompile.compiler.codegen.units import factor_between, offset_between
from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.ir.angles import TURNS, turn_in
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import UNBOUNDED
from gpcompile.compiler.log import notify, working
from gpcompile.compiler.logs import cleaning, clock
from gpcompile.compiler.logs.header import Title, find_column, key_of, missing_column_error
from gpcompile.compiler.logs.rounding import find_steps
from gpcompile.compiler.logs.table import Table, read_table
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.validation import check_period
from gpcompile.compiler.text import printable, shortest

_EPISODES = ("episode", "trial", "run")  # columns whose value changes where another one begins


class Log(NamedTuple):
    """Row t has the readings of call t, and the actions that were computed from them."""

    path: Path
    interface: Interface
    period: float  # seconds between rows; 0 if neither the log, the user nor a task tells
    observations: Floats  # [row, observation]. NaN is a missing reading, a glitch or no column
    actions: Floats  # [row, action], not clipped. A row that lacks one is left out
    stretches: list[slice]  # of evenly spaced rows; a gap or a new episode begins another
    columns: dict[str, str]  # the log's own name for each signal that it has
    dropped: int = 0  # rows that lacked an action or a time
    gaps: int = 0  # in time
    has_period: bool = True  # of its own, from its clock or from the user
    steps: Floats = np.zeros(0)  # how coarsely each observation, then each action, was written


class _Rows(NamedTuple):
    columns: dict[int, Floats]  # by their place in the table
    period: float
    stretches: list[slice]
    dropped: int
    gaps: int
    has_period: bool

    def as_log(
        self, path: Path, interface: Interface, values: Floats, columns: dict[str, str]
    ) -> Log:
        """Return the log of these values, which are the observations and then the actions."""
        observations, actions = np.hsplit(values, [len(interface.observations)])
        return Log(
            path=path,
            interface=interface,
            period=self.period,
            observations=observations,
            actions=actions,
            stretches=self.stretches,
            columns=columns,
            dropped=self.dropped,
            gaps=self.gaps,
            has_period=self.has_period,
        )


def read_log(
    path: Path,
    interface: Interface,
    *,
    mapping: Path | None = None,
    needed: Collection[int] = (),
    period: float | None = None,
    unwrap: bool = True,
) -> Log:
    """Read an interface's signals, and print the period that was taken.

    Every action and the `needed` observations must be there. Without `unwrap`, angles stay as the
    controller read them.
    """
    check_period(period)
    ports = own_ports(interface)
    if mapping:
        mapped = read_mapping(mapping, interface, needed)
        others = {port.place: port for port in (*ports.observations, *mapped.observations)}
        ports = mapped._replace(observations=list(others.values()))
    reading_names, action_names = column_names(ports)

    def choose(titles: list[Title]) -> set[int]:
        for k in needed:
            if find_column(titles, reading_names[k]) is None:
                raise missing_column_error(reading_names[k], titles)
        named = (find_column(titles, name) for name in (*reading_names, *action_names, *_EPISODES))
        clocks = (k for k, title in enumerate(titles) if clock.is_named_as_clock(title))
        return {k for k in (*named, *clocks) if k is not None}

    with located(path), working(f"Reading {printable(path.name)}"):
        table = read_table(path, action_names, choose)
        sent = [_find_numbers(table, name) for name in action_names]
        candidates = {
            k: _find_numbers(table, name) if k in needed else find_column(table.titles, name)
            for k, name in enumerate(reading_names)
        }
        read = {
            k: place
            for k, place in candidates.items()
            if place is not None and place in table.columns
        }
        taken = [*read.values(), *sent]
        if shared := [table.titles[place].name for place in taken if taken.count(place) > 1]:
            raise InputError(f"the column {shared[0]} fits two signals. Give each its exact name.")
        rows = _find_rows(path, table, list(read.values()), sent, period, interface.period)
        count = len(reading_names)
        every_port = [*ports.observations, *ports.actions]
        places = read | dict(enumerate(sent, count))
        values = np.full((rows.stretches[-1].stop, len(every_port)), np.nan, order="F")
        steps = np.zeros(len(every_port))
        steps[list(places)] = find_steps([rows.columns[place] for place in places.values()])
        for k, place in places.items():
            port = every_port[k]
            factor, offset = _find_conversion(table.titles[place], port)
            gain = port.gain if k < count else 1 / port.gain
            values[:, k] = gain * ((rows.columns.pop(place) - offset) / factor - port.zero)
            steps[k] *= abs(gain / factor)
            if unwrap and k < count and ports.wraps.get(k) is not False:
                signal = interface.observations[k]
                values[:, k] = _follow_angle(values[:, k], signal, rows.stretches, k in ports.wraps)
    signals = (*interface.observations, *interface.actions)
    columns = {signals[k].name: table.titles[place].name for k, place in places.items()}
    return rows.as_log(path, interface, values, columns)._replace(steps=steps)


def read_columns(
    path: Path, actions: Sequence[str], observations: Sequence[str], period: float | None
) -> Log:
    """Read a log that belongs to no task, and make up its interface from its header.

    Unless `observations` names them, they are all the other columns of numbers but for clocks.
    """
    check_period(period)
    if not actions:
        raise InputError(f"{path}: say which columns are the controller's outputs, with --actions.")

    def choose(titles: list[Title]) -> list[int]:
        named = [find_column(titles, name) for name in (*observations, *actions, *_EPISODES)]
        is_kept = [not observations or clock.is_named_as_clock(title) for title in titles]
        return [k for k, title in enumerate(titles) if title.text and (is_kept[k] or k in named)]

    with located(path), working(f"Reading {printable(path.name)}"):
        table = read_table(path, actions, choose)
        sent = list(dict.fromkeys(_find_numbers(table, action) for action in actions))
        read = list(
            dict.fromkeys(_find_numbers(table, observation) for observation in observations)
        )
        if both := [table.titles[k].name for k in sent if k in read]:
            raise InputError(f"{both[0]} cannot be both an observation and an action.")
        clock_column = clock.find_clock(table.titles, table.columns, read)
        for k in sent:
            if k == clock_column and clock.counts_rows(table.columns[k]):
                name = table.titles[k].name
                raise InputError(f"{name} is the log's clock, and cannot be an action.")
        read = read or _find_signals(table, [*sent, clock_column])
        names = [key_of(table.titles[k].name) for k in (*read, *sent)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"it has two columns named {repeated[0]}. Rename or remove one.")
        rows = _find_rows(path, table, read, sent, period, None)
        interface = Interface(
            period=rows.period or None,
            observations=tuple(_describe_reading(table.titles[k], rows, k) for k in read),
            actions=tuple(_describe_action(table.titles[k], rows.columns[k]) for k in sent),
        )
    columns = {table.titles[k].name: table.titles[k].name for k in (*read, *sent)}
    return rows.as_log(path, interface, _stack(rows.columns, [*read, *sent]), columns)


def _stack(columns: dict[int, Floats], places: Sequence[int]) -> Floats:
    """Move columns into one array, so that a long log is not in memory twice."""
    stacked = np.empty((len(columns[places[0]]), len(places)), order="F")
    for k, place in enumerate(places):
        stacked[:, k] = columns.pop(place)
    return stacked


def _find_numbers(table: Table, name: str) -> int:
    if (place := find_column(table.titles, name)) is None:
        raise unknown("column", name, [title.name for title in table.titles if title.name])
    if place not in table.columns or not np.isfinite(table.columns[place]).any():
        raise InputError(f"the column {table.titles[place].name} holds no numbers.")
    return place


def _find_signals(table: Table, taken: Collection[int | None]) -> list[int]:
    """Return the columns that a controller may have read."""
    signals = []
    for k, title in enumerate(table.titles):
        if k in taken or not title.text or key_of(title.name) in _EPISODES:
            continue
        values = table.columns.get(k)
        if values is None or not np.isfinite(values).any() or clock.counts_rows(values):
            notify(f"Note: the column {printable(title.name)} is no signal, and is left out.")
        else:
            signals.append(k)
    if not signals:
        raise InputError("it has no column for the controller to read.")
    return signals


def _find_rows(
    path: Path,
    table: Table,
    read: Sequence[int],
    sent: Sequence[int],
    given: float | None,
    expected: float | None,
) -> _Rows:
    """Return a row for each call, without glitches, and tell the user what was taken."""
    signals = [*read, *sent]
    titles = table.titles
    remarks = list(table.remarks)
    clock_column = clock.find_clock(titles, table.columns, signals)
    episodes = [
        k for k in table.columns if key_of(titles[k].name) in _EPISODES and k not in signals
    ]
    calls = cleaning.find_calls(table.columns, sent)
    breaks = table.breaks
    if calls is not None:
        breaks = np.diff(np.cumsum(breaks)[calls], prepend=0) > 0
        remarks.append(f"each row with {titles[sent[0]].name} is a call, on the latest readings.")
    columns = {
        k: cleaning.sample_column(table.columns.pop(k), calls, k in sent)
        for k in dict.fromkeys(
            [*signals, *episodes, *([] if clock_column is None else [clock_column])]
        )
    }
    table.columns.clear()
    is_complete = np.all([np.abs(columns[k]) < UNBOUNDED for k in sent], axis=0)
    period = given or expected or 0.0
    gaps = 0
    source = "as given" if given else "the task's, since the log has no clock"
    if clock_column is not None:
        is_complete &= (timed := np.isfinite(columns[clock_column]))
        unit = clock.find_stated_unit(titles[clock_column], titles)
        period, jumps = clock.read_timing(
            columns[clock_column][timed], titles[clock_column], unit, given, expected
        )
        breaks = np.zeros(len(is_complete), bool)  # the clock knows better whether a row was lost
        breaks[timed] = jumps
        gaps = int(jumps.sum())
        source = f"by the column {titles[clock_column].name}"
    for k in episodes:
        breaks = breaks | (np.diff(columns[k], prepend=columns[k][0]) != 0)
    if not is_complete.any():
        raise InputError("it has no row with a time and a value for every action.")
    if dropped := int(np.sum(~is_complete)):
        remarks.append(f"rows without an action or a time that were left out: {dropped:,}.")
    stretches = _split((breaks | ~np.append(False, is_complete[:-1]))[is_complete])
    for k in dict.fromkeys(signals):
        columns[k] = columns[k][is_complete]
        if k not in sent:
            remarks += _blank_glitches(columns[k], titles[k].name)
    every = f", one every {period:.6g} s ({source})" if period else ""
    parts = f", in {len(stretches):,} stretches" if len(stretches) > 1 else ""
    notify(printable(f"{path.name}: {stretches[-1].stop:,} rows{every}{parts}."))
    for remark in remarks:
        notify(printable(f"Note: {remark}"))
    return _Rows(columns, period, stretches, dropped, gaps, bool(given) or clock_column is not None)


def _split(firsts: NDArray[np.bool_]) -> list[slice]:
    starts = np.flatnonzero(firsts).tolist()
    return [
        slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(firsts)], strict=True)
    ]


def _blank_glitches(column: Floats, name: str) -> list[str]:
    """Put NaN in place of each reading that is no number or a glitch, and return a remark."""
    column[~(np.abs(column) < UNBOUNDED)] = np.nan
    if not (glitches := cleaning.find_glitches(column)).any():
        return []
    remark = f"glitches of {name}, such as {column[glitches][0]:g}, that count as missing"
    column[glitches] = np.nan
    return [f"{remark}: {glitches.sum():,}."]


def _find_conversion(title: Title, port: Port) -> tuple[float, float]:
    """Return the factor and the offset from the mapping's or the task's unit to the header's."""
    if not (title.unit and port.unit) or title.text == port.name:
        return 1.0, 0.0
    wanted = Signal(port.name, port.unit)
    try:
        return factor_between(wanted, title.unit), offset_between(wanted, title.unit)
    except InputError:
        if abs(port.gain) != 1:  # the mapping has a scale for it
            return 1.0, 0.0
        raise InputError(
            f"it has {title.name} in {title.unit}, which cannot become {port.unit}. "
            "If it is the right column, give its scale in a --mapping file."
        ) from None


def _follow_angle(values: Floats, signal: Signal, stretches: list[slice], wraps: bool) -> Floats:
    """Return an angle as the task has it: within one turn if it wraps there, or else unbroken."""
    if not (signal.wraps or signal.unit.lower() in TURNS):
        return values
    turn = turn_in(signal.unit)
    centre = 0.0
    if signal.low is not None and signal.high is not None:
        centre = (signal.low + signal.high) / 2
    if signal.wraps:
        inside = np.abs(values - centre) <= 0.5001 * turn
        return np.where(inside, values, (values - centre + turn / 2) % turn + centre - turn / 2)
    if wraps or cleaning.find_turn(values, stretches, [turn]):
        return cleaning.unwrap_angle(values, stretches, turn, centre)
    return values


def _describe_reading(title: Title, rows: _Rows, place: int) -> Signal:
    """Return a signal that wraps if its column jumps by whole turns."""
    values = rows.columns[place]
    unit = title.unit
    if unit.lower() in TURNS:
        turn = cleaning.find_turn(values, rows.stretches, [turn_in(unit)])
    else:
        turn = None if unit else cleaning.find_turn(values, rows.stretches)
    if turn is None:
        return Signal(title.name, unit)
    notify(f"Note: {printable(title.name)} jumps by {turn:g}, so it is an angle that wraps.")
    return Signal(title.name, unit or ("deg" if turn == 360 else "rad"), wraps=True)


def _describe_action(title: Title, values: Floats) -> Signal:
    """Return an action whose bounds are the least and the most that the log shows."""
    if not np.ptp(values):
        raise InputError(
            f"the action {title.name} never changes. Was the controller running, and is this "
            "its output's column?"
        )
    low, high = (float(shortest(end)) for end in (values.min(), values.max()))
    return Signal(title.name, title.unit, low, high)
