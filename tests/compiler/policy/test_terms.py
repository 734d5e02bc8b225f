"""Terms, as parts of a tree and as nodes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import plain_interface, policy_of

from gpcompile.compiler.ir.shares import edge_shares
from gpcompile.compiler.law.parsing import parse_law
from gpcompile.compiler.policy.terms import read_terms, with_terms
from gpcompile.runtime.importance import values_of
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.visits import Visits, node_values
from gpcompile.search.tidying.arranging import arranged, unbracketed

INTERFACE = plain_interface(3, 1, 1e9)
ROWS = np.random.default_rng(0).normal([0, 2, -1], 0.5, (64, 3)).astype("f")
VISITS = Visits(ROWS[:, None], np.ones((64, 1), bool))
FORMS = (
    "{} + {}", "{} - {}", "{}-{}", "({}) - ({})", "0.5 * ({} - {})", "-({} + {})", "+{} + -{}",
    "sin({}) * {}", "max({}, {})", "{} - (-0.25) * {}", "2 * (3 * i0) + {} - {}", "({})^2 - {}",
    "{} + ({} + 1e-1)", "1.5 * {} / 2 + {}",
)  # fmt: skip
expressions = st.recursive(
    st.sampled_from(["i0", "(i1)", "2 * i1", "-i2", "4", "(0.5)", "fixed(2)", "-1.5e+0"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=8,
)


def acts(lines):
    return interpret(policy_of("\n".join(lines), INTERFACE), ROWS)[0][:, 0]


def read(*lines):
    return read_terms(parse_law("\n".join(lines)), INTERFACE)


def texts(*lines):
    return [x.text for x in read(*lines).terms]


@given(expressions)
def test_arranging_changes_nothing_but_rounding(expression):
    lines = [f"o0 = {expression}"]
    written = read_terms(unbracketed(read(*lines)), INTERFACE)
    after = arranged(written, node_values(written.graph, VISITS))
    np.testing.assert_allclose(acts([x.source for x in after]), acts(lines), rtol=1e-3, atol=1e-3)


@given(expressions)
def test_a_terms_text_computes_what_its_node_does(expression):
    written = read(f"o0 = {expression}")
    values = node_values(written.graph, VISITS)
    for term in written.terms:
        np.testing.assert_allclose(acts([f"o0 = {term.text}"]), values_of(term, values), 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["o0 = tanh(2 * (i1 - 2) - i0 + 1)"], ["2 * (i1 - 2)", "-i0", "1"]),
        (["o0 = tanh(3 * i0)"], ["3 * i0"]),
        (["o0 = tanh(2 * (i1 - 2))"], ["2 * (i1 - 2)"]),
        (["unread = i0 + i1", "o0 = 1"], []),
        (["f(x) = x - i2", "o0 = f(i0) + f(i1)"], ["x", "-i2", "f(i0)", "f(i1)"]),
    ],
)
def test_which_terms_there_are(lines, expected):
    assert texts(*lines) == expected


def test_a_term_goes_from_every_use_of_its_definition():
    written = read("f(x) = x - fixed(2) * i2", "o0 = f(i0) + f(i1)")
    assert len(written.terms[0].edges) == 2
    assert with_terms(written, {written.terms[0]: None})[0].source == "f(x) = -fixed(2) * i2"


def test_sums_are_merged_centred_and_ordered():
    written = read("o0 = 0.1 * i0 + 3 * i1 - 6.3 + 0.4 * i0 - 2 * (2 * i2)")
    (line,) = arranged(written, node_values(written.graph, VISITS))
    assert line.source == "o0 = -4 * i2 + 3 * (i1 - 2.1) + 0.5 * i0"


def test_a_sum_deals_its_share_out_by_spread():
    written = read("a = 3 * i0 + i1", "o0 = tanh(sin(a) + i2 + 5)")
    spreads = [0.0] * len(written.graph.nodes)
    for term, spread in zip(written.terms, (3, 1, 1, 1, 0), strict=True):
        spreads[term.edges[0][1]] = spread
    spreads = [
        x or float(node.op != "const") for x, node in zip(spreads, written.graph.nodes, strict=True)
    ]
    shares = edge_shares(written.graph, spreads)
    assert [shares[x.edges[0]][0] for x in written.terms] == [0.375, 0.125, 0.5, 0.5, 0]
