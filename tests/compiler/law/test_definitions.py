"""Definitions with local values and several results."""

import numpy as np
import pytest
from msgspec.structs import replace
from support.controllers import few_vectors  # noqa: F401
from support.strategies import plain_interface, policy_of

import gpcompile
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.ir.graph import count_operations, without_calls
from gpcompile.compiler.law.parsing import parse_law
from gpcompile.compiler.law.tree import Line, call, define, name, number, text_of, unpack
from gpcompile.compiler.policy.laws import graph_of_law, without_unread
from gpcompile.compiler.policy.sketches import fill_law, parse_sketch, sketch_size
from gpcompile.compiler.policy.terms import read_terms, with_terms
from gpcompile.compiler.views.block_diagram import draw
from gpcompile.compiler.views.latex import latex
from gpcompile.compiler.views.simplified import simplify_equations
from gpcompile.runtime.interpreter import interpret_calls
from gpcompile.runtime.visits import Visits, node_values
from gpcompile.search.laws.derived import DerivedFrame
from gpcompile.search.laws.opening import open_law

SIGNALS = {"observations": ["roll", "speed"], "actions": ["R_hip", "R_knee", "L_hip", "L_knee"]}
INTERFACE = replace(plain_interface(*SIGNALS.values(), 1e9), period=0.02)
CALLS = np.random.default_rng(0).normal(size=(5, 8, 2)).astype("f")
GAIT = """\
clock = phase(2)
leg(clock, side):  # one leg
    lift = max(side * sin(clock), 0)  # the foot's height
    reach = 0.3 * speed + 0.1 * side * roll
    return reach - lift, 2 * lift
R_hip, R_knee = leg(clock, 1)  # right
L_hip, L_knee = leg(clock, -1)
"""


def act(text):
    return interpret_calls(policy_of(text, INTERFACE), CALLS)


def test_a_definition_means_what_its_uses_written_out_do():
    plain = "clock = phase(2)\n" + "".join(
        f"{leg}_knee = 2 * max({side} * sin(clock), 0)\n"
        f"{leg}_hip = 0.3 * speed + 0.1 * {side} * roll - max({side} * sin(clock), 0)\n"
        for leg, side in (("R", 1), ("L", -1))
    )
    np.testing.assert_equal(act(GAIT), act(plain))


def test_each_use_has_its_own_memory():
    inside = """
        leg(x):
            echo = 0.5 * prev(echo) + x
            return echo, lowpass(2 * echo, 0.1)
        R_hip, R_knee = leg(roll)
        L_hip, L_knee = leg(speed)
    """
    plain = "".join(
        f"{leg} = 0.5 * prev({leg}) + {x}\n"
        f"{leg}_hip = {leg}\n{leg}_knee = lowpass(2 * {leg}, 0.1)\n"
        for leg, x in (("R", "roll"), ("L", "speed"))
    )
    np.testing.assert_equal(act(inside), act(plain))


def test_the_body_counts_once_for_each_use():
    law = parse_law(GAIT)
    assert count_operations(graph_of_law(law, INTERFACE)) == 1 + 2 * 9
    assert sketch_size(parse_sketch(GAIT.replace("2 * lift", "?(lift)"), INTERFACE)) == 1 + 2 * 8
    assert all(x.op != "call" for x in without_calls(graph_of_law(law, INTERFACE)).nodes)


@pytest.mark.parametrize(
    "text",
    [
        GAIT,
        GAIT.replace("leg(clock, side)", "def leg(clock, side)"),
        GAIT.replace("    ", "\t").replace("\n", "\r\n\r\n"),
        GAIT.replace("    ", ""),
        GAIT.replace("reach - lift, 2 * lift", "(\n    reach - lift,\n    2 * lift\n)"),
        "Trot (version):\n" + GAIT.replace("leg(clock, side)", "leg (clock, side)"),
    ],
)
def test_it_prints_one_way_however_it_is_typed(text):
    assert text_of(parse_law(text)) == GAIT


def test_it_can_be_built_without_text():
    lift = Line("lift", call("sin", name("clock")), comment="up")
    law = (
        *define("leg", ["clock"], [lift], [name("lift"), -name("lift")]),
        unpack(["hip", "_"], call("leg", number(1))),
    )
    expected = "leg(clock):\n    lift = sin(clock)  # up\n    return lift, -lift\nhip, _ = leg(1)\n"
    assert text_of(law) == expected


def test_a_hole_reads_parameters_and_earlier_locals_and_a_sign_is_not_tuned():
    sketch = parse_sketch(GAIT.replace("0.3 * speed", "?"), INTERFACE)
    assert [x.text for x in sketch.holes[0].arguments] == ["clock", "side", "lift"]
    assert sorted(x.value for x in sketch.constants) == pytest.approx([0, 0.1, 2, 2])
    law = fill_law(sketch, [0.3 * name("speed")], [x.value for x in sketch.constants])
    assert text_of(law) == GAIT


def test_a_local_goes_with_the_last_term_that_reads_it():
    written = read_terms(parse_law(GAIT), INTERFACE)
    (term,) = (x for x in written.terms if x.text == "reach")
    law = without_unread(with_terms(written, {term: None}), INTERFACE, written.law)
    assert len(term.edges) == 2
    assert [line.head for line in law if line.scope] == ["leg.lift"]


def test_a_derived_start_keeps_its_definition():
    frame = DerivedFrame(INTERFACE, parse_law(GAIT), ["leg.reach"])
    samples = CALLS.reshape(-1, 2).astype(float)
    model, weights = frame.start(samples, ())
    source = "\n".join(frame.source(model, weights).lines)
    assert "R_hip, R_knee = leg(clock, 1)" in source
    np.testing.assert_allclose(act(source)[0], act(GAIT)[0], atol=1e-6)


def test_a_search_from_it_only_tunes_its_constants():
    def observe(graph):
        return node_values(graph, Visits(CALLS, np.ones(CALLS.shape[:2], bool)))

    opened = open_law(law := parse_law(GAIT), INTERFACE, observe)
    assert (text_of(opened.law), opened.is_plain) == (text_of(law), False)


def test_every_view_shows_the_definition_once():
    listing = Listing(policy_of(GAIT, INTERFACE))
    assert latex(listing).count(r"\mathrm{lift} &=") == 1
    assert simplify_equations(listing).count("return") == 1
    assert "R_hip, R_knee" in draw(listing)


@pytest.mark.usefixtures("few_vectors")
@pytest.mark.parametrize("file", ["gait.c", "gait.py"])
def test_it_is_one_function_in_code_and_comes_back_from_there(file, tmp_path):
    (tmp_path / "gait.txt").write_text(GAIT)
    policy = gpcompile.import_policy(tmp_path / "gait.txt", period=0.02, **SIGNALS)
    gpcompile.export(policy, tmp_path / file, target="c" if file == "gait.c" else "numpy")
    code = (tmp_path / file).read_text().partition("do not edit")[2]
    assert code.count(" lift = ") == 1
    assert gpcompile.verify(policy, tmp_path / file).passed
    again = gpcompile.import_policy(tmp_path / file)
    assert (again.source, again.comments) == (policy.source, policy.comments)


@pytest.mark.parametrize("form", [":\n    total = {}\n    return total, -total", " = {}"])
@pytest.mark.parametrize("file", ["law.c", "law.py"])
def test_a_long_heading_is_wrapped_and_imports_again(tmp_path, file, form):
    parameters = [f"a_rather_long_parameter_{k}" for k in range(8)]
    use = f"leg({', '.join(f'{k + 2} * roll' for k in range(8))})"
    uses = f"R_hip, R_knee = {use}" if "return" in form else f"R_hip = {use}\nR_knee = roll"
    heading = f"leg({', '.join(parameters)}){form.format(' + '.join(parameters))}"
    (tmp_path / "law.txt").write_text(f"{heading}\n{uses}\nL_hip = speed\nL_knee = roll\n")
    policy = gpcompile.import_policy(tmp_path / "law.txt", period=0.02, **SIGNALS)
    gpcompile.export(policy, tmp_path / file)
    assert max(map(len, (tmp_path / file).read_text().splitlines())) <= 100
    assert gpcompile.import_policy(tmp_path / file).source == policy.source
