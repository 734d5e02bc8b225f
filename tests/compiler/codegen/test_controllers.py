"""How controllers read."""

import ast
import difflib
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from msgspec import structs
from support.controllers import few_vectors  # noqa: F401
from support.strategies import equations, every_operator, plain_interface, policies, policy_of

import gpcompile
from gpcompile.compiler.codegen.expressions import Language, law_of_graph
from gpcompile.compiler.codegen.functions import write_code
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.targets import TARGETS, render
from gpcompile.compiler.ir.graph import NamedGraph, without_calls
from gpcompile.compiler.policy.genomes import Cgp, CgpNode
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime import tasks

pytestmark = pytest.mark.usefixtures("few_vectors")

ROOT = Path(__file__).parents[3]
HOPPER = """
thigh = tanh((i2 + 0.31) * 1.24 + i10 * -0.0712 + 0.4 * sin(2.1 * i3 + -0.5) + 3.3 * (i0 + -1.21))
leg = tanh(-0.8 * (i2 + 0.31) + sin(2.1 * i3 + -0.5))
foot = 0
"""


def source(policy, target):
    name = f"law{TARGETS[target].suffix}"
    return render(policy, target, name)[name]


def code(policy, target):
    return source(policy, target).partition("do not edit.")[2]


def test_a_typical_policy_reads_as_weighted_sums_with_named_gains():
    text = code(policy_of(HOPPER, tasks.resolve("hopper").interface), "jax")
    assert text.partition("def ")[2].startswith("control_law(torso_height, thigh_angle,")
    assert "\nK_THIGH_FOOT_VELOCITY = 0.0712  # per rad/s\n" in text
    assert (
        """
    thigh = jnp.tanh(
        K_THIGH_THIGH_ANGLE * (thigh_angle + THIGH_THIGH_ANGLE_OFFSET)
        - K_THIGH_FOOT_VELOCITY * foot_velocity
        + K_THIGH_LEG_ANGLE_SIN * leg_angle_sin
        + K_THIGH_TORSO_HEIGHT * (torso_height - THIGH_TORSO_HEIGHT_OFFSET)
    )
"""
        in text
    )


@pytest.mark.parametrize(
    ("law", "expected"),
    [
        ("u = 2 * x + 3 * rate(x)", {"K_U_X": "N per m", "K_U_X_RATE": "N per m/s"}),
        ("u = x + 3 * angle", {"K_U_ANGLE": "N per rad"}),
        ("e = 2 * angle - x\nu = 3 * e", {"K_E_ANGLE": "m per rad", "K_U_E": "N per m"}),
        ("e = 2 * angle - 4 * x\nu = 3 * e", {"K_E_ANGLE": "", "K_E_X": "", "K_U_E": ""}),
        ("e = angle - x\nu = 3 * e", {"K_U_E": ""}),
        ("u = 2 * unknown + 3", {"K_U_UNKNOWN": "", "U_OFFSET": "N"}),
        ("u = 2 * tanh(3 * x)", {"K_U_TANH_X": "N", "K_U_X": "per m"}),
        ("u = integral(2 * x, 5)", {"K_U_X": "N/s per m", "U_LIMIT": "N"}),
        (
            "u = where(x > 0.5, lowpass(x, 2), 0)",
            {"U_THRESHOLD": "m", "X_LOWPASS_TIME_CONSTANT": "s"},
        ),
        ("f(a) = 2 * a\nu = f(x) + f(-x)", {"K_F_A": "N per m"}),
        ("f(a) = 2 * a\nu = f(x) + f(angle)", {"K_F_A": ""}),
    ],
)
def test_a_gain_has_a_unit_only_where_one_follows_from_the_signals(law, expected):
    signals = (Signal("x", "m"), Signal("angle", "rad"), Signal("unknown"))
    interface = Interface(observations=signals, actions=(Signal("u", "N", -9, 9),), period=0.01)
    language = Language(lambda spelling: spelling.c, str, prefix="")
    gains = write_code(Listing(policy_of(law, interface)), language).gains
    assert {gain.name: gain.unit for gain in gains} == expected


def test_statements_keep_the_order_and_the_comments_of_the_law():
    law = "b = sin(i1)  # first\na = cos(i0)\no0 = a * b  # last"
    body = "    # first\n    b = np.sin(i1)\n\n    a = np.cos(i0)\n\n    # last\n    o0 = a * b\n"
    assert body in code(equations(law), "numpy")


@pytest.mark.parametrize("name", ["ant", "walker_walk", "go1"])
def test_unnamed_values_get_no_numbered_names(name):
    policy = gpcompile.load_policy(ROOT / "generated" / name)
    law = law_of_graph(NamedGraph(without_calls(graph_of(policy)), {}), policy.interface)
    signals = {signal.name for signal in policy.interface.actions}
    assert not [x.name for x in law if re.search(r"_\d+$", x.name) and x.name not in signals]


@pytest.mark.parametrize("target", TARGETS)
def test_changing_a_constant_changes_only_its_lines_and_the_evidence(target):
    old, new = (
        re.split(r"_VECTORS = |vectors\[\d\] =", source(policy, target))[0].splitlines()
        for policy in (
            policy_of(HOPPER.replace("0.0712", value), tasks.resolve("hopper").interface)
            for value in ("0.0712", "123.45678")
        )
    )
    added = [line for line in difflib.ndiff(old, new) if line[0] == "+"]
    assert len(old) == len(new)
    assert sum("123.45678" in line for line in added) == 2  # the equation, and the gain
    assert all(re.search("123.45678|sha256|POLICY_HASH", line) for line in added)


def test_inactive_genes_leave_no_trace():
    first, second = (
        policy_of(Cgp((), (CgpNode(idle, 1, 1), CgpNode("sin", 0, 2)), (3,)), plain_interface(2, 1))
        for idle in ("exp", "div")
    )
    assert source(first, "c") == source(second, "c")
    assert "i1" not in code(first, "c").partition("_in_envelope")[0]


@pytest.mark.parametrize("target", TARGETS)
def test_guards_appear_only_where_they_can_fire(target):
    guards = {
        "divide(": ("tanh(i0 / i1)", "tanh(i0 / (2 + sin(i1)))"),
        "abs": ("tanh(sqrt(i0))", "tanh(sqrt(i0 * i0) + log(1 + exp(i1)))"),
        "clip(": ("2 * sin(i0)", "0.5 * sin(i0)"),
        "isnan(": ("tanh(i0)", "tanh(i0 < i1)"),
    }
    for guard, (needs, does_not) in guards.items():
        assert guard in code(equations(f"o0 = {needs}", bound=1), target)
        assert guard not in code(equations(f"o0 = {does_not}", bound=1), target)


@settings(max_examples=20)
@given(policies())
def test_python_has_no_dead_names(policy):
    text = source(policy, "numpy")
    nodes = list(ast.walk(ast.parse(text)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    defined |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    read = {node.id for node in names if isinstance(node.ctx, ast.Load)}
    assert defined - read == {
        "PERIOD",
        "POLICY_HASH",
        "act",
        "act_named",
        "in_envelope_named",
        "self_test",
    }


@settings(max_examples=20)
@given(policies())
def test_lines_are_short(policy):
    assert (
        max(len(line) for target in TARGETS for line in source(policy, target).split("\n")) <= 100
    )


@pytest.mark.parametrize(("target", "module"), [("jax", "jax.numpy"), ("numpy", "numpy")])
def test_a_controller_imports_only_its_array_library(target, module):
    nodes = ast.walk(ast.parse(source(every_operator("cgp"), target)))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [alias.name for node in imports for alias in node.names] == [module]


def test_users_text_stays_text_and_the_mapping_is_shown():
    text = '""" \\ */ /* ??/\nboom()'
    interface = plain_interface(["lambda", "hip angle", "θ", text], ["float"])
    policy = policy_of("o0 = i0 + i3", structs.replace(interface, task=text, notes=(text,)))
    module = ast.parse(source(policy, "numpy"))
    docstring = ast.get_docstring(module)
    assert docstring.endswith("do not edit.")
    assert ast.literal_eval(module.body[3].value)[3] == text
    for word, name in (("lambda_", "lambda"), ("hip_angle", "hip angle"), ("theta", "θ")):
        assert re.search(rf" {word} .* '{name}'", docstring)
    assert source(policy, "c").partition("*/")[0].rstrip().endswith("do not edit.")


@pytest.mark.parametrize(
    ("target", "name", "message"),
    [
        ("nmupy", "law.py", "Did you mean 'numpy'"),
        ("c", "law.py", "name ends in .c"),
        ("c", 'a"b.c', "C cannot include"),
        ("numpy", "numpy.py", "would hide a library"),
    ],
)
def test_bad_targets_and_file_names_are_refused(target, name, message):
    with pytest.raises(gpcompile.InputError, match=message):
        render(equations("o0 = i0"), target, name)


def test_the_manual_shows_the_examples_law_as_it_is_exported():
    page = (ROOT / "docs/reference/controllers.md").read_text()
    shown = page.split("```python\n")[1].split("```")[0]
    assert shown in (ROOT / "examples/python/balance.py").read_text()
