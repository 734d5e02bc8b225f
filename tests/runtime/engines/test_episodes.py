"""What an episode is, in each engine."""

import dataclasses
import functools

import jax
import numpy as np
import pytest
from scipy.special import gammaln
from support.toys import as_task, counter, exactly, linear_graph, seeds, toy

from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.engines.native.engine import NativeEngine
from gpcompile.runtime.evaluation import Stream, constant_graph, fresh_episodes
from gpcompile.runtime.simulator import Outcome

IDLE = encode([constant_graph([0])], 2)
every = pytest.mark.parametrize("name", ["native", "cuda", "xla"], indirect=True)


@functools.cache
def kept_engine(name, **options):
    return exactly(name, counter(**options), 8)


def counting(name, **options):
    """Each test has its own stand-in for the GPU's driver, so a cuda engine cannot be kept."""
    if name == "cuda":
        return exactly(name, counter(**options).with_fingerprint(f"counter {options}"))
    return kept_engine(name, **options)


@every
def test_a_task_that_ends_on_step_three_returns_three(name):
    engine = counting(name, ends_on=3)
    played = engine.run(IDLE, seeds(20), 10)
    assert engine.name == name
    assert (played.returns == 3).all() and (played.lengths == 3).all()
    assert played.ended.all() and not played.diverged.any()

    unending = engine.run(IDLE, seeds(20), 10, may_end=False)
    assert (unending.returns == 10).all() and not unending.ended.any()
    assert (unending.touches == 2).all()


@every
def test_a_nan_state_ends_the_episode_unpaid_and_is_counted(name):
    played = counting(name, breaks_on=3).run(IDLE, seeds(3), 10)
    assert (played.returns == 2).all() and (played.lengths == 3).all()
    assert played.diverged.all() and not played.ended.any()
    assert np.isfinite(played.samples).all()


@every
def test_episodes_have_different_starts_that_the_seed_decides(name):
    engine = counting(name, ends_on=3)

    def starts(seed, stream=Stream.REPORTING):
        return set(fresh_episodes(engine, [constant_graph([0])], 8, seed, stream).finals[0, :, 1])

    assert len(starts(0)) == 8
    assert starts(0) == starts(0)
    assert not starts(0) & starts(1)
    assert not starts(0) & starts(0, Stream.CHOOSING)


def test_the_sample_is_equally_likely_to_come_from_any_step():
    played = counting("native").run(IDLE, seeds(4000), 10)
    counts = np.bincount(played.samples[0, :, 0].astype(int), minlength=10)
    assert len(counts) == 10 and counts.min() > 330 and counts.max() < 470


def test_an_unknown_primitive_falls_back_to_xla_with_one_warning(tmp_path, monkeypatch, capsys):
    def step(observation, action):
        return observation, Outcome(jax.lax.lgamma(observation[0]), False, True)

    monkeypatch.setenv("GPCOMPILE_CACHE", str(tmp_path))
    task = as_task(
        toy(2, 1, lambda key: jax.random.uniform(key, (2,)), step).with_fingerprint("lgamma")
    )
    engine = open_engine(task, "native", width=4)
    played, said = engine.run(IDLE, seeds(4), 1), capsys.readouterr().err
    assert engine.name == "xla" and said.count("Warning") == 1 and "'lgamma'" in said
    np.testing.assert_allclose(played.returns, gammaln(played.finals[..., 0]), atol=1e-5)
    # The failure is kept, so it is not traced for again.
    assert open_engine(task, "native").name == "xla"
    assert "Compiling" in said and "Compiling" not in capsys.readouterr().err


def test_xla_compiles_once_for_batches_of_any_size_and_structure():
    traces, simulator = [], counter()

    def step(state, action):
        traces.append(1)
        return simulator.step(state, action)

    engine = exactly("xla", simulator.derive("counted", step=step), 8)
    engine.run(IDLE, seeds(3), 5)
    first = len(traces)
    engine.run(encode([linear_graph([[1, 2]], [3]), constant_graph([0])], 2), seeds(11), 7)
    assert len(traces) == first


def test_a_kernel_is_cached_and_a_damaged_one_is_rebuilt(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GPCOMPILE_CACHE", str(tmp_path))

    def paid_and_built(ends_on):
        engine = NativeEngine(counter(ends_on).with_fingerprint(str(ends_on)))
        return engine.run(IDLE, seeds(1), 9).returns.item(), "Compiling" in capsys.readouterr().err

    assert (paid_and_built(3), paid_and_built(3)) == ((3, True), (3, False))
    (kernel,) = tmp_path.glob("*.kernel")
    kernel.write_bytes(kernel.read_bytes()[:-100])
    assert (paid_and_built(3), paid_and_built(4)) == ((3, True), (4, True))


def test_a_wrapper_never_loads_the_kernel_of_what_it_wraps():
    plain, step = counter(3).with_fingerprint("ends on 3"), counter(5).step
    wrapped, copied = plain.derive("longer", step=step), dataclasses.replace(plain, step=step)
    paid = [NativeEngine(x).run(IDLE, seeds(1), 9).returns.item() for x in (plain, wrapped, copied)]
    assert paid == [3, 5, 5] and counter().derive("of no fingerprint").fingerprint is None


@every
def test_a_task_stays_float32_where_jax_is_set_to_64_bits(name):
    with jax.enable_x64(True):
        played = exactly(name, counter(ends_on=3), 8).run(IDLE, seeds(2), 9)
    usual = counting(name, ends_on=3).run(IDLE, seeds(2), 9)
    np.testing.assert_array_equal(played.finals, usual.finals)


@every
@pytest.mark.parametrize(
    ("options", "rewards", "flags"),
    [
        ({}, [1] * 6, (False, False)),
        ({"ends_on": 3}, [1] * 3, (True, False)),
        ({"breaks_on": 3}, [1, 1, 0], (False, True)),
    ],
)
def test_recorded_episodes_have_every_step_of_those_that_are_run(name, options, rewards, flags):
    engine = counting(name, **options)
    played = engine.record(lambda seen: seen[:, :1], seeds(21), steps=6)
    finals = engine.run(IDLE, seeds(21), 6).finals[0]
    np.testing.assert_array_equal([x.observations[-1] for x in played], finals)
    for episode in played:
        assert (episode.rewards.tolist(), (episode.ended, episode.diverged)) == (rewards, flags)
        assert episode.actions.ravel().tolist() == list(range(len(rewards)))


def test_an_episodes_noise_comes_from_its_own_seed():
    engine, noise = counting("native"), np.array([3.0])
    many, one = (engine.record(lambda x: 0 * x[:, :1], x, noise) for x in (seeds(5), seeds(5)[3:]))
    np.testing.assert_array_equal(many[3].actions, one[0].actions)
    assert many[3].actions.std() == pytest.approx(3, rel=0.1)  # recorded before the clip
    assert many[3].actions[0] != many[4].actions[0]
