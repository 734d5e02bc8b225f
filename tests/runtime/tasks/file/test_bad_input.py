"""Each fault of a task file is named with its line, and nothing is compiled."""

import re
from pathlib import Path

import pytest
from support.command_line import cli
from support.task_files import TASK, cart

import gpcompile
from gpcompile.runtime.engines.native import engine as native
from gpcompile.runtime.tasks import resolve

pytestmark = pytest.mark.usefixtures("here")
ACTIONS = "[actions]\n{}\n[start]".format


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(slide.qvel -", "(slid.qvel -", "line 5, column 9: .* Did you mean 'slide.qvel'"),
        ("exp(-miss)", "exp(-mis)", "line 6, column 15: .* Did you mean 'miss'"),
        ('"slide.qvel"', '"slide.qval"', "line 12, column 10: .* Did you mean 'slide.qvel'"),
        ('"slide.qvel"', '"slide"', "line 12, .* Choose from: slide.qpos, slide.qvel"),
        ('"slide.qvel"', '"cart.vx"', "line 12, .* two things .* body.cart.vx or site.cart.vx"),
        ('"slide.qvel"', '"command"', "line 12, .* before it is defined"),
        ('"slide.qvel"', '"1 / 0 * log(0)"', "line 12: speed is -inf at the start"),
        ('"slide.qvel"', '"v = slide.qvel"', "line 12, .* one expression"),
        ('"pole.qpos" = [', '"pol.qpos" = [', "line 16: .* Did you mean 'pole.qpos'"),
        ('"pole.qpos" = [', '"pole.x" = [', "line 16: pole.x cannot be set.* no free body"),
        ('"pole.qpos" = [-0.1, 0.1]', '"slide.qpos" = 3', "line 16: .* limits of -2 to 2"),
        ('"pole.qpos" = [-0.1, 0.1]', 'keyframe = "home"', "line 16: the model has no keyframe"),
        ("[-1, 1]", "[1, -1]", "line 19: want_speed has low 1 above high -1"),
        ("[-1, 1]", "[-1, 0, 1]", "line 19: want_speed must be one number, or two"),
        ("[-1, 1]", "[-1, nan]", "line 19: high: expected"),
        ("period = 0.01", "period = 0.012", "line 2: .* no whole number of time steps of 0.005"),
        ("period = 0.01", "period = 0", "line 2: period: expected float > 0"),
        ("period = 0.01", "peroid = 0.01", "line 2: .* Did you mean 'period'"),
        ("period = 0.01", "", "period is missing"),
        ("seconds = 1", "seconds = 1e9", "line 3: .* control steps .* 100,000"),
        ("exp(-miss)", "log(slide.qvel)", "line 4: reward is -inf at the start"),
        ("reward = exp", "gain = exp", "line 6, .* the last line must define reward"),
        ("miss = (", "angle = (", "line 5, .* angle is an observation already"),
        ("> 0.8", "< 0.8", "line 8: fails is true from the start"),
        (") > 0.8", ")", "line 8, .* fails must be true or false"),
        ("> 0.8", "> 0.8 || time > 3", "line 8, .* the word or"),
        ('speed = "slide', 'force = "slide', "line 12: force is an action already"),
        ("[start]", 'fails = "time > 1"\n[start]', r"line 15: fails stands under \[observations\]"),
        ('"cart.xml"', '"kart.xml"', "line 1: cannot read kart.xml"),
        ('size=".1" mass="1"', 'size="-1"', "line 1: cart.xml: MuJoCo refuses it: .*size"),
        ("</mujoco>", "", "line 1: cart.xml is not valid XML"),
        (' ctrlrange="-10 10"', "", r"force has no range.* force = \{ low = -1, high = 1 \}"),
        ("[start]", ACTIONS("froce = {}"), "line 16: .* Did you mean 'force'"),
        ("[start]", ACTIONS("force = { high = 11 }"), "line 16: .* passes the model's own limits"),
        ("[start]", ACTIONS("force = { rest = 11 }"), "line 16: force rests at 11, outside"),
        ("[start]", ACTIONS("force = { kp = 1 }"), "line 16: .* Name its joint too"),
        ("[start]", ACTIONS('force = { joint = "pole" }'), "line 16: .* an actuator force already"),
        ("[start]", ACTIONS('m = { joint = "pol" }'), "line 16: .* Did you mean 'pole'"),
        ("[start]", ACTIONS('m = { joint = "pole" }'), "line 16: .* give m a torque"),
    ],
)
def test_the_cause_is_named(old, new, message, monkeypatch):
    monkeypatch.setattr(native, "build", None)
    done = cli(f"evolve {cart(old, new)} --out run")
    assert done.exit_code == 2 and re.search(f"task.toml: .*{message}", done.stderr), done.stderr
    assert not Path("run").exists() and not Path("MUJOCO_LOG.TXT").exists()


def test_a_missing_task_file_and_a_bare_model():
    assert "cannot read nothing.toml" in cli("tasks nothing.toml").stderr
    assert "gpcompile init cart.xml" in cli("evolve cart.xml --out run").stderr


@pytest.mark.parametrize(
    "edits",
    [
        ("\n", "\r\n"),
        ("model =", "\ufeff# A title\n\nModel =", "[start]", "[ Start ]", "unit =", "UNIT ="),
        ('"pole.qpos" = [', "pole.qpos = [", "period = 0.01", 'period = "0.01"'),
        ("[-1, 1]", "{ low = -1, high = 1 }", '"abs(pole.qpos) > 0.8"', '["ABS(Pole.qpos)>0.8"]'),
        (
            "miss = (",
            "# a remark\n\n  miss = (",
            ") - 0.1",
            ")\n\t\u2212 0.1",
            "10)^2",
            "10)\u00b2",
        ),
        ('speed = "slide.qvel"', 'speed.value = "joint.slide.qvel"'),
    ],
)
def test_a_file_as_people_type_it_is_the_same_task(edits):
    clean, typed = resolve(cart()), resolve(cart(*edits))
    assert Path("task.toml").read_bytes() != TASK.encode()
    assert (typed.interface, typed.version.trace) == (clean.interface, clean.version.trace)


def test_users_text_in_a_first_task_file_stays_text():
    name = "a&quot;&#10;[start] b"
    cart('joint name="pole"', f'joint name="{name}"', 'name="force"', 'name="kraft ü"')
    Path("cart.xml").rename('my "cart".xml')
    task = gpcompile.init('my "cart".xml', "first.toml")
    assert [x.name for x in task.observations[2:]] == ["a___start__b_angle", "a___start__b_speed"]
    assert task.actions[0].name == "kraft_ü"
