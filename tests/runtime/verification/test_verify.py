import runpy
from pathlib import Path

import numpy as np
import pytest
from support.strategies import equations

import gpcompile
from gpcompile.compiler.codegen.listing import BAD_READING
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.verification.verify import reference_for

POLICY = equations("o0 = tanh(1.24 * i0 - 0.4 * sin(i1) + (i2 > 0.3) / i1)", bound=1)
TARGETS = ["jax", "numpy", "c"]


def edit_code(path, old, new):
    """Change the last mention, which is in the code and not in the docstring."""
    before, found, after = path.read_text().rpartition(old)
    assert found
    path.write_text(before + new + after)


def test_without_a_file_every_target_is_checked():
    result = gpcompile.verify(POLICY)
    assert result.passed
    assert [verdict.summary.split()[1] for verdict in result.verdicts] == TARGETS
    assert all(verdict.tight_share > 0.95 for verdict in result.verdicts)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("old", "new"),
    [("- K_O0", "+ K_O0"), ("1.24", "1.241"), ("OLD = 0.3", "OLD = 0.301"), ("2]\n", "1]\n")],
    ids=["sign", "weight", "threshold", "index"],
)
def test_an_edit_fails_with_an_observation_that_shows_it(exported, target, old, new):
    path = exported(POLICY, target)
    if old == "2]\n":
        old, new = ("[2];\n\n", "[1];\n\n") if target == "c" else ("(i0, i1, i2)", "(i0, i2, i1)")
    edit_code(path, old, new)
    result = gpcompile.verify(POLICY, path)
    example = result.verdicts[0].counterexample
    assert not result.passed
    assert str(example.observation) in result.summary
    assert np.float32(example.expected) == interpret(POLICY, example.observation)[0]
    assert abs(example.actual[0] - example.expected[0]) > 1e-4


@pytest.mark.parametrize(
    ("target", "old", "new", "message"),
    [
        ("numpy", "PERIOD = None", "PERIOD = 0.5", "its PERIOD is 0.5"),
        ("numpy", "return act_checked(observation)[0]", "return 1 / 0", "ZeroDivisionError"),
        ("numpy", "def self_test", "def other", "no function self_test"),
        ("numpy", "        False,", "        True,", "self-test fails"),
        ("numpy", "ok &= ~failed", "ok |= ~failed", "ok is True where the policy gives False"),
        ("numpy", "ok = np.isfinite(", "ok = ~np.isnan(", "o0 is 1.0 where the policy gives 0.0"),
        ("c", "return ok;", "return ok", "does not compile"),
        ("c", "            false,", "            true,", "self-test fails"),
    ],
)
def test_other_damage_is_named(exported, target, old, new, message):
    edit_code(path := exported(POLICY, target), old, new)
    result = gpcompile.verify(POLICY, path)
    assert not result.passed
    assert message in result.summary


def test_a_file_that_promises_no_rest_is_judged_on_good_readings_and_told_so(exported):
    edit_code(path := exported(POLICY, "numpy"), "ok = np.isfinite(", "ok = ~np.isnan(")
    edit_code(path, BAD_READING, "")
    result = gpcompile.verify(POLICY, path)
    assert result.passed and "Export it again" in result.summary


def test_the_self_test_notices_an_edit(exported):
    edit_code(path := exported(POLICY, "numpy"), "1.24", "1.25")
    with pytest.raises(AssertionError, match="gave"):
        runpy.run_path(str(path))["self_test"]()


def test_a_check_that_decides_too_little_does_not_pass(exported):
    # No bound is tight here, and the edit is a rounding that another compiler might choose.
    policy = equations("o0 = sin(3e6 * (i0 + 40.3))")
    edit_code(path := exported(policy, "numpy"), "(i0 + O0_I0_OFFSET)", "i0 + 3e6 * 40.3")
    result = gpcompile.verify(policy, path)
    assert not result.passed
    assert "undecided" in result.summary


def test_a_sensitive_policy_gets_more_cases(exported):
    policy = equations("o0 = sin(exp(8 + 4 * i0))")
    (verdict,) = gpcompile.verify(policy, exported(policy, "jax")).verdicts
    assert verdict.passed
    assert verdict.tight_share < 0.25
    assert verdict.tight_share * 16_384 >= 256


def test_the_bound_allows_for_xla_fusing_an_exp_that_overflows(exported):
    policy = equations("o0 = tanh(abs(i0) - exp(i1) + sqrt(i2))")
    assert gpcompile.verify(policy, exported(policy, "jax")).passed


def test_a_missing_compiler_is_said_clearly(exported, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(gpcompile.InputError, match="no C compiler was found"):
        gpcompile.verify(POLICY, exported(POLICY, "c"))
    assert "c controller was not checked" in gpcompile.verify(POLICY).summary


def test_its_cases_are_the_same_whatever_else_is_loaded(here, monkeypatch):
    before = reference_for(POLICY).observations
    Path("mine.py").write_text("CONSTANTS = [0.123, 45.6, -7.89]")
    monkeypatch.syspath_prepend(here)
    __import__("mine")
    np.testing.assert_array_equal(reference_for(POLICY).observations, before)
