"""Filters against their closed forms, in the exported files as users call them."""

import ctypes
import runpy
import subprocess

import jax
import numpy as np
import pytest
from msgspec.structs import replace
from support.controllers import few_vectors  # noqa: F401
from support.memory import timed

import gpcompile
from gpcompile.runtime.interpreter import interpret_calls

pytestmark = pytest.mark.usefixtures("few_vectors")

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
    compiled, state = ctypes.CDLL(library), np.full(64, np.nan, np.float32)
    compiled.law_reset.argtypes, compiled.law_step.argtypes = [FLOATS], [FLOATS] * 3
    compiled.law_step.restype, results = ctypes.c_bool, np.zeros((len(calls), actions), np.float32)
    compiled.law_reset(state)
    return results, [compiled.law_step(state, *x) for x in zip(calls, results, strict=True)]


def in_python(path, calls):
    controller, results = runpy.run_path(str(path)), []
    state, step = controller["initial_state"](), controller["step_checked"]
    step = jax.jit(step) if "jnp" in controller else step
    for observation in calls:
        action, state, ok = step(observation, state)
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
    good = ~np.isin(COUNT, [0, 40, 41, 42, 100, 200])
    reading = np.where(
        good, 1 + 0.5 * TIME, np.select([COUNT == 100, COUNT == 200], [np.inf, 1e30], np.nan)
    )
    policy = timed(
        "o0 = rate(i0)\no1 = integral(1, 5)\no2 = lowpass(i0 > 1e3, 1)", 1, 3, bound=10.0
    )
    expected = [0.5 * good * (COUNT > 1), PERIOD * np.cumsum(good) * good, 0 * TIME]
    expect_along(policy, [reading], expected, ok=good)


def test_small_steps_add_up_beside_a_large_value(expect_along):
    """Each step is under half of the gap between neighbouring float32 values."""
    text = "o0 = 1e3 * (lowpass(i0, 1000) - 100)\no1 = 1e3 * (integral(i1, 1000) - 300)"
    columns = [np.where(COUNT > 0, 100.25, 100), np.where(COUNT > 0, 0.001, 30_000)]
    expected = [250 * (1 - (1000 / 1000.01) ** COUNT), 0.01 * COUNT]
    expect_along(timed(text, bound=10.0), columns, expected, atol=0.02)


def test_nested_filters_start_without_a_kick(expect_along):
    forms = {
        "rate(rate(i1))": 6.0 * (COUNT > 1),
        "rate(i0 + 0.5 * rate(i0))": 2.0 * (COUNT > 1),
        "rate(lowpass(rate(i0), 0.03))": 0 * TIME,
        "rate(prev(prev(i0)))": 2.0 * (COUNT > 2),
        "rate(integral(rate(i0), 100))": 2.0 * (COUNT > 0),
        "lowpass(rate(i0), 0.01)": 2 - 2 * 0.5**COUNT,  # which no rate reads, so it rises from 0
        "rate(echo)": 0.01 * 0.5**COUNT / PERIOD * (COUNT > 0),  # feedback is a state, from 0
    }
    lines = ["echo = 0.5 * prev(echo) + 0.01", "unused = rate(lowpass(rate(i0), 0.01))"]
    lines += [f"o{k} = {form}" for k, form in enumerate(forms)]
    policy = timed("\n".join(lines), 2, len(forms), bound=1e4)
    columns = [(5 + 2 * TIME)[:20], (TIME + 3 * TIME**2)[:20]]
    expect_along(policy, columns, [x[:20] for x in forms.values()], atol=0.01)


def test_slew_follows_at_no_more_than_its_rate(expect_along):
    jumps = np.select([COUNT < 10, COUNT < 150], [1, 2], 1.5)
    ramp = np.clip(1 + 2 * (TIME - 0.09), 1, np.clip(2 - 2 * (TIME - 1.49), 1.5, 2))
    heading = np.where(COUNT > 0, -170, 170)
    forms = {
        "slew(i0, 2)": ramp,
        "slew(prev(1) * 3, 2)": np.minimum(2 * TIME, 3),
        "slew(i1, 10) / 100": np.degrees(
            wrapped(np.radians(np.minimum(170.05 + 10 * TIME, 190.05)))
        )
        / 100,
        "slew(i1 / 100, 1)": 1.7005 - TIME,  # no angle any more, so its output never jumps
    }
    policy = timed("\n".join(f"o{k} = {x}" for k, x in enumerate(forms)), 2, 4, bound=10.0)
    policy = with_signal(policy, 1, wraps=True, unit="deg")
    expect_along(policy, [jumps, heading + 0.05], list(forms.values()))


@pytest.mark.parametrize(
    "text", ["slew(x) = 2 * x\no0 = slew(i0)", "Slew(x, k) = k * x\nslew = Slew(i0, 2)\no0 = slew"]
)
def test_a_definition_or_a_value_may_be_called_slew(text):
    assert interpret_calls(timed(text, 1, 1), [[0.1], [0.25]])[0].ravel()[1] == 0.5


def with_signal(policy, place, **changes):
    signals = list(policy.interface.observations)
    signals[place] = replace(signals[place], **changes)
    return replace(policy, interface=replace(policy.interface, observations=tuple(signals)))


@pytest.mark.parametrize("law", ["i0", "i0 + integral(0 * i0, 1)"], ids=["plain", "memory"])
def test_a_hold_bridges_so_many_bad_readings(expect_along, law):
    policy = with_signal(timed(f"o0 = {law}", 2, 1, bound=10.0), 0, hold=2)
    readings = [np.nan, 1, np.nan, 1e30, np.inf, np.nan, 2, np.nan, 3]
    actions = np.array([0, 1, 1, 1, 0, 0, 2, 2, 3])
    expect_along(policy, [readings, np.full(9, np.nan)], [actions], ok=actions > 0)


def test_a_controller_that_is_read_back_keeps_its_hold(exported, tmp_path):
    path = exported(with_signal(timed("o0 = i0 + i1", 2, 1), 1, hold=12), "c")
    policy = gpcompile.import_policy(path, tmp_path / "again.json")
    assert [signal.hold for signal in policy.interface.observations] == [0, 12]
    path.write_text(path.read_text().replace("12.0f", "13.0f"))
    assert not gpcompile.verify(policy, path).passed


def test_the_header_does_not_call_a_clock_constant():
    text = gpcompile.show(timed("o0 = phase(1.3)\no1 = 0.5")).text
    assert "o0: none, it follows from the memory alone" in text
    assert "o1: none, it is constant" in text


def test_a_cell_that_overflows_starts_anew(expect_along):
    policy = timed("x = 1e10 * prev(x) + i0\no0 = x > 1e15", 1, 1)
    expect_along(
        policy, [np.ones(10)], [[0, 0, 1, 1, 0] * 2], ok=[True] * 4 + [False] + [True] * 4 + [False]
    )


_AN_HOUR = """
#include <math.h>
#include <stdio.h>
#include "law.h"

int main(void)
{
    law_state state;
    float action[6], observation[3] = {0, 100, 300000};
    long faults = 0;
    law_reset(&state);
    for (long k = 0; k <= 3600 * 1000L; k++) {
        observation[0] = (float)(k % 1000) * 0.001f;
        faults += !law_step(&state, observation, action);
        faults += fabsf(action[0]) > 3.1415930f || fabsf(action[1]) > 3.1415930f;
        faults += fabsf(action[2]) > 2 || action[3] < 0 || action[3] > 1;
        observation[1] = 100.2f;
        observation[2] = 0.01f;
    }
    printf("%ld %f %f %f %f", faults, action[0], action[1], action[4], action[5]);
}
"""


@pytest.mark.parametrize("flags", ["-O2", "-O3 -ffast-math -fno-finite-math-only"])
def test_an_hour_at_a_kilohertz(exported, flags):
    forms = ["phase(1.3)", "phase(0.00001)", "integral(i0, 2)", "lowpass(i0, 0.1)"]
    forms += ["lowpass(i1, 60)", "integral(i2, 1000)"]
    text = "\n".join(f"o{k} = {form}" for k, form in enumerate(forms))
    path = exported(timed(text, 3, 6, bound=1000.0, period=0.001), "c")
    path.with_name("hour.c").write_text(_AN_HOUR)
    subprocess.run(["cc", *flags.split(), "hour.c", "law.c", "-lm"], cwd=path.parent, check=True)
    faults, fast, *ends = map(float, subprocess.check_output([path.with_name("a.out")]).split())
    assert not faults
    assert abs(fast) < 0.01  # after 4,680 whole turns
    np.testing.assert_allclose(ends, [2 * np.pi * 0.036, 100.2, 336], atol=1e-4)
