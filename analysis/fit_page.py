"""The report of a fit: its warnings, its predictions beside the logs, and its parameters."""

from typing import Any

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.conditions import describe_conditions
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import printable, task_label
from gpcompile.search.fitting.fitting import Identification
from gpcompile.search.fitting.mistakes import FAR_FETCHED
from gpcompile.search.fitting.spreads import measure_motion
from gpcompile.search.fitting.subject import Subject

_SHOWN_WINDOWS = 3
_MOST_POINTS = 250  # of a line
_WIDTH = 300
_HEIGHT = 110
_BADLY = 0.3  # of a sensor's motion: larger errors get a warning


def list_warnings(subject: Subject, fit: Identification) -> list[str]:
    warnings = []
    if not fit.is_better:
        warnings.append(
            "the fit predicts the held-out windows no better than your model. Either your model is "
            "right already, or it lacks something that no parameter can make up for."
        )
    if fit.misses_the_motion:
        warnings.append("the fitted model does not move as the logs do, so do not use it.")
    if fit.lacks_a_delay:
        warnings.append(
            f"the delay came out as the longest that was tried, {fit.problem.longest_delay:.3g} "
            "s, so do not use this fit. If the robot is that slow, give the task a longer delay. "
            "Otherwise add steps to the actions, since feedback alone can hide the delay."
        )
    elif any(
        parameter.name == "delay" and not parameter.identified for parameter in fit.parameters
    ):
        warnings.append(
            "the logs do not determine the delay on its own. Add sharp steps to the actions, or "
            "widen the delay in task.toml to its interval."
        )
    for sensor, share in fit.unexplained.items():
        if share > _BADLY:
            column = printable(subject.columns[fit.problem.sensors.signals[sensor].name])
            warnings.append(
                f"the fitted model misses the column {column} by {share:.0%} of its motion. Check "
                "its sign and unit, and whether the model lacks a part, a spring or a limit."
            )
    parameters = zip(fit.problem.variants.parameters, fit.coordinates, strict=True)
    if far := ", ".join(
        printable(parameter.name)
        for parameter, coordinate in parameters
        if abs(coordinate) > FAR_FETCHED
    ):
        warnings.append(
            f"these moved implausibly far from your values: {far}. Check their units in the model. "
            "They may also stand in for something that the model lacks."
        )
    actions = np.concatenate([stretch.actions for stretch in subject.stretches])
    for signal, travel in zip(subject.task.interface.actions, np.ptp(actions, axis=0), strict=True):
        if not travel:
            warnings.append(
                f"the column {printable(subject.columns[signal.name])} never changes, so the logs "
                "show little of that motor, and nothing of its delay."
            )
    return warnings


def render_page(subject: Subject, fit: Identification, warnings: list[str]) -> str:
    problem, windows = fit.problem, fit.held_out
    shown = _choose_windows(fit)
    sensors = [
        {
            "signal": signal,
            "before": fit.before.rms[k],
            "after": fit.after.rms[k],
            "plots": [_plot(subject, fit, window, k) for window in shown],
        }
        for k, signal in enumerate(problem.sensors.signals)
    ]
    return fill(
        "pages/fit.html.jinja",
        title=f"Fit of {task_label(subject.task.name)}",
        logs=[path.name for path in subject.paths],
        period=problem.scenario.period,
        seconds=windows.rows * problem.scenario.period,
        found=fit,
        delay=float(problem.delay_at(fit.coordinates)),
        warnings=warnings,
        sensors=sensors,
        left_open=[parameter.name for parameter in fit.parameters if not parameter.identified],
        conditions=[describe_conditions([condition]) for condition in fit.conditions],
        size=(_WIDTH, _HEIGHT),
        given=_WIDTH * fit.after.first_row / windows.rows,
    )


def _choose_windows(fit: Identification) -> list[int]:
    """Return the best, the median and the worst of the held-out windows with more motion."""
    problem = fit.problem
    motion = (measure_motion(problem.sensors, fit.held_out) / problem.spreads.signals).sum(axis=1)
    lively = np.argsort(-motion)[: max(len(motion) // 2, _SHOWN_WINDOWS)]
    errors = np.nansum(np.square(fit.after.errors[lively] / fit.after.rms[:, None]), (1, 2))
    places = np.unique(np.linspace(0, len(lively) - 1, _SHOWN_WINDOWS).round().astype(int))
    return [int(k) for k in lively[np.argsort(errors)[places]]]


def _plot(subject: Subject, fit: Identification, window: int, sensor: int) -> dict[str, Any]:
    windows = fit.held_out
    period = fit.problem.scenario.period
    logged = windows.targets[window, :, fit.problem.sensors.places[sensor]].astype(float)
    lines = {
        "logged": logged,
        "before": logged + fit.before.errors[window, sensor],
        "after": logged + fit.after.errors[window, sensor],
    }
    present = np.nan_to_num(logged[~np.isnan(logged)] if np.isfinite(logged).any() else logged)
    # A line that strays far leaves the plot, so that the log stays readable.
    room = max(np.ptp(present), 3 * fit.after.rms[sensor], 1e-9) / 2
    values = np.concatenate([present, *lines.values()])
    low = max(np.nanmin(values), present.min() - room) - room / 10
    high = min(np.nanmax(values), present.max() + room) + room / 10
    stretch = subject.stretches[windows.stretches[window]]
    start = (stretch.first_row + windows.starts[window]) * subject.period
    return {
        "lines": {name: _points(line, low, high) for name, line in lines.items()},
        "low": low,
        "high": high,
        "log": subject.paths[stretch.log].name,
        "times": (start, start + windows.rows * period),
    }


def _points(values: Floats, low: float, high: float) -> str:
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[:: -(-len(values) // _MOST_POINTS)]
    heights = (_HEIGHT * (high - values[rows]) / (high - low)).clip(-_HEIGHT, 2 * _HEIGHT)
    places = _WIDTH * (rows + 1) / len(values)
    return " ".join(f"{place:.1f},{y:.1f}" for place, y in zip(places, heights, strict=True))
