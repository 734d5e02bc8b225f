import pytest
from support.strategies import equations, plain_interface, policy_of

import gpcompile
from gpcompile.compiler.codegen.expressions import law_of_graph
from gpcompile.compiler.ir.graph import NamedGraph
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Lgp, LgpLine
from gpcompile.compiler.policy.policy import graph_of


@pytest.mark.parametrize(
    ("typed", "reduced", "operations"),
    [
        ("2 * 3 * i0", "6 * i0", 1),
        ("1 * i0 + 0", "i0", 0),
        ("tanh(i0 / (1 - 1))", "0.7615942", 0),
        ("tanh(0.5 * i0)", "tanh(0.5 * i0)", 1),
        # These look idle, but are not at infinity or under rounding.
        ("0 * i0", "0 * i0", 1),
        ("i0 - i0", "i0 - i0", 1),
        ("i0 / i0", "i0 / i0", 1),
        ("i0 + 1 + 2", "i0 + 1 + 2", 2),
    ],
)
def test_only_safe_identities_are_used(typed, reduced, operations):
    policy = equations(f"o0 = {typed}")
    (line,) = law_of_graph(NamedGraph(graph_of(policy), {}), policy.interface)
    assert line.body.text == reduced
    shown = gpcompile.show(policy)
    assert (shown.equations, shown.operations) == ([f"o0 = {typed}"], operations)


def test_cgp_drops_inactive_nodes_and_shares_equal_ones():
    nodes = (CgpNode("add", 0, 1), CgpNode("exp", 2, 2), CgpNode("add", 1, 0), CgpNode("mul", 2, 4))
    shown = gpcompile.show(policy_of(Cgp((), nodes, (5,)), plain_interface(2, 1)))
    assert shown.equations == ["o0_sum = i0 + i1", "o0 = tanh(o0_sum * o0_sum)"]
    assert shown.operations == 2


def test_lgp_drops_overwritten_lines_and_starts_registers_at_zero():
    lines = (LgpLine(3, "exp", 0, 0), LgpLine(3, "sub", 2, 1), LgpLine(2, "sin", 3, 3))
    shown = gpcompile.show(policy_of(Lgp((), 1, lines), plain_interface(2, 2)))
    assert shown.equations == ["o0 = tanh(-i1)", "o1 = 0"]
