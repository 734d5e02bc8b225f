"""What the names, the starts and the actions of a task file mean, on each engine."""

from pathlib import Path

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.task_files import cart, task_on

import gpcompile
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.transfer import wiring

pytestmark = pytest.mark.usefixtures("here")
SEEDS = fresh_seeds(8, 0, Stream.REPORTING)

FLYER = """
<mujoco>
  <option timestep="0.005"/>
  <worldbody>
    <body name="hull" pos="0 0 1" euler="0 0 30">
      <freejoint/><geom type="box" pos=".1 .05 0" size=".1 .2 .05" euler="10 20 30"/>
      <body name="tail-fin" pos="-.3 0 0" euler="20 0 0">
        <joint name="fin" axis="0 0 1"/><geom pos="-.1 0 0" size=".05"/>
        <site name="imu" pos="-.1 .1 0" euler="0 40 0"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="fin" ctrlrange="-.1 .1"/></actuator>
  <sensor><accelerometer name="acc" site="imu"/><rangefinder name="unread" site="imu"/></sensor>
</mujoco>
"""
PARTS = [v + axis for v in ("", "v", "local_v", "w", "g") for axis in "xyz"] + [
    "roll",
    "pitch",
    "yaw",
]
START = {"hull.roll": 0.3, "hull.pitch": -0.4, "hull.x": 2, "hull.local_vx": 1, "hull.wz": 3}


def by_mujoco(model, data, kind, name):
    part = data.site(name) if kind == mujoco.mjtObj.mjOBJ_SITE else data.body(name)
    turn, world, local = Rotation.from_matrix(part.xmat.reshape(3, 3)), np.zeros(6), np.zeros(6)
    for result, is_local in ((world, 0), (local, 1)):
        mujoco.mj_objectVelocity(model, data, kind, part.id, result, is_local)
    down, angles = turn.inv().apply([0, 0, -1]), turn.as_euler("ZYX")[::-1]
    return [*part.xpos, *world[3:], *local[3:], *local[:3], *down, *angles]


@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_names_read_the_state_at_the_end_of_the_period(engine):
    names = [f"{owner}.{part}" for owner in ("tail_fin", "imu") for part in PARTS]
    names += ["acc.x", "acc[1]", "acc.z", "fin.qvel", "fin", "time"]
    lines = [f'seen_{k} = "{name}"' for k, name in enumerate(names)]
    lines += ["[start]", *(f'"{name}" = {value}' for name, value in START.items())]
    task = resolve(task_on(FLYER, "\n".join(["[observations]", *lines])))
    opened = open_engine(task, engine, threads=1)
    (episode,) = opened.record(lambda seen: np.ones((1, 1)), SEEDS[:1])

    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(FLYER))
    turn = Rotation.from_euler("ZYX", [np.radians(30), -0.4, 0.3])
    data.qpos[:7] = 2, 0, 1, *turn.as_quat(scalar_first=True)
    data.qvel[:6], data.ctrl = (*turn.apply([1, 0, 0]), 0, 0, 3), 0.1
    mujoco.mj_step(model, data, 2 * 20)
    mujoco.mj_forward(model, data)
    expected = by_mujoco(model, data, mujoco.mjtObj.mjOBJ_XBODY, "tail-fin")
    expected += by_mujoco(model, data, mujoco.mjtObj.mjOBJ_SITE, "imu")
    expected += [*data.sensor("acc").data, data.qvel[-1], 0.1, 0.2]
    assert opened.name == engine and np.abs(data.sensor("acc").data).max() > 0.1
    np.testing.assert_allclose(episode.observations[20], expected, atol=2e-4)


@pytest.mark.slow
def test_one_seed_is_one_episode_on_every_engine():
    task = resolve(cart("[-1, 1]", "{ low = -1, high = 1, every = 0.25 }", "> 0.8", "> 2.4"))

    def play(engine):
        return open_engine(task, engine, threads=1).record(lambda x: x[:, 2:] * 0.1, SEEDS)

    theirs = play("mujoco")
    assert {x.ended for x in theirs} == {True, False}
    for episodes in map(play, ("native", "xla")):
        for ours, truth in zip(episodes, theirs, strict=True):
            assert ours.ended == truth.ended
            np.testing.assert_allclose(ours.observations, truth.observations, atol=1e-4)
            np.testing.assert_allclose(ours.rewards, truth.rewards, atol=1e-4)
    commands = next(x for x in theirs if not x.ended).observations[:, 2]
    assert list(np.flatnonzero(np.diff(commands)) + 1) == [25, 50, 75, 100]


def test_starts_and_commands_are_even_and_independent():
    stepper = resolve(cart("<option", '<size memory="32K"/><option')).mujoco.stepper(True)
    angle, speed, command = stepper.reset(np.arange(1000, dtype=np.uint64), 1).T
    for values, reach in ((angle, 0.1), (command, 1)):
        np.testing.assert_allclose(np.sort(values) / reach, np.linspace(-1, 1, 1000), atol=0.1)
    assert not speed.any() and abs(np.corrcoef(angle, command)[0, 1]) < 0.1


@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_touches(engine):
    model = """<mujoco><worldbody><body name="ball" pos="0 0 .2"><joint type="slide"/>
        <geom size=".1"/></body></worldbody>
        <actuator><motor joint="joint_0" ctrlrange="0 1"/></actuator></mujoco>"""
    model = model.replace("<joint ", '<joint name="joint_0" ')
    lines = '[observations]\nz = "ball.z"\nlanded = "ball.touches"'
    task = resolve(task_on(model, lines, 'floor = true\nfails = "ball.touches"'))
    (episode,) = open_engine(task, engine, threads=1).record(lambda x: 0 * x[:, :1], SEEDS[:1])
    height, landed = episode.observations.T
    assert episode.ended and landed[-1] == 1 and list(landed) == list(height < 0.1)


SERVOS = """
<mujoco>
  <worldbody><body><joint name="a" range="-90 90"/><geom size=".1"/>
    <body><joint name="b" axis="1 0 0"/><geom size=".1"/></body></body></worldbody>
  <actuator>
    <position joint="a" kp="5" ctrlrange="-1 1"/><motor name="lift" joint="b" ctrlrange="1 3"/>
  </actuator>
  <keyframe><key name="bent" qpos=".5 0"/><key name="held" qpos=".5 0" ctrl=".2 2"/></keyframe>
</mujoco>
"""


@pytest.mark.parametrize(
    ("lines", "rests"),
    [
        ("", [0, 1]),
        ('[start]\n"a.qpos" = [0.2, 0.4]', [0.3, 1]),
        ('[start]\nkeyframe = "bent"', [0.5, 1]),
        ('[start]\nkeyframe = "held"', [0.2, 2]),
        ("[actions]\nlift = { rest = 2.5 }\na = { low = 0.1 }", [2.5, 0.1]),
    ],
)
def test_rest(lines, rests):
    task = resolve(task_on(SERVOS, f'[observations]\nx = "a.qpos"\n{lines}'))
    assert [x.rest for x in task.interface.actions] == rests
    assert {x.name: x.unit for x in task.interface.actions} == {"a": "rad", "lift": "N m"}


def test_an_actuator_without_an_action_holds_its_rest_and_nan_is_rest():
    lines = (
        '[observations]\nx = "a.qpos"\ny = "lift"\n[actions]\nlift = {}\n[start]\nkeyframe = "held"'
    )
    engine = open_engine(resolve(task_on(SERVOS, lines)), "mujoco", threads=1)
    (episode,) = engine.record(lambda x: np.full((1, 1), np.nan), SEEDS[:1])
    assert set(episode.observations[:, 1]) == {2}
    assert episode.observations[10, 0] < 0.4


ARM = """<?xml version="1.0"?>
<robot name="arm">
  <link name="base"><collision><geometry><box size=".2 .2 .2"/></geometry></collision></link>
  <link name="boom">{mass}<collision><geometry>{shape}</geometry></collision>
    <visual><geometry><mesh filename="package://arm/missing.dae"/></geometry></visual></link>
  <link name="tool"/>
  <joint name="turn" type="revolute"><parent link="base"/><child link="boom"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="2" effort="4" velocity="7"/></joint>
  <joint name="grip" type="fixed"><parent link="boom"/><child link="tool"/>
    <origin xyz=".5 0 0"/></joint>
</robot>
"""
MASS = """<inertial><mass value="1"/>
    <inertia ixx=".1" iyy=".1" izz=".1" ixy="0" ixz="0" iyz="0"/></inertial>"""


def arm(action, head="", shape='<sphere radius=".1"/>', name="arm.urdf"):
    lines = '[observations]\nangle = "turn.qpos"\nspeed = "turn.qvel"\nreach = "tool.x"\n'
    lines += f'[actions]\nm = {{ joint = "turn", {action} }}'.replace(",  }", " }")
    return resolve(task_on(ARM.format(mass=MASS, shape=shape), lines, head, name))


@pytest.mark.parametrize(
    ("action", "bounds", "command", "steps", "column", "expected"),
    [
        ("", (-4, 4, "N m"), 1, 10, 1, 1),  # a torque of 1 on an inertia of 0.1, for 0.1 s
        ("torque = 2, armature = 0.1", (-2, 2, "N m"), 9, 10, 1, 1),
        ("speed = 0.5", (-4, 4, "N m"), 4, 50, 1, 0.5),
        ("kp = 40, kd = 4", (-1, 2, "rad"), 1.5, 100, 0, 1.5),
        ("kv = 50", (-7, 7, "rad/s"), 1, 50, 1, 1),
    ],
)
def test_motors_and_servos_on_a_urdf(action, bounds, command, steps, column, expected):
    task = arm(action, "self_collision = true")  # the fixed base must not rub on its first link
    (signal,) = task.interface.actions
    engine = open_engine(task, "mujoco", threads=1)
    (episode,) = engine.record(lambda x: np.full((1, 1), command), SEEDS[:1])
    assert (signal.low, signal.high, signal.unit) == bounds
    assert episode.observations[0, 2] == 0.5 and task.mujoco.drawn().opt.timestep == 0.002
    assert episode.observations[steps, column] == pytest.approx(expected, rel=0.01)


def test_a_urdf_keeps_its_own_limits():
    for action in ("torque = 5", "kp = 1, high = 3", "kv = 1, low = -8"):
        with pytest.raises(gpcompile.InputError, match="own limit"):
            arm(action)


def test_a_package_is_found_upwards_and_its_mesh_is_part_of_the_task():
    for folder in ("arm/urdf", "arm/meshes"):
        Path(folder).mkdir(parents=True)
    shape = '<mesh filename="package://arm/meshes/boom.obj"/>'
    with pytest.raises(gpcompile.InputError, match=r"boom\.obj of the link boom cannot be found"):
        arm("", "floor = true", shape, "arm/urdf/arm.urdf")
    assert arm("", "", shape, "arm/urdf/arm.urdf").simulator  # where nothing can meet it
    Path("arm/meshes/boom.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\n")
    task = arm("", "floor = true", shape, "arm/urdf/arm.urdf")
    assert set(task.version.files) == {"task.toml", "arm/urdf/arm.urdf", "arm/meshes/boom.obj"}
    assert not task.mujoco.obstacle


def test_a_mesh_may_be_missing_only_if_it_is_for_looks():
    asset = ("<worldbody>", '<asset><mesh name="m" file="gone.stl"/></asset><worldbody>')
    plain = resolve(cart()).mujoco.drawn()
    looks = resolve(cart(*asset, "<site", '<geom type="mesh" mesh="m" density="0"/><site'))
    assert list(looks.mujoco.drawn().body_mass) == list(plain.body_mass)
    with pytest.raises(gpcompile.InputError, match=r"gone\.stl"):
        resolve(cart(*asset, "<site", '<geom type="mesh" mesh="m"/><site'))


def test_a_signal_keeps_its_letter_case_and_a_policy_in_lower_case_still_fits():
    lower, upper = (resolve(cart('speed = "s', f'{x} = "s')).interface for x in ("fr_v", "FR_v"))
    assert upper.observations[1].name == "FR_v"
    assert wiring(lower, [1], upper).observations == [None, 1, None]
