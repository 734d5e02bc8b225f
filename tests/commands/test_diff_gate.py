"""`diff` as a check in CI."""

from pathlib import Path

import pytest
from support.command_line import cli
from support.task_files import cart

import gpcompile

pytestmark = pytest.mark.usefixtures("here")
GOOD = "force = 40 * angle + 6 * rate(angle)"


def laws(task, *texts):
    for name, text in zip(("old", "new"), texts, strict=True):
        Path("law.txt").write_text(text)
        assert cli(f"import law.txt --task {task} -o {name}.json").exit_code == 0
    return "old.json", "new.json"


def test_a_policy_that_falls_fails_the_gate_and_its_successor_passes():
    old, new = laws(cart(), GOOD, "force = 2 * angle")
    result = cli(f"diff {old} {new} --fail-if-worse --no-margins --markdown")
    assert result.exit_code == 1 and "**The new policy is worse:** its mean return" in result.stdout
    assert (
        "| episodes that failed | 0 | " in result.stdout and "+force = 2 * angle" in result.stdout
    )
    assert cli(f"diff {new} {old} --fail-if-worse --no-margins").exit_code == 0
    assert cli(f"diff {old} {new} --no-margins").exit_code == 0
    unplayed = cli(f"diff {new} {old} --fail-if-worse --episodes 0")
    assert unplayed.exit_code == 2 and "nothing shows" in unplayed.stderr


def test_a_witness_is_a_state_that_was_visited():
    found = gpcompile.diff(
        *laws(cart(), GOOD, f"{GOOD} + 5 * (angle > 1) + 0.1 * command"), margins=False
    )
    assert found.difference.largest > 1 > 0.1 > found.visited.largest > 0.05
    assert found.visited.largest == pytest.approx(0.1 * abs(found.visited.observation[2]), rel=1e-3)


def test_a_margin_that_shrinks_is_a_regression_though_the_return_holds():
    task = cart("exp(-miss) - 0.1 * (force / 10)^2", "exp(-400 * angle^2) + 0 * miss")
    found = gpcompile.diff(*laws(task, GOOD, "force = 200 * angle + 25 * rate(angle)"), episodes=16)
    assert found.returns.change > 0 and "its delay margin is" in found.regressions[0]


def test_reaching_the_goal_is_no_failure():
    pair = laws("gymnasium:support.gym_toys:Goal-v0", "o0 = 1", "o0 = 3")
    returns = gpcompile.diff(*pair, episodes=20, trust=True).returns
    assert 0 < returns.old_finished == returns.new_finished == 20 - returns.new_failed < 20
