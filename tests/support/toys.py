"""Tiny simulators whose right answers are known, and helpers to run things on them."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.graph import Builder
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.cuda.driver import find_gpus
from gpcompile.runtime.engines.cuda.engine import CudaEngine
from gpcompile.runtime.engines.native.engine import NativeEngine
from gpcompile.runtime.engines.xla.engine import XlaEngine
from gpcompile.runtime.simulator import EnvState, Outcome, Simulator
from gpcompile.runtime.tasks.task import Task
from gpcompile.search import methods
from support.strategies import plain_interface


def toy(observations, actions, reset, step, feet=0):
    """`reset(key)` gives an observation; `step(observation, action)` the next and an Outcome."""

    def advance(state, action):
        observation, outcome = step(state.observation, action)
        return EnvState(observation, ()), outcome

    interface = plain_interface(observations, actions)
    return Simulator(interface, lambda key, *given: EnvState(reset(key), ()), advance, feet)


def counter(ends_on=np.inf, breaks_on=np.inf):
    """Pays 1 a step. The observation is the number of steps so far, then a random start."""

    def step(observation, action):
        count = observation[0] + 1
        after = observation.at[0].set(jnp.where(count == breaks_on, jnp.nan, count))
        return after, Outcome(1.0, count >= ends_on, True, [count % 4 == 0])

    return toy(2, 1, lambda key: jnp.array([0.0, jax.random.uniform(key)]), step, feet=1)


def imitation(target, observations=4, reckless=np.inf):
    """Shows a random point for one step, and pays for an action near tanh(target(point)).

    An action above `reckless` pays hugely and makes the state NaN.
    """

    def step(observation, action):
        reward = -100 * jnp.square(action[0] - jnp.tanh(target(observation)))
        broken = action[0] > reckless
        after = jnp.where(broken, jnp.nan, observation)
        return after, Outcome(jnp.where(broken, 1e6, reward), True, True, [action[0] > 0])

    def reset(key):
        return jax.random.uniform(key, (observations,), minval=-1, maxval=1)

    return toy(observations, 1, reset, step, feet=1)


def as_task(simulator):
    interface = replace(simulator.interface, task="toy", backend="own")
    return Task(
        summary="A toy",
        interface=interface,
        periods={"own": None},
        usual_backend="own",
        libraries=(),
        simulator=simulator.derive("named", interface=interface),
        episode_steps=simulator.episode_steps,
    )


def settings_for(task, **given):
    given |= {"task": task.name}
    return methods.resolve(methods.method_for(given), given, task)


def exactly(name, simulator, width=64):
    """That engine and no other: the product's own choice falls back to XLA."""
    if name == "cuda":
        return CudaEngine(simulator, find_gpus(), NativeEngine(simulator))
    return NativeEngine(simulator) if name == "native" else XlaEngine(simulator, width)


@functools.cache
def brax_engine(task, backend=None, name="native"):
    """With the kernel that the commands use, and for xla with Brax as it comes."""
    resolved = tasks.resolve(task, backend)
    return exactly(name, (resolved if name == "xla" else resolved.taking()).simulator)


def linear_graph(weights, offsets):
    builder, outputs = Builder(), []
    for row, offset in zip(weights, offsets, strict=True):
        total = builder.const(offset)
        for index, weight in enumerate(row):
            term = builder.apply("mul", builder.const(weight), builder.input(index))
            total = builder.apply("add", total, term)
        outputs.append(builder.apply("tanh", total))
    return builder.finish(outputs)


def random_linear_graphs(interface, count, scale=0.1):
    shape = (count, len(interface.actions), len(interface.observations) + 1)
    drawn = scale * np.random.default_rng(0).standard_normal(shape)
    return [linear_graph(gains[:, 1:], gains[:, 0]) for gains in drawn]


def seeds(count):
    return np.random.default_rng(count).integers(2**64, size=count, dtype=np.uint64)
