"""What a task reads and pays in given states, while its physics stands still."""

from collections.abc import Callable
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.task_file import commands_of
from gpcompile.runtime.tasks.playground.kind import PREFIX as PLAYGROUND
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.starts.task_files import file_problem

CASES = 12  # draws of the task's commands


class Response(NamedTuple):
    """Each array has a row for each state."""

    observations: Floats  # without noise
    merit: Floats  # the reward, or how near the requirements are to their goals
    ctrl: Floats


class Probe(NamedTuple):
    model: Any
    qpos: Floats  # at the start of an episode
    # From the number of a case, qpos, qvel and the action, each with a row for each state.
    respond: Callable[[NDArray[np.intp], Floats, Floats, Floats], Response]


def may_have_legs(model: Any) -> bool:
    """Tell whether a model has a free body, and position servos for two legs of two joints."""
    is_free = model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)
    return bool(is_free.any() and (model.actuator_biasprm[:, 1] < 0).sum() >= 4)


def probe_of(task: Task, accepts: Callable[[Any], bool] = may_have_legs) -> Probe | None:
    """Return a probe for a task file or a task of Playground, if `accepts` holds for its model."""
    if task.name.startswith(PLAYGROUND):
        from gpcompile.search.starts.legs.playground import probe_playground  # which loads JAX

        if (found := probe_playground(task, accepts, CASES)) is None:
            return None
        model, qpos, respond = found
        return Probe(model, qpos, lambda *states: Response._make(respond(*states)))
    return _probe_file(task) if task.scenario and accepts(task.scenario.model) else None


def _probe_file(task: Task) -> Probe:
    scenario = task.scenario
    problem = file_problem(task, scenario)
    plant: Any = problem.plant
    commands = [commands_of(scenario, np.array([seed], np.uint64)) for seed in range(CASES)]

    def respond(cases: NDArray[np.intp], qpos: Floats, qvel: Floats, actions: Floats) -> Response:
        states = np.tile(plant.start, (len(cases), 1))
        states[:, plant.qpos] = qpos
        states[:, plant.qvel] = qvel
        states[:, plant.last_action] = actions
        states[:, plant.memory] = 0  # so that a filter gives its input
        observations = np.zeros((len(cases), len(task.interface.observations)))
        merit = np.zeros(len(cases))
        for case in np.unique(cases):
            rows = cases == case
            commanded = plant.under(np.array(commands[case]), plant.time)
            observations[rows] = commanded.read(states[rows]).observations
            merit[rows] = -commanded.losses(states[rows])[:, problem.is_goal].sum(axis=1)
        return Response(observations, merit, np.array(list(map(plant.ctrl_of, actions))))

    return Probe(plant.model, plant.start[plant.qpos], respond)
