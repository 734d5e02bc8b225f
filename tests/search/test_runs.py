"""Whole searches, on tasks whose best policy is known."""

import functools
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from msgspec.structs import replace
from support.command_line import history
from support.strategies import equations
from support.toys import as_task, counter, exactly, imitation, toy

from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.genomes import Cgp, Lgp
from gpcompile.compiler.policy.policy import Equations, graph_of
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.simulator import Outcome
from gpcompile.search import methods
from gpcompile.search.champion import choose_champion
from gpcompile.search.laws.to_genome import encoded
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs import run as running
from gpcompile.search.runs.checkpoints import Watch
from gpcompile.search.runs.resume import Request, origin_of

TARGETS = {
    "linear": lambda x: 0.8 * x[1] - 0.4 * x[3],
    "product": lambda x: 1.5 * x[0] * x[2] + 0.3 * x[1],
    "kink": lambda x: 1.2 * jnp.abs(x[0] - 0.3) - 0.8,
    "difference": lambda x: x[0] - x[2],
}
every_algorithm = pytest.mark.parametrize("algorithm", methods.methods_of("evolve"))


def opened(simulator, name="native"):
    task = as_task(simulator)
    return task, exactly(name, task.simulator, 256)


@functools.cache
def engine_for(target, name="native", reckless=np.inf):
    return opened(imitation(TARGETS[target], reckless=reckless), name)


@pytest.fixture
def contenders(tmp_path):
    """The request, and what its search proposes."""

    def run(toy, start=None, watch=lambda record: None, folder="run", stop_at=0, **given):
        def show(record):
            watch(record)
            if record.generation == stop_at:
                stop.set()

        (task, engine), stop = toy, threading.Event()
        (tmp_path / folder).mkdir(exist_ok=True)
        method, given = methods.method_for(given), given | {"task": task.name}
        settings = methods.resolve(method, given, task, origin_of(start, task))
        request = Request(method, task, settings, start)
        found, *_ = running.search(request, engine, tmp_path / folder, Watch(show, stop))
        return request, running.as_policies(request, found)

    return run


def choose(task, engine, policies, seed=0, episodes=100):
    """Return the champion and the whole front, each with its returns."""
    judge = Judge(task, engine, seed, episodes)
    champion, smaller, _ = choose_champion(judge, policies)
    front = [replace(x, evidence=judge.returns(graph_of(x))) for x in (*smaller, champion)]
    return front[-1], front


@pytest.fixture
def search(contenders):
    def run(toy, *arguments, **options):
        request, policies = contenders(toy, *arguments, **options)
        champion, front = choose(*toy, policies, request.settings.seed)
        return replace(encoded(champion, request.settings), evidence=champion.evidence), front

    return run


def size(policy):
    return count_operations(graph_of(policy))


def action_of(policy, observations):
    """Return the sum inside the policy's tanh."""
    return np.arctanh(actor_of(graph_of(policy), 4)(np.float32(observations))[:, 0])


def operators(policy):
    return {node.op for node in graph_of(policy).nodes}


@pytest.mark.parametrize(("genome", "kind"), [("cgp", Cgp), ("lgp", Lgp)])
def test_the_default_finds_the_two_terms_that_matter(search, genome, kind):
    champion, _ = search(engine_for("linear"), generations=200, max_operations=3, genome=genome)
    assert isinstance(champion.source, kind)
    assert action_of(champion, np.eye(4)) == pytest.approx([0, 0.8, 0, -0.4], abs=0.02)
    assert champion.evidence.mean > -0.05 and champion.evidence.idle_mean < -10


@pytest.mark.parametrize("target", ["product", "kink"])
def test_structure_finds_what_a_linear_policy_cannot(search, target):
    grown, _ = search(engine_for(target), generations=1000, max_operations=6)
    assert grown.evidence.mean > -1 and size(grown) <= 6
    for folder, given in [("a", {"algorithm": "linear"}), ("b", {"structure": "prune"})]:
        plain, _ = search(engine_for(target), folder=folder, generations=200, **given)
        assert plain.evidence.mean < -5


def test_the_default_runs_on_the_xla_engine(search):
    champion, _ = search(engine_for("linear", "xla"), generations=100, max_operations=3)
    assert champion.evidence.engine == "xla" and champion.evidence.mean > -0.5


@pytest.mark.parametrize("genome", ["cgp", "lgp"])
@pytest.mark.parametrize("algorithm", ["ga", "nsga2", "map-elites"])
def test_the_genetic_algorithms_find_an_exact_formula(search, algorithm, genome):
    champion, _ = search(
        engine_for("difference"), algorithm=algorithm, genome=genome, generations=80
    )
    assert champion.evidence.mean > -1e-6 and size(champion) == 1


@pytest.mark.parametrize("limit", [0, 2])
def test_a_contender_over_the_size_limit_is_dropped(contenders, limit):
    start = equations("o0 = tanh(1.5 * i0 * i2 + 0.3 * i1)", 4, bound=1.0)  # the exact law
    _, found = contenders(engine_for("product"), start, max_operations=limit, generations=1)
    assert max(map(size, found)) <= limit < size(start)


@every_algorithm
def test_each_algorithm_searches_within_the_limit_and_is_not_merely_cut_to_it(search, algorithm):
    seen, given = [], {"algorithm": algorithm, "max_operations": 2, "generations": 30}
    champion, _ = search(engine_for("linear"), watch=seen.append, **given)
    assert size(champion) <= 2
    assert seen[-1].operations <= 2 and champion.evidence.mean > 0.35 * champion.evidence.idle_mean


def test_each_policy_on_the_front_is_larger_and_better_than_the_last(search):
    _, front = search(engine_for("product"), generations=400, max_operations=6)
    assert len(front) > 1
    assert (np.diff([size(x) for x in front]) > 0).all()
    assert (np.diff([x.evidence.mean for x in front[:-1]]) > 0).all()
    assert front[-1].evidence.mean > front[0].evidence.mean + 10


@every_algorithm
def test_a_policy_that_breaks_the_simulator_never_wins(search, algorithm):
    """It would have the best return, since the costliest steps are those that go unpaid."""
    champion, _ = search(engine_for("linear", reckless=0.5), algorithm=algorithm, generations=40)
    assert champion.evidence.diverged <= 3


def test_the_choice_prefers_a_weak_law_to_an_exact_one_that_breaks_the_simulator():
    exact, weak = (
        equations(f"o0 = tanh({x} * (0.8 * i1 - 0.4 * i3))", 4, bound=1.0) for x in (1, 0.4)
    )
    assert choose(*engine_for("linear"), [exact, weak])[0].source == exact.source
    assert choose(*engine_for("linear", reckless=0.5), [exact, weak])[0].source == weak.source


@pytest.mark.parametrize("algorithm", ["default", "linear"])
def test_long_tuning_towards_divergence_does_not_displace_the_sound_policies(search, algorithm):
    engine = engine_for("linear", reckless=0.5)  # the exact law diverges in about 18 of 100
    champions = [
        search(engine, algorithm=algorithm, generations=200, seed=seed, folder=str(seed))[0]
        for seed in range(3)
    ]
    assert np.median([x.evidence.diverged for x in champions]) <= 3


@every_algorithm
def test_a_search_stops_clearly_if_every_episode_diverges(search, algorithm):
    with pytest.raises(CheckError, match=r"every episode .* diverged"):
        search(opened(counter(breaks_on=5)), algorithm=algorithm, generations=10**6)


def test_keeping_the_structure_tunes_only_the_constants(search):
    start = equations("o0 = tanh(2 * abs(i0 - 0.1) - 0.5)", 4, bound=1.0)
    start = encoded(start, methods.convert(methods.METHODS["default"], {"task": "toy"}))
    champion, _ = search(engine_for("kink"), start, structure="keep", generations=150)
    assert size(champion) == size(start) and "abs" in operators(champion)
    assert sorted(map(abs, champion.source.constants)) == pytest.approx([0.3, 0.8, 1.2], abs=0.02)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "text",
    [
        "o0 = tanh(1e23 * abs(1e6 * i0 + 1e10) * i0 + 1e23 * sin(1e24 * i2 * i0 - 1e7))",
        "o0 = tanh(1e15 * abs(1e17 * i2 + 1e12) * i3 + 1e13 * sin(1e20 * i1 * i1 - 1e27))",
        "o0 = tanh(1e26 * abs(1e19 * i2 + 1e25) * i2 + 1e22 * sin(1e24 * i0 * i0 - 1e11))",
        "o0 = tanh(1e8 * abs(1e7 * i3 + 1e16) * i2 + 1e18 * sin(1e21 * i0 * i1 - 1e8))",
    ],
)
def test_weights_that_have_run_away_do_not_break_the_search(contenders, text):
    start, seen = equations(text, 4, bound=1.0), []
    contenders(engine_for("linear"), start, seen.append, generations=200, max_operations=20)
    assert None not in [record.best for record in seen]
    assert seen[-1].operations < seen[0].operations


def test_equations_without_tanh_stay_without(search):
    start = equations("o0 = 0.5 * i1 - 0.5 * i3", 4, bound=1.0)
    champion, _ = search(engine_for("linear"), start, structure="keep", generations=100)
    assert isinstance(champion.source, Equations) and "tanh" not in operators(champion)
    assert champion.evidence.mean > -0.5


@pytest.mark.parametrize("algorithm", ["default", "ga", "nsga2", "map-elites"])
def test_a_run_ends_no_worse_than_its_start(search, algorithm):
    start = equations("o0 = tanh(1.5 * i0 * i2 + 0.3 * i1)", 4, bound=1.0)
    seen = []
    champion, _ = search(
        engine_for("product"), start, seen.append, algorithm=algorithm, generations=12
    )
    assert champion.evidence.mean > -1e-6
    # The start is a contender anyway, so the algorithm's own best must hold on to it too.
    assert min(record.best for record in seen) > -0.01


def test_a_smaller_policy_cannot_pass_as_an_equal_by_falling_now_and_then():
    def step(observation, action):
        falls = (action[0] < 0.5) & (observation[0] < 0.01)
        return observation, Outcome(1.0 + 0.005 * (action[0] < 0.5), falls, True)

    task, engine = opened(toy(1, 1, lambda key: jax.random.uniform(key, (1,)), step))
    policies = [equations(x, 1, bound=1.0) for x in ("o0 = 0", "o0 = 0.6 + 0.1 * i0")]
    chosen, _ = choose(task, engine, policies, episodes=300)
    assert size(chosen) == 2 and chosen.evidence.ended_early == 0


def test_of_two_that_score_alike_the_champion_is_the_smaller_and_then_the_smoother():
    def step(observation, action):
        return -observation, Outcome(1.0, False, True)

    task, engine = opened(toy(1, 1, lambda key: jnp.ones(1), step))
    laws = [equations(f"o0 = {x}", 1, bound=1.0) for x in ("0.01 * i0 + 0.5", "i0 / 2", "i0 / 9")]
    chosen, _ = choose(task, engine, laws, episodes=4)
    assert chosen.source == laws[2].source
    assert chosen.evidence.mean_changes == pytest.approx([2 / 9], rel=0.02)


def test_shaping_never_reaches_a_reported_return(search):
    given = {"episode_steps": 5, "survival_bonus": 0.0, "early_termination": False}
    seen = []
    champion, _ = search(opened(counter(ends_on=3)), watch=seen.append, generations=8, **given)
    assert {(record.best, record.episode_steps) for record in seen} == {(5, 5)}
    assert (champion.evidence.mean, champion.evidence.ended_early) == (3, 100)


def test_minutes_are_honoured_to_within_a_generation(search):
    seen = []
    search(engine_for("linear"), watch=seen.append, minutes=0.01)
    assert seen[-1].seconds >= 0.6 > max([0, *(record.seconds for record in seen[:-1])])


@every_algorithm
def test_a_stopped_run_resumes_to_the_same_policy_and_history(search, tmp_path, algorithm):
    engine, given = engine_for("product"), {"algorithm": algorithm, "generations": 60}
    whole = search(engine, folder="whole", **given)
    search(engine, folder="broken", stop_at=23, **given)
    assert len(history(tmp_path / "broken")) == 23
    with (tmp_path / "broken" / run_folder.HISTORY).open("a") as file:
        file.write('{"generation": 24, "be')  # as a kill between two checkpoints leaves it
    assert search(engine, folder="broken", **given) == whole
    assert history(tmp_path / "broken") == history(tmp_path / "whole")
