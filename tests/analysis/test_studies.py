"""Studies: their files, their folders, and real clusters."""

import json
import os
import signal
import statistics
from collections import Counter
from pathlib import Path

import distributed
import numpy as np
import psutil
import pytest
from support.command_line import cli, launch, results, wait_until

import gpcompile
from gpcompile.analysis.study import cluster, worker, workers
from gpcompile.analysis.study.spec import read_study
from gpcompile.analysis.study.workers import run_on_workers
from gpcompile.runtime.verification.verify import Verdict
from gpcompile.search.evolution.method import Evolution
from gpcompile.search.methods import first_difference
from gpcompile.search.runs import delivery

shares_fixtures = pytest.mark.xdist_group("studies")
STUDIES = Path(__file__).parents[2] / "studies"
STUDY = """
tasks = ["inverted_pendulum"]
seeds = 2
episodes = 8
generations = 30
[methods.default]
[methods."=1+1"]
preset = "paper"
genome = "lgp"
"""
LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
ROBOT = """
import jax, jax.numpy as jnp
from brax.envs import Env, State

class Aim(Env):
    "Pays for an action of 3 + 2 * aim."
    actions = (("dial", "", 0, 6),)
    episode_steps, observation_size, action_size, backend = 4, 1, 1, "generalized"

    def reset(self, rng):
        return State(None, jax.random.uniform(rng, (1,), minval=-1), 0.0, 0.0)

    def step(self, state, action):
        return state.replace(obs=-state.obs, reward=-jnp.abs(action[0] - 3 - 2 * state.obs[0]))
"""


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (file := folder / "study.toml").write_text(STUDY)
    return file, folder / "out", gpcompile.study(file, folder / "out", workers=0)


@pytest.fixture(scope="module")
def dask_cluster():
    with distributed.LocalCluster(n_workers=2, **LOOPBACK) as started:
        yield started


def study(text, *options):
    Path("study.toml").write_text(text)
    return cli("study study.toml --out out --workers 0 --json --trust", *options)


def test_the_papers_study_is_whole_and_the_small_one_gives_equal_time():
    jobs = read_study(STUDIES / "paper.toml")
    counts = Counter(job.method for job in jobs)
    assert counts == dict.fromkeys(("default", "cgp", "lgp", "ppo", "sac"), 80) | {
        "cgp-nsga2": 20,
        "lgp-nsga2": 20,
    }
    budgets = {
        (x.task, x.method): x.settings.get("generations") or x.settings["steps"] for x in jobs
    }
    assert (budgets["ant", "lgp"], budgets["inverted_pendulum", "ppo"]) == (2500, 2_000_000)
    small = read_study(STUDIES / "small.toml")
    assert len(small) == 60 and {x.settings["minutes"] for x in small} == {1}
    assert not any(x.settings.get("generations") or x.settings.get("steps") for x in small)


@shares_fixtures
def test_all_methods_are_scored_on_the_same_fresh_episodes(serial):
    _, _, done = serial
    assert len(done.runs) == done.performed == 4 and done.finished
    for run in done.runs:
        scored = gpcompile.evaluate(run.folder, episodes=8, seed=1_000_000)
        assert json.loads(Path(run.folder, "result.json").read_text())["returns"] == scored.returns
        assert run.mean == statistics.fmean(scored.returns)
    assert "inverted_pendulum,'=1+1,1," in Path(done.returns_file).read_text()


@shares_fixtures
def test_a_report_of_the_folder_agrees_with_one_of_its_csv(serial, here):
    _, folder, done = serial
    whole, plain = (gpcompile.report(x, "page.html") for x in (folder, done.returns_file))
    assert whole == plain and [x.method for x in whole.groups] == ["default", "=1+1"]


@shares_fixtures
def test_a_study_does_only_what_is_missing_and_outlives_a_failure(serial, here, monkeypatch):
    run, started = worker.run, []

    def failing_once(request, folder):
        started.append((request.settings.algorithm, request.settings.seed))
        if len(started) == 1:
            raise MemoryError("no room")
        return run(request, folder)

    monkeypatch.setattr(worker, "run", failing_once)
    first = study(STUDY.replace("seeds = 2", "seeds = [0]"))
    assert first.exit_code == 1
    assert [x["error"] for x in json.loads(first.stdout)["runs"]] == ["MemoryError: no room", None]
    assert "failed with MemoryError: no room" in cli("report out").stderr
    assert study(STUDY).exit_code == 0 and started[2:] == [
        ("default", 0),
        ("default", 1),
        ("ga", 1),
    ]
    assert json.loads(study(STUDY, "--resume").stdout)["performed"] == 0
    for old, new, named in [
        ("= 30", "= 31", "generations = 30, not 31"),
        ("= 8", "= 9", "episodes = 8, not 9"),
        ("default]", "default]\nmax_operations = 3", "max_operations = None, not 3"),
    ]:
        assert named in study(STUDY.replace(old, new)).stderr
    assert results("out") == results(serial[1])


@shares_fixtures
def test_local_workers_give_the_serial_results_and_open_no_port(serial, tmp_path):
    file, folder, _ = serial
    process = launch("study --workers 2", file, "--out", tmp_path / "out")
    wait_until(lambda: any(tmp_path.glob("out/unfinished/*/config.toml")))
    family = [owner := psutil.Process(process.pid), *owner.children(recursive=True)]
    # With no socket, there is nothing that another user of the machine could connect to.
    assert len(family) > 2 and [x.net_connections("inet") for x in family] == [[]] * len(family)
    _, said = process.communicate()
    lines = [x for x in said.splitlines() if not x.endswith("s in all)")]  # as a busy machine adds
    assert process.returncode == 0 and len(lines) == 5, said
    assert results(tmp_path / "out") == results(folder)


@shares_fixtures
@pytest.mark.slow
def test_a_scheduler_gives_the_serial_results_though_a_worker_is_killed(
    serial, dask_cluster, tmp_path
):
    file, folder, _ = serial
    out, workers = tmp_path / "out", dask_cluster.scheduler.workers
    process = launch("study", file, "--out", out, "--scheduler", dask_cluster.scheduler_address)

    def busy():
        pids = [x.pid for x in list(workers.values()) if x.processing]
        return any(out.rglob("result.json")) and pids

    os.kill(victim := wait_until(busy)[0], signal.SIGKILL)
    _, said = process.communicate()
    assert victim not in [x.pid for x in workers.values()]
    assert process.returncode == 0, said
    assert results(out) == results(folder)


ONE_RUN = 'tasks = "inverted_pendulum"\nmethods = "cgp"\nseeds = 1\ngenerations = 3'


@pytest.mark.parametrize(
    ("verdict", "status"),
    [(Verdict(False, "differs", 1, 1.0), 1), (Verdict(False, "unsure", 1, 1.0, undecided=True), 0)],
)
def test_a_controller_that_differs_fails_its_run_and_an_undecided_one_does_not(
    here, monkeypatch, unverified, verdict, status
):
    monkeypatch.setattr(delivery, "verify_file", lambda *_: verdict)
    result = study(ONE_RUN)
    assert result.exit_code == status and verdict.summary in result.stderr


def test_a_run_that_fails_halfway_is_not_scored_and_keeps_its_work(here, monkeypatch, unverified):
    step, steps = Evolution.step, []

    def faltering(self, rng, progress, last):
        steps.append(last.generation)
        if len(steps) == 1:
            os.kill(os.getpid(), signal.SIGINT)  # so that it delivers a half-trained policy
        if len(steps) == 2:
            raise gpcompile.CheckError("a process died")
        return step(self, rng, progress, last)

    monkeypatch.setattr(Evolution, "step", faltering)
    assert study(ONE_RUN).exit_code == 130 and any(here.rglob("policy.json"))
    (failed,) = json.loads(study(ONE_RUN).stdout)["runs"]
    assert (failed["mean"], failed["error"]) == (None, "CheckError: a process died")
    assert study(ONE_RUN).exit_code == 0 and steps == [0, 1, 1, 2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_after_a_runs_search_stops_the_study_too(here, monkeypatch, unverified, number):
    verify_file, signals = delivery.verify_file, [number]

    def signalling_once(*arguments):
        if signals:
            os.kill(os.getpid(), signals.pop())
        return verify_file(*arguments)

    monkeypatch.setattr(delivery, "verify_file", signalling_once)
    two_runs = ONE_RUN.replace("seeds = 1", "seeds = 2")
    assert study(two_runs).exit_code == 130
    assert len(list(here.rglob("history.jsonl"))) == 1
    assert len(json.loads(study(two_runs).stdout)["runs"]) == 2


def test_a_setting_that_old_runs_lack_counts_as_its_default():
    old = {"task": "hopper", "algorithm": "ga"}
    assert first_difference(old, old | {"tournament": 3}) is None
    assert first_difference(old, old | {"tournament": 5}) == ("tournament", 3, 5)


@pytest.mark.parametrize(("backend", "expected"), [("cpu", 7), ("gpu", 1)])
def test_only_a_plugin_that_has_a_device_leaves_one_worker(monkeypatch, backend, expected):
    monkeypatch.setattr("importlib.metadata.entry_points", lambda group: ["a plugin"])
    monkeypatch.setattr(workers, "_WHICH_BACKEND", f"print({backend!r})")
    monkeypatch.setattr(workers, "usable_cores", lambda: 7)
    assert workers.default_workers() == expected


DEADLY, HARMLESS = "__import__('os')._exit(1)", "1 + 1"


@pytest.mark.slow
def test_a_job_that_kills_its_worker_takes_no_other_with_it():
    outcomes = dict(run_on_workers(eval, [DEADLY, HARMLESS], 1))
    assert "its worker died 3 times" in str(outcomes[DEADLY]) and outcomes[HARMLESS] == 2


@pytest.mark.slow
def test_a_worker_that_has_grown_is_replaced_without_a_word(recwarn):
    grows = "__import__('os').__dict__.update(kept=b'x' * 2**29) or __import__('time').sleep(1.1)"
    pid = "__import__('os').getpid()"
    first, _, last = (outcome for _, outcome in run_on_workers(eval, [pid, grows, pid], 1))
    assert first != last and not recwarn.list


@shares_fixtures
@pytest.mark.slow
def test_on_a_scheduler_too(dask_cluster, monkeypatch):
    monkeypatch.setattr(dask_cluster.scheduler, "allowed_failures", 0)
    outcomes = dict(
        cluster.run_on_scheduler(eval, [DEADLY, HARMLESS], dask_cluster.scheduler_address)
    )
    assert isinstance(outcomes[DEADLY], distributed.KilledWorker) and outcomes[HARMLESS] == 2


@pytest.mark.slow
def test_ppo_sac_and_prototypes_learn_a_task_with_bounds_of_its_own(here):
    Path("aim.py").write_text(ROBOT)
    text = """
    tasks = "aim.py:Aim"
    seeds = [3]
    methods.ppo = { steps = 24000, num_minibatches = 8, batch_size = 8 }
    methods.sac = { steps = 5000, discounting = 0.1 }
    methods.few = { prototypes = 3, steps = 6000, batch_steps = 300 }
    """
    result = study(text)
    ppo, sac, few = json.loads(result.stdout)["runs"]
    # The best constant scores -4. Doing nothing, where the prototypes begin, scores -12.
    assert ppo["mean"] > -1.5 and sac["mean"] > -1.5 and few["mean"] > -11, result.stderr
    for run, layers in [(ppo, [32] * 4), (sac, [64] * 2)]:
        weights = np.load(Path(run["folder"], "weights.npz")).values()
        assert [x.shape[1] for x in weights if x.ndim == 2] == [*layers, 2]
        again = gpcompile.evaluate(run["folder"], seed=1_000_000, trust=True)
        assert again.mean == pytest.approx(run["mean"], abs=1e-4)
    assert json.loads(Path(ppo["folder"], "result.json").read_text())["steps"] == 24 * 1024
    saved = gpcompile.report("out", assets="saved").files
    assert "K = 3" in Path("saved/learning.svg").read_text() and "saved/cost.csv" in saved
    assert 'class="membership"' in Path("out/report.html").read_text()


def test_a_study_file_may_be_typed_loosely(here):
    Path("a.toml").write_text('tasks = ["hopper"]\nseeds = 1\nminutes = 2\nmethods = ["PPO"]')
    Path("b.toml").write_bytes(
        b'\xef\xbb\xbfTASKS = "Hopper"\r\n\r\nSeeds = [0]\r\n[Methods.PPO]\r\nMinutes = "2"\r\n'
    )
    assert read_study(Path("a.toml")) == read_study(Path("b.toml"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds = 2", "", "seeds"),
        ("seeds = 2", "seed = 2", "Did you mean 'seeds'?"),
        ("seeds = 2", "seeds = [1, 1]", "seed 1 is given twice"),
        ("seeds = 2", "seeds = 9000", "at most 10,000 runs"),
        ("inverted_pendulum", "hoper", "Did you mean 'hopper'?"),
        ("methods.default", "methods.defualt", "Did you mean 'default'?"),
        ("default]", "default]\nseed = 3", "set seeds at the top"),
        ("default]", 'default]\ntasks = ["ant"]', "'ant' is not among"),
        ("default]", 'default]\nalgorithm = "pppo"', "Did you mean 'ppo'?"),
        ("default]", "ppo]\nnum_envs = 7", "multiple of num_envs"),
        ("default]", "sac]\nunroll_length = 7", "is a setting of ppo, but the algorithm is sac"),
        ('"lgp"', '"lpg"', "method '=1+1': unknown genome"),
        ("episodes = 8", 'backends.ant = "spring"', "'ant' is not among"),
    ],
)
def test_a_bad_study_file_is_refused_before_any_work(here, old, new, message):
    result = study(STUDY.replace(old, new))
    assert result.exit_code == 2 and message in result.stderr and "study.toml" in result.stderr
    assert not Path("out").exists()


def test_a_folder_in_use_and_a_wrong_address_are_refused(here):
    Path("out").mkdir()
    Path("out/notes").write_text("mine")
    assert "is not an empty folder" in study(STUDY).stderr and os.listdir("out") == ["notes"]
    result = cli("study study.toml --out new --scheduler nonsense://here")
    assert result.exit_code == 2 and "no Dask scheduler answers" in result.stderr


def test_a_condition_that_a_task_cannot_take_is_refused_with_its_line(here):
    refused = study(
        'tasks = "swimmer"\nseeds = 1\nmethods = "default"\n[conditions]\njoint_friction = 2'
    )
    assert refused.exit_code == 2 and "study.toml: line 5: joint_friction" in refused.stderr
