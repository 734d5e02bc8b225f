"""Which of a person's constants recorded calls do not exercise."""

import numpy as np
import pytest
from support.memory import timed

from gpcompile.compiler.ir.exercise import find_unexercised
from gpcompile.compiler.ir.graph import HOLE, Graph, Node
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.runtime.visits import Visits, node_values

INTERFACE = timed("", 3, 1, bound=1e9).interface
# i0 and i1 run from -1 to 1, and i2 is a switch that is never pressed.
TABLE = (np.random.default_rng(0).uniform(-1, 1, (20, 8, 3)) * [1, 1, 0]).astype("f")


@pytest.mark.parametrize(
    ("text", "tuned"),
    [
        ("o0 = 2 * i0 - 0.5 * max(i1 - 300, 0)", [2]),
        ("o0 = 2 * i0 - 0.5 * max(i1 - 0.25, 0)", [0, 0.25, 0.5, 2]),
        ("o0 = ?(i0) - 0.5 * max(i1 - fixed(300), 0)", []),
        ("o0 = 3 * ?(i0) + clip(?(i1), -5, 5)", [3]),
        ("o0 = clip(2 * i0, -0.5, 7)", [0.5, 2]),
        ("o0 = where(abs(i1) < 9, 2 * i0, -3 * i1)", [2]),
        ("o0 = where(abs(i1) > 9, 3 * i1, 2 * i0)", [2]),
        ("o0 = where(i1 > 0.5, 3 * i1, 2 * i0)", [0.5, 2, 3]),
        ("o0 = (abs(i1) < 9) * (2 * i0)", [2]),
        ("o0 = 2 * i0 - 4 * (i1 > 9) * (3 * i0)", [2]),
        ("o0 = 2 * i0 - 0.5 * (i1 - clip(i1, -9, 9))", [2]),
        ("o0 = 2 * i0 - 0.5 * (abs(i1 - 9) + i1 - 9)", [2]),
        ("tripped = max(prev(tripped), i1 > 9)\no0 = 2 * i0 - 3 * prev(tripped)", [2]),
        ("o0 = clip(0 * i0 + 0.5 * prev(o0), -9, 9)", [0, 0.5]),
        ("o0 = 2 * i0 - 5 * i2", [2]),
        ("o0 = 2 * i0 - 3 * lowpass(max(i1 - 9, 0), 0.5)", [2]),
        ("o0 = 2 * integral(3 * i0, 50)", [2, 3]),
        ("o0 = 2 * i0 - 3 * exp(4 * (i1 - 9))", [2]),
        ("o0 = 2 * i0 - 3 * (i1 / 9)^8", [2]),
        ("o0 = 2 * i0 - 3 * (1.5 + 1.5 * tanh(i1 - 9)) * i1", [2]),
        ("brake(w) = 0.5 * max(w - 9, 0)\no0 = 2 * i0 - brake(i1)", [2]),
        ("brake(w) = 0.5 * max(w - 9, 0)\no0 = brake(20 * i0) - brake(i1)", [0, 0.5, 9, 20]),
        ("top = 9\nover = max(i1 - top, 0)\no0 = 2 * i0 / top - 3 * over", [2]),
        ("y = 0.5 * prev(y) + 3 * i0\no0 = 2 * prev(y)", [0.5, 2, 3]),
        # The clip binds only while its branch is not taken.
        ("o0 = where(i0 < 0, clip(i0, -7, 0.5), 2 * i1)", [0, 2]),
    ],
)
def test_only_exercised_constants_are_left_to_tune(text, tuned):
    sketch = parse_sketch(text, INTERFACE)
    nodes, outputs = sketch.written.graph
    empty = Graph(tuple(Node("const", (), 0.0) if x.op == HOLE else x for x in nodes), outputs)
    values = node_values(empty, Visits(TABLE, np.ones(TABLE.shape[:2], bool)))
    frozen = find_unexercised(sketch.written.graph, values).nodes
    exercised = {constant for k, (constant, _) in sketch.places.items() if k not in frozen}
    assert sorted(sketch.constants[k].value for k in exercised) == tuned
