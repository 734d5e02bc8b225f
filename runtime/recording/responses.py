"""Episodes with what each requirement watches at every step."""

from typing import Any, NamedTuple

import numpy as np

from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Actor, Cases, Trajectory, play, reset_actor

_WATCHED = ("signal", "goal", "band")


class Responses(NamedTuple):
    """The arrays are [episode, step, requirement], from time 0, and NaN once it is over."""

    episodes: list[Trajectory]
    signal: Any = None
    goal: Any = None  # of an overshoot
    band: Any = None  # of a settling time


def record_responses(task: Task, engine: Engine, act: Actor, cases: Cases) -> Responses:
    """Play the cases. Only MuJoCo's stepper shows the requirements' signals, so it plays those."""
    if task.mujoco is None or not task.requirements:
        return Responses(engine.record(act, cases))
    from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings

    stepper = task.mujoco.stepper(True)
    steps = []

    def note_signals() -> None:
        steps.append([stepper.outputs[name] for name in _WATCHED])

    def act_and_record(observations: Any) -> Any:
        note_signals()
        return act(observations)

    reset_actor(act)
    with mujoco_warnings():
        episodes = play(stepper, act_and_record, cases, task.episode_steps)
    note_signals()
    is_over = np.arange(len(steps)) > np.array([[len(episode.rewards)] for episode in episodes])
    return Responses(
        episodes, *np.where(is_over[..., None], np.nan, np.transpose(steps, (1, 2, 0, 3)))
    )
