"""Recording an episode of a task file. MuJoCo's own engine plays it, which needs no compile."""

from typing import Any

import mujoco
import numpy as np

from gpcompile.runtime.recording.scenes import Recording, mujoco_poses, mujoco_scene
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Actor, Seeds, play


def record(task: Task, act: Actor, seeds: Seeds) -> Recording:
    assert task.mujoco is not None
    stepper = task.mujoco.stepper(True)
    frames = []

    def note_poses() -> None:
        mujoco.mj_kinematics(stepper.models[0], stepper.lanes[0])
        frames.append(mujoco_poses(stepper.lanes[0]))

    def act_and_record(observations: Any) -> Any:
        note_poses()
        return act(observations)

    with mujoco_warnings():
        (episode,) = play(stepper, act_and_record, seeds, task.episode_steps)
        note_poses()
    return Recording(episode, mujoco_scene(task.mujoco.drawn()), np.array(frames))
