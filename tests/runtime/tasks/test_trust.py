"""No code runs because a data file names it."""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.command_line import cli
from support.robots import TOY, write_toy
from support.strategies import plain_interface, policy_of

import gpcompile
from gpcompile.compiler.policy.prototypes import Prototype, Prototypes
from gpcompile.compiler.policy.storage import write_policy

GYM_TOYS = Path(__file__).parents[2] / "support/gym_toys.py"


@pytest.fixture(params=["robot", "gymnasium"])
def strangers(request, here, monkeypatch):
    """A policy and a run as a pull request brings them: this user has never run their task."""
    task, backend = write_toy(), "own"
    if request.param == "gymnasium":
        Path("theirs.py").write_text(f"open('ran', 'w').close()\n{GYM_TOYS.read_text()}")
        task, backend = "gymnasium:theirs:Dial-v0", "gymnasium"
        monkeypatch.syspath_prepend(here)
    interface = replace(plain_interface(2, 1), task=task, backend=backend)
    source = Prototypes(1.0, (1.0, 1.0), (Prototype(1.0, (1.0,), (0.0, 0.0)),))
    evidence = gpcompile.load_policy(GYM_TOYS.parents[2] / "generated/hopper").evidence
    Path("run").mkdir()
    write_policy(replace(policy_of(source, interface), evidence=evidence), Path("run/policy.json"))
    Path("run/config.toml").write_text(f'task = "{task}"\nprototypes = 1\nsteps = 100')
    Path("run/history.jsonl").write_text('{"generation": 1, "steps": 100}\n')
    Path("study.toml").write_text(f'tasks = "{task}"\nmethods = "default"\nseeds = 1')
    return task


def test_reviewing_goes_on_without_episodes_and_the_rest_refuses(strangers):
    for line in ("diff run run", "show --format svg run", "report run", "export run -o law.c"):
        assert cli(line).exit_code == 0, line
    assert "Returns were not compared" in cli("diff run run").stdout
    for line in ("evaluate run", "replay run -o page.html", "study study.toml --out out"):
        result = cli(line)
        assert result.exit_code == 2 and "--trust" in result.stderr, line
    assert cli("learn inverted_pendulum --resume --out run").exit_code == 2
    assert not Path("ran").exists() and not Path("out").exists()


@pytest.mark.parametrize("naming", ["--trust", "--task {}"])
def test_it_runs_once_it_is_named_and_then_until_its_file_changes(strangers, naming):
    assert cli(f"evaluate run --episodes 2 {naming.format(strangers)}").exit_code == 0
    assert "paired episodes" in cli("diff run run --episodes 2").stdout
    Path("ran").unlink()
    for path in Path().glob("*.py"):
        path.write_text(path.read_text() + "# and one more line\n")
    assert cli("evaluate run").exit_code == 2 and not Path("ran").exists()


def test_a_neighbour_that_changes_or_a_copy_elsewhere_is_new(here, monkeypatch):
    Path("a").mkdir()
    monkeypatch.chdir("a")
    Path("base.py").write_text(TOY)
    Path("robot.py").write_text("from base import Track")
    Path("law.txt").write_text("o0 = 0")
    gpcompile.import_policy("law.txt", "law.json", task="robot.py:Track")
    Path("ran").unlink()
    shutil.copytree(here / "a", here / "b")
    Path("base.py").write_text(TOY.replace("0.5", "0.6"))
    for folder, named in [("a", "base.py"), ("b", "robot.py")]:
        monkeypatch.chdir(here / folder)
        assert f"{named}, which is new here or has changed" in cli("evaluate law.json").stderr
        assert not Path("ran").exists()
