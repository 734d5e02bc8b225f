"""Requirements, summaries and scores, held against plain NumPy on the recorded steps."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest
from support.slider import SLIDER, slider, slider_law
from support.task_files import cart, task_on

import gpcompile
from gpcompile.compiler.errors import InputError
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, as_actor, fresh_seeds, play_one
from gpcompile.runtime.judging import requirements as judged
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.transfer import graph_for

pytestmark = pytest.mark.usefixtures("here")
SEEDS = fresh_seeds(4, 0, Stream.REPORTING)
RINGING = "u = 60 * (goal - x) - 7 * v"
PERIOD = 0.02
LIFT = """<robot name="lift"><link name="base"/>
  <link name="car"><inertial><mass value="1"/>
    <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="lift" type="prismatic"><parent link="base"/><child link="car"/><axis xyz="0 0 1"/>
    <limit lower="-9" upper="9" effort="30" velocity="2"/></joint></robot>
"""

EVERY_KIND = """
upper = "abs(x) < 2"
lower = "v >= -0.1"
mirrored = "30 > abs(rate(u))"
moving = "abs(x - goal) < 0.8 * abs(initial(x) - goal) + 0.1 * time"
largest = "peak(abs(rail.qpos - goal), 0.5) < 0.01"
average = "mean(x, 0.11) > 0"
spread = "rms(v) < 1"
effort = "total(abs(u)) < 100"
end = "abs(final(x) - goal) < 0.1 * abs(goal)"
past = "overshoot(x, goal) < 0.05"
settles = "settling_time(x - goal, 0.02) < 0.3"
"""


def by_hand(episode):
    """Return each value of EVERY_KIND and its limit."""
    x, v, goal = episode.observations.T.astype(float)
    u = np.r_[0, episode.actions[:, 0].clip(-20, 20)]
    time, error = PERIOD * np.arange(len(x)), np.abs(x - goal)
    allowed = 0.8 * error[0] + 0.1 * time
    tightest = 1 + (allowed - error)[1:].argmin()
    return [
        (np.abs(x[1:]).max(), 2),
        (v[1:].min(), -0.1),
        (np.abs(np.diff(u)).max() / PERIOD, 30),
        (error[tightest], allowed[tightest]),
        (error[25:].max(), 0.01),
        (x[6:].mean(), 0),
        (np.sqrt(np.mean(v[1:] ** 2)), 1),
        (PERIOD * np.abs(u).sum(), 100),
        (error[-1], 0.1 * abs(goal[0])),
        (((x - goal) / (goal - x[0])).max(), 0.05),
        (time[error > 0.02][-1], 0.3),
    ]


def play(name, law=RINGING, engine="mujoco"):
    """Return the task, its recorded episodes, and the same episodes as a search plays them."""
    task = resolve(name)
    graph = graph_for(gpcompile.load_policy(slider_law(law, name)), task)
    opened = open_engine(task, engine, threads=1)
    episodes = opened.record(as_actor(graph, task), SEEDS)
    if engine == "mujoco":  # which would start a process to do the same
        return task, episodes, np.array([[x.metrics for x in episodes]])
    return task, episodes, play_one(opened, graph, SEEDS).metrics


@pytest.mark.parametrize(
    "engine",
    ["mujoco", "native", *(pytest.param(x, marks=pytest.mark.slow) for x in ("xla", "cuda"))],
)
def test_each_summary_is_what_numpy_finds(engine, request):
    if engine == "cuda":
        request.getfixturevalue("stand_in")
    task, episodes, played = play(slider(EVERY_KIND, "model_limits = false"), engine=engine)
    values, limits = np.transpose(list(map(by_hand, episodes)), (2, 0, 1))
    np.testing.assert_allclose(judged.measured(task, played)[0], values, rtol=1e-3, atol=1e-5)
    np.testing.assert_allclose(judged.limits(task, played)[0], limits, rtol=1e-5)
    signs = np.array([1, -1, 1, 1, 1, -1, 1, 1, 1, 1, 1])
    expected = signs * (limits - values) / np.where(limits, np.abs(limits), 1)
    margins = judged.margins(task, played)[0]
    np.testing.assert_allclose(margins[:, :-1], expected[:, :-1], rtol=1e-3, atol=1e-3)
    assert (judged.met(task, played)[0] == (expected > 0)).all()
    assert (expected > 0).any() and (expected[:, -1] < 0).all()
    late_errors = [np.abs(x.observations[15:, 0] - x.observations[0, 2]).max() for x in episodes]
    np.testing.assert_allclose(margins[:, -1], 1 - np.divide(late_errors, 0.02), rtol=1e-3)
    smallest = margins.min(axis=1)
    np.testing.assert_allclose(played["return"][0], smallest / (1 - smallest), rtol=1e-5)


def test_a_log_is_judged_as_its_episode_was():
    task, (episode, *_), _ = play(slider(EVERY_KIND, 'fails = "abs(block.z) > 1"'))
    actions = np.vstack([episode.actions.clip(-20, 20), [0]])
    found = judged.judge_log(task, episode.observations, actions)
    assert list(found) == [x.name for x in task.requirements]
    np.testing.assert_allclose([x[:2] for x in found.values()][:-1], by_hand(episode), rtol=1e-5)
    without_speed = episode.observations[:20] * [1, np.nan, 1]
    shown = judged.judge_log(task, without_speed, actions[:20])
    assert found.keys() - shown.keys() == {"lower", "spread", "largest"}


def test_a_score_is_the_return():
    score = 'score = """\nerror = x - goal\nscore = -rms(error) - peak(abs(u)) / 100\n"""'
    task, episodes, played = play(slider("", score))
    errors = [x.observations[1:, 0] - x.observations[1:, 2] for x in episodes]
    forces = [np.abs(x.actions).max().clip(max=20) for x in episodes]
    expected = -np.sqrt(np.mean(np.square(errors), axis=1)) - np.divide(forces, 100)
    np.testing.assert_allclose(played["return"][0], expected, rtol=1e-5)
    assert task.objective == "score" and not task.timed


def test_an_episode_that_fails_never_looks_settled():
    rows = 'settles = "settling_time(x - goal, 5) < 0.5"\nlate = "peak(abs(x), 0.9) < 5"\n'
    fails = 'fails = ["abs(v) > 50", "time > 0.3 + abs(goal)"]'
    task, _, played = play(slider(rows + 'always = "abs(x) < 5"', fails))
    assert np.isnan(judged.measured(task, played)[..., :2]).all()
    assert (judged.met(task, played) == [False, False, True, True]).all()
    assert not judged.passes(task, played).any()
    unplayed = 1 - played["length"] / task.episode_steps
    np.testing.assert_allclose(judged.margins(task, played)[..., 0], -unplayed, atol=1e-6)
    np.testing.assert_allclose(played["return"], -1 - unplayed, atol=1e-6)
    assert judged.failures_of(task, played) == {"abs(v) > 50": 0, "time > 0.3 + abs(goal)": 4}
    settles, *_ = judged.compliance_of(task, played)
    assert (settles.worst, settles.pass_rate, settles.unmeasured) == (None, 0, 4)
    scored = play(slider("", f'{fails}\nscore = "-settling_time(x - goal, 5)"'))[2]
    np.testing.assert_allclose(scored["return"], -1)


def test_an_episode_that_was_made_too_short_shows_neither_settling_nor_a_late_peak():
    rows = 'settles = "settling_time(x, 5) < 0.5"\nlate = "peak(x, 0.8) < 5"\nall = "peak(x) < 5"'
    task, _, played = play(slider(rows))
    assert judged.met(task, played).all()
    shortened = dataclasses.replace(task, episode_steps=20)
    assert (judged.met(shortened, played) == [False, False, True, True]).all()


def test_nan_is_a_miss_and_equality_follows_the_symbol():
    once = "where(abs(time - 0.1) < 0.01, nan, x)"
    rows = f"""
    step = "{once} < 9"
    moving = "{once} < 9 + time"
    summary = "mean({once}) < 9"
    settles = "settling_time({once}, 9) < 0.05"
    below = "0 * x < 0"
    at_most = "0 * x <= 0"
    no_step = "overshoot(x, initial(x)) < 0.05"
    """
    task, _, played = play(slider(rows, "model_limits = false"))
    expected = [False] * 5 + [True] * 2
    margins = judged.margins(task, played)
    assert (judged.met(task, played) == expected).all() and ((margins > 0) == expected).all()
    assert np.isfinite(margins).all() and (played["return"] == -1).all()
    assert not played["diverged"].any()


def test_the_users_names_come_before_ours():
    head = 'reward = """\nmean(a, b) = (a + b) / 2\nreward = mean(peak, total) - initial(x)\n"""'
    names = 'peak = "x"\ntotal = "v"\nslew = "2 * x"\nphase_margin = "x - initial(x)"\n'
    rows = 'a = "peak(peak) < 9"\nb = "mean(slew, total) < 9"\nc = "phase_margin < 9"'
    task, (episode, *_), played = play(slider(rows, head, observations=names))
    x, v = episode.observations[:, :2].T
    np.testing.assert_allclose(episode.rewards, (x + v)[1:] / 2 - x[0], atol=1e-6)
    expected = x[1:].max(), (x + v / 2)[1:].max(), (x - x[0])[1:].max()
    np.testing.assert_allclose(judged.measured(task, played)[0, 0, :3], expected, atol=1e-6)


SERVO = '<position name="u" joint="rail" kp="100" kv="20" gear="-1" ctrlrange="-20 20"/>'


@pytest.mark.parametrize(
    ("law", "motor", "is_met"),
    [
        ("u = 20", None, False),
        ("u = -20", None, False),
        ("u = 130 * (1.015 - x) - 20 * v", None, False),
        (RINGING, None, True),
        ("u = where(x > 0.95, 0, 20)", None, True),  # it only bumps into the stop
        ("u = -1.5", SERVO, False),
        ("u = -0.999", SERVO, True),
    ],
)
def test_no_motor_may_hold_its_joint_against_a_stop(law, motor, is_met):
    name = slider("", 'reward = "1"')
    Path("slider.xml").write_text(re.sub("<motor.*?>", motor, SLIDER) if motor else SLIDER)
    task, _, played = play(name, law)
    assert [(x.name, x.implied) for x in task.requirements] == [("rail.stop", True)]
    assert (judged.passes(task, played) == is_met).all()


def test_model_limits_can_be_turned_off():
    assert resolve(slider("", 'reward = "1"\nmodel_limits = false')).requirements == ()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('a = "abs(x)"', "a must be one comparison"),
        ("a = 0.5", "write a comparison in quotes"),
        ('a = "-1 < x < 1"', "more than one comparison"),
        ('a = "1 < 2"', "measures nothing"),
        ('a = "x < inf"', "must be finite"),
        ('a = "peak(x - mean(x)) < 1"', "cannot stand inside another, as mean in peak"),
        ('a = "initial(final(x)) < 1"', "cannot stand inside another"),
        ('a = "peak(prev(mean(x))) < 1"', "not inside prev"),
        ('a = "x < peak(v)"', "mixes a summary with a value of one step"),
        ('a = "peak(x, 1.5) < 1"', "counts from 1.5 s, but an episode ends at 1 s"),
        ('a = "peak(x, v) < 1"', "is a time"),
        ('a = "settling_time(x, 0.1) < 1.5"', "an episode ends at 1 s"),
        ('a = "settling_time(x, 0) < 0.5"', "band of settling_time must be positive"),
        ('a = "overshoot(x) < 0.5"', "takes two arguments"),
        ('a = "overshoot(v, 0) < 0.5"', "no step to overshoot"),
        ('a = "paek(x) < 1"', "Did you mean 'peak'"),
        ('a = "phase_margin < 40"', "a number to exceed"),
        ('a = "2 * gain_margin > 6"', "stands alone"),
        ("pass_rate = 0.9", "Move it above all tables"),
        ('score = "-rms(x)"', "Move it above all tables"),
    ],
)
def test_a_bad_requirement_is_refused_with_its_line(row, message):
    name = slider(row)
    line = 1 + Path(name).read_text().splitlines().index(row)
    with pytest.raises(InputError, match=rf"line {line}\b.*{message}"):
        resolve(name)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ('reward = "peak(x)"', "may stand only in a requirement or in score"),
        ('score = ""', "score is empty"),
        ('score = "x"', "score needs a summary"),
        ('score = "x - peak(x)"', "mixes a summary"),
        ('score = "peak(x)"\nreward = "x"', "Keep one"),
        ("pass_rate = 95", "at most 1"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line(head, message):
    with pytest.raises(InputError, match=rf"line 4\b.*{message}"):
        resolve(slider('a = "x < 1"', head))


def test_a_margin_is_refused_for_a_task_that_never_rests():
    margin = '[requirements]\nrobust = "phase_margin > 40"\n[observations]'
    name = cart("[observations]", margin, "exp(-miss)", "pole.qvel")
    with pytest.raises(InputError, match=r"line 11: phase_margin needs a loop that comes to rest"):
        resolve(name)


def test_a_joint_that_is_driven_past_the_speed_of_its_urdf_misses_a_limit():
    rest = '[observations]\nv = "lift.qvel"\n[actions]\nu = { joint = "lift" }'
    task = resolve(task_on(LIFT, rest, name="lift.urdf"))
    engine = open_engine(task, "mujoco", threads=1)
    (up,), (down,) = (engine.record(lambda _, u=u: np.full((1, 1), u), SEEDS[:1]) for u in (30, 0))
    assert [x.name for x in task.requirements] == ["lift.stop", "lift.speed"]
    assert up.observations.max() == pytest.approx(2, rel=0.01) and judged.passes(task, up.metrics)
    assert judged.measured(task, down.metrics)[1] == pytest.approx(9.81, rel=1e-3)
    assert list(judged.met(task, down.metrics)) == [True, False]
