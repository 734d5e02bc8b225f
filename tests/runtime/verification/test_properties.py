"""Every kind of policy, in every target, against the interpreter. Planted faults must show."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from support.planting import NO_SHRINKING, plant, plant_in_template
from support.strategies import SOURCES, equations, every_operator, observations, policies, policy_of

import gpcompile
from gpcompile.compiler.codegen.targets import TARGETS
from gpcompile.compiler.ir import graph
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy import reduction
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.verification.cases import extreme_cases, ordinary_cases
from gpcompile.runtime.verification.verify import first_disagreement, reference_on, run_controller

OBSERVATIONS, NOTHING = observations(4), np.zeros((0, 4), np.float32)


def cases_for(policy, drawn):
    """Ordinary observations, and awkward ones."""
    size = len(policy.interface.observations)
    extreme = extreme_cases(size, list(range(size)))
    return ordinary_cases(size, 64), np.concatenate([extreme, drawn[:, :size]])


def hold_against_interpreter(policy, drawn, targets):
    """Returns the share of ordinary cases that the bound decided."""
    reference = reference_on(policy, *cases_for(policy, drawn))
    for target in targets:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "law" + TARGETS[target].suffix)
            gpcompile.export(policy, path, target=target)
            outcome = run_controller(path, policy.interface, reference.observations)
        row = first_disagreement(reference, outcome)
        assert row is None, f"{target} disagrees at {reference.observations[row]}"
        assert outcome.fault is None
    return reference.bounds.tight[:64].mean()


def check_controllers(kind, targets, **options):
    shares = []

    @settings(max_examples=settings().max_examples // 4, **options)
    @example(every_operator(kind), NOTHING)
    @given(policies(kind), OBSERVATIONS)
    def agree(policy, drawn):
        shares.append(hold_against_interpreter(policy, drawn, targets))

    agree()
    return np.mean(shares)


@pytest.mark.parametrize("kind", SOURCES)
def test_every_target_agrees_with_the_interpreter(kind):
    assert check_controllers(kind, TARGETS) > 0.9


def check_reduction(**options):
    """The reduction may not move an action by even one bit, so no bound is needed."""

    @settings(max_examples=settings().max_examples * 4, **options)
    @example(every_operator("cgp"), NOTHING)
    @example(equations("o0 = (i0 - i0) + 1\no1 = 0 * i1 + 1", actions=2), NOTHING)
    @given(policies(), OBSERVATIONS)
    def exact(policy, drawn):
        cases = np.concatenate(cases_for(policy, drawn))
        reduced = policy_of("\n".join(gpcompile.show(policy).equations), policy.interface)
        np.testing.assert_array_equal(interpret(reduced, cases)[0], interpret(policy, cases)[0])

    exact()


def test_the_reduced_equations_give_the_same_actions():
    check_reduction()


REDUCTION_FAULTS = {
    "weights are dropped": (reduction, reduction, "_express", "gene.weight == 1", "True"),
    "0 - x becomes x": (graph, graph.Builder, "_simplify", 'self.apply("neg", args[1])', "args[1]"),
    "x - x becomes 0": (graph, graph.Builder, "_simplify", '("lt", "gt") and', '("sub",) and'),
}


@pytest.mark.parametrize("fault", REDUCTION_FAULTS)
def test_a_planted_fault_in_the_reduction_fails_the_property(monkeypatch, fault):
    plant(monkeypatch, *REDUCTION_FAULTS[fault])
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        check_reduction(**NO_SHRINKING)


def test_a_planted_fault_in_the_reduction_fails_the_controllers_too(monkeypatch):
    plant(monkeypatch, *REDUCTION_FAULTS["weights are dropped"])
    with pytest.raises(AssertionError, match="numpy disagrees"):
        check_controllers("cgp", ["numpy"], **NO_SHRINKING)


@pytest.mark.parametrize(
    ("target", "template", "old", "new"),
    [
        (
            "jax",
            "controllers/base.py.jinja",
            "listing.rests else 0",
            "listing.rests else 1",
        ),
        ("c", "controllers/controller.c.jinja", "ok && isfinite({{", "ok && !isnan({{"),
    ],
)
def test_a_planted_fault_in_a_template_fails_the_property(monkeypatch, target, template, old, new):
    plant_in_template(monkeypatch, template, old, new)
    with pytest.raises(AssertionError, match=f"{target} disagrees"):
        check_controllers("equations", [target], **NO_SHRINKING)


def test_a_planted_fault_in_an_operators_helper_fails_the_property(monkeypatch):
    divide = OPERATORS["div"]
    faulty = divide.helper._replace(array=divide.helper.array.replace("32(1)", "32(0)"))
    assert faulty != divide.helper
    monkeypatch.setitem(OPERATORS, "div", dataclasses.replace(divide, helper=faulty))
    with pytest.raises(AssertionError, match="numpy disagrees"):
        check_controllers("equations", ["numpy"], **NO_SHRINKING)
