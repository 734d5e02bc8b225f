"""The example node, against a stand-in for rclpy."""

import contextlib
import math
import runpy
import signal
import sys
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
def node(monkeypatch, tmp_path):
    ros.install(monkeypatch)
    monkeypatch.setattr(ros.Node, "parameters", {"log": str(tmp_path / "run.csv")})
    monkeypatch.syspath_prepend(EXAMPLE)
    node = runpy.run_path(str(EXAMPLE / "node.py"))["Controller"]()
    ros.Node.parameters.clear()  # a log is never replaced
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


@pytest.mark.parametrize("lowest", [0, -math.pi])
def test_it_swings_up_a_robot_with_other_signs_and_an_encoder_that_wraps(node, lowest, tmp_path):
    task = tasks.resolve(str(ROOT / "examples/robots/furuta.toml"))
    stepper, earned = open_engine(task, "mujoco").stepper(1), 0
    ((arm, pole),) = stepper.reset(np.array([5], np.uint64), task.episode_steps)
    for _ in range(task.episode_steps):
        reading = (pole - math.pi - lowest) % math.tau + lowest
        step = stepper.step(np.float32([[-call(node, arm_joint=-arm, pole_joint=reading)]]))
        ((arm, pole),), earned = step.observations, earned + step.rewards[0]
    assert earned > 700 and not node.errors
    found = gpcompile.check(POLICY, log=tmp_path / "run.csv", mapping=EXAMPLE / "mapping.toml")
    assert found.passed and (found.compared, found.estimated) == (task.episode_steps, 0)


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (HANGING | {"age": 0.03}, "stale"),
        ({"another_joint": 1.0, "after": 0.019}, "stale"),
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


def test_a_late_reading_is_borne_but_a_run_of_them_is_not(node):
    assert all(call(node, age=age, **HANGING) for age in (0.002, 0.0101, 0.018, 0.002))
    torques = [call(node, age=0.015, **HANGING) for _ in range(4)]
    assert (
        all(torques[:3]) and torques[3] == 0 and node.errors == ["disabled: the reading is stale"]
    )


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_it_sends_no_torque_as_it_exits(node, monkeypatch, ending):
    handlers, rclpy, sent = {}, sys.modules["rclpy"], []
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)

    def spin(node):
        node.listeners["~/enable"](SimpleNamespace(data=True))
        assert call(node, **HANGING) != 0
        rclpy.shutdown = lambda: sent.extend(node.sent)
        if ending is None:
            raise RuntimeError("a callback failed")
        handlers[ending](ending, None)

    rclpy.init, rclpy.spin = handlers.clear, spin
    with contextlib.suppress(RuntimeError):
        runpy.run_path(str(EXAMPLE / "node.py"))["main"]()
    assert [message.data == [0] for message in sent] == [False, True]
