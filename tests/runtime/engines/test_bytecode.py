"""The actions that a policy takes inside an engine are the interpreter's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.echoes import actions_in, check_at_the_edges, echo
from support.strategies import SOURCES, observations, plain_interface, policy_of
from support.toys import settings_for

from gpcompile.compiler.ir.graph import without_calls
from gpcompile.compiler.ir.intervals import point
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.compiler.proof.bounds import REWRITTEN, bound_actions, guarded_range, propagate
from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.interpreter import interpret
from gpcompile.search.evolution.genetic import genes
from gpcompile.search.evolution.genetic.bytecode import assemble

every = pytest.mark.parametrize("name", ["native", "cuda", "xla"], indirect=True)
policies = st.one_of(*(source(2, 2) for source in SOURCES.values())).map(
    lambda source: policy_of(source, plain_interface(2, 2))
)


@every
@given(st.lists(policies, min_size=1, max_size=4), observations(2, 5))
def test_a_mixed_population_acts_within_each_policys_bound(name, population, cases):
    programs = encode([graph_of(policy) for policy in population], 2)
    for policy, actions in zip(population, actions_in(echo(name), programs, cases), strict=True):
        graph, signals = without_calls(graph_of(policy)), policy.interface.actions
        bounds, interpreted = bound_actions(graph, signals, cases), interpret(policy, cases)[0]
        assert ((bounds.low <= interpreted) & (interpreted <= bounds.high)).all()
        # An engine has no rule for a bad reading, which ends its episode. It computes the law.
        with np.errstate(invalid="ignore"):
            values = list(propagate(graph, [point(column) for column in cases.T], REWRITTEN))
        for output, signal, action in zip(graph.outputs, signals, actions.T, strict=True):
            low, high = guarded_range(values[output], signal)
            assert ((low <= action) & (action <= high)).all()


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
    errors = actions_in(echo(name), programs, cases)[which] - [
        interpret(x, cases)[0] for x in population
    ]
    # The rest are such as sin(exp(exp(x))), where one ulp becomes a whole action.
    assert (np.abs(errors) < 1e-5).mean() > 0.99


@every
@pytest.mark.parametrize("operator", OPERATORS)
def test_each_operator_matches_the_interpreter_at_the_edges(name, operator):
    check_at_the_edges(echo(name), operator)


def test_a_compiled_function_gives_each_row_the_interpreters_outputs():
    text = "o0 = 0.5 * i0 + 2 * i1 + 3 * i0 * i1\no1 = sin(9 * i0) - 1"
    policy = policy_of(text, plain_interface(2, 2))
    rows = np.float32(np.random.default_rng(0).uniform(-0.1, 0.1, (19, 2)))  # over one vector
    function = echo("native").make_function(graph_of(policy), 2, len(rows))
    for inputs in (rows, -rows):
        expected = interpret(policy, inputs)[0]
        np.testing.assert_allclose(function(inputs).clip(-1, 1), expected, atol=1e-6)
