"""Margins against what control theory gives."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import replace
from support.command_line import cli

import gpcompile
from gpcompile.cli.common import print_evidence
from gpcompile.compiler.codegen.evidence_text import margins_in_words
from gpcompile.compiler.policy.conditions import read_conditions
from gpcompile.runtime import tasks
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.transfer import graph_for

pytestmark = pytest.mark.usefixtures("here")

MODEL = """<mujoco><option timestep="0.01" integrator="RK4"/><worldbody><body name="cart">
  <joint name="slide" type="slide" axis="1 0 0"/><geom size=".1" mass="1"/></body></worldbody>
  <actuator><motor name="force" joint="slide" ctrlrange="-1000 1000"/></actuator></mujoco>"""
TASK = """model = "cart.xml"
period = 0.01
seconds = 100
reward = "abs(slide.qpos) < 0.05"
[observations]
x = { value = "slide.qpos", unit = "m" }
v = "slide.qvel"
[start]
"slide.qpos" = [0.06, 0.1]
"""


def policy_for(law, seconds=4, model=MODEL):
    task = TASK.replace("100", str(seconds))
    for name, text in {"cart.xml": model, "task.toml": task, "law.txt": law}.items():
        Path(name).write_text(text)
    return gpcompile.import_policy("law.txt", "policy.json", task="task.toml")


@pytest.mark.parametrize(("kp", "kd"), [(25, 5), (100, 14), (9, 2)])
def test_the_margins_of_a_linear_loop(kp, kd):
    found = gpcompile.stress(policy_for(f"force = -{kp} * x - {kd} * v", 100), episodes=4)
    margins = {margin.condition: margin for margin in found.margins}
    crossover = np.sqrt((kd**2 + np.sqrt(kd**4 + 4 * kp**2)) / 2)
    # Holding an action for a period is half a period of delay itself.
    delay = np.arctan(kd * crossover / kp) / crossover - 0.005
    assert margins["delay"].low == 0 and delay - 0.01 <= margins["delay"].high <= delay + 0.01
    for name, limit in (("x.bias", 0.05), ("v.bias", 0.05 * kp / kd)):
        assert (
            0.6 * limit <= margins[name].high <= limit
            and 0.6 * limit <= -margins[name].low <= limit
        )
    assert (margins["mass"].low, margins["mass"].high) == (None, None) and not margins["mass"].note
    assert "no damping" in margins["damping"].note and "no free body" in margins["push"].note


def test_a_policy_without_a_lead_has_no_margins():
    margins = gpcompile.stress(policy_for("force = 0.001 * x", 100), episodes=4).margins
    assert margins and all("does not beat" in margin.note for margin in margins)


@pytest.mark.slow
def test_the_table_the_json_and_the_picture():
    policy_for("force = -25 * x - 5 * v", 100)
    Path("rough.toml").write_text("delay = [0, 0.02]")
    line = "stress policy.json --episodes 4 --conditions rough.toml"
    delay = json.loads(cli(f"{line} --json").stdout)["margins"][0]
    assert (delay["condition"], delay["low"], delay["trained"]) == ("delay", 0, [0, 0.02])
    held = f"{1000 * delay['high']:.0f} ms"
    (row,) = (x for x in cli(f"{line} -o margins.svg").stdout.splitlines() if x.startswith("delay"))
    assert held in row and "20 ms" in row
    assert held in list(ElementTree.parse("margins.svg").getroot().itertext())


def judged(conditions):
    task = tasks.resolve("task.toml", conditions=read_conditions(conditions))
    judge = Judge(task, open_engine(task, "mujoco", threads=1), episodes=2, threads=1)
    return judge, graph_for(gpcompile.load_policy("policy.json"), task)


def longest_delay(**conditions):
    judge, graph = judged(conditions)
    return judge.margins(graph, 2, ["delay"]).margins[0].high


def test_a_margin_holds_with_the_other_conditions_at_their_worst():
    """The lighter the mass, the higher the loop's gain, and the less delay it bears."""
    policy_for("force = -100 * x - 14 * v", 1)
    assert longest_delay(mass=[0.3, 2]) == longest_delay(mass=0.3) < longest_delay(mass=1)


def test_a_margin_ends_where_the_loop_is_unstable_though_no_episode_shows_it():
    """The poles cross the axis at a delay of about kd / kp = 0.08 s, and then grow slowly."""
    policy_for("force = -4 * x - 0.32 * v", 1)
    assert longest_delay() == pytest.approx(0.07)  # holding an action adds half a period


def test_a_motor_that_saturates_ends_a_margin_though_the_return_holds():
    """The reward cannot tell a shaking of a few centimetres from rest."""
    policy_for("force = -100 * x - 14 * v", 2, MODEL.replace("1000", "3"))
    usual, late = (
        judge.returns(graph)
        for judge, graph in map(judged, [{}, {"delay": longest_delay() + 0.01}])
    )
    assert late.at_limits[0] > usual.at_limits[0] + 0.25 and late.mean > 0.95 * usual.mean


def test_a_law_that_is_unstable_at_a_trained_corner_is_not_said_to_hold():
    policy_for("force = -100 * x - 14 * v", 1)
    judge, graph = judged({"mass": [0.2, 3], "delay": [0, 0.04]})
    words = margins_in_words(judge.margins(graph, 2, ["strength"]).margins)
    assert words.startswith("Its margin in strength was not measured: at the worst corner")


def ask_only_for_requirements():
    """The cart overshoots by 16% as it is, and by its limit at about twice the mass."""
    policy_for("force = -25 * x - 5 * v", 2)
    task = Path("task.toml").read_text().replace('reward = "abs(slide.qpos) < 0.05"\n', "")
    requirements = 'overshoot = "overshoot(x, 0) < 0.33"\narrives = "final(abs(x)) < 0.02"'
    Path("task.toml").write_text(f"{task}[requirements]\n{requirements}\n")


def test_without_a_reward_a_margin_ends_where_a_requirement_is_missed():
    ask_only_for_requirements()
    judge, graph = judged({})
    (margin,) = judge.margins(graph, 2, ["mass"]).margins
    assert judge.task.objective == "margin" and 1.9 < margin.high < 2.3


def test_without_a_reward_a_summary_blames_a_bad_corner_on_the_requirements(capsys):
    ask_only_for_requirements()
    judge, graph = judged({"mass": [0.2, 2.4]})
    margins = tuple(judge.margins(graph, 2, ["strength"]).margins)
    print_evidence(replace(judge.returns(graph), margins=margins))
    assert "conditions, it already fails or misses a requirement" in capsys.readouterr().out


def test_a_summary_does_not_speak_of_a_memory_that_the_law_lacks(capsys):
    policy_for("force = -25 * x - 5 * v", 1)
    judge, graph = judged({})
    print_evidence(replace(judge.returns(graph), long_run=judge.long_run(graph, always=True)))
    summary = capsys.readouterr().out
    assert "keeps growing" in summary and "memory" not in summary
