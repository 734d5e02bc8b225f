"""A command resolves its task once, and keeps this machine's folders out of what it writes."""

import os
import shutil
from pathlib import Path

import pytest
from support.command_line import cli

import gpcompile
from gpcompile.runtime import tasks
from gpcompile.search.runs import run

SAMPLES = Path(__file__).parents[1] / "compatibility/samples"
SMALL = "--generations 2 --config small.toml"
pytestmark = pytest.mark.xdist_group("short")


@pytest.fixture(autouse=True)
def project(here, unverified, monkeypatch):
    """Commands run in `work`, beside a folder `private` that holds their inputs."""
    monkeypatch.setattr("gpcompile.search.distillation.dagger._STEPS", 100)
    monkeypatch.setattr("gpcompile.search.distillation.dagger._ROUNDS", 1)
    for folder in ("private", "work"):
        (here / folder).mkdir()
    for name in ("short.toml", "slider.xml", "sketch.txt", "teacher.json", "log.csv"):
        shutil.copy(SAMPLES / "format2/work" / name, here / "private")
    shutil.copy(SAMPLES / "own_robot/dial.py", here / "private")
    (here / "private/late.toml").write_text("mass = [0.9, 1.1]")
    (here / "private/rig.csv").write_text(
        "x,target,push\n"
        + "".join(f"{k % 7 / 9},{k % 5 / 9},{k % 5 - k % 7 / 2}\n" for k in range(80))
    )
    monkeypatch.chdir(here / "work")
    Path("small.toml").write_text("population = 16\nfresh_episodes = 4\nmemory = 0")
    return here / "private"


def counted(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *x, **more: calls.append(x) or real(*x, **more))
    return calls


def files_with(text):
    return [x for x in Path("out").rglob("*") if x.is_file() and text.encode() in x.read_bytes()]


@pytest.mark.parametrize(
    "line",
    [
        "evolve {0}/short.toml --sketch {0}/sketch.txt --conditions {0}/late.toml",
        "evolve {0}/short.toml --from {0}/teacher.json",
        "distill {0}/teacher.json",
        "distill {0}/rig.csv --task {0}/short.toml --actions push --period 0.02",
    ],
)
def test_a_run_resolves_once_and_stores_no_absolute_path(project, monkeypatch, line):
    resolved, opened = (
        counted(monkeypatch, tasks, "resolve"),
        counted(monkeypatch, run, "open_engine"),
    )
    done = cli(f"{line.format(project)} {SMALL} --out out")
    assert done.exit_code == 0, done.stderr
    assert (len(resolved), len(opened)) == (1, 1)
    assert not files_with(str(project.parent))
    assert "private" not in gpcompile.load_policy("out").provenance.command
    # From another folder, the policy finds its task, and the run is still the same run.
    monkeypatch.chdir(project.parent)
    assert gpcompile.evaluate("work/out", episodes=2).episodes == 2 and len(resolved) == 2
    assert gpcompile.evolve(str(project / "short.toml"), "work/out", resume=True).finished


def test_opening_a_policy_resolves_no_task(monkeypatch):
    monkeypatch.setattr(tasks, "KINDS", [x._replace(resolve=None) for x in tasks.KINDS])
    assert gpcompile.load_policy(SAMPLES / "run").evidence is not None


def test_a_policy_finds_a_class_that_was_given_by_an_absolute_path(project, monkeypatch):
    Path("law.txt").write_text("o0 = 0.5")
    gpcompile.import_policy("law.txt", output="out/policy.json", task=f"{project}/dial.py:Dial")
    gpcompile.export("out/policy.json", "out/law.py", target="numpy")
    assert not files_with(str(project.parent))
    monkeypatch.chdir(project.parent)
    assert gpcompile.load_policy("work/out").interface.task == f"{project}/dial.py:Dial"
    assert gpcompile.export("work/out", "work/out/law.py", check=True).passed


def test_a_study_stores_no_absolute_path(project):
    Path("study.toml").write_text(
        f'tasks = "{project}/short.toml"\nseeds = 1\nepisodes = 2\ngenerations = 1\n'
        "methods.ga = { population = 12, fresh_episodes = 2, episodes = 1 }"
    )
    (done,) = gpcompile.study("study.toml", "out", workers=0).runs
    gpcompile.report("out")
    assert done.task == "short.toml" and not files_with(str(project.parent))
    assert os.path.samefile(
        gpcompile.load_policy(done.folder).interface.task, project / "short.toml"
    )
    assert gpcompile.study("study.toml", "out", workers=0).performed == 0
