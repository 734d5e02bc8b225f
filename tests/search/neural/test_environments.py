"""The episodes that PPO and SAC learn from."""

import dataclasses

import msgspec
import numpy as np
import pytest
from support.task_files import cart
from support.toys import counter, exactly, seeds

from gpcompile.compiler.policy.conditions import read_conditions
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.networks.perceptron import Senses
from gpcompile.runtime.tasks import resolve
from gpcompile.search.neural.acting import Moments
from gpcompile.search.neural.environments import Transitions, VectorEnv


def played(env, steps, seed=0):
    """Arrays [step, environment]."""
    rng = np.random.default_rng(seed)
    rows = [env.step(rng.uniform(-1, 1, (env.size, 1)).astype("f"), rng) for _ in range(steps)]
    return Transitions(*map(np.array, zip(*rows, strict=True)))


def counting(simulator, worst=0.0, repeat=1, name="native"):
    engine = exactly(name, dataclasses.replace(simulator, episode_steps=5))
    return VectorEnv(engine, Senses(engine.interface, repeat=repeat), seeds(11), 1.0, worst)


@pytest.mark.parametrize("name", ["native", "xla"])
def test_each_episode_has_a_start_of_its_own_and_only_a_time_limit_is_a_truncation(name):
    for simulator, length, truncated in [(counter(ends_on=2), 2, 0), (counter(), 5, 1)]:
        seen = played(env := counting(simulator, name=name), 20)
        assert len(np.unique(seen.features[..., 1])) == 11 * 20 // length
        assert (seen.discount[length - 1 :: length] == 0).all()
        assert seen.truncation.sum() == truncated * 11 * 20 // length
        assert env.finished == [length] * (11 * 20 // length)


def test_diverging_costs_as_much_as_the_worst_of_all_the_steps_that_it_escapes():
    seen = played(counting(counter(breaks_on=2), worst=-3.0), 4)
    assert seen.reward[:, 0].tolist() == [1, -12, 1, -12]
    assert np.isfinite(seen.next_features).all()


def test_a_repeated_action_earns_all_its_steps_up_to_the_end():
    assert played(counting(counter(), repeat=2), 4).reward[:, 0].tolist() == [2, 2, 1, 2]


@pytest.fixture(params=["native", "mujoco", "gymnasium"])
def engine(request, here):
    """With conditions that depend on an episode's own seed and its own clock."""
    if request.param == "gymnasium":
        conditions = read_conditions({"noise": {"i0": 0.1}})
        return open_engine(resolve("gymnasium:support.gym_toys:Dial-v0", conditions=conditions))
    edits = (
        *("[start]", "[conditions]\ndelay = [0, 0.02]\nmass = [0.5, 2]\n[start]"),
        *('unit = "rad"', 'unit = "rad", noise = 0.01', "> 0.8", "> 0.12 - 0.1 * time"),
        *("want_speed = [-1, 1]", "want_speed = { low = -1, high = 1, every = 0.05 }"),
        *("0.1 * (force / 10)^2", "1e-6 * rate(force)^2"),
    )
    return open_engine(resolve(cart(*edits)), request.param, threads=1)


def test_a_restart_is_a_fresh_episode_and_leaves_the_others_alone(engine):
    def steps(stepper, count):
        return [stepper.step(np.ones((3, 1), "f")) for _ in range(count)]

    def following(first):
        (stepper := engine.stepper(3)).reset(first, 10)
        return steps(stepper, 9)

    first, new = seeds(3), seeds(1)
    unbroken, fresh = following(first), following(np.repeat(new, 3))
    (stepper := engine.stepper(3)).reset(first, 10)
    steps(stepper, 2)
    stepper.restart(np.array([1]), new)
    for ours, old, young in zip(steps(stepper, 7), unbroken[2:], fresh, strict=False):
        for field, *expected in zip(ours, old, young, strict=True):
            assert np.array_equal(field, [expected[0][0], expected[1][1], expected[0][2]])


def test_episodes_under_way_are_restored_exactly(engine):
    def new(count):
        return VectorEnv(engine, Senses(engine.interface, True), seeds(count)[:5], 0.9, 0)

    (env := new(5)).stagger()
    played(env, 37)
    state = type(env.state)(*(x.copy() for x in msgspec.structs.astuple(env.state)))
    env.finished.clear()
    expected = played(env, 30, seed=1)
    (other := new(6)).state = state
    assert all(map(np.array_equal, played(other, 30, seed=1), expected))
    assert other.finished == env.finished != []


def test_a_sensor_that_never_moves_is_not_read():
    rows = np.column_stack([np.full(900, 9.81), np.arange(900) * 1e-4]).astype("f")
    mean, deviation = Moments.empty(2).with_rows(rows[:7]).with_rows(rows[7:]).normaliser()
    assert mean == pytest.approx(rows.mean(axis=0, dtype=float))
    assert deviation == pytest.approx([np.inf, rows[:, 1].std()])


def test_staggered_episodes_are_at_every_stage_and_only_whole_ones_have_returns():
    (env := counting(counter())).stagger()
    seen = played(env, 10)
    assert set(seen.features[-1, :, 0]) == {0, 1, 2, 3, 4} and set(env.finished) == {5}
    assert (seen.truncation == 1 - seen.discount).all()
