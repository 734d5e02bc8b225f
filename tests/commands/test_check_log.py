"""`check --log`, on the logs of a simulated firmware with faults planted in it."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from support.command_line import cli
from support.rail import REQUIREMENTS, rail
from support.strategies import policy_of

import gpcompile
from gpcompile.compiler.policy.envelope import visited_in
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.policy import Fit
from gpcompile.runtime.engines import processes

pytestmark = pytest.mark.usefixtures("here")
INTERFACE = Interface(
    period=0.01,
    observations=(Signal("goal", "rad"), Signal("angle", "rad"), Signal("load", "N")),
    actions=(Signal("torque", "N m", -2, 2),),
)
LAW = """speed = 3 * tanh(goal - angle + 0.8 * integral(goal - angle, 1))
torque = speed - 0.3 * lowpass(rate(angle), 0.04) + 0.2 * load + 0.1 * sin(phase(0.7))"""
TIME = 0.01 * np.arange(900)
READINGS = np.column_stack(
    [0.4 * np.sign(np.sin(2.1 * TIME)) + 0.1, 0.5 * np.sin(2 * TIME - 0.4), np.cos(3.3 * TIME)]
)


def firmware(readings):
    """Compute LAW, with no part of the product."""
    integral, smooth, last, torques = 0, 0, readings[0, 1], []
    for call, (goal, angle, load) in enumerate(readings):
        integral = np.clip(integral + 0.01 * (goal - angle), -1, 1)
        smooth += 0.2 * ((angle - last) / 0.01 - smooth)
        speed, last = 3 * math.tanh(goal - angle + 0.8 * integral), angle
        torques.append(speed - 0.3 * smooth + 0.2 * load + 0.1 * math.sin(0.007 * math.tau * call))
    return np.clip(torques, -2, 2)


def checked(time=TIME, readings=READINGS, torques=None, fmt="%.8g", header=None, **options):
    rows = np.column_stack([time, readings, firmware(readings) if torques is None else torques])
    np.savetxt("log.csv", rows, fmt, ",", header=header or "time,goal,angle,load,torque")
    tested = dict(log="", rows=1, held_out=1, dropped=0, gaps=0, errors=(0,), deviations=(1,))
    fit = Fit(**tested, visited=visited_in(READINGS, [0, 1, 2]))
    return gpcompile.check(replace(policy_of(LAW, INTERFACE), fit=fit), log="log.csv", **options)


@pytest.mark.parametrize(("first", "fmt"), [(0, "%.8g"), (0, "%.2f"), (437, "%.8g"), (437, "%.3f")])
def test_a_faithful_log_passes_when_it_is_rounded_or_begins_within_a_run(first, fmt):
    found = checked(TIME[first:], READINGS[first:], firmware(READINGS)[first:], fmt)
    assert found.passed and found.compared == 900 - first and found.estimated == bool(first)
    assert found.envelope.outside == 0 and found.period == 0.01


@pytest.mark.parametrize(("first", "fmt"), [(0, "%.8g"), (437, "%.3f")])
@pytest.mark.parametrize(
    ("torques", "kind", "signals"),
    [
        (firmware(READINGS * [1, 1, -1]), "sign", ("load",)),
        (-firmware(READINGS), "sign", ("torque",)),
        (firmware(READINGS[:, [1, 0, 2]]), "swap", ("goal", "angle")),
        (firmware(READINGS * [1, math.degrees(1), 1]), "unit", ("angle",)),
        pytest.param(firmware(READINGS * [1, 1, 1.5]), "scale", ("load",), marks=pytest.mark.slow),
        pytest.param(
            firmware(READINGS + np.array([0, 0, 0.6])), "zero", ("load",), marks=pytest.mark.slow
        ),
        (np.roll(firmware(READINGS), 1), "delay", ()),
    ],
)
def test_a_fault_of_the_firmware_is_named(torques, kind, signals, first, fmt):
    found = checked(TIME[first:], READINGS[first:], torques[first:], fmt)
    assert not found.passed and [(x.kind, x.signals) for x in found.faults] == [(kind, signals)]
    assert kind != "unit" or "degrees for radians" in found.findings[0]


@pytest.mark.slow
def test_two_faults_are_named_and_another_law_gets_no_excuse():
    found = checked(torques=-firmware(READINGS[:, [0, 2, 1]]))
    assert {x.signals for x in found.faults} == {("torque",), ("angle", "load")}
    found = checked(torques=firmware(READINGS) + 0.05 * np.sin(7 * TIME))
    assert not found.passed and not found.faults and "Is this the policy" in found.findings[0]


def test_a_loop_at_half_the_rate_is_named_whichever_rate_the_logger_has():
    slow = checked(TIME[::2], READINGS[::2])
    held = checked(torques=firmware(READINGS[::2]).repeat(2))
    for found in (slow, held):
        assert found.actions_match and found.period == 0.02 and len(found.findings) == 1
        assert "half the policy's rate" in found.findings[0]
    assert checked(TIME / 2, torques=firmware(READINGS[::2]).repeat(2)).passed


def test_degrees_that_the_firmware_logs_as_it_read_them_are_outside_the_envelope():
    found = checked(readings=READINGS * [1, math.degrees(1), 1])
    outside = int(np.sum(np.abs(READINGS[:, 1]) * math.degrees(1) > 0.701))
    assert found.actions_match and found.envelope.by_signal == {"angle": outside}
    assert not found.passed and "angle looks like degrees for radians" in found.findings[0]


def test_a_mapping_gives_the_logs_names_units_and_signs():
    Path("map.toml").write_text(
        '[observations]\ngoal = "sp"\nload = "cell"\n'
        'angle = { name = "enc", unit = "deg", sign = -1, zero = 90 }\n'
        '[actions]\ntorque = { name = "amps", unit = "A", scale = 4 }'
    )
    logged = READINGS * [1, -math.degrees(1), 1] + [0, 90, 0]
    given = TIME, logged, 4 * firmware(READINGS), "%.3f", "time,sp,enc,cell,amps"
    assert checked(*given, mapping="map.toml").passed
    with pytest.raises(gpcompile.InputError, match=r"unknown column 'torque'.*--mapping"):
        checked(*given)


def test_a_log_without_motion_or_digits_is_refused():
    with pytest.raises(gpcompile.InputError, match=r"no reading ever changes \(goal, angle, load"):
        checked(readings=0 * READINGS)
    with pytest.raises(gpcompile.InputError, match="Log more digits"):
        checked(100 * TIME, fmt="%.0f", header="tick,goal,angle,load,torque")


def test_requirements_are_judged_on_episodes_and_only_the_timeless_ones_within_one(monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 1)
    policy = rail(requirements=REQUIREMENTS + 'slow = "abs(slide.qvel) < 0.5"')
    gpcompile.evaluate(policy, episodes=2, engine="mujoco", trajectories="a.csv")
    result = cli("check law.json --log a.csv --json")
    found, rows = json.loads(result.stdout), np.loadtxt("a.csv", delimiter=",", skiprows=1)
    assert result.exit_code == 1 and found["actions_match"] and "every 0.02 s" in result.stderr
    judged = {x["name"]: (x["judged"], x["missed"]) for x in found["requirements"]}
    assert judged == {"overshoot": (2, 0), "settles": (2, 0), "slow": (2, 2)}
    assert found["requirements"][2]["worst"] == pytest.approx(rows[:, 3].max(), rel=1e-3)
    np.savetxt("late.csv", rows[25:50], delimiter=",", header="time,episode,x,v,goal,force")
    late = gpcompile.check(policy, log="late.csv")
    assert late.passed and late.not_judged == ("overshoot", "settles")
