"""What a run would have delivered at each time."""

from pathlib import Path

import pytest
from support.command_line import results

import gpcompile
from gpcompile.search.runs import curve
from gpcompile.search.runs.folder import read_curve

DIAL = "gymnasium:support.gym_toys:Dial-v0"


@pytest.mark.parametrize(
    ("command", "task", "settings"),
    [
        ("evolve", "inverted_pendulum", {"generations": 40}),
        pytest.param(
            "learn",
            DIAL,
            {"method": "ppo", "steps": 4096, "num_envs": 8, "num_minibatches": 2},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_measuring_it_changes_no_result(here, unverified, monkeypatch, command, task, settings):
    monkeypatch.setattr(curve, "_MOST_SHARE", 1e9)
    for name, seconds in (("with", 0), ("without", 1e9)):
        monkeypatch.setattr(curve, "_FIRST_SECONDS", seconds)
        getattr(gpcompile, command)(
            task, name, threads=1, fresh_episodes=4, progress=False, **settings
        )
    assert len(read_curve(Path("with"))) > 2 and not read_curve(Path("without"))
    assert results("with") == results("without")


def test_a_resumed_run_replaces_the_points_that_it_went_back_behind(tmp_path):
    lines = [
        f'{{"seconds": {x}, "steps": 0, "mean": {y}}}' for x, y in ((1, 1), (5, 2), (4, 3), (6, 4))
    ]
    (tmp_path / "curve.jsonl").write_text("\n".join([*lines[:2], '{"secon', *lines[2:]]))
    assert [x.mean for x in read_curve(tmp_path)] == [1, 3, 4]
