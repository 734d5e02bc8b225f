"""A toy that shows the actions which a policy takes inside an engine."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.simulator import Outcome
from support.strategies import equations
from support.toys import exactly, toy


@functools.cache
def echo(name):
    """The seed's bits are the first observation, and the actions are the next."""
    simulator = toy(
        2,
        2,
        lambda key: jax.lax.bitcast_convert_type(key, jnp.float32),
        lambda observation, action: (action, Outcome(0.0, False, True)),
    )
    return exactly(name, simulator)


def actions_in(engine, programs, cases):
    high, low = cases.view(np.uint32).astype(np.uint64).T
    return engine.run(programs, high << np.uint64(32) | low, 1).finals


def check_at_the_edges(engine, operator):
    edges = np.array([0, -0.0, 0.3, -0.7, 2.5, -40, 1e6, 1e-9, np.inf, -np.inf, np.nan], np.float32)
    edges = np.append(edges, np.float32([-1e-40, 1e-41])) if OPERATORS[operator].flushes else edges
    cases = np.stack(np.meshgrid(edges, edges), axis=-1).reshape(-1, 2)
    value = OPERATORS[operator].spelling.equation.format("i0", "i1")
    policy = equations(f"x = {value}\no0 = x\no1 = 0.5 + 0.01 * x", 2, 2, bound=1.0)
    (actions,) = actions_in(engine, encode([graph_of(policy)], 2), cases)
    # The interpreter rests on a reading that is not finite, but a law can compute such an operand.
    with np.errstate(all="ignore"):
        x = OPERATORS[operator].value(*cases.T[: OPERATORS[operator].arity])
        by_table = guard(np, np.column_stack([x, 0.5 + 0.01 * x]), policy.interface.actions)
    finite = np.isfinite(cases).all(axis=1, keepdims=True)
    expected = np.where(finite, interpret(policy, cases)[0], by_table)
    np.testing.assert_allclose(actions, expected, rtol=2e-6, atol=1e-7, err_msg=operator)
