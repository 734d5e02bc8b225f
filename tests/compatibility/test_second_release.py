"""The runs, the study and the exports in samples/format2/work, which 0.2.0 wrote."""

import shutil
import threading
from pathlib import Path

import msgspec
import numpy as np
import pytest
from support.command_line import cli, history, results

import gpcompile
from gpcompile.compiler.migrations.runs import upgrade_checkpoint
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.policy import Equations, named_graph_of
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.engines import open_engine
from gpcompile.search.runs import run as running
from gpcompile.search.runs.checkpoints import Watch
from gpcompile.search.runs.resume import make_request

pytestmark = pytest.mark.xdist_group("short")


@pytest.fixture(autouse=True)
def copies(here, unverified, monkeypatch):
    # The samples name the mujoco engine, which takes ten times as long as one shared kernel.
    monkeypatch.setattr(
        running, "open_engine", lambda task, _, **more: open_engine(task, "native", **more)
    )
    shutil.copytree(Path(__file__).with_name("samples") / "format2/work", here, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("evolve short.toml", "default"),
        ("evolve short.toml --sketch sketch.txt", "sketch"),
        ("evolve short.toml", "ga"),
        ("evolve arm.toml", "urdf"),
        ("distill teacher.json", "distill"),
        ("learn short.toml", "prototypes"),
        ("learn short.toml", "ppo"),
    ],
)
def test_a_stopped_run_goes_on(command, name):
    folder = Path("stopped", name)
    lines = (folder / "history.jsonl").read_text()
    resumed = cli(f"{command} --resume --threads 1 --out", folder)
    assert resumed.exit_code == 0 and "damaged" not in resumed.stderr, resumed.stderr
    # The lines hold the clock, so a run that began again would not repeat them.
    assert (folder / "history.jsonl").read_text().startswith(lines)
    assert len(history(folder)) > lines.count("\n")
    assert not any(folder.rglob("*.bak"))
    if name == "sketch":
        assert "miss = target - x" in gpcompile.load_policy(folder).source.lines


def search(folder, stop_at=0):
    request = make_request("evolve", folder, {"task": "short.toml"}, None, True)
    stop = threading.Event()
    watch = Watch(lambda record: record.generation == stop_at and stop.set(), stop)
    return running.search(request, running.open_judge(request, 1).engine, folder, watch)[0]


def test_the_laws_of_an_old_checkpoint_stay_contenders_through_a_second_stop():
    folder = Path("stopped/default")
    delivered = gpcompile.load_policy(folder).source
    again = shutil.copytree(folder, Path("stopped/again"))
    search(again, stop_at=14)
    assert delivered in (contenders := search(folder))
    assert search(again) == contenders and history(again) == history(folder)


def test_a_search_whose_state_has_changed_goes_on_from_its_best_law(monkeypatch):
    folder = Path("stopped/ga")
    laws = search(folder, stop_at=4)
    (folder / "checkpoint.earlier.msgpack").unlink()
    monkeypatch.setitem(
        running.methods.METHODS, "ga", running.methods.METHODS["ga"]._replace(state_version=9)
    )
    assert set(laws) <= set(search(folder))
    assert len(history(folder)) == 5


def test_a_law_that_was_being_tuned_is_written_as_the_same_equations():
    model = {
        "units": {5: ["sum", []], 0: ["input", []], 1: ["input", []], 2: ["sum", []]}
        | {3: ["abs", [2]], 4: ["where", [6, 1]], 6: ["lt", [0, 1]], 7: ["prev", []]},
        "terms": [[2, 0, 0], [2, 1, -1], [5, 3, 0], [5, 4, 1], [5, 7, 0], [5, -1, 0]],
        "heads": [5],
        "squashed": [True],
        "memory": {7: 3},
    }
    lineage = {"model": model, "belief": {"mean": np.array([2.0, -0.5, 0.25, 1e-5])}}
    identity = {"algorithm": "default", "start.json": None}
    old = {"identity": identity, "state": {"lines": [lineage], "checked": []}}
    (draft,) = upgrade_checkpoint(old)["drafts"]
    interface = Interface(
        observations=(Signal("a"), Signal("b")), actions=(Signal("u", "", -1, 1),)
    )
    act = actor_of(named_graph_of(msgspec.convert(draft, Equations), interface).graph, 2)
    assert act(np.float32([[0.5, 2]])) == pytest.approx(np.tanh(-0.5 + 2 + 1e-5))
    assert act(np.float32([[1, 0]])) == pytest.approx(np.tanh(-1 + 0.25 + 1e-5))


@pytest.mark.parametrize("folder", ["finished/run", "stopped/urdf", "stopped/ppo"])
def test_what_a_run_delivered_opens_unedited_and_finds_its_task(folder):
    if "ppo" not in folder:
        assert gpcompile.load_policy(folder).evidence.edited_since == ()
    assert gpcompile.evaluate(folder, episodes=2).diverged == 0


def test_a_finished_run_resumes_to_a_champion_as_good():
    before = gpcompile.load_policy("finished/run").evidence
    run = gpcompile.evolve("short.toml", "finished/run", resume=True, threads=1)
    assert run.generations == 8 and run.evidence.mean >= 0.99 * before.mean


def test_a_fit_to_a_log_opens_and_resumes_only_as_it_was():
    assert gpcompile.load_policy("finished/log").fit.rows == 80
    assert "`gpcompile distill`" in cli("evolve short.toml --resume --out finished/log").stderr
    fit = "distill log.csv --actions u --resume --out finished/log"
    assert "seed = 0, not 1" in cli(f"{fit} --seed 1").stderr
    assert cli(fit).exit_code == 0


def test_a_stopped_study_goes_on():
    (begun,) = Path("study/unfinished").glob("*/history.jsonl")
    lines, done = begun.read_text(), results("study/runs")
    study = gpcompile.study("study.toml", "study", workers=0)
    assert study.performed == 1 and [run.error for run in study.runs] == [None, None]
    assert Path(study.runs[1].folder, "history.jsonl").read_text().startswith(lines)
    assert results("study/runs").items() > done.items()


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("export finished/run -o exported/law.c", "law.h"),
        ("export finished/run -o exported/law.py", "law.py"),
        ("report exported/runs.csv -o exported/report.html", "report.html"),
        ("report exported/runs.csv --assets exported/assets", "assets/summary.csv"),
    ],
)  # fmt: skip
def test_an_output_is_replaced_only_if_it_is_unedited(command, file):
    path = Path("exported", file)
    text = path.read_text()
    path.write_text(f"mine\n{text}")
    assert "was edited" in cli(command).stderr and path.read_text().startswith("mine")
    path.write_text(text)
    assert cli(command).exit_code == 0 and not any(Path().rglob("*.bak"))
