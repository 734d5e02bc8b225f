"""Filters against their closed forms, in the exported files as users call them."""

import ctypes
import runpy
import subprocess

import numpy as np
import pytest
from support.memory import timed

from gpcompile.runtime.interpreter import interpret_calls

PERIOD = 0.01
COUNT = np.arange(300)
TIME = PERIOD * COUNT
FLOATS = np.ctypeslib.ndpointer(np.float32)


def wrapped(angle):
    return np.angle(np.exp(1j * angle))


def in_c(path, calls, actions):
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", path, "-o", library := f"{path}.so"], check=True
    )
    own, state = ctypes.CDLL(library), np.full(64, np.nan, np.float32)
    own.law_reset.argtypes, own.law_step.argtypes = [FLOATS], [FLOATS] * 3
    own.law_step.restype, results = ctypes.c_bool, np.zeros((len(calls), actions), np.float32)
    own.law_reset(state)
    return results, [own.law_step(state, *x) for x in zip(calls, results, strict=True)]


def in_python(path, calls):
    own, results = runpy.run_path(str(path)), []
    state = own["initial_state"]()
    for observation in calls:
        action, state, ok = own["step_checked"](observation, state)
        assert np.isfinite(state).all()
        results.append((action, ok))
    return tuple(zip(*results, strict=True))


@pytest.fixture
def expect_along(exported):
    def expect(policy, columns, expected, ok=True, atol=1e-4):
        calls = np.float32(np.column_stack(columns))
        for name, (actions, oks) in {
            "interpreter": interpret_calls(policy, calls),
            "numpy": in_python(exported(policy, "numpy"), calls),
            "jax": in_python(exported(policy, "jax"), calls),
            "c": in_c(exported(policy, "c"), calls, len(expected)),
        }.items():
            np.testing.assert_allclose(actions, np.column_stack(expected), atol=atol, err_msg=name)
            np.testing.assert_array_equal(oks, ok, err_msg=name)

    return expect


def test_closed_forms(expect_along):
    keep = 0.2 / (0.2 + PERIOD)
    forms = {
        "rate(i0)": np.where(COUNT > 0, 2 * TIME - PERIOD, 0),
        "prev(i0)": np.where(COUNT > 0, 1 + (TIME - PERIOD) ** 2, 0),
        "lowpass(i1, 0.2)": 1 + 2 * keep**COUNT,
        "integral(i0 > 0, 2)": np.minimum(TIME + PERIOD, 2),
        "integral(where(i0 < 5, 1, -1), 0.5)": np.clip(
            0.5 - PERIOD * (COUNT - 199), -0.5, np.minimum(TIME + PERIOD, 0.5)
        ),
        "phase(1.37)": wrapped(2 * np.pi * 1.37 * TIME),
        "0.5 * prev(o6) + 1": 2 - 0.5**COUNT,
        "prev(o7) + 3 - 6 * (i0 >= 5)": np.where(
            COUNT < 200, np.minimum(3 * COUNT + 3, 10), np.maximum(10 - 3 * (COUNT - 199), -10)
        ),
    }
    text = "\n".join(f"o{k} = {form}" for k, form in enumerate(forms))
    columns = [1 + TIME**2, np.where(COUNT > 0, 1, 3)]
    expect_along(timed(text, 2, len(forms), bound=10.0), columns, list(forms.values()))


def test_an_angle_that_wraps_is_followed_the_short_way_round(expect_along):
    lag = 0.05 * 7 * (1 - (0.05 / 0.06) ** COUNT)
    policy = timed("o0 = rate(i0)\no1 = lowpass(i0, 0.05)", 1, bound=10.0, wraps=["i0"])
    expect_along(policy, [wrapped(7 * TIME)], [7.0 * (COUNT > 0), wrapped(7 * TIME - lag)])


def test_bad_readings_give_the_rest_actions_and_leave_no_trace(expect_along):
    good = ~np.isin(COUNT, [0, 40, 41, 42, 100])
    reading = np.where(good, 1 + 0.5 * TIME, np.where(COUNT == 100, np.inf, np.nan))
    policy = timed("o0 = rate(i0)\no1 = integral(1, 5)", 1, bound=10.0)
    expected = [0.5 * good * (COUNT > 1), PERIOD * np.cumsum(good) * good]
    expect_along(policy, [reading], expected, ok=good)


def test_a_cell_that_overflows_starts_anew(expect_along):
    policy = timed("x = 1e10 * prev(x) + i0\no0 = x > 1e15", 1, 1)
    expect_along(
        policy, [np.ones(10)], [[0, 0, 1, 1, 0] * 2], ok=[True] * 4 + [False] + [True] * 4 + [False]
    )


_A_DAY = """
#include <math.h>
#include <stdio.h>
#include "law.h"

int main(void)
{
    law_state state;
    float action[4], last[2] = {0, 0};
    long turns[2] = {0, 0}, faults = 0;
    law_reset(&state);
    for (long k = 0; k < 24 * 3600 * 1000L; k++) {
        const float observation[1] = {(float)(k % 1000) * 0.001f};
        faults += !law_step(&state, observation, action);
        for (int j = 0; j < 2; j++) {
            turns[j] += action[j] < last[j];
            faults += fabsf(last[j] = action[j]) > 3.1415930f;
        }
        faults += fabsf(action[2]) > 2 || action[3] < 0 || action[3] > 1;
    }
    printf("%ld %ld %ld", turns[0], turns[1], faults);
}
"""


def test_a_day_at_a_kilohertz(exported):
    text = "o0 = phase(1.7)\no1 = phase(0.05)\no2 = integral(i0, 2)\no3 = lowpass(i0, 0.1)"
    path = exported(timed(text, 1, 4, bound=100.0, period=0.001), "c")
    path.with_name("day.c").write_text(_A_DAY)
    subprocess.run(["cc", "-O2", "-flto", "day.c", "law.c", "-lm"], cwd=path.parent, check=True)
    *turns, faults = map(int, subprocess.check_output([path.with_name("a.out")]).split())
    np.testing.assert_allclose(turns, np.array([1.7, 0.05]) * 24 * 3600, rtol=1e-3)
    assert not faults
