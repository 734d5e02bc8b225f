"""The named functions, the envelope, and a robot's own signals."""

import math
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from support.command_line import cli
from support.controllers import few_vectors  # noqa: F401
from support.strategies import policy_of

import gpcompile
from gpcompile.compiler.codegen.ports import read_mapping
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.storage import write_policy

pytestmark = pytest.mark.usefixtures("few_vectors")

INTERFACE = Interface(
    observations=(
        Signal("height", "m"),
        Signal("tilt", "rad"),
        Signal("spin", "rad/s"),
        Signal("spare"),
    ),
    actions=(Signal("knee", "", -1.0, 1.0, gear="200 N m"), Signal("hip", "rad", -2.0, 2.0)),
)
POLICY = policy_of("knee = 2 * (height - 1) + tilt\nhip = 0.5 * spin - tilt", INTERFACE)
MAPPING = """
[observations]
height = { name = "z", unit = "mm" }
tilt = { name = "imu/pitch", unit = "deg", sign = -1, zero = 90 }
spin = { name = "wheel", unit = "rpm" }

[actions]
knee = { name = "knee_torque", unit = "N m" }
hip = { name = "servo", unit = "turn / 4096", zero = 2048 }
"""
READINGS = {"z": 1100, "imu/pitch": 80, "wheel": 15}
COMMANDS = {
    "knee_torque": 200 * (0.2 + math.pi / 18),
    "servo": 2048 + 4096 * (1 / 8 - 1 / 36),
}


@pytest.fixture(autouse=True)
def files(here):
    write_policy(POLICY, Path("policy.json"))
    Path("map.toml").write_text(MAPPING)


def exported(mapping=None, target="numpy"):
    gpcompile.export(POLICY, "c.py", target=target, mapping=mapping)
    return runpy.run_path("c.py")


def test_a_call_by_names_takes_no_wrong_or_missing_one():
    act = exported()["act_named"]
    assert act(tilt=0.25, height=1, spin=1) == ({"knee": 0.25, "hip": 0.25}, True)
    with pytest.raises(TypeError, match=r"unknown readings \['hieght'\], missing \['height'\]"):
        act(tilt=0, hieght=1, spin=0)


@pytest.mark.parametrize("target", ["numpy", "jax"])
def test_python_converts_names_units_signs_and_zeros(target):
    actions, ok = exported("map.toml", target)["act_named"](**READINGS)
    assert ok and {key: float(x) for key, x in actions.items()} == pytest.approx(COMMANDS, 1e-5)
    assert gpcompile.verify(POLICY, "c.py", mapping="map.toml").passed


def test_c_converts_them_too():
    gpcompile.export(POLICY, "leg.c", mapping="map.toml")
    Path("main.c").write_text(
        '#include <stdio.h>\n#include "leg.h"\nint main(void) { leg_action out;'
        "const leg_observation in = {.wheel = 15, .z = 1100, .imu_pitch = 80};"
        'leg_act_named(&in, &out); printf("%f %f", out.knee_torque, out.servo); }'
    )
    subprocess.run(["cc", "-Wall", "-Werror", "main.c", "leg.c", "-lm"], check=True)
    printed = subprocess.check_output(["./a.out"]).split()
    assert list(map(float, printed)) == pytest.approx(list(COMMANDS.values()), 1e-5)
    assert "float knee_torque; /* N m, -200 to 200 */" in Path("leg.h").read_text()
    assert cli("verify policy.json leg.c --mapping map.toml").exit_code == 0


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("leg.c", "0.001f * reading->z", "0.01f * reading->z"),
        ("leg.c", "- 90.0f", "+ 90.0f"),
        ("leg.c", "200.0f * action[0]", "200.0f * action[1]"),
        ("leg.py", "0.001 * values[0]", "0.001 * values[2]"),
        ("leg.py", "+ 2048.0", "+ 2047.0"),
    ],
)
def test_verify_finds_a_slip_in_the_mapping(name, old, new):
    gpcompile.export(POLICY, name, mapping="map.toml", target="numpy" if "py" in name else "c")
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))
    assert "named functions" in gpcompile.verify(POLICY, name, mapping="map.toml").summary


def test_a_mapping_is_never_dropped_or_swapped_in_silence():
    exported("map.toml")
    assert "--mapping" in cli("verify policy.json c.py").stdout
    assert "--mapping" in cli("export policy.json -o c.py").stderr
    Path("map.toml").write_text(MAPPING.replace('"mm"', '"cm"'))
    assert "not exported with this" in cli("verify policy.json c.py --mapping map.toml").stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('spin = { name = "wheel", unit = "rpm" }', "", "lacks spin"),
        ("hip = ", "# ", "lacks hip"),
        ('"wheel"', '"Z"', "Z is used twice, for height and spin"),
        ("spin = ", "Height = ", "height is mapped twice"),
        ('"mm"', '"deg"', "line 3: height: m and deg are unlike"),
        ('"rpm"', '"Hz"', "rad/s and Hz are unlike"),
        ('"deg"', '"%"', "rad and % are unlike"),
        ('"N m"', '"N"', "200 N m and N are unlike"),
        ('"mm"', '"furlongz"', "no unit that is known"),
        ('"mm"', '"9^9^9^9"', "no unit that is known"),
        ("height = ", "z = ", "unknown observation 'z'"),
        ("sign = -1", "sign = 2", "sign is 1 or -1"),
        ("zero = 90", "zero = nan", "zero finite"),
        ('"mm"', '"mm", wraps = true', "wraps is for an observation"),
        ("zero = 90", "wraps = true", "which turn tilt is in"),
        ("zero = 90", "wraps = true, scale = 3", "a turn is ambiguous"),
        ('"rpm"', '"Hz", scale = 2', "rad/s and Hz are unlike"),
        ('"N m"', '"A"', "give scale too"),
        ('"mm"', '"-1 mm"', "Give sign = -1"),
        ('"mm"', '"((((9^9)^9)^9)^9)^9 m"', "no unit that is known"),
        ("zero = 90", "offset = 90", "unknown key 'offset'"),
        ("[actions]", 'spare = { unit = "V" }\n[actions]', "Give scale"),
        ("[actions]", "[motors]", "unknown table 'motors'"),
    ],
)
def test_a_bad_mapping_is_refused_by_name(old, new, message):
    Path("map.toml").write_text(MAPPING.replace(old, new))
    result = cli("export policy.json -o leg.c --mapping map.toml")
    assert result.exit_code == 2 and message in result.stderr and not Path("leg.c").exists()


def test_a_mapping_as_people_type_it_means_the_same():
    text = MAPPING.replace("[observations]", "[Observations]").replace("height", "HEIGHT")
    text = text.replace("name", "Name").replace("= -1", '= "-1"').replace("\n", "\r\n\r\n")
    Path("typed.toml").write_text("\ufeff# The leg\n" + text, newline="")
    exported("map.toml")
    assert gpcompile.export(POLICY, "c.py", mapping="typed.toml", check=True).passed


@pytest.mark.parametrize(
    "text", ['*/ #error "x" /*', '"""\nraise SystemExit #', "\\", "{0} %s ??/"]
)
def test_names_and_units_stay_text(text):
    odd = replace(INTERFACE.observations[3], name=text, unit=text, meaning=text)
    policy = replace(
        POLICY, interface=replace(INTERFACE, observations=(*INTERFACE.observations[:3], odd))
    )
    quoted = "".join(f"\\u{ord(x):04x}" for x in text)
    Path("map.toml").write_text(MAPPING.replace("imu/pitch", quoted))
    for name, target in (("leg.c", "c"), ("leg.py", "numpy")):
        for mapping in (None, "map.toml"):
            gpcompile.export(policy, name, target=target, mapping=mapping)
            assert gpcompile.verify(policy, name, mapping=mapping).passed


def test_without_recorded_episodes_nothing_is_in_the_envelope():
    assert not exported()["in_envelope"](np.zeros((3, 4))).any()


@pytest.mark.parametrize(
    ("unit", "gear", "entry", "robots"),
    [
        ("K", "", 'unit = "degC"', 300 - 273.15),
        ("K", "", 'unit = "°C/16"', 16 * (300 - 273.15)),
        ("K", "", 'unit = "delta_degC"', 300),
        ("degC", "", 'unit = "degF"', 572),
        ("degC", "", 'unit = "K", scale = 10, zero = 1', 5732.5),
        ("K/s", "", 'unit = "degF/s"', 540),
        ("rad", "", 'unit = "rev"', 300 / math.tau),
        ("rad", "", 'unit = "turn/2^12"', 300 * 4096 / math.tau),
        ("rad/s", "", 'unit = "dps"', math.degrees(300)),
        ("rad/s", "", 'unit = "turn/4096/100ms"', 30 * 4096 / math.tau),
        ("m/s^2", "", 'unit = "g"', 300 / 9.80665),
        ("N m", "", 'unit = "Ncm"', 30_000),
        ("N m", "", 'unit = "oz-in"', 300 * 141.61193),
        ("N m", "", 'unit = "kg cm"', 30_000 / 9.80665),
        ("", "-2 N m", 'unit = "mNm"', -600_000),
        ("N m", "", 'unit = "A", scale = 20', 6000),
        ("", "2 N m", 'unit = "mA", scale = 20', 6000),
        ("A", "", 'unit = "mA", scale = 2', 600_000),
    ],
)
def test_what_the_robot_has_where_the_policy_has_300(unit, gear, entry, robots):
    interface = Interface(
        observations=(Signal("x", unit, gear=gear),), actions=(Signal("u", unit, gear=gear),)
    )
    Path("map.toml").write_text(f"[observations]\nx = {{{entry}}}\n[actions]\nu = {{{entry}}}")
    (reading,), (command,) = read_mapping(Path("map.toml"), interface, [0])[:2]
    assert command.gain * 300 + command.zero == pytest.approx(robots, rel=1e-6)
    assert reading.gain * (robots - reading.zero) == pytest.approx(300, rel=1e-6)


def angle_policy(law, **angle):
    signals = (Signal("angle", "rad", **angle),), (Signal("u", "", -1e4, 1e4),)
    return policy_of(law, Interface(period=0.01, observations=signals[0], actions=signals[1]))


def play_degrees(policy, entry, readings):
    Path("map.toml").write_text(
        f'[observations]\nangle = {{ unit = "deg"{entry} }}\n[actions]\nu = "u"'
    )
    gpcompile.export(policy, "c.py", target="numpy", mapping="map.toml")
    controller, actions = runpy.run_path("c.py"), []
    state = controller["initial_state"]()
    for reading in readings:
        action, state, _ = controller["step_named"](state, angle=reading)
        actions.append(action["u"])
    return actions


@pytest.mark.parametrize(
    ("law", "known", "entry", "readings", "degrees"),
    [
        ("rate(angle)", {}, "", [1, 359, 357, 2], [0, -200, -200, 500]),
        (
            "rate(angle)",
            {},
            ", sign = -1, zero = 90",
            [179, -179, math.nan, -175],
            [0, -200, 0, -200],
        ),
        ("rate(angle)", {}, ", wraps = false", [1, 359], [0, 35_800]),
        ("rate(angle)", {}, "", [1000, 1300, 1e30, 1900], [0, 30_000, 0, 30_000]),
        ("angle + 0 * rate(angle)", {}, "", [100, 250, 40, 200], [100, 250, 400, 560]),
        ("rate(0.5 - angle)", {"low": -1, "high": 1}, ", wraps = true", [359, 1], [0, -200]),
        ("prev(angle)", {"low": 2, "high": 4}, ", wraps = true", [-170, 170, 0], [0, 190, 170]),
        ("prev(angle)", {"low": -3.1, "high": 3.1, "wraps": True}, "", [350, 0], [0, -10]),
    ],
)
def test_an_angle_that_the_sensor_wraps(law, known, entry, readings, degrees):
    actions = play_degrees(angle_policy(f"u = {law}", **known), entry, readings)
    np.testing.assert_allclose(np.degrees(actions), degrees, atol=0.05)


def test_verify_holds_c_to_the_same_turns():
    policy = angle_policy("u = sin(angle + 1) + rate(angle)")
    play_degrees(policy, ", wraps = true", [])
    gpcompile.export(policy, "leg.c", mapping="map.toml")
    assert gpcompile.verify(policy, "leg.c", mapping="map.toml").passed
    Path("leg.c").write_text(Path("leg.c").read_text().replace("angle - shift", "angle"))
    assert "named functions" in gpcompile.verify(policy, "leg.c", mapping="map.toml").summary
