"""The model and the task file that a fit writes mean what the fit found."""

import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rigs import GUESS, PENDULUM

from gpcompile.compiler.policy.conditions import Condition, as_table
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.file.schema import TaskFile
from gpcompile.search.fitting.model_file import render_model
from gpcompile.search.fitting.parameters import _of_bodies, list_parameters
from gpcompile.search.fitting.sensors import needed_observations, sensors_of
from gpcompile.search.fitting.subject import Subject
from gpcompile.search.fitting.task_file import render_task
from gpcompile.search.fitting.variants import Variants

ARM = """<mujoco>
  <compiler meshdir="parts" settotalmass="3"/>
  <asset><mesh file="tip.obj"/></asset>
  <worldbody><body name="upper">
    <joint name="shoulder" axis="0 1 0" damping="0.1" stiffness="0.5"/>
    <geom type="capsule" fromto="0 0 0 0.1 0.1 -0.3" size="0.02"/>
    <body name="lower" pos="0 0 -0.3">
      <joint name="elbow" axis="1 0 0"/><geom type="mesh" mesh="tip"/>
    </body>
  </body></worldbody>
  <actuator>
    <motor name="spare" joint="elbow"/>
    <position name="brake" joint="elbow" kp="2" timeconst="0.05"/>
    <position joint="shoulder" kp="9" timeconst="0.02" ctrlrange="-1 1" forcerange="-3 3"/>
    <motor name="lift" joint="elbow" ctrlrange="-2 2"/>
  </actuator>
  <keyframe><key name="home" qpos="0.2 0.1" ctrl="0 0.1 0.2 0.3" act="0.1 0.2"/></keyframe>
</mujoco>"""
HEAD = 'model = "arm.xml"\nperiod = 0.01\nseconds = 1\nreward = "upper.z"\n'
ARM_TASK = f"""{HEAD}
[observations]
angle = "shoulder.qpos"
[actions]
lift = {{ unit = "N m" }}
hold = {{ joint = "elbow", kp = 3, torque = 1, low = -1, high = 1 }}
shoulder = {{}}
[start]
keyframe = "home"
"""
CART = """<robot name="cart">
  <link name="base"><inertial><mass value="1"/>
    <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>
  </inertial><collision><geometry><sphere radius="0.1"/></geometry></collision></link>
  <link name="flap"><inertial><mass value="1"/>
    <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>
  </inertial></link>
  <joint name="hinge" type="revolute"><parent link="base"/><child link="flap"/>
    <limit lower="0.2" upper="1" effort="5" velocity="3"/></joint>
</robot>"""
CART_TASK = """model = "cart.urdf"
free = true  # loose
floor = true
self_collision = false
period = 0.0025
seconds = 1
reward = "base.z"
[observations]
angle = "hinge.qpos"
[actions.drive]
joint = "hinge"  # the only one
speed = 20
"""


@pytest.fixture(autouse=True)
def models(here):
    Path("parts").mkdir()
    Path("parts/tip.obj").write_text(
        "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4"
    )
    Path("arm.xml").write_text(ARM)
    Path("cart.urdf").write_text(CART)


def subject_of(text):
    (path := Path("user.toml")).write_text(text)
    task = resolve(str(path))
    return Subject(task, TaskFile(path), task.scenario, [], [], task.interface.period, {})


def written(subject, conditions=()):
    """Write both files for some model other than the user's, and load them."""
    sensors = sensors_of(subject.scenario, [0], 0)
    every = list_parameters(subject.scenario, (), sensors, np.ones(1), 0.1)
    variants, folder = Variants(subject.scenario.model, every), Path("deep/fitted")
    folder.mkdir(parents=True)
    (folder / "model.xml").write_text(render_model(subject, variants, variants.typical(), folder))
    (folder / "task.toml").write_text(text := render_task(subject, conditions))
    assert all(comment in text for comment in re.findall("#.*", subject.file.text))
    fields = {name: x[0] for name, x in variants.fields_at(variants.typical()[None]).items()}
    return resolve(str(folder / "task.toml")), fields


def test_the_actions_come_first_and_keep_their_units_and_rests():
    task, fields = written(subject := subject_of(ARM_TASK))
    model = mujoco.MjModel.from_xml_path("deep/fitted/model.xml")
    assert [model.actuator(k).name for k in range(model.nu)] == [
        "lift",
        "hold",
        "shoulder",
        "brake",
    ]
    assert task.interface.actions == subject.task.interface.actions
    assert model.key_ctrl[0].tolist() == [0.3, 0, 0.2, 0.1] and model.key_act[0].tolist() == [
        0.2,
        0.1,
    ]
    for name, values in fields.items():
        expected = values[[3, 4, 2, 1]] if name.startswith("actuator") else values
        assert getattr(model, name) == pytest.approx(expected, rel=1e-5), name


def test_a_urdf_keeps_its_floor_its_speed_limit_and_its_start():
    task, _ = written(subject := subject_of(CART_TASK))
    old, new = subject.scenario, task.scenario
    assert (new.model.nq, new.model.ngeom, new.substeps) == (8, 2, old.substeps)
    assert new.motors.speed_limits == {6: 3} and new.motors.governor is not None
    assert new.start.fixed["qpos"][-1] == 0.2
    assert task.requirements == subject.task.requirements and task.requirements


@pytest.mark.parametrize(
    "tables",
    [
        """[observations]
        a = { value = "shoulder.qpos", Noise = 1, bias = [-1, 1], resolution = 0.1 }  # one
        [Conditions]  # two
        delay = [0, 0.02]  # three
        mass = [0.5, 2]
        damping = [0.8, 1.2]
        # four
        [start]""",
        """conditions = { delay = 0.02, damping = [0.8, 1.2], mass = { upper = 2 } }
        [observations.a]
        value = "shoulder.qpos"
        noise = 1  # one
        resolution = 0.1""",
        """observations.a = "shoulder.qpos"
        [conditions.noise]
        a = 1
        [conditions]
        a.resolution = 0.1
        upper = { mass = 2 }
        damping = { shoulder = [0.8, 1.2] }
        delay = [
          0, 0.02]""",
        """conditions.damping = [0.8, 1.2]
        conditions.resolution = 0.1
        conditions.delay = 0.02
        observations = { a = { value = "shoulder.qpos", noise = 1 } }""",
        """[observations]
        a = "shoulder.qpos"
        [conditions.damping]
        shoulder = [0.8, 1.2]
        [conditions.delay]
        low = 0
        high = 0.02
        [conditions.resolution]
        a = 0.1""",
    ],
)
def test_the_fit_replaces_the_conditions_that_it_found_and_keeps_the_others(tables):
    found = [
        Condition("delay", 0.004, 0.006),
        *(Condition("mass", 0.99, 1.01, body) for body in ("upper", "lower")),
        Condition("bias", -0.01, 0.02, "a"),
        Condition("noise", 0.003, 0.003, "a"),
    ]
    task, _ = written(subject_of(f"{HEAD}actions = {{ lift = {{}} }}\n{tables}"), found)
    others = [x for x in task.conditions if x not in found]
    assert set(found) < set(task.conditions), as_table(task.conditions)
    assert [(x.kind, x.low, x.high) for x in others] == [
        ("damping", 0.8, 1.2),
        ("resolution", 0.1, 0.1),
    ]


def test_only_observations_that_follow_from_the_physics_and_the_log_are_fitted():
    observations = {
        "goal": "target",
        "miss": "target - shoulder.qpos",
        "secret": "other - elbow.qpos",
        "speed": "shoulder.qvel",
        "derived": "rate(miss)",
        "smooth": "lowpass(elbow.qvel, 0.02)",
        "summed": "integral(elbow.qpos, 9)",
    }
    lines = "".join(f'{name} = "{value}"\n' for name, value in observations.items())
    commands = "[commands]\ntarget = [-1, 1]\nother = [-1, 1]\n[actions]\nlift = {}"
    scenario = subject_of(f"{HEAD}[observations]\n{lines}{commands}").scenario
    sensors = sensors_of(scenario, range(len(observations)), 15)
    assert [x.name for x in sensors.signals] == ["miss", "speed", "smooth"]
    assert sensors.left_out == ["secret", "summed"]
    assert sensors.warm_ups[:2] == [0, 0] and 4 < sensors.warm_ups[2] < 15
    assert needed_observations(scenario) == [1, 2, 6]
    assert sensors_of(scenario, [1, 3], 15).left_out == ["miss"]  # without its command


@pytest.fixture(scope="module")
def bodies():
    model = mujoco.MjModel.from_xml_string(PENDULUM.format(**GUESS))
    return Variants(model, list(_of_bodies(model)))


@given(st.lists(st.floats(-8, 8), min_size=7, max_size=7))
def test_every_inertia_is_one_that_a_rigid_body_can_have(bodies, coordinates):
    fields = bodies.fields_at(np.array([coordinates]))
    least, middle, most = np.sort(fields["body_inertia"][0, 1])
    assert fields["body_mass"][0, 1] > 0 and least > 0 and least + middle >= most
