"""show --format simplified"""

import numpy as np
import pytest
import sympy
from support.strategies import plain_interface, policy_of

import gpcompile
from gpcompile.runtime.interpreter import interpret

INTERFACE = plain_interface(2, 1, 1e9)


def shown(text):
    return gpcompile.show(policy_of(text, INTERFACE), format="simplified").text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a = 0.1 * i0 + i1\no0 = 3 * a - 0.3 * i0", "3*i1"),
        ("o0 = sin(i0)^2 + cos(i0)^2 + i1", "i1 + 1"),
        ("o0 = (i0^2 - i1^2) / (i0 + i1)", "i0 - i1"),
        ("o0 = sqrt(i0) + 0.25 * log(i1)", "0.25*log(Abs(i1)) + Abs(i0)**0.5"),
    ],
)
def test_it_is_shorter_and_computes_the_same(text, expected):
    assert shown(text).splitlines()[0] == f"o0 = {expected}"
    rows = np.random.default_rng(0).uniform(0.5, 2, (8, 2)) * [1, 3]
    values = sympy.lambdify(sympy.symbols("i0 i1"), sympy.sympify(expected))(*rows.T)
    np.testing.assert_allclose(interpret(policy_of(text, INTERFACE), rows)[0][:, 0], values, 1e-3)


def test_it_says_where_a_guard_makes_the_controller_differ():
    assert "In ratio, a division gives 1" in shown("ratio = i0 * i1 / i1\no0 = 2 * ratio")
    assert "division" not in shown("o0 = i0 / (1 + abs(i1))")


def test_shared_values_are_not_written_out_for_ever():
    lines = [f"a{k + 1} = sin(a{k}) * cos(a{k} + i1)" for k in range(40)]
    assert len(shown("\n".join(["a0 = i0", *lines, "o0 = a40"]))) < 20_000


def test_memory_and_definitions_keep_their_names():
    text = shown("twice(x) = x + x\ny = 0.5 * prev(y) + twice(i0)\no0 = y + (i1 < 2)")
    assert text.splitlines()[:3] == [
        "twice(x) = 2*x",
        "y = 0.5*prev(y) + twice(i0)",
        "o0 = y + less(i1, 2)",
    ]
