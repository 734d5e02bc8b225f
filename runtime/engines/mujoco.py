"""MuJoCo's C library as an engine, for task files."""

import functools
from collections.abc import Callable

from gpcompile.runtime.engines.processes import ProcessEngine
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Stepper

_LANES = 64  # they share each NumPy call of the policy and the equations
_BYTES = 200e6  # for the models of one job, since each episode may have its own


def mujoco_engine(task: Task, threads: int | None = None) -> ProcessEngine:
    assert task.mujoco is not None
    make = functools.partial(_stepper, task.mujoco.stepper)
    return ProcessEngine(
        "mujoco", task, make, min(_LANES, int(_BYTES // task.mujoco.size) or 1), threads
    )


def _stepper(make: Callable[[bool], Stepper], count: int, may_end: bool) -> Stepper:
    return make(may_end)
