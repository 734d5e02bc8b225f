"""The long run, the evidence of a law that fails, and a run's ending, on a mass on a rail."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from support.command_line import cli
from support.strategies import policy_of

import gpcompile
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime import tasks
from gpcompile.runtime.engines import open_engine, processes
from gpcompile.runtime.judging.comparison import Loss, Scores
from gpcompile.runtime.judging.judge import Judge
from gpcompile.search.champion import choose_champion
from gpcompile.search.runs import finishing

pytestmark = pytest.mark.usefixtures("here")

MODEL = """<mujoco><option timestep="0.02"/><worldbody><body name="cart">
  <joint name="slide" type="slide" axis="1 0 0" stiffness="1"/><geom size=".1" mass="1"/></body>
  </worldbody><actuator><motor name="force" joint="slide" ctrlrange="-99 99"/></actuator>
</mujoco>"""
TASK = """model = "rail.xml"
period = 0.02
seconds = 0.8
reward = "{offset} + 1 / (1 + 20 * abs({goal} - slide.qpos))"
fails = "{fails}"
[observations]
error = "{goal} - slide.qpos"
v = {{ value = "slide.qvel", bias = [0.1, 0.2] }}
[start]
"slide.qpos" = [0.2, 0.4]
[commands]
luck = {{ low = 0, high = 1, every = 0.1 }}
"""
PD = "force = 100 * error + 16 * rate(error)"
BIASED = f"{PD} + 4 * integral(v, 100)"


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    """Starting the workers would take longer than these episodes."""
    monkeypatch.setattr(processes, "usable_cores", lambda: 1)


def judge_of(goal="0.5", fails="abs(slide.qpos) > 9", offset=0):
    Path("rail.xml").write_text(MODEL)
    Path("task.toml").write_text(TASK.format(goal=goal, fails=fails, offset=offset))
    task = tasks.resolve("task.toml")
    return Judge(task, open_engine(task, "mujoco"), episodes=16)


def long_run(judge, law):
    return judge.long_run(graph_of(policy_of(law, judge.task.interface)))


@pytest.mark.parametrize(
    "term",
    ["200 * integral(error, 1)", "30 * integral(error, 1)", "0.1 * sin(phase(0.02))"],
    ids=["integrator", "slow integrator", "slow clock"],
)
def test_memory_that_settles_or_only_keeps_time_passes(term):
    assert long_run(judge_of(), f"{PD} + {term}").passed


def test_the_integral_of_a_biased_sensor_drifts():
    run = long_run(judge_of(), BIASED)
    assert run.drifts and run.late < 0.8 * run.early and run.steps == 400


def test_a_ramp_drifts_long_before_the_return_shows_it():
    run = long_run(judge_of(), f"{PD} + integral(-0.0015, 0.74)")
    assert run.drifts and run.late == pytest.approx(run.early, rel=0.005)


def test_a_slow_instability_declines():
    run = long_run(
        judge_of(fails="abs(slide.qpos) > 1.5"), "force = 100 * error - 0.4 * rate(error)"
    )
    assert run.declines and not run.drifts and run.late < run.early / 2


@pytest.mark.parametrize(
    ("task", "law"),
    [
        ({"fails": "luck < 0.02"}, PD),
        ({"goal": "0.3 * time"}, f"{PD} + 200 * integral(error, 100)"),
        ({"goal": "0.5 * max(time - 2, 0)^2"}, PD),
    ],
    ids=["a constant chance to fail", "a load that grows", "a command that runs away"],
)
def test_what_the_task_does_by_itself_is_no_drift(task, law):
    assert long_run(judge_of(**task), law).passed


def test_a_champion_that_drifts_gives_way_to_the_next_best(capsys):
    judge = judge_of()
    laws = [policy_of(x, judge.task.interface) for x in (BIASED, "force = 9 * error - v")]
    drifting, sound = (judge.returns(graph_of(x)).mean for x in laws)
    assert drifting > sound and choose_champion(judge, laws)[:2] == (laws[1], [])
    assert "gets worse after its episode's end" in capsys.readouterr().err


@pytest.mark.usefixtures("unverified")
def test_a_run_that_is_killed_in_its_ending_keeps_its_champion_and_resumes(monkeypatch):
    """Its sketch drifts whatever its constants are, which the summary must then say first."""
    judge_of()
    Path("law.txt").write_text(f"{PD} + integral(fixed(4) * v, fixed(100))")
    with monkeypatch.context() as patch:
        patch.setattr(finishing, "tidy_policy", lambda *_: sys.exit(137))
        line = "evolve task.toml --out run --sketch law.txt --keep-structure --generations 1"
        assert cli(line).exit_code == 137
    saved = gpcompile.load_policy("run").evidence
    assert saved.mean > 2 * saved.idle_mean and not saved.margins
    result = cli("evolve task.toml --out run --resume")
    assert result.stdout.startswith("WARNING: this policy does not last")
    assert "the sketch drifts" in result.stderr
    (delay,) = (x for x in gpcompile.load_policy("run").evidence.margins if x.condition == "delay")
    words = " ".join(Path("run/controller.py").read_text().split())
    assert '"""WARNING: this policy does not last' in words
    assert delay.high > 0 and f"holds up to {1000 * delay.high:.0f} ms of delay" in words


def test_a_law_that_mostly_fails_says_so_first_and_has_no_margins():
    judge = judge_of(fails="time > 0.7 and luck < 0.9")
    write_policy(policy_of("force = 100 * error - 16 * v", judge.task.interface), Path("a.json"))
    for line in ("explain a.json", "stress a.json", "evaluate a.json", "diff a.json a.json"):
        text = cli(f"{line} --engine mujoco --episodes 8").stdout
        assert text.startswith("WARNING") and "policy fails in" in text and " ms" not in text


def test_margins_that_were_stored_with_a_failing_law_are_not_repeated():
    document = json.loads((Path(__file__).parents[2] / "generated/hopper/policy.json").read_text())
    assert document["evidence"]["margins"]
    document["evidence"]["ended_early"] = 97
    Path("old.json").write_text(json.dumps(document))
    text = cli("show old.json").stdout
    assert text.startswith("WARNING: this policy fails in 97 of 100") and "It holds" not in text
    assert not gpcompile.load_policy("old.json").evidence.margins


def test_the_envelope_leaves_out_failures_and_stuck_sensors_are_paired():
    judge = judge_of(fails="slide.qpos > 0.75")  # a start further than 0.25 away overshoots that
    policy = policy_of("force = 100 * error + 0.5 + 1e-9 * v", judge.task.interface)
    evidence = judge.assess(policy, stuck=4).evidence
    assert 0 < evidence.failed < 8 and -0.25 <= evidence.visited.low[0] < -0.1
    assert evidence.visited.high[0] < 0.255
    assert evidence.stuck[1] == evidence.unstuck != pytest.approx(evidence.mean, rel=0.01)


def test_the_gate_goes_by_the_gain_and_not_by_an_offset_in_the_reward():
    interface = judge_of(offset=100).task.interface
    old, new = (policy_of(x, interface) for x in ("force = 100 * error - 16 * v", "force = 0"))
    found = gpcompile.diff(old, new, episodes=8, margins=False, engine="mujoco")
    assert -found.returns.change < 0.01 * found.returns.old_mean
    assert "mean return is lower" in found.regressions[0]


def test_more_failures_are_worse_though_the_return_is_the_same():
    never, often = np.zeros(20, bool), np.arange(20) < 6
    loss = Loss.between(Scores(np.ones(20), never, never), Scores(np.ones(20), often, never))
    assert loss.mean == 0 and loss.is_worse(1, 2) and not loss.is_no_worse(1, 2)
