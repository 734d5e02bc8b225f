"""tasks, evolve and evaluate, as a user runs them."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.command_line import cli

import gpcompile
from gpcompile.compiler.codegen.targets import render
from gpcompile.search.runs import delivery

pytestmark = pytest.mark.xdist_group("pendulum")
EVOLVE = "evolve inverted_pendulum --generations 120"

# Scores a controller the way that its user would: in plain Brax, without gpcompile.
IN_BRAX = """
import sys, jax, jax.numpy as jnp, controller
from brax import envs
task = envs.get_environment("inverted_pendulum")
def step(state, _):
    state = task.step(state, controller.act(state.obs))
    return state, state.done
play = lambda key: jax.lax.scan(step, task.reset(key), length=1000)[1].any()
quick_to_compile = {"xla_cpu_use_fusion_emitters": False}
keys = jax.random.split(jax.random.PRNGKey(0), 8)
falls = jax.jit(jax.vmap(play), compiler_options=quick_to_compile)(keys)
assert "gpcompile" not in sys.modules
print("falls", int(falls.sum()))
"""


@pytest.fixture(scope="module")
def evolved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    result = cli(f"{EVOLVE} --json --threads 2 --out", folder)
    assert result.exit_code == 0, result.stderr
    return folder, json.loads(result.stdout), result.stderr


def test_tasks_lists_all_and_describes_one():
    assert len(json.loads(cli("tasks --json").stdout)) == 11
    assert "halfcheetah" in cli("tasks").stdout
    described = cli("tasks Hopper").stdout
    assert "foot_velocity" in described and "0.008 s" in described and "clipped" in described


def test_evolve_writes_a_whole_run_folder(evolved):
    folder, result, progress = evolved
    names = {"policy.json", "controller.py", "config.toml", "checkpoint.msgpack", "history.jsonl"}
    optional = {".lock", "checkpoint.earlier.msgpack", "curve.jsonl"}  # as the clock decides
    assert {path.name for path in folder.iterdir()} - optional == names | {"front"}
    history = [json.loads(line) for line in (folder / "history.jsonl").read_text().splitlines()]
    assert [line["generation"] for line in history] == list(range(1, 121))
    assert {"best", "median", "operations", "steps", "seconds"} <= set(history[0])
    assert history[-1]["steps"] == result["steps"] > history[0]["steps"]
    assert tomllib.loads((folder / "config.toml").read_text())["backend"] == "generalized"
    assert sorted(map(str, (folder / "front").iterdir())) == [x["path"] for x in result["front"]]
    assert all(word in progress for word in ("gen 120", "best", "size", "steps/s", "left"))
    assert gpcompile.export(folder / "policy.json", folder / "controller.py", check=True).passed


@pytest.mark.slow
def test_the_controller_balances_in_plain_brax(evolved):
    folder, result, _ = evolved
    assert result["evidence"]["mean"] == 1000
    played = subprocess.run(
        [sys.executable, "-B", "-c", IN_BRAX], cwd=folder, capture_output=True, text=True
    )
    assert played.stdout.endswith("falls 0\n"), played.stderr


def test_a_runs_config_repeats_it_with_another_number_of_threads(evolved, here):
    folder, _, _ = evolved
    result = cli(
        "evolve inverted_pendulum --threads 1 --out again --config", folder / "config.toml"
    )
    assert "mean return" in result.stdout and "slide = tanh(" in result.stdout
    assert Path("again/policy.json").read_bytes() == (folder / "policy.json").read_bytes()


@pytest.mark.parametrize("genome", ["cgp", "lgp"])
def test_the_papers_ga_gives_one_policy_for_a_seed_whatever_the_threads(here, genome):
    def law_of(out, **options):
        gpcompile.evolve("inverted_pendulum", out, preset="paper", genome=genome, **options)
        return gpcompile.load_policy(out).source

    assert law_of("a", threads=1) == law_of("b", threads=2) != law_of("c", seed=1)


def test_evaluate_repeats_the_evidence_and_runs_elsewhere(evolved):
    folder, result, _ = evolved
    weak = result["front"][0]
    scored = json.loads(cli("evaluate --json", weak["path"]).stdout)
    assert len(scored["returns"]) == 100 and len(set(scored["returns"])) > 1
    for key in weak["evidence"].keys() - {"visited", "reversals"}:  # which only a review records
        assert scored[key] == weak["evidence"][key]
    assert gpcompile.evaluate(weak["path"], seed=1).returns != scored["returns"]
    assert "spring physics" in cli("evaluate --episodes 2 --backend spring", folder).stdout


def test_evolve_fails_if_its_controller_does_not_verify(here, monkeypatch):
    def faulty(*arguments):
        return {name: x.replace("jnp.tanh(", "jnp.sin(") for name, x in render(*arguments).items()}

    monkeypatch.setattr(delivery, "render", faulty)
    result = cli("evolve inverted_pendulum --generations 20 --out run")
    assert result.exit_code == 1 and "saved in run/policy.json" in result.stderr


def test_a_persons_equations_are_tuned_in_place(here):
    Path("idea.txt").write_text(
        "slide = 2 * hinge_angle + 0.01 * hinge_velocity + 0.01 * slider_velocity\n"
    )
    assert cli("import idea.txt --task inverted_pendulum -o idea.json").exit_code == 0
    before = gpcompile.evaluate("idea.json").mean
    result = json.loads(cli(f"{EVOLVE} --from idea.json --keep-structure --json --out run").stdout)
    assert result["operations"] == 5 and result["evidence"]["mean"] > 1.5 * before


@pytest.mark.parametrize(
    ("arguments", "config", "message"),
    [
        ("hoper", "", "Did you mean 'hopper'?"),
        ("hopper --backend sprng", "", "Did you mean 'spring'?"),
        ("swimmer --backend spring", "", "no spring backend"),
        ("hopper --engine cude", "", "Did you mean 'cuda'?"),
        ("hopper --algorithm nsga", "", "Did you mean 'nsga2'?"),
        ("hopper --minutes 0", "", "minutes: expected float > 0"),
        ("hopper --minutes nan", "", "minutes: expected"),
        ("hopper --seed -1", "", "seed: expected int >= 0"),
        ("hopper --threads 0", "", "threads"),
        ("hopper --keep-structure", "", "--from"),
        ("hopper --preset paper --algorithm linear", "", "paper preset"),
        ("hopper --from missing.json", "", "cannot read missing.json"),
        ("hopper --from my.toml", "{", "not valid JSON"),
        ("humanoid --algorithm linear", "", "at most 1,000 weights"),
        ("hopper --resume", "", "no run to resume"),
        ("hopper", "generatoins = 3", "my.toml: unknown key 'generatoins'. Did you mean"),
        ("hopper", 'operators = ["add", "sine"]', "Did you mean 'sin'?"),
        ("hopper", 'operators = ["sin"]', "needs add and mul"),
        ("hopper", "genome = lgp", "my.toml: not valid TOML"),
        ("hopper", 'seed = "one"', "my.toml: seed: expected int, got str"),
        ("hopper", "seed = 1\nSEED = 2", "seed is set twice"),
        ("hopper", "[search]\nseed = 1", "remove the line [search]"),
        ("hopper", "nodes = 20", "nodes is a setting of"),
        ("hopper --algorithm ga", "population = 8", "elites (10) must be fewer"),
        ("hopper --algorithm ga", "population = 100000\nepisodes = 100", "at most 1,000,000"),
        ("reacher --algorithm map-elites", 'descriptors = "feet"', "has no feet"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing_behind(here, arguments, config, message):
    Path("my.toml").write_text(config)
    result = cli(f"evolve {arguments} --config my.toml --out run")
    assert result.exit_code == 2 and message in result.stderr
    assert result.stderr.count("\n") == 1 and not Path("run").exists()


def test_a_config_may_be_typed_loosely(here):
    Path("my.toml").write_bytes(
        b'\xef\xbb\xbf# Mine\r\n\r\nMax-Operations =\xc2\xa0"3"\r\nGENOME = "LGP"\r\n'
    )
    gpcompile.evolve("inverted_pendulum", "run", config="my.toml", generations=1, seed=4)
    command = gpcompile.load_policy("run").provenance.command
    assert command.endswith("pendulum --genome lgp --generations 1 --max-operations 3 --seed 4")


def test_a_used_folder_and_a_misfit_policy_are_refused_unharmed(evolved, here):
    folder, _, _ = evolved
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    Path("notes").write_text("mine")
    for arguments, message in [
        ((f"{EVOLVE} --out", folder), "--resume"),
        ((f"{EVOLVE} --resume --seed 5 --out", folder), "began with seed = 0, not 5"),
        ((f"{EVOLVE} --out", here), "is not an empty folder"),
        ((f"{EVOLVE} --out notes",), "is not an empty folder"),
        ((f"{EVOLVE} --out notes/run",), "cannot write notes/run"),
        (("evolve hopper --out run --from", folder), "but hopper has 11 observations"),
        (("evaluate --task hopper", folder), "but hopper has 11 observations"),
        (("evaluate --episodes 0", folder), "episodes"),
        (("evaluate notes",), "notes: "),
    ]:
        result = cli(*arguments)
        assert result.exit_code == 2 and message in result.stderr
    assert before == {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert Path("notes").read_text() == "mine"
