"""The native engine against unmodified Brax, which is what the XLA engine runs."""

import numpy as np
import pytest
from scipy.stats import ks_2samp
from support.toys import brax_engine, random_linear_graphs, seeds

from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.native.engine import NativeEngine


def case(task, backend, *marks):
    return pytest.param(task, backend, marks=[pytest.mark.xdist_group(task), *marks])


CASES = [
    case("hopper", "generalized", pytest.mark.slow),
    case("ant", "spring"),
    case("halfcheetah", "positional", pytest.mark.slow),
    case("swimmer", "generalized", pytest.mark.slow),  # a fluid
    case("walker2d", "generalized", pytest.mark.slow),  # its inverse mass does not converge
]


def play(engine, policies, episodes, steps):
    graphs = random_linear_graphs(engine.interface, policies)
    return engine.run(encode(graphs, len(engine.interface.observations)), seeds(episodes), steps)


@pytest.mark.parametrize(("task", "backend"), CASES)
def test_the_engines_agree_on_starts_and_single_steps(task, backend):
    native, xla = (play(brax_engine(task, backend, x), 4, 16, 1) for x in ("native", "xla"))
    np.testing.assert_allclose(native.samples, xla.samples, atol=1e-5)
    errors = np.abs(native.finals - xla.finals).max(axis=-1)
    assert np.median(errors) < 1e-4 and errors.max() < 1e-2
    assert np.abs(native.finals - native.samples).max(axis=-1).min() > 1e-2
    np.testing.assert_allclose(native.returns, xla.returns, atol=1e-3)


@pytest.mark.parametrize(("task", "backend"), CASES)
def test_the_engines_agree_on_distributions_of_returns(task, backend):
    native, xla = (play(brax_engine(task, backend, x), 2, 32, 100) for x in ("native", "xla"))
    assert native.returns.std() > 0.1
    for ours, theirs in [(native.returns, xla.returns), (native.lengths, xla.lengths)]:
        assert ks_2samp(ours.ravel(), theirs.ravel(), method="asymp").statistic < 0.2
    touches = [x.touches.sum(axis=(0, 1)) / x.lengths.sum() for x in (native, xla)]
    np.testing.assert_allclose(*touches, atol=0.03)
    assert (touches[0] > 0.02).all()


@pytest.mark.xdist_group("hopper")
@pytest.mark.slow
def test_an_episode_depends_on_neither_threads_nor_neighbours():
    simulator = tasks.resolve("hopper").taking().simulator
    one, three = (play(NativeEngine(simulator, threads=n), 9, 11, 200) for n in (1, 3))
    for ours, theirs in zip(one, three, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    alone = play(brax_engine("hopper"), 1, 11, 200)
    np.testing.assert_array_equal(alone.returns[0], one.returns[0])
    assert len(np.unique(one.lengths)) > 10
