"""No port or scale of another's network is guessed, and its weights are counted anywhere."""

import numpy as np
import onnx
import pytest
from msgspec.structs import replace
from onnx.parser import parse_model
from support.toys import as_task, counter

import gpcompile
from gpcompile.api.players import load_either
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.networks.running import NetworkActor

pytestmark = pytest.mark.usefixtures("here")
CONSTANTS = """
float[2, 1] w = {0.3, 0.4}, float[2, 1] v = {2, 0.5}, float[1, 2] row = {0.3, 0.4},
int64[1] axis = {1}, float two = {2}, float three = {3}, int8[2, 1] whole = {1, 2}
"""
# For readings of 1, the mean is 0.7 and the other number 2.5. The action's bounds are 1 and 5.
PRODUCTS = "m = MatMul(input, w) s = MatMul(input, v)"
SQUASHED = np.tanh(0.7)


def network(outputs, body, inputs=""):
    """`outputs` and `inputs` are names of single floats, or whole declarations."""

    def declared(ports):
        return [x if "[" in x else f"float[1, 1] {x}" for x in ports.split("; ") if x]

    sides = (["float[1, 2] input", *declared(inputs)], declared(outputs))
    signature = " => ".join(f"({', '.join(side)})" for side in sides)
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    onnx.save(parse_model(f"{header} net {signature} <{CONSTANTS}> {{ {body} }}"), "net.onnx")
    return "net.onnx"


def actions(path, calls=1, **options):
    simulator = counter()
    interface = replace(simulator.interface, actions=(Signal("u", "", 1, 5),))
    task = as_task(simulator.derive("", interface=interface))
    act = NetworkActor(load_either(path, options), task)
    return pytest.approx([act(np.ones((1, 2), "f")).item() for _ in range(calls)], rel=1e-5)


def two_outputs(first, second):
    return network(f"{first}; {second}", f"{PRODUCTS} {first} = Add(m, two) {second} = Abs(s)")


@pytest.mark.parametrize("other", ["action_std", "action_log_std", "action_value", "value"])
def test_an_output_that_only_mentions_actions_is_not_taken_for_them(other):
    with pytest.raises(gpcompile.InputError, match=f"'mean' and '{other}'.*output=NAME"):
        actions(two_outputs("mean", other))
    assert actions("net.onnx", output="mean") == [2.7]
    assert actions("net.onnx", output=other) == [2.5]
    for name in ("action", "action_mean", "continuousActions"):
        assert actions(two_outputs(name, other)) == [2.7]


@pytest.mark.parametrize(
    ("outputs", "body"),
    [
        ("int64[1, 1] action; s", "action = ArgMax<axis = 1>(m)"),
        ("float[1, 2] action; s", "action = Abs(input)"),
        ("float[1, 2] y; s", "y = Abs(input)"),
    ],
)
def test_a_value_never_stands_in_for_actions_that_do_not_fit(outputs, body):
    with pytest.raises(gpcompile.InputError, match=r"'action' has|cannot be told apart"):
        actions(network(outputs, f"{PRODUCTS} {body}"))


@pytest.mark.parametrize(
    ("ending", "expected"), [("Add(m, two)", 2.7), ("Tanh(m)", 3 + 2 * SQUASHED)]
)
def test_the_ppo_export_of_stable_baselines_runs_with_one_action(ending, expected):
    body = f'{PRODUCTS} "23" = {ending} "24" = Abs(s) "25" = ReduceSum<keepdims = 0>(s, axis)'
    assert actions(network('"23"; "24"; float[1] "25"', body)) == [expected]


def test_an_output_from_minus_one_to_one_needs_its_scale():
    path = network("y", f"{PRODUCTS} y = Tanh(m)")
    with pytest.raises(gpcompile.InputError, match=r"scale=normalised.*scale=task"):
        actions(path)
    assert actions(path, scale="normalised") == [3 + 2 * SQUASHED]
    assert actions(path, scale="task") == [1]  # clipped
    stretched = network("y", f"{PRODUCTS} t = Tanh(m) u = Mul(t, two) y = Add(u, three)")
    assert actions(stretched) == [3 + 2 * SQUASHED]


@pytest.mark.parametrize(
    "draw",
    [
        "n = RandomNormalLike<seed = 1.0>(m)",
        "n = RandomUniformLike<high = 1e-30>(m)",  # too small to show in any trial
        "p = Sigmoid(m) n = Bernoulli(p)",
    ],
)
def test_a_network_that_draws_at_random_is_refused_but_its_mean_may_be_used(draw):
    body = f"{PRODUCTS} {draw} mean = Add(m, two) action = Add(mean, n)"
    path = network("action; mean", body)
    with pytest.raises(gpcompile.InputError, match="at random"):
        actions(path)
    assert actions(path, output="mean") == [2.7]


def test_an_input_is_a_state_only_by_its_name_or_by_the_option():
    body = f"{PRODUCTS} {{1}} = Add({{0}}, m) action = Add({{1}}, two)"
    assert actions(network("action; hn", body.format("h0", "hn"), "h0"), 2) == [2.7, 3.4]
    path = network("action; value", body.format("clock", "value"), "clock")
    with pytest.raises(gpcompile.InputError, match=r"state\.clock=NAME"):
        actions(path)
    assert actions(path, 2, **{"state.clock": "value"}) == [2.7, 3.4]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"output": "men"}, "Did you mean 'mean'"),
        ({"input": "obs"}, "Choose from: input"),
        ({"outputs": "mean"}, "unknown network option"),
        ({"output": "mean", "scale": "2"}, "Choose from: task, normalised"),
    ],
)
def test_a_wrong_option_names_the_right_ones(options, said):
    with pytest.raises(gpcompile.InputError, match=said):
        actions(two_outputs("mean", "value"), **options)


@pytest.mark.parametrize(
    "weights",
    [
        "u = Transpose(row)",
        "u = Constant<value = float[2, 1] {1, 2}>()",
        "u = DequantizeLinear(whole, two)",
        "t = Transpose(row) u = Mul(t, w)",
    ],
)
def test_weights_count_however_they_are_stored(weights):
    assert load_either(network("y", f"{weights} y = MatMul(input, u)")).operations == 4


def test_a_product_of_two_readings_has_no_weights():
    path = network("y", "t = Transpose(input) y = MatMul(input, t)")
    assert load_either(path).operations == 0
