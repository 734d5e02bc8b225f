"""Array operations on arrays of node numbers. Those that only move data leave no node behind."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime.kernel.elementary import Expr
from gpcompile.runtime.kernel.graph import DTYPES, ScalarGraph, UnsupportedError

Nodes = NDArray[np.int64]


def kind_of(dtype: Any) -> str:
    if str(dtype) == "key<fry>":
        return "k"
    for kind, known in DTYPES.items():
        if dtype == known:
            return kind
    raise UnsupportedError(f"arrays of {dtype}")


def constants(g: ScalarGraph, values: Any, dtype: Any) -> Nodes:
    kind = kind_of(dtype)
    if kind == "k":
        raise UnsupportedError("a constant typed random key")
    values = np.asarray(values)
    return np.array([g.const(kind, value) for value in values.flat], np.int64).reshape(values.shape)


def each(make: Callable[..., int], *arrays: Nodes | int) -> Nodes:
    """`make` applied element by element, with broadcasting."""
    spread = np.broadcast_arrays(*arrays)
    made = list(map(make, *(array.ravel().tolist() for array in spread)))
    return np.array(made, np.int64).reshape(spread[0].shape)


def elementwise(g: ScalarGraph, op: str, kind: str, *arrays: Nodes | int) -> Nodes:
    return each(functools.partial(g.op, op, kind), *arrays)


def flatten(arrays: Sequence[Nodes]) -> list[int]:
    return [node for array in arrays for node in np.ravel(array).tolist()]


def unflatten(nodes: list[int], like: Sequence[Any]) -> list[Nodes]:
    rest = iter(nodes)
    return [
        np.fromiter(rest, np.int64, math.prod(array.shape)).reshape(array.shape) for array in like
    ]


def reduce(g: ScalarGraph, op: str, kind: str, array: Nodes, axes: Sequence[int]) -> Nodes:
    kept = [size for axis, size in enumerate(array.shape) if axis not in axes]
    count = math.prod(array.shape[axis] for axis in axes)
    if count == 0:
        return np.full(kept, g.const(kind, op in ("and", "mul")), np.int64)
    rows = np.moveaxis(array, axes, range(len(axes))).reshape(count, *kept)
    return np.asarray(functools.reduce(functools.partial(elementwise, g, op, kind), rows))


def dot(g: ScalarGraph, kind: str, a: Nodes, b: Nodes, dimensions: Any) -> Nodes:
    """`dot_general`, with its batch and free axes each flattened to one."""

    def arrange(x: Nodes, summed: Sequence[int], batch: Sequence[int]) -> Nodes:
        free = [axis for axis in range(x.ndim) if axis not in (*summed, *batch)]
        sizes = [math.prod(x.shape[axis] for axis in part) for part in (summed, batch, free)]
        return x.transpose(*summed, *batch, *free).reshape(sizes)

    (summed_a, summed_b), (batch_a, batch_b) = dimensions
    a, b = arrange(a, summed_a, batch_a), arrange(b, summed_b, batch_b)
    return reduce(g, "add", kind, elementwise(g, "mul", kind, a[..., None], b[..., None, :]), [0])


def pad(array: Nodes, filler: Nodes, config: Sequence[tuple[int, int, int]]) -> Nodes:
    for axis, (before, after, between) in enumerate(config):
        count = array.shape[axis]
        places = before + np.arange(count) * (between + 1)
        size = before + count + max(count - 1, 0) * between + after
        inside = (places >= 0) & (places < size)
        rows = np.moveaxis(array, axis, 0)
        padded = np.full((size, *rows.shape[1:]), filler, np.int64)
        padded[places[inside]] = rows[inside]
        array = np.moveaxis(padded, 0, axis)
    return array


def known(g: ScalarGraph, indices: Nodes) -> Nodes:
    if not all(node in g.values for node in indices.flat):
        raise UnsupportedError("an array index that depends on the state")
    return each(lambda node: int(g.values[node]), indices)


def window(shape: Sequence[int], starts: Sequence[int], sizes: Sequence[int]) -> tuple[slice, ...]:
    """The block at `starts`, moved if need be to lie inside `shape`, as XLA does."""
    inside = np.clip(np.array(starts, int), 0, np.subtract(shape, sizes).astype(int))
    return tuple(slice(start, start + size) for start, size in zip(inside, sizes, strict=True))


def windows(
    shape: Sequence[int], indices: Nodes, sizes: Sequence[int], axes: Sequence[int], batches: Any
) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...], bool]]:
    """For each index vector of a gather or scatter: its position, its block, and if that fits."""
    for position in itertools.product(*map(range, indices.shape[:-1])):
        starts = np.zeros(len(shape), int)
        starts[list(axes)] = indices[position]
        for operand_axis, index_axis in zip(*batches, strict=True):
            starts[operand_axis] = position[index_axis]
        block = window(shape, starts.tolist(), sizes)
        yield position, block, [part.start for part in block] == starts.tolist()


def cholesky(g: ScalarGraph, matrix: Nodes) -> Nodes:
    lower = np.full(matrix.shape, g.const("f", 0), np.int64)
    for i, j in zip(*np.tril_indices(len(matrix)), strict=True):
        rest = _minus_products(g, matrix[i, j], lower[i, :j], lower[j, :j])
        lower[i, j] = (rest.op("sqrt") if i == j else rest / Expr(g, int(lower[j, j]))).node
    return lower


def solve_lower(g: ScalarGraph, lower: Nodes, right: Nodes, unit_diagonal: bool) -> Nodes:
    """x such that lower @ x = right, by forward substitution."""
    x = right.copy()
    for i, column in np.ndindex(*right.shape):
        rest = _minus_products(g, right[i, column], lower[i, :i], x[:i, column])
        x[i, column] = (rest if unit_diagonal else rest / Expr(g, int(lower[i, i]))).node
    return x


def _minus_products(g: ScalarGraph, start: Any, a: Nodes, b: Nodes) -> Expr:
    products = reduce(g, "add", "f", elementwise(g, "mul", "f", a, b), [0])
    return Expr(g, int(start)) - Expr(g, int(products))
