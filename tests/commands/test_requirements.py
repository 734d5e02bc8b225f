"""What `diff`, `tidy`, `tasks` and `init` do with requirements."""

from pathlib import Path

import numpy as np
import pytest
from support.command_line import cli
from support.slider import slider, slider_law
from support.task_files import CART

import gpcompile
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.comparison import Loss, Scores
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.judging.loop_losses import loop_losses, loops_of
from gpcompile.runtime.tasks import resolve
from gpcompile.search.tidying.scope import Scope
from gpcompile.search.tidying.tidy import tidy_policy

pytestmark = pytest.mark.usefixtures("here")
DAMPED, RINGING = "u = 60 * (goal - x) - 14 * v", "u = 60 * (goal - x) - 4 * v"
OVERSHOOT = 'past = "overshoot(x, goal) < 0.05"'


def compare(old, new, **options):
    laws = slider_law(old, name="old"), slider_law(new, name="new")
    return gpcompile.diff(*laws, episodes=8, engine="mujoco", margins=False, **options)


def tidied(law):
    task, policy = resolve("slider.toml"), gpcompile.load_policy(slider_law(law))
    judge = Judge(task, open_engine(task, "mujoco", threads=1))
    return tidy_policy(judge.ablation(policy), policy, 0, 300 * task.episode_steps, Scope())


def test_diff_names_a_broken_requirement_though_the_return_is_the_same():
    slider(f'"<b>`|" = "abs(x) < 5"\n{OVERSHOOT}\nrobust = "phase_margin > 40"', 'reward = "1"')
    result = compare(DAMPED, RINGING)
    assert result.returns.change == 0
    assert result.regressions[:2] == [
        "it misses the requirement past in 8 episodes, and the old one in 0",
        "it misses the requirement robust, which the old one met",
    ]
    assert "its loop's phase margin is" in result.regressions[2]
    rates = {x.old.name: (x.old.pass_rate, x.new.pass_rate) for x in result.requirements}
    assert rates == {"<b>`|": (1, 1), "past": (1, 0), "rail.stop": (1, 1), "robust": (1, 0)}
    assert "| requirement `` <b>`\\| `` | met in 100%" in result.markdown
    assert "rail.stop" not in result.text


def test_without_a_reward_nothing_speaks_of_a_return():
    name = slider(OVERSHOOT)
    result = compare(RINGING, DAMPED)
    assert result.regressions == [] and "Those that pass go from 0% to 100%." in result.text
    listed = cli(f"tasks {name}").stdout
    assert "overshoot(x, goal) < 0.05" in listed and "rail.stop" in listed
    assert "return" not in (result.text + result.markdown + listed).lower()


def test_tidy_keeps_a_term_that_only_a_requirement_needs():
    slider('late = "peak(abs(x - goal), 0.8) < 0.004"', 'reward = "1"')
    result = tidied(f"{DAMPED} + 0.0001 * sin(x)")
    assert result.dropped == ["u: 0.0001 * sin(x)"]


@pytest.mark.slow
def test_tidy_keeps_a_term_that_only_the_loop_needs():
    slider('robust = "phase_margin > 40"', 'reward = "1"\nmodel_limits = false')
    dropped = tidied(f"{DAMPED} + 0.0001 * sin(x)").dropped
    assert "u: 0.0001 * sin(x)" in dropped and "u: -14 * v" not in dropped


def test_a_loop_that_is_unstable_only_at_a_corner_is_worse():
    name = slider(f"{OVERSHOOT}\n[conditions]\nmass = [0.1, 3]")
    task = resolve(name)
    old, new = (
        loops_of(task, graph_of(gpcompile.load_policy(slider_law(law))))
        for law in (RINGING, "u = 60 * (goal - x) - 11 * v")
    )
    assert new[0].stable
    assert list(loop_losses(task, old, new, 0)) == [
        "its loop is unstable at a corner of the conditions"
    ]


def test_less_room_counts_before_any_episode_misses():
    never, none = np.zeros(20, bool), np.zeros(20, int)
    roomy, tight = (Scores(np.ones(20), never, never, none, np.full(20, x)) for x in (0, 0.05))
    assert Loss.between(roomy, tight).is_worse(0, 2)
    assert Loss.between(tight, roomy).is_no_worse(0, 2)


def test_init_asks_the_joints_to_come_back():
    Path("cart.xml").write_text(CART.replace('"force"', '"pole_angle"'))
    rules = gpcompile.init("cart.xml", "first.toml").requirements
    assert rules["angles_settle"] == "settling_time(abs(pole_angle_seen), 0.05) < 4"
    assert rules["positions_stay_near"] == "abs(slide_position) < 0.8"
    assert "slide.stop" in rules
