"""Mirror symmetry: what is found, what is refused, and the law that the two sides share."""

import threading

import numpy as np
import pytest

from gpcompile.compiler.policy.equations import parse_for
from gpcompile.compiler.policy.interface import names_of
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.tasks import resolve
from gpcompile.search.laws.derived import DerivedFrame
from gpcompile.search.laws.initial import with_inputs
from gpcompile.search.runs.checkpoints import Watch
from gpcompile.search.runs.resume import make_request
from gpcompile.search.runs.run import open_judge, search
from gpcompile.search.starts.mirrors.derive import derive_mirrored_gaits, mirror_of

# The second leg's knee has its axis reversed, and its hip has its motor reversed.
MODEL = """
<mujoco>
  <option timestep="0.005"/>
  <default>
    <joint damping="0.5" armature="0.02"/>
    <geom type="capsule" size="0.03" conaffinity="0"/>
  </default>
  <worldbody>
    <geom type="plane" size="9 9 1" conaffinity="1"/>
    <body name="trunk" pos="0 0 0.5">
      <freejoint/>
      <geom fromto="0.05 0 0 0 0 0.2"/>
      <body pos="0 0.1 0">
        <joint name="a" axis="1 0 0"/>
        <geom fromto="0 0 0 0 0 -0.2"/>
        <body pos="0.02 0 -0.2">
          <joint name="b" axis="0 1 0"/>
          <geom fromto="0 0 0 0 0 -0.25"/>
        </body>
      </body>
      <body pos="0 -0.1 0">
        <joint name="c" axis="1 0 0"/>
        <geom fromto="0 0 0 0 0 -0.2"/>
        <body pos="0.02 0 -0.2">
          <joint name="d" axis="0 -1 0"/>
          <geom fromto="0 0 0 0 0 -0.25"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="knee_d" joint="d" gear="5" ctrlrange="-1 1"/>
    <motor name="hip_a" joint="a" gear="5" ctrlrange="-1 1"/>
    <motor name="knee_b" joint="b" gear="5" ctrlrange="-1 1"/>
    <motor name="hip_c" joint="c" gear="-5" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
"""
TASK = """
model = "robot.xml"
period = 0.02
seconds = 1
reward = "trunk.vx - trunk.vy^2"

[observations]
left_roll = "c.qpos"  # the names mislead
right_roll = "a.qpos"
b_rate = "b.qvel"
d_rate = "d.qvel"
lonely = "b.qpos"
tilt = "trunk.gx"
tilt_again = "trunk.gx"
lean = "trunk.gy"
spin = "trunk.wz"
"""


def write_task(folder, model=MODEL, task=TASK):
    (folder / "robot.xml").write_text(model)
    (folder / "task.toml").write_text(task)
    return resolve(str(folder / "task.toml"))


def describe(split, signals):
    words = names_of(signals)
    pairs = {(words[x.first], words[x.second], x.sign) for x in split.pairs}
    return pairs, [words[k] for k in split.kept], [words[k] for k in split.flipped]


def test_the_mirror_follows_the_axes_and_the_gears_and_not_the_names(tmp_path):
    task = write_task(tmp_path)
    mirror = mirror_of(task)
    assert mirror.limbs == 1
    assert describe(mirror.actions, task.interface.actions) == (
        {("hip_a", "hip_c", 1), ("knee_b", "knee_d", -1)},
        [],
        [],
    )
    assert describe(mirror.observations, task.interface.observations) == (
        {("right_roll", "left_roll", -1), ("b_rate", "d_rate", -1)},
        ["tilt"],
        ["lean", "spin"],
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("trunk.vy^2", "trunk.vy"),  # the task prefers one side
        ('gear="-5"', 'gear="-15"'),
        ('<body pos="0 -0.1 0">', '<body pos="0.1 -0.1 0">'),
        ('<motor name="knee_d" joint="d" gear="5" ctrlrange="-1 1"/>', ""),
    ],
)
def test_a_lopsided_robot_or_task_gets_no_mirrored_gait(tmp_path, old, new):
    task = write_task(tmp_path, MODEL.replace(old, new), TASK.replace(old, new))
    assert derive_mirrored_gaits(task, np.random.default_rng(0)) == []


def test_any_gains_give_mirrored_actions_half_a_stride_later(tmp_path):
    task, rng = write_task(tmp_path), np.random.default_rng(0)
    interface, mirror = task.interface, mirror_of(task)
    start = derive_mirrored_gaits(task, rng)[0]
    frame = DerivedFrame(interface, parse_for(start.text, interface), start.modes)
    readings = rng.standard_normal((8, len(interface.observations))).astype(np.float32)
    model, weights = frame.start(readings, ())
    inputs = [list(hole.inputs) for hole in model.outline.holes.values()]
    model, weights = with_inputs(model, weights, inputs)
    weights = rng.uniform(-0.3, 0.3, len(weights))
    weights[0] = 0.25 / interface.period  # the clock's only constant: a stride in four steps

    def reflect(rows, split):
        images = rows.copy()
        images[:, split.flipped] *= -1
        for first, second, sign in split.pairs:
            images[:, [first, second]] = sign * rows[:, [second, first]]
        return images

    act = actor_of(frame.graph(model, weights), readings.shape[1])
    actions = [act(x) for x in (readings, readings, reflect(readings, mirror.observations))]
    np.testing.assert_allclose(actions[2], reflect(actions[0], mirror.actions), atol=1e-5)
    assert np.abs(actions[1] - actions[0]).min() > 1e-4  # so the clock counts


def test_the_delivered_definition_has_only_the_parameters_that_it_reads(tmp_path):
    task = write_task(tmp_path)
    start = derive_mirrored_gaits(task, np.random.default_rng(0))[0]
    frame = DerivedFrame(task.interface, parse_for(start.text, task.interface), start.modes)
    readings = np.zeros((4, len(task.interface.observations)), np.float32)
    text = "\n".join(frame.source(*frame.start(readings, ())).lines)
    assert "leg(beat, sweep):" in text
    assert "= leg(-clock_sin, -clock_cos)" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "action_pair", "kept", "flipped"),
    [
        ("ant", ("hip_1", "hip_4", -1), "torso_quat_y", "torso_spin_z"),
        ("walker2d", ("foot", "foot_left", 1), "torso_angle", None),
        ("playground:WalkerWalk", ("left_knee", "right_knee", 1), "torso_xz", None),
    ],
)
def test_the_mirrors_of_installed_tasks(name, action_pair, kept, flipped):
    task = resolve(name)
    mirror = mirror_of(task)
    assert action_pair in describe(mirror.actions, task.interface.actions)[0]
    _, even, odd = describe(mirror.observations, task.interface.observations)
    assert kept in even
    assert flipped in odd if flipped else not odd


@pytest.mark.slow
def test_a_cheetah_has_no_mirror_since_its_legs_are_front_and_back():
    assert mirror_of(resolve("halfcheetah")).limbs == 0


@pytest.mark.slow
@pytest.mark.parametrize(("given", "may_have_clock"), [({}, True), ({"memory": 0}, False)])
def test_memory_0_forbids_a_clock_although_it_is_the_tasks_default(tmp_path, given, may_have_clock):
    settings = {"task": "ant", "steps": 2_000_000} | given
    request = make_request("evolve", tmp_path, settings, None, False)
    watch = Watch(lambda _: None, threading.Event())
    *_, first_law = search(request, open_judge(request, threads=1).engine, tmp_path, watch)
    assert request.task.memory == 0
    assert bool(first_law) == may_have_clock
