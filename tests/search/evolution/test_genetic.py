"""The paper's operators and the three kinds of selection."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.strategies import cgp_genomes, observations, plain_interface, policies, policy_of
from support.toys import settings_for

from gpcompile.compiler.ir.graph import without_calls
from gpcompile.compiler.ir.operators import PAPER_OPERATORS
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.compiler.policy.validation import validate
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.metrics import Metrics
from gpcompile.search.evolution.ask_tell import Problem
from gpcompile.search.evolution.genetic import genes, selection
from gpcompile.search.evolution.genetic.algorithms import Genetic, MapElites
from gpcompile.search.laws.to_genome import genome_of, source_of, with_finite_constants
from gpcompile.search.pareto import front_of, pareto_order

kinds = pytest.mark.parametrize("kind", ["cgp", "lgp"])


def paper(task="hopper", **changes):
    return settings_for(tasks.resolve(task), preset="paper", **changes)


def rng():
    return np.random.default_rng(0)


def rollouts(returns, contact=0.0):
    """Episodes of 10 steps. A NaN stands for one that diverged after earning a fortune."""
    returns = np.array(returns, float)
    broken, lengths = np.isnan(returns), np.full(returns.shape, 10)
    touches = 10 * np.broadcast_to(np.reshape(contact, (-1, 1, 1)), (*returns.shape, 1))
    metrics = Metrics((), feet=1)
    records = np.zeros(returns.shape, metrics.dtype)
    records["return"], records["length"] = np.where(broken, 1e9, returns), lengths
    records["diverged"], records["touches"] = broken, touches
    return Rollouts(records, *[0] * 3)


def test_the_preset_holds_the_papers_numbers():
    s = paper()
    assert (s.algorithm, s.population, s.elites, s.tournament) == ("ga", 100, 10, 3)
    assert (s.episodes, s.episode_steps, s.survival_bonus) == (5, 1000, 1)
    assert (s.nodes, s.lines, s.extra_registers, genes.make_space(s, 11, 3, None).constants) == (
        50,
        15,
        5,
        (0.1, 1),
    )
    assert s.operators == PAPER_OPERATORS and "sqrt" not in s.operators
    budgets = {"inverted_pendulum": 10, "halfcheetah": 500, "swimmer": 1000, "ant": 2500}
    assert {task: paper(task=task).generations for task in budgets} == budgets


@kinds
def test_each_gene_is_drawn_anew_at_the_papers_rate(kind):
    space = genes.make_space(paper(genome=kind), 11, 3, None)
    parents = genes.random_genes(space, rng(), 20_000)
    changed = (genes.mutate(space, np.random.default_rng(1), parents) != parents).mean(axis=0)
    rates = [0.1] * 150 + [0.3] * 3 if kind == "cgp" else [0.3, 0.1, 0.1, 0.1] * 15
    same_again = 1 / (space.high - space.low)
    np.testing.assert_allclose(changed, rates * (1 - same_again), atol=0.012)


@kinds
def test_offspring_are_valid_genomes(kind):
    space, random = genes.make_space(paper(genome=kind), 11, 3, None), rng()
    used = set()
    for row in genes.offspring(space, random, genes.random_genes(space, random, 51)):
        genome = genes.decode(space, row)
        validate(policy_of(genome, plain_interface(11, 3)))
        used |= {gene.op for gene in (genome.nodes if kind == "cgp" else genome.lines)}
    assert used == set(PAPER_OPERATORS)


def test_crossover_cuts_once_and_between_lines():
    space = genes.make_space(paper(genome="lgp"), 11, 3, None)
    children = genes.cross(space, rng(), np.tile([[0] * 60, [1] * 60], (200, 1)))
    assert (children[0::2] + children[1::2] == 1).all()
    cuts = (children[0::2] == 0).sum(axis=1)
    assert (np.diff(children[0::2]) >= 0).all() and set(cuts) == set(range(4, 60, 4))


def test_a_tournament_of_three_favours_the_best_also_below_zero():
    picks = selection.tournaments(rng(), np.array([-5.0, -np.inf, -1.0]), 27_000, 3)
    np.testing.assert_allclose(np.bincount(picks) / 1000, [7, 1, 19], atol=0.3)


def test_elites_are_the_best_by_median_and_are_scored_again():
    settings = paper(population=4, elites=2, episodes=3)
    search = Genetic(Problem(plain_interface(11, 3), settings, None, 0, None, 1000))
    assert len(search.ask(rng(), 0).programs.entries) == 4
    search.tell(rng(), rollouts([[0, 1, 900], [50, 50, np.nan], [3, 3, 0], [2, 2, 2]]))
    parents = search.state.population.genes
    trial = search.ask(rng(), 0)
    search.tell(rng(), rollouts(np.full((len(trial.programs.entries), 3), -7)))
    np.testing.assert_array_equal(search.state.population.genes[:2], parents[[2, 3]])
    assert (search.state.population.fitness == -7).all()


def test_nsga2_orders_by_front_and_then_by_room():
    fitness = np.array([10, 9.9, 5, 1, 4, -np.inf])
    order = pareto_order(fitness, [20, 19, 10, 1, 12, 0]).tolist()
    assert set(order[:2]) == {0, 3} and order[2:] == [2, 1, 4, 5]


def test_sizes_stay_in_one_unit_under_a_limit():
    def sizes(**limit):
        settings = paper(algorithm="nsga2", population=50, episodes=1, **limit)
        search = Genetic(Problem(plain_interface(11, 3), settings, None, 0, None, 1000))
        trial = search.ask(rng(), 0)
        search.tell(rng(), rollouts(np.zeros((len(trial.programs.entries), 1))))
        return search.state.population

    free, limited = sizes(), sizes(max_operations=5)
    np.testing.assert_array_equal(limited.sizes, free.sizes)
    assert 0 < np.isinf(limited.fitness).sum() < 50


def test_the_front_has_no_larger_policy_that_is_no_better():
    assert front_of([3, 5, 5, -np.inf, 9, 4], [2, 4, 6, 0, 8, 4]).tolist() == [0, 1, 4]


def test_map_elites_keeps_a_weak_gait_that_is_different():
    settings = paper(algorithm="map-elites", population=4, episodes=1)
    search = MapElites(Problem(plain_interface(11, 3), settings, None, 0, None, 1000))
    search.ask(rng(), 0)
    search.tell(rng(), rollouts([[9], [8], [1], [7]], contact=[1, 0.99, 0.3, 1]))
    assert sorted(search.state.population.fitness) == [1, 9]


@kinds
@given(cgp_genomes(3, 2), observations(3))
def test_a_start_embedded_among_random_genes_acts_as_before(kind, genome, cases):
    policy = policy_of(replace(genome, stretch=()), plain_interface(3, 2))
    source = source_of(with_finite_constants(graph_of(policy)), kind, policy.interface)
    start = genome_of(with_finite_constants(graph_of(policy)), kind, 3)
    space = genes.make_space(paper(genome=kind), 3, 2, start)
    embedded = policy_of(genes.decode(space, genes.embed(space, rng(), start)), policy.interface)
    validate(embedded)
    for other in (embedded, policy_of(source, policy.interface)):
        np.testing.assert_allclose(
            interpret(other, cases)[0], interpret(policy, cases)[0], atol=1e-6
        )


@kinds
def test_a_start_that_is_stretched_onto_its_bounds_is_not_stretched_twice(kind):
    interface = replace(plain_interface(2, 1), actions=(Signal("dial", "", 0, 6),))
    start = graph_of(policy_of("dial = 3 * tanh(i0 - i1) + 3", interface))
    search = Genetic(Problem(interface, paper(genome=kind), start, 0, None, 1000))
    first = genes.decode(search.space, search.first_genes(rng())[0])
    assert graph_of(policy_of(first, interface)) == start


@given(st.sampled_from(["cgp", "lgp"]), policies(), st.data())
def test_any_graph_can_be_stored_again(kind, policy, data):
    graph = with_finite_constants(without_calls(graph_of(policy)))
    source = source_of(graph, kind, policy.interface)
    stored = policy_of(source, policy.interface)
    validate(stored)
    cases = data.draw(observations(len(policy.interface.observations)))
    np.testing.assert_array_equal(interpret(stored, cases)[0], interpret(policy, cases)[0])
