"""A JAX function as native code, by the same way as a task's step but without an episode."""

import ctypes

import jax
import numpy as np
from llvmlite import ir

from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.physics import write_function
from gpcompile.runtime.kernel import arrays
from gpcompile.runtime.kernel.build import function_of
from gpcompile.runtime.kernel.graph import ScalarGraph
from gpcompile.runtime.kernel.lowering import lower

LANES = 16


def native(function, *examples):
    """Like jax.vmap(function), for LANES cases at a time."""
    jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*examples)
    g, kinds = ScalarGraph(), [arrays.kind_of(x.dtype) for x in examples for _ in range(x.size)]
    leaves = [g.leaf("argument", kind, k) for k, kind in enumerate(kinds)]
    results = arrays.flatten(lower(g, jaxpr, arrays.unflatten(leaves, examples)))
    body = function_of(g, {x: ("argument", k) for k, x in enumerate(leaves)}, results)
    write_function(module := ir.Module(), "run", ("argument", "slot"), g, body, LANES)
    library = jit.Library([jit.compile_object(module, False)], ["run"])

    def call(*batches):
        given, got = _aligned(len(leaves)), _aligned(len(results))
        given[:] = np.hstack([_words(x).reshape(LANES, x[0].size) for x in batches]).T
        library.function("run", ctypes.c_void_p, ctypes.c_void_p)(
            given.ctypes.data, got.ctypes.data
        )
        parts = np.split(got, np.cumsum([x.size for x in jaxpr.out_avals]))
        values = [
            (x > 0 if like.dtype == bool else x.view(like.dtype)).T.reshape(LANES, *like.shape)
            for x, like in zip(parts, jaxpr.out_avals, strict=False)
        ]
        return jax.tree.unflatten(jax.tree.structure(shapes), values)

    return call


def folded(jaxpr, *values):
    """The results when every operand is a constant of the model."""
    g = ScalarGraph()
    results = lower(g, jaxpr, [arrays.constants(g, x, x.dtype) for x in values])
    return [
        np.array([g.values[node] for node in x.flat], like.dtype).reshape(like.shape)
        for x, like in zip(results, jaxpr.out_avals, strict=True)
    ]


def _words(x):
    return x.astype(np.float32) if x.dtype == bool else x.view(np.float32)


def _aligned(rows):
    padded = np.zeros((rows + 1) * LANES, np.float32)
    return padded[-padded.ctypes.data % 64 // 4 :][: rows * LANES].reshape(rows, LANES)
