"""Gaits from the model: the legs, the sensors, the commands, and the law that joins them."""

import functools
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.memory import timed

import gpcompile
from gpcompile.compiler.policy.equations import parse_for
from gpcompile.compiler.policy.interface import rests_of
from gpcompile.compiler.policy.laws import graph_of_law, law_of
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.tasks import resolve
from gpcompile.search.evolution.grow_prune import lineage as descent
from gpcompile.search.evolution.grow_prune.lineage import Derived
from gpcompile.search.laws.derived import DerivedFrame
from gpcompile.search.starts.derive import derive_starts
from gpcompile.search.starts.legs.anatomy import find_body
from gpcompile.search.starts.legs.probes import probe_of
from gpcompile.search.starts.legs.walker import find_walker

EXAMPLE = Path(__file__).parents[3] / "examples/robots/quadruped.toml"
TEXT = EXAMPLE.read_text()
MODEL = EXAMPLE.with_suffix(".xml").read_text()
WHEEL = '<body pos="0 0 -0.14"><joint/><geom class="foot" pos="0 0 0"/></body>'
BODY = TEXT[TEXT.index("[actions]") : TEXT.index("[commands]")]


def write_task(folder, reward, observations, commands="", model=MODEL, body=BODY):
    (folder / "robot.xml").write_text(model)
    lines = "\n".join(f'{word} = "{value}"' for word, value in observations.items())
    head = f'model = "robot.xml"\nperiod = 0.02\nseconds = 2\nreward = "{reward}"'
    (folder / "task.toml").write_text(f"{head}\n[observations]\n{lines}\n{body}{commands}")
    return resolve(str(folder / "task.toml"))


def describe(signals):
    return {x: (y.expr.text, pytest.approx(y.scale, rel=0.02)) for x, y in signals.items()}


@functools.cache
def example():
    task = resolve(str(EXAMPLE))
    return task, derive_starts(task)


def test_the_legs_have_their_corners_and_their_own_kinematics():
    task = example()[0]
    body = find_body(probe_of(task), np.array(rests_of(task.interface.actions)))
    assert [(x.side, x.end) for x in body.legs] == [(1, 1), (-1, 1), (1, -1), (-1, -1)]
    assert body.mass == pytest.approx(4)
    length = 0.28 * np.cos(0.7) + 0.016
    for leg in body.legs:
        np.testing.assert_allclose(leg.foot[:2], [0.15 * leg.end, 0.09 * leg.side], atol=1e-6)
        np.testing.assert_allclose(leg.jacobian[:3, 0], [0, length, 0.04 * leg.side], atol=1e-6)
        np.testing.assert_allclose(leg.jacobian[:3, 1], [-length, 0, 0], atol=1e-6)


def test_signals_are_known_by_what_they_read_whatever_their_names_and_units(tmp_path):
    observations = {
        "pitch": "trunk.roll * 180 / pi",
        "roll": "-trunk.gx",
        "vx": "trunk.vx",  # in the world, which is of no use to a robot that turns
        "vy": "1000 * trunk.local_vx",
        "turn": "ahead",
        "forward": "-spin",
        "knee": "rear_left_knee.qpos",
    }
    reward = "5 - (trunk.local_vx - 0.3 * ahead)^2 - (trunk.wz - spin)^2 - trunk.local_vy^2"
    commands = "[commands]\nahead = [-1, 1]\nspin = [-1, 1]"
    walker = find_walker(write_task(tmp_path, reward, observations, commands))
    assert describe(walker.signals) == {
        "roll": ("pitch", np.pi / 180),
        "pitch": ("roll", -1),
        "vx": ("vy", 0.001),
        "angle8": ("knee - fixed(1.4)", 1),
    }
    assert walker.goal["vy"] == 0
    assert walker.goal["vx"].expr.text == "turn"
    assert walker.goal["vx"].scale == pytest.approx(0.3, abs=0.03)
    assert describe({"wz": walker.goal["wz"]}) == {"wz": ("forward", -1)}


@pytest.mark.slow
def test_a_constant_speed_and_a_held_heading_come_from_the_reward(tmp_path):
    reward = "exp(-(trunk.vx + 0.4)^2 - trunk.vy^2 - trunk.yaw^2)"
    walker = find_walker(write_task(tmp_path, reward, {"bearing": "trunk.yaw"}))
    assert walker.goal == {"vx": pytest.approx(-0.4, abs=0.02), "vy": 0, "wz": 0}
    assert describe(walker.signals) == {"heading": ("bearing", 1)}


@pytest.mark.parametrize(
    ("reward", "model"),
    [
        ("-trunk.vx^2 - trunk.roll^2", MODEL),
        ("trunk.vx", MODEL.replace('pos="0.15 0.05 0"', 'pos="0.05 0.05 0"')),
        ("trunk.vx", MODEL.replace('conaffinity="1"', 'conaffinity="0"')),
        ("trunk.vx", MODEL.replace('<geom class="foot"/>', WHEEL)),
    ],
    ids=["stands", "lopsided", "touches nothing", "rolls"],
)
def test_no_walker_unless_mirrored_legs_must_travel(tmp_path, reward, model):
    assert find_walker(write_task(tmp_path, reward, {"x": "trunk.roll"}, model=model)) is None


def test_the_first_trot_follows_its_commands_before_any_tuning():
    task, starts = example()
    assert list(dict.fromkeys(x.name for x in starts)) == ["trot", "walk", "pace", "bound"]
    assert len(re.findall(r"\bleg\(", starts[0].text)) == 5
    act = actor_of(graph_of_law(starts[0].law, task.interface), 8)
    model = task.scenario.model
    data = mujoco.MjData(model)
    data.qpos[7:] = rests_of(task.interface.actions)
    for _ in range(100):
        gravity = -data.body("trunk").xmat[6:8]
        data.ctrl = act(np.array([[*gravity, *data.qvel[3:6], 0.4, 0, 0]], "f"))[0]
        mujoco.mj_step(model, data, 5)
    assert data.qpos[0] == pytest.approx(0.8, abs=0.3)
    assert abs(data.qpos[1]) < 0.15 and data.qpos[2] > 0.18


@settings(max_examples=4, deadline=None)
@given(st.integers(0, 1000))
def test_a_tuned_and_grown_gait_keeps_its_symmetry_and_stands_without_a_command(seed):
    task, starts = example()
    start = next(x for x in starts if x.name == "bound")  # whose mirror image has the same phase
    law, rng = parse_for(start.text, task.interface), np.random.default_rng(seed)
    frame = DerivedFrame(task.interface, law, start.modes, dict(start.reaches))
    model, weights = frame.start(rng.normal(size=(8, 8)).astype("f"), ())
    assert (weights == 0).any()
    samples = rng.normal(size=(50, len(frame.signals))).astype("f")
    lineage = descent.begin(model, weights, samples, 0.1, 0.3, Derived("", start.text, ()))
    lineage = descent.grow(lineage, rng, 6, ["mul", "abs", "max"])
    tuned = lineage.distribution.mean + rng.normal(0, 0.003, len(lineage.distribution.mean))
    source = frame.source(lineage.model, tuned)
    act = actor_of(graph_of_law(law_of(source, task.interface), task.interface), 8)
    mirror = np.array([1, -1, -1, 1, -1, 1, -1, -1])
    for reading in rng.normal(0, 0.3, (20, 8)):
        actions, mirrored = act(np.array([reading, mirror * reading], "f")).reshape(2, 2, 2, 3)
    np.testing.assert_allclose(actions, mirrored[:, ::-1] * [-1, 1, 1], atol=1e-5)
    rests = np.array(rests_of(task.interface.actions), "f")
    assert np.abs(actions.ravel() - rests).max() > 0.1
    uncommanded = rng.normal(0, 0.3, (50, 2, 8)) * (np.arange(8) < 5)
    standing = np.array([act(reading.astype("f")) for reading in uncommanded])[30:]
    assert not np.ptp(standing, axis=(0, 1)).any()
    # The knees straighten by what 9.8 N at a lever of 0.09 m takes from 20 N m/rad.
    np.testing.assert_allclose(standing[0, 0, 2::3] - rests[2::3], [0.04] * 2 + [-0.04] * 2, 0.01)


def test_a_delivered_law_has_no_emptied_terms_and_no_limits_on_plain_numbers():
    interface = timed("", 3, 2, bound=100.0).interface
    text = (
        "turn = 0 * i0\no0 = i1 * (i2 - i1 * turn)\no1 = min(5, fixed(4)) + max(2, fixed(0)) * i0"
    )
    frame = DerivedFrame(interface, parse_for(text, interface), (), {"turn": 1})
    lines = frame.source(*frame.start(np.ones((4, 3), "f"), ())).lines
    assert lines == ("o0 = i1 * i2", "o1 = 4 + 2 * i0")


@pytest.mark.slow
def test_six_legs_get_a_tripod_gait_and_a_head_rests(tmp_path):
    rear = MODEL[MODEL.index('<body name="rear_left_shoulder"') : MODEL.rindex("</body>")]
    middle = rear.replace("rear", "middle").replace("-0.15 ", "0 ")
    rows = BODY.splitlines(keepends=True)
    body = "".join(x + x.replace("rear", "middle") * ("rear" in x) for x in rows)
    head = '<body><joint name="neck" range="-1 1"/><geom size="0.02"/></body>'
    model = MODEL.replace(rear, middle + rear + head)
    body = body.replace("[actions]", '[actions]\nneck = { joint = "neck", kp = 1, rest = 0.25 }')
    reward = "exp(-(trunk.vx - 0.3)^2 - trunk.vy^2)"
    task = write_task(tmp_path, reward, {"speed": "trunk.local_vx"}, model=model, body=body)
    start = derive_starts(task)[0]
    uses = re.findall(r"leg\(clock( \+ pi)?, (\w+), (\w+)\)", start.text)
    tripod = {(side, end) for offset, side, end in uses if offset}
    assert tripod == {("left", "front"), ("right", "middle"), ("left", "rear")}
    assert "neck = fixed(0.25)" in start.text
    act = actor_of(graph_of_law(start.law, task.interface), 1)
    (episode,) = open_engine(task, "mujoco", threads=1).record(act, np.zeros(1, np.uint64))
    assert episode.observations[25:].mean() == pytest.approx(0.3, abs=0.12)


@pytest.mark.slow
def test_playgrounds_commands_and_servos_are_found():
    walker = find_walker(resolve("playground:Go1JoystickFlatTerrain"))
    commands = {x: (f"command_{k}", 1) for k, x in enumerate(("vx", "vy", "wz"))}
    assert describe(walker.goal) == commands
    assert describe(walker.signals)["roll"] == ("imu_gy", -1)
    calf = walker.body.legs[0].servos[2]
    assert (calf.gain, calf.offset, calf.kp) == pytest.approx((0.5, -1.8, 35), rel=1e-4)


@pytest.mark.slow
def test_a_short_search_delivers_one_law_for_all_legs(tmp_path):
    done = gpcompile.evolve(str(EXAMPLE), out=tmp_path, steps=600_000, threads=1, progress=False)
    assert Path(done.policy).read_text().count("= leg(") == 4
    assert done.evidence.mean > 130


@pytest.mark.slow
def test_a_size_limit_counts_only_the_operations_that_are_delivered(tmp_path):
    """Pruning a sum to nothing also removes the operations of `leg` that read it."""
    budget = {"steps": 2_000_000, "max_operations": 200}
    done = gpcompile.evolve(str(EXAMPLE), out=tmp_path, threads=1, progress=False, **budget)
    assert 150 < done.operations <= 200
