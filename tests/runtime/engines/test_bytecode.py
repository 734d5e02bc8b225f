"""The actions that a policy takes inside an engine are the interpreter's."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import SOURCES, equations, observations, plain_interface, policy_of
from support.toys import exactly, settings_for, toy

from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.compiler.proof.bounds import bound_actions
from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.simulator import Outcome
from gpcompile.search.evolution.genetic import genes
from gpcompile.search.evolution.genetic.bytecode import assemble

every = pytest.mark.parametrize("name", ["native", "cuda", "xla"], indirect=True)
policies = st.one_of(*(source(2, 2) for source in SOURCES.values())).map(
    lambda source: policy_of(source, plain_interface(2, 2))
)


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


def actions_in(name, programs, cases):
    high, low = cases.view(np.uint32).astype(np.uint64).T
    return echo(name).run(programs, high << np.uint64(32) | low, 1).finals


@every
@given(st.lists(policies, min_size=1, max_size=4), observations(2, 5))
def test_a_mixed_population_acts_within_each_policys_bound(name, population, cases):
    programs = encode([graph_of(policy) for policy in population], 2)
    for policy, actions in zip(population, actions_in(name, programs, cases), strict=True):
        bounds = bound_actions(graph_of(policy), policy.interface.actions, cases)
        for result in (actions, interpret(policy, cases)[0]):
            assert ((bounds.low <= result) & (result <= bounds.high)).all()


@every
@pytest.mark.parametrize("kind", ["cgp", "lgp"])
def test_an_assembled_population_acts_as_its_genomes_do(name, kind):
    settings = settings_for(tasks.resolve("hopper"), algorithm="ga", genome=kind)
    rng, space = np.random.default_rng(0), genes.make_space(settings, 2, 2, None)
    rows = np.tile(genes.random_genes(space, rng, 150), (2, 1))
    programs, which, _ = assemble(space, rows, 2)
    assert len(programs.entries) <= 150
    cases = rng.normal(size=(5, 2)).astype(np.float32)
    population = [policy_of(genes.decode(space, row), plain_interface(2, 2)) for row in rows]
    errors = actions_in(name, programs, cases)[which] - [interpret(x, cases)[0] for x in population]
    # The rest are such as sin(exp(exp(x))), where one ulp becomes a whole action.
    assert (np.abs(errors) < 1e-5).mean() > 0.99


@every
@pytest.mark.parametrize("operator", OPERATORS)
def test_each_operator_matches_the_interpreter_at_the_edges(name, operator):
    edges = np.array([0, -0.0, 0.3, -0.7, 2.5, -40, 1e6, 1e-9, np.inf, -np.inf, np.nan], np.float32)
    edges = np.append(edges, np.float32([-1e-40, 1e-41])) if OPERATORS[operator].flushes else edges
    cases = np.stack(np.meshgrid(edges, edges), axis=-1).reshape(-1, 2)
    value = OPERATORS[operator].spelling.equation.format("i0", "i1")
    policy = equations(f"x = {value}\no0 = x\no1 = 0.5 + 0.01 * x", 2, 2, bound=1.0)
    (actions,) = actions_in(name, encode([graph_of(policy)], 2), cases)
    np.testing.assert_allclose(actions, interpret(policy, cases)[0], rtol=2e-6, atol=1e-7)
