"""The native engine's contacts are those of MuJoCo's C engine, and it leaves out none."""

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mujoco import mjx
from scipy.spatial.transform import Rotation
from support.lowered import LANES, native
from support.models import SHAPES, WHEEL
from support.springs import assert_alike
from support.task_files import task_on
from support.toys import random_linear_graphs, seeds

import gpcompile
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.contact_pairs import contact_pairs
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.mjx.collisions import put_model
from gpcompile.runtime.tasks.mjx.patches import shortcuts
from gpcompile.runtime.tasks.mujoco.obstacles import obstacle_of
from gpcompile.runtime.tasks.mujoco.reach import without_unreachable_pairs

RIGHT_ANGLES = Rotation.create_group("O")
SEARCHED = ["cylinder box"] + [
    pytest.param(pair, marks=pytest.mark.slow)
    for pair in (
        "sphere ellipsoid", "capsule ellipsoid", "ellipsoid ellipsoid", "capsule cylinder",
        "ellipsoid cylinder", "cylinder cylinder", "ellipsoid box",
    )
]  # fmt: skip


def model_of(pair, margin=0.0, flags=""):
    """Return a model whose first geom stands still, and whose second is free."""
    first, second = (SHAPES[kind] for kind in pair.split())
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco><option><flag {flags}/></option><asset>{WHEEL}</asset><worldbody>
      <geom {first} euler="10 20 30" margin="{margin}"/><body><freejoint/><geom {second}/></body>
    </worldbody></mujoco>""")


def touching(model, count):
    """Yield poses that overlap by up to 2 mm. In every other one, a face lies nearly flat."""
    rng, data = np.random.default_rng(0), mujoco.MjData(model)
    fixed, free = Rotation.from_quat(model.geom_quat, scalar_first=True)
    for k in range(count):
        turn, way = Rotation.random(None, rng), rng.normal(size=3)
        if k % 2:
            tilt = Rotation.from_euler("zxy", [rng.uniform(0, 7), *rng.normal(0, 0.005, 2)])
            turn = fixed * tilt * RIGHT_ANGLES[rng.integers(24)] * free.inv()
            way[:2] *= 0.3
        way = fixed.apply([*way[:2], abs(way[2]) + 0.1])
        data.qpos[3:] = turn.as_quat(scalar_first=True)
        limit = model.geom_margin.sum() - rng.uniform(0.0002, 0.002)
        near, far = 0, 2
        for _ in range(16):
            data.qpos[:3] = (middle := (near + far) / 2) * way
            mujoco.mj_fwdPosition(model, data)
            is_deep = data.ncon and data.contact.dist.min() < limit
            near, far = (middle, far) if is_deep else (near, middle)
        yield data.qpos.copy()


def both_contacts(model, poses):
    """Return MuJoCo's contacts and ours in each pose, as rows of distance, position and normal."""
    data, frames, theirs = mujoco.MjData(model), [], []
    for data.qpos in poses:
        mujoco.mj_fwdPosition(model, data)
        frames.append(np.float32(np.hstack([data.geom_xpos, data.geom_xmat])))
        theirs.append(np.column_stack([data.contact.dist, data.contact.pos, data.contact.frame]))
    converted = put_model(model)

    def collide(frame):
        data = mjx.make_data(model, impl="jax")
        data = data.replace(geom_xpos=frame[:, :3], geom_xmat=frame[:, 3:].reshape(2, 3, 3))
        contact = mjx.collision(converted, data)._impl.contact
        return contact.dist, contact.pos, contact.frame[:, 0]

    with shortcuts():
        call = native(collide, frames[0])
    batches = np.resize(frames, (-(-len(frames) // LANES), LANES, 2, 12))
    ours = np.concatenate([np.dstack(call(batch)) for batch in batches])
    margin = model.geom_margin.sum()
    return [(x[:, :7], y[y[:, 0] < margin]) for x, y in zip(theirs, ours, strict=False)]


def assert_same(theirs, ours, tolerance):
    assert len(ours) == len(theirs) > 0
    apart = np.abs(theirs[:, None] - ours).max(axis=2)
    assert max(apart.min(axis=0).max(), apart.min(axis=1).max()) < tolerance


@pytest.mark.parametrize("pair", ["plane mesh", "box box"])
def test_each_contact_is_mujocos(pair):
    model = model_of(pair, margin=0.001)
    contacts = both_contacts(model, touching(model, 96))
    assert {1, 2, 4} <= {len(theirs) for theirs, _ in contacts}
    for theirs, ours in contacts:
        assert_same(theirs, ours, 2e-5)


@pytest.mark.parametrize("pair", SEARCHED)
def test_the_deepest_contact_is_mujocos(pair):
    model = model_of(pair, margin=0.001, flags='multiccd="disable"')
    for (theirs,), ours in both_contacts(model, touching(model, 96)):
        assert ours[:, 0].min() == pytest.approx(theirs[0], abs=1e-4)
        np.testing.assert_allclose(ours[0, 4:], theirs[4:], atol=0.02)
        if len(ours) == 1:
            np.testing.assert_allclose(ours[0, 1:4], theirs[1:4], atol=0.002)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pair", "height", "turn", "count"),
    [
        ("box box", 0.1, [0, 0, 0], 4),
        ("box cylinder", 0.13, [90, 0, 0], 2),
        ("cylinder capsule", 0.1, [90, 0, 0], 2),
        ("cylinder cylinder", 0.1, [0, 0, 0], 4),
    ],
)
def test_a_shape_that_lies_flat_on_another_is_supported_as_in_mujoco(pair, height, turn, count):
    model = model_of(pair)
    fixed = Rotation.from_quat(model.geom_quat[0], scalar_first=True)
    quat = (fixed * Rotation.from_euler("xyz", turn, degrees=True)).as_quat(scalar_first=True)
    ((theirs, ours),) = both_contacts(model, [[*fixed.apply([0, 0, height - 0.001]), *quat]])
    assert len(ours) == len(theirs) == count
    np.testing.assert_allclose(ours[:, 0], theirs[:, 0], atol=1e-5)
    # On a disc, MuJoCo picks four corners of a polygon, which need not be centred.
    np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=0.01)
    assert ours[:, 1:4].var(axis=0).sum() == pytest.approx(theirs[:, 1:4].var(axis=0).sum(), 0.05)


def arm(shoulder='range="-45 45"', wall=".3 0 1", option=""):
    """Return a hanging arm in the plane y = 0. A mesh beside it would keep it off `native`."""
    return mujoco.MjModel.from_xml_string(f"""
    <mujoco><option>{option}</option><asset>{WHEEL}</asset><worldbody>
      <geom type="plane" size="0 0 1"/><geom type="mesh" mesh="wheel" pos="{wall}"/>
      <body pos="0 0 1"><joint axis="0 1 0" {shoulder}/><geom size=".02" pos="0 0 -.15"/>
        <body pos="0 0 -.3"><joint axis="0 1 0" range="-10 10"/>
          <geom type="cylinder" size=".02 .05" pos="0 0 -.05"/>
    </body></body></worldbody></mujoco>""")


@pytest.mark.parametrize(
    ("model", "can_touch"),
    [
        (arm(wall="0 0 1.35"), False),
        (arm(shoulder="", wall="0 .2 .7"), False),
        (arm(wall=".3 0 .8"), True),
        (arm('range="-60 60"', wall=".4 0 .95"), True),  # only past the limit, which is soft
        (arm('range="-45 45" solreflimit="1 1"', "0 0 1.35"), True),
        (arm(wall="0 0 1.35", option='<flag limit="disable"/>'), True),
    ],
)
def test_a_pair_out_of_reach_is_no_obstacle(model, can_touch):
    assert obstacle_of(model) == "collisions of a cylinder with a mesh" * can_touch


@settings(max_examples=15, deadline=None)
@given(st.integers(0, 2**32))
def test_no_pair_that_touches_is_left_out(seed):
    rng = np.random.default_rng(seed)

    def link(inner):
        kind = rng.choice(["hinge", "hinge", "hinge", "slide"])
        reach = rng.uniform(0.01, 0.2 if kind == "slide" else 1.5)
        axis, pos, centre = (" ".join(map(str, x)) for x in rng.normal(0, 0.12, (3, 3)))
        shape = SHAPES[rng.choice(list(SHAPES)[1:])]
        joint = f'<joint type="{kind}" axis="{axis}" range="{-reach} {reach}"/>'
        return f'<body pos="{pos}">{joint}<geom {shape} pos="{centre}"/>{inner}</body>'

    model = mujoco.MjModel.from_xml_string(f"""
    <mujoco><compiler angle="radian"/><asset>{WHEEL}</asset><worldbody>
      <geom {SHAPES["plane"]} pos="0 0 -.4"/>{link(link(link("")))}{link("")}
    </worldbody></mujoco>""")
    kept = {frozenset(geoms) for geoms, _ in contact_pairs(without_unreachable_pairs(model))}
    data = mujoco.MjData(model)
    for data.qpos in rng.uniform(*model.jnt_range.T, (300, model.njnt)):
        mujoco.mj_fwdPosition(model, data)
        assert set(map(frozenset, data.contact.geom.tolist())) <= kept


@pytest.mark.usefixtures("here")
def test_without_self_collision_a_robot_still_meets_all_else():
    robot = """
    <mujoco><worldbody>
      <geom name="wall" size=".1" contype="2" conaffinity="0"/>
      <body pos="0 0 1"><geom name="base" size=".1"/>
        <body><joint name="a"/><geom name="arm" size=".1" conaffinity="3"/>
          <body><joint/><geom name="hand" size=".1"/></body></body></body>
      <body pos="1 0 1"><freejoint/><geom name="ball" size=".1"/></body>
    </worldbody><contact><pair geom1="base" geom2="hand"/></contact>
    <actuator><motor joint="a" ctrlrange="-1 1"/></actuator></mujoco>"""

    def pairs(head):
        model = resolve(task_on(robot, '[observations]\nq = "a.qpos"', head)).scenario.model
        return {frozenset(model.geom(x).name for x in geoms) for geoms, _ in contact_pairs(model)}

    inner = {frozenset(["base", "arm"]), frozenset(["base", "hand"])}
    assert inner < (usual := pairs("floor = true"))
    assert pairs("floor = true\nself_collision = false") == usual - inner
    with pytest.raises(gpcompile.InputError, match="set contype and conaffinity"):
        pairs("self_collision = true")


@pytest.mark.slow
@pytest.mark.usefixtures("here")
def test_a_task_with_a_mesh_runs_on_native_and_cuda_and_not_on_xla(stand_in):
    model = f"""
    <mujoco><asset>{WHEEL}</asset><worldbody><body pos="0 0 .15" euler="50 10 0">
      <joint name="drop" type="slide" axis="0 1 1"/><joint name="spin" damping=".01"/>
      <geom {SHAPES["mesh"]}/>
    </body></worldbody><actuator><motor joint="spin" ctrlrange="-1 1"/></actuator></mujoco>"""
    task = resolve(task_on(model, '[observations]\nz = "drop.qpos"', "floor = true"))

    def play(engine):
        opened = open_engine(task, engine, threads=1)
        assert opened.name == engine
        return opened.record(lambda seen: 0 * seen, np.zeros(1, np.uint64))[0].observations

    np.testing.assert_allclose(play("native"), play("mujoco"), atol=1e-3)
    on_gpu = open_engine(task, "cuda", threads=1)
    programs = encode(random_linear_graphs(task.interface, 2, scale=0.5), 1)
    assert_alike(*(x.run(programs, seeds(4), 30) for x in (on_gpu, on_gpu.on_cpu)))
    with pytest.raises(gpcompile.InputError, match="xla engine cannot take collisions of a plane"):
        play("xla")
