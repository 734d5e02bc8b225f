"""A signal's unit is true, and filters take the short way round on angles."""

from pathlib import Path

import numpy as np
import pytest
from support.task_files import task_on

import gpcompile
from gpcompile.runtime.tasks import resolve

pytestmark = pytest.mark.usefixtures("here")
TABLE = """<mujoco><option timestep="0.005"/><worldbody><body name="table"><site name="imu"/>
    <joint name="turn"/><geom type="cylinder" size=".1 .01" mass="1"/></body></worldbody>
    <actuator><motor name="u" joint="turn" gear="0.1" ctrlrange="-1 1"/>
    <position name="servo" joint="turn" kp="1e-9" ctrlrange="-1 1"/></actuator>
    <sensor><gyro name="gyro" site="imu"/></sensor></mujoco>"""


def table(observations, rest=""):
    start = '[start]\n"turn.qpos" = 3\n"turn.qvel" = 3\n[commands]\ngoal = 1'
    return resolve(task_on(TABLE, f"[observations]\n{observations}\n{start}\n{rest}"))


@pytest.mark.parametrize(
    ("entry", "unit", "wraps"),
    [
        ('"1 - turn.qpos"', "rad", False),
        ('"lowpass(rate(turn.qpos), 0.1)"', "rad/s", False),
        ('"gyro.z"', "rad/s", False),
        ('"table.pitch"', "rad", False),
        ('"0.5 - table.yaw"', "rad", True),
        ('"wrap(goal - turn.qpos)"', "", True),
        ('"table.yaw * 180 / pi"', "deg", True),
        ('"sin(table.yaw)"', "", False),
        ('{ value = "table.yaw", wraps = false }', "rad", False),
        ('{ value = "turn.qpos", unit = "radians", wraps = true }', "radians", True),
        ('{ value = "0.1 * turn.qvel", unit = "m/s" }', "m/s", False),
    ],
)
def test_the_model_gives_an_observation_its_unit(entry, unit, wraps):
    (signal,) = table(f"x = {entry}").interface.observations
    assert (signal.unit, signal.wraps) == (unit, wraps)


@pytest.mark.parametrize(
    ("entry", "action", "message"),
    [
        ('{ value = "turn.qpos", unit = "deg" }', "", "line 7: x is in rad, not deg.* by 57.29578"),
        ('{ value = "goal - table.x", unit = "mm" }', "", "x is in m, not mm.* by 1000"),
        ('{ value = "rate(turn.qpos)", unit = "rpm" }', "", "x is in rad/s, not rpm"),
        ('{ value = "gyro.z", unit = "deg/s" }', "", "x is in rad/s, not deg/s"),
        ('{ value = "turn.qvel", unit = "m/s" }', "", "x is in rad/s, not m/s"),
        ('{ value = "turn.qpos", unit = "ticks" }', "", "x is in rad, not ticks"),
        ('{ value = "2 * table.yaw", wraps = true }', "", "x wraps, so it must be one angle"),
        ('{ value = "table.x", wraps = true }', "", "x wraps, so it must be one angle"),
        ('"goal"', 'u = { unit = "N m" }', "u is not in N m: 1 gives 0.1 N m"),
        ('"goal"', 'servo = { unit = "deg" }', "servo is not in deg: 1 gives 1 rad"),
        ('"goal"', 'm = { joint = "turn", torque = 9, unit = "N cm" }', "m is not in N cm"),
    ],
)
def test_a_unit_that_contradicts_its_value_is_refused(entry, action, message):
    with pytest.raises(gpcompile.InputError, match=message):
        table(f"x = {entry}", action and f"[actions]\n{action}")


@pytest.mark.parametrize("unit", ["V", "dN m"])
def test_a_motors_ctrl_may_have_a_unit_that_fits_its_gear(unit):
    task = table('x = "goal"', f'[actions]\nu = {{ unit = "{unit}" }}')
    assert task.interface.actions[0].unit == unit


@pytest.mark.parametrize(
    ("heading", "rate"),
    [('"table.yaw"', -3), ('"table.yaw * 180 / pi"', -171.887), ('"wrap(turn.qpos)"', -3)],
)
def test_the_rate_of_a_heading_has_no_spike_at_pi(heading, rate):
    stepper = table(f'heading = {heading}\nx = "rate(0.5 - heading)"').mujoco.stepper()
    stepper.reset(np.arange(1, dtype=np.uint64), 100)
    seen = np.array([stepper.step(np.zeros((1, 2), "f")).observations[0] for _ in range(10)])
    assert seen[0, 0] > 0 > seen[-1, 0]
    np.testing.assert_allclose(seen[:, 1], rate, rtol=1e-3)


def test_a_reward_follows_a_true_heading_while_an_observation_recalls_the_measured_one():
    reward = "top = max(prev(top), abs(rate(0.5 - heading)))\\nreward = top + prev(heading)"
    lines = 'heading = { value = "table.yaw", bias = 10 }\nlast = "prev(heading)"'
    table(lines)
    Path("task.toml").write_text(Path("task.toml").read_text().replace('"1"', f'"{reward}"'))
    stepper = resolve("task.toml").mujoco.stepper()
    stepper.reset(np.arange(1, dtype=np.uint64), 100)
    for _ in range(10):
        step = stepper.step(np.zeros((1, 2), "f"))
    last = 3.27 - 2 * np.pi
    assert (step.rewards[0], step.observations[0, 1]) == pytest.approx((3 + last, 10 + last), 0.01)
