"""Playground's tasks, and a class of the user's that derives from its MjxEnv."""

import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

import gpcompile
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.playground import kind
from gpcompile.runtime.trajectories import key_words

pytestmark = pytest.mark.usefixtures("here")
SEEDS = fresh_seeds(2, 0, Stream.REPORTING)


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    real = subprocess.Popen

    def guarded(command, *more, **options):
        assert command[0] != "git", "Playground tried to clone the Menagerie"
        return real(command, *more, **options)

    monkeypatch.setattr(subprocess, "Popen", guarded)


@pytest.mark.slow
def test_an_episode_is_playgrounds_own():
    from mujoco_playground import registry

    engine = open_engine(resolve("Playground:cartpoleswingup"), "native", threads=1)
    (episode,) = engine.record(lambda x: np.sin(3 * x[:, 2:3] + 1), SEEDS[:1])
    reference = registry.load("CartpoleSwingup", config_overrides={"impl": "jax"})
    state, step = jax.jit(reference.reset)(key_words(SEEDS)[0]), jax.jit(reference.step)
    for k in range(50):
        np.testing.assert_allclose(episode.observations[k], state.obs, atol=1e-4)
        state = step(state, episode.actions[k])
        assert episode.rewards[k] == pytest.approx(float(state.reward), abs=1e-5)
    assert len(episode.rewards) == 1000 and engine.interface.task == "playground:CartpoleSwingup"


def test_the_go1_needs_no_meshes_and_has_the_models_names(monkeypatch):
    interface = resolve("playground:Go1JoystickFlatTerrain").interface
    names = [x.name for x in interface.observations]
    assert len(names) == len(set(names)) == 48 and interface.period == 0.02
    assert names[3:12:3] == ["gyro_x", "imu_gx", "FR_hip_joint_qpos"]
    assert names[21::12] == ["FR_hip_joint_qvel", "last_FR_hip", "command_0"]
    assert "FR_thigh_joint_qpos = x - 0.9" in interface.notes[0]
    assert "FR_thigh = 0.5 x + 0.9" in interface.notes[1]
    monkeypatch.setattr(kind, "_environment", None)  # a second start does not load Playground
    assert resolve("playground:Go1JoystickFlatTerrain").interface == interface


def test_the_reacher_loads():
    names = [x.name for x in resolve("playground:ReacherHard").interface.observations]
    assert names[1:4] == ["wrist_qpos", "finger_to_target_x", "finger_to_target_y"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("CheetaRun", "Did you mean 'CheetahRun'"), ("PandaPickCube", "Playground can download")],
)
def test_refusals(name, message):
    from mujoco_playground._src import mjx_env

    if "download" in message and mjx_env.MENAGERIE_PATH.exists():
        pytest.skip("the Menagerie is here")
    with pytest.raises(gpcompile.InputError, match=message):
        resolve(f"playground:{name}")


@pytest.mark.slow
def test_a_class_may_be_an_mjx_env():
    Path("mine.py").write_text("""
from mujoco_playground._src.dm_control_suite import cartpole

class Geared(cartpole.Balance):
    def __init__(self, config=cartpole.default_config(), config_overrides=None):
        super().__init__(True, False, config, config_overrides)

    def step(self, state, action):
        return super().step(state, action / 4)
""")
    mine, theirs = resolve("mine.py:Geared"), resolve("playground:CartpoleSwingup")
    assert mine.interface.observations == theirs.interface.observations
    assert [(x.name, x.low, x.high) for x in mine.interface.actions] == [("slide", -4, 4)]
    first, second = (
        open_engine(task, "native", threads=1).record(lambda x, gear=gear: gear * x[:, 2:3], SEEDS)[
            0
        ]
        for task, gear in ((mine, 4), (theirs, 1))
    )
    np.testing.assert_allclose(first.rewards[:100], second.rewards[:100], atol=1e-5)
