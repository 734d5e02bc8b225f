"""Inputs that break other exporters. Each must mean the same in every target."""

import runpy
import warnings
from math import inf, log, nan, sin

import jax
import numpy as np
import pytest
from support.controllers import few_vectors  # noqa: F401
from support.strategies import equations, plain_interface, policy_of

import gpcompile
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.verification.verify import run_controller

pytestmark = pytest.mark.usefixtures("few_vectors")


def test_constants_that_nearly_cancel_keep_their_digits(expect_everywhere):
    policy = equations("o0 = i0 * (0.50012 - 0.50049) * 1000", 1)
    expected = (np.float32(0.50012) - np.float32(0.50049)) * np.float32(1000)
    assert expected == pytest.approx(-0.37, abs=1e-4)
    expect_everywhere(policy, [[1]], [[expected]])


def test_guards_agree_and_are_defined_in_the_docstring(expect_everywhere, exported):
    policy = equations("o0 = sqrt(i0); o1 = log(i0); o2 = 1 / i0", 1, 3, bound=1e12)
    expected = [[2, log(4), -0.25], [0, -1e12, 1], [1e-9**0.5, log(1e-9), 1e9]]
    expect_everywhere(policy, [[-4], [0], [1e-9]], expected)
    docstring = runpy.run_path(str(exported(policy, "numpy")))["__doc__"]
    for definition in ("square root of abs(x)", "log(0) is -inf", "x / y is 1 when y is 0"):
        assert definition in docstring


@pytest.mark.parametrize(("target", "x64"), [("numpy", False), ("jax", False), ("jax", True)])
def test_any_kind_of_observation_gets_float32_arithmetic(exported, target, x64):
    # In float64 the first action would be 1.
    policy = equations("o0 = (i0 + i1) - i0; o1 = 1 / (i1 - 1) + exp(i0); o2 = 0.1", 2, 3)
    act = runpy.run_path(str(exported(policy, target)))["act"]
    values = [2**24, 1]
    with jax.enable_x64(x64), warnings.catch_warnings(action="error"):
        for given in (values, tuple(values), np.array(values), np.array(values, np.float64)):
            action = act(given)
            assert action.dtype == np.float32
            np.testing.assert_array_equal(action, np.float32([0, 1e6, 0.1]))


def test_the_jax_controller_works_under_jit_and_vmap_and_on_batches(exported):
    controller = runpy.run_path(str(exported(equations("o0 = i0 - 2 * i2"), "jax")))
    controller["self_test"]()  # without jit, which verify never does
    act = controller["act"]
    table = np.arange(24.0).reshape(2, 4, 3)
    for function in (act, jax.jit(act), jax.vmap(jax.vmap(act))):
        np.testing.assert_array_equal(function(table), table[..., :1] - 2 * table[..., 2:])


def test_a_subnormal_counts_as_zero_where_it_could_turn_an_action(expect_everywhere):
    policy = equations("x = exp(i0); o0 = -1 / x; o1 = x > 0; o2 = log(x)", 1, 3, bound=100.0)
    expect_everywhere(policy, [[-90], [-80]], [[1, 0, -100], [-100, 1, -80]])


def test_a_comparison_that_is_false_does_not_hide_a_nan(expect_everywhere):
    policy = equations("x = log(i0); o0 = 0.5 + x * (0 < x); o1 = 0.5 + (x > 1) * x", 1, 2)
    expect_everywhere(policy, [[nan], [0], [0.5]], [[0, 0], [0, 0], [0.5, 0.5]], [0, 0, 1])


def test_numpys_flag_for_one_observation_is_a_plain_bool(exported):
    act_checked = runpy.run_path(str(exported(equations("o0 = i0", 1), "numpy")))["act_checked"]
    assert act_checked([1])[1] is True and act_checked([nan])[1] is False


def test_literals_are_floats(expect_everywhere, exported):
    policy = equations("o0 = i0 * 3 + 1/2; o1 = 1e10 * i0", 1, 2, bound=1e12)
    expect_everywhere(policy, [[2]], [[6.5, 2e10]])
    source = exported(policy, "c").read_text()
    assert all(f" = {literal};" in source for literal in ("3.0f", "0.5f", "1e10f"))


def test_a_literal_beyond_float32_is_refused():
    with pytest.raises(gpcompile.InputError, match="column 11: 1e39 is too large for float32"):
        gpcompile.show(equations("o0 = i0 + 1e39"))


def test_constants_that_fold_to_infinity_or_nan_build_and_agree(expect_everywhere):
    policy = equations("o0 = i0 + 1e30 * 1e30; o1 = log(0); o2 = i0 + sin(log(0))", 1, 3)
    expect_everywhere(policy, [[1]], [[1e6, -1e6, 0]], ok=False)


def test_brackets_signs_and_powers(expect_everywhere):
    cases = {
        "i0 - (i1 - i2)": 6,
        "-i0 / (i1 * i2)": -1,
        "(-i2)**2": 4,
        "-i2**2": -4,
        "i2^3": 8,
        "i2 ** -2": 0.25,
        "i0 / (i1 / i2)": 4,
        "i0 - -3 * i1": 20,
        "i0 + i1 * -3": -4,
        "i0 - -(i1 + i2)": 14,
        "i0 + -1 / (i1 - 4)": 9,
        "i0 - (i1 < i0) - (i1 > i0)": 7,
    }
    text = "\n".join(f"o{k} = {case}" for k, case in enumerate(cases))
    expect_everywhere(equations(text, 3, len(cases)), [[8, 4, 2]], [list(cases.values())])


def test_nan_passes_through_min_and_max_and_an_unused_input_has_no_effect(expect_everywhere):
    policy = equations("o0 = max(i0, i1); o1 = min(i0, i1); o2 = i0 < i1", 3, 3)
    observations = [[nan, 2, 0], [2, nan, 0], [1, 2, nan], [1, inf, 0]]
    expected = [[0, 0, 0], [0, 0, 0], [2, 1, 1], [0, 0, 0]]
    expect_everywhere(policy, observations, expected, ok=[False, False, True, False])
    inside = equations("x = sin(log(i0)); o0 = max(x, 2); o1 = min(2, x); o2 = 3 - (x < 2)", 1, 3)
    expect_everywhere(inside, [[0]], [[0, 0, 3]], ok=False)
    assert "max(x, y) is NaN when x or y is NaN." in gpcompile.show(policy).text


def test_nan_becomes_the_nearest_bound_when_zero_is_outside(expect_everywhere):
    interface = Interface(observations=(Signal("x"),), actions=(Signal("y", "", 0.25, 2.0),))
    policy = policy_of("y = tanh(x)", interface)
    expect_everywhere(policy, [[nan], [-1]], [[0.25], [0.25]], ok=[False, True])


@pytest.mark.parametrize("target", ["jax", "numpy"])
def test_an_observation_of_the_wrong_length_is_refused(exported, target):
    policy = equations("o0 = i3", 4)
    act = runpy.run_path(str(exported(policy, target)))["act"]
    for wrong in ([0] * 3, [0] * 5, np.zeros((4, 2)), 1.0):
        with pytest.raises(ValueError, match=r"expected shape \(\.\.\., 4\)"):
            act(wrong)
        with pytest.raises(gpcompile.InputError, match=r"\(\.\.\., 4\)"):
            interpret(policy, wrong)


def test_awkward_names_run_in_every_target(expect_everywhere):
    names = ["lambda", "float", "sin", "hip angle", "hip_angle", "θ", '"""', "*/", "i0", "NAN"]
    interface = plain_interface(names, ["act", "ok\\"], bound=1e6)
    words = "lambda_ float_ sin_ hip_angle_2 hip_angle theta value value_2 i0 nan_".split()  # noqa: SIM905
    text = f"o0 = {' + '.join(f'{2**k} * {word}' for k, word in enumerate(words))}; o1 = sin(θ)"
    observations = np.eye(len(names))
    expected = [[2**k, sin(k == 5)] for k in range(len(names))]
    expect_everywhere(policy_of(text, interface), observations, expected)


@pytest.mark.slow
def test_a_chain_1000_deep(expect_everywhere):
    policy = equations("o0 = " + "abs(1 - " * 500 + "i0" + ")" * 500, 1)
    assert gpcompile.show(policy).operations == 1000
    expect_everywhere(policy, [[0.25], [600]], [[0.25], [100]])


@pytest.mark.slow
def test_10000_operations(exported):
    terms = " + ".join(f"abs(i0 - {k})" for k in range(1, 3334))
    policy = equations(f"o0 = 0.5 * ({terms}) - i0", 1, bound=1e7)
    assert count_operations(graph_of(policy)) == 10_000
    zero, expected = np.zeros((1, 1), np.float32), [[3333 * 3334 / 4]]  # exact, being under 2**24
    assert (
        run_controller(exported(policy, "c"), policy.interface, zero).actions.tolist() == expected
    )
    for target in ("jax", "numpy"):  # jit at this size is in the benchmark
        assert runpy.run_path(str(exported(policy, target)))["act"](zero).tolist() == expected
