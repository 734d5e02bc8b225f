"""The logged actions beside the policy's, and the period at which they were computed."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.logs.reading import Log
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.judging.evidence import round_to_digits
from gpcompile.runtime.judging.logs.faults import count_held_rows, find_faults
from gpcompile.runtime.judging.logs.replay import STRAY, Calls, Replayed, Replayer
from gpcompile.runtime.judging.verdicts import ActionMatch, Fault

_LEAST_CALLS = 20
_PIECE = 1500  # calls that share one estimate of the memory
_MOST_PIECES = 40
_DIAGNOSED = 160  # calls


class Compared(NamedTuple):
    rows: slice  # of the log
    calls: Calls
    replayed: Replayed
    from_reset: bool


class Comparison(NamedTuple):
    pieces: list[Compared]
    actions: dict[str, ActionMatch]
    matches: bool
    held: int  # the rows for which each call's actions stand
    explanations: list[tuple[Fault, ...]]


def compare_actions(log: Log, used: list[int], replayer: Replayer) -> Comparison:
    """Replay the log, and look for the cause if its actions are not the policy's."""
    whole = Calls(
        _with_holds(log, used), log.actions, log.steps[used], log.steps[-log.actions.shape[1] :]
    )
    runs = _find_runs(log, whole, replayer)
    pieces = _compare(replayer, whole, runs)
    held = 1
    holds = [count_held_rows(whole.cut(run)) for run in runs]
    longest = holds[int(np.argmax([run.stop - run.start for run in runs]))][0]
    if not _matches(pieces) and longest > 1:  # the logger is faster than the controller
        held = longest
        runs = [
            slice(run.start + first, run.stop, held)
            for run, (_, first) in zip(runs, holds, strict=True)
        ]
        pieces = _compare(replayer, whole, runs)
    explanations = []
    if matches := _matches(pieces):
        _check_telling(log, pieces)
    elif is_on_time(log.period * held, log.interface.period):
        signals = [_as_logged(log, log.interface.observations[k]) for k in used]
        actions = [_as_logged(log, action) for action in log.interface.actions]
        explanations = find_faults(replayer, *_find_worst(pieces), signals, actions)
    errors, differs = (
        np.vstack([getattr(piece.replayed, key) for piece in pieces])
        for key in ("errors", "differs")
    )
    summary = {
        signal.name: ActionMatch(
            differing=int(differs[:, k].sum()),
            rms_error=round_to_digits(np.sqrt(np.mean(errors[:, k] ** 2)), 3),
            largest_error=round_to_digits(np.abs(errors[:, k]).max(), 3),
        )
        for k, signal in enumerate(log.interface.actions)
    }
    return Comparison(pieces, summary, matches, held, explanations)


def is_on_time(period: float, wanted: float | None) -> bool:
    return not wanted or abs(period / wanted - 1) <= 0.05


def _as_logged(log: Log, signal: Signal) -> Signal:
    column = log.columns[signal.name]
    return (
        signal
        if column == signal.name
        else replace(signal, name=f"{signal.name} (column {column})")
    )


def _with_holds(log: Log, used: list[int]) -> Floats:
    """Return the used readings. The last good one replaces a missing one, as `hold` allows."""
    readings = log.observations[:, used]
    rows = np.arange(len(log.actions))
    for column, k in zip(readings.T, used, strict=True):
        if calls := log.interface.observations[k].hold:
            last = np.maximum.accumulate(np.where(np.isnan(column), 0, rows))
            column[:] = np.where(rows - last <= calls, column[last], np.nan)
    return readings


def _find_runs(log: Log, whole: Calls, replayer: Replayer) -> list[slice]:
    """Return the runs of calls that have every reading, and are long enough to tell anything."""
    good = np.asarray(np.isfinite(whole.readings).all(axis=1))
    least = 8 + 3 * replayer.cells if replayer.has_memory else 1
    runs = []
    for stretch in log.stretches:
        edges = stretch.start + np.flatnonzero(np.diff(good[stretch], prepend=False, append=False))
        runs += [
            slice(start, stop)
            for start, stop in edges.reshape(-1, 2).tolist()
            if stop - start >= least
        ]
    if (count := sum(run.stop - run.start for run in runs)) < _LEAST_CALLS:
        raise InputError(
            f"{log.path} has {count} calls that can be compared, and needs {_LEAST_CALLS}. Log "
            "every call, with all its readings, for a longer time."
        )
    if whole.readings.size and not np.ptp(whole.readings[good], axis=0).any():
        names = ", ".join(
            log.columns[observation.name]
            for observation in log.interface.observations
            if observation.name in log.columns
        )
        raise InputError(f"{log.path}: no reading ever changes ({names}). Were the sensors on?")
    return runs


def _compare(replayer: Replayer, whole: Calls, runs: list[slice]) -> list[Compared]:
    """Try each run from a reset. Of the others, take pieces, and estimate the memory of each."""
    pieces = []
    waiting = []
    for rows in runs:
        replayed = replayer.replay(calls := whole.cut(rows))
        if not replayer.cells or not replayed.differs.any():
            pieces.append(Compared(rows, calls, replayed, True))
            continue
        numbers = np.arange(rows.start, rows.stop, rows.step)
        parts = np.array_split(numbers, -(-len(numbers) // _PIECE))
        waiting += [slice(int(part[0]), int(part[-1]) + 1, rows.step) for part in parts]
    for k in np.unique(np.linspace(0, len(waiting) - 1, min(len(waiting), _MOST_PIECES)).round()):
        calls = whole.cut(rows := waiting[int(k)])
        replayed = replayer.replay(calls, replayer.estimate_memory(calls))
        pieces.append(Compared(rows, calls, replayed, False))
    return sorted(pieces, key=lambda piece: piece.rows.start)


def _matches(pieces: list[Compared]) -> bool:
    """Judge the pieces with an estimated memory apart, since they may be only a sample."""
    for from_reset in (True, False):
        differs = [
            piece.replayed.differs.any(axis=1) for piece in pieces if piece.from_reset == from_reset
        ]
        if differs and np.concatenate(differs).mean() > STRAY:
            return False
    return True


def _find_worst(pieces: list[Compared]) -> tuple[Calls, Calls]:
    """Return the calls of the piece that differs most, and a sample of those that differ."""
    piece = max(pieces, key=lambda piece: piece.replayed.differs.sum())
    moves = np.diff(piece.calls.actions, axis=0, prepend=np.nan).any(axis=1)  # not saturated
    counts = np.append(0, (piece.replayed.differs.any(axis=1) & moves).cumsum())
    width = min(_DIAGNOSED, len(counts) - 1)
    counts = counts[width:] - counts[:-width]
    first = int(np.argmax(counts >= 0.3 * counts.max()))  # at a reset, the memory is known
    around = slice(max(first - _PIECE // 2, 0), first + _PIECE)
    return piece.calls.cut(around), piece.calls.cut(slice(first, first + width))


def _check_telling(log: Log, pieces: list[Compared]) -> None:
    """Refuse a log that would have matched almost any law."""
    logged = np.vstack([piece.calls.actions for piece in pieces])
    tolerances = np.median(np.vstack([piece.replayed.tolerances for piece in pieces]), axis=0)
    sizes = np.ptp(logged, axis=0)
    names = ", ".join(log.columns[action.name] for action in log.interface.actions)
    if not sizes.any():
        raise InputError(
            f"{log.path}: {names} never changes, nor would the policy change it on these readings. "
            "Check their units, or log the robot while the controller is at work."
        )
    if np.all(tolerances >= 0.25 * sizes):
        raise InputError(
            f"{log.path}: its rounding hides the little that {names} moves. Log more digits, or "
            "more motion."
        )
