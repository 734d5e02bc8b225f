"""A model is simulated as it is written, and a URDF means what its specification says."""

import struct
from pathlib import Path

import numpy as np
import pytest
from support.task_files import task_on

import gpcompile
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.linear.task_file import FilePlant
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.file.first_draft import first_draft

pytestmark = pytest.mark.usefixtures("here")
SEEDS = np.arange(1, dtype=np.uint64)


def inertial(moments=(0.01, 0.01, 0.01), origin=""):
    inertia = '<inertia ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"/>'.format(*moments)
    return f'<inertial>{origin}<mass value="1"/>{inertia}</inertial>'


MASS = inertial()
LIMIT = '<limit lower="-1" upper="1" effort="1" velocity="100"/>'
BOX = '<collision><geometry><box size=".3 .3 .1"/></geometry></collision>'


def part(name, kind="revolute", inside=LIMIT, link=MASS, parent="base"):
    """Return a link, and the joint of the same name that carries it."""
    axis = "" if "<axis" in inside else '<axis xyz="0 0 1"/>'
    ends = f'<parent link="{parent}"/><child link="{name}"/>'
    joint = f'<joint name="{name}" type="{kind}">{ends}{axis}{inside}</joint>'
    return f'<link name="{name}">{link}</link>{joint}'


def urdf(*parts):
    return f'<robot name="r"><link name="base">{MASS}</link>{"".join(parts)}</robot>'


def urdf_task(*parts, seen="", head="", tail=""):
    lines = f'[observations]\nq = "a.qpos"\nv = "a.qvel"\n{seen}\n[actions]\nm = {{ joint = "a" }}'
    return resolve(task_on(urdf(*parts), f"{lines}\n{tail}", head, "robot.urdf"))


def play(task, action, engine="mujoco"):
    """Return the observations of one second of a constant action."""
    opened = open_engine(task, engine, threads=1)
    assert opened.name == engine
    return opened.record(lambda seen: np.full((1, 1), action), SEEDS)[0].observations


def wheel(velocity, more="", link=MASS):
    limit = f'<limit lower="-3.14" upper="3.14" effort="1" velocity="{velocity}"/>'
    return part("a", "continuous", limit + more, link)


def test_a_continuous_joint_has_no_stop_and_a_link_without_an_inertial_no_mass():
    task = urdf_task(wheel(1000), part("cover", "fixed", "", BOX, "a"))
    np.testing.assert_allclose(play(task, 1)[-1], [50.1, 100], rtol=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("more", "moment"),
    [("", 0.01), ('<dynamics friction="0.5"/>', 0.01), ('<dynamics damping="0.15"/>', 1e-4)],
)
def test_a_motor_reaches_its_joints_speed_limit_under_any_load(more, moment, sign):
    task = urdf_task(wheel(5, more, inertial([moment] * 3)))
    speeds = sign * play(task, sign)[:, 1]
    assert speeds.max() < 5.05 and speeds[-1] == pytest.approx(5, rel=0.01)
    assert task.mujoco.stepper().scenario.motors.speed_limits == {0: 5}


def test_a_speed_limit_leaves_a_slow_joint_alone_and_brakes_no_fast_one():
    assert play(urdf_task(wheel(5)), 1)[3, 1] == pytest.approx(3, rel=1e-5)
    assert play(urdf_task(wheel(5), tail='[start]\n"a.qvel" = 8'), 1)[-1, 1] == 8


def test_a_wheel_at_its_speed_limit_rolls_without_slip():
    ball = '<collision><geometry><sphere radius=".1"/></geometry></collision>'
    rails = [
        part("x", "prismatic", '<axis xyz="1 0 0"/><limit lower="-9" upper="9"/>', ""),
        part("z", "prismatic", '<origin xyz="0 0 .1"/>' + LIMIT, parent="x"),
    ]
    axle = '<axis xyz="0 1 0"/><limit effort="0.5" velocity="5"/>'
    tyre = part("a", "continuous", axle, inertial([1e-3] * 3) + ball, "z")
    task = urdf_task(*rails, tyre, seen='ahead = "x.qvel"', head="floor = true")
    np.testing.assert_allclose(play(task, 0.5)[-1, 1:], [5, 0.5], rtol=0.02)


def test_a_safety_controller_stops_its_joint_at_the_soft_limit_on_each_engine():
    safety = '<safety_controller soft_lower_limit="-.5" soft_upper_limit=".5" k_position="20" '
    task = urdf_task(part("a", inside=LIMIT.replace("100", "2") + safety + 'k_velocity="40"/>'))
    seen = play(task, 1)
    np.testing.assert_allclose(seen.max(axis=0), [0.5, 2], rtol=0.01)
    np.testing.assert_allclose(play(task, 1, "native"), seen, atol=1e-3)


def test_a_revolute_joint_whose_limit_has_no_range_turns_freely(capsys):
    task = urdf_task(part("a", inside='<limit effort="1" velocity="1000"/>'))
    np.testing.assert_allclose(play(task, 1)[-1], [50.1, 100], rtol=1e-4)
    assert "a can turn without end" in capsys.readouterr().err


def test_a_wheel_with_a_small_weight_on_its_rim_still_rolls_steadily():
    def wheels(grams):
        weight = inertial((0, 0, 0), '<origin xyz=".1 0 0"/>').replace('"1"', f'"{grams / 1000}"')
        parts = wheel(1000), part("weight", "fixed", "", weight, "a")
        return FilePlant(urdf_task(*parts, head="free = true").scenario).wheels

    assert wheels(1) == [6] and wheels(100) == []


def test_a_limit_that_is_left_out_is_zero():
    task = urdf_task(part("a", inside='<limit upper="1" effort="1" velocity="0"/>'))
    assert [play(task, x)[-1, 0] for x in (-1, 1)] == pytest.approx([0, 1], abs=0.01)


def test_a_joint_starts_within_its_range_and_a_mimic_starts_where_its_leader_puts_it():
    follower = part("b", "continuous", '<mimic joint="a" multiplier="-2" offset="0.1"/>')
    for start, first in (("", 0.5), ('[start]\n"a.qpos" = 0.7', 0.7)):
        leader = part("a", inside=LIMIT.replace("-1", "0.5"))
        seen = play(urdf_task(leader, follower, seen='b = "b.qpos"', tail=start), 0.01)
        assert seen[0, 0] == pytest.approx(first) and seen[-1, 0] > first + 0.05
        np.testing.assert_allclose(seen[:, 2], 0.1 - 2 * seen[:, 0], atol=1e-3)


def test_meshes_of_one_name_stay_apart():
    def mesh(side, size, scale=1):
        corners = np.float32([[0, 0, 0], *np.eye(3)]) * np.float32(size)
        faces = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
        body = b"".join(bytes(12) + corners[x].tobytes() + bytes(2) for x in faces)
        Path(side).mkdir(exist_ok=True)
        Path(side, "foot.stl").write_bytes(bytes(80) + struct.pack("<I", 4) + body)
        shape = f'<mesh filename="{side}/foot.stl" scale="{scale} {scale} {scale}"/>'
        return f"{MASS}<collision><geometry>{shape}</geometry></collision>"

    links = [mesh("left", 0.1), mesh("right", 0.5), mesh("left", 0.1, 2), mesh("left", 0.1, 2)]
    task = urdf_task(*(part(name, link=x) for name, x in zip("abcd", links, strict=True)))
    radii = task.mujoco.drawn().geom_rbound
    np.testing.assert_allclose(radii / radii[0], [1, 5, 2, 2], rtol=1e-4)


def test_an_impossible_inertia_is_repaired_with_a_note_and_a_point_mass_needs_none(capsys):
    point = inertial([0, 0, 0], '<origin xyz="0.5 0 0"/>')
    task = urdf_task(wheel(1000, link=point), part("flat", link=inertial([0.01, 0.02, 0.05])))
    moments = np.sort(task.mujoco.drawn().body("flat").inertia)
    np.testing.assert_allclose(moments, [0.02, 0.03, 0.05], rtol=1e-4)
    assert "moments of inertia of flat:" in capsys.readouterr().err
    assert play(task, 1)[-1, 1] == pytest.approx(4, rel=1e-4)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (part("a", inside=""), "joint a: its range is 0 to 0"),
        (part("a", inside=LIMIT.replace("-1", "2")), "joint a: its range is 2 to 1"),
        (part("a", inside=LIMIT.replace("100", "fast")), "joint a: its velocity is 'fast'"),
        (part("a", inside=LIMIT.replace("100", "${top}")), "it is a xacro file"),
        (part("a", link=BOX), "the link a moves, but has no mass"),
        (part("a", "floating", ""), "joint a: .* parent link that is called world"),
        (part("a") + '<link name="loose"/>', "no joint's child. Here that is: base and loose"),
        (part("a") + '<link name="many"/>' * 2000, "limit of 2,000 bodies"),
        (part("0") + "".join(part(k + 1, parent=k) for k in range(500)), "a chain of more"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_urdf_that_cannot_be_followed_is_refused(parts, message):
    with pytest.raises(gpcompile.InputError, match=message):
        urdf_task(parts)


def test_a_first_task_asks_for_a_pose_that_the_joints_can_reach():
    knee = part("a", inside='<limit lower="-2.7" upper="-0.9" effort="1" velocity="9"/>')
    Path("leg.urdf").write_text(urdf(knee, part("b", "continuous", '<mimic joint="a"/>')))
    Path("leg.toml").write_text(first_draft(Path("leg.urdf"), Path(), free=False))
    task = resolve("leg.toml")
    assert [x.name for x in task.interface.actions] == ["a_motor"]
    angles = task.mujoco.stepper().reset(np.arange(20, dtype=np.uint64), 1)[:, 0]
    assert angles.min() < 0 < angles.max() and np.abs(angles).max() < 0.1


SLED = """<mujoco><option timestep="0.005" {}/><worldbody>
    <body name="sled" pos="0 0 .01"><freejoint/><site name="c"/>{}</body>{}</worldbody>
    <actuator><motor site="c" gear="1 0 0 0 0 0" ctrlrange="-1 1"/></actuator></mujoco>"""


@pytest.mark.parametrize(("contact", "speed"), [('friction="0.05"', 0.51), ('condim="1"', 1)])
def test_the_floor_leaves_friction_to_the_model(contact, speed):
    model = SLED.format("", f'<geom type="box" size=".1 .1 .01" mass="1" {contact}/>', "")
    lines = '[observations]\nv = "sled.vx"\n[start]\n"sled.vx" = 1'
    task = resolve(task_on(model, lines, "floor = true"))
    assert play(task, 0)[-1, 0] == pytest.approx(speed, abs=0.01)


@pytest.mark.slow
def test_a_tumbling_body_follows_mujoco_under_implicitfast():
    mass = '<inertial pos=".1 0 .05" euler="10 20 30" mass="1" diaginertia=".01 .02 .027"/>'
    lines = ["[observations]", *(f'w{x} = "sled.w{x}"' for x in "xyz"), "[start]"]
    lines += ['"sled.wx" = 10', '"sled.wy" = 5', '"sled.wz" = 10']
    task = resolve(task_on(SLED.format('integrator="implicitfast"', mass, ""), "\n".join(lines)))
    np.testing.assert_allclose(play(task, 1, "native"), play(task, 1), atol=2e-3)


@pytest.mark.parametrize(
    "crowd",
    [
        '<replicate count="50"><replicate count="50"><body/></replicate></replicate>',
        '<replicate count="99999999"><geom size=".1"/></replicate>',
        '<body><composite type="cable" curve="s" count="5000 1 1" size="1"/></body>',
        '<flexcomp name="f" type="grid" count="99 99 99" spacing="1 1 1" dim="3"/>',
        '<replicate count="40"><include file="row.xml"/></replicate>',
        '<replicate count="40"><attach model="row" prefix="r"/></replicate>',
        '<include file="model.xml"/>',
    ],
)
def test_a_huge_model_is_refused_before_mujoco_reads_it(crowd, monkeypatch):
    monkeypatch.setattr("mujoco.MjSpec", None)
    Path("row.xml").write_text('<mujoco model="row">' + "<body/>" * 60 + "</mujoco>")
    asset = '<asset><model file="row.xml"/></asset></mujoco>'
    model = SLED.format("", BOX, crowd).replace("</mujoco>", asset)
    with pytest.raises(gpcompile.InputError, match="more than the limit of"):
        resolve(task_on(model, '[observations]\nx = "sled.x"'))


@pytest.mark.parametrize(
    "servo",
    [
        'position timeconst="0.1"',
        'position delay="0.05" nsample="30"',
        'intvelocity actrange="-2 2"',
    ],
)
def test_filters_and_delays_start_settled(servo):
    model = f"""<mujoco><worldbody><body><joint name="j"/><geom size=".1"/></body></worldbody>
        <actuator><{servo} joint="j" kp="10" ctrlrange="-2 2"/></actuator>
        <sensor><jointpos name="late" joint="j" delay="0.02" nsample="12"/></sensor></mujoco>"""
    task = resolve(task_on(model, '[observations]\nq = "late.value"\n[start]\n"j.qpos" = 1'))
    np.testing.assert_allclose(play(task, task.interface.actions[0].rest), 1, atol=1e-6)
