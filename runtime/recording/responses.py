"""Episodes with what each requirement watches at every step."""

from typing import Any, NamedTuple

import numpy as np

from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Actor, Cases, Trajectory, play

_WATCHED = ("signal", "goal", "band")


class Responses(NamedTuple):
    """The arrays are [episode, step, requirement], after each step, and NaN once it is over."""

    episodes: list[Trajectory]
    signal: Any = None
    goal: Any = None  # of an overshoot
    band: Any = None  # of a settling time


def record_responses(task: Task, engine: Engine, act: Actor, cases: Cases) -> Responses:
    """Play the cases. Only MuJoCo's stepper shows the requirements' signals, so it plays those."""
    if task.mujoco is None or not task.requirements:
        return Responses(engine.record(act, cases))
    from gpcompile.runtime.tasks.file.on_mujoco import MujocoStepper
    from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings

    steps = []

    class Watching(MujocoStepper):
        def advance(self, live: Any) -> Any:
            observations, outcome = super().advance(live)
            steps.append([np.where(live[:, None], outcome.metrics[x], np.nan) for x in _WATCHED])
            return observations, outcome

    with mujoco_warnings():
        stepper = Watching(task.mujoco.stepper(True).scenario)
        episodes = play(stepper, act, cases, task.episode_steps)
    return Responses(episodes, *np.transpose(steps, (1, 2, 0, 3)))
