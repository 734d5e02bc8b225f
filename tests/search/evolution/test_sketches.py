"""A sketch: what search may change in it, and what reaches the exported code."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.command_line import cli
from support.memory import timed
from support.task_files import task_on

import gpcompile
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.law.tree import name
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.compiler.policy.sketches import fill_equations, parse_sketch
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.interpreter import interpret_calls
from gpcompile.search.evolution.grow_prune import lineage as descent
from gpcompile.search.evolution.grow_prune import shapes
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.laws.frames import SketchFrame
from gpcompile.search.laws.model import size_of, tuned

pytestmark = pytest.mark.usefixtures("here")
INTERFACE = timed("", 3, 2, bound=100.0).interface
SKETCH = """
deadband(x, w) = x - clip(x, -w, w)
law(a, b) = 0.5 * lowpass(a, 0.1) + ?
gain = -2
base = fixed(9.81) - gain * i0^2 - 0.3 * ?(i1, i2 + 3)
o0 = where(i0 > 0, base, gain) + law(i0, i1)
o1 = 0.1 * prev(o0) - law(-i2, base) * ?
"""


def test_each_written_number_is_one_constant():
    sketch = parse_sketch(SKETCH, INTERFACE)
    assert sorted(x.value for x in sketch.constants) == pytest.approx([0, 0.1, 0.1, 0.3, 0.5, 2])
    assert {tuple(a.text for a in x.arguments) for x in sketch.holes} == {
        ("a", "b"),
        ("i1", "i2 + 3"),
        ("i0", "i1", "i2", "base", "o0"),
    }
    assert [x.name for x in sketch.spare] == ["deadband"]
    assert fill_equations(sketch, [name("H")] * 3, [-7] * 6).lines[1:4] == (
        "law(a, b) = -7 * lowpass(a, 7) + H",
        "gain = 7",
        "base = fixed(9.81) - gain * i0^2 + 7 * H",
    )


@settings(max_examples=20)
@given(st.integers(0, 1000))
@pytest.mark.slow
def test_the_text_of_a_result_is_the_policy_that_search_played(seed):
    rng, frame = (
        np.random.default_rng(seed),
        SketchFrame(INTERFACE, parse_sketch(SKETCH, INTERFACE)),
    )

    def watch(model, weights):
        return rng.normal(size=(len(weights), len(frame.signals) + len(model.memory))).astype("f")

    first = frame.first_model(rng.normal(size=(50, 3)).astype("f"), ())
    features = shapes.survey(first, frame, list(OPERATORS), 8, watch, rng)
    model, weights, samples = shapes.random_shape(features, list(OPERATORS), rng)
    weights = weights + 0.1 * rng.normal(size=len(tuned(model)))
    lineage = descent.grow(
        descent.begin(model, weights, samples, 0.3, 0.3), rng, 4, list(OPERATORS)
    )
    lineage = descent.end_round(
        descent.shrink(lineage, rng, limit := model.outline.operations + seed % 60), Plan()
    )
    mean, calls = (lineage.model, lineage.distribution.mean), rng.normal(size=(6, 4, 3)).astype("f")
    policy, actor = (
        timed(frame.source(*mean), 3, 2, bound=100.0),
        actor_of(frame.graph(*mean), 3),
    )
    played = np.clip([actor(call) for call in calls], -100, 100)
    np.testing.assert_allclose(played, interpret_calls(policy, calls)[0], rtol=1e-4, atol=1e-4)
    assert count_operations(graph_of(policy)) <= size_of(lineage.model) <= limit


TWINS = """<mujoco><option timestep="0.01"/>
  <default><geom contype="0" size=".1" mass="1"/></default>
  <worldbody><body><joint name="a" type="slide" axis="1 0 0"/><geom/></body>
  <body><joint name="b" type="slide" axis="1 0 0"/><geom/></body></worldbody>
  <actuator><motor name="push_a" joint="a" ctrlrange="-50 50"/>
  <motor name="push_b" joint="b" ctrlrange="-50 50"/></actuator></mujoco>"""
_LINES = (
    '[observations]\nx = "a.qpos"\ny = "b.qpos"\n[start]\n"a.qpos" = [-1, 1]\n"b.qpos" = [-1, 1]'
)


def twins():
    """Two masses to bring to 0, and no speed sensor."""
    path = Path(task_on(TWINS, _LINES))
    path.write_text(
        path.read_text().replace('reward = "1"', 'reward = "exp(-10 * (abs(x) + abs(y)))"')
    )
    return str(path)


@pytest.mark.slow
def test_one_law_is_found_for_both_axes_and_the_comments_reach_the_code():
    Path("sketch.txt").write_text(
        "# One law */ serves both.\nlaw(away, speed) = ?\n"
        "push_a = law(x, rate(x))  # the first mass\npush_b = law(y, rate(y))"
    )
    done = cli(f"evolve {twins()} --sketch sketch.txt --generations 300 --threads 1 --out run")
    evidence = (policy := gpcompile.load_policy("run")).evidence
    assert done.exit_code == 0 and evidence.mean > 60 > 10 * evidence.idle_mean
    assert policy.source.lines[1:] == ("push_a = law(x, rate(x))", "push_b = law(y, rate(y))")
    gpcompile.export("run", "law.c")
    code = Path("law.c").read_text().partition("#include")[2]
    paragraph = code.partition("/* the first mass */")[2].partition("\n\n")[0]
    assert "const float push_a = " in paragraph and "serves both." in code
    assert gpcompile.verify("run", "law.c").passed
    again = gpcompile.evolve(twins(), "again", config="run/config.toml", threads=1, progress=False)
    assert again.evidence == evidence


@pytest.mark.parametrize("structure", ["keep", "grow"])
def test_names_and_comments_survive_tuning(structure):
    Path("law.txt").write_text(
        "stiffness = 3  # N/m, for both\n# Towards the origin.\n"
        "pull = -stiffness * x - 2 * rate(x)\n"
        "push_a = pull + 0.1\npush_b = -stiffness * y - 2 * rate(y)"
    )
    start = gpcompile.import_policy("law.txt", task=twins())
    run = gpcompile.evolve(
        twins(), "run", start=start, structure=structure, generations=60, threads=1, progress=False
    )
    assert run.evidence.mean > 2 * gpcompile.evaluate(start).mean
    code = Path("run/controller.py").read_text().rpartition("def control_law")[2]
    if structure == "keep" or "pull = " in code:  # growth may put other terms in its place
        assert "    pull = " in code.partition("# Towards the origin.\n")[2].partition("\n\n")[0]
    assert "# N/m, for both\n    stiffness = " in code
    if structure == "keep":  # growth may leave it at 3, and tune a factor in front of it
        assert "stiffness = 3" not in run.equations


@pytest.mark.slow
def test_without_a_sketch_search_finds_the_rates_unless_it_may_have_no_memory():
    options = {"generations": 500, "threads": 1, "progress": False}
    run, without = (gpcompile.evolve(twins(), f"run{k}", memory=k, **options) for k in (None, 0))
    assert "rate(x)" in str(run.equations) and run.evidence.mean > 60 > 2 * without.evidence.mean
    assert "def act(" in Path(without.controller).read_text()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("push_a = ?\npush_b = ?(x, z)", {}, "sketch.txt.*line 2.*'z'"),
        ("push_a = ?(x, ?)\npush_b = 0", {}, "sketch.txt.*line 1.*another's brackets"),
        ("push_a = ?", {}, "sketch.txt.*no equation for the action push_b"),
        ("push_a = x\npush_b = y", {}, "no constants to tune"),
        ("push_a = ?\npush_b = sin(sin(y))", {"max_operations": 1}, "alone has 2 operations"),
        ("push_a = ?\npush_b = ?", {"structure": "keep"}, "no structure to keep"),
        ("push_a = ?\npush_b = ?", {"algorithm": "ga"}, "a setting of default"),
    ],
)
def test_bad_sketches(text, options, message):
    Path("sketch.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        gpcompile.evolve(twins(), "run", sketch="sketch.txt", **options)
    assert not Path("run").exists()


def test_a_hole_is_no_policy():
    Path("law.txt").write_text("o0 = 2 * ?(i0)")
    with pytest.raises(InputError, match=r"line 1.*--sketch"):
        gpcompile.import_policy("law.txt", observations=1)
