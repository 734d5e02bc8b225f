"""ONNX networks: ours say what was learned, and other people's run or are refused by name."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from onnx.parser import parse_model
from support.command_line import cli
from support.toys import as_task, counter

import gpcompile
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.networks.label import Label
from gpcompile.runtime.networks.perceptron import Perceptron, Senses, Weights
from gpcompile.runtime.networks.reading import Network, read_network
from gpcompile.runtime.networks.running import NetworkActor
from gpcompile.runtime.networks.writing import as_onnx
from gpcompile.runtime.trajectories import replay_actor

pytestmark = pytest.mark.usefixtures("here")
GAINS = "float[4, 1] gains = {1, 10, 1, 1}"
LAW = "sum = MatMul(obs, gains)\n action = Tanh(sum)"


def network(signature="(float[1, 4] obs) => (float[1, 1] action)", body=LAW, name="net.onnx"):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    onnx.save(parse_model(f"{header} net {signature} <{GAINS}> {{ {body} }}"), name)
    return name


@settings(max_examples=20)
@given(st.booleans(), st.integers(1, 3), st.sampled_from(["silu", "relu"]), st.integers(0, 99))
def test_the_file_does_what_the_perceptron_does(recalls, repeat, activation, seed):
    rng, simulator = np.random.default_rng(seed), counter()
    signals = {
        "observations": (Signal("a", wraps=True), Signal("b")),
        "actions": (Signal("u", "", 1, 7),),
    }
    task = as_task(simulator.derive("", interface=replace(simulator.interface, **signals)))
    senses = Senses(task.interface, recalls, repeat)

    def drawn(*shape):
        return rng.normal(size=shape).astype("f")

    layers = [(drawn(n), drawn(m, n) / 3) for m, n in [(senses.size, 5), (5, 2)]]
    deviation = np.array([2, np.inf, 1, 1, 1][: senses.size], "f")
    ours = Perceptron(senses, Weights(drawn(senses.size), deviation, layers, activation))
    onnx.checker.check_model(model := as_onnx(ours), full_check=True)
    written = Network(Path("x"), model.SerializeToString(), Label(task.interface), 0, 0)
    theirs = NetworkActor(written, task)
    table = 3 * drawn(12, 4, 2)
    assert replay_actor(theirs, table) == pytest.approx(replay_actor(ours, table), abs=1e-4)


def test_an_angle_changes_the_short_way_round_in_its_own_unit():
    signals = (Signal("a", "deg", wraps=True), Signal("b", "rad", wraps=True), Signal("c"))
    senses = Senses(replace(counter().interface, observations=signals), recalls=True)
    before, now = np.array([[[359, 6.2, 359]], [[9, 0.1, 9]]], "f")
    changes = senses.features(now, before, np.zeros((1, 1)))[0, 3:6]
    assert changes == pytest.approx([10, 2 * np.pi - 6.1, -350], abs=1e-5)


def same_law(text="o0 = tanh(i0 + 10 * i1 + i2 + i3)"):
    Path("law.txt").write_text(text)
    assert cli("import law.txt --task inverted_pendulum -o law.json").exit_code == 0
    return "law.json"


@pytest.mark.parametrize("batch", ["1", "N"])
def test_every_command_takes_a_network_as_it_takes_the_same_law(batch):
    net, law = network(f"(float[{batch}, 4] obs) => (float[{batch}, 1] action)"), same_law()
    assert "Give one with --task" in cli("evaluate", net).stderr
    options = {"task": "inverted_pendulum", "episodes": 2}
    ours, theirs = (gpcompile.evaluate(x, **options) for x in (law, net))
    assert theirs.returns == ours.returns and ours.mean > 2 * ours.idle_mean
    compared = gpcompile.diff(law, net, episodes=2, margins=False)
    assert compared.visited.largest < 1e-5 and compared.new_operations == 8
    assert compared.returns.change == 0 and "no equations" in compared.text
    if batch == "N":
        assert (
            gpcompile.replay(net, "a.html", task=options["task"]).episode_return == ours.returns[0]
        )
        assert "4 parameters" in Path("a.html").read_text()
        assert "gpcompile distill" in cli("export -o a.c", net).stderr


@pytest.mark.parametrize(
    "line", ["evaluate", "stress", "replay -o a.html", "diff net.onnx", "distill --out run"]
)
def test_every_command_takes_the_options_of_a_network(line):
    options = "--task inverted_pendulum --network output=torque"
    assert "unknown output 'torque'" in cli(f"{line} {network()} {options}").stderr


def test_the_options_of_a_network_are_refused_where_they_would_do_nothing():
    assert "only for an ONNX network" in cli("evaluate --network scale=task", same_law()).stderr
    assert "KEY=VALUE" in cli("evaluate --network mean", network()).stderr


def test_stress_finds_the_same_margins():
    task, law = "gymnasium:support.gym_toys:Dial-v0", Path("law.txt")
    body = "three = Constant<value = float {3}>()\n g = Constant<value = float[2, 1] {2, 0}>()"
    body += "\n sum = MatMul(obs, g)\n action = Add(sum, three)"
    net = network("(float[N, 2] obs) => (float[N, 1] action)", body)
    law.write_text("o0 = 2 * i0 + 3")
    assert cli(f"import law.txt --task {task} -o law.json").exit_code == 0
    ours, theirs = (
        json.loads(cli(f"stress {x} --task {task} --episodes 4 --json").stdout)["margins"]
        for x in ("law.json", net)
    )
    assert any(x["high"] for x in ours) and [x for x in theirs if x in ours] == ours


def test_a_state_is_fed_back_and_begins_at_zero():
    ports = "float[1, 2] h_in, float[1, 2] obs, float[1, 2] c_in"
    outputs = "float[1, 2] c_out, float[1, 1] action, float[1, 2] h_out"
    body = (
        "h_out = Add(h_in, obs)\n c_out = Identity(c_in)\n action = ReduceMean<axes = [1]>(h_out)"
    )
    act = NetworkActor(read_network(network(f"({ports}) => ({outputs})", body)), as_task(counter()))
    table = np.full((3, 2, 2), [[0.1], [-0.2]], "f")
    for _ in range(2):
        assert replay_actor(act, table)[..., 0] == pytest.approx(np.cumsum(table[..., 0], axis=0))


@pytest.mark.parametrize(
    ("inputs", "outputs", "body", "message"),
    [
        ("float[1, 3] obs", "float[1, 3] y", "y = Tanh(obs)", "4 observations, but no input"),
        ("float[1, 4] obs", "float[1, 4] y", "y = Tanh(obs)", "1 actions, but no output"),
        ("int64[1, 4] obs", "int64[1, 4] y", "y = Neg(obs)", "'obs' has 4 that are no floats"),
        (
            "float[1, 4] a, float[1, 4] b",
            "float[1, 1] action",
            f"obs = Add(a, b) {LAW}",
            "inputs 'a' and 'b' cannot be told apart",
        ),
        ("float[1, 4] obs, float[1, 3] goal", "float[1, 1] action", LAW, "input 'goal' is neither"),
        (
            "float[1, 4] obs, float[2] a, float[2] b",
            "float[1, 1] action, float[2] c, float[2] d",
            f"c = Neg(a) d = Neg(b) {LAW}",
            "input 'a' could be a state that takes 'c' or 'd'",
        ),
        ("float[1, 4] obs", "float[1, 1] action", "action = Nonsense(obs)", "cannot load it"),
    ],
)
def test_a_network_that_does_not_fit_is_refused_by_name(inputs, outputs, body, message):
    result = cli("evaluate --task inverted_pendulum", network(f"({inputs}) => ({outputs})", body))
    assert result.exit_code == 2 and "net.onnx: " in result.stderr and message in result.stderr


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs", b"\x08\x07\x3a\x50abc"])
def test_what_is_no_network_is_refused(content):
    Path("net.onnx").write_bytes(content)
    assert "not an ONNX model" in cli("evaluate net.onnx --task inverted_pendulum").stderr


@pytest.mark.parametrize("as_attribute", [False, True])
def test_tensors_may_lie_beside_it_but_nowhere_else(here, as_attribute):
    (folder := here / "own").mkdir()
    for place in (folder, here):
        np.array([1, 10, 1, 1], "f").tofile(place / "data")
    (folder / "link").symlink_to(here / "data")
    for location in ("data", "../data", str(here / "data"), "link", "missing"):
        body = "g = Constant<value = float[4, 1] {0, 0, 0, 0}>() " + LAW.replace("gains", "g")
        model = onnx.load(network(body=body if as_attribute else LAW))
        tensor = model.graph.node[0].attribute[0].t if as_attribute else model.graph.initializer[0]
        tensor.ClearField("float_data")
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value=location)
        (folder / "net.onnx").write_bytes(model.SerializeToString())
        result = cli("evaluate own/net.onnx --task inverted_pendulum --episodes 1 --json")
        if location == "data":
            assert (
                json.loads(result.stdout)["mean"] == gpcompile.evaluate(same_law(), episodes=1).mean
            )
        else:
            problem = (
                "cannot read its tensor" if location == "missing" else f"{location!r}, outside"
            )
            assert result.exit_code == 2 and problem in result.stderr
