"""gpcompile fit on the example robots, logged under feedback in MuJoCo's own engine."""

import re
from pathlib import Path

import pytest
from support.task_files import ROBOTS

import gpcompile

pytestmark = pytest.mark.slow
TUTORIAL = Path(__file__).parents[2] / "docs/tutorial-fit.md"
BEAM_LAW = """
miss = x - goal
torque = -1.5 * goal - 8 * miss - 4.5 * angle - 3 * rate(x) - 0.45 * lowpass(rate(angle), 0.01)
"""


def test_a_law_does_on_the_fitted_beam_what_it_does_on_the_tutorials_real_one(here):
    task, real = str(ROBOTS / "beam.toml"), Path("real.toml")
    real.write_text(re.search(r"```toml\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)[1])
    Path("law.txt").write_text(BEAM_LAW)
    policy = gpcompile.import_policy("law.txt", task=task)

    def overshoot(**options):
        played = gpcompile.evaluate(policy, engine="mujoco", episodes=6, **options)
        return next(x.median for x in played.requirements if x.name == "overshoot")

    on_the_rig = overshoot(conditions=real, trajectories="log.csv")
    found = gpcompile.fit(task, "log.csv", "fitted")
    assert found.conditions["delay"] == 0.014
    assert not any(x.identified for x in found.parameters if x.name.endswith(("mass", "strength")))
    assert abs(overshoot(task=found.task) - on_the_rig) < 0.01 < abs(overshoot() - on_the_rig) / 4


def test_the_balancers_motors_and_losses_are_identified_through_its_contacts(here):
    task = str(ROBOTS / "balancer.toml")
    factors = {"left.strength": 0.8, "right.strength": 1.2, "left_wheel.damping": 1.4}
    factors |= {"right_wheel.damping": 0.7, "joint_friction": 1.5}
    truth = factors | {"mass": 1, "friction": 1, "delay": 0.006, "tilt.bias": 0.01}
    policy = gpcompile.import_policy(ROBOTS / "laws/balancer.txt", task=task)
    options = {"engine": "mujoco", "episodes": 4}
    gpcompile.evaluate(policy, conditions=truth, trajectories="log.csv", **options)
    found = gpcompile.fit(task, "log.csv", "fitted", parameters="-mass,-com,-inertia,-armature")
    assert found.engine == "native" and found.delay == pytest.approx(0.006, abs=0.001)
    wanted = [x for x in found.parameters if not x.name.endswith(("bias", "delay"))]
    assert len(wanted) == 6
    for x in wanted:
        true = x.before * factors.get(x.name, factors["joint_friction"])
        assert x.identified and (x.low <= true <= x.high or abs(x.value / true - 1) < 0.05), x
