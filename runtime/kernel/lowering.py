"""From a jaxpr to scalars: a table with one rule for each JAX primitive.

On operands that vary, each rule gives what JAX does, NaN and infinities included, but for rounding,
the sign of zero and numbers under 1e-38. `simplify` takes more liberties with constants.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal

from gpcompile.runtime.kernel import arrays, indexing, ordering
from gpcompile.runtime.kernel.arrays import Nodes, choose, each, elementwise, flatten, unflatten
from gpcompile.runtime.kernel.elementary import (
    FUNCTIONS,
    apply_function,
    threefry,
    whole_power,
)
from gpcompile.runtime.kernel.expr import Expr
from gpcompile.runtime.kernel.graph import ScalarGraph, UnsupportedError


class Call(NamedTuple):
    """One equation, as a rule sees it. `kind` and `shape` are those of its first result."""

    g: ScalarGraph
    name: str
    params: dict[str, Any]
    kind: str
    shape: tuple[int, ...]
    used: list[bool]  # for each result, whether anything reads it

    def op(self, op: str, *operands: Nodes | int) -> Nodes:
        return elementwise(self.g, op, self.kind, *operands)


def lower(g: ScalarGraph, closed: ClosedJaxpr, args: Sequence[Nodes]) -> list[Nodes]:
    """Evaluate a jaxpr on arrays of node numbers."""
    jaxpr = closed.jaxpr
    values: dict[Any, Nodes] = dict(zip(jaxpr.invars, args, strict=True))
    for variable, value in zip(jaxpr.constvars, closed.consts, strict=True):
        values[variable] = arrays.constants(g, value, variable.aval.dtype)

    def read(atom: Any) -> Nodes:
        if isinstance(atom, Literal):
            return arrays.constants(g, atom.val, atom.aval.dtype)  # type: ignore[attr-defined]
        return values[atom]

    for equation, used in _needed(jaxpr):
        name, first = equation.primitive.name, equation.outvars[0].aval
        if name not in RULES:
            raise UnsupportedError(f"the JAX primitive {name!r}")
        call = Call(g, name, equation.params, arrays.kind_of(first.dtype), first.shape, used)
        results = RULES[name](call, *map(read, equation.invars))
        results = results if equation.primitive.multiple_results else [results]
        values.update(zip(equation.outvars, map(np.asarray, results), strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _needed(jaxpr: Any) -> list[tuple[Any, list[bool]]]:
    """Return the equations that the results depend on. The others need no rule."""
    wanted, kept = set(map(id, jaxpr.outvars)), []
    for equation in reversed(jaxpr.eqns):
        used = [id(result) in wanted for result in equation.outvars]
        if any(used):
            wanted.update(map(id, equation.invars))
            kept.append((equation, used))
    return kept[::-1]


def _divide(call: Call, a: Nodes, b: Nodes) -> Nodes:
    if call.kind == "f" and 3 * len(np.unique(b)) <= np.count_nonzero(a != call.g.const("f", 0)):
        # Many values over one divisor: a division costs as much as several products.
        return call.op("mul", a, call.op("div", call.g.const("f", 1), b))
    return call.op("div", a, b)


def _round(call: Call, x: Nodes) -> Nodes:
    if call.params["rounding_method"] != jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        raise UnsupportedError("rounding away from zero")
    return call.op("round", x)


def _broadcast(call: Call, x: Nodes) -> Nodes:
    sizes = dict(zip(call.params["broadcast_dimensions"], x.shape, strict=True))
    stretchable = x.reshape([sizes.get(axis, 1) for axis in range(len(call.shape))])
    return np.broadcast_to(stretchable, call.shape)


def _slice(call: Call, x: Nodes) -> Nodes:
    p = call.params
    return x[
        tuple(map(slice, p["start_indices"], p["limit_indices"], p["strides"] or [1] * x.ndim))
    ]


def _dynamic_slice(call: Call, x: Nodes, *starts: Nodes) -> Nodes:
    return indexing.read(call.g, x, indexing.window(call.g, x.shape, flatten(starts), call.shape))


def _update_slice(call: Call, x: Nodes, update: Nodes, *starts: Nodes) -> Nodes:
    where = indexing.window(call.g, x.shape, flatten(starts), update.shape)
    indexing.write(call.g, result := x.copy(), where, lambda old: update)
    return result


def _gather(call: Call, x: Nodes, indices: Nodes) -> Nodes:
    g, numbers, sizes = call.g, call.params["dimension_numbers"], call.params["slice_sizes"]
    batches = (numbers.operand_batching_dims, numbers.start_indices_batching_dims)
    fills = call.params["mode"] == jax.lax.GatherScatterMode.FILL_OR_DROP
    result = np.empty(call.shape, np.int64)
    blocks = np.moveaxis(result, numbers.offset_dims, range(-len(numbers.offset_dims), 0))
    for at, where in indexing.windows(g, x.shape, indices, sizes, numbers.start_index_map, batches):
        block = indexing.read(g, x, where).reshape(blocks[at].shape)
        if fills and not g.values.get(where.fits):
            block = choose(g, where.fits, g.const(call.kind, call.params["fill_value"]), block)
        blocks[at] = block
    return result


def _scatter(op: str | None, call: Call, x: Nodes, indices: Nodes, updates: Nodes) -> Nodes:
    numbers = call.params["dimension_numbers"]
    batches = (numbers.operand_batching_dims, numbers.scatter_indices_batching_dims)
    clips = call.params["mode"] == jax.lax.GatherScatterMode.CLIP
    spans = numbers.update_window_dims
    blocks = np.moveaxis(updates, spans, range(-len(spans), 0))
    thin, widths = (*numbers.inserted_window_dims, *batches[0]), [updates.shape[k] for k in spans]
    sizes = [1 if axis in thin else widths.pop(0) for axis in range(x.ndim)]
    result, axes = x.copy(), numbers.scatter_dims_to_operand_dims

    def combined(update: Nodes, old: Nodes) -> Nodes:
        return update if op is None else call.op(op, old, update)

    for at, where in indexing.windows(call.g, x.shape, indices, sizes, axes, batches):
        update = functools.partial(combined, blocks[at].reshape(sizes))
        indexing.write(call.g, result, where, update, clips)
    return result


def _sort(call: Call, *xs: Nodes) -> list[Nodes]:
    axis = call.params["dimension"]
    columns = [np.moveaxis(x, axis, 0) for x in xs]
    ordered = ordering.sort(call.g, columns, call.params["num_keys"], len(columns[0]))
    return [np.moveaxis(x, 0, axis) for x in ordered]


def _top_k(call: Call, x: Nodes) -> list[Nodes]:
    rows = np.moveaxis(x, axis := call.params.get("axis", -1), 0)
    places = arrays.constants(call.g, np.indices(rows.shape)[0], np.int32)
    ordered = ordering.sort(call.g, [rows, places], 1, call.params["k"], descending=True)
    return [np.moveaxis(column, 0, axis) for column in ordered]


def _arg_extreme(call: Call, x: Nodes) -> Nodes:
    rows = np.moveaxis(x, call.params["axes"][0], 0)
    return ordering.arg_extreme(call.g, call.kind, rows, call.name == "argmax")


def _cumulative(op: str, call: Call, x: Nodes) -> Nodes:
    step, axis = -1 if call.params["reverse"] else 1, call.params["axis"]
    rows = np.array(np.moveaxis(x, axis, 0)[::step])
    for k in range(1, len(rows)):
        rows[k] = call.op(op, rows[k - 1], rows[k])
    return np.moveaxis(rows[::step], 0, axis)


def _shift(op: str, call: Call, x: Nodes, amount: Nodes) -> Nodes:
    """Shift as XLA does, which drops every bit from 32 on, where a processor's is undefined."""
    g = call.g
    within = elementwise(g, "lt", "b", elementwise(g, "cast", "u", amount), g.const("u", 32))
    shifted = call.op(op, x, choose(g, within, g.const(call.kind, 31), amount))
    return shifted if op == "sar" else choose(g, within, g.const(call.kind, 0), shifted)


def _each_matrix(function: Callable[..., Nodes], *stacks: Nodes) -> Nodes:
    results = [function(*(x[at] for x in stacks)) for at in np.ndindex(*stacks[0].shape[:-2])]
    return np.reshape(results, stacks[-1].shape)


def _triangular_solve(call: Call, a: Nodes, b: Nodes) -> Nodes:
    p = call.params

    def solve(a: Nodes, b: Nodes) -> Nodes:
        # Transpose and reverse until it is a lower triangle on the left.
        flipped = p["transpose_a"] == p["left_side"]
        a, b = a.T if flipped else a, b if p["left_side"] else b.T
        step = 1 if p["lower"] != flipped else -1
        x = arrays.solve_lower(call.g, a[::step, ::step], b[::step], p["unit_diagonal"])[::step]
        return x if p["left_side"] else x.T

    return _each_matrix(solve, a, b)


def _linear_solve(call: Call, *args: Nodes) -> list[Nodes]:
    lengths = call.params["const_lengths"]
    first = lengths.matvec + lengths.vecmat
    operands = [*args[first : first + lengths.solve], *args[sum(lengths) :]]
    return lower(call.g, call.params["jaxprs"].solve, operands)


def _cond(call: Call, index: Nodes, *args: Nodes) -> list[Nodes]:
    g, branches = call.g, call.params["branches"]
    if int(index) in g.values:
        return lower(g, branches[g.values[int(index)]], args)
    results = [lower(g, branch, args) for branch in branches]
    return [choose(g, index, *cases) for cases in zip(*results, strict=True)]


def _scan(call: Call, *args: Nodes) -> list[Nodes]:
    g, p = call.g, call.params
    fixed, carried = p["num_consts"], p["num_carry"]
    consts, carry, rows = args[:fixed], list(args[fixed : fixed + carried]), args[fixed + carried :]
    stacked = p["jaxpr"].out_avals[carried:]
    if not rows and not stacked and p["length"] != 1:

        def body(nodes: list[int]) -> list[int]:
            return flatten(lower(g, p["jaxpr"], [*consts, *unflatten(nodes, carry)]))

        return unflatten(g.loop(body, flatten(carry), p["length"], source=p["jaxpr"]), carry)
    columns = [np.empty((p["length"], *aval.shape), np.int64) for aval in stacked]
    for t in range(p["length"])[:: -1 if p["reverse"] else 1]:
        results = lower(g, p["jaxpr"], [*consts, *carry, *(np.asarray(row[t]) for row in rows)])
        carry = results[:carried]
        for column, result in zip(columns, results[carried:], strict=True):
            column[t] = result
    return carry + columns


def _while(call: Call, *args: Nodes) -> list[Nodes]:
    """Lower a `while`. A finished lane keeps its results, so none depends on its neighbours."""
    g, p = call.g, call.params
    first, second = p["cond_nconsts"], p["cond_nconsts"] + p["body_nconsts"]
    carry = args[second:]

    def continues(values: Sequence[Nodes]) -> int:
        return int(lower(g, p["cond_jaxpr"], [*args[:first], *values])[0])

    def body(nodes: list[int]) -> list[int]:
        active, old = np.array(nodes[0]), unflatten(nodes[1:], carry)
        new = lower(g, p["body_jaxpr"], [*args[first:second], *old])
        kept = [
            choose(g, active, before, after) if used else after
            for before, after, used in zip(old, new, call.used, strict=True)
        ]
        return [g.op("and", "b", nodes[0], continues(new)), *flatten(kept)]

    return unflatten(g.loop(body, [continues(carry), *flatten(carry)], None, True)[1:], carry)


def _scalar_call(call: Call, *args: Nodes) -> list[Nodes]:
    wrap = np.frompyfunc(functools.partial(Expr, call.g), 1, 1)
    with np.errstate(all="ignore"):  # NumPy would warn of constants that fold to NaN
        results = call.params["function"](*map(wrap, args))
    return [
        np.reshape([x.node for x in np.ravel(result)], shape).astype(np.int64)
        for result, shape in zip(results, call.params["shapes"], strict=True)
    ]


def _hash(g: ScalarGraph, key: int, counter: int) -> tuple[Expr, Expr]:
    if not jax.config.jax_threefry_partitionable:  # type: ignore[attr-defined]
        raise UnsupportedError("jax_threefry_partitionable=False")
    high, low = (Expr(g, word) for word in g.nodes[key].args)
    return threefry((high, low), (high.like(0), Expr(g, counter)))


def _derive_key(g: ScalarGraph, key: int, counter: int) -> int:
    high, low = _hash(g, key, counter)
    return g.op("key", "k", high.node, low.node)


def _random_word(g: ScalarGraph, key: int, counter: int) -> int:
    high, low = _hash(g, key, counter)
    return high.op("xor", low).node


def _draw(make: Callable[[ScalarGraph, int, int], int], call: Call, keys: Nodes) -> Nodes:
    counters = arrays.constants(call.g, range(math.prod(call.params["shape"])), np.uint32)
    return each(functools.partial(make, call.g), keys[..., None], counters).reshape(call.shape)


def _unwrap_keys(call: Call, keys: Nodes) -> Nodes:
    return np.reshape([call.g.nodes[key].args for key in keys.flat], call.shape)


def _seed_keys(call: Call, seeds: Nodes) -> Nodes:
    return call.op("key", call.g.const("u", 0), elementwise(call.g, "cast", "u", seeds))


def _direct(op: str) -> Callable[..., Nodes]:
    return lambda call, *operands: call.op(op, *operands)


def _reduction(op: str) -> Callable[..., Nodes]:
    return lambda call, x: arrays.reduce(call.g, op, call.kind, x, call.params["axes"])


def _random_bits(call: Call, keys: Nodes) -> Any:
    bits = _draw(_random_word, call, keys)
    return [bits] if call.params.get("num_streams") else bits  # a list from JAX 0.12 on


def _inline(param: str) -> Callable[..., list[Nodes]]:
    return lambda call, *args: lower(call.g, call.params[param], args)


def _function(call: Call, *operands: Nodes) -> Nodes:
    return each(functools.partial(apply_function, call.g, call.name, call.kind), *operands)


_CUMULATIVE = {"sum": "add", "prod": "mul", "min": "min", "max": "max"}
_SAME_NAME = "add sub mul rem neg abs min max sqrt floor lt le eq and or xor not"

RULES: dict[str, Callable[..., Any]] = {
    **{name: _direct(name) for name in _SAME_NAME.split()},
    **dict.fromkeys(FUNCTIONS, _function),
    "add_any": _direct("add"),
    "shift_left": functools.partial(_shift, "shl"),
    "shift_right_logical": functools.partial(_shift, "shr"),
    "shift_right_arithmetic": functools.partial(_shift, "sar"),
    "convert_element_type": _direct("cast"),
    "bitcast_convert_type": _direct("bitcast"),
    "div": _divide,
    "round": _round,
    "gt": lambda call, a, b: call.op("lt", b, a),
    "ge": lambda call, a, b: call.op("le", b, a),
    "ne": lambda call, a, b: call.op("not", call.op("eq", a, b)),
    "clamp": lambda call, low, x, high: call.op("min", call.op("max", x, low), high),
    "select_n": lambda call, index, *cases: choose(call.g, index, *cases),
    "integer_pow": lambda call, x: each(
        lambda node: whole_power(Expr(call.g, node), call.params["y"]).node, x
    ),
    # Reductions and linear algebra.
    **{f"reduce_{op}": _reduction(op) for op in ("and", "or", "min", "max")},
    "reduce_sum": _reduction("add"),
    "reduce_prod": _reduction("mul"),
    **{f"cum{name}": functools.partial(_cumulative, op) for name, op in _CUMULATIVE.items()},
    "argmin": _arg_extreme,
    "argmax": _arg_extreme,
    "sort": _sort,
    "top_k": _top_k,
    "dot_general": lambda call, a, b: arrays.dot(
        call.g, call.kind, a, b, call.params["dimension_numbers"]
    ).reshape(call.shape),
    "cholesky": lambda call, a: _each_matrix(functools.partial(arrays.cholesky, call.g), a),
    "triangular_solve": _triangular_solve,
    "custom_linear_solve": _linear_solve,
    # Moving data.
    "copy": lambda call, x: x,
    "stop_gradient": lambda call, x: x,
    "device_put": lambda call, *xs: xs,
    "squeeze": lambda call, x: x.reshape(call.shape),
    "reshape": lambda call, x: x.transpose(call.params["dimensions"] or range(x.ndim)).reshape(
        call.shape
    ),
    "transpose": lambda call, x: x.transpose(call.params["permutation"]),
    "rev": lambda call, x: np.flip(x, call.params["dimensions"]),
    "tile": lambda call, x: np.tile(x, call.params["reps"]),
    "concatenate": lambda call, *xs: np.concatenate(xs, call.params["dimension"]),
    "split": lambda call, x: np.split(x, np.cumsum(call.params["sizes"])[:-1], call.params["axis"]),
    "pad": lambda call, x, filler: arrays.pad(x, filler, call.params["padding_config"]),
    "iota": lambda call: arrays.constants(
        call.g, np.indices(call.shape)[call.params["dimension"]], call.params["dtype"]
    ),
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _update_slice,
    "gather": _gather,
    "scatter": functools.partial(_scatter, None),
    **{f"scatter-{op}": functools.partial(_scatter, op) for op in ("add", "mul", "min", "max")},
    # Control flow.
    "jit": _inline("jaxpr"),
    "closed_call": _inline("call_jaxpr"),
    "custom_jvp_call": _inline("call_jaxpr"),
    "custom_vjp_call": _inline("call_jaxpr"),
    "platform_index": lambda call: call.g.const("i", call.params["platforms"].index(None)),
    "scalar_call": _scalar_call,
    "cond": _cond,
    "scan": _scan,
    "while": _while,
    # Random numbers.
    "random_wrap": lambda call, words: call.op("key", words[..., 0], words[..., 1]),
    "random_unwrap": _unwrap_keys,
    "random_seed": _seed_keys,
    "random_split": functools.partial(_draw, _derive_key),
    "random_bits": _random_bits,
    "random_fold_in": lambda call, keys, data: each(
        functools.partial(_derive_key, call.g), keys, data
    ),
}
