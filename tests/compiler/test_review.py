"""Proofs, LaTeX, the diagram and the comparison of two policies."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec import structs
from support.strategies import (
    equations,
    every_operator,
    ordinary,
    plain_interface,
    policies,
    policy_of,
)

import gpcompile
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.verification.cases import ordinary_cases


def proved(text, actions=1, **ranges):
    return gpcompile.show(equations(text, 3, actions), ranges=ranges).proved


def test_ranges_and_drivers_are_proved():
    proof = proved("o0 = 2 * i0 + sin(i2); o1 = 3", 2, i0=(-1, 2))
    first, second = proof.actions
    assert (first.low, first.high) == pytest.approx((-3, 5), abs=2e-4)
    assert (first.drivers, second.drivers, second.low, second.high) == (["i0", "i2"], [], 3, 3)
    assert proof.nan.ruled_out
    assert proof.infinity.ruled_out


def test_a_hazard_is_named_until_a_range_rules_it_out():
    text = "o0 = i0 * log(i1)"
    open_ended = proved(text)
    assert (open_ended.infinity.origins, open_ended.nan.origins) == (
        ["log(x) in o0"],
        ["x * y in o0"],
    )
    assert not open_ended.nan.ruled_out
    assert proved(text, i0=(-5, 5), i1=(0.1, None)).infinity.ruled_out


def test_overflow_is_ruled_out_up_to_a_limit():
    hazard = proved("o0 = exp(i0) + 1000 * i1").infinity
    assert (hazard.ruled_out, hazard.safe_within) == (False, 10)


def test_a_hazard_that_sampling_misses_is_still_reported():
    text = gpcompile.show(equations("o0 = sin(log(i0 - 0.123456))")).text
    proof, sample = text.partition("Proved, ")[2].split("Only sampled")
    assert "Not ruled out: a NaN from sin(x) in o0." in proof
    assert "ok was false on 0 of them." in sample


@given(policies(), st.lists(st.tuples(ordinary, ordinary).map(sorted), min_size=4, max_size=4))
def test_no_observation_in_range_breaks_a_proof(policy, spans):
    spans = spans[: len(policy.interface.observations)]
    proof = gpcompile.show(policy, ranges={f"i{k}": span for k, span in enumerate(spans)}).proved
    cases = np.clip(ordinary_cases(len(spans), 512), *np.transpose(spans))
    actions, ok = interpret(policy, cases)
    for column, action in zip(actions.T, proof.actions, strict=True):
        assert np.float32(action.low) <= column.min() <= column.max() <= np.float32(action.high)
    assert ok.all() or not proof.nan.ruled_out


def latex_as_equations(latex):
    """Undo the typesetting, so that the formulas can be run."""
    text = latex.partition("\n")[2].partition(r"\end{align*}")[0]
    for old, new in [
        (r"\\mathrm\{(.*?)\}", r"\1"),
        (r" \\times 10\^\{(-?\d+)\}", r"e\1"),
        (r"\\_", "_"),
        (r"\\left\|", "abs("),
        (r"\\right[|\])]", ")"),
        (r"\\left[\[(]", "("),
        (r"\\(begin|end)\{aligned\}(\[t\])?|\\\\|&|\\quad", ""),
        (r"\\cdot", "*"),
        (r"\\le ", "<= "),
        (r"\\ge ", ">= "),
        (r"\\infty", "inf"),
        (r"e\^", "exp"),
        (r"\\(sin|cos|tanh|log|sqrt|min|max)", r"\1"),
    ]:
        text = re.sub(old, new, text)
    while "{" in text:
        text = re.sub(r"\\frac\{([^{}]*)\}\{([^{}]*)\}", r"((\1) / (\2))", text)
        text = re.sub(r"(?<!frac)(?<!\})\{([^{}]*)\}(?!\{)", r"(\1)", text)
    return text


@settings(max_examples=100)
@example(every_operator("equations"))
@example(
    equations("o0 = -(i0 - i1) * -(i2 + 1e-7) - (i0 - -i1) - -(-2 * i0) / -(i1 / i2) - i0 * -i1")
)
@given(policies())
def test_the_latex_says_what_the_policy_does(policy):
    text = latex_as_equations(gpcompile.show(policy, format="latex").text)
    cases = ordinary_cases(len(policy.interface.observations), 64)
    again = policy_of(text, policy.interface)
    np.testing.assert_array_equal(interpret(again, cases)[0], interpret(policy, cases)[0])


def test_latex_keeps_digits_and_signs():
    policy = policy_of("o0 = tanh(0.1 * i0 + -0.0712 * i0 / 3e-9)", plain_interface(["a b"], 1))
    formula = r"\tanh{\left(0.1 \cdot \mathrm{a\_b} + \frac{- 0.0712 \cdot \mathrm{a\_b}}"
    assert formula + r"{3 \times 10^{-9}} \right)}" in gpcompile.show(policy, format="latex").text


def blocks(policy):
    root = ElementTree.fromstring(gpcompile.show(policy, format="svg").text)
    return root, root.findall("{*}g")[:-4]  # the last four are the legend


def test_the_diagram_shows_the_active_graph():
    _, groups = blocks(equations("wave = sin(i0 + 0.5); o0 = 2 * wave - wave / i2; idle = i1"))
    assert sorted((group.get("class"), group[1].text) for group in groups) == [
        ("action", "o0"),
        *[("named", "wave")] * 3,
        ("observation", "i0"),
        ("observation", "i2"),
        *[("operator", x) for x in ("+ 0.5", "sin", "sum", "x / y", "\N{MULTIPLICATION SIGN} 2")],
    ]


@given(policies())
def test_blocks_neither_overlap_nor_leave_the_page(policy):
    root, groups = blocks(policy)
    boxes = np.array([[int(g[0].get(k)) for k in ("x", "y", "width", "height")] for g in groups])
    start, end = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    overlaps = ((start[:, None] < end) & (start < end[:, None])).all(axis=2)
    assert overlaps.sum() == len(boxes)
    assert start.min() >= 0
    assert (end <= [int(root.get("width")), int(root.get("height"))]).all()


def test_text_stays_text_in_the_diagram():
    text = "</text><script>&\0"
    interface = structs.replace(plain_interface([text], 1), task=text)
    root, _ = blocks(policy_of("o0 = i0 < 1", interface))
    assert root.find("{*}title").text == r"</text><script>&\x00: 1 operation"
    assert root.find(".//{*}script") is None


def test_diff_gives_equations_size_and_an_observation_that_shows_the_change():
    old = equations("o0 = tanh(i0); o1 = sin(i1)", 3, 2)
    new = equations("o0 = tanh(i0); o1 = sin(i1) + 0.25 * exp(-50 * (i2 - 0.7)^2)", 3, 2)
    result = gpcompile.diff(old, new)
    assert [line for line in result.equations if line[0] == "-"] == ["-o1 = sin(i1)"]
    assert (result.old_operations, result.new_operations, result.returns) == (1, 7, None)
    found = result.difference
    assert (found.action, found.largest) == ("o1", pytest.approx(0.25, abs=1e-3))
    assert interpret(new, found.observation)[0][1] == np.float32(found.new)
    assert interpret(old, found.observation)[0][1] == np.float32(found.old)
    assert gpcompile.diff(old, new, ranges={"i2": (-1, 0)}).difference.largest < 1e-6


def test_diff_finds_a_threshold_that_moved_a_little():
    old, new = (equations(f"o0 = i0 > {threshold}") for threshold in (0.3012, 0.3018))
    assert gpcompile.diff(old, new).difference.largest == 1


def test_diff_of_equal_policies_and_of_other_interfaces():
    same = gpcompile.diff(equations("o0 = i0"), equations("o0 = 1 * i0"))
    assert (same.equations, same.interface, same.difference.largest) == ([], [], 0)
    other = gpcompile.diff(equations("o0 = i0"), equations("o0 = i0", 4))
    assert (other.difference, other.interface) == (None, ["+3 i3 no"])
    assert "Actions were not compared" in other.text
