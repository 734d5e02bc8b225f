"""Every kind of policy, in every target, against the interpreter. Planted faults must show."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from support.controllers import few_vectors, unformatted  # noqa: F401
from support.planting import plant, plant_in_template
from support.strategies import (
    SOURCES,
    equations,
    every_operator,
    observations,
    plain_interface,
    policies,
    policy_of,
)

import gpcompile
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.codegen.targets import TARGETS
from gpcompile.compiler.ir import graph
from gpcompile.compiler.ir.evaluation import evaluate
from gpcompile.compiler.ir.expansion import ensure_expanded
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy import reduction
from gpcompile.compiler.policy.genomes import Cgp, CgpNode
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.verification.cases import extreme_cases, ordinary_cases
from gpcompile.runtime.verification.verify import first_disagreement, reference_on, run_controller

pytestmark = pytest.mark.usefixtures("few_vectors", "unformatted")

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


@pytest.mark.parametrize("kind", SOURCES)
def test_every_target_agrees_with_the_interpreter(kind):
    shares = []

    @settings(max_examples=settings().max_examples // 4)
    @example(every_operator(kind), NOTHING)
    @given(policies(kind), OBSERVATIONS)
    def agree(policy, drawn):
        shares.append(hold_against_interpreter(policy, drawn, TARGETS))

    agree()
    assert np.mean(shares) > 0.9


def hold_reduction(policy, drawn):
    """The reduction may not move an action by even one bit, so no bound is needed."""
    cases = np.concatenate(cases_for(policy, drawn))
    expected, reduced = interpret(policy, cases)[0], ensure_expanded(graph_of(policy))
    with np.errstate(all="ignore"):
        values = evaluate(reduced, cases.T)
    raw = np.column_stack([np.broadcast_to(values[k], len(cases)) for k in reduced.outputs])
    good = np.isfinite(cases).all(axis=1)
    np.testing.assert_array_equal(guard(np, raw, policy.interface.actions)[good], expected[good])
    printed = policy_of("\n".join(listing_of(policy).equation_texts()), policy.interface)
    np.testing.assert_array_equal(interpret(printed, cases)[0], expected)


WEIGHTED = policy_of(Cgp((), (CgpNode("add", 0, 1, 0.5),), (2,)), plain_interface(2, 1))
NEAR_IDENTITIES = equations("x = exp(i0)\no0 = (x - x) + 1\no1 = 0 * x + (0 - i1)", actions=2)


@settings(max_examples=settings().max_examples * 4)
@example(every_operator("cgp"), NOTHING)
@example(WEIGHTED, NOTHING)
@example(NEAR_IDENTITIES, NOTHING)
@given(policies(), OBSERVATIONS)
@pytest.mark.slow
def test_the_reduced_equations_give_the_same_actions(policy, drawn):
    hold_reduction(policy, drawn)


# Each planted fault comes with an example that is known to show it.
REDUCTION_FAULTS = {
    "weights are dropped": (reduction, reduction, "_express", "gene.weight == 1", "True"),
    "0 - x becomes x": (graph, graph.Builder, "_simplify", 'self.apply("neg", args[1])', "args[1]"),
    "x - x becomes 0": (graph, graph.Builder, "_simplify", '("lt", "gt") and', '("sub",) and'),
}


@pytest.mark.parametrize("fault", REDUCTION_FAULTS)
def test_a_planted_fault_in_the_reduction_fails_the_property(monkeypatch, fault):
    plant(monkeypatch, *REDUCTION_FAULTS[fault])
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        hold_reduction(WEIGHTED if "weights" in fault else NEAR_IDENTITIES, NOTHING)


def test_a_planted_fault_in_the_reduction_fails_the_controllers_too(monkeypatch):
    plant(monkeypatch, *REDUCTION_FAULTS["weights are dropped"])
    with pytest.raises(AssertionError, match="numpy disagrees"):
        hold_against_interpreter(WEIGHTED, NOTHING, ["numpy"])


@pytest.mark.parametrize(
    ("target", "template", "old", "new"),
    [
        (
            "jax",
            "controllers/base.py.jinja",
            "where(failed, {{ xp }}.float32(_REST)",
            "where(failed, {{ xp }}.float32(1)",
        ),
        ("c", "controllers/step.c.jinja", "isfinite(%s)", "!isnan(%s)"),
    ],
)
def test_a_planted_fault_in_a_template_fails_the_property(monkeypatch, target, template, old, new):
    plant_in_template(monkeypatch, template, old, new)
    with pytest.raises(AssertionError, match=f"{target} disagrees"):
        hold_against_interpreter(
            equations("o0 = sin(log(i0)); o1 = tanh(i1)", actions=2), NOTHING, [target]
        )


def test_a_planted_fault_in_an_operators_helper_fails_the_property(monkeypatch):
    divide = OPERATORS["div"]
    faulty = divide.helper._replace(array=divide.helper.array.replace("32(1)", "32(0)"))
    assert faulty != divide.helper
    monkeypatch.setitem(OPERATORS, "div", dataclasses.replace(divide, helper=faulty))
    with pytest.raises(AssertionError, match="numpy disagrees"):
        hold_against_interpreter(every_operator("equations"), NOTHING, ["numpy"])
