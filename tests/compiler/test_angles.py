"""In a law, rate and lowpass take the short way round on every angle in their argument."""

import numpy as np
import pytest
from msgspec import structs
from support.strategies import plain_interface, policy_of

from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.interpreter import interpret_calls

PERIOD = 0.01
COUNT = np.arange(200)
TURNING = 7 * PERIOD * COUNT  # rad; it passes pi twice
LAG = 0.05 * 7 * (1 - (0.05 / 0.06) ** COUNT)  # of lowpass(.., 0.05) behind it


def wrapped(angle):
    return np.angle(np.exp(1j * angle))


def outputs_of(text):
    signals = (
        Signal("heading", "rad", wraps=True),
        Signal("compass", "deg", wraps=True),
        Signal("x"),
    )
    interface = structs.replace(plain_interface(3, 1, 1e4), observations=signals, period=PERIOD)
    calls = np.column_stack([wrapped(TURNING), np.degrees(TURNING) % 360, TURNING])
    return interpret_calls(policy_of(text, interface), np.float32(calls))[0][:, 0]


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("o0 = rate(0.5 - heading)", -7),
        ("miss = heading - 0.5\no0 = rate(-miss / 2)", -3.5),
        ("miss(goal, y) = goal - y\no0 = rate(miss(0.5, heading))", -7),
        ("lead(y) = rate(2 * y)\no0 = lead(heading)", 14),
        ("o0 = rate(heading * 180 / pi)", np.degrees(7)),
        ("o0 = rate(compass)", np.degrees(7)),
        ("o0 = rate(compass * pi / 180 + 3 * heading + 100 * x)", 728),
        ("o0 = rate(wrap(1 - x))", -7),
        ("o0 = rate(atan2(sin(x), cos(x)))", 7),
        ("o0 = rate(phase(2))", 4 * np.pi),
    ],
)
def test_a_rate_has_no_spike(text, rate):
    np.testing.assert_allclose(outputs_of(text), rate * (COUNT > 0), rtol=1e-3)


def test_a_lowpass_follows_the_angle_and_wraps_nothing_else():
    lagging = outputs_of("o0 = lowpass(0.5 - heading + 10 * x, 0.05)")
    expected = 0.5 - wrapped(TURNING - LAG) + 10 * (TURNING - LAG)
    np.testing.assert_allclose(lagging, expected, atol=1e-3)
    in_degrees = outputs_of("o0 = lowpass(compass, 0.05)")
    np.testing.assert_allclose(wrapped(np.radians(in_degrees) - TURNING), -LAG, atol=1e-4)
