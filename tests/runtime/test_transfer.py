"""A policy on another task than its own."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace
from support.strategies import plain_interface, policy_of
from support.toys import as_task, counter

import gpcompile
from gpcompile.compiler.policy.interface import Signal, guard
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.transfer import graph_for

NAMED = plain_interface(["angle", "rate", "spare"], ["hip", "knee"], 100.0)
LAW = policy_of("hip = angle\nknee = 2 * rate", NAMED)


def actions_on(policy, interface, observation):
    task = dataclasses.replace(as_task(counter()), interface=replace(interface, task="other"))
    act = actor_of(graph_for(policy, task), len(observation))
    with np.errstate(all="ignore"):
        return guard(np, act(np.float32([observation])), interface.actions)[0].tolist()


@pytest.mark.parametrize(
    ("observations", "actions", "expected"),
    [
        (["rate", "angle", "spare"], ["hip", "knee"], [5, 6]),
        (["Rate", "other", "ANGLE"], ["knee", "hip"], [6, 7]),
        (3, 2, [3, 10]),
    ],
)
def test_signals_go_by_name_where_both_sides_have_names(observations, actions, expected):
    assert actions_on(LAW, plain_interface(observations, actions, 100.0), [3, 5, 7]) == expected


def test_a_missing_name_or_another_unit_is_refused():
    with pytest.raises(gpcompile.InputError, match="Did you mean 'rates'"):
        actions_on(LAW, plain_interface(["angle", "rates", "spare"], 2), [0, 0, 0])
    in_rad, in_degrees = (
        replace(NAMED, observations=(Signal("angle", x), *NAMED.observations[1:]))
        for x in ("rad", "deg")
    )
    with pytest.raises(gpcompile.InputError, match="angle in rad, but other in deg"):
        actions_on(replace(LAW, interface=in_rad), in_degrees, [0, 0, 0])


def test_diff_compares_by_name_too():
    other = plain_interface(["rate", "spare", "angle"], ["knee", "hip"], 100.0)
    assert gpcompile.diff(LAW, replace(LAW, interface=other)).difference.largest == 0


@pytest.mark.parametrize(
    ("values", "expected"), [([0, np.inf], 3), ([np.inf, 1], 6), ([-9, 1], 0), ([0.5, 1], 4.5)]
)
def test_the_policys_own_guard_comes_before_a_stretch(values, expected):
    policy = policy_of("o0 = i0 * i1", replace(plain_interface(2, 1), task="hopper"))
    dial = replace(plain_interface(2, 1), actions=(Signal("o0", "", 0, 6),))
    assert actions_on(policy, dial, values) == [expected]
