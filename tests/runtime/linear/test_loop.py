"""Poles and margins, held against closed forms and against simulation."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from support.loops import STATE, law_for, mass_model, task_of
from support.task_files import CART, ROBOTS

import gpcompile
from gpcompile.compiler.policy.conditions import Condition
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.cases import make_cases
from gpcompile.runtime.evaluation import as_actor
from gpcompile.runtime.linear.gaits import why_never_rests
from gpcompile.runtime.linear.loop import analyse_loop, analyse_loops
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.trajectories import play

PERIOD, MASS = 0.004, 2
HOLD = PERIOD / 2  # the delay that holding an action for a period amounts to
PD = "force = -200 * x - 20 * v"
PENDULUM = """
<mujoco>
  <option timestep="0.002"/>
  <worldbody><body>
    <joint name="pivot" axis="0 1 0" damping="0.05"/>
    <geom pos="0 0 -0.5" size=".05" mass="1" contype="0"/>
  </body></worldbody>
  <actuator><motor name="torque" joint="pivot" ctrlrange="-10 10"/></actuator>
</mujoco>
"""
HOPPER = """
<mujoco>
  <option timestep="0.004"/>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body name="body" pos="0 0 0.3">
      <joint name="ahead" type="slide" axis="1 0 0"/><joint name="up" type="slide"/>
      <geom size=".05" mass="1"/>
      <body>
        <joint name="hip" axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 0 0 -.28" size=".02"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="torque" joint="hip" ctrlrange="-1 1"/></actuator>
</mujoco>
"""


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loop_of(task, law):
    return analyse_loop(task, law_for(task, law))


def delayed(seconds):
    return f"[conditions]\ndelay = [0, {seconds}]"


def decibels(gain):
    return 20 * math.log10(gain)


def robot(name):
    policy = gpcompile.load_policy(ROBOTS / "laws" / f"{name}.json")
    return resolve(str(ROBOTS / f"{name}.toml")), graph_of(policy)


def assert_margins(loop, crossover, phase, gain):
    """The phase margin is in radians, and the gain margin is a factor."""
    assert loop.phase_margin == pytest.approx(math.degrees(phase), abs=1)
    assert loop.gain_margin == pytest.approx(decibels(gain), abs=0.2)
    assert loop.delay_margin == pytest.approx(phase / crossover, rel=0.02)
    assert loop.together.crossover == pytest.approx(crossover, rel=0.01)


def assert_margins_of_pd(loop, delay, kp=200, kd=20):
    """L(s) = (kp + kd s) exp(-s delay) / (m s^2)"""
    crossover = math.sqrt((kd**2 + math.sqrt(kd**4 + 4 * MASS**2 * kp**2)) / (2 * MASS**2))
    turned = brentq(lambda w: math.atan(kd * w / kp) - w * delay, 1, 1e4)
    gain = MASS * turned**2 / math.hypot(kp, kd * turned)
    assert_margins(loop, crossover, math.atan(kd * crossover / kp) - crossover * delay, gain)


@pytest.mark.parametrize("delay", [0.01, 0.016, 0.041])
def test_a_pd_loop_on_a_mass_has_the_margins_of_its_closed_form(delay):
    loop = loop_of(task_of(mass_model('frictionloss="1"'), rest=delayed(delay)), PD)
    assert_margins_of_pd(loop, delay + HOLD)
    assert loop.margins["force"].gain_down == math.inf
    s = 1j * loop.frequencies[(slow := (loop.frequencies > 0.1) & (loop.frequencies < 50))]
    closed_form = (200 + 20 * s) * np.exp(-s * (delay + HOLD)) / (MASS * s**2)
    np.testing.assert_allclose(loop.responses[slow, 0], closed_form, rtol=0.01)


def test_a_pd_loop_on_a_mass_has_the_poles_of_its_sampled_closed_form():
    stiff, damped = 200 * PERIOD**2 / (2 * MASS), 20 * PERIOD / MASS
    roots = np.roots([1, stiff + damped - 2, 1 + stiff - damped])
    loop = loop_of(task_of(mass_model()), PD)
    np.testing.assert_allclose(loop.poles, np.log(roots) / PERIOD, rtol=1e-6)
    assert loop.gain_margin == pytest.approx(decibels(2 / damped), abs=0.01)  # at z = -1


@pytest.mark.parametrize("delay", [0.02, 0.05])
@pytest.mark.parametrize("speed", ["slide.qvel", "rate(slide.qpos)"])
def test_a_pi_loop_with_delay_has_the_margins_of_its_closed_form(delay, speed):
    """Its zero cancels the plant's pole, so L(s) = kp exp(-s delay) / (m s). The mass moves on."""
    model, reward = mass_model('damping="4"'), "-(slide.qvel - 1)^2"
    task = task_of(model, f'v = "{speed}"', reward, delayed(delay))
    loop = loop_of(task, "force = 30 * (1 - v) + 60 * integral(1 - v, 5)")
    crossover, lag = 30 / MASS, delay + HOLD * (1 + speed.startswith("rate"))
    assert_margins(loop, crossover, math.pi / 2 - crossover * lag, math.pi / (2 * lag * crossover))
    assert loop.ignored == ["slide.qpos"] and loop.action == pytest.approx([4])
    assert loop.growth_rate == pytest.approx(-2, rel=0.01)


@pytest.mark.parametrize(
    ("observations", "more"),
    [
        (
            'x = { value = "slide.qpos", every = 0.04 }\n'
            'v = { value = "slide.qvel", every = 0.04 }',
            "",
        ),
        (
            'x = "p.value"\nv = "s.value"',
            """<sensor><jointpos name="p" joint="slide" delay="0.018" nsample="20"/>
            <jointvel name="s" joint="slide" delay="0.018" nsample="20"/></sensor>""",
        ),
    ],
)
def test_a_slow_or_late_sensor_counts_as_its_mean_delay(observations, more):
    assert_margins_of_pd(loop_of(task_of(mass_model(more=more), observations), PD), 0.018 + HOLD)


@pytest.mark.parametrize(
    "law",
    [
        "force = clip(-200 * x, -5, 5) - 20 * tanh(v)",
        "force = where(x > 1, integral(1, 1000), -200 * x - 20 * v)",
        "force = -200 * x - 20 * v + 3 * integral(x, 1) - 3 * integral(x, 2)",
        "force = slew(-200 * x - 20 * v, 5000)",
        "force = -200 * x - 20 * v + where(prev(x < 5), 0, 50)",
    ],
)
def test_saturations_branches_and_hidden_states_leave_the_local_loop(law):
    task = task_of(mass_model(), rest='[start]\n"slide.qpos" = 0.1')
    np.testing.assert_allclose(loop_of(task, law).poles, loop_of(task, PD).poles, rtol=1e-6)


def test_the_cut_spares_an_action_that_the_law_reads_back():
    task = task_of(mass_model(), 'x = "slide.qpos"\nv = "slide.qvel"\nlast = "force"')
    observed = loop_of(task, "force = 0.8 * last - 40 * x - 4 * v")
    remembered = loop_of(task, "force = 0.8 * prev(force) - 40 * x - 4 * v")
    assert observed.margins["force"] == pytest.approx(remembered.margins["force"])


def test_an_inverted_pendulum_has_a_lower_gain_margin_and_an_unstable_law_is_named():
    rest = '[start]\n"pivot.qpos" = [3, 3.1]'
    task = task_of(PENDULUM, 'angle = "wrap(pivot.qpos)"', "-cos(pivot.qpos)", rest, period=0.02)
    law = "torque = 15 * sin(angle) {} rate(angle)"
    loop = loop_of(task, law.format("- 2 *"))
    assert loop.margins["torque"].gain_down == pytest.approx(decibels(15 / (9.81 * 0.5)), abs=0.01)
    falling = loop_of(task, law.format("+ 0.2 *"))
    assert falling.applies and not falling.stable and falling.modes[0].startswith("pivot")
    assert falling.phase_margin == falling.gain_margin == falling.delay_margin == 0
    assert loop.with_law(law_for(task, law.format("+ 0.2 *"))).poles == pytest.approx(falling.poles)


def test_a_corner_is_unstable_exactly_past_the_delay_margin():
    task = task_of(mass_model())
    margin = loop_of(task, PD).delay_margin
    cases = make_cases(np.zeros(2, np.uint64), {"delay": [margin - 0.001, margin + 0.001]})
    inside, outside = analyse_loops(task, law_for(task, PD), cases)
    assert inside.stable and outside.applies and not outside.stable


def test_a_rest_is_followed_to_a_far_command_through_a_clipped_error():
    rest = "[commands]\ngoal = [-3, 3]\n[conditions]\ndelay = [0, 0.1]"
    observations = 'miss = "slide.qpos - goal"\nx = "slide.qpos"'
    task = task_of(mass_model('stiffness="5"'), observations, "-miss^2", rest)
    law = "e = clip(miss, -0.01, 0.01)\nforce = -200 * e - 20 * rate(x) - 300 * integral(e, 1)"
    cases = make_cases(np.zeros(2, np.uint64), {"delay": [0, 0.1], "goal.command": 3})
    prompt, late = analyse_loops(task, law_for(task, law), cases)
    assert prompt.stable and not late.stable
    assert late.observations == pytest.approx([0, 3], abs=1e-6) and late.action == pytest.approx(15)


def test_a_slow_process_has_its_pole_and_may_be_slowly_unstable():
    model = mass_model('stiffness="20" damping="20000"').replace('"0.001" integrator="RK4"', '"1"')
    task = task_of(model, period=1)
    assert loop_of(task, "force = -20 * x").growth_rate == pytest.approx(-0.002, rel=0.01)
    assert not loop_of(task, "force = 40 * x").stable


def test_a_body_that_thrusters_turn_is_no_wheel():
    model = mass_model().replace(
        "<geom size", '<joint name="lean" axis="0 1 0"/><site name="s"/><geom size'
    )
    thrust = '<motor name="lift" site="s" gear="0 0 1 0 0 0" ctrlrange="0 40"/>'
    model = model.replace('joint="slide" ctrl', 'joint="lean" ctrl').replace(
        "</act", thrust + "</act"
    )
    observations = f'{STATE}\nlean = "lean.qpos"\nspin = "lean.qvel"'
    law = "lift = 20\nforce = 0.008 * (-2.4 * x - 5 * v - 35 * lean - 10 * spin)"
    poles = loop_of(task_of(model, observations), law).poles
    assert poles.real[:2] == pytest.approx([-1, -2], rel=0.1)  # of (s + 1)(s + 2)(s + 3)(s + 4)


def test_a_loop_that_fails_at_once_is_unstable_and_no_gait():
    observations, rest = 'angle = "pole.qpos"', '[start]\n"pole.qpos" = [0.05, 0.1]'
    task = task_of(CART, observations, "1", rest, 0.01, 'fails = "abs(pole.qpos) > 0.8"')
    loop = loop_of(task, "force = angle")
    assert not loop.stable and loop.modes[0].startswith("pole")


def test_gears_may_turn_steadily():
    idler = '<body pos="1 0 0"><joint name="idler"/><geom size=".1"/></body></worldbody>'
    more = '<equality><joint joint1="idler" joint2="slide" polycoef="0 0.1 0 0 0"/></equality>'
    model = mass_model(more=more).replace('"slide" axis', '"hinge" axis')
    task = task_of(model.replace("</worldbody>", idler), reward="slide.qvel")
    loop = loop_of(task, "force = 2 * (3 - v)")
    assert loop.stable and loop.growth_rate < -1 and loop.observations[1] == pytest.approx(3)


def test_a_saturated_runaway_and_a_clock_are_no_rest():
    task = task_of(mass_model('damping="100"'))
    assert "no rest" in loop_of(task, "force = 200").note
    assert "no rest" in loop_of(task, f"{PD} + sin(phase(3))").note


def test_a_swing_that_earns_more_than_rest_is_a_gait():
    observations, rest = 'speed = "pivot.qvel"', '[start]\n"pivot.qpos" = 0.5'
    law = "torque = 0.1 * tanh(5 * speed)"
    swinging = loop_of(task_of(PENDULUM, observations, "pivot.qpos^2", rest, period=0.04), law)
    assert not swinging.applies and swinging.stable and math.isnan(swinging.phase_margin)
    hunting = loop_of(task_of(PENDULUM, observations, "-pivot.qpos^2", rest, period=0.04), law)
    assert hunting.applies and not hunting.stable


@pytest.mark.parametrize(
    ("model", "reward", "reason"),
    [
        (HOPPER, "exp(-(body.vx - 0.6)^2)", "the task asks for ahead.qvel, which takes a gait"),
        (HOPPER, "-(body.vx - tanh(3 - body.x))^2", ""),
        (HOPPER, "body.z", ""),
        (HOPPER.replace('capsule" fromto="0 0 0 0 0 -.28', "sphere"), "body.vx", ""),
        (PENDULUM, "pivot.qvel", "the task asks for pivot.qvel, which takes a periodic motion"),
        (PENDULUM, "-(0.125 * pivot.qvel^2 - 4.9 * (1 + cos(pivot.qpos)))^2 - pivot.qvel^2", ""),
    ],
)
def test_a_task_that_pays_for_unsteady_motion_never_rests(model, reward, reason):
    assert why_never_rests(task_of(model, 'one = "1"', reward).scenario) == reason


def test_a_requirement_for_speed_refuses_a_requirement_for_a_margin():
    rest = '[requirements]\nrobust = "phase_margin > 30"\nquick = "mean(body.vx) {} 0.5"'
    task_of(HOPPER, 'one = "1"', "1", rest.format("<"))
    with pytest.raises(gpcompile.InputError, match=r"line 9.*which takes a gait"):
        task_of(HOPPER, 'one = "1"', "1", rest.format(">"))


def test_only_a_task_file_has_a_loop():
    task = resolve("inverted_pendulum")
    assert (
        "task file"
        in analyse_loop(task, law_for(task, f"{task.interface.actions[0].name} = 0")).note
    )


def test_a_rolling_robot_that_drives_in_a_circle_has_a_stable_loop():
    task, graph = robot("balancer")
    loop = analyse_loop(task, graph, commands=[0.5, 1.2])
    assert loop.growth_rate < -0.1 and len(loop.ignored) == 5
    assert loop.observations[2] == pytest.approx(1.2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["furuta", "quadrotor", "balancer"])
def test_a_robots_delay_margin_is_where_simulation_begins_to_oscillate(name):
    task, graph = robot(name)
    task = task.under([Condition("joint_friction", 0, 0)] if name != "quadrotor" else [])
    loop = analyse_loop(task, graph)
    model = loop.plant.model
    steps = math.floor(loop.delay_margin / model.opt.timestep) + np.arange(2)
    nudge = 0.01 * np.cos(np.arange(model.nv))
    start = {"qpos": loop.state[loop.plant.qpos], "qvel": nudge, "act": loop.state[loop.plant.act]}
    start = {field: x for field, x in start.items() if x.size}
    commands = {x: 0 for x in task.setup.inputs.parameters if x.endswith(".command")}
    given = {"delay": steps * model.opt.timestep} | start | commands
    cases = make_cases(np.zeros(2, np.uint64), given)
    episodes = play(task.mujoco.stepper(False), as_actor(graph, task), cases, 1500)
    inside, outside = (np.diff(x.actions[-200:], axis=0).std() for x in episodes)
    reach = task.interface.actions[0].high
    assert inside < 1e-3 * reach and outside > 0.05 * reach
