"""The predicted margins of candidates, held against the margins of their own loops."""

import subprocess
import sys

import numpy as np
import pytest
from support.loops import STATE, mass_model, task_of

from gpcompile.compiler.policy.equations import parse_for
from gpcompile.runtime.linear.loop import analyse_loop
from gpcompile.search.evolution.grow_prune.lineage import Derived, begin
from gpcompile.search.evolution.grow_prune.margin_slopes import MarginSlopes
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.evolution.grow_prune.replay import Case, Replay
from gpcompile.search.laws.derived import DerivedFrame
from gpcompile.search.loop_margins import list_margins, relative_margins

pytestmark = pytest.mark.usefixtures("here")

DELAY = "[conditions]\ndelay = 0.012\n"
ROBUST = '[requirements]\nrobust = "phase_margin > {}"\n'
SECOND_MOTOR = '<actuator><motor name="other" joint="slide" ctrlrange="-100 100"/></actuator>'


def fit(task, law):
    """Return the law's weights, and functions from weights to predicted and to true margins."""
    frame = DerivedFrame(task.interface, parse_for(law, task.interface), ())
    model, weights = frame.start(np.ones((4, 2), "f"), ())
    samples = np.random.default_rng(0).normal(size=(8, len(frame.signals))).astype("f")
    lineage = begin(model, weights, samples, 0.1, 0.3, Derived("", law, ()))
    slopes = MarginSlopes(task)
    lineage = slopes.fit(frame, lineage, frame.source(model, weights))
    loop = analyse_loop(task, frame.graph(model, weights))
    margins, gradients = lineage.slopes.margins, lineage.slopes.gradients
    return (
        weights,
        lambda x: (margins + np.tensordot(x - weights, gradients, 1)).min(axis=1).clip(max=1),
        lambda x: relative_margins(loop.with_law(frame.graph(model, x)), slopes.requirements),
    )


@pytest.mark.parametrize(
    ("more", "law"),
    [
        ("", "force = -1500 * x - 110 * v - 4000 * integral(x, 1)"),
        ("", "f(y) = lowpass(y, 0.01)\nforce = -900 * f(x) - 70 * f(v)"),
        (SECOND_MOTOR, "force = -900 * x - 40 * v\nother = -500 * x - 70 * v"),
        ("", "force = -4000 * x - 30 * v"),
    ],
    ids=["an integral", "two equal filters", "two actuators", "unstable"],
)
def test_each_slope_is_that_of_the_true_margins(more, law):
    task = task_of(mass_model(more=more), rest=ROBUST.format(50) + DELAY)
    weights, predict, measure = fit(task, law)
    assert predict(weights) == pytest.approx(measure(weights), abs=0.03)
    changes = []
    for nudge in 0.02 * np.diag(weights):
        predicted, true = (x(weights + nudge) - x(weights - nudge) for x in (predict, measure))
        assert predicted == pytest.approx(true, rel=0.15, abs=0.002)
        changes.append(true)
    assert np.abs(changes).max() > 0.02


def test_a_corner_that_is_unstable_counts_although_the_middle_is_robust():
    task = task_of(mass_model(), rest=DELAY + "mass = [0.15, 1.85]")
    weights, predict, measure = fit(task, "force = -400 * x - 60 * v")
    assert measure(weights).min() > 0.5 and predict(weights).max() < -1


@pytest.mark.parametrize(("asked", "limits"), [(45, [45, 30, 6]), (20, [20, 20, 6])])
def test_a_requirement_on_the_phase_leaves_the_gain_margin_preferred(asked, limits):
    task = task_of(mass_model(), rest=ROBUST.format(asked))
    assert [x.limit for x in list_margins(task)] == limits


def test_some_training_episodes_start_at_the_ends_of_every_range():
    ranges = '[start]\n"slide.qpos" = [-1, 2]\n[commands]\ngoal = [3, 4]\n'
    task = task_of(mass_model(), STATE + '\ngoal = "goal"', rest=ranges + DELAY + "mass = [1, 2]")
    replay = Replay(task, Plan(), 0)
    cases = replay.as_cases([Case(0, k) for k in range(-1, replay.corners)])
    drawn, corners = cases[0], cases[1:]
    assert np.isnan(drawn["qpos"]).all() and np.isnan(drawn["mass.mass"])
    assert set(corners["mass.mass"]) == {1, 2}
    extremes = corners[np.isfinite(corners["qpos"][:, 0])]
    assert len(extremes) == len(corners) // 2
    assert set(extremes["qpos"][:, 0]) == {-1, 2} and set(extremes["goal.command"]) == {3, 4}


@pytest.mark.slow
def test_search_loads_without_mujoco():
    code = "import sys, gpcompile.search.methods; sys.exit('mujoco' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
