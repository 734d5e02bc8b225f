"""Twin critics, and the advantages that they give."""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.signal import lfilter

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.prototypes.minibatches import Minibatches, descend

_HIDDEN = (64, 64)
_TANH_GAIN = 5 / 3
_ADAM = optax.adam(3e-4)

Layers = list[tuple[jax.Array, jax.Array]]


class Critics(NamedTuple):
    twins: tuple[Layers, Layers]
    adam: Any


def new_critics(rng: np.random.Generator, observations: int) -> Critics:
    def layer(inputs: int, outputs: int) -> tuple[jax.Array, jax.Array]:
        limit = (_TANH_GAIN if outputs > 1 else 1) * np.sqrt(6 / (inputs + outputs))  # Xavier's
        matrix = rng.uniform(-limit, limit, (inputs, outputs))
        return jnp.asarray(matrix, jnp.float32), jnp.zeros(outputs, jnp.float32)

    shapes = list(itertools.pairwise((observations, *_HIDDEN, 1)))
    twins = [layer(*shape) for shape in shapes], [layer(*shape) for shape in shapes]
    return Critics(twins, _ADAM.init(twins))


def _predict(layers: Layers, inputs: jax.Array) -> jax.Array:
    for matrix, bias in layers[:-1]:
        inputs = jnp.tanh(inputs @ matrix + bias)
    return (inputs @ layers[-1][0] + layers[-1][1])[:, 0]


@jax.jit
def estimate(critics: Critics, inputs: jax.Array) -> jax.Array:
    return jnp.minimum(*(_predict(layers, inputs) for layers in critics.twins))


@jax.jit
def fit_critics(
    critics: Critics, inputs: jax.Array, targets: jax.Array, schedule: Minibatches
) -> Critics:
    def error(twins: tuple[Layers, Layers], rows: jax.Array) -> jax.Array:
        first, second = (jnp.square(_predict(twin, inputs[rows]) - targets[rows]) for twin in twins)
        return (first + second).mean()

    def step(critics: Critics, rows: jax.Array) -> Critics:
        changes, adam = _ADAM.update(jax.grad(error)(critics.twins, rows), critics.adam)
        return Critics(optax.apply_updates(critics.twins, changes), adam)

    return descend(step, critics, schedule)


def gae(
    rewards: Floats, values: Floats, terminated: bool, discount: float, trace_decay: float
) -> Floats:
    """Return one episode's generalised advantage estimates.

    `values` has a value for each observation, the last included.

    An episode that only ran out of time would have gone on, so its last value counts.
    """
    following = np.append(values[1:-1], 0 if terminated else values[-1])
    td_errors = rewards + discount * following - values[:-1]
    return np.asarray(lfilter([1], [1, -discount * trace_decay], td_errors[::-1])[::-1])
