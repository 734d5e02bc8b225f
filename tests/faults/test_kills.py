"""Real processes, killed at random moments. `pytest --kills N` makes it a soak."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support.command_line import SMALL_BATCHES, cli, history, launch, results, wait_until

import gpcompile

STUDY = 'tasks = "inverted_pendulum"\nmethods = ["default", "lgp"]\nseeds = 1\ngenerations = 150'
COMMANDS = {
    "default": "evolve inverted_pendulum --generations 200 --max-operations 4",
    "ga": "evolve inverted_pendulum --generations 150 --preset paper",
    "learn": "learn inverted_pendulum --prototypes 10 --steps 12000 --config small.toml",
    "study": "study study.toml --workers 1",
}
SAVING_OFTEN = [
    sys.executable,
    "-c",
    "from gpcompile.search.runs import checkpoints; checkpoints._SAVE_EVERY = 0\n"
    "from gpcompile.cli import main; main()",
]
ENDLESS = "evolve inverted_pendulum --generations 1000000 --out run"


def completed(line):
    """In this process, which has loaded and compiled all that it needs."""
    result = cli(line.replace("--workers 1", "--workers 0"))
    assert result.exit_code == 0 and "Warning" not in result.stderr, result.stderr


@pytest.mark.parametrize(
    "name",
    ["default", *(pytest.param(x, marks=pytest.mark.slow) for x in ("ga", "study", "learn"))],
)
def test_a_run_that_is_killed_ends_like_an_unbroken_one(here, request, optimised, name):
    line, rng = COMMANDS[name], random.Random(name)
    (here / "study.toml").write_text(STUDY)
    shutil.copy(SMALL_BATCHES, "small.toml")
    completed(f"{line} --out whole")

    def kill(process):
        # To kill only the first process leaves its workers to notice by themselves.
        rng.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
        process.communicate()

    began, process = time.monotonic(), launch(f"{line} --out run", program=SAVING_OFTEN)
    wait_until(lambda: any(here.glob("run/**/checkpoint.msgpack")))
    kill(process)
    duration = 2 * (time.monotonic() - began)
    assert len([*here.glob("run/**/policy.json")]) < len([*here.glob("whole/**/policy.json")])
    # A soak goes on to kill it at any moment, also as it resumes, and begins again when it is done.
    for _ in range(request.config.getoption("kills") - 1):
        process = launch(f"{line} --out run --resume")
        try:
            _, said = process.communicate(timeout=rng.uniform(0, duration))
        except subprocess.TimeoutExpired:
            kill(process)
        else:
            assert "Warning" not in said and results("run") == results("whole"), said
            shutil.rmtree("run")
    completed(f"{line} --out run --resume")
    assert results("run") == results("whole")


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


@pytest.mark.slow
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
