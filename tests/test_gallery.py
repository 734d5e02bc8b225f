"""The gallery's files are current, and its claims are those of its policies."""

import math
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpcompile
from gpcompile.compiler.ir.graph import has_memory
from gpcompile.compiler.policy.conditions import read_conditions
from gpcompile.compiler.policy.envelope import envelope_of
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.tasks.brax.catalog import TASKS
from gpcompile.search.laws.space import SIZE_CEILING

ROOT = Path(__file__).parent.parent
GALLERY = ROOT / "generated"
COMMANDS = dict(re.findall(r"^gallery (\w+) (.*)$", (GALLERY / "evolve.sh").read_text(), re.M))
every_task = pytest.mark.parametrize("task", COMMANDS)
# The others each need a kernel of their own.
COMPILED_ANYWAY = {"inverted_pendulum", "inverted_double_pendulum", "reacher", "hopper", "ant"}
COMPILED_ANYWAY |= {"furuta", "quadrotor", "balancer"}


def test_the_gallery_has_a_folder_for_each_command_and_the_papers_eight_tasks():
    folders = {path.parent.name for path in GALLERY.glob("*/policy.json")}
    assert folders == set(COMMANDS) >= {*list(TASKS)[:8], "bipedal_walker"}


@every_task
def test_a_controller_is_not_stale(task):
    checked = gpcompile.export(GALLERY / task, GALLERY / task / "controller.py", check=True)
    assert checked.passed, f"{checked.summary}\n{checked.diff}"


@every_task
def test_a_policy_is_as_the_committed_command_left_it(task):
    policy = gpcompile.load_policy(GALLERY / task)
    assert policy.evidence is not None  # an edit would void it
    # A run keeps what a file gave it in its own config.
    command, _, conditions = COMMANDS[task].partition(" --conditions ")
    config = " --config config.toml" * bool(conditions)
    assert policy.provenance.command == f"gpcompile {command}{config}"
    assert policy.interface.conditions == read_conditions(ROOT / conditions if conditions else {})
    if "playground:" in command or ".toml" in command:
        assert (GALLERY / task / "replay.html").is_file() and not policy.evidence.edited_since
    operations = gpcompile.show(policy).operations
    if task == "bipedal_walker":
        assert len(policy.source.rules) <= policy.provenance.settings["prototypes"]
    else:
        assert operations <= policy.provenance.settings.get("max_operations", SIZE_CEILING)
    row = rf"^\| \[{task}\]\S* \|[^|]*\| {operations} \|"
    assert re.search(row, (GALLERY / "README.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize(
    "task",
    [x if x in COMPILED_ANYWAY else pytest.param(x, marks=pytest.mark.slow) for x in COMMANDS],
)
def test_a_policy_still_earns_its_return_on_other_episodes(task):
    if task == "bipedal_walker":
        pytest.importorskip("Box2D")
    recorded = gpcompile.load_policy(GALLERY / task).evidence
    again = gpcompile.evaluate(GALLERY / task, episodes=32 if "bipedal" in task else 200, seed=99)
    gain = recorded.mean - recorded.idle_mean
    standard_error = math.hypot(*(x.deviation / math.sqrt(x.episodes) for x in (recorded, again)))
    tolerance = 3 * standard_error + 0.005 * gain
    assert again.mean == pytest.approx(recorded.mean, abs=tolerance)
    assert tolerance < gain / 2, "a law that had lost half of its gain would pass"
    assert again.diverged == 0
    if task == "bipedal_walker":  # which ends early at its goal too
        expected = recorded.reached_goal * again.episodes / recorded.episodes
        assert expected / 2 < again.reached_goal <= sum(x > 250 for x in again.returns)


@pytest.mark.parametrize(
    "task",
    [
        x if x in ("furuta", "hopper", "reacher") else pytest.param(x, marks=pytest.mark.slow)
        for x in COMMANDS
    ],
)
def test_an_envelope_holds_fresh_episodes_and_no_reading_in_a_wrong_unit(task):
    inside, caught = runpy.run_path(ROOT / "benchmarks/review.py")["envelope_figures"](task, 32)
    assert inside >= 0.999 and all(caught.values())


@every_task
def test_a_law_with_memory_has_passed_the_long_run(task):
    policy = gpcompile.load_policy(GALLERY / task)
    long_run = policy.evidence.long_run
    assert long_run.passed if long_run else not has_memory(graph_of(policy))
    assert not policy.evidence.mostly_fails


@pytest.mark.parametrize("task", ["furuta", "quadrotor", "balancer", "beam", "arm", "quadruped"])
def test_an_example_robots_law_has_passed_the_review(task):
    evidence = gpcompile.load_policy(GALLERY / task).evidence
    assert evidence.review.passed and evidence.pass_rate >= 0.99


def test_the_go1s_actions_do_not_drift_while_it_stands_still():
    policy = gpcompile.load_policy(GALLERY / "go1")
    at_rest = np.zeros((1, len(policy.interface.observations)), np.float32)
    act = actor_of(graph_of(policy), at_rest.shape[1])
    calls_a_minute = round(60 / policy.interface.period)
    actions = np.array([act(at_rest)[0] for _ in range(3 * calls_a_minute)])
    first, _, last = actions.reshape(3, calls_a_minute, -1).mean(axis=1)
    np.testing.assert_allclose(last, first, atol=0.01)


def test_the_quadrotors_envelope_refuses_flight_upside_down():
    policy = gpcompile.load_policy(GALLERY / "quadrotor")
    names = [signal.name for signal in policy.interface.observations]
    envelope = envelope_of(policy, [names.index("roll"), names.index("z")])
    assert envelope.holds(np.array([0.1, 0.1]))
    assert not envelope.holds(np.array([3.0, 0.1])) and not envelope.holds(np.array([0.1, -2.9]))


def test_the_readme_shows_the_gallerys_pendulum():
    equations = gpcompile.show(GALLERY / "furuta").equations
    with Image.open(ROOT / "docs/pictures/furuta.gif") as picture:
        assert picture.info["comment"].decode().splitlines() == equations, "run its record.py"
    readme = " ".join((ROOT / "README.md").read_text().split())
    assert all(x in readme for x in equations) and f"gpcompile {COMMANDS['furuta']}" in readme
