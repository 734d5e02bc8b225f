"""A law as a tree: parsed, built, edited and printed."""

import numpy as np
import pytest
from hypothesis import given
from support.strategies import equation_texts, plain_interface, policy_of

import gpcompile
from gpcompile.compiler.law.parsing import parse_law
from gpcompile.compiler.law.tree import Line, call, name, number, rewrite, walk
from gpcompile.compiler.policy.equations import parse_equations
from gpcompile.compiler.policy.laws import comments_of, equations_of_law
from gpcompile.compiler.policy.sketches import fill_equations, parse_sketch
from gpcompile.compiler.policy.terms import read_terms, with_terms
from gpcompile.runtime.interpreter import interpret_calls

INTERFACE = plain_interface(3, 2, 1e9)


def printed(law):
    return "\n".join(equations_of_law(law).lines)


@given(equation_texts(3, 2))
def test_printing_keeps_every_node_of_the_graph(text):
    again = printed(parse_law(text))
    assert repr(parse_equations(again, INTERFACE)) == repr(parse_equations(text, INTERFACE))


@pytest.mark.parametrize(
    "text",
    [
        "u = where(not a < b <= 2 or c and d, clip(x, -1, 1), fixed(9.81))",
        "u = (a < b) < c",
        "u = not (a or b)",
        "v\N{SUPERSCRIPT TWO} = v * v\nu = 2 * v\N{SUPERSCRIPT TWO}",
        "u = -x^2 + (-x)^2 + (x^2)^-3",
        "u = a - (b - c) + (d + e) * (f * g) / (h / k)",
        "leg(s, Side) = -(s * Side) + ?(s, Side + 1) * ?",
    ],
)
def test_a_line_prints_as_it_was_written(text):
    assert printed(parse_law(text)) == text


@pytest.mark.parametrize(("before", "after"), [("(1 + ", ")"), ("sin(", ")"), ("", " + x")])
def test_depth_is_no_limit(before, after):
    law = parse_law(f"u = {before * 3000}x{after * 3000}")
    names = {expr: name("y") for expr in walk(law[0].body) if expr.word == "x"}
    assert printed(rewrite(law, names)) == printed(law).replace("x", "y")


def test_a_law_can_be_built_without_text():
    error = name("i0") - 0.5
    law = (Line("o0", 2 * error + -3 * call("rate", error) - number(-1), comment="PD"),)
    assert printed(law) == "o0 = 2 * (i0 - 0.5) - 3 * rate(i0 - 0.5) + 1"
    assert comments_of(law) == {"o0": "PD"}


def test_an_edit_names_one_constant_among_equal_ones():
    law = parse_law("u = 2 * x - 2 * y")
    _, second = (expr for expr in walk(law[0].body) if expr.op == "number")
    assert printed(rewrite(law, {second: number(-5)})) == "u = 2 * x + 5 * y"


def test_a_matlab_comment_may_follow_a_semicolon():
    law = parse_law("K1 = 0.25; % gain; not = code\nu = K1 * x;  % the law")
    assert printed(law) == "K1 = 0.25\nu = K1 * x"
    assert comments_of(law) == {"K1": "gain; not = code", "u": "the law"}


def test_a_terms_comment_is_stored_with_it_and_goes_with_it():
    law = parse_law("# Law\no0 = i0\n  - 2 * i1  # damping\n  # trim\n  + 3 * i2\no1 = 0")
    written = read_terms(parse_law(printed(law)), INTERFACE)
    assert comments_of(law) == {"o0": "Law"}
    assert [term.expr.comment for term in written.terms] == ["", "damping", "trim"]
    shorter = printed(with_terms(written, {written.terms[1]: None}))
    assert "trim" in shorter and "damping" not in shorter


def test_numbers_that_the_parser_makes_are_no_constants():
    text = "n = 2\no0 = where(not i0 > 0.5, sign(i1), i2^-1) + i0^n\no1 = n * (i0 and i1)"
    assert [x.value for x in parse_sketch(text, INTERFACE).constants] == [0.5]


TROT = """# One law for both legs.
clock = phase(2.5)
swing = sin(clock)
K1 = 0.25
near = abs(roll) < 0.1
hip(s, side_roll, side_yaw) = 0.01 * s + ?
upper(s, side_roll) = 0.8 + K1 * s + ?
lower(s, side_roll) = -1.6 + where(near, s, side_roll) + ?
FR_hip = hip(swing, roll, yaw)  # front right
FL_hip = -hip(-swing, -roll, -yaw)
FR_leg = upper(swing, roll) + lower(swing, roll)
FL_leg = upper(-swing, -roll) + lower(-swing, -roll)
"""


@pytest.mark.parametrize("file", ["trot.c", "trot.py"])
def test_definitions_names_and_where_come_back_in_code(file, tmp_path):
    """The fills leave a parameter unread, have memory, and are constant."""
    signals = {"observations": ["roll", "yaw"], "actions": ["FR_hip", "FL_hip", "FR_leg", "FL_leg"]}
    fills = iter(["0.3 * side_yaw", "0.1 * rate(side_roll)", "0.2"])
    text = "".join(next(fills) if letter == "?" else letter for letter in TROT)
    (tmp_path / "trot.txt").write_text(text)
    policy = gpcompile.import_policy(tmp_path / "trot.txt", period=0.02, **signals)
    lines = [line.partition("  #")[0] for line in text.splitlines()[1:]]
    assert gpcompile.show(policy).equations == lines

    gpcompile.export(policy, tmp_path / file, target="c" if file == "trot.c" else "numpy")
    code = (tmp_path / file).read_text().partition("How to read them")[2]
    function = "static float trot_" if file == "trot.c" else "def "
    assert all(f"{function}{word}(" in code for word in ("hip", "upper", "lower"))
    for piece in ("K1 = ", "FR_hip = ", "hip(-swing, -yaw)", "where(near", "front right"):
        assert piece in code
    assert "shared_" not in code

    # The same law with each use written out by a sketch means the same, bit for bit.
    sketch = parse_sketch(text, policy.interface)
    assert fill_equations(sketch, [], [x.value for x in sketch.constants]) == policy.source
    calls = np.random.default_rng(0).normal(0, 0.1, (5, 8, 2)).astype("f")
    again = gpcompile.import_policy(tmp_path / file)
    np.testing.assert_equal(interpret_calls(again, calls), interpret_calls(policy, calls))


def test_a_function_means_what_its_uses_written_out_do():
    calls = np.random.default_rng(0).normal(size=(5, 8, 3)).astype("f")
    inner = "g = 2 * i2\nf(a, b) = a * g + prev(a) - prev(a * a)\n"
    nested = inner + "h(a) = f(a, a) * prev(a)\no0 = h(i0)\no1 = h(i1)"
    plain = "\n".join(
        f"o{k} = (i{k} * (2 * i2) + prev(i{k}) - prev(i{k} * i{k})) * prev(i{k})" for k in (0, 1)
    )
    actions = [interpret_calls(policy_of(text, INTERFACE), calls) for text in (nested, plain)]
    np.testing.assert_equal(*actions)


def test_equations_stored_in_lower_case_still_match_their_signals(tmp_path):
    (file := tmp_path / "law.txt").write_text("fr_hip = 2 * fr_q - ab_c + 3 * ab_c_2")
    policy = gpcompile.import_policy(
        file, observations=["FR_q", "AB_c", "ab_c"], actions=["FR_hip"]
    )
    assert policy.source.lines == ("FR_hip = 2 * FR_q - ab_c + 3 * AB_c_2",)
