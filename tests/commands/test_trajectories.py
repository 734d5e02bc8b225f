"""`evaluate --seconds` and `--trajectories`."""

from pathlib import Path

import numpy as np
import pytest
from support.command_line import cli
from support.rail import REQUIREMENTS, rail

import gpcompile
from gpcompile.runtime.engines import processes

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 1)


def test_each_row_has_a_calls_readings_and_its_clipped_action():
    policy = rail("force = 400 * (goal - x) - 30 * v")
    found = gpcompile.evaluate(
        policy, episodes=3, engine="mujoco", seconds=1.5, trajectories="a.csv"
    )
    log = np.genfromtxt("a.csv", delimiter=",", names=True).reshape(3, 75)
    assert found.lengths == [75] * 3 and log.dtype.names == (
        "time",
        "episode",
        "x",
        "v",
        "goal",
        "force",
    )
    assert (range(3) == log["episode"].T).all() and np.allclose(log["time"], 0.02 * np.arange(75))
    asked = 400 * (log["goal"] - log["x"]) - 30 * log["v"]
    assert asked.max() > 99 and np.allclose(log["force"], asked.clip(-99, 99), atol=1e-4)
    rewards = 1 / (1 + 20 * np.abs(log["goal"] - log["x"]))
    assert rewards[:, 1:].sum(axis=1) + rewards[:, -1] == pytest.approx(found.returns, rel=1e-4)


@pytest.mark.slow
def test_distill_reads_the_file_and_finds_the_law():
    gpcompile.evaluate(rail(), episodes=12, engine="mujoco", trajectories="a.csv")
    run = gpcompile.distill("a.csv", "run", actions="force", memory=0, progress=False)
    assert run.fit.errors[0] < 0.001 * run.fit.deviations[0]
    assert gpcompile.load_policy("run").interface.period == 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--seconds 0", "lasts from 0.02 to 2000 seconds"),
        ("--seconds 0.5", "settles needs an episode of over 0.8 seconds"),
        ("--seconds nan", "lasts from"),
        ("--trajectories a.txt", "ends in .csv"),
        ("--trajectories a.csv --episodes 20000", "--episodes 13333 or fewer"),
        ("--trajectories mine.csv", "not written by gpcompile"),
    ],
)
def test_bad_options_are_refused_and_no_file_is_lost(options, message):
    Path("mine.csv").write_text("time,x\n0,1\n")
    result = cli(f"evaluate {rail(requirements=REQUIREMENTS)} {options}")
    assert result.exit_code == 2 and message in result.stderr
    assert Path("mine.csv").read_text() == "time,x\n0,1\n"
