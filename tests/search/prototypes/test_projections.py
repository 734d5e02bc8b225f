"""The projections keep a policy within its budget, whatever is asked of them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from jax.test_util import check_grads
from scipy.stats import norm

from gpcompile.search.prototypes import projections as maths
from gpcompile.search.prototypes.projections import Old, States

BUDGET, STATES, RULES, ACTIONS = 0.015, 32, 4, 3
seeds = st.integers(0, 2**32 - 1)
sizes = st.sampled_from([1e-3, 0.03, 0.3, 3.0])
weight_share, project_weights, project_gaussian = map(
    jax.jit, (maths.weight_share, maths.project_weights, maths.project_gaussian)
)


def situation(seed, dtype=np.float32):
    rng = np.random.default_rng(seed)
    kernels = rng.uniform(size=(STATES, RULES)) ** 3
    parts = (
        rng.lognormal(0, 2, RULES),
        rng.normal(size=(RULES, ACTIONS)),
        rng.uniform(0.2, 1, ACTIONS),
    )
    old, kernels = Old(*(jnp.asarray(x, dtype) for x in parts)), jnp.asarray(kernels, dtype)
    centres = maths.means(kernels, old.weights, old.actions)
    return rng, old, States(kernels, centres, jnp.full(STATES, 1 / STATES, dtype))


def shift_of(states, old, weights, actions):
    return float(maths.shift(states, old, maths.means(states.kernels, weights, actions)))


def integrated_kl(states, old, centres, deviations):
    """By quadrature, which is exact for the log of a ratio of Gaussians."""
    nodes, masses = np.polynomial.hermite_e.hermegauss(5)
    centres, deviations = np.float64(centres), np.float64(deviations)
    points = centres + nodes[:, None, None] * deviations
    logs = norm.logpdf(points, centres, deviations) - norm.logpdf(
        points, np.float64(states.old_means), np.float64(old.deviations)
    )
    return np.average(logs, axis=0, weights=masses).sum(axis=1).mean()


@given(seeds)
def test_shift_and_spread_add_up_to_the_kl_divergence(seed):
    rng, old, states = situation(seed)
    centres, deviations = (
        rng.normal(size=(STATES, ACTIONS)),
        jnp.float32(rng.uniform(0.1, 2, ACTIONS)),
    )
    ours = maths.shift(states, old, centres) + maths.spread_change(old, deviations)
    assert ours == pytest.approx(integrated_kl(states, old, centres, deviations), rel=1e-4)
    assert maths.entropy(deviations) == pytest.approx(norm.entropy(0, deviations).sum(), abs=1e-5)


@given(seeds, st.floats(0.05, 1))
def test_a_states_shift_follows_the_exact_formula_between_two_weights(seed, share):
    rng, old, states = situation(seed)
    new = jnp.float32(rng.lognormal(0, 2, RULES))

    def shifts(weights):
        return maths.state_shifts(states, old, maths.means(states.kernels, weights, old.actions))

    ratio = maths.normalisers(states.kernels, new) / maths.normalisers(states.kernels, old.weights)
    expected = shifts(new) * (share * ratio / (1 - share + share * ratio)) ** 2
    between = shifts(share * new + (1 - share) * old.weights)
    np.testing.assert_allclose(between, expected, rtol=2e-3, atol=1e-7)


@example(0, 1e-4, 0.0)
@example(0, 1e4, 3.0)
@given(seeds, st.sampled_from([1e-4, 0.1, 0.4, 1, 10, 1e4]), sizes)
def test_projected_weights_are_within_the_budget(seed, factor, size):
    rng, old, states = situation(seed)
    wanted = old.weights * factor * jnp.float32(rng.lognormal(0, size, RULES))
    share, weights = (f(states, old, wanted, BUDGET) for f in (weight_share, project_weights))
    assert 0 <= share <= 1 and (weights >= 0).all()
    assert shift_of(states, old, weights, old.actions) <= BUDGET + 1e-5
    if shift_of(states, old, wanted, old.actions) <= BUDGET:
        np.testing.assert_array_equal(weights, wanted)


def test_a_normaliser_that_exactly_halves_is_no_pole():
    old = Old(jnp.array([3.0]), jnp.ones((1, 1)), jnp.ones(1))
    states = States(jnp.ones((1, 1)), jnp.array([[0.75]]), jnp.ones(1))
    weights = project_weights(states, old, jnp.array([1.0]), BUDGET)
    assert 1 < weights[0] < 3 and 0 < shift_of(states, old, weights, old.actions) <= BUDGET


@given(seeds, sizes, sizes, st.sampled_from([0.0, 0.015, np.inf]))
def test_a_projected_gaussian_keeps_its_budget_and_its_entropy(seed, move, stretch, fall):
    rng, old, states = situation(seed)
    weights = project_weights(states, old, old.weights * rng.lognormal(0, move, RULES), BUDGET / 2)
    actions = old.actions + jnp.float32(move * rng.normal(size=(RULES, ACTIONS)))
    deviations = old.deviations * jnp.float32(rng.lognormal(0, stretch / 3, ACTIONS))
    floor = maths.entropy(old.deviations) - fall
    new = project_gaussian(states, old, weights, actions, deviations, BUDGET, floor)
    centres = maths.means(states.kernels, weights, new.actions)
    np.testing.assert_allclose(new.means, centres, atol=1e-5)
    divergence = integrated_kl(states, old, centres, new.deviations)
    assert divergence <= BUDGET + 1e-5 and 0 <= new.share <= 1
    assert maths.entropy(new.deviations) >= floor - 1e-5
    if new.share < 1:
        assert divergence == pytest.approx(BUDGET, abs=1e-5)
    asked = integrated_kl(states, old, maths.means(states.kernels, weights, actions), deviations)
    if asked < BUDGET - 1e-5 and maths.entropy(deviations) >= floor:
        np.testing.assert_array_equal(new.actions, actions)
        np.testing.assert_array_equal(new.deviations, deviations)


def through_both(states, old, floor):
    def total(raw, actions, noise):
        weights = maths.project_weights(states, old, maths.magnitude(raw), BUDGET / 2)
        new = maths.project_gaussian(states, old, weights, actions, jnp.exp(noise), BUDGET, floor)
        return maths.log_likelihoods(jnp.ones_like(new.means), new.means, new.deviations).mean()

    return total


def test_gradients_are_finite_at_the_old_policy_and_let_a_new_rule_grow():
    _, old, states = situation(0)
    old = old._replace(weights=old.weights.at[0].set(0))
    states = states._replace(old_means=maths.means(states.kernels, old.weights, old.actions))
    total = jax.jit(jax.grad(through_both(states, old, -np.inf), (0, 1, 2)))
    slopes = total(old.weights, old.actions, jnp.log(old.deviations))
    assert all(np.isfinite(x).all() for x in slopes) and slopes[0][0] != 0
    assert jax.grad(maths.magnitude)(0.0) == 1


@pytest.mark.parametrize("size", [0.001, 0.5])  # with no projection at work, and with all
def test_gradients_match_finite_differences(size):
    with jax.enable_x64(True):
        rng, old, states = situation(1, np.float64)
        point = old.weights, old.actions, jnp.log(old.deviations)
        moved = [x + size * rng.normal(size=x.shape) for x in point]
        floor = maths.entropy(old.deviations) - 0.01
        check_grads(jax.jit(through_both(states, old, floor)), moved, 1, ["rev"], eps=1e-6)
