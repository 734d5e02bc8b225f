"""What a person wrote and no episode exercises stays as written, and no term goes around it."""

from pathlib import Path

import numpy as np
import pytest
from support.memory import timed
from support.task_files import task_on

import gpcompile
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.laws import law_of
from gpcompile.runtime.visits import Visits, node_values
from gpcompile.search.laws.opening import open_law

pytestmark = pytest.mark.usefixtures("here")

SLIDER = """<mujoco><option timestep="0.01"/><worldbody><body>
  <joint name="j" type="slide" axis="1 0 0"/><geom size=".1" mass="1"/></body></worldbody>
  <actuator><motor name="u" joint="j" ctrlrange="-20 20"/></actuator></mujoco>"""
BRAKE = " - 0.512345 * max(v - 8, 0)"


def slider():
    """A good law stays under 8 m/s, and one that pushes the wrong way does not."""
    lines = '[observations]\nx = "j.qpos"\nv = "j.qvel"\n[start]\n"j.qpos" = [-1, 1]'
    path = Path(task_on(SLIDER, lines))
    text = path.read_text().replace('reward = "1"', 'reward = "-abs(x) - 0.2 * abs(v)"')
    path.write_text(text.replace("seconds = 1", "seconds = 2"))
    return str(path)


def evolve(law, given_as, **options):
    Path("law.txt").write_text(law)
    if given_as == "start":
        options["start"] = gpcompile.import_policy("law.txt", task=slider())
    else:
        options["sketch"] = "law.txt"
    gpcompile.evolve(slider(), "run", generations=100, threads=1, progress=False, **options)
    return gpcompile.load_policy("run")


@pytest.mark.parametrize(
    ("law", "given_as", "structure"),
    [
        ("u = ?(x, v)" + BRAKE, "sketch", "grow"),
        ("u = 6 * x - 1.1 * v" + BRAKE, "start", "keep"),  # which runs away, and so brakes at first
        ("u = -1.5 * x" + BRAKE, "start", "grow"),
    ],
)
def test_a_brake_that_the_result_never_needs_stays_as_written(law, given_as, structure):
    policy = evolve(law, given_as, structure=structure)
    assert policy.evidence.mean > 0.6 * policy.evidence.idle_mean
    assert policy.source.lines[0].endswith(BRAKE)
    for path in Path("run/front").iterdir():
        assert "max(v - 8, 0)" in gpcompile.load_policy(path).source.lines[0]


def test_a_start_grows_inside_its_cut_off_and_keeps_its_definition():
    law = "soft(a) = clip(a, -5000, 5000)\nu = where(abs(x) > 3, 0, soft(-1.5 * x))"
    definition, action = evolve(law, "start").source.lines
    assert definition == "soft(a) = clip(a, -5000, 5000)"
    assert action.startswith("u = where(abs(x) > 3, 0, soft(") and action.endswith("))")
    assert "* v" in action


def test_a_size_limit_does_not_prune_a_guard():
    with pytest.raises(InputError, match="needs 4 operations for its guards"):
        evolve("u = -1.5 * x" + BRAKE, "start", max_operations=3)


def test_a_genetic_algorithm_refuses_a_start_whose_guard_it_would_lose():
    with pytest.raises(InputError, match="no episode exercises"):
        evolve("u = -1.5 * x" + BRAKE, "start", algorithm="ga")
    assert not Path("run").exists()


def test_a_log_that_never_reaches_a_guard_leaves_it_as_written():
    x, v = np.random.default_rng(0).normal(size=(2, 200))
    rows = np.column_stack([x, v, 2 * x - v + 0.3])
    np.savetxt("log.csv", rows, delimiter=",", header="x,v,u", comments="")
    Path("law.txt").write_text("u = ?(x, v)" + BRAKE)
    gpcompile.distill("log.csv", "run", actions="u", sketch="law.txt", progress=False)
    policy = gpcompile.load_policy("run")
    assert policy.source.lines[0].endswith(BRAKE) and policy.fit.errors[0] < 1e-3


@pytest.mark.parametrize(
    ("law", "opened"),
    [
        ("o0 = 2 * i0 - 3 * max(i1 - 9, 0) + 1", "?(i0, i1) - 3 * max(i1 - 9, 0)"),
        ("o0 = clip(2 * i0, -1, 1) + 0.1", "clip(?(i0, i1), -1, 1) + 0.1"),
        ("o0 = 0.5 * tanh(2 * rate(i0))", "0.5 * tanh(?(i0, i1, rate(i0)))"),
        ("o0 = (abs(i1) < 1) * (2 * i0)", "(abs(i1) < 1) * ?(i0, i1)"),
        ("o0 = min(2 * i0, 50 - i1)", "min(?(i0, i1), 50 - i1)"),
        ("raw = 2 * i0\no0 = where(i1 > 9, 0, raw)", "?(i0, i1); where(i1 > 9, 0, raw)"),
        ("o0 = where(i1 > 0, 2 * i0, i1)", "where(i1 > 0, 2 * i0, i1)"),
        ("o0 = i1 + clip(2 * i0, -1, 1)", "i1 + clip(2 * i0, -1, 1)"),
        ("o0 = 3 * max(i1 - 9, 0)", "3 * max(i1 - 9, 0)"),
    ],
)
def test_a_hole_opens_inside_every_limit_or_not_at_all(law, opened):
    policy = timed(law, 2, 1, bound=100.0)
    table = np.random.default_rng(0).normal(size=(20, 8, 2)).astype("f")
    visits = Visits(table, np.ones(table.shape[:2], bool))
    tree = law_of(policy.source, policy.interface)
    found = open_law(tree, policy.interface, lambda graph: node_values(graph, visits))
    assert "; ".join(line.body.text for line in found.law) == opened
