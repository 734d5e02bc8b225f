"""The pose that a replay reads from an observation is the pose that the robot had."""

import numpy as np
import pytest
from support.toys import seeds

from gpcompile.runtime import tasks
from gpcompile.runtime.recording import record
from gpcompile.runtime.tasks.brax.adapter import make_environment
from gpcompile.runtime.tasks.brax.kind import JOINTS


def assert_same_pose(read, true, tolerance):
    """An observation may leave out where on the floor the robot is."""
    shift = (true - read)[0, :3] * (1, 1, 0)
    np.testing.assert_allclose(read[:, :3] + shift, true[:, :3], atol=tolerance)
    np.testing.assert_allclose(np.abs((read * true)[:, 3:].sum(axis=1)), 1, atol=tolerance)


@pytest.mark.parametrize("name", ["inverted_double_pendulum", "reacher", "hopper"])
def test_on_brax(name):
    task = tasks.resolve(name)
    recording = record(task, lambda seen: np.full((1, len(task.interface.actions)), 0.3), seeds(1))
    assert (
        len(recording.frames) == len(recording.episode.observations) > 4 and recording.scene.shapes
    )
    assert np.abs(recording.frames[4] - recording.frames[0]).max() > 0.01
    assert_same_pose(
        recording.scene.pose_of(recording.episode.observations[4]), recording.frames[4], 1e-3
    )


@pytest.mark.parametrize("name", ["swimmer", "walker2d", "halfcheetah", "ant", "humanoid"])
def test_the_other_robots_positions_stand_where_their_names_say(name):
    interface, model = (
        tasks.resolve(name).interface,
        make_environment(name, "generalized").sys.mj_model,
    )
    labels = JOINTS[name]([x.name for x in interface.observations])[: model.nq]
    seen = [x.name for x in interface.observations if "velocity" in x.name or "spin" in x.name]
    following = interface.observations[model.nq - labels.count(0)]
    assert not set(labels) & set(seen) and following.name in seen


def test_on_gymnasiums_biped():
    pytest.importorskip("Box2D")
    task = tasks.resolve("gymnasium:BipedalWalker-v3")
    recording = record(task, lambda seen: np.array([[0.1, -0.1, -0.1, 0.1]]), seeds(1))
    read, true = recording.scene.pose_of(recording.episode.observations[50]), recording.frames[50]
    read[:, 2] += true[0, 2]
    assert_same_pose(read, true, 0.02)  # Box2D's joints give a little


def test_gymnasiums_mujoco_is_recorded_without_a_screen():
    recording = record(
        tasks.resolve("gymnasium:Hopper-v5"), lambda seen: np.zeros((1, 3)), seeds(1)
    )
    assert len(recording.scene.shapes) == 4 and recording.scene.ground
    assert recording.frames[-1, 0, 2] == pytest.approx(
        recording.episode.observations[-1, 0], abs=0.01
    )
