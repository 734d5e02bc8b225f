"""The tutorial, word for word."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.command_line import cli

import gpcompile

ROOT = Path(__file__).parents[2]


def blocks(language, page="tutorial.md"):
    text = (ROOT / "docs" / page).read_text()
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def test_it_shows_the_examples_own_files():
    assert blocks("xml") == (ROOT / "examples/wheel/robot.xml").read_text()
    assert blocks("toml") == (ROOT / "examples/wheel/wheel.toml").read_text()
    assert blocks("c") == (ROOT / "examples/wheel/main.c").read_text()
    assert blocks("cmake") == (ROOT / "examples/wheel/CMakeLists.txt").read_text()
    assert blocks("python", "reference/tasks.md") == (ROOT / "examples/wheel/robot.py").read_text()


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_its_commands_lead_to_a_c_controller_that_balances(here, monkeypatch):
    printed, said = "", ""
    for line in blocks("sh").splitlines():
        if line.startswith("cd "):
            monkeypatch.chdir(line.removeprefix("cd "))
            continue
        if line.startswith("gpcompile "):
            done = cli(line.removeprefix("gpcompile "))
            assert done.exit_code == 0, done.stderr
        else:
            done = subprocess.run(line, shell=True, capture_output=True, text=True, check=True)
        printed += done.stdout
        said += done.stderr
    evidence = gpcompile.load_policy("run").evidence
    assert (evidence.engine, evidence.ended_early, evidence.episode_steps) == ("native", 0, 500)
    assert evidence.mean > 480 > 5 * evidence.idle_mean
    assert "The review on wheel.toml passed." in printed
    # The wheel must speed up towards the lean, so that its reaction rights the pole.
    assert float(re.search(r"the command is (\S+)", printed)[1]) > 0.1
    assert evidence.second_opinion.agrees and "The mujoco engine agrees" in printed
    # One kernel serves the search, the margins and all later commands.
    assert said.count("Compiling") <= 1 and "Warning" not in said


@pytest.mark.slow
def test_the_class_in_the_reference_is_the_same_task(tmp_path):
    (law := tmp_path / "law.txt").write_text("torque = 10 * lean + lean_rate + 0.02 * wheel_speed")
    policy = gpcompile.import_policy(law, task=str(ROOT / "examples/wheel/wheel.toml"))
    on_mujoco = gpcompile.evaluate(policy, engine="mujoco", episodes=16)
    other = gpcompile.evaluate(policy, task=f"{ROOT}/examples/wheel/robot.py:Wheel", episodes=16)
    assert on_mujoco.mean > 480 and abs(on_mujoco.mean - other.mean) < 3
