"""Memory and definitions in equation files."""

from pathlib import Path

import pytest
from msgspec.structs import replace
from support.command_line import cli
from support.memory import EVERYTHING, timed

import gpcompile
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime.interpreter import interpret_calls

pytestmark = pytest.mark.usefixtures("here")
_PAIR = "pair(a):\n    b = 2 * a\n    return b, b + 1\n"
_DOUBLINGS = "\n".join(f"f{k + 1}(x) = f{k}(f{k}(f{k}(f{k}(x))))" for k in range(12))


def imported(text, period=0.01):
    Path("law.txt").write_text(text)
    return gpcompile.import_policy("law.txt", observations=["x", "v"], actions=["u"], period=period)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a = x\ny = 0.9 * y + x\nu = y", 2, "prev"),
        ("a = b + x\nb = a\nu = b", 1, "prev"),
        ("f(a) = f(a) + 1\nu = f(x)", 1, "f uses itself"),
        ("f(a) = g(a)\ng(a) = f(a)\nu = f(x)", 1, "g"),
        (f"f0(x) = sin(x) + x\n{_DOUBLINGS}\nu = f12(x)", r"\d+", "limit"),
        (f"f0(x) = x + v\n{_DOUBLINGS}\nu = f12(x)", r"\d+", "limit"),
        (f"f0(x) = rate(x)\n{_DOUBLINGS}\nu = f12(x)", r"\d+", "limit"),
        ("a = x\nu = lowpass(a, 0)", 2, "time constant of lowpass must be positive"),
        ("tau = -0.1\nu = lowpass(x, 2 * tau)", 2, "time constant of lowpass must be positive"),
        ("f(a, tau) = lowpass(a, tau)\nu = f(x, -1)", 1, "must be positive"),
        ("u = integral(x, -1)", 1, "limit of integral must be positive"),
        ("u = integral(x)", 1, "integral takes two"),
        ("f(a, b) = a * b\nu = f(x)", 2, "f takes two"),
        ("f(a, a) = a\nu = f(x, v)", 1, "name of its own"),
        ("sin(a) = a\nu = sin(x)", 1, "function sin already"),
        ("u = x + prev(speed)", 1, "speed"),
        (f"{_PAIR}u = pair(x)", 4, "pair gives 2 results"),
        (f"{_PAIR}u, w, z = pair(x)", 4, "gives 2 results, but the line has 3 names"),
        (f"{_PAIR}u, w = 2 * pair(x)", 4, "2 names need a definition"),
        (f"{_PAIR}u, u = pair(x)", 4, "u is defined twice"),
        (f"{_PAIR}u, w = pair(x, v)", 4, "pair takes one argument"),
        (f"{_PAIR}w, _ = pair(x)\nu = _", 5, "name '_'"),
        (f"{_PAIR}u = b", 4, "b exists only inside pair"),
        ("f(a):\n  b = a\nu = f(x)", 1, "f has no return"),
        ("f(a):\n  g(b) = b\n  return a\nu = f(x)", 2, "f must end with return"),
        ("f(a):\n  a = 2 * a\n  return a\nu = f(x)", 2, "f has a value a already"),
        ("f(a):\n  b = v\n  v = a\n  return b\nu = f(x)", 2, "v is used before it is defined"),
        ("f(a):\n  b, c = f(a)\n  return b, c\nu = x", 2, "f uses itself"),
        ("f(a):\n  return\nu = x", 2, "not finished"),
        ("u = x\nreturn u", 2, "starts with a heading"),
    ],
)
def test_bad_input_is_refused_with_its_line(text, line, cause):
    with pytest.raises(InputError, match=f"line {line}\\b.*{cause}"):
        imported(text)


def test_filters_need_the_period_and_prev_does_not():
    with pytest.raises(InputError, match=r"line 2\b.*rate needs the period"):
        imported("a = prev(x)\nu = rate(a)", None)
    assert gpcompile.show(imported("u = x - prev(x)", None)).equations == ["u = x - prev(x)"]


@pytest.mark.parametrize("name", ["law.c", "law.py"])
def test_names_reach_the_code(name):
    gpcompile.export(timed(EVERYTHING), name)
    code = Path(name).read_text().rpartition("step")[0]
    for word in ("deadband(i1, ", "lowpass(i0, ", "integral(", "rate(i0, ", "echo = "):
        assert word in code


@pytest.mark.parametrize(
    ("text", "function"),
    [("u = x", "act"), ("f(a) = 2 * a\nu = f(x)", "act"), ("u = prev(x)", "step")],
)
def test_only_a_controller_with_memory_has_step_in_place_of_act(text, function):
    gpcompile.export(imported(text), "law.py")
    assert {x for x in ("act", "step") if f"def {x}(" in Path("law.py").read_text()} == {function}


def test_diff_sees_memory_and_the_period():
    law = imported("u = lowpass(x, 0.1)")
    assert gpcompile.diff(law, law).difference.largest == 0
    for other in (
        imported("u = lowpass(x, 0.2)"),
        imported("u = lowpass(x, 0.1)", 0.02),
        imported("u = x"),
    ):
        assert gpcompile.diff(law, other).difference.largest > 0.01


@pytest.mark.parametrize("form", ["text", "latex", "svg"])
def test_every_view_keeps_the_words_of_memory(form, tmp_path):
    write_policy(timed(EVERYTHING), path := tmp_path / "policy.json")
    shown = cli(f"show --format {form}", path).stdout
    assert all(x in shown for x in ("prev", "rate", "lowpass", "integral", "phase", "deadband"))


def test_an_angle_in_degrees_still_wraps_when_its_controller_is_imported():
    policy = imported("u = rate(0.5 - x)")
    heading, speed = policy.interface.observations
    signals = replace(heading, unit="deg", wraps=True), speed
    gpcompile.export(
        replace(policy, interface=replace(policy.interface, observations=signals)), "law.c"
    )
    actions, _ = interpret_calls(gpcompile.import_policy("law.c"), [[[359, 0]], [[1, 0]]])
    assert actions[1].item() == pytest.approx(-2 / 0.01, rel=1e-3)
