"""Work that no lane needs is skipped, and that changes no result."""

import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.lowered import LANES, native

from gpcompile.runtime.kernel.expr import Expr, repeat, when, where, where_each
from gpcompile.runtime.kernel.graph import TOP, ScalarGraph
from gpcompile.runtime.kernel.scalar_call import scalar_call
from gpcompile.runtime.kernel.schedule import Block, Schedule

PICK = st.integers(0, 99)
STEPS = st.lists(st.tuples(st.sampled_from("+*?!@#"), PICK, PICK, PICK), min_size=4, max_size=24)


def program(steps, inputs, branch):
    """Sums, products, choices, nested tests and loops, which share their values at random."""
    values, tests = list(inputs), [x > 0 for x in inputs]
    for op, *picks in steps:
        a, b, c = (values[k % len(values)] for k in picks)
        test = tests[picks[2] % len(tests)]
        if op in "+*":
            values.append((a + b if op == "+" else a * b).clip(-4, 4))
        elif op == "?":
            values += list(branch(test, [where(test, a + 1, b), where(test, a * c, c)], [b, c]))
        elif op == "!":
            tests += list(branch(test, [test & (a < b)], [test.like(False)]))
        elif op == "#":  # values that trade places, so that none may overwrite another too soon

            def rotate(going, x, y, z, test=test):
                (x,) = branch(test, [where(test & going, (x + z).clip(-4, 4), x)], [x])
                return [going & (y > 0), *where_each(going, [y, z, x], [x, y, z])]

            values += list(repeat(rotate, [a > 0, a, b, c], 4)[1:])
        else:

            def halve(going, x, test=test, b=b):
                (x,) = branch(test, [where(test & going, x * 0.5 + b.clip(0, 0.25), x)], [x])
                return [going & (x > 1), x]

            values.append(repeat(halve, [a > 1, a], 3)[1])
    return [np.array(values[-3:])]


@given(STEPS, st.lists(st.sampled_from([0, 0.2, 1]), min_size=3, max_size=3))
def test_branches_change_nothing(steps, odds):
    def run(x):
        ways = (when, lambda test, values, otherwise: values)
        return [scalar_call(lambda x, way=way: program(steps, x, way), [(3,)], x) for way in ways]

    rng = np.random.default_rng(0)
    # Quarters, so that a fused product rounds like a plain one. Some tests hold in no lane.
    x = rng.integers(1, 9, (LANES, 3)) / 4 * np.where(rng.random((LANES, 3)) < odds, 1, -1)
    skipping, plain = native(run, np.zeros(3, np.float32))(np.float32(x))
    np.testing.assert_allclose(skipping, plain, atol=1e-5)


def guarded(g, outputs, scope=TOP):
    schedule = Schedule(g, outputs)

    def parts(node):
        inner = (parts(arg) for arg in g.nodes[node].args if arg in schedule.inlined)
        return set().union([node] * (g.nodes[node].op != "when"), *inner)

    blocks = [x for x in schedule.steps[scope] if isinstance(x, Block)]
    return [set().union(*map(parts, block.nodes())) for block in blocks]


def test_only_what_a_branch_alone_needs_is_skipped():
    g = ScalarGraph()
    x, y = (Expr(g, g.leaf("argument", "f", k)) for k in range(2))
    shared, private = x * y, x / y
    (result,) = when(x > 0, [total := private + shared], [y])
    assert guarded(g, [result.node, shared.node]) == [{private.node, total.node}]


def test_one_branch_skips_all_that_share_a_broad_test():
    g = ScalarGraph()
    total, *depths = (Expr(g, g.leaf("argument", "f", k)) for k in range(4))
    broad = total > 0
    tests = [when(broad, [broad & (x < 0)], [broad.like(False)])[0] for x in depths]
    for test, depth in zip(tests, depths, strict=True):
        (total,) = when(test, [where(test, total * depth, total)], [total])
    (outer,) = (x for x in Schedule(g, [total.node]).steps[TOP] if isinstance(x, Block))
    assert outer.guard == {broad.node}
    assert [x.guard for x in outer.steps if isinstance(x, Block)] == [{x.node} for x in tests]


def test_what_no_pass_of_a_loop_reads_is_computed_in_the_last():
    g, seen = ScalarGraph(), []

    def body(nodes):
        seen.append(g.op("sqrt", "f", moved := g.op("mul", "f", nodes[0], nodes[0])))
        return [moved, seen[-1]]

    results = g.loop(body, [g.leaf("argument", "f", k) for k in range(2)], 5)
    assert guarded(g, results, max(g.loops)) == [{seen[-1]}]


def test_code_on_the_scalar_graph_can_be_mapped():
    def run(x, y):
        return jax.vmap(lambda row: scalar_call(lambda a, b: [a * b], [(2,)], row, y)[0], 1)(x)

    x, y = (np.float32(np.random.default_rng(0).random((LANES, *s))) for s in ((2, 3), (2,)))
    np.testing.assert_array_equal(native(run, x[0], y[0])(x, y), (x * y[..., None]).swapaxes(1, 2))
