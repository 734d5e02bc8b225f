"""The gallery's files are current, and its claims are those of its policies."""

import re
from pathlib import Path

import pytest
from PIL import Image

import gpcompile
from gpcompile.runtime.tasks.brax.catalog import TASKS

ROOT = Path(__file__).parent.parent
GALLERY = ROOT / "generated"
COMMANDS = re.findall(r"^gallery (\w+) (.*)$", (GALLERY / "evolve.sh").read_text(), re.MULTILINE)
every_task = pytest.mark.parametrize("task", dict(COMMANDS))


def test_the_gallery_has_the_papers_eight_tasks_and_the_biped():
    folders = {path.parent.name for path in GALLERY.glob("*/policy.json")}
    assert folders == set(dict(COMMANDS)) == {*list(TASKS)[:8], "bipedal_walker"}


@every_task
def test_a_controller_is_not_stale(task):
    checked = gpcompile.export(GALLERY / task, GALLERY / task / "controller.py", check=True)
    assert checked.passed, f"{checked.summary}\n{checked.diff}"


@every_task
def test_a_policy_is_as_the_committed_command_left_it(task):
    policy = gpcompile.load_policy(GALLERY / task)
    assert policy.evidence is not None  # an edit would void it
    assert policy.provenance.command == f"gpcompile {dict(COMMANDS)[task]}"
    operations = gpcompile.show(policy).operations
    if task == "bipedal_walker":
        assert len(policy.source.rules) <= policy.provenance.settings["prototypes"]
    else:
        assert operations <= policy.provenance.settings["max_operations"]
    row = rf"^\| \[{task}\]\S* \|[^|]*\| {operations} \|"
    assert re.search(row, (GALLERY / "README.md").read_text(), re.MULTILINE)


@every_task
def test_a_policy_still_earns_its_return_on_other_episodes(task):
    if task == "bipedal_walker":
        pytest.importorskip("Box2D")
    recorded = gpcompile.load_policy(GALLERY / task).evidence
    again = gpcompile.evaluate(GALLERY / task, episodes=32, seed=99)
    # A median of so few episodes can be off by most of a deviation.
    assert again.median == pytest.approx(recorded.median, rel=0.03, abs=recorded.deviation)
    assert again.diverged == 0
    if task == "bipedal_walker":  # which ends early at its goal too
        assert again.reached_goal == sum(x > 250 for x in again.returns) > 24


def test_the_readmes_picture_is_of_the_gallerys_hopper():
    with Image.open(ROOT / "docs/pictures/hopper.gif") as picture:
        shown = picture.info["comment"].decode().splitlines()
    assert shown == gpcompile.show(GALLERY / "hopper").equations, "run docs/pictures/record.py"
