"""Which readings count as near to those that were tested."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from msgspec.structs import replace
from support.strategies import plain_interface, policy_of

from gpcompile.compiler.policy.envelope import envelope_of, visited_in
from gpcompile.compiler.policy.policy import Fit

POLICY = policy_of("o0 = i0 + i1", plain_interface(3, 1))


def envelope(rows):
    facts = {"log": "", "rows": 0, "held_out": 0, "dropped": 0, "gaps": 0, "errors": ()}
    fit = Fit(**facts, deviations=(), visited=visited_in(np.float32(rows), [0, 1]))
    return envelope_of(replace(POLICY, fit=fit), [0, 1])


@given(arrays("f", (5, 3), elements=st.floats(allow_nan=False, allow_infinity=False, width=32)))
def test_all_that_was_visited_is_inside_and_nan_is_not(rows):
    assert envelope(rows).holds(rows[:, :2]).all()
    assert not envelope(rows).holds(np.float32([np.nan, rows[0, 1]]))


def test_a_range_that_keeps_clear_of_0_still_does_with_its_margin():
    region = envelope([[0.1, 0, 0], [1.7, 1, 0]])
    readings = np.float32([[0.07, 0], [1.9, 0], [0, 0], [100, 0]])
    assert region.holds(readings).tolist() == [1, 1, 0, 0]


def test_a_sine_and_a_cosine_are_never_both_0():
    angles = np.linspace(0, 7, 200)
    region = envelope(np.column_stack([np.sin(angles), np.cos(angles), angles]))
    assert region.holds(np.float32([[0.7, -0.7], [0, 1], [0, 0]])).tolist() == [1, 1, 0]


def test_the_rest_point_of_a_noisy_regulator_is_inside():
    assert envelope(np.random.default_rng(0).normal(size=(1000, 3))).holds(np.zeros(2, "f"))
