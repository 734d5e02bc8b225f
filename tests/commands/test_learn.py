"""learn, and every other command on what it writes."""

import json
import os
import signal
import xml.etree.ElementTree as ElementTree
from functools import partial
from pathlib import Path

import pytest
from support.command_line import SMALL_BATCHES, cli, history
from support.toys import brax_engine

import gpcompile
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.search.prototypes.learner import PrototypeLearner

pytestmark = [pytest.mark.xdist_group("learning"), pytest.mark.usefixtures("optimised")]
# Another processor rounds differently, which acts like another seed, so the budget must do for any.
LEARN = "learn inverted_pendulum --prototypes 10 --steps 80000"


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    result = cli(f"{LEARN} --json --out", folder, "--config", SMALL_BATCHES)
    assert result.exit_code == 0, result.stderr
    return folder, json.loads(result.stdout), result.stderr


def test_it_learns_within_its_budgets_and_shows_progress(learned):
    folder, result, progress = learned
    assert result["evidence"]["mean"] > 2 * result["evidence"]["idle_mean"]
    lines = history(folder)
    assert all(0 < line["kl"] <= 0.015 + 1e-5 and 1 <= line["prototypes"] <= 10 for line in lines)
    assert 80_000 <= lines[-1]["steps"] == result["steps"] and lines[-2]["steps"] < 80_000
    assert all(
        word in progress for word in ("iteration", "return", "prototypes", "steps/s", "left")
    )
    assert (
        gpcompile.load_policy(folder).provenance.command
        == f"gpcompile {LEARN} --config config.toml"
    )


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_policy_and_history(here, monkeypatch):
    short, update = "learn inverted_pendulum --prototypes 10 --steps 12000", PrototypeLearner.update
    assert cli(f"{short} --out whole --config", SMALL_BATCHES).exit_code == 0

    def interrupting(self, rng, episodes, iteration):
        if iteration == 7:
            os.kill(os.getpid(), signal.SIGINT)
        return update(self, rng, episodes, iteration)

    monkeypatch.setattr(PrototypeLearner, "update", interrupting)
    assert cli(f"{short} --out run --config", SMALL_BATCHES).exit_code == 130
    assert len(history(here / "run")) == 8 and Path("run/controller.py").exists()
    assert "not 6" in cli("learn inverted_pendulum --prototypes 6 --resume --out run").stderr
    assert "gpcompile learn" in cli("evolve inverted_pendulum --resume --out run").stderr
    assert cli("learn inverted_pendulum --resume --out run").exit_code == 0
    assert history(here / "run") == history("whole")
    assert Path("run/policy.json").read_text() == Path("whole/policy.json").read_text()


@pytest.mark.slow
def test_it_learns_in_gymnasium_within_the_bounds_whatever_the_cores(here):
    learn = partial(
        gpcompile.learn, "gymnasium:support.gym_toys:Dial-v0", prototypes=5, batch_steps=600
    )
    evidence = learn("long", steps=12_000, threads=1).evidence
    assert evidence.mean > 0.5 * evidence.idle_mean  # both are negative
    one, two = (learn(str(n), steps=2400, threads=n) for n in (1, 2))
    assert one.rules == two.rules and history("1") == history("2")


def test_evaluate_repeats_the_evidence(learned):
    folder, result, _ = learned
    scored = json.loads(cli("evaluate --json", folder).stdout)
    reviewed = {"margins", "reversals", "visited", "stuck", "unstuck"}  # only by a run's ending
    assert all(result["evidence"][key] for key in ("reversals", "stuck", "unstuck"))
    # So short a run may still fall in most episodes, and then it must claim no margins.
    assert bool(result["evidence"]["margins"]) == (scored["ended_early"] <= scored["episodes"] / 2)
    for key in result["evidence"].keys() - reviewed:
        assert scored[key] == result["evidence"][key]


def test_the_svg_has_memberships_that_fill_each_moment(learned):
    folder, result, _ = learned
    picture = ElementTree.fromstring(cli("show --format svg", folder).stdout)
    curves = [
        [float(point.split(",")[1]) for point in shape.get("points").split()]
        for shape in picture.findall(".//{*}polygon")
    ]
    assert len(curves) == result["prototypes"] + 1
    heights = [[curve[0] - y for y in curve[1:-1]] for curve in curves]
    # The picture's episode acts in NumPy, so it may last longer or shorter than evaluate's.
    policy, start = gpcompile.load_policy(folder), fresh_seeds(1, 0, Stream.REPORTING)
    act = actor_of(graph_of(policy), 4)
    (episode,) = brax_engine("inverted_pendulum").record(act, start)
    assert len(heights[0]) == len(episode.rewards)
    rounding = 0.05 * len(curves)  # each height is written to a tenth of a pixel
    assert all(sum(x) == pytest.approx(36, abs=rounding) for x in zip(*heights, strict=True))


@pytest.mark.parametrize(
    ("arguments", "config", "said"),
    [
        ("hopper --prototypes 0", "", "prototypes must be from 1 to 256"),
        ("humanoid --prototypes 100", "", "prototypes must be from 1 to 45"),
        ("hopper --steps 0", "", "steps: expected int >= 1"),
        ("hopper", "scales = [1, 2]", "scales has 2 numbers, but hopper has 11"),
        ("hopper", "scales = 0", "my.toml: scales: expected"),
        ("hopper", "sharpnes = 2", "Did you mean 'sharpness'?"),
        ("hopper --resume", "", "no run to resume"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing_behind(here, arguments, config, said):
    Path("my.toml").write_text(config)
    result = cli(f"learn {arguments} --config my.toml --out run")
    assert result.exit_code == 2 and said in result.stderr and not Path("run").exists()


def test_commands_for_equations_refuse_prototypes_plainly(learned, here):
    folder, _, _ = learned
    assert "holds prototypes" in cli("evolve inverted_pendulum --out run --from", folder).stderr
    assert "holds prototypes" in cli("import -o again.json", folder / "controller.py").stderr
