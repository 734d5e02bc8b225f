"""A toy whose episodes differ in length, and policies for it that use all of an engine."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.simulator import Outcome
from support.strategies import equations
from support.toys import random_linear_graphs, toy


@functools.cache
def springs():
    def step(seen, action):
        after = 0.9 * seen + 0.3 * jnp.sin(seen[::-1]) + 0.1 * action[0]
        return after, Outcome(1 - jnp.square(after).sum(), after[0] > 1.2, True, [after[1] > 0])

    def reset(key):
        return jax.random.uniform(key, (40,), minval=-1, maxval=1)

    return toy(40, 1, reset, step, feet=1).with_fingerprint("springs")


def mixed_programs():
    """Long ones, whose registers are reused, and one with memory."""
    recalls = graph_of(equations("x = 0.5 * prev(x) + i0\no0 = tanh(x)", 40))
    return encode([*random_linear_graphs(springs().interface, 4), recalls], 40)


def assert_alike(ours, theirs, share=1.0):
    """Among very many episodes, rounding ends a few a step sooner."""
    pairs = {name: (ours.metrics[name], theirs.metrics[name]) for name in ours.metrics.dtype.names}
    pairs |= {name: (getattr(ours, name), getattr(theirs, name)) for name in ours._fields[1:]}
    for name, fields in pairs.items():
        a, b = map(np.atleast_3d, fields)
        assert np.isclose(a, b, rtol=1e-3, atol=1e-3).all(axis=-1).mean() >= share, name
