"""Recording an episode of a Gymnasium task: from its physics if we know it, or else as pictures."""

import contextlib
import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.log import notify
from gpcompile.runtime.engines.gymnasium import GymnasiumStepper
from gpcompile.runtime.patching import patched_environ
from gpcompile.runtime.recording.scenes import (
    Poses,
    Recording,
    Scene,
    Shape,
    mujoco_poses,
    mujoco_scene,
)
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.tasks.user_errors import user_code
from gpcompile.runtime.trajectories import Actor, Seeds, play

_PICTURE = (480, 360)  # at most
_NO_SCREEN = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


def record(task: Task, act: Actor, seeds: Seeds) -> Recording:
    assert task.environment is not None
    environment = task.environment.make()
    robot: Any = environment.unwrapped
    scene_of, capture = _camera(robot)
    frames = []

    def act_on_camera(observations: Any) -> Any:
        frames.append(capture())
        return act(observations)

    with (
        contextlib.closing(environment),
        patched_environ(_NO_SCREEN),
        mujoco_warnings(),
    ):
        stepper = GymnasiumStepper(
            task.name, task.environment, task.interface.actions, [environment]
        )
        (episode,) = play(stepper, act_on_camera, seeds, task.episode_steps)
        frames.append(capture())
        if scene_of is not None:
            return Recording(episode, scene_of(), np.array(frames))
    return Recording(episode, None, frames if all(frames) else None)


def _camera(robot: Any) -> tuple[Callable[[], Scene] | None, Callable[[], Any]]:
    """Return a function that describes the scene, if there is one, and one that takes a frame."""
    if type(getattr(robot, "model", None)).__name__ == "MjModel":
        return lambda: mujoco_scene(robot.model), lambda: mujoco_poses(robot.data)
    if type(robot).__name__ == "BipedalWalker":
        return lambda: _biped_scene(robot), lambda: _biped_poses(robot)
    if "rgb_array" in robot.metadata.get("render_modes", ()):
        robot.render_mode = "rgb_array"
    return None, lambda: _picture(robot)


def _picture(robot: Any) -> bytes | None:
    if robot.render_mode != "rgb_array":
        return None
    try:
        with user_code(robot.spec.id), warnings.catch_warnings(action="ignore"):
            picture = Image.fromarray(robot.render())
    except InputError as error:  # as when pygame is not installed
        notify(f"Warning: the replay has no picture of the robot. {error}")
        robot.render_mode = None
        return None
    picture.thumbnail(_PICTURE)
    picture.save(file := io.BytesIO(), "WEBP", quality=60)
    return file.getvalue()


def _biped_scene(robot: Any) -> Scene:
    bodies = [*enumerate([robot.hull, *robot.legs]), *((-1, piece) for piece in robot.terrain)]
    shapes = [
        Shape(number, [[x, 0, z] for x, z in body.fixtures[0].shape.vertices], 0.02)
        for number, body in bodies
    ]
    return Scene(shapes, False, _biped_pose_of)


def _biped_poses(robot: Any) -> Poses:
    return np.array([_planar(body.position, body.angle) for body in (robot.hull, *robot.legs)])


def _biped_pose_of(observation: Any) -> Poses:
    """Return the poses that an observation shows.

    The hull is at the origin. A knee reads its angle plus 1, and the hips are off by 0.05.
    """
    from gymnasium.envs.box2d.bipedal_walker import LEG_DOWN, LEG_H

    def down(angle: float, length: float) -> Any:
        return length * np.array([np.sin(angle), -np.cos(angle)])

    hull = observation[0]
    poses = [_planar((0, 0), hull)]
    for hip, knee in (observation[[4, 6]] - (0.05, 0), observation[[9, 11]] + (0.05, 0)):
        joint = down(hull, -LEG_DOWN)
        for angle in (hull + hip, hull + hip + knee - 1):
            poses.append(_planar(joint + down(angle, LEG_H / 2), angle))
            joint = joint + down(angle, LEG_H)
    return np.array(poses)


def _planar(place: Any, angle: float) -> list[float]:
    return [place[0], 0, place[1], np.cos(angle / 2), 0, -np.sin(angle / 2), 0]
