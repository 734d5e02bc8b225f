"""JAX functions run as native kernels, against JAX itself."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.toys import seeds, toy

from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.native.engine import NativeEngine
from gpcompile.runtime.evaluation import constant_graph
from gpcompile.runtime.simulator import Outcome
from gpcompile.runtime.tasks.brax import adapter, patches


def natively(function, size, low, high, count=200):
    """Random inputs, and what the kernel makes of them. The results have the inputs' size."""
    simulator = toy(
        size,
        1,
        lambda key: jax.random.uniform(key, (size,), minval=low, maxval=high),
        lambda x, action: (jnp.ravel(function(x)), Outcome(0.0, False, True)),
    )
    played = NativeEngine(simulator).run(encode([constant_graph([0])], size), seeds(count), 1)
    return played.samples[0], played.finals[0]


@pytest.mark.parametrize(
    ("name", "low", "high", "absolute"),
    [
        ("sin", -1000, 1000, 1e-6),
        ("cos", -1000, 1000, 1e-6),
        ("tan", -1.4, 1.4, 0),
        ("arcsin", -1, 1, 0),
        ("arccos", -1, 1, 0),
        ("arctan", -30, 30, 0),
        ("exp", -87, 88, 0),
        ("log", 1e-3, 3, 1e-7),
        ("log", 1, 1e38, 0),
        ("log1p", -0.9, 1, 0),
        ("tanh", -10, 10, 0),
        ("tanh", -1e-3, 1e-3, 0),
    ],
)
def test_functions_are_accurate_over_their_range(name, low, high, absolute):
    x, y = natively(getattr(jnp, name), 1, low, high, count=20_000)
    np.testing.assert_allclose(y, getattr(np, name)(x.astype(float)), rtol=2e-6, atol=absolute)


def halve_until_small(x):
    return jax.lax.while_loop(lambda y: jnp.abs(y).sum() > 0.5, lambda y: y / 2, x)


def divide_awkward_integers(x):
    dividends, divisors = jnp.where(x[:2] > 0, -(2**31), 7), x[2:].astype(int)
    both = [function(dividends, divisors) for function in (jax.lax.div, jax.lax.rem)]
    return jnp.concatenate(both).astype(float)


def solve(x):
    matrix = x.reshape(2, 2) @ x.reshape(2, 2).T + jnp.eye(2)
    return jax.scipy.linalg.solve(matrix, x.reshape(2, 2), assume_a="pos")


@pytest.mark.parametrize(
    "function",
    [
        halve_until_small,
        divide_awkward_integers,
        solve,
        lambda x: jnp.arctan2(x, x[::-1]),
        lambda x: jax.lax.cond(x[0] > x[1], jnp.negative, jnp.square, x),
        lambda x: jax.lax.scan(lambda c, row: (c + row, c * row), 1.0, x, reverse=True)[1],
        lambda x: jax.lax.fori_loop(0, 3, lambda k, y: jnp.roll(y, 1) * 0.5 + k, x),
        lambda x: jax.ops.segment_sum(x, jnp.array([1, 1, -1, 3]), 4),
        lambda x: x.at[jnp.array([0, 2])].multiply(x[jnp.array([3, 1])]),
        lambda x: jnp.pad(jnp.sign(x[:1]) * jnp.floor(x[1:3]), 1) + jnp.clip(x, -1, 1) ** 3,
    ],
)
def test_primitives_mean_what_they_mean_in_jax(function):
    x, y = natively(function, 4, -3, 3)
    np.testing.assert_allclose(y, jax.vmap(function)(x).reshape(y.shape), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("drift", [0, 1e-3, 0.05, 3])
def test_the_inverse_is_brax_s_also_when_it_restarts(drift):
    adapter.make_environment("inverted_pendulum", "generalized")
    from brax import math

    root, noise = np.random.default_rng(0).standard_normal((2, 6, 6))
    matrix = jnp.array(root @ root.T + 3 * np.eye(6))
    guess = jnp.linalg.inv(matrix) * (1 + drift * noise)
    ours, theirs = patches.refine_inverse(matrix, guess), math.inv_approximate(matrix, guess)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    for x in (jnp.zeros(3), jnp.full(3, 1e-9), noise[0]):
        np.testing.assert_allclose(patches.safe_norm(x), math.safe_norm(x), rtol=1e-6)


@pytest.mark.slow
def test_the_contact_force_is_brax_s():
    system = adapter.make_environment("hopper", "generalized").sys
    from brax.generalized import constraint, pipeline

    # The foot is in the ground and the knee is past its limit.
    q = system.init_q.at[1].add(-0.06).at[4].set(0.05)
    state = jax.jit(pipeline.init)(system, q, jnp.linspace(-1, 1, 6))
    theirs = jax.jit(lambda state: constraint.force(system, state))(state)
    ours = jax.jit(lambda state: patches.constraint_force(system, state))(state)
    assert np.abs(theirs).max() > 10
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)
