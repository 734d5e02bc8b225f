"""The example node, against a stand-in for rclpy."""

import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import ros

import gpcompile
from gpcompile.runtime import tasks
from gpcompile.runtime.engines import open_engine

ROOT = Path(__file__).parent.parent
EXAMPLE, POLICY = ROOT / "examples/ros2", ROOT / "generated/furuta"
HANGING = {"arm_joint": 0.0, "pole_joint": -math.pi}


@pytest.fixture
def node(monkeypatch):
    ros.install(monkeypatch)
    monkeypatch.syspath_prepend(EXAMPLE)
    node = runpy.run_path(str(EXAMPLE / "node.py"))["Controller"]()
    node.listeners["~/enable"](SimpleNamespace(data=True))
    return node


def call(node, after=0.01, age=0.002, **positions):
    node.seconds += after
    node.listeners["joint_states"](ros.joint_state(node.seconds - age, **positions))
    node.tick()
    return node.sent[-1].data[0]


def test_its_controller_is_current_and_verified():
    files = EXAMPLE / "furuta.py", EXAMPLE / "mapping.toml"
    assert gpcompile.export(POLICY, files[0], mapping=files[1], check=True).passed
    assert gpcompile.verify(POLICY, files[0], mapping=files[1]).passed


def test_it_swings_up_a_robot_with_other_signs_and_zeros(node):
    task = tasks.resolve(str(ROOT / "examples/robots/furuta.toml"))
    stepper, earned = open_engine(task).stepper(1), 0
    ((arm, pole),) = stepper.reset(np.array([5], np.uint64), task.episode_steps)
    for _ in range(task.episode_steps):
        step = stepper.step(np.float32([[-call(node, arm_joint=-arm, pole_joint=pole - math.pi)]]))
        ((arm, pole),), earned = step.observations, earned + step.rewards[0]
    assert earned > 700 and not node.errors


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (HANGING | {"age": 0.03}, "stale"),
        ({"another_joint": 1.0}, "stale"),
        (HANGING | {"after": 0.02}, "period"),
        (HANGING | {"after": 0.004}, "period"),
        (HANGING | {"pole_joint": -180.0}, "far from"),
        (HANGING | {"arm_joint": math.nan}, "far from"),
    ],
)
def test_a_fault_stops_the_motor_until_it_is_enabled_again(node, given, reason):
    first = call(node, after=1, **HANGING)
    assert first != 0 and call(node, **given) == 0 and reason in node.errors[0]
    assert call(node, **HANGING) == 0
    node.listeners["~/enable"](SimpleNamespace(data=True))
    assert call(node, **HANGING) == first
