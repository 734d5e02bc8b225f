"""First laws from the model: the operating point, the signals, the modes and the gains."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from support.task_files import ROBOTS

from gpcompile.compiler.policy.laws import graph_of_law
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_episodes
from gpcompile.runtime.judging.requirements import passes
from gpcompile.runtime.linear.loop import analyse_loop
from gpcompile.runtime.tasks import resolve
from gpcompile.search.starts.derive import derive_starts, problem_of
from gpcompile.search.starts.operating import find_operating_point
from gpcompile.search.starts.start import Parts
from gpcompile.search.starts.synthesis import System, find_gains

LINEAR = Parts(mechanics=False)
SUITE = ROBOTS.parents[1] / "benchmarks/suite/tuning"
MODEL = """<mujoco><option timestep="0.005"/><default><geom contype="0" conaffinity="0"/></default>
<worldbody>{bodies}</worldbody><actuator><motor name="u" joint="a" ctrlrange="-20 20"/></actuator>
</mujoco>"""
BLOCK = '<body><joint name="a" type="slide" axis="1 0 0" {}/><geom size=".1" mass="1"/>{}</body>'
POLE = '<body><joint name="b" axis="0 1 0"/><geom size=".05" pos="0 0 .5" mass=".2"/></body>'
SLIDER, SPRUNG, CART = (
    BLOCK.format("", ""),
    BLOCK.format('stiffness="30"', ""),
    BLOCK.format("", POLE),
)
TO_GOAL = 'reward = "exp(-10 * abs(a.qpos - goal))"'
STATE = 'x = "a.qpos"\nv = "a.qvel"\ngoal = "goal"'


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def task_of(aims=TO_GOAL, observations=STATE, bodies=SLIDER, more="goal = [0.1, 0.3]"):
    Path("robot.xml").write_text(MODEL.format(bodies=bodies))
    head = 'model = "robot.xml"\nperiod = 0.02\nseconds = 4'
    Path("task.toml").write_text(
        f"{head}\n{aims}\n[observations]\n{observations}\n[commands]\n{more}"
    )
    return resolve("task.toml")


@functools.cache
def example(robot, parts=LINEAR):
    task = resolve(str(ROBOTS / f"{robot}.toml"))
    return task, derive_starts(task, parts)


def lines_of(start):
    return {line.name: line.body.text for line in start.law}


def pass_rate(task, start, episodes=4):
    engine, graph = open_engine(task, "mujoco", threads=1), graph_of_law(start.law, task.interface)
    return passes(task, fresh_episodes(engine, [graph], episodes, 0, Stream.REPORTING)).mean()


def actions_of(task, start, readings):
    act = actor_of(graph_of_law(start.law, task.interface), readings.shape[1])
    return np.ravel([act(np.float32([row])) for row in readings])


def test_the_quadrotor_is_four_laws_and_a_mixer():
    task, (start, *_) = example("quadrotor")
    lines = lines_of(start)
    assert lines["front_left"] == "lift - pitch_law + roll_law + yaw_law"
    assert lines["rear_right"] == "lift + pitch_law - roll_law + yaw_law"
    assert lines["pitch_law"] == "axis_law(x, vx, pitch, pitch_rate, pitch_acceleration)"
    assert lines["roll_law"] == "axis_law(-y, -vy, roll, roll_rate, roll_acceleration)"
    assert lines["lift"].startswith(f"{0.75 * 9.81 / 4:.4g} - ")
    assert set(start.modes) == {"axis_law", "lift", "yaw_law"}
    assert all(line.comment for line in start.law)
    assert [x.source for x in parse_sketch(start.text, task.interface).law] == [
        x.source for x in start.law
    ]


def test_the_balancer_drives_and_steers_by_its_mirrored_wheels():
    task, (start, *_) = example("balancer")
    lines = lines_of(start)
    assert (lines["left"], lines["right"]) == ("drive - steer", "drive + steer")
    half_radius, wheels = lines["speed_error"].removeprefix("fixed(").split(") * ")
    assert float(half_radius) == pytest.approx(0.025, rel=0.01)
    assert wheels == "(left_speed + right_speed) - speed_command"
    # The tilt sensor has a bias, so its integral would drive the robot away.
    assert {x for x in lines if "integral" in x} == {"speed_integral", "turn_rate_integral"}
    assert analyse_loop(task, graph_of_law(start.law, task.interface)).phase_margin > 30


def test_a_pendulum_finds_the_top_and_the_rates_that_it_lacks():
    _, starts = example("furuta")
    lines = lines_of(starts[0])
    assert lines["pole_error"] == "wrap(pole_angle - pi)"
    assert lines["pole_rate"] == "smooth_rate(pole_angle)"


@pytest.mark.parametrize(
    ("robot", "part", "word"),
    [
        ("quadrotor", "symmetry", "axis_law"),
        ("quadrotor", "lead", "acceleration"),
        ("balancer", "modes", "drive"),
        ("beam", "integrals", "integral("),
        ("beam", "feed_forward", "* goal"),
    ],
)
def test_a_part_can_be_switched_off(robot, part, word):
    starts = example(robot, Parts(mechanics=False, **{part: False}))[1]
    assert word in example(robot)[1][0].text
    assert starts and not any(word in x.text for x in starts)


def test_units_change_no_action():
    readings = np.random.default_rng(0).normal(0, 0.02, (30, 3)).cumsum(axis=0) / 10
    found = []
    for x, angle in ((1, 1), (1000, 57.29578)):
        sensors = (
            f'x = {{ value = "{x} * a.qpos", noise = {x / 5000} }}\nangle = "{angle} * b.qpos"'
        )
        task = task_of(observations=f'{sensors}\ngoal = "goal"', bodies=CART)
        found.append(actions_of(task, derive_starts(task, LINEAR)[0], readings * [x, angle, 1]))
    assert 1 < np.abs(found[0]).max() < 20
    assert found[1] == pytest.approx(found[0], abs=0.02 * float(np.abs(found[0]).max()))


def test_the_reward_may_be_shifted_and_scaled():
    plain = derive_starts(task_of(bodies=CART, observations=STATE + '\nb = "b.qpos"'))
    shifted = 'reward = "100 + 7 * exp(-10 * abs(a.qpos - goal))"'
    other = derive_starts(task_of(shifted, STATE + '\nb = "b.qpos"', CART))
    assert plain and [x.text for x in plain] == [x.text for x in other]


@pytest.mark.parametrize(
    "aims",
    [
        TO_GOAL,
        'reward = "-(a.qpos - goal)^2 - 0.1 * u^2"',  # the effort must not pull it off the goal
        'reward = "-max(abs(a.qpos - goal), 0.05)"',
        'score = "-rms(a.qpos - goal)"',
        '[requirements]\nin_time = "settling_time(a.qpos - goal, 0.01) < 2"',
        'reward = "-u^2"\n[requirements]\nnear = "abs(a.qpos - goal) < 0.5"',
    ],
)
def test_every_kind_of_aim_gives_the_error_and_the_feed_forward(aims):
    lines = lines_of(derive_starts(task_of(aims, bodies=SPRUNG), LINEAR)[0])
    assert lines["x_error"] == "x - goal"
    assert lines["u"].startswith("30 * goal - ")


def test_a_commanded_speed_is_a_steady_motion():
    task = task_of('reward = "-(a.qvel - goal)^2"', bodies=BLOCK.format('damping="10"', ""))
    with np.errstate(all="ignore"):
        point = find_operating_point(problem_of(task))
    assert (point.state[1], *point.trim) == pytest.approx((0.2, 2), rel=1e-4)
    lines = lines_of(derive_starts(task, LINEAR)[0])
    assert lines["v_error"] == "v - goal"
    assert " x" not in lines["u"]


@pytest.mark.parametrize(
    ("sensor", "error"), [('\nrush = "a * 2 * cos(2 * time)"', "v - rush"), ("", "v - rate(goal)")]
)
def test_a_speed_follows_the_rate_of_a_moving_goal(sensor, error):
    observations = STATE.replace('"goal"', '"a * sin(2 * time)"') + sensor
    task = task_of(observations=observations, more="a = [0.1, 0.3]")
    assert lines_of(derive_starts(task, LINEAR)[0])["v_error"] == error


def test_integral_action_finds_a_load_on_a_plant_whose_state_is_hidden():
    lagging = '<body><joint name="b" type="slide" axis="1 0 0" stiffness="20" damping="4"/>'
    task = task_of(
        '[requirements]\nsteady = "peak(abs(a.qpos + b.qpos - goal), 3.5) < 0.002"',
        'level = "a.qpos + b.qpos"\ngoal = "goal"',
        BLOCK.format('stiffness="30" damping="15"', lagging + '<geom size=".1" mass=".1"/></body>'),
        "goal = [0.1, 0.3]\n[conditions]\nstrength = [0.8, 0.9]\nmass = [0.5, 2]\ndelay = 0.02",
    )
    starts = {x.name: x for x in derive_starts(task, LINEAR)}
    assert pass_rate(task, starts["LQR with integral action, tight"]) == 1
    assert pass_rate(task, starts["LQR, tight"]) < 1


def test_an_action_whose_rate_is_bounded_ramps_up():
    aims = '[requirements]\nthere = "final(abs(a.qpos - goal)) < 0.01"\nsoft = "abs(rate(u)) < 15"'
    task = task_of(aims)
    assert pass_rate(task, derive_starts(task, LINEAR)[0]) == 1


def test_names_of_the_task_are_not_taken_again():
    task = task_of(observations='x = "a.qpos"\nx_error = "a.qvel"\nlimit = "goal"')
    assert lines_of(derive_starts(task, LINEAR)[0])["x_error_2"] == "x - limit"


@pytest.mark.parametrize(
    "changes",
    [
        {"aims": 'reward = "a.qvel"'},
        {"bodies": SPRUNG, "more": "goal = [2, 3]"},  # the motor is too weak
        {"observations": 'goal = "goal"'},
        {"bodies": CART, "observations": 'far = "abs(a.qpos - goal)"'},
    ],
)
def test_nothing_is_derived_where_no_linear_law_will_do(changes):
    assert derive_starts(task_of(**changes)) == []


def test_with_the_whole_state_the_gains_are_the_lqr():
    rng = np.random.default_rng(0)
    A, B, unit = rng.normal(0, 0.7, (4, 4)), rng.normal(size=(4, 2)), np.eye(4)
    P = scipy.linalg.solve_discrete_are(A, B, unit, np.eye(2))
    system = System(A, B, unit, np.ones(4), np.eye(2), unit, 0 * unit)
    gains, cost = find_gains([system], np.ones((2, 4), bool), 1.0)
    assert gains == pytest.approx(-np.linalg.solve(np.eye(2) + B.T @ P @ B, B.T @ P @ A), abs=1e-5)
    assert cost == pytest.approx(np.trace(P))


@pytest.mark.slow
@pytest.mark.parametrize(
    "file",
    [ROBOTS / "quadrotor.toml", ROBOTS / "arm.toml"]
    + [SUITE / f"{x}.toml" for x in ("bicopter", "boat", "monowheel", "two_link")],
    ids=lambda file: file.stem,
)
def test_the_first_start_meets_the_requirements_before_any_tuning(file):
    task = resolve(str(file))
    assert pass_rate(task, derive_starts(task, LINEAR)[0], episodes=20) >= 0.9


@pytest.mark.slow
def test_playground_gives_the_middle_of_a_target_that_is_all_or_nothing():
    problem = problem_of(resolve("playground:ReacherHard"))
    with np.errstate(all="ignore"):
        point = find_operating_point(problem)
    assert point.readings[2:] == pytest.approx(np.zeros(4), abs=0.003)  # the target is 0.025 wide


@pytest.mark.slow
def test_playground_gives_nothing_for_a_robot_with_contacts():
    assert derive_starts(resolve("playground:CheetahRun")) == []


@pytest.mark.parametrize(("mass", "must_swing"), [(1, False), (6, True)])
def test_a_far_goal_needs_a_swing_only_if_the_motor_cannot_hold_the_weight(mass, must_swing):
    arm = (
        f'<body><joint name="a" axis="0 1 0"/><geom size=".1" pos="0 0 -.5" mass="{mass}"/></body>'
    )
    with np.errstate(all="ignore"):
        point = find_operating_point(problem_of(task_of('reward = "-cos(a.qpos)"', bodies=arm)))
    assert point.state[0] == pytest.approx(np.pi, abs=1e-4)
    assert (point.is_far, point.must_swing) == (True, must_swing)


def test_the_two_ends_of_a_spring_give_one_error_and_the_twist():
    lines = lines_of(derive_starts(resolve(str(SUITE / "flexible_joint.toml")), LINEAR)[0])
    assert lines["link_error"] == "link_angle - target"
    assert lines["angle_difference"] == "motor_angle - link_angle"


def test_a_speed_that_is_always_paid_for_stays_within_its_requirement():
    aims = 'reward = "a.qvel"\nmodel_limits = false\n[requirements]\nsafe = "a.qvel < 2"'
    task = task_of(aims, bodies=BLOCK.format('damping="5"', ""))
    with np.errstate(all="ignore"):
        assert 1 < find_operating_point(problem_of(task)).state[1] < 2


def test_a_law_that_is_short_of_memory_filters_its_rates_in_one_use_each():
    sensors = 'x = { value = "a.qpos", noise = 1e-4 }\nangle = "b.qpos"\ngoal = "goal"'
    task = task_of(observations=sensors, bodies=CART)
    usual, lean = (derive_starts(x, LINEAR)[0] for x in (task, dataclasses.replace(task, memory=3)))
    assert "rate(reading) = lowpass(rate(" in usual.text
    assert "rate(reading) = (reading - lowpass(" in lean.text
    readings = np.random.default_rng(0).normal(0, 1e-3, (30, 3))
    expected = actions_of(task, usual, readings)
    assert actions_of(task, lean, readings) == pytest.approx(expected, abs=1e-3)
