"""Prototype policies, from their meaning to every target."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from msgspec.structs import replace
from support.strategies import TWO_PROTOTYPES, observations, prototype_policies

import gpcompile
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.compiler.policy.prototypes import mixture_of
from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.verification.cases import informative_cases
from gpcompile.runtime.verification.verify import reference_for


@given(prototype_policies(), observations(4))
def test_memberships_are_shares_and_the_order_of_rules_is_idle(policy, drawn):
    cases = informative_cases(policy, 32)
    cases = np.concatenate([cases, np.nan_to_num(drawn[:, : cases.shape[1]])])
    mixture = mixture_of(policy.source)
    shares = mixture.memberships(cases)
    idle = 1 / (1 + np.exp(-mixture.exponents(cases)) @ mixture.weights)
    assert (shares >= 0).all()
    np.testing.assert_allclose(shares.sum(axis=1) + idle, 1)
    backwards = replace(policy, source=replace(policy.source, rules=policy.source.rules[::-1]))
    np.testing.assert_allclose(
        interpret(backwards, cases)[0], interpret(policy, cases)[0], atol=1e-6
    )


@given(prototype_policies())
def test_what_the_engines_run_is_within_the_controllers_bound(policy):
    reference, size = reference_for(policy), len(policy.interface.observations)
    act = actor_of(graph_of(policy), size)
    with np.errstate(all="ignore"):
        wanted = np.nan_to_num(act(reference.observations))
    actions = np.clip(wanted, *np.float32([(x.low, x.high) for x in policy.interface.actions]).T)
    assert ((reference.bounds.low <= actions) & (actions <= reference.bounds.high)).all()
    for column, proof in zip(actions.T, gpcompile.show(policy).proved.actions, strict=True):
        assert np.float32(proof.low) <= column.min() and column.max() <= np.float32(proof.high)


@settings(max_examples=10)
@given(prototype_policies())
def test_every_target_verifies(policy):
    result = gpcompile.verify(policy)
    assert result.passed and len(result.verdicts) == 3, result.summary
    assert min(verdict.tight_share for verdict in result.verdicts) > 0.9


def test_actions_are_those_worked_by_hand(expect_everywhere):
    near, far = 3.0, math.exp(-0.5 * (1 + 4))
    blend = [(near * 0.5 - far * 4) / (1 + near + far), far * 0.25 / (1 + near + far)]
    cases = [[10, 20], [11, 24], [-50, 0], [3e38, -3e38]]
    expected = [blend, [-1, 0.25 / (2 + 3 * far)], [0, 0], [0, 0]]
    expect_everywhere(TWO_PROTOTYPES, cases, expected, rtol=1e-5)
    expect_everywhere(TWO_PROTOTYPES, [[np.nan, 20], [10, np.inf]], np.zeros((2, 2)), ok=False)


@pytest.mark.parametrize(
    ("target", "old", "new"),
    [
        ("numpy", "[11.0, 24.0]", "[11.0, 24.01]"),
        ("numpy", " / _SCALES", ""),
        ("jax", "(1 + pulls", "(1.001 + pulls"),
        ("c", "r < 2", "r < 1"),
        ("c", "{0.5f, 0.0f}", "{0.501f, 0.0f}"),
    ],
)
def test_a_small_edit_shows_although_the_rules_are_far_from_zero(exported, target, old, new):
    path = exported(TWO_PROTOTYPES, target)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    (verdict,) = gpcompile.verify(TWO_PROTOTYPES, path).verdicts
    assert verdict.counterexample is not None


def test_the_controller_is_a_table_that_lists_its_rules_and_needs_no_jax(exported):
    path = exported(TWO_PROTOTYPES, "numpy")
    words = " ".join(path.read_text().split())
    assert "Prototype 2, weight 1: if close to height=11, speed=24 do hip=-4, knee=0.25" in words
    assert words.count("np.exp(") == 1
    check = f"import sys, {path.stem} as c; c.self_test(); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], cwd=path.parent, check=True)


def test_show_and_diff_speak_of_rules():
    assert (
        r"$s_k$: $\mathrm{speed}$ & $2$ & $20$ & $24$"
        in gpcompile.show(TWO_PROTOTYPES, format="latex").text
    )
    knee = gpcompile.show(TWO_PROTOTYPES).proved.actions[1]
    assert (knee.low, knee.high) == (0, pytest.approx(0.25, abs=2e-4))
    first, second = TWO_PROTOTYPES.source.rules
    edited = replace(TWO_PROTOTYPES.source, rules=(first, replace(second, action=(-4.0, 0.75))))
    compared = gpcompile.diff(TWO_PROTOTYPES, replace(TWO_PROTOTYPES, source=edited))
    assert [x for x in compared.equations if x[0] == "+"] == ["+    hip=-4, knee=0.75"]
    assert compared.difference.action == "knee" and 0.22 < compared.difference.largest < 0.25


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"rules": []}, "prototypes must be from 1"),
        ({"scales": [1]}, "scales has 1 numbers, but needs 2"),
        ({"scales": [1, 0]}, "scales holds 0.0"),
        ({"sharpness": math.nan}, "sharpness holds nan"),
        ({"rules": [{"weight": -1, "action": [0, 0], "state": [0, 0]}]}, r"rules\[0\].weight"),
        ({"rules": [{"weight": 1, "action": [0], "state": [0, 0]}]}, r"rules\[0\].action has 1"),
        ({"rules": [{"weight": 1, "action": [0, 0], "state": [0, 1e30]}]}, "state holds"),
    ],
)
def test_a_broken_table_is_refused_with_its_place(change, said):
    with tempfile.TemporaryDirectory() as folder:
        write_policy(TWO_PROTOTYPES, path := Path(folder, "policy.json"))
        assert gpcompile.load_policy(path) == TWO_PROTOTYPES
        document = json.loads(path.read_text())
        path.write_text(json.dumps(document | {"source": document["source"] | change}))
        with pytest.raises(gpcompile.InputError, match=said):
            gpcompile.load_policy(path)
