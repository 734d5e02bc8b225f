"""Filming an episode of a Brax task."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.policy.policy import Interface, Signal
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.base import open_engine
from gpcompile.runtime.log import notify
from gpcompile.runtime.recording.scenes import Poses, Recording, mujoco_poses, mujoco_scene
from gpcompile.runtime.simulator import EnvState, Outcome, Simulator
from gpcompile.runtime.trajectories import Actor, Seeds


def _in_place(hidden: int) -> Callable[[Any], Any]:
    """An observation begins with the joints' positions, less those that say where the robot is."""
    return lambda seen: [*[0] * hidden, *seen]


# From an observation to the joints' positions, and perhaps more numbers after them.
_JOINTS: dict[str | None, Callable[[Any], Any]] = {
    "inverted_pendulum": _in_place(0),
    "inverted_double_pendulum": lambda x: [x[0], *np.arctan2(x[1:3], x[3:5])],
    "reacher": lambda x: [*np.arctan2(x[2:4], x[0:2]), *x[4:6]],
    **dict.fromkeys(("hopper", "walker2d", "halfcheetah"), _in_place(1)),
    **dict.fromkeys(("swimmer", "ant", "humanoid", "humanoidstandup"), _in_place(2)),
}


def film(interface: Interface, act: Actor, seeds: Seeds) -> Recording:
    simulator = tasks.load(str(interface.task), interface.backend)
    system = getattr(tasks.environment_of(interface), "sys", None)
    if (model := getattr(system, "mj_model", None)) is None:  # a user's own dynamics
        return Recording(open_engine(simulator, "native", notify=notify).record(act, seeds)[0])
    size, links = len(interface.observations), model.nbody - 1
    engine = open_engine(_with_poses(simulator, links), "native", threads=1, notify=notify)
    (episode,) = engine.record(lambda seen: act(seen[:, :size]), seeds)
    seen, poses = np.split(episode.observations, [size], axis=1)
    pose_of = partial(_pose_of, model, interface.task) if interface.task in _JOINTS else None
    scene = mujoco_scene(model)._replace(pose_of=pose_of)
    frames = poses.reshape(len(poses), links, 7).astype(float)
    return Recording(episode._replace(observations=seen), scene, frames)


def _with_poses(simulator: Simulator, links: int) -> Simulator:
    """An engine reports only observations, so the poses travel at their end."""

    def shown(state: EnvState) -> EnvState:
        place = state.data.pipeline_state.x
        poses = jnp.hstack([place.pos, place.rot]).ravel()
        return EnvState(jnp.hstack([state.observation, poses]), state.data)

    def step(state: EnvState, action: jax.Array) -> tuple[EnvState, Outcome]:
        after, outcome = simulator.step(state, action)
        return shown(after), outcome

    signals = simulator.interface.observations + (Signal("pose"),) * (7 * links)
    return dataclasses.replace(
        simulator,
        interface=replace(simulator.interface, observations=signals),
        reset=lambda key: shown(simulator.reset(key)),
        step=step,
        fingerprint=simulator.fingerprint and f"{simulator.fingerprint} with poses",
    )


def _pose_of(model: Any, task: str | None, observation: Any) -> Poses:
    data = mujoco.MjData(model)
    data.qpos = _JOINTS[task](observation)[: model.nq]
    mujoco.mj_kinematics(model, data)
    poses = mujoco_poses(data)
    if task in ("hopper", "walker2d"):  # these see the torso's height in place of its joint's
        poses[:, 2] += observation[0] - poses[0, 2]
    return poses
