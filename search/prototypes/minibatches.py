"""Epochs of minibatches inside one compiled loop, for batches whose size keeps changing."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from numpy.typing import NDArray

SIZE = 64
_LEAST_CAPACITY = 8192

Carried = TypeVar("Carried")


class Minibatches(NamedTuple):
    rows: Any  # [minibatch, SIZE]: places in the batch
    count: Any  # only so many minibatches are real


def capacity_for(rows: int) -> int:
    """Return one of a few lengths to pad arrays to, so that a run compiles once or twice."""
    return max(_LEAST_CAPACITY, 1 << (rows - 1).bit_length())


def pad_rows(array: NDArray[Any], capacity: int) -> NDArray[np.float32]:
    result = np.zeros((capacity, *array.shape[1:]), np.float32)
    result[: len(array)] = array
    return result


def shuffle_batch(rng: np.random.Generator, rows: int, capacity: int, epochs: int) -> Minibatches:
    order = np.concatenate([rng.permutation(rows) for _ in range(epochs)]).astype(np.int32)
    table = np.resize(order, (epochs * capacity // SIZE, SIZE))
    return Minibatches(table, np.int32(-(-len(order) // SIZE)))


def descend(
    step: Callable[[Carried, jax.Array], Carried], first: Carried, schedule: Minibatches
) -> Carried:
    last: Carried = jax.lax.fori_loop(
        0, schedule.count, lambda k, carried: step(carried, schedule.rows[k]), first
    )
    return last
