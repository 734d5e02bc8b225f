"""One control period in float64, held against the mujoco engine and against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.loops import mass_model, task_of
from support.task_files import ROBOTS

from gpcompile.runtime.linear.task_file import plant_of
from gpcompile.runtime.tasks import resolve

pytestmark = pytest.mark.usefixtures("in_folder")


@pytest.fixture
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def balancer():
    return plant_of(resolve(str(ROBOTS / "balancer.toml")))


@pytest.mark.parametrize("delay", [0, 0.003, 0.004, 0.009])
def test_it_takes_the_steps_of_the_mujoco_engine(delay):
    observations = """
        x = { value = "slide.qpos - goal", bias = [-0.1, 0.1] }
        smooth = "lowpass(rate(x), 0.02)"
        echo = "force"
        felt = "pull.value"
    """
    model = mass_model(
        'damping="3"',
        'delay="0.002" nsample="4"',
        '<sensor><actuatorfrc name="pull" actuator="force"/></sensor>',
    ).replace("RK4", "Euler")
    rest = f"[commands]\ngoal = [-1, 1]\n[conditions]\ndelay = {delay}\nmass = [0.5, 2]"
    task, seed = task_of(model, observations, rest=rest), np.uint64(5)
    plant, stepper = plant_of(task, seed), task.mujoco.stepper(True)
    stepper.reset(seed[None], 100)
    state = plant.start
    for action in np.random.default_rng(0).normal(0, 30, (12, 1)).astype(np.float32):
        step, state = stepper.step(action[None]), plant.step(state, action)
        reading = plant.read(state)
        np.testing.assert_allclose(reading.observations, step.observations[0], 1e-5, 1e-4)
        assert reading.outputs["reward"] == pytest.approx(step.rewards[0], rel=1e-4)


def test_a_mass_with_a_fraction_of_a_period_of_delay_has_the_textbooks_matrices():
    task = task_of(mass_model('frictionloss="5"'), rest="[conditions]\ndelay = [0, 0.001]")
    plant, old, new = plant_of(task), 0.001, 0.003  # the seconds for which each action applies
    A, B, C, D = plant.linearise(plant.start, [0.0])
    assert plant.names == ["slide.qpos", "slide.qvel", "the delay of force"]
    late = [(old**2 / 2 + old * new) / 2, old / 2, 0]
    np.testing.assert_allclose(A, np.c_[[1, 0, 0], [0.004, 1, 0], late], atol=1e-10)
    np.testing.assert_allclose(B[:, 0], [new**2 / 4, new / 2, 1], atol=1e-10)
    np.testing.assert_allclose(np.c_[C, D], np.eye(2, 4), atol=1e-10)


def test_an_angle_that_wraps_at_the_rest_has_a_slope_of_one():
    model = mass_model().replace('type="slide"', 'type="hinge"')
    plant = plant_of(task_of(model, 'angle = "wrap(slide.qpos)"'))
    C = plant.linearise(plant.state_at([np.pi]), [0.0]).C
    np.testing.assert_allclose(C, [[1, 0]], atol=1e-8)


def test_time_and_clocks_are_held_still():
    task = task_of(mass_model(), 'wave = "sin(time)"\nclock = "phase(2)"\nx = "slide.qpos"')
    plant = plant_of(task, time=1.0)
    later = plant.step(plant.step(plant.start, [0.0]), [0.0])
    assert plant.size == 2 and plant.read(later).observations[0] == np.sin(1)
    assert (plant.read(later).observations == plant.read(plant.start).observations).all()


def test_an_initial_value_stays_that_of_the_start():
    rest = '[start]\n"slide.qpos" = 0.3'
    plant = plant_of(task_of(mass_model(), 'gone = "slide.qpos - initial(slide.qpos)"', rest=rest))
    moved = plant.step(plant.state_at([1.0]), [0.0])
    assert plant.size == 2 and plant.read(moved).observations == pytest.approx([0.7])


@given(st.integers(0, 2**32))
def test_difference_undoes_move(balancer, seed):
    first, second = np.random.default_rng(seed).uniform(-1, 1, (2, balancer.size))
    origin = balancer.move(balancer.start, first)
    change = balancer.difference(origin, balancer.move(origin, second))
    np.testing.assert_allclose(change, second, atol=1e-12)


def test_a_rolling_robot_ignores_its_place_its_heading_and_its_wheels_angles(balancer):
    standing = balancer.start
    for _ in range(20):
        standing = balancer.step(standing, [0.0, 0.0])
    ignored = np.array(balancer.names)[balancer.ignored(standing)]
    assert " ".join(ignored) == "chassis.x chassis.y chassis.yaw left_wheel.qpos right_wheel.qpos"


def test_a_position_that_the_reward_reads_is_cyclic_but_not_ignored():
    plant = plant_of(task_of(mass_model()))
    assert plant.cyclic(plant.start, [0.0])[0] and not plant.ignored(plant.start).any()
    sprung = plant_of(task_of(mass_model('stiffness="1"')))
    assert not sprung.cyclic(sprung.start, [0.0]).any()


def test_a_position_that_only_a_requirement_reads_is_not_ignored():
    assert plant_of(task_of(mass_model(), reward="1")).ignored(np.zeros(3))[0]
    rest = '[requirements]\nthere = "peak(abs(slide.qpos - 1), 0.3) < 0.1"'
    assert not plant_of(task_of(mass_model(), reward="1", rest=rest)).ignored(np.zeros(3)).any()
