"""Fitting a task's model to logs of the real robot."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from gpcompile.analysis.fit_page import list_warnings, render_page
from gpcompile.api.runs import check_threads
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.generated_files import append_checksum, check_replaceable, write_generated
from gpcompile.compiler.policy.conditions import as_table
from gpcompile.compiler.text import is_task_file
from gpcompile.runtime.shooting import check_engine
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.search.fitting.fitting import Identification, identify, prepare
from gpcompile.search.fitting.intervals import Fitted
from gpcompile.search.fitting.model_file import render_model
from gpcompile.search.fitting.subject import Subject, read_subject
from gpcompile.search.fitting.task_file import render_task

_FILES = ("model.xml", "task.toml", "report.html")


class Fit(Struct, frozen=True):
    improved: bool  # whether the fitted model predicts the held-out windows better, and is sound
    delay: float  # seconds from a reading until the action that follows from it applies
    before: dict[str, float]  # each observation's held-out RMS error under the user's model
    after: dict[str, float]  # the same under the fitted one
    horizon: float  # the seconds for which those predictions run open loop
    units: dict[str, str]  # of those observations
    parameters: list[Fitted]
    conditions: dict[str, Any]  # those that the fit adds to the task file
    warnings: list[str]
    engine: str
    model: str  # this and the next two are the files that were written
    task: str
    report: str


def fit(
    task: PathLike,
    logs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    mapping: PathLike | None = None,
    parameters: str | Sequence[str] = (),
    period: float | None = None,
    engine: str = "auto",
    threads: int | None = None,
) -> Fit:
    """Fit a task file's model to CSV logs, and write the model, its task and a report to `out`.

    `mapping` is a file that names the logs' columns, with their units, signs and zeros.
    `parameters` chooses what is fitted, by kind, part or name, as in "damping,pole.mass", and
    "-mass" leaves the masses as they are. `period` is the seconds between rows, for logs without a
    clock. A fit that predicts no better than the user's model is returned too, with `improved`
    false. No file that a person wrote or edited is ever replaced.
    """
    paths = [Path(log) for log in ([logs] if isinstance(logs, str | os.PathLike) else logs)]
    listed = parameters.split(",") if isinstance(parameters, str) else parameters
    names = [name.strip() for name in listed if name.strip()]
    check_engine(engine := engine.lower())
    check_threads(threads)
    if not is_task_file(str(task)):
        raise InputError(f"{task} is no task file. Write one for the model with: gpcompile init")
    if not paths:
        raise InputError("give at least one log.")
    resolved = resolve(str(task))
    outputs = [Path(out) / name for name in _FILES]
    _check_outputs(outputs, [Path(task).parent / name for name in resolved.version.files])
    subject = read_subject(resolved, Path(task), paths, Path(mapping) if mapping else None, period)
    with mujoco_warnings():
        fitted = identify(subject, *prepare(subject, names, engine, threads))
        model = render_model(subject, fitted.problem.variants, fitted.coordinates, Path(out))
    result = _summarise(subject, fitted, outputs)
    texts = [
        append_checksum(model, "<!-- gpcompile checksum: {} -->\n"),
        append_checksum(render_task(subject, fitted.conditions), "\n# gpcompile checksum: {}\n"),
        append_checksum(
            render_page(subject, fitted, result.warnings), "<!-- gpcompile checksum: {} -->\n"
        ),
    ]
    write_generated(dict(zip(outputs, texts, strict=True)))
    return result


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    if (folder := outputs[0].parent).exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a new folder.")
    for output in outputs:
        if output.exists() and any(map(output.samefile, inputs)):
            raise InputError(
                f"the fit would replace {output}, which it reads. Give --out a new folder."
            )
        check_replaceable(output)


def _summarise(subject: Subject, fitted: Identification, outputs: list[Path]) -> Fit:

    problem = fitted.problem
    signals = fitted.problem.sensors.signals
    before, after = (
        {
            signal.name: float(f"{error:.4g}")
            for signal, error in zip(signals, prediction.rms, strict=True)
        }
        for prediction in (fitted.before, fitted.after)
    )
    return Fit(
        improved=fitted.is_usable,
        delay=float(f"{problem.delay_at(fitted.coordinates):.6g}"),
        before=before,
        after=after,
        horizon=fitted.horizon,
        units={signal.name: signal.unit for signal in signals},
        parameters=fitted.parameters,
        conditions=as_table(fitted.conditions),
        warnings=list_warnings(subject, fitted),
        engine=problem.shooter.name,
        model=str(outputs[0]),
        task=str(outputs[1]),
        report=str(outputs[2]),
    )
