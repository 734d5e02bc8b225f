"""The steps of one iteration of the prototype learner."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from support.strategies import plain_interface
from support.toys import as_task, counter, imitation, settings_for

from gpcompile.compiler.errors import CheckError
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import generator
from gpcompile.search.history import Iteration
from gpcompile.search.prototypes import critics, update
from gpcompile.search.prototypes import projections as maths
from gpcompile.search.prototypes.heuristics import rates_for, scales_for
from gpcompile.search.prototypes.learner import PrototypeLearner, next_floor
from gpcompile.search.prototypes.projections import Old, States
from gpcompile.search.prototypes.settings import LearnSettings
from gpcompile.search.prototypes.update import Batch

pytestmark = pytest.mark.xdist_group("learning")
seeds = st.integers(0, 2**32 - 1)
add, delete = jax.jit(update.with_new_prototypes), jax.jit(update.without_idle_prototypes)


def drawn(seed):
    """Six slots, some of them free, and a batch whose last rows are padding."""
    rng = np.random.default_rng(seed)
    used = np.append(True, rng.random(5) < 0.6)
    slots = update.first_learner(jnp.zeros(2), 1, 6).slots._replace(
        used=used,
        states=np.float32(rng.normal(size=(6, 2))),
        actions=np.float32(rng.normal(size=(6, 1))),
        weights=np.float32(used * rng.lognormal(-1, 2, 6)),
    )
    columns = rng.normal(size=(40, 2)), rng.normal(size=(40, 1)), rng.normal(size=40)
    return slots, Batch(*map(np.float32, (*columns, (np.arange(40) < 32) / 32)))


def means_of(slots, batch):
    kernels = update.kernels_of(slots, batch.observations, 1.0)
    return kernels, maths.means(kernels, slots.weights, slots.actions)


@given(seeds)
def test_adding_takes_the_best_samples_and_changes_no_action(seed):
    slots, batch = drawn(seed)
    slots = slots._replace(weight_adam=jax.tree.map(jnp.ones_like, slots.weight_adam))
    more, free = add(slots, batch), ~slots.used
    np.testing.assert_array_equal(means_of(more, batch)[1], means_of(slots, batch)[1])
    best = np.argsort(-batch.advantages[:32])[: free.sum()]
    np.testing.assert_array_equal(more.states[free], batch.observations[best])
    np.testing.assert_array_equal(more.actions[free], batch.actions[best])
    assert more.used.all()
    assert all((x == slots.used).all() for x in jax.tree.leaves(more.weight_adam))


@given(seeds, st.sampled_from([1e-4, 0.01, 1e9]))
def test_deleting_keeps_its_budget_the_newcomers_and_one_rule(seed, budget):
    old_slots, batch = drawn(seed)
    slots = add(old_slots, batch)
    states, old = (
        States(*means_of(slots, batch), batch.shares),
        Old(slots.weights, slots.actions, 1.0),
    )
    fewer = delete(states, old, slots, budget)
    assert maths.shift(states, old, means_of(fewer, batch)[1]) < budget
    assert fewer.used[~old_slots.used].all() and not fewer.weights[~fewer.used].any()
    left = int((fewer.weights > 0).sum())
    assert left == 1 if budget > 1 else left >= 1


def test_advantages_bootstrap_at_a_time_limit_but_not_at_a_fall():
    rewards, values, fade = np.array([1.0, 2.0]), np.array([10.0, 20.0, 40.0]), 0.5 * 0.95
    assert critics.gae(rewards, values, True, 0.5, 0.95) == pytest.approx([1 - 18 * fade, -18])
    assert critics.gae(rewards, values, False, 0.5, 0.95) == pytest.approx([1 + 2 * fade, 2])


def test_the_entropy_floor_starts_at_half_and_then_falls_evenly():
    floor, floors = -math.inf, []
    for entropy in (2.8, 1.5, 1.4, 1.9, 1.3):  # two actions start at 2.84
        floors.append(floor := next_floor(floor, entropy, 2, 0.1))
    assert floors == pytest.approx([-math.inf, -math.inf, 1.3, 1.2, 1.1])


@pytest.mark.slow
def test_whole_iterations_keep_every_promise_and_learn():
    task, played = as_task(imitation(lambda x: 2 * x[0], observations=2)), []
    engine = open_engine(task)
    record = engine.record
    engine.record = lambda *args: played.append(record(*args)) or played[-1]
    settings = settings_for(task, prototypes=5, steps=10**9, batch_steps=600, entropy_step=0.02)
    learner, visited = PrototypeLearner(task, engine, settings), set()
    before, deviation, lines = learner.mixture(), 1.0, []
    for k in range(40):
        line = learner.step(generator(0, k + 1), 0, Iteration(k))
        seen = np.array([x.observations[0] for part in played for x in part])
        visited |= set(map(tuple, seen.tolist()))
        after, spread = learner.mixture(), math.exp(learner.models()[0].log_deviations[0])
        moved = np.square(after.act(seen) - before.act(seen)).mean()
        kl = math.log(deviation / spread) + (spread**2 + moved) / (2 * deviation**2) - 0.5
        assert kl <= settings.kl_budget + 1e-5 and kl == pytest.approx(line.kl, abs=1e-5)
        assert line.entropy >= learner.state.entropy_floor - 1e-4
        assert 1 <= len(after.states) <= 5 and set(map(tuple, after.states.tolist())) <= visited
        before, deviation = after, spread
        lines.append(line)
        played.clear()
    assert learner.state.entropy_floor > -math.inf and lines[-1].mean > lines[0].mean / 4


def test_a_task_that_always_diverges_is_named():
    task = as_task(counter(breaks_on=2))
    learner = PrototypeLearner(task, open_engine(task), settings_for(task, prototypes=2, steps=64))
    with pytest.raises(CheckError, match="every episode of toy diverged"):
        learner.step(generator(0, 1), 0, Iteration())


def test_observations_of_order_one_keep_their_scale_and_others_count_equally():
    seen = np.random.default_rng(0).normal(size=(4000, 4))
    assert scales_for(seen * [1, 0.9, 0.5, 0.05]).tolist() == [1, 1, 1, 1]
    for sizes in ([10, 2, 0.5, 0.1], [0.01, 0.02, 0.03, 0.04]):
        shares = (seen * sizes / scales_for(seen * sizes)).var(axis=0)
        np.testing.assert_allclose(shares, 1.5 / 4, rtol=0.1)
    assert scales_for(seen * [10, 2, 0.5, 0]).min() > 0.01


def test_rates_are_the_papers_for_its_biped_unless_given():
    biped = replace(plain_interface(24, 4), period=0.02)
    assert rates_for(biped, LearnSettings(task="", algorithm="")) == pytest.approx(
        (0.99, 0.95, 0.015)
    )
    faster = rates_for(
        replace(biped, period=0.008), LearnSettings(task="", algorithm="", entropy_step=0)
    )
    assert faster == pytest.approx((0.9984, 0.98, 0))


def test_it_starts_where_jax_has_no_processor(monkeypatch):
    def only_cuda(platform):
        raise RuntimeError(f"Unknown backend {platform}")

    monkeypatch.setattr(jax, "devices", only_cuda)
    task = as_task(counter())
    learner = PrototypeLearner(task, open_engine(task), settings_for(task, prototypes=2))
    assert learner.mixture().act(np.ones((1, 2))).tolist() == [[0]]
