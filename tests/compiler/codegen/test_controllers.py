"""How controllers read."""

import ast
import difflib
import re

import pytest
from hypothesis import given, settings
from msgspec import structs
from support.controllers import few_vectors  # noqa: F401
from support.strategies import equations, every_operator, plain_interface, policies, policy_of

import gpcompile
from gpcompile.compiler.codegen.targets import TARGETS, render
from gpcompile.compiler.policy.genomes import Cgp, CgpNode
from gpcompile.runtime import tasks

pytestmark = pytest.mark.usefixtures("few_vectors")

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


def test_a_typical_policy_reads_as_weighted_sums():
    assert """
    thigh_angle_shifted = thigh_angle + 0.31
    leg_angle_sin = jnp.sin(2.1 * leg_angle - 0.5)
    thigh = jnp.tanh(
        1.24 * thigh_angle_shifted
        - 0.0712 * foot_velocity
        + 0.4 * leg_angle_sin
        + 3.3 * (torso_height - 1.21)
    )
    leg = jnp.tanh(-0.8 * thigh_angle_shifted + leg_angle_sin)
""" in code(policy_of(HOPPER, tasks.resolve("hopper").interface), "jax")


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
    assert ["123.45678" in line for line in (added[0], added[-1])] == [True, True]
    assert all(re.search("sha256|POLICY_HASH", line) for line in added[1:-1])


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
    assert ast.literal_eval(module.body[2].value)[3] == text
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
