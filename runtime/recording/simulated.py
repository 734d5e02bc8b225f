"""Recording an episode of a task that has a simulator."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.metrics import Outcome
from gpcompile.runtime.recording.scenes import Poses, Recording, mujoco_poses, mujoco_scene
from gpcompile.runtime.simulator import EnvState, Simulator
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Actor, Seeds


def record(task: Task, act: Actor, seeds: Seeds) -> Recording:
    assert task.simulator is not None
    if (model := task.simulator.model()) is None:  # a user's own dynamics
        return Recording(open_engine(task).record(act, seeds)[0])
    size = len(task.interface.observations)
    links = model.nbody - 1
    posed = dataclasses.replace(task, simulator=_with_poses(task.simulator, links), varying=None)
    (episode,) = open_engine(posed, threads=1).record(
        lambda readings: act(readings[:, :size]), seeds
    )
    seen, poses = np.split(episode.observations, [size], axis=1)
    scene = mujoco_scene(model)._replace(pose_of=task.pose and partial(_pose_of, model, task.pose))
    frames = poses.reshape(len(poses), links, 7).astype(float)
    return Recording(episode._replace(observations=seen), scene, frames)


def _with_poses(simulator: Simulator, links: int) -> Simulator:
    """Append the poses to the observations, since an engine reports nothing else."""

    def append_poses(state: EnvState) -> EnvState:
        return EnvState(
            jnp.hstack([state.observation, simulator.poses(state.data).ravel()]), state.data
        )

    def step(state: EnvState, action: jax.Array) -> tuple[EnvState, Outcome]:
        plain = state._replace(observation=state.observation[: -7 * links])
        after, outcome = simulator.step(plain, action)
        return append_poses(after), outcome

    signals = simulator.interface.observations + (Signal("pose"),) * (7 * links)
    return simulator.derive(
        "with poses",
        interface=replace(simulator.interface, observations=signals),
        reset=lambda *arguments: append_poses(simulator.reset(*arguments)),
        step=step,
    )


def _pose_of(model: Any, pose: Callable[[Any, Any], None], observation: Any) -> Poses:
    pose(data := mujoco.MjData(model), observation)
    return mujoco_poses(data)
