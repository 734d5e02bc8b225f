"""The hand-written laws for the three robots, as they were tuned."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support.task_files import ROBOTS

import gpcompile

every_robot = pytest.mark.parametrize("robot", ["furuta", "quadrotor", "balancer"])


@every_robot
def test_its_return_is_mujocos(robot):
    policy = gpcompile.load_policy(ROBOTS / "laws" / f"{robot}.json")
    assert policy.evidence.conditions and not policy.evidence.edited_since
    ours, truth = (gpcompile.evaluate(policy, engine=x, episodes=8) for x in ("native", "mujoco"))
    assert (ours.engine, truth.engine) == ("native", "mujoco")
    assert truth.mean > 3 * truth.idle_mean and not truth.ended_early
    assert abs(ours.mean - truth.mean) < truth.deviation / np.sqrt(8)


@every_robot
def test_it_works_as_c_in_a_plain_mujoco_loop(robot, tmp_path):
    gpcompile.export(ROBOTS / "laws" / f"{robot}.json", path := tmp_path / "law.c")
    script = ROBOTS.parents[1] / "benchmarks/plain_mujoco.py"
    printed = subprocess.check_output([sys.executable, script, path, robot, "--episodes", "4"])
    assert "law_step" in path.read_text() and json.loads(printed)["passed"] == 4
