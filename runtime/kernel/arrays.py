"""Array operations on arrays of node numbers. Those that only move data leave no node behind."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime.kernel.expr import Expr
from gpcompile.runtime.kernel.graph import DTYPES, ScalarGraph, UnsupportedError

Nodes = NDArray[np.int64]


@functools.cache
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
    """Apply `make` element by element, with broadcasting."""
    spread = np.broadcast_arrays(*arrays)
    made = list(map(make, *(array.ravel().tolist() for array in spread)))
    return np.array(made, np.int64).reshape(spread[0].shape)


def elementwise(g: ScalarGraph, op: str, kind: str, *arrays: Nodes | int) -> Nodes:
    return each(functools.partial(g.op, op, kind), *arrays)


def choose(g: ScalarGraph, index: Nodes | int, *cases: Nodes | int) -> Nodes:
    """Lower `select_n`: a bool picks the second of two cases, and a number is an index."""
    if np.ndim(index) == 0 and g.nodes[int(index)][:2] == ("const", "b"):
        return np.broadcast_arrays(*cases)[int(g.values[int(index)])]

    def one(which: int, *options: int) -> int:
        chosen, kind, which_kind = options[0], g.nodes[options[0]].kind, g.nodes[which].kind
        for k, option in enumerate(options[1:], 1):
            is_it = which if which_kind == "b" else g.op("eq", "b", which, g.const(which_kind, k))
            chosen = g.op("select", kind, is_it, option, chosen)
        return chosen

    return each(one, index, *cases)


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
        return np.full(kept, g.const(kind, _identity(op, kind)), np.int64)
    rows = np.moveaxis(array, axes, range(len(axes))).reshape(count, *kept)
    return np.asarray(functools.reduce(functools.partial(elementwise, g, op, kind), rows))


def _identity(op: str, kind: str) -> Any:
    if op in ("min", "max") and kind != "b":
        ends = (
            (-np.inf, np.inf)
            if kind == "f"
            else (np.iinfo(DTYPES[kind]).min, np.iinfo(DTYPES[kind]).max)
        )
        return ends[op == "min"]
    return np.array(-1).astype(DTYPES[kind]) if op in ("and", "min") else op == "mul"


def dot(g: ScalarGraph, kind: str, a: Nodes, b: Nodes, dimensions: Any) -> Nodes:
    """Lower `dot_general`, with its batch and free axes each flattened to one."""

    def arrange(x: Nodes, summed: Sequence[int], batch: Sequence[int]) -> Nodes:
        free = [axis for axis in range(x.ndim) if axis not in (*summed, *batch)]
        sizes = [math.prod(x.shape[axis] for axis in part) for part in (summed, batch, free)]
        return x.transpose(*summed, *batch, *free).reshape(sizes)

    (summed_a, summed_b), (batch_a, batch_b) = dimensions
    a, b = (elementwise(g, "cast", kind, x) for x in (a, b))  # JAX allows other types here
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


def cholesky(g: ScalarGraph, matrix: Nodes) -> Nodes:
    """Factor a matrix. NaN begins at a failing pivot, where JAX fills the whole factor with it."""
    lower = np.full(matrix.shape, g.const("f", 0), np.int64)
    for i, j in zip(*np.tril_indices(len(matrix)), strict=True):
        rest = _minus_products(g, matrix[i, j], lower[i, :j], lower[j, :j])
        lower[i, j] = (rest.op("sqrt") if i == j else rest / Expr(g, int(lower[j, j]))).node
    return lower


def solve_lower(g: ScalarGraph, lower: Nodes, right: Nodes, unit_diagonal: bool) -> Nodes:
    """Solve lower @ x = right, by forward substitution."""
    x = right.copy()
    for i, column in np.ndindex(*right.shape):
        rest = _minus_products(g, right[i, column], lower[i, :i], x[:i, column])
        x[i, column] = (rest if unit_diagonal else rest / Expr(g, int(lower[i, i]))).node
    return x


def _minus_products(g: ScalarGraph, start: Any, a: Nodes, b: Nodes) -> Expr:
    products = reduce(g, "add", "f", elementwise(g, "mul", "f", a, b), [0])
    return Expr(g, int(start)) - Expr(g, int(products))
