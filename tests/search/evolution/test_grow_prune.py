"""The parts of the default search."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import equations, observations, plain_interface, policies, policy_of

from gpcompile.compiler.ir.graph import count_operations, without_calls
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.interpreter import interpret
from gpcompile.search.evolution.grow_prune import horizon
from gpcompile.search.evolution.grow_prune import lineage as descent
from gpcompile.search.evolution.grow_prune.breadth import GROUP, relative
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.laws import cma, initial, pruning
from gpcompile.search.laws.batches import Batcher
from gpcompile.search.laws.cma import Gaussian
from gpcompile.search.laws.model import Term, graph_with, size_of, tuned
from gpcompile.search.laws.to_genome import source_of, with_finite_constants

SAMPLES = np.random.default_rng(0).normal([0, 5, 0], [1, 0.5, 100], (500, 3)).astype(np.float32)


def actions_of(model, weights, interface, cases):
    source = source_of(graph_with(model, weights), "cgp", interface)
    return interpret(policy_of(source, interface), cases)[0]


def dense_lineage(seed, actions=2):
    model, weights = initial.with_inputs(*initial.idle_model(3, actions), [[0, 1, 2]] * actions)
    weights = np.random.default_rng(seed).normal(0, 0.01, len(weights))
    return descent.begin(model, weights, SAMPLES, 0.3, 0.3)


@given(policies(), st.data())
def test_a_model_of_a_policy_has_its_actions(policy, data):
    size = len(policy.interface.observations)
    inlined = without_calls(graph_of(policy))
    model, weights = initial.model_of(with_finite_constants(inlined), size)
    cases = data.draw(observations(size))
    # The policy also checks a reading that a definition ignores, which the model does not have.
    passed, read = (
        {x.value for x in g.nodes if x.op == "input"} for g in (graph_of(policy), inlined)
    )
    cases[:, list(passed - read)] = 0.5
    computed = actions_of(model, weights, policy.interface, cases)
    np.testing.assert_array_equal(computed, interpret(policy, cases)[0])


def test_a_model_tunes_each_written_constant_and_nothing_else():
    policy = equations("lean = i0 + 0.31 * i1 - 2\no0 = tanh(4.2 * lean - i2 * abs(lean))")
    model, weights = initial.model_of(graph_of(policy), 3)
    assert sorted(weights) == pytest.approx([-2, 0.31, 4.2])
    assert size_of(model) == count_operations(graph_of(policy))


@given(st.integers(0, 1000))
def test_growth_changes_no_action_and_pruning_reaches_any_size(seed):
    lineage, rng = dense_lineage(seed), np.random.default_rng(seed)
    interface = plain_interface(3, 2)
    before, small = (
        actions_of(lineage.model, lineage.distribution.mean, interface, SAMPLES),
        lineage.first_size,
    )
    for _ in range(3):
        lineage = descent.grow(lineage, rng, 8, list(OPERATORS))
    assert (
        size_of(lineage.model)
        == count_operations(graph_with(lineage.model, lineage.distribution.mean))
        > small
    )
    after = actions_of(lineage.model, lineage.distribution.mean, interface, SAMPLES)
    np.testing.assert_allclose(after, before, atol=1e-6)
    assert cma.sample(lineage.distribution, rng, 3).shape == (6, len(tuned(lineage.model)))
    size = seed % 30
    cut = descent.end_round(descent.shrink(lineage, rng, size), Plan())
    assert count_operations(graph_with(cut.model, cut.distribution.mean)) <= size


def test_steps_move_an_action_alike_whatever_an_observations_scale_or_offset():
    lineage = dense_lineage(0, actions=1)
    steps = cma.sample(lineage.distribution, np.random.default_rng(0), 2000)
    np.testing.assert_allclose(steps.std(axis=0)[:3] * SAMPLES.std(axis=0), 0.15, rtol=0.1)
    assert (steps[:, :3] @ SAMPLES.T + steps[:, 3:]).std() == pytest.approx(0.3, rel=0.1)


def test_pruning_takes_the_least_certain_weight_and_its_twin_makes_up_for_it():
    model = dense_lineage(0, actions=1).model
    # Only the sum of the first two weights matters. The third is tiny, but exactly so.
    covariance = np.array([[1, -0.99, 0, 0], [-0.99, 1, 0, 0], [0, 0, 1e-10, 0], [0, 0, 0, 1e-4]])
    distribution = Gaussian(np.array([0.5, 5, 1e-3, 1]), covariance, np.zeros(4))
    cuts = pruning.choose_cuts(model, distribution, 4, np.random.default_rng(0))
    assert cuts == [Term(model.heads[0], 0)]
    assert pruning.cut_terms(model, distribution, cuts)[1].mean == pytest.approx([5.495, 1e-3, 1])


def test_a_covariance_that_rounding_broke_keeps_only_its_variances():
    valid = Gaussian(np.ones(2), np.array([[4.0, 1], [1, 1]]), np.zeros(2))
    assert cma.repair_covariance(valid) is valid
    broken = Gaussian(np.ones(2), np.array([[4.0, 3], [3, -1]]), np.zeros(2))
    assert cma.repair_covariance(broken).covariance.tolist() == [[4, 0], [0, 1]]


def test_a_candidates_constants_stay_within_float32():
    model, weights = dense_lineage(0, actions=1).model, np.array([[1e39, -1e300, 2, 0.5]])
    programs = Batcher(3).programs([model], [weights])
    assert sorted(programs.constants[0]) == pytest.approx([-1e30, 0.5, 2, 1e30])


def test_the_strategy_climbs_a_narrow_ridge():
    rng, distribution = (
        np.random.default_rng(0),
        Gaussian(np.zeros(4), 0.01 * np.eye(4), np.zeros(4)),
    )
    for _ in range(200):
        steps = cma.sample(distribution, rng, 16)
        x = distribution.mean + steps
        distribution = cma.update(
            distribution, steps, -((x[:, 0] - 1) ** 2) - 1e3 * np.var(x, axis=1)
        )
    np.testing.assert_allclose(distribution.mean, 1, atol=0.01)


def test_a_lucky_start_earns_no_rank_and_a_diverged_score_stays_last():
    scores = np.concatenate([np.arange(GROUP), 1000 + np.arange(GROUP)]).astype(float)
    np.testing.assert_array_equal(*relative(scores).reshape(2, -1))
    scores[-1] = -np.inf
    assert relative(scores).argmin() == len(scores) - 1 and not np.isnan(relative(scores)).any()


def test_the_plan_ends_on_whole_episodes_at_the_size_limit():
    plan = Plan()
    assert horizon.schedule_horizon(80, 1000, 0, plan) == 80
    assert horizon.schedule_horizon(80, 1000, plan.front_begins, plan) == 1000
    sizes = [plan.size_at(progress, 400, 60) for progress in np.linspace(0, plan.duels_end, 81)]
    assert sizes == sorted(sizes, reverse=True) and (sizes[0], sizes[-1]) == (400, 60)


def test_short_episodes_mislead_only_if_whole_ones_are_clearly_worse():
    steady, noisy = np.full(8, 2.0), np.array([0.0, 4.0] * 4)
    assert horizon.is_misleading(steady, 1.0, Plan())
    assert horizon.is_misleading(-steady, -3.0, Plan())
    assert not horizon.is_misleading(steady, 1.9, Plan())
    assert not horizon.is_misleading(noisy, 1.0, Plan())
