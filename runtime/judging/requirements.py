"""Requirements, judged on episodes and on logs.

Arrays are shaped as the episodes are, with a last axis for `task.requirements`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.requirements import Compliance, Requirement
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.tasks.task import Task

Played = Rollouts | NDArray[np.void] | np.void  # or just their metrics
_FURTHEST = 1e6  # of a margin; a NaN misses by this much
_NEAREST = 1e-9


def failed(played: Played) -> NDArray[np.bool_]:
    """Return whether each episode diverged, or was ended short of a goal."""
    metrics = _metrics(played)
    fell = (metrics["ended"] > 0) & (metrics["succeeded"] == 0)
    return np.asarray(fell | (metrics["diverged"] > 0))


def limits(task: Task, played: Played) -> Floats:
    return _field(task, played, "limit")


def measured(task: Task, played: Played) -> Floats:
    """Return each left side. It is NaN for a summary of an episode that failed or is too short."""
    unknown = np.isnan(_field(task, played, "margin")) | _cut_short(task, played)
    unknown |= np.asarray(_metrics(played)["diverged"] > 0)[..., None]
    return np.where(unknown, np.nan, _field(task, played, "measured"))


def met(task: Task, played: Played) -> NDArray[np.bool_]:
    values = measured(task, played)
    bounds = limits(task, played)
    holds = np.zeros(values.shape, bool)
    for k, requirement in enumerate(task.requirements):
        holds[..., k] = requirement.holds(values[..., k], bounds[..., k])
    return holds


def passes(task: Task, played: Played) -> NDArray[np.bool_]:
    """Return whether each episode meets every requirement and does not fail."""
    return np.asarray(met(task, played).all(axis=-1) & ~failed(played))


def margins(task: Task, played: Played) -> Floats:
    """Return the room that is left as a share of each limit, above 0 exactly where it is met.

    An episode that fails misses its summaries, and by more the earlier it fails.
    """
    room = np.nan_to_num(_field(task, played, "margin"), nan=-_FURTHEST)
    unplayed = 1 - np.asarray(_metrics(played)["length"])[..., None] / task.episode_steps
    miss = np.minimum(room, -_NEAREST) - _cut_short(task, played) * np.maximum(unplayed, 0)
    graded = np.where(met(task, played), np.maximum(room, _NEAREST), miss)
    return graded.clip(-_FURTHEST, _FURTHEST)


def compliance_of(task: Task, played: Played) -> tuple[Compliance, ...]:
    """Sum up the episodes of one policy."""
    columns = (
        np.moveaxis(judge(task, played), -1, 0) for judge in (measured, limits, met, margins)
    )
    return tuple(
        _compliance(requirement, task.pass_rate, *map(np.ravel, arrays))
        for requirement, *arrays in zip(task.requirements, *columns, strict=True)
    )


def loop_compliance(requirement: Requirement, value: float | None) -> Compliance:
    """Judge a margin of the loop. It is None or NaN if the loop has none to measure."""
    value = math.nan if value is None else value
    holds = bool(requirement.holds(value))
    return Compliance(
        name=requirement.name,
        text=requirement.text,
        limit=requirement.limit,
        median=_round_finite(value),
        worst=_round_finite(value),
        pass_rate=float(holds),
        passed=holds,
        unmeasured=int(math.isnan(value)),
    )


def failures_of(task: Task, played: Played) -> dict[str, int]:
    """Count the episodes that each entry of `fails` ended. Two may end the same one."""
    metrics = _metrics(played)
    return {
        text: int(((metrics["failures"][..., k] > 0) & (metrics["ended"] > 0)).sum())
        for k, text in enumerate(task.fails)
    }


class Judged(NamedTuple):
    value: float
    limit: float
    met: bool


def judge_log(
    task: Task, observations: Any, actions: Any, resumed: bool = False
) -> dict[str, Judged]:
    """Judge the rows of a log as one episode, for each requirement that its columns can show.

    A row holds a call's readings and its actions. A column of NaN was not logged. A log that is
    `resumed` begins within an episode.
    """
    if not task.requirements or task.mujoco is None:
        return {}
    from gpcompile.runtime.tasks.file.logged import measure_log  # which loads MuJoCo

    values = measure_log(task.mujoco.stepper(True).scenario, observations, actions, resumed)
    return {
        requirement.name: Judged(*values[k], bool(requirement.holds(*values[k])))
        for k, requirement in enumerate(task.requirements)
        if k in values
    }


def _metrics(played: Played) -> Any:
    return played.metrics if isinstance(played, Rollouts) else played


def _field(task: Task, played: Played, name: str) -> Floats:
    metrics = _metrics(played)
    return np.asarray(metrics[name]) if task.requirements else np.zeros((*metrics.shape, 0))


def _cut_short(task: Task, played: Played) -> NDArray[np.bool_]:
    is_summary = np.array(
        [requirement.measure == "summary" for requirement in task.requirements], bool
    )
    seconds = task.episode_steps * (task.interface.period or 0)  # which a command may have changed
    is_too_short = np.array(
        [not requirement.is_shown_by(seconds) for requirement in task.requirements], bool
    )
    return np.asarray((failed(played)[..., None] & is_summary) | is_too_short)


def _compliance(
    requirement: Requirement, wanted: float, values: Any, bounds: Any, holds: Any, room: Any
) -> Compliance:
    known = np.flatnonzero(~np.isnan(values))
    # A graded margin need not be in the order of the values, so it decides only between limits.
    order = room if requirement.limit is None else -requirement.sign * values
    worst = known[order[known].argmin()] if len(known) else 0
    return Compliance(
        name=requirement.name,
        text=requirement.text,
        limit=_round_finite(bounds[worst]),
        median=_round_finite(np.median(values[known])) if len(known) else None,
        worst=_round_finite(values[worst]),
        pass_rate=float(holds.mean()),
        passed=bool(holds.mean() >= wanted),
        unmeasured=len(values) - len(known),
        implied=requirement.implied,
    )


def _round_finite(value: float) -> float | None:
    return float(f"{value:.6g}") + 0.0 if math.isfinite(value) else None
