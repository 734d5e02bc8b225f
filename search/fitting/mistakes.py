"""Logs that no model could explain: without motion, or with a column's sign or unit wrong."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.interface import Signal, bounds_of
from gpcompile.search.fitting.descent import Descent
from gpcompile.search.fitting.problem import Problem
from gpcompile.search.fitting.sensors import Sensors
from gpcompile.search.fitting.spreads import Spreads, measure_motion
from gpcompile.search.fitting.stages import descend, try_as_it_is
from gpcompile.search.fitting.subject import Subject
from gpcompile.search.fitting.windows import Windows

_POOR = 0.12  # of a sensor's motion within a window: larger errors call for an explanation
_FAR_FETCHED = 4.0  # standard deviations of the prior
_TRIED_WINDOWS, _TRIED_SENSORS, _FITTED_GUESSES = 12, 3, 3
_MUCH_BETTER, _AS_GOOD = 0.6, 1.15  # ratios of errors
# What a column is often in instead, with its numbers for 1 of the right unit.
_OTHER_UNITS = {
    "rad": {"degrees": 180 / np.pi, "turns": 1 / (2 * np.pi)},
    "rad/s": {"deg/s": 180 / np.pi, "rpm": 30 / np.pi, "turns/s": 1 / (2 * np.pi)},
    "deg": {"radians": np.pi / 180},
    "deg/s": {"rad/s": np.pi / 180},
    "m": {"mm": 1000, "cm": 100},
    "m/s": {"mm/s": 1000, "cm/s": 100},
}
_OTHER_SCALES = (1e-3, 1e-2, 0.1, 10, 100, 1000)
_ADVICE = "Correct the log, or give the column's name, unit and sign in a file for --mapping."


class Guess(NamedTuple):
    """What may be wrong: the columns at some places of a table are those at others, scaled."""

    table: str  # "observations" or "actions"
    places: list[int]
    sources: list[int]
    factor: float
    words: str


def check_columns(subject: Subject, sensors: Sensors, spreads: Spreads) -> None:
    """Refuse what shows without a model."""
    columns = subject.columns
    names = [columns[x.name] for x in sensors.signals]
    if (spreads.signals <= 1.5 * spreads.noises).all():
        raise InputError(
            f"the logs hold no motion: {', '.join(names)} change by no more than noise. Log the "
            "robot while its motors move it, and check that these are the right columns."
        )
    for name in itertools.compress(names, spreads.signals == 0):
        raise InputError(
            f"the column {name} holds no motion, though others do. Its sensor may be dead, or it "
            "may be the wrong column."
        )
    actions = np.concatenate([x.actions for x in subject.stretches])
    for signal, values in zip(subject.task.interface.actions, actions.T, strict=True):
        low, high = bounds_of(signal)
        if np.mean(np.maximum(low - values, values - high) > high - low) > 0.2:
            raise InputError(
                f"the column {columns[signal.name]} runs from {values.min():.3g} to "
                f"{values.max():.3g}, but {signal.name} from {low:g} to {high:g}. "
                f"Its unit is probably another. {_ADVICE}"
            )


def find_unexplained(descent: Descent) -> dict[int, float]:
    """Return the share of each sensor's motion that the fit misses, where that is large."""
    problem, windows = descent.objective.problem, descent.objective.windows
    errors, noises = descent.objective.noise.deviations, problem.spreads.noises
    motion = np.sqrt(np.square(measure_motion(problem.sensors, windows)).mean(axis=0))
    shares = errors / np.maximum(motion, noises)
    poor = np.flatnonzero((shares > _POOR) & (errors > 2 * noises))
    return {int(k): float(shares[k]) for k in poor[np.argsort(-shares[poor])]}


def check_signs_and_units(descent: Descent, columns: Mapping[str, str]) -> None:
    """If the fit is poor or far-fetched, look for a change to one column that mends that."""
    problem, windows = descent.objective.problem, descent.objective.windows
    unexplained = list(find_unexplained(descent))
    is_far_fetched = np.abs(descent.estimate.coordinates).max() > _FAR_FETCHED
    if not unexplained and not is_far_fetched:
        return
    lively = np.argsort(-np.abs(np.diff(windows.actions, axis=1)).sum(axis=(1, 2)), kind="stable")
    lively = lively[: max(windows.size // 2, _TRIED_WINDOWS)]
    windows = windows.take(np.sort(lively[:: max(len(lively) // _TRIED_WINDOWS, 1)]))
    suspects = dict.fromkeys([*unexplained, *range(len(problem.sensors.places))])
    with working("Looking for a wrong sign or unit"):
        guesses = list(_list_guesses(problem, windows, list(suspects)[:_TRIED_SENSORS], columns))
        cases = [_apply(x, problem, windows) for x in guesses]
        screened = np.argsort([_score(x[0], try_as_it_is(*x)) for x in cases])[:_FITTED_GUESSES]
        errors, distance = _refit(problem, windows)
        found = [(*_refit(*cases[k]), guesses[k].words) for k in screened]
    mends = sorted(
        (theirs, words)
        for theirs, how_far, words in found
        if (theirs < _MUCH_BETTER * errors and how_far < max(distance, _FAR_FETCHED))
        or (is_far_fetched and theirs < _AS_GOOD * errors and how_far < distance / 2)
    )
    if mends:
        causes = ", or ".join(words for theirs, words in mends if theirs < _AS_GOOD * mends[0][0])
        raise InputError(f"the model cannot explain the logs unless {causes}. {_ADVICE}")


def _list_guesses(
    problem: Problem, windows: Windows, suspects: list[int], columns: Mapping[str, str]
) -> Iterator[Guess]:
    sensors = problem.sensors
    tables: dict[str, dict[int, Signal]] = {
        "observations": {sensors.places[k]: sensors.signals[k] for k in suspects},
        "actions": dict(enumerate(problem.shooter.rig.interface.actions)),
    }
    for table, signals in tables.items():
        for k, signal in signals.items():
            column = f"the column {columns[signal.name]}"
            yield Guess(table, [k], [k], -1, f"{column} has the wrong sign")
            size = np.nanmax(np.abs(getattr(windows, table)[..., k]), initial=0)
            for factor, words in _other_units(signal):
                reach = max(map(abs, bounds_of(signal)))
                if table == "observations" or reach / 100 < size / factor < 2 * reach:
                    yield Guess(table, [k], [k], 1 / factor, f"{column} {words}")
        for (j, one), (k, other) in itertools.pairwise(sorted(signals.items())):
            if one.unit == other.unit:
                words = f"the columns {columns[one.name]} and {columns[other.name]} are swapped"
                yield Guess(table, [j, k], [k, j], 1, words)


def _other_units(signal: Signal) -> list[tuple[float, str]]:
    if others := _OTHER_UNITS.get(signal.unit):
        return [(factor, f"is in {unit}, not {signal.unit}") for unit, factor in others.items()]
    unit = f" for {signal.unit}" * bool(signal.unit)
    sizes = {
        x: f"{x:g} times too large" if x > 1 else f"{1 / x:g} times too small"
        for x in _OTHER_SCALES
    }
    return [(x, f"has another unit, and is about {size}{unit}") for x, size in sizes.items()]


def _apply(guess: Guess, problem: Problem, windows: Windows) -> tuple[Problem, Windows]:
    table = getattr(windows, guess.table).copy()
    table[..., guess.places] = guess.factor * table[..., guess.sources]
    spreads = np.array(problem.spreads)
    if guess.table == "observations":
        to, of = ([problem.sensors.places.index(k) for k in x] for x in guess[1:3])
        spreads[:, to] = abs(guess.factor) * spreads[:, of]
    changed = dataclasses.replace(problem, spreads=Spreads(*spreads))
    return changed, windows._replace(**{guess.table: table})


def _refit(problem: Problem, windows: Windows) -> tuple[float, float]:
    """Return a fit's errors, and how far its farthest parameter is from the user's."""
    descent = descend(problem, windows, quickly=True)
    distance = float(np.abs(descent.estimate.coordinates).max())
    return _score(problem, descent.objective.noise.deviations), distance


def _score(problem: Problem, errors: Floats) -> float:
    """Return the geometric mean of the errors as shares of their signals, which has no unit."""
    return float(np.exp(np.log(errors / problem.spreads.signals).mean()))
