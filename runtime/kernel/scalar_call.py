"""A JAX primitive for code that is written on the scalar graph. Only a kernel can run it.

Such code sees which entries are constant zeros, and may skip work that no lane needs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching

_PRIMITIVE: Any = Primitive("scalar_call")
_PRIMITIVE.multiple_results = True


def scalar_call(
    function: Callable[..., Sequence[Any]], shapes: Sequence[tuple[int, ...]], *arrays: Any
) -> list[jax.Array]:
    """Call `function` on arrays of `Expr`. It returns float arrays of these `shapes`."""
    return list(_PRIMITIVE.bind(*map(jnp.asarray, arrays), function=function, shapes=tuple(shapes)))


def _shapes(*arrays: Any, function: Any, shapes: Any) -> list[Any]:
    return [jax.core.ShapedArray(shape, jnp.float32) for shape in shapes]


def _batched(arrays: Any, axes: Any, **params: Any) -> tuple[list[jax.Array], list[int]]:
    pairs = list(zip(arrays, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    rows = [
        _PRIMITIVE.bind(*(x if at is None else jnp.take(x, k, at) for x, at in pairs), **params)
        for k in range(size)
    ]
    return [jnp.stack(column) for column in zip(*rows, strict=True)], [0] * len(rows[0])


_PRIMITIVE.def_abstract_eval(_shapes)
batching.primitive_batchers[_PRIMITIVE] = _batched
