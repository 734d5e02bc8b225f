"""Logs that no model could explain: without motion, or with a column's sign or unit wrong."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import find_action_inputs
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.interface import Signal, bounds_of
from gpcompile.runtime.conditions.factors import driven_by
from gpcompile.search.fitting.descent import Descent
from gpcompile.search.fitting.problem import Problem
from gpcompile.search.fitting.sensors import Sensors
from gpcompile.search.fitting.spreads import Spreads, measure_motion, measure_white_noise
from gpcompile.search.fitting.stages import descend, try_as_it_is
from gpcompile.search.fitting.subject import Subject
from gpcompile.search.fitting.windows import Windows

_POOR = 0.12  # of a sensor's motion within a window: larger errors call for an explanation
_LOST = 0.5  # a log's errors, over its motion
_FAR_WORSE = 5  # the same errors, over those of the best explained log
FAR_FETCHED = 4.0  # standard deviations of the prior
_TRIED_WINDOWS = 12
_TRIED_SENSORS = 3
_FITTED_GUESSES = 3
_MUCH_BETTER, _AS_GOOD = 0.6, 1.15  # ratios of errors
# What a column is often in instead, with its numbers for 1 of the right unit.
_OTHER_UNITS: dict[str, dict[str, float]] = {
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
    """What may be wrong, and its cure: each of some columns becomes one times a factor."""

    words: str
    factor: float
    sensors: Mapping[int, int] = {}
    actions: Mapping[int, int] = {}
    crossed: tuple[int, int] | None = None  # a sensor and an action that have each other's column


def check_columns(subject: Subject, sensors: Sensors, spreads: Spreads) -> None:
    """Refuse what shows without a model."""
    _refuse_repeated_logs(subject)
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


def _refuse_repeated_logs(subject: Subject) -> None:
    readings = [
        np.concatenate([x.observations for x in subject.stretches if x.log == k])
        for k in range(len(subject.paths))
    ]
    for j, k in itertools.combinations(range(len(readings)), 2):
        if np.array_equal(readings[j], readings[k], equal_nan=True):
            raise InputError(
                f"{subject.paths[j]} and {subject.paths[k]} hold the same readings. Give each log "
                "once, or the fit would be judged on rows that it has seen."
            )


def find_unexplained(descent: Descent) -> dict[int, float]:
    """Return the share of each sensor's motion that the fit misses, where that is large."""
    problem, windows = descent.objective.problem, descent.objective.windows
    errors, noises = descent.objective.noise.deviations, problem.spreads.noises
    motion = np.sqrt(np.square(measure_motion(problem.sensors, windows)).mean(axis=0))
    shares = errors / np.maximum(motion, noises)
    poor = np.flatnonzero((shares > _POOR) & (errors > 2 * noises))
    return {int(k): float(shares[k]) for k in poor[np.argsort(-shares[poor])]}


def check_logs_agree(descent: Descent, subject: Subject) -> None:
    """Refuse a log that the fit has given up on, since the robust loss would hide that."""
    problem, windows = descent.objective.problem, descent.objective.windows
    logs = np.array([x.log for x in subject.stretches])[windows.stretches]
    counts = problem.find_counted(windows).sum(axis=2).clip(1)
    errors = np.sqrt(np.square(descent.estimate.errors).sum(axis=2) / counts)
    numbers = np.unique(logs)
    errors, motion = (
        np.array([np.sqrt(np.square(x[logs == k]).mean(axis=0)) for k in numbers])
        for x in (errors, measure_motion(problem.sensors, windows))
    )
    for log, sensor, best, share in find_lost_logs(errors, motion, problem.spreads.noises):
        column = subject.columns[problem.sensors.signals[sensor].name]
        raise InputError(
            f"the model that explains {subject.paths[numbers[best]]} misses "
            f"the column {column} of {subject.paths[numbers[log]]} by {share:.0%} of "
            "its motion. A sign or a unit may differ between the logs, or the robot has changed. "
            "Correct that log, or fit it apart."
        )


def find_lost_logs(
    errors: Floats, motion: Floats, noises: Floats
) -> Iterator[tuple[int, int, int, float]]:
    """Yield each lost log and sensor, the best explained log, and the share of motion missed.

    The arrays have a row for each log. A log with little motion can be missed by a large share,
    as under stiction, so its errors must also be far larger than the best explained log's.
    """
    shares = errors / np.maximum(motion, noises).clip(1e-30)
    best = shares.argmin(axis=0)
    usual = np.maximum(errors[best, np.arange(len(best))], noises)
    is_lost = (shares > _LOST) & (errors > _FAR_WORSE * usual) & (shares.min(axis=0) < _POOR)
    for log, sensor in np.argwhere(is_lost):
        yield log, sensor, best[sensor], shares[log, sensor]


def check_signs_and_units(descent: Descent, columns: Mapping[str, str]) -> None:
    """If the fit is poor or far-fetched, look for a change to the columns that mends that."""
    problem, windows = descent.objective.problem, descent.objective.windows
    unexplained = list(find_unexplained(descent))
    is_far_fetched = np.abs(descent.estimate.coordinates).max() > FAR_FETCHED
    if not unexplained and not is_far_fetched:
        return
    lively = np.argsort(-np.abs(np.diff(windows.actions, axis=1)).sum(axis=(1, 2)), kind="stable")
    lively = lively[: max(windows.size // 2, _TRIED_WINDOWS)]
    windows = windows.take(np.sort(lively[:: max(len(lively) // _TRIED_WINDOWS, 1)]))
    suspects = list(dict.fromkeys([*unexplained, *range(len(problem.sensors.places))]))
    with working("Looking for a wrong sign or unit"):
        guesses = list(_guess_single_columns(problem, windows, suspects[:_TRIED_SENSORS], columns))
        guesses += _guess_groups(problem, columns)
        cases = [_apply(x, problem, windows) for x in guesses]
        screened = np.argsort([_score(x[0], try_as_it_is(*x)) for x in cases])[:_FITTED_GUESSES]
        errors, distance = _refit(problem, windows)
        refits = [(*_refit(*cases[k]), guesses[k]) for k in screened]
    mends = [
        (new_errors, guess)
        for new_errors, how_far, guess in refits
        if (new_errors < _MUCH_BETTER * errors and how_far < max(distance, FAR_FETCHED))
        or (is_far_fetched and new_errors < _AS_GOOD * errors and how_far < distance / 2)
    ]
    if mends:
        # A mirrored robot moves in the same way, so two cures may be equal. The simpler goes first.
        best = min(new_errors for new_errors, _ in mends)
        good = [
            guess for new_errors, guess in mends if new_errors < best * max(errors / best, 2) ** 0.3
        ]
        good.sort(key=lambda guess: len(guess.sensors) + len(guess.actions))
        causes = ", or ".join(guess.words for guess in good)
        raise InputError(f"the model cannot explain the logs unless {causes}. {_ADVICE}")


def _guess_single_columns(
    problem: Problem, windows: Windows, suspects: list[int], columns: Mapping[str, str]
) -> Iterator[Guess]:
    sensors = {k: problem.sensors.signals[k] for k in sorted(suspects)}
    actions = dict(enumerate(problem.shooter.rig.interface.actions))
    for k, signal in sensors.items():
        for factor, words in _list_faults(signal):
            yield Guess(f"the column {columns[signal.name]} {words}", 1 / factor, sensors={k: k})
    for k, signal in actions.items():
        share = np.abs(windows.actions[..., k]).max() / max(map(abs, bounds_of(signal)))
        for factor, words in _list_faults(signal):
            if factor == -1 or 0.01 < share / factor < 2:
                yield Guess(
                    f"the column {columns[signal.name]} {words}", 1 / factor, actions={k: k}
                )

    def swapped(one: Signal, other: Signal) -> str:
        return f"the columns {columns[one.name]} and {columns[other.name]} are swapped"

    for j, k in itertools.combinations(sensors, 2):
        yield Guess(swapped(sensors[j], sensors[k]), 1, sensors={j: k, k: j})
    for j, k in itertools.pairwise(actions):
        yield Guess(swapped(actions[j], actions[k]), 1, actions={j: k, k: j})
    for j, k in itertools.product(sensors, actions):
        if np.ptp(windows.actions[..., k]):
            yield Guess(swapped(sensors[j], actions[k]), 1, crossed=(j, k))


def _guess_groups(problem: Problem, columns: Mapping[str, str]) -> Iterator[Guess]:
    """All angles may be in degrees, and one joint may count the other way round throughout."""
    sensors, model = problem.sensors, problem.scenario.model
    actions = problem.shooter.rig.interface.actions
    for units in (("rad", "rad/s"), ("rad",), ("m", "m/s")):
        group = {k: k for k, x in enumerate(sensors.signals) if x.unit in units}
        names = ", ".join(columns[sensors.signals[k].name] for k in group)
        unit, factor = next(iter(_OTHER_UNITS[units[0]].items()))
        if len(group) > 1:
            yield Guess(f"the columns {names} count in {unit}, not {units[0]}", 1 / factor, group)
    reads = [{sensors.inputs[k] for k in inputs} for inputs in find_action_inputs(sensors.graph)]
    motors = driven_by(model)[:, problem.scenario.motors.actuators]
    for joint in range(model.njnt):
        of_joint = {("qpos", model.jnt_qposadr[joint]), ("qvel", model.jnt_dofadr[joint])}
        group = {k: k for k, read in enumerate(reads) if read <= of_joint}
        for driving in dict.fromkeys([(), tuple(np.flatnonzero(motors[joint]).tolist())]):
            signals = [*(sensors.signals[k] for k in group), *(actions[k] for k in driving)]
            names = ", ".join(columns[x.name] for x in signals)
            if len(signals) > 1:
                words = f"the columns {names} all have the wrong sign"
                yield Guess(words, -1, group, {k: k for k in driving})


def _list_faults(signal: Signal) -> list[tuple[float, str]]:
    """Return what its column may hold for a true value of 1, and that in words."""
    return [(-1, "has the wrong sign"), *_other_units(signal)]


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
    observations, actions = windows.observations.copy(), windows.actions.copy()
    spreads, places = np.array(problem.spreads), problem.sensors.places
    for k, source in guess.sensors.items():
        observations[..., places[k]] = guess.factor * windows.observations[..., places[source]]
        spreads[:, k] = [abs(guess.factor) * x[source] for x in problem.spreads]
    for k, source in guess.actions.items():
        actions[..., k] = guess.factor * windows.actions[..., source]
    if guess.crossed:
        sensor, action = guess.crossed
        readings = windows.actions[..., action]
        actions[..., action] = np.nan_to_num(windows.observations[..., places[sensor]])
        observations[..., places[sensor]] = readings
        spreads[:, sensor] = readings.std(), measure_white_noise(list(readings))
    changed = dataclasses.replace(problem, spreads=Spreads(*spreads))
    return changed, windows._replace(observations=observations, actions=actions)


def _refit(problem: Problem, windows: Windows) -> tuple[float, float]:
    """Return a fit's errors, and how far its farthest parameter is from the user's."""
    descent = descend(problem, windows, quickly=True)
    distance = float(np.abs(descent.estimate.coordinates).max())
    return _score(problem, descent.objective.noise.deviations), distance


def _score(problem: Problem, errors: Floats) -> float:
    """Return the geometric mean of the errors as shares of their signals, which has no unit."""
    return float(np.exp(np.log(errors / problem.spreads.signals).mean()))
