"""What the first release stored must open whole in every later one.

Never change or rewrite anything in samples/. A new format version adds samples beside them.
"""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from support.command_line import cli, history, results

import gpcompile
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.compiler.policy.storage import write_policy

SAMPLES = Path(__file__).with_name("samples")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


@pytest.fixture(autouse=True)
def copies(here):
    shutil.copytree(SAMPLES, here, dirs_exist_ok=True, ignore=shutil.ignore_patterns("work"))


@pytest.mark.parametrize("kind", ["cgp", "lgp", "equations", "prototypes", "stretched"])
def test_a_policy_keeps_every_field_and_its_actions(kind):
    policy, controller = gpcompile.load_policy(f"{kind}.json"), {}
    write_policy(policy, Path("again.json"))
    stored, again = (json.loads(Path(x).read_text()) for x in (f"{kind}.json", "again.json"))
    assert gpcompile.load_policy("again.json") == policy
    for key in stored.keys() - {"format_version", "evidence_is_for"}:
        assert again[key].items() >= stored[key].items() if stored[key] else not again[key]
    gpcompile.export(policy, "controller.py", target="numpy")
    exec(Path("controller.py").read_text(), controller)
    seen = np.array(EXPECTED["observations"])[:, : len(policy.interface.observations)]
    np.testing.assert_allclose(controller["act"](seen), EXPECTED[kind], atol=1e-5)


def test_what_users_import_still_imports():
    stored = gpcompile.load_policy("equations.json").source
    # That release cut a long line in two, which now stays as it was written.
    typed = gpcompile.import_policy("equations.txt", task="inverted_pendulum")
    assert graph_of(typed) == graph_of(gpcompile.load_policy("equations.json"))
    assert gpcompile.import_policy("controller.c").source == stored
    assert (
        gpcompile.show(gpcompile.import_policy("genome.npy", config="config.yaml")).operations == 2
    )


def test_a_config_keeps_its_meaning():
    gpcompile.evolve("inverted_pendulum", "new", config="evolve.toml")
    new, old = (tomllib.loads(Path(x).read_text()) for x in ("new/config.toml", "evolve.toml"))
    assert new.items() >= old.items()


@pytest.mark.parametrize(
    ("verb", "name"),
    [
        ("evolve", "default"),
        ("evolve", "map-elites"),
        pytest.param("learn", "prototypes", marks=pytest.mark.xdist_group("learning")),
    ],
)
def test_a_stopped_run_goes_on_from_its_checkpoint(verb, name):
    folder = Path("stopped", name)
    lines = (folder / "history.jsonl").read_text()
    resumed = cli(f"{verb} inverted_pendulum --resume --out", folder)
    assert resumed.exit_code == 0 and "Warning" not in resumed.stderr
    # The lines hold the clock, so a run that began again would not repeat them.
    assert (folder / "history.jsonl").read_text().startswith(lines)
    assert len(history(folder)) > lines.count("\n") > 0


def test_a_finished_run_and_a_study_open_whole():
    assert gpcompile.verify("run", "run/controller.py").passed
    assert gpcompile.report("run").groups[0].median == gpcompile.load_policy("run").evidence.mean
    assert gpcompile.study("study.toml", "study", workers=0).performed == 0
    for source in ("study", "returns.csv"):
        medians = {x.method: x.median for x in gpcompile.report(source).groups}
        assert medians == EXPECTED["medians"]


def test_evidence_of_format_1_is_dropped_too_if_its_period_is_edited():
    path = Path("run/policy.json")
    path.write_text(path.read_text().replace('"period": 0.04', '"period": 0.02'))
    assert gpcompile.load_policy(path).evidence is None


def test_a_stopped_run_of_a_users_robot_goes_on_and_keeps_what_it_had_delivered(monkeypatch):
    monkeypatch.chdir("own_robot")
    lines, policy = (Path("run", x).read_text() for x in ("history.jsonl", "policy.json"))
    assert gpcompile.load_policy("run").evidence is not None
    assert gpcompile.evolve("dial.py:Dial", "run", resume=True).finished
    assert Path("run/history.jsonl").read_text().startswith(lines)
    assert len(history("run")) > lines.count("\n")
    assert Path("run/policy.json.bak").read_text() == policy


@pytest.mark.xdist_group("learning")
def test_a_stopped_study_goes_on_from_its_checkpoint():
    (begun,) = Path("stopped_study/study/unfinished").glob("*/history.jsonl")
    lines, done = begun.read_text(), results("stopped_study/study/runs")
    study = gpcompile.study("stopped_study/study.toml", "stopped_study/study", workers=0)
    assert study.performed == 1 and [run.error for run in study.runs] == [None, None]
    assert Path(study.runs[1].folder, "history.jsonl").read_text().startswith(lines)
    assert results("stopped_study/study/runs").items() > done.items()


@pytest.mark.parametrize("kind", ["cgp", "lgp", "equations"])
def test_a_policy_of_format_2_keeps_every_field_and_its_sequence_of_actions(kind):
    policy, controller = gpcompile.load_policy(path := Path(f"format2/{kind}.json")), {}
    write_policy(policy, again := path.with_name("again.json"))
    stored, written = (json.loads(x.read_text()) for x in (path, again))
    for key in stored.keys() - {"format_version", "evidence_is_for", "checksum"}:
        assert written[key].items() >= stored[key].items() if stored[key] else not written[key]
    gpcompile.export(policy, "controller.py", target="numpy")
    exec(Path("controller.py").read_text(), controller)
    expected = json.loads(Path("format2/expected.json").read_text())
    state = controller["initial_state"]()
    for seen, action in zip(expected["observations"], expected[kind], strict=True):
        found, state = controller["step"](seen, state)
        np.testing.assert_allclose(found, action, atol=1e-5)


def test_evidence_of_format_2_opens_with_its_conditions_and_its_task_file():
    policy = gpcompile.load_policy("format2/equations.json")
    assert policy.evidence.conditions and policy.evidence.margins and policy.comments
    assert policy.evidence.second_opinion.agrees and not policy.evidence.edited_since
    assert Path(policy.interface.task).is_file()
