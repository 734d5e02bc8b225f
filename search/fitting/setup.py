"""From a task file and stretches of its logs to a problem that can be solved."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.angles import TURNS
from gpcompile.compiler.log import notify
from gpcompile.runtime.shooting import open_shooter
from gpcompile.runtime.shooting.rig import Rig
from gpcompile.runtime.tasks.file.loader import draft_model
from gpcompile.search.fitting.hidden import find_hidden
from gpcompile.search.fitting.parameters import (
    Parameter,
    choose_parameters,
    declared_range,
    list_parameters,
)
from gpcompile.search.fitting.problem import Problem
from gpcompile.search.fitting.sensors import Sensors, sensors_of
from gpcompile.search.fitting.spreads import Spreads
from gpcompile.search.fitting.subject import SAME_PERIOD, Subject
from gpcompile.search.fitting.variants import Entries, Variants, keep_effective

_LONGEST_DELAY = 0.1
_LONGEST_DELAY_ROWS = 5
_WARM_UP = 0.15  # seconds: a slower filter would leave too little of a window


def find_sensors(subject: Subject) -> Sensors:
    """Return the observations that will be fitted, and name the logged ones that cannot be."""
    scenario = subject.scenario
    logged = np.any(
        [~np.isnan(stretch.observations).all(axis=0) for stretch in subject.stretches], axis=0
    )
    # A filter in the task's equations is right only at the task's own period.
    warm_up = round(_WARM_UP / subject.period) if subject.period == scenario.period else 0
    sensors = sensors_of(scenario, np.flatnonzero(logged).tolist(), warm_up)
    if not sensors.places:
        raise InputError(
            "the logs have no observation that follows from the robot's motion alone. Add one to "
            'the task and to the logs, as in: angle = "pivot.qpos"'
        )
    if left_out := ", ".join(sensors.left_out):
        notify(
            f"Note: the fit does not use {left_out}. It cannot follow a slow filter, a contact's "
            "flag, or a command that the logs lack."
        )
    return sensors


def open_problem(
    subject: Subject,
    sensors: Sensors,
    spreads: Spreads,
    names: Sequence[str],
    engine: str,
    threads: int | None,
) -> tuple[Problem, list[Parameter]]:
    """Return the problem for the parameters with these `names`, and those that will be reported."""
    task, scenario, period = subject.task, subject.scenario, subject.period
    substeps = math.ceil(period / scenario.model.opt.timestep * (1 - SAME_PERIOD))
    longest = max(
        _LONGEST_DELAY,
        _LONGEST_DELAY_ROWS * period,
        2 * declared_range(task.conditions, "delay")[1],
    )
    every = list_parameters(scenario, task.conditions, sensors, spreads.signals, longest)
    spec = draft_model(subject.file)[0].spec
    spec.option.timestep = period / substeps

    def compile_typical(parameters: list[Parameter]) -> tuple[Entries, Any]:
        variants = Variants(scenario.model, parameters)
        variants.edit_spec(spec, variants.typical())
        model = spec.compile()
        return Entries(variants, model), model

    effective, moments = keep_effective(compile_typical(every)[0], sensors.readings)
    chosen = choose_parameters(every, names)
    hidden = find_hidden(scenario, sensors)
    # The imbalance of a wheel whose angle is hidden would have no known phase.
    parameters = [
        parameter
        for parameter in effective
        if parameter in chosen
        and not (parameter.kind == "com" and parameter.number in hidden.wheels)
    ]
    if not parameters:
        raise InputError("none of these parameters has any effect on the robot's motion.")
    entries, model = compile_typical(parameters)
    varied = scenario._replace(model=model, period=period, substeps=substeps)
    rig = Rig(task.interface, varied, entries.places, sensors.readings)
    shooter = open_shooter(rig, task.mujoco.obstacle if task.mujoco else "", engine, threads)
    usual = np.array(
        [parameter.before for parameter in every if parameter.kind in ("bias", "delay")]
    )
    drifts = _drifts(subject, chosen)
    problem = Problem(shooter, entries, sensors, spreads, hidden, drifts, usual, longest)
    reported = [
        parameter
        for parameter in chosen
        if parameter in (moments if parameter.kind == "inertia" else parameters)
    ]
    return problem, reported


def _drifts(subject: Subject, parameters: list[Parameter]) -> dict[int, float]:
    """Return how much each sensor's bias may differ between stretches, for those where it may.

    The task says so by drawing the bias from a range. An angle may in any case, since an encoder
    is often zeroed at power-up.
    """
    drifts = {}
    for parameter in parameters:
        if parameter.kind == "bias" and len(subject.stretches) > 1:
            low, high = declared_range(subject.task.conditions, "bias", parameter.part)
            if low < high or parameter.unit.lower() in TURNS:
                drifts[parameter.number] = parameter.spread / 2
    return drifts
