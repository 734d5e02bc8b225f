"""One fit, from a task file and its logs to parameters, conditions and held-out predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.special

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.conditions import Condition
from gpcompile.search.fitting.conditions import derive_conditions
from gpcompile.search.fitting.descent import Descent
from gpcompile.search.fitting.intervals import Fitted, Uncertainty, describe, measure_uncertainty
from gpcompile.search.fitting.mistakes import (
    check_columns,
    check_logs_agree,
    check_signs_and_units,
    find_unexplained,
)
from gpcompile.search.fitting.parameters import Parameter
from gpcompile.search.fitting.problem import Problem
from gpcompile.search.fitting.setup import find_sensors, open_problem
from gpcompile.search.fitting.spreads import measure_spreads
from gpcompile.search.fitting.stages import Prediction, choose_windows, descend, predict
from gpcompile.search.fitting.subject import Subject
from gpcompile.search.fitting.windows import Windows, find_held_out

# Ratios of the held-out errors, as a geometric mean over the sensors. The second needs no test.
_BETTER = 0.97
_FAR_BETTER = 0.7


class Identification(NamedTuple):
    problem: Problem
    coordinates: Floats
    parameters: list[Fitted]
    conditions: list[Condition]
    held_out: Windows
    before: Prediction
    after: Prediction
    fitted_windows: int
    unexplained: dict[int, float]  # by sensor, the share of its motion, where that is large

    @property
    def horizon(self) -> float:
        """Return the seconds for which a prediction runs open loop."""
        rows = self.held_out.rows - self.after.first_row
        return round(rows * self.problem.scenario.period, 6)

    @property
    def is_better(self) -> bool:
        """Tell whether the held-out errors have fallen, and by more than chance."""
        least = 1e-3 * self.problem.spreads.signals  # what rounding in a log may leave
        ratios = np.log(self.after.rms.clip(least) / self.before.rms.clip(least))
        by_window = self.after.rms_by_window.clip(least) / self.before.rms_by_window.clip(least)
        changes = np.log(by_window).mean(axis=1)
        standard_error = changes.std(ddof=1) / np.sqrt(len(changes))
        chance = scipy.special.stdtrit(len(changes) - 1, 0.975) * standard_error
        bar = _BETTER if changes.mean() < -chance else _FAR_BETTER
        return bool(ratios.mean() < np.log(bar))

    @property
    def misses_the_motion(self) -> bool:
        """Tell whether a constant would follow half of the sensors better than the model does."""
        missed = sum(share > 1 for share in self.unexplained.values())
        return 2 * missed >= len(self.problem.sensors.signals)

    @property
    def lacks_a_delay(self) -> bool:
        """Tell whether the delay ran into the end of its range, and the rest makes up for it."""
        return bool(self.problem.delay_at(self.coordinates) > 0.99 * self.problem.longest_delay)

    @property
    def is_usable(self) -> bool:
        return self.is_better and not (self.misses_the_motion or self.lacks_a_delay)


def prepare(
    subject: Subject,
    names: Sequence[str] = (),
    engine: str = "auto",
    threads: int | None = None,
) -> tuple[Problem, list[Parameter]]:
    """Check the logs and compile the model. Also return the parameters to report."""
    sensors = find_sensors(subject)
    spreads = measure_spreads(subject.stretches, sensors)
    check_columns(subject, sensors, spreads)
    return open_problem(subject, sensors, spreads, names, engine, threads)


def identify(subject: Subject, problem: Problem, reported: list[Parameter]) -> Identification:
    """Fit on four windows of every five, and predict the others with both models."""
    windows = choose_windows(problem, subject.stretches)
    is_held_out = find_held_out(windows)
    held_out = windows.take(is_held_out)
    descent = descend(problem, windows.take(~is_held_out))
    check_logs_agree(descent, subject)
    check_signs_and_units(descent, subject.columns)
    uncertainty = measure_uncertainty(descent)
    coordinates = _keep_zeros(descent, uncertainty)
    descent.estimate = descent.estimate._replace(coordinates=coordinates)
    parameters = [
        describe(parameter, problem.variants, coordinates, uncertainty) for parameter in reported
    ]
    timestep = subject.scenario.model.opt.timestep
    offsets = np.zeros((len(subject.stretches), len(problem.drifts)))
    fitted = descent.objective.windows
    offsets[fitted.stretches] = descent.estimate.states[:, problem.physical :]
    offsets = offsets[held_out.stretches]
    return Identification(
        problem=problem,
        coordinates=coordinates,
        parameters=parameters,
        conditions=derive_conditions(descent, uncertainty, subject.task.conditions, timestep),
        held_out=held_out,
        before=predict(problem, held_out, 0 * coordinates, 0 * offsets),
        after=predict(problem, held_out, coordinates, offsets),
        fitted_windows=fitted.size,
        unexplained=find_unexplained(descent),
    )


def _keep_zeros(descent: Descent, uncertainty: Uncertainty) -> Floats:
    """Return the coordinates without a trace of friction or the like where the user had none."""
    coordinates = descent.estimate.coordinates
    had_none = descent.variants.low == 0
    return np.where(had_none & (coordinates < 2 * uncertainty.leeways), 0, coordinates)
