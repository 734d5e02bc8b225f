"""What is fitted: a task file, and the logs of its robot."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.logs.reading import read_log
from gpcompile.runtime.tasks.file.scenario import Scenario
from gpcompile.runtime.tasks.file.schema import TaskFile
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.fitting.parameters import declared_range
from gpcompile.search.fitting.sensors import needed_observations
from gpcompile.search.fitting.spreads import drop_spikes
from gpcompile.search.fitting.windows import Stretch

SAME_PERIOD = 0.003  # the relative difference up to which two clocks count as one


class Subject(NamedTuple):
    task: Task
    file: TaskFile
    scenario: Scenario
    paths: list[Path]  # of the logs
    stretches: list[Stretch]
    period: float  # between their rows
    columns: dict[str, str]  # the logs' name for each signal that they have


def read_subject(
    task: Task, path: Path, paths: Sequence[Path], mapping: Path | None, period: float | None
) -> Subject:
    """Read the logs at `paths` for the task whose file is at `path`."""
    scenario = task.scenario
    assert scenario is not None
    needed = needed_observations(scenario)
    logs = [
        read_log(log_path, task.interface, mapping=mapping, needed=needed, period=period)
        for log_path in paths
    ]
    period = float(np.median([log.period for log in logs]))
    for log, log_path in zip(logs, paths, strict=True):
        if not math.isclose(log.period, period, rel_tol=3 * SAME_PERIOD):
            raise InputError(
                f"{log_path} has a row every {log.period:.4g} s, and another log has not. Fit logs "
                "of one rate together."
            )
    stretches = [
        Stretch(k, rows.start, _keep_readings(task, log.observations[rows]), log.actions[rows])
        for k, log in enumerate(logs)
        for rows in log.stretches
    ]
    if math.isclose(period, scenario.period, rel_tol=SAME_PERIOD):
        period = scenario.period
    columns = {name: column for log in logs for name, column in log.columns.items()}
    return Subject(task, TaskFile(path), scenario, list(paths), stretches, period, columns)


def _keep_readings(task: Task, observations: Floats) -> Floats:
    """Return a stretch's readings without spikes, and without a slow sensor's repetitions."""
    columns = []
    for signal, column in zip(task.interface.observations, observations.T, strict=True):
        if declared_range(task.conditions, "every", signal.name)[1] > 0:
            column = np.where(np.diff(column, prepend=np.nan) == 0, np.nan, column)
        columns.append(drop_spikes(column))
    return np.column_stack(columns)
