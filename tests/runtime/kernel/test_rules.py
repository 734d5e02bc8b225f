"""Every lowering rule against JAX, over each dtype and the edges of its domain."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from support.lowered import LANES, folded, native

from gpcompile.runtime.kernel import lowering

DTYPES = {"f": np.float32, "i": np.int32, "u": np.uint32, "b": np.bool_}
NUMBERS, WHOLE, BITS, ALL = "fiu", "iu", "iub", "fiub"
SPECIAL = [0, 1, -1, 2, -2, 3, 0.5, -0.5, np.inf, -np.inf, np.nan]
EDGES = {
    "f": [
        *SPECIAL, 1.5, -2.5, 1.0001, -1.0001, 0.9999, 1e-30, -1e-9, 90, -110, 8191, 1e5, 3e9, -5e9,
        3e38,
    ],
    "i": [0, 1, -1, 2, -3, 7, 31, 32, 33, 2**24 + 1, 2**31 - 1, -(2**31)],
    "u": [0, 1, 2, 3, 7, 31, 32, 33, 2**24 + 1, 2**31, 2**32 - 1],
    "b": [False, True],
}  # fmt: skip


def named(kinds, names):
    return {name: (kinds, getattr(lax, name)) for name in names.split()}


def converted(x):
    """A bitcast of NaN would show its payload, which no one promises."""
    plain = jnp.nan_to_num(x) if x.dtype != bool else x.astype(int)
    bitcasts = [lax.bitcast_convert_type(plain, to) for to in (np.int32, np.uint32)]
    return [x.astype(to) for to in DTYPES.values()], bitcasts


# Each case: the dtypes that it takes, and a function.
UNARY = {
    **named("f", "sin cos atan asin acos exp log log1p tanh logistic erf_inv sqrt rsqrt"),
    **named("f", "floor ceil is_finite"),
    **named("fi", "abs"),
    **named(NUMBERS, "neg sign square"),
    **named(BITS, "bitwise_not"),
    # Bounded functions of it, since near a pole an ulp of the angle is a large error.
    "tan": ("f", lambda x: [1 / (1 + jnp.tan(x) ** 2), 1 / (jnp.tan(x) + 1 / jnp.tan(x))]),
    "round": ("f", jnp.round),
    "integer_pow": (NUMBERS, lambda x: [x**0, x**3, lax.integer_pow(x, 2)]),
    "negative powers": ("f", lambda x: x**-1),
    "a whole exponent": ("i", lambda x: 0.99**x),
    "convert": (ALL, converted),
}
BINARY = {
    **named(NUMBERS, "add sub mul div rem"),
    **named(ALL, "min max lt le gt ge eq ne"),
    **named("f", "pow atan2"),
    **named(BITS, "bitwise_and bitwise_or bitwise_xor"),
    **named(WHOLE, "shift_left shift_right_logical shift_right_arithmetic"),
}


@jax.custom_vjp
def with_own_slope(x):
    return 2 * x


with_own_slope.defvjp(lambda x: (2 * x, None), lambda _, slope: (slope,))


def scattered(x, k):
    ways = ["set", "min", "max"] + ([] if x.dtype == bool else ["add", "multiply"])
    return [
        getattr(x.at[k[:1] if way == "set" else k], way)(x[0], mode=mode)
        for way in ways
        for mode in ("drop", "clip")
    ]


def solved(x, _):
    """Of a matrix that is positive definite, since JAX gives only NaN for any other."""
    root = jnp.clip(jnp.nan_to_num(x[:, :2]), -2, 2)
    matrix = root @ root.T + 2 * jnp.eye(2)
    triangular = [
        lax.linalg.triangular_solve(matrix, root, left_side=left, lower=lower, transpose_a=flip)
        for left, lower, flip in np.ndindex(2, 2, 2)
    ]
    return (
        triangular,
        jnp.linalg.cholesky(matrix),
        jax.scipy.linalg.solve(matrix, root, assume_a="pos"),
    )


def drawn(x, k):
    key = jax.random.fold_in(jax.random.wrap_key_data(x[0, :2]), x[1, 0])
    keys = jax.random.split(key, 2)
    seeded = jax.random.key_data(jax.random.key(k[0]))
    return seeded, jax.random.bits(keys[0], (3,)), jax.random.normal(keys[1], (2,))


def looped(x, k):
    count, halved = lax.while_loop(lambda c: c[0] < k[0], lambda c: (c[0] + 1, c[1][::-1]), (0, x))
    rolled = lax.fori_loop(0, 3, lambda _, y: jnp.maximum(jnp.roll(y, 1), x), x)
    scanned = lax.scan(lambda c, row: (jnp.minimum(c, row), c), x[0], x, reverse=True)
    return count, halved, rolled, scanned


# These take x shaped (2, 3), and two indices that may be out of range.
ARRAYS = {
    "reduce": (ALL, lambda x, k: [f(x, 1) for f in (jnp.sum, jnp.prod, jnp.min, jnp.max)]),
    "all and any": (ALL, lambda x, k: [x.all(0), x.any()]),
    "empty": (NUMBERS, lambda x, k: [x[:0].max(initial=5), x[:0].min(initial=5), x[:0].prod()]),
    "cumulative": (
        NUMBERS,
        lambda x, k: [f(x, 1, True) for f in (lax.cumsum, lax.cumprod, lax.cummin, lax.cummax)],
    ),
    "arg": (ALL, lambda x, k: [x.argmin(1), x.argmax(0)]),
    "sort": (ALL, lambda x, k: [jnp.sort(x), jnp.argsort(x), lax.sort((x[0], x[1]), num_keys=2)]),
    "top_k": (NUMBERS, lambda x, k: lax.top_k(x, 2)),
    "dot": (ALL, lambda x, k: [x @ x[::-1].T, jnp.einsum("bi,bi->b", x, x), jnp.array([2, 3]) @ x]),
    "clamp": (NUMBERS, lambda x, k: lax.clamp(x[0, 0], x[1], x[0, 1])),
    "select": (ALL, lambda x, k: [lax.select_n(k[0] % 3, *x.T), jnp.where(k[1] > 0, *x)]),
    "move": (
        ALL,
        lambda x, k: [
            x.T, x[:, ::-2], x[:1].squeeze(0), lax.reshape(x, (6,), (1, 0)), jnp.tile(x, 2),
            jnp.split(jnp.vstack([x, x]), [1]), lax.pad(x, x[0, 0], [(1, -1, 1), (0, 1, 0)]),
            jnp.broadcast_to(x, (2, 2, 3)), lax.broadcasted_iota(np.int32, (2, 2), 1),
            jnp.copy(x), lax.stop_gradient(x), jax.device_put(x),
        ],
    ),
    "slice": (
        ALL,
        lambda x, k: [lax.dynamic_slice(x, k, (1, 2)), lax.dynamic_update_slice(x, x[1:, 1:], k)],
    ),
    "gather": (
        ALL,
        lambda x, k: [x[:, k], x.at[k, k].get(mode="fill"), jnp.take_along_axis(x, k[:, None], 1)],
    ),
    "scatter": (ALL, scattered),
    "solve": ("f", solved),
    "cond": (ALL, lambda x, k: lax.switch(k[0], [jnp.flip, lambda y: y, lambda y: y[::-1]], x)),
    "loop": (ALL, looped),
    "calls": (
        "f",
        lambda x, k: [
            jax.nn.relu(x), with_own_slope(x), jax.grad(lambda y: (y * y[::-1]).sum())(x),
            lax.platform_dependent(x, tpu=jnp.negative, default=jnp.abs),
            jax.vjp(jax.checkpoint(lambda y: lax.scan(lambda c, r: (c * r, c), y[0], y)), x)[0],
        ],
    ),
    "random": ("u", drawn),
}  # fmt: skip
TABLES = {"unary": UNARY, "binary": BINARY, "arrays": ARRAYS}
every_table = pytest.mark.parametrize("table", TABLES)
every_dtype = pytest.mark.parametrize("kind", DTYPES)
seeds = st.integers(0, 2**32 - 1)


def together(table, kind):
    """One function for a whole table, since compiling takes most of the time."""
    cases = {name: case for name, (kinds, case) in TABLES[table].items() if kind in kinds}
    return lambda *operands: {name: case(*operands) for name, case in cases.items()}


def operands(table, kind, seed):
    """Half are edges. Those of sums are small and exact, so that their order does not matter."""
    rng, shape = np.random.default_rng(seed), (2, LANES, 2, 3) if table == "arrays" else (2, LANES)
    edges, others = EDGES[kind], rng.integers(0, 2**32, shape) >> rng.integers(0, 32, shape)
    if kind == "f" and table == "arrays":
        edges, others = SPECIAL, rng.integers(-8, 9, shape) / 4
    elif kind == "f":
        others = rng.normal(size=shape) * 10.0 ** rng.choice([-12, -3, 0, 0, 0, 1, 3, 12], shape)
    others = others % 2 if kind == "b" else others
    x, y = np.where(rng.random(shape) < 0.5, rng.choice(edges, shape), others).astype(DTYPES[kind])
    indices = rng.integers(-4, 5, (LANES, 2), np.int32)
    return {"unary": [x], "binary": [x, y], "arrays": [x, indices]}[table]


def examples(table, kind):
    return [x[0] for x in operands(table, kind, 0)]


@functools.cache
def by_jax(table, kind):
    return jax.jit(jax.vmap(together(table, kind)))


def assert_same(ours, theirs, given):
    for (path, found), expected in zip(
        jax.tree.leaves_with_path(ours), jax.tree.leaves(theirs), strict=True
    ):
        name, expected = jax.tree_util.keystr(path), np.asarray(expected)
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), name
        agree = found == expected
        if found.dtype == np.float32:
            absolute = 2e-6 if path[0].key in ("sin", "cos", "tan", "solve") else 1e-37
            agree = np.isclose(found, expected, 3e-5, absolute, equal_nan=True)
        for case in np.flatnonzero(~agree.reshape(len(found), -1).all(axis=1)):
            pytest.fail(f"{name} of {[x[case] for x in given]}: {found[case]} != {expected[case]}")


@every_dtype
@every_table
def test_on_operands_that_vary(table, kind):
    ours = native(together(table, kind), *examples(table, kind))

    @settings(max_examples=4 * settings().max_examples)
    @given(seeds)
    def agree(seed):
        values = operands(table, kind, seed)
        assert_same(ours(*values), by_jax(table, kind)(*values), values)

    agree()


@every_dtype
@every_table
def test_on_constants(table, kind):
    # A loop over constants is not folded, and runs as it does on other operands.
    def function(*values):
        return together(table, kind)(*values) | {"loop": (), "calls": ()}

    jaxpr, shapes = jax.make_jaxpr(function, return_shape=True)(*examples(table, kind))

    @settings(max_examples=settings().max_examples // (50 if table == "arrays" else 2))
    @given(seeds)
    def agree(seed):
        values = operands(table, kind, seed)
        cases = [folded(jaxpr, *case) for case in zip(*values, strict=True)]
        ours = jax.tree.unflatten(
            jax.tree.structure(shapes), map(np.array, zip(*cases, strict=True))
        )
        assert_same(ours, by_jax(table, kind)(*values) | {"loop": (), "calls": ()}, values)

    agree()


@every_dtype
def test_on_a_constant_and_a_finite_operand_other_than_0(kind):
    """Beyond that, the simplifications for physics differ on purpose, as in 0 * x = 0."""
    function = together("binary", kind)
    constants = np.array(SPECIAL if kind == "f" else EDGES[kind], DTYPES[kind])
    ours = native(
        lambda x: [(function(x, c), function(c, x)) for c in constants], *examples("unary", kind)
    )

    @settings(max_examples=settings().max_examples // 5)
    @given(seeds)
    def agree(seed):
        (x,) = operands("unary", kind, seed)
        x = np.where(np.isfinite(x) & (x != 0), x, np.float32(0.25)) if kind == "f" else x
        for constant, results in zip(constants, ours(x), strict=True):
            fixed = np.full_like(x, constant)
            for found, values in zip(results, [(x, fixed), (fixed, x)], strict=True):
                assert_same(found, by_jax("binary", kind)(*values), values)

    agree()


def test_no_rule_is_left_out(monkeypatch):
    rules, used = dict(lowering.RULES), set()
    for name, rule in rules.items():
        monkeypatch.setitem(
            lowering.RULES, name, lambda call, *x, f=rule: used.add(call.name) or f(call, *x)
        )
    monkeypatch.setattr("support.lowered.jit.compile_object", lambda *_: b"")
    monkeypatch.setattr("support.lowered.jit.Library", lambda *_: None)
    for table in TABLES:
        for kind in "fu":
            native(together(table, kind), *examples(table, kind))
    assert sorted(rules.keys() - used) == ["scalar_call"]  # ours, and in test_branches.py
