"""Closed forms against MuJoCo's own values, and the laws that are built from them."""

from pathlib import Path

import mujoco
import numpy as np
import pytest

from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.law.tree import Line
from gpcompile.compiler.policy.equations import parse_for
from gpcompile.compiler.policy.laws import graph_of_law
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.tasks import resolve
from gpcompile.search.starts.derive import derive_designs, problem_of
from gpcompile.search.starts.mechanics.coordinates import Coordinates
from gpcompile.search.starts.mechanics.derive import with_mechanics
from gpcompile.search.starts.mechanics.dynamics import Robot
from gpcompile.search.starts.start import Parts, Start

ROBOTS = Path(__file__).parents[3] / "examples/robots"
WORLD = """<mujoco><option timestep="0.01" gravity="0 0 {gravity}"/>
<default><geom contype="0" conaffinity="0" type="capsule" size="0.01"/>
<joint axis="0 1 0"/></default>
<worldbody>{bodies}</worldbody></mujoco>"""
POLE = """<body name="pole"><joint name="hinge" damping="0.001"/>
<geom fromto="0 0 0 0 0 -0.4" mass="0.2"/></body>"""
CART = f"""<body name="cart"><joint name="rail" type="slide" axis="1 0 0"/>
<geom type="sphere" mass="1"/>{POLE}</body>"""
ARM = """<body><joint name="shoulder" damping="0.05"/><geom fromto="0 0 0 0.4 0 0" mass="2"/>
<body pos="0.4 0 0"><joint name="elbow" damping="0.05"/><geom fromto="0 0 0 0.3 0 0" mass="1"/>
<site name="hand" pos="0.3 0 0"/></body></body>"""
UPRIGHT = 'reward = "-cos(hinge.qpos)"'
CENTRED = 'reward = "-cos(hinge.qpos) - rail.qpos^2"'
ARM_SIGNALS = """q1 = "shoulder.qpos"; q2 = "elbow.qpos"; v1 = "shoulder.qvel"; v2 = "elbow.qvel"
[actions]; u1 = { joint = "shoulder", torque = 20 }; u2 = { joint = "elbow", torque = 8 }
[start]; "elbow.qpos" = [0.9, 1.1]"""


class Derived:
    def __init__(self, path):
        self.task = resolve(str(path))
        self.interface = self.task.interface
        problem = problem_of(self.task)
        self.plant = problem.plant
        with np.errstate(all="ignore"):
            self.designs = derive_designs(problem, Parts())
        self.starts = with_mechanics(self.designs)

    def actor(self, text):
        graph = graph_of_law(parse_for(text, self.interface), self.interface)
        return actor_of(graph, len(self.interface.observations))

    def value(self, start, word, states):
        """Return a named line's value in each state, by making it every action."""
        actions = [x.name for x in self.interface.actions]
        lines = [x.source for x in start.law if x.name not in actions]
        act = self.actor("\n".join([*lines, *(f"{x} = {word}" for x in actions)]))
        return act(self.plant.read(states).observations.astype(np.float32))[:, 0]

    def random_states(self, sweep):
        poses, speeds = np.random.default_rng(1).uniform(-1, 1, (2, 20, self.plant.model.nv))
        goal = self.designs[0].point.state[self.plant.qpos]
        pairs = zip(goal + sweep * poses, 5 * speeds, strict=True)
        return np.array([self.plant.state_at(*pair) for pair in pairs])

    def play(self, start):
        plant, state, act = self.plant, self.plant.start, self.actor(start.text)
        low, high = np.array([(x.low, x.high) for x in self.interface.actions]).T
        for _ in range(self.task.episode_steps):
            seen = plant.read(state).observations.astype(np.float32)
            state = plant.step(state, np.clip(act(seen[None])[0], low, high))
        return state


@pytest.fixture
def derive(tmp_path):
    def write(bodies, head, signals, gravity=-9.81, seconds=7):
        (tmp_path / "robot.xml").write_text(WORLD.format(bodies=bodies, gravity=gravity))
        top = f'model = "robot.xml"; period = 0.02; seconds = {seconds}; {head}; [observations]; '
        (tmp_path / "task.toml").write_text((top + signals).replace("; ", "\n"))
        return Derived(tmp_path / "task.toml")

    return write


def energy_of(plant, state):
    data = plant.pose(state)
    mujoco.mj_energyPos(plant.model, data)
    mujoco.mj_energyVel(plant.model, data)
    return data.energy.sum()


@pytest.mark.parametrize(
    "observations",
    [
        'a = "shoulder.qpos"; b = "elbow.qpos"; v = "shoulder.qvel"; w = "elbow.qvel"',
        # Each link's own angle and speed, in other units and senses, and from another zero.
        'a = "90 - shoulder.qpos * 180 / pi"; b = "(shoulder.qpos + elbow.qpos) / (2 * pi)"; '
        'v = "-60 * shoulder.qvel"; w = "lower.wy"',
        'a = "upper.gx"; b = "upper.gz"; c = "lower.gx"; d = "lower.gz"; '
        'v = "shoulder.qvel"; w = "elbow.qvel"',
    ],
    ids=["joints", "links in other units", "sines and cosines"],
)
def test_the_energy_error_is_mujocos_in_any_observations(tmp_path, observations):
    (tmp_path / "task.toml").write_text(
        f'model = "{ROBOTS / "double_pendulum.xml"}"; period = 0.01; seconds = 5; '
        f'reward = "tip.z"; [observations]; {observations}; '
        '[actions]; u = { joint = "elbow", torque = 6 }'.replace("; ", "\n")
    )
    derived = Derived(tmp_path / "task.toml")
    plant, states = derived.plant, derived.random_states(np.pi)
    top, bottom = (energy_of(plant, plant.state_at([x, 0])) for x in (np.pi, 0))
    expected = [(energy_of(plant, x) - top) / ((top - bottom) / 2) for x in states]
    written = derived.value(derived.starts[0], "energy_error", states)
    assert written == pytest.approx(expected, abs=2e-3)
    # The spring on the driven joint acts on its angle within one turn.
    design = derived.designs[-1]
    coordinates = Coordinates(Robot(plant, design.point.state, design.point.trim), design, [])
    bend = coordinates.deviation(1)
    lines = *design.lines, *coordinates.lines, Line("bend", 0.5 * bend.scale * bend.expr)
    bends = 2 * derived.value(Start("", lines), "bend", states)
    assert bends == pytest.approx(np.angle(np.exp(1j * states[:, 1])), abs=1e-3)


@pytest.mark.parametrize(
    ("bodies", "head", "signals"),
    [
        pytest.param(
            POLE,
            UPRIGHT,
            'pump = "hinge.qpos * 180 / pi"; [actions]; u = { joint = "hinge", torque = 0.12 }',
            id="a weak motor, and one encoder with the name of a line",
        ),
        pytest.param(
            CART,
            CENTRED,
            'x = "rail.qpos"; v = "rail.qvel"; angle = "-hinge.qpos"; spin = "hinge.qvel"; '
            '[actions]; u = { joint = "rail", torque = 12 }',
            id="a cart",
        ),
        pytest.param(
            CART,
            CENTRED,
            'x = "1000 * rail.qpos"; s = "sin(hinge.qpos)"; c = "cos(hinge.qpos)"; '
            '[actions]; u = { joint = "rail", kv = 40, low = -2, high = 2, torque = 40 }',
            id="a cart with a speed command, and no speed sensor",
        ),
    ],
)
def test_a_pendulum_swings_up_from_exact_rest_before_any_tuning(derive, bodies, head, signals):
    derived = derive(bodies, head, signals)
    plant = derived.plant
    assert not plant.start.any()
    usual = {start.name: start for start in reversed(derived.starts)}.values()
    for start in usual:
        assert {"energy_error", "balance", "near_top"} <= {line.name for line in start.law}
    assert any(
        np.cos(end[plant.qpos][-1]) < -0.999 and np.abs(end[plant.qvel]).max() < 0.2
        for end in map(derived.play, usual)
    )


def test_each_double_pendulum_start_is_a_small_sketch():
    derived = Derived(ROBOTS / "pendubot.toml")
    assert len({start.text for start in derived.starts}) == len(derived.starts) > 3
    for start in {start.name: start for start in derived.starts}.values():
        assert not parse_sketch(start.text, derived.interface).holes
        assert count_operations(graph_of_law(start.law, derived.interface)) < 80
        assert all(line.comment for line in start.law[:-1])


def test_gravity_terms_are_the_textbooks(derive):
    head = 'reward = "-(shoulder.qpos - 0.3)^2 - (elbow.qpos - 1)^2"'
    derived = derive(ARM, head, ARM_SIGNALS)
    lines = {line.name: line.body.text for line in derived.starts[0].law}
    # 9.81 * (2 * 0.2 + 1 * 0.4) and 9.81 * 1 * 0.15, against a positive angle that points down
    assert lines["gravity_shoulder"] == "-7.85 * cos(q1) - 1.47 * cos(q1 + q2)"
    assert lines["gravity_elbow"] == "-1.47 * cos(q1 + q2)"
    assert lines["u1"].startswith("gravity_shoulder")


def test_a_set_point_is_not_taken_for_a_joints_angle(derive):
    signals = f'miss = "shoulder.qpos - goal"; {ARM_SIGNALS}; [commands]; goal = [-0.2, 0.2]'
    derived = derive(ARM, 'reward = "-miss^2 - (elbow.qpos - 1)^2"', signals)
    lines = {line.name: line.body.text for line in derived.starts[0].law}
    assert lines["gravity_elbow"] == "-1.47 * cos(q1 + q2)"


def test_the_jacobians_transpose_brings_a_hand_to_its_goal(derive):
    signals = f'dx = "1000 * (0.45 - hand.x)"; dz = "1000 * (-0.35 - hand.z)"; {ARM_SIGNALS}'
    derived = derive(ARM, 'reward = "-dx^2 - dz^2"', signals, seconds=4)
    start, plant = derived.starts[0], derived.plant
    assert "moment_elbow" in {line.name for line in start.law}
    assert np.hypot(*plant.read(plant.start).observations[:2]) > 100
    assert np.hypot(*plant.read(derived.play(start)).observations[:2]) < 2


@pytest.mark.parametrize(
    ("bodies", "head", "signals", "gravity"),
    [
        pytest.param(
            CART,
            'reward = "cos(hinge.qpos) - (rail.qpos - 0.3)^2"',
            'x = "rail.qpos"; a = "hinge.qpos"; [actions]; u = { joint = "rail", torque = 9 }',
            -9.81,
            id="a crane",
        ),
        pytest.param(
            ARM, 'reward = "-(shoulder.qpos - 2)^2 - elbow.qpos^2"', ARM_SIGNALS, 0, id="no weight"
        ),
        pytest.param(
            POLE,
            UPRIGHT,
            'lean = "pole.gx"; [actions]; u = { joint = "hinge", torque = 0.12 }',
            -9.81,
            id="a sensor that cannot tell up from down",
        ),
    ],
)
def test_no_swing_up_or_gravity_term_where_none_applies(derive, bodies, head, signals, gravity):
    derived = derive(bodies, head, signals, gravity)
    assert derived.designs
    assert derived.starts == []


def test_a_delay_of_several_periods_shifts_the_pumps_timing(derive):
    signals = 'a = "hinge.qpos"; w = "hinge.qvel"; [actions]; u = { joint = "hinge", torque = 0.2 }'
    directions = []
    for delay in (0, 0.08):
        start = derive(POLE, UPRIGHT, f"{signals}; [conditions]; delay = {delay}").starts[0]
        directions += [line.body.text for line in start.law if line.name == "direction"]
    assert ["sin(a)" in text for text in directions] == [False, True]
