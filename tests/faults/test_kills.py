"""Real processes, killed at random moments. `pytest --kills N` makes it a soak."""

import os
import random
import signal
import subprocess
import time

import pytest
from support.command_line import history, launch, results, wait_until

import gpcompile

STUDY = 'tasks = "inverted_pendulum"\nmethods = ["default", "lgp"]\nseeds = 1\ngenerations = 150'
COMMANDS = {
    "default": "evolve inverted_pendulum --generations 400 --max-operations 4",
    "ga": "evolve inverted_pendulum --generations 150 --preset paper",
    "learn": "learn inverted_pendulum --prototypes 3 --steps 30000",
    "study": "study study.toml --workers 1",
}
ENDLESS = "evolve inverted_pendulum --generations 1000000 --out run"


def ends_within(process, seconds):
    try:
        _, said = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        return False
    assert process.returncode == 0 and "Warning" not in said, said
    return True


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_that_is_killed_ends_like_an_unbroken_one(here, request, name):
    kills, line, rng = request.config.getoption("kills"), COMMANDS[name], random.Random(0)
    if name in ("ga", "learn") and kills < 10:
        pytest.skip("only in a soak")
    (here / "study.toml").write_text(STUDY)
    gpcompile.evolve("inverted_pendulum", "warm", generations=1)
    began = time.monotonic()
    assert ends_within(launch(f"{line} --out whole"), 600)
    duration, runs = time.monotonic() - began, 0
    while kills:
        runs += 1
        began, process = time.monotonic(), launch(f"{line} --out run{runs}")
        while not ends_within(process, rng.uniform(0, duration) if kills else 600):
            # To kill only the first process leaves its workers to notice by themselves.
            rng.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
            process.communicate()
            process, kills = launch(f"{line} --out run{runs} --resume"), kills - 1
        assert results(f"run{runs}") == results("whole")
        # The first run may have had to compile, and a kill that comes too late tests nothing.
        duration = min(duration, time.monotonic() - began)


@pytest.mark.parametrize(
    ("number", "awaited"), [(signal.SIGINT, "config.toml"), (signal.SIGTERM, "checkpoint.msgpack")]
)
def test_a_stopped_run_delivers_its_best_and_holds_its_folder_until_then(here, number, awaited):
    process = launch(ENDLESS)
    wait_until((here / "run" / awaited).exists)
    with pytest.raises(gpcompile.InputError, match="another gpcompile is writing run"):
        gpcompile.evolve("inverted_pendulum", "run", resume=True)
    os.killpg(process.pid, number)
    printed, said = process.communicate()
    assert process.returncode == 130 and "--resume" in said
    assert f"Searched {len(history('run')):,} generations" in printed
    assert gpcompile.export("run", "run/controller.py", check=True).passed


def test_a_stopped_study_ends_at_once_and_keeps_its_checkpoints(here):
    (here / "study.toml").write_text(STUDY.replace("150", "1000000"))
    process = launch("study study.toml --workers 1 --out out")
    wait_until(lambda: any(here.glob("out/*/*/checkpoint.msgpack")))
    with pytest.raises(gpcompile.InputError, match="another gpcompile is writing out"):
        gpcompile.study("study.toml", "out")
    process.terminate()
    _, said = process.communicate(timeout=120)
    assert process.returncode == 130 and "Traceback" not in said, said
    assert any(here.glob("out/*/*/checkpoint*")) and not any(here.rglob("result.json"))
