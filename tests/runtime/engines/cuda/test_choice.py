"""Which engine a command gets, and what it says when there is no GPU to use."""

import ctypes.util
import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.command_line import PROGRAM, cli, results
from support.springs import springs
from support.toys import as_task, brax_engine

import gpcompile
from gpcompile.analysis.study import worker
from gpcompile.analysis.study.spec import read_study
from gpcompile.runtime.engines import accelerated, open_engine
from gpcompile.runtime.engines.cuda import driver, sharing
from gpcompile.runtime.engines.cuda.engine import CudaEngine
from gpcompile.runtime.engines.native.engine import NativeEngine

pytestmark = pytest.mark.xdist_group("springs")
EVALUATE = f"evaluate {Path(gpcompile.__file__).parent}/generated/inverted_pendulum --json"
EVOLVE = "evolve inverted_pendulum --engine cuda --generations 12 --config small.toml --out"

TROUBLES = {
    "too old: it runs CUDA 12.4": {"version": 12_040},
    "finds no GPU": {"gpus": []},
    "older than Turing": {"gpus": [((6, 1), 4)]},
    "too little free memory": {"room": 1000},
    "too little free": {"full": {0}},
}


def timed(monkeypatch, **speeds):
    monkeypatch.setattr(accelerated, "speed_of", lambda engine, episodes: speeds[engine.name])


def task():
    """With the very simulator of the other files here, so that they share its kernels."""
    return dataclasses.replace(as_task(springs()), simulator=springs())


def lines(said):
    return [x for x in said.splitlines() if not x.startswith(("Compiling", "Working"))]


@pytest.mark.parametrize("cause", TROUBLES)
def test_without_a_usable_gpu_cuda_is_refused_and_auto_goes_on(stand_in, cause):
    vars(stand_in).update(TROUBLES[cause])
    refused, done = cli(EVALUATE, "--engine", "cuda"), cli(EVALUATE, "--episodes", 1024)
    assert (refused.exit_code, done.exit_code) == (2, 0)
    assert json.loads(done.stdout)["engine"] == "native"
    for said in (refused.stderr, done.stderr):
        assert len(lines(said)) == 1 and cause in said


@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="this machine has a driver")
@pytest.mark.slow
def test_no_driver_is_one_line_also_where_jaxs_plugin_fails(tmp_path):
    pytest.importorskip("cuda.bindings")
    (plugins := tmp_path / "jax_plugins").mkdir()
    (plugins / "xla_cuda13.py").write_text("def initialize(): raise RuntimeError('cuInit failed')")
    command = [*PROGRAM, *EVALUATE.split(), "--engine", "cuda"]
    variables = {
        "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
        "CUDA_VISIBLE_DEVICES": "0",
    }
    variables |= {"GPCOMPILE_CACHE": str(tmp_path)}  # so that the task is loaded, with JAX
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 2 and len(lines(done.stderr)) == 1, done.stderr
    assert "NVIDIA" in done.stderr


@pytest.mark.parametrize("vendor", ["0x8086", "0x10de"], ids=["no GPU", "a GPU"])
def test_only_a_machine_with_a_gpu_is_told_to_install_the_driver(
    stand_in, monkeypatch, tmp_path, vendor
):
    def no_library(*arguments):
        raise RuntimeError("Failed to dlopen libcuda.so.1")

    (tmp_path / "0000").mkdir()
    (tmp_path / "0000/vendor").write_text(f"{vendor}\n")
    monkeypatch.setattr(driver, "_PCI_DEVICES", tmp_path)
    monkeypatch.setattr(driver, "call", no_library)
    refused, done = cli(EVALUATE, "--engine", "cuda"), cli(EVALUATE, "--episodes", 1024)
    assert (refused.exit_code, done.exit_code) == (2, 0)
    if vendor == "0x10de":
        assert "driver is not installed" in refused.stderr and "release 580" in done.stderr
    else:
        assert "no NVIDIA GPU" in refused.stderr and "driver" not in refused.stderr
        assert not lines(done.stderr)


def test_what_the_assembler_says_reaches_the_user(stand_in):
    stand_in.version, stand_in.complaint = 13_990, b"ptxas fatal: line 7"  # nothing is cached
    failed = cli(EVALUATE, "--engine", "cuda")
    assert failed.exit_code == 1 and "INVALID_PTX. ptxas fatal: line 7" in failed.stderr


def test_xla_says_when_it_has_only_the_processor(stand_in, capsys):
    stand_in.version = 12_040
    assert open_engine(task(), "xla").width == 1
    assert "on the processor, since NVIDIA's driver is too old" in capsys.readouterr().err


def test_without_the_extra_only_asking_for_cuda_says_so(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(driver, "is_installed", lambda: False)
    assert "'gpcompile[cuda]'" in cli(EVALUATE, "--engine", "cuda").stderr
    assert not lines(cli(EVALUATE, "--episodes", 1024).stderr)


@pytest.mark.parametrize(("speed", "expected"), [(5, "cuda"), (0.2, "native")])
def test_auto_takes_the_faster_and_says_which(stand_in, monkeypatch, capsys, speed, expected):
    timed(monkeypatch, cuda=speed, native=1)
    assert open_engine(task(), width=4096).name == expected
    assert f"on the {expected} engine: 5.0 times as fast" in capsys.readouterr().err
    stand_in.calls.clear()
    assert open_engine(task(), width=200).name == "native" and not stand_in.calls


def test_auto_times_episodes_of_unequal_length(monkeypatch):
    """Equal ones would keep every thread of a GPU busy, which a search does not."""

    def noting(*arguments, run=NativeEngine.run, **options):
        played.append(run(*arguments, **options))
        return played[-1]

    played = []
    monkeypatch.setattr(NativeEngine, "run", noting)
    assert accelerated.speed_of(brax_engine("inverted_pendulum"), 64) > 0
    lengths = played[-1].lengths
    assert lengths.size == 64 and lengths.max() > 2 * lengths.mean()


def test_auto_times_a_tpu_too(monkeypatch):
    timed(monkeypatch, xla=2, native=1)
    monkeypatch.setattr(accelerated, "_has_tpu", lambda: True)
    assert open_engine(task(), width=4096).name == "xla"


@pytest.mark.parametrize("field", ["returns", "finals", "memories"])
def test_an_engine_that_differs_from_the_native_one_is_left(stand_in, monkeypatch, capsys, field):
    def wrong(*arguments, run=CudaEngine.run):
        played = run(*arguments)
        getattr(played, field)[...] = 1.05 * getattr(played, field) + 0.02
        return played

    timed(monkeypatch, cuda=9, native=1)
    monkeypatch.setattr(CudaEngine, "run", wrong)
    assert open_engine(task(), width=4096).name == "native"
    assert f"differ in '{field[:-1]}" in capsys.readouterr().err
    assert cli(EVALUATE, "--engine", "cuda").exit_code == 1


def test_a_fault_in_a_launch_loses_nothing_that_resume_needs(
    stand_in, here, monkeypatch, unverified
):
    def faulting(engine, *arguments, run=CudaEngine.run):
        if Path("broken/history.jsonl").exists() and len(results("broken")["history.jsonl"]) == 7:
            stand_in.launches_left = 0
        return run(engine, *arguments)

    Path("small.toml").write_text("population = 32\nepisode_steps = 20\nfresh_episodes = 2")
    monkeypatch.setattr("gpcompile.search.runs.checkpoints._SAVE_EVERY", 0)
    monkeypatch.setattr("gpcompile.search.runs.checkpoints._SAVING_SHARE", np.inf)
    assert cli(EVOLVE, "whole").exit_code == 0
    with monkeypatch.context() as patch:
        patch.setattr(CudaEngine, "run", faulting)
        failed = cli(EVOLVE, "broken")
    assert failed.exit_code == 1 and "CUDA_ERROR_ILLEGAL_ADDRESS" in failed.stderr
    assert "--resume" in failed.stderr
    stand_in.reset()
    stand_in.stack.clear()
    assert cli(EVOLVE, "broken", "--resume").exit_code == 0
    assert results("broken") == results("whole")
    assert gpcompile.load_policy("whole").evidence.engine == "cuda"


STUDY = """tasks = ["inverted_pendulum"]
seeds = [0, 1, 2]
episodes = 2
[methods.counted]
algorithm = "ga"
engine = "cuda"
population = 12
generations = 4
episode_steps = 20
fresh_episodes = 2
[methods.timed]
minutes = 1
"""


def test_a_study_runs_its_seeds_on_one_gpu_at_once(stand_in, here, unverified):
    Path("study.toml").write_text(STUDY)
    groups = worker.group_for_gpu(
        [worker.Work(job) for job in read_study(Path("study.toml"), False)]
    )
    assert sorted(map(len, groups)) == [1, 1, 1, 3]
    together = max(groups, key=len)
    alone = [worker.perform([x])[0].result for x in together]
    stand_in.launches.clear()
    shared = [x.result for x in worker.perform(together)]
    assert [(x.returns, x.steps, x.error) for x in shared] == [
        (x.returns, x.steps, None) for x in alone
    ]
    streams = [x["stream"] for x in stand_in.launches]
    assert len(set(streams)) == 3 and np.count_nonzero(np.diff(streams)) > 2


@pytest.mark.parametrize(
    ("task", "settings", "expected"),
    [
        ("inverted_pendulum", "minutes = 1", True),
        ("inverted_pendulum", "generations = 5\npopulation = 512", True),  # as two seeds together
        ("inverted_pendulum", "generations = 5", False),
        ("inverted_pendulum", 'minutes = 1\nengine = "native"', False),
        ("inverted_pendulum", 'algorithm = "ppo"', False),
        ("gymnasium:support.gym_toys:Dial-v0", "minutes = 1", False),
    ],
)
def test_only_runs_that_can_use_a_gpu_wait_for_its_one_worker(here, task, settings, expected):
    Path("study.toml").write_text(f'tasks = "{task}"\nseeds = 2\n[methods.one]\n{settings}')
    groups = worker.group_for_gpu(
        [worker.Work(job) for job in read_study(Path("study.toml"), True)]
    )
    assert set(map(worker.wants_gpu, groups)) == {expected}


def test_runs_that_share_a_gpu_get_the_same_engine(stand_in, monkeypatch):
    speeds = iter([9, 1, 1, 9])
    monkeypatch.setattr(accelerated, "speed_of", lambda engine, episodes: next(speeds))
    opened = sharing.side_by_side(lambda x: open_engine(x, width=600).name, [task()] * 2)
    assert opened == ["cuda", "cuda"]
