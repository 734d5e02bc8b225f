"""The design review, on a mass on a rail with one planted fault at a time."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom
from support.command_line import cli
from support.planted import pendulum_policy
from support.rail import PD, REQUIREMENTS, REWARD, rail
from support.task_files import ROBOTS

import gpcompile
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime import tasks
from gpcompile.runtime.engines import open_engine, processes
from gpcompile.runtime.judging.checking import lower_bound
from gpcompile.runtime.judging.findings import long_run_in_words
from gpcompile.runtime.judging.judge import Judge

pytestmark = pytest.mark.usefixtures("here")
EVOLVE = "evolve rail.toml --out run --engine mujoco"
WIDE = "delay = [0, 0.04]\nmass = [0.8, 1.2]\nstrength = [0.8, 1.2]"


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    """Starting the workers would take longer than these episodes."""
    monkeypatch.setattr(processes, "usable_cores", lambda: 1)


@pytest.fixture(autouse=True)
def short_search(monkeypatch, request):
    """Only the slow tests need the worst case to be found exactly."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("gpcompile.runtime.judging.judge._SEARCHED_SLOWLY", 16)


def check(policy, **options):
    return gpcompile.check(policy, engine="mujoco", **{"episodes": 32} | options)


def test_a_sound_law_passes_and_the_json_has_the_documented_fields():
    rail(head="", requirements=REQUIREMENTS + 'robust = "phase_margin > 40"')
    result = cli("check law.json --engine mujoco --episodes 32 --json")
    found = json.loads(result.stdout)
    assert result.exit_code == 0 and found["passed"] and found["findings"] == []
    overshoot, settles, robust = found["requirements"]
    assert (settles["name"], settles["limit"], settles["pass_rate"]) == ("settles", 0.8, 1)
    assert 0.3 < settles["median"] < settles["worst"] < 0.8 and overshoot["passed"]
    assert settles["pass_rate_bound"] == pytest.approx(0.05 ** (1 / 32), abs=1e-5)
    assert found["worst_case"]["passed"] and found["long_run"]["passed"] and found["loop"]["stable"]
    assert found["worst_case"]["measured"]["settles"] >= settles["worst"]
    assert robust["worst"] == found["loop"]["phase_margin_deg"] > 40
    assert found["loop"]["gain_margin_db"] > 6 and found["loop"]["delay_margin"] > 0.02


@pytest.mark.parametrize("limit", [9, pytest.param(0.03, marks=pytest.mark.slow)])
def test_it_fails_a_law_that_integrates_a_constant(limit):
    found = check(rail(f"{PD} + integral(0.01, {limit})", "", REQUIREMENTS))
    (finding,) = found.findings
    assert not found.passed and not found.long_run.passed and found.pass_rate == 1
    assert "the law's integral of a constant keeps growing" in finding


@pytest.mark.parametrize(
    ("head", "law", "cause"),
    [
        (REWARD, "force = 15 * (-0.01 - v)", "the observation x keeps growing"),
        (REWARD, "force = 40 * (goal - x) + 0.1 * v", "the action force swings ever wider"),
        ('reward = "-abs(v - 0.01)"', "force = 15 * (0.01 - v)", None),
    ],
    ids=["an error", "an action", "a position that is ignored"],
)
def test_the_long_run_names_a_signal_that_keeps_growing(head, law, cause):
    policy = gpcompile.load_policy(rail(law, head))
    task = tasks.task_of(policy.interface)
    judge = Judge(task, open_engine(task, "mujoco"), episodes=4)
    run = judge.long_run(graph_of(policy), always=True)
    assert cause in run.growing if cause else run.passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("speed", "cause"), [(0.14, "near is broken in 8 of 8"), (0.01, "near gets ever worse")]
)
def test_the_long_run_names_a_requirement_that_holds_only_at_first(speed, cause):
    near = 'near = "slide.qpos - initial(slide.qpos) < 0.15"'
    found = check(rail(f"force = 15 * ({speed} - v)", "", near), episodes=4)
    assert found.pass_rate == 1 and cause in found.findings[-1]


@pytest.mark.slow
def test_a_margin_of_stress_ends_where_a_requirement_breaks():
    def most_mass(requirements):
        found = gpcompile.stress(rail(requirements=requirements), engine="mujoco", episodes=4)
        return next(x.high for x in found.margins if x.condition == "mass")

    # The damping ratio is 15 / (16 sqrt(mass)), which gives an overshoot of 5% at a mass of 1.85.
    assert 1.5 < most_mass(REQUIREMENTS.splitlines()[0]) < 2.1 < (most_mass("") or 4)


def unstable_share(kp, kd):
    """Of the episodes under WIDE, from the rail's own difference equations."""
    rng, unstable = np.random.default_rng(0), []
    for _ in range(2000):
        late, gain = rng.integers(3), rng.uniform(0.8, 1.2) / rng.uniform(0.8, 1.2)
        feedback = 0.02 * gain * np.array([0.02 * kp + kd, -kd])
        unstable.append(np.abs(np.roots(np.polyadd([1, -2, 1] + [0] * late, feedback))).max() > 1)
    return np.mean(unstable)


def test_it_fails_a_law_that_is_unstable_in_a_rare_corner():
    assert 0 < unstable_share(64, 20) < 0.01
    policy = rail("force = 64 * (goal - x) - 20 * v", conditions=WIDE)
    found = check(policy, trajectories="worst.csv")
    (finding,) = found.findings
    assert found.loop.stable and found.pass_rate == 1 and not found.worst_case.passed
    corner = {"delay": 0.04, "cart.mass": 0.8, "force.strength": 1.2}
    assert found.worst_case.conditions == pytest.approx(corner, rel=0.05)
    assert "The loop is unstable" in finding and "delay 40 ms" in finding
    speeds = np.abs(np.genfromtxt("worst.csv", delimiter=",", names=True)["v"])
    assert len(speeds) == 50 and speeds[-10:].max() > 0.3


def test_it_fails_a_law_that_holds_a_joint_against_its_stop():
    found = check(rail(f"{PD} + 30", stops='range="-0.6 0.6"'))
    assert "A motor holds the joint slide against its hard stop" in found.findings[0]
    assert [x.name for x in found.requirements if not x.passed] == ["slide.stop"]


def test_it_fails_a_law_that_misses_one_requirement_and_says_where():
    rail("force = 64 * (goal - x) - 11.5 * v", "", REQUIREMENTS, "mass = [0.7, 1.4]")
    result = cli("check law.json --engine mujoco --episodes 64")
    words = " ".join(result.stdout.split())
    assert result.exit_code == 1 and words.startswith("The review on rail.toml FAILED")
    assert words.count("is missed") == 1 and "The requirement overshoot (" in words
    assert "mostly where cart.mass is high" in words
    assert "overshoot FAIL 0.05" in words and "settles pass 0.8" in words


@pytest.mark.slow
def test_a_nominally_unstable_loop_and_its_failures_are_named():
    found = check(rail("force = 64 * (goal - x) + 4 * v", f'{REWARD}\nfails = "abs(x) > 0.7"'))
    assert "fails in 32 of 32 episodes: abs(x) > 0.7 in 32" in found.findings[0]
    assert found.loop.stable is False and "an oscillation at 1.2" in found.findings[1]


@pytest.mark.slow
def test_with_a_pass_rate_of_1_the_worst_case_must_pass():
    rare = 'far = "initial(target - slide.qpos) < 0.595"'
    found = check(rail(head=f"{REWARD}\npass_rate = 1", requirements=rare))
    assert found.pass_rate == 1 and found.worst_case.missed == ("far",) and not found.passed
    assert found.worst_case.commands["target"] - found.worst_case.start["slide.qpos"] > 0.595


@pytest.mark.slow
def test_markdown_keeps_a_name_as_text():
    rail(requirements='"a|<b>*" = "abs(slide.qpos) < 1"')
    text = cli("check law.json --engine mujoco --episodes 8 --markdown").stdout
    assert r"| a\|\<b\>\* | pass | 1 |" in text and text.startswith("### The review")


@pytest.mark.parametrize(
    ("options", "message"),
    [("-o review.txt", "ends in .html"), ("--episodes 0", "from 1"), ("--markdown --json", "both")],
)
def test_bad_options_are_refused(options, message):
    result = cli(f"check {rail()} {options}")
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize(("passes", "episodes"), [(1000, 1000), (970, 1000), (1, 20)])
def test_the_bound_is_the_rate_at_which_so_many_passes_have_a_chance_of_5_percent(passes, episodes):
    chance = binom.sf(passes - 1, episodes, lower_bound(passes, episodes))
    assert chance == pytest.approx(0.05, rel=0.01)


@pytest.mark.usefixtures("unverified")
def test_a_run_that_misses_a_requirement_writes_everything_and_exits_1():
    rail(head="", requirements=REQUIREMENTS + 'still = "abs(slide.qpos) < 0.2"')
    Path("tiny.toml").write_text("population = 4\nelites = 1\nepisodes = 1\nfresh_episodes = 4")
    result = cli(f"{EVOLVE} --preset paper --config tiny.toml --generations 1")
    evidence = gpcompile.load_policy("run").evidence
    assert result.exit_code == 1 and result.stdout.startswith("WARNING: the requirement")
    assert f"Missed requirements: {', '.join(evidence.missed)}." in result.stderr
    assert evidence.missed and not evidence.review.passed
    words = " ".join(Path("run/controller.py").read_text().split())
    assert "The design review FAILED" in words and "abs(slide.qpos) < 0.2" in words
    assert f"{evidence.missed[0]} MISSED" in words and "Mean return" not in words
    gpcompile.report("run", "report.html")
    assert "a return on this page is the smallest margin" in Path("report.html").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("unverified")
def test_a_longer_run_ends_with_the_whole_review_which_leaves_its_status_alone():
    rail(conditions=WIDE)
    Path("law.txt").write_text("force = 64 * fixed(1) * (goal - x) - fixed(22) * v")
    result = cli(f"{EVOLVE} --sketch law.txt --keep-structure --steps 110000")
    assert result.exit_code == 0 and result.stdout.startswith("WARNING: the loop is unstable")
    assert "The design review FAILED" in " ".join(Path("run/controller.py").read_text().split())


@pytest.mark.slow
def test_replay_plays_the_worst_case_of_check():
    policy = rail(conditions=WIDE)
    worst = gpcompile.check(policy).worst_case
    played = gpcompile.replay(policy, "worst.html", worst=True)
    assert played.episode_return == pytest.approx(worst.episode_return, rel=1e-3)
    assert played.episode_return < gpcompile.evaluate(policy, episodes=1000).worst
    assert played.worst_case in Path("worst.html").read_text()


@pytest.mark.slow
def test_on_another_kind_of_task_the_loop_does_not_apply():
    found = gpcompile.check(pendulum_policy(), "review.html")
    assert found.passed and not found.loop.applies and "task file" in found.loop.note
    assert found.worst_case.episode_passed and found.long_run.steps == 10_000


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["furuta", "quadrotor", "balancer"])
def test_the_hand_written_laws_pass(robot):
    found = gpcompile.check(ROBOTS / "laws" / f"{robot}.json")
    assert found.passed and found.loop.stable and found.worst_case.loops >= 8


def test_evaluate_reports_a_missed_stability_margin():
    policy = rail(requirements='robust = "phase_margin > 80"')
    assert list(gpcompile.evaluate(policy, episodes=2, engine="mujoco").missed) == ["robust"]


def test_the_long_run_says_that_it_judges_no_growth_on_a_task_that_reads_the_time():
    found = check(rail(head='reward = "-abs(target - slide.qpos) * (time > 0.2)"'), episodes=4)
    assert found.passed and not found.long_run.judges_growth
    assert "not judged" in (words := long_run_in_words(found)) and "nothing keeps" not in words


@pytest.mark.slow
def test_saving_new_evidence_keeps_a_failed_review():
    policy = rail(requirements='robust = "phase_margin > 80"')
    gpcompile.explain(policy, episodes=2, save=True, engine="mujoco")
    evidence = gpcompile.load_policy(policy).evidence
    assert list(evidence.missed) == ["robust"] and not evidence.review.passed


def test_a_task_may_be_a_path_in_a_linked_folder_with_its_model_above():
    policy = rail()
    Path("tasks").mkdir()
    Path("tasks/rail.toml").write_text(Path("rail.toml").read_text().replace('"rail.', '"../rail.'))
    Path("elsewhere").mkdir()
    Path("elsewhere/link").symlink_to(Path("tasks").absolute())
    here, linked = (
        gpcompile.evaluate(policy, task=Path(x, "rail.toml"), episodes=2, engine="mujoco")
        for x in (".", "elsewhere/link")
    )
    assert linked.returns == here.returns
