"""A perceptron as an ONNX model: raw observations in, and actions in the task's units out."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from gpcompile.runtime.networks.perceptron import Perceptron, Weights

# Both are old enough for any runtime that a robot is likely to have.
_OPSET = 13
_IR_VERSION = 7


class _Nodes:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, op: str, *args: Any, name: str = "", **attributes: Any) -> str:
        """Add a node, and return its output's name. An argument is a value's name or a constant."""
        inputs = [arg if isinstance(arg, str) else self.constant(arg, np.float32) for arg in args]
        name = name or f"{op.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, kind: type) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, kind), name))
        return name

    def columns(self, source: str, first: int, count: int) -> str:
        ends = (self.constant([index], np.int64) for index in (first, first + count, 1))
        return self("Slice", source, *ends)


def as_onnx(network: Perceptron) -> Any:
    senses = network.senses
    new = _Nodes()
    sizes = len(senses.interface.observations), len(senses.interface.actions)
    inputs = {"observation": sizes[0]}
    outputs = {"action": sizes[1]}
    if senses.recalls or senses.repeat > 1:
        action = _with_state(new, network, *sizes)
        inputs["state"] = outputs["next_state"] = sum(sizes) + 1
    else:
        action = _layers(new, network.weights, "observation", sizes[1])
    gains, offsets = senses.stretch()
    new("Add", new("Mul", action, gains), offsets, name="action")

    def declare(ports: dict[str, int]) -> list[Any]:
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])
            for name, size in ports.items()
        ]

    return helper.make_model(
        helper.make_graph(new.nodes, "policy", declare(inputs), declare(outputs), new.constants),
        producer_name="gpcompile",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )


def _layers(new: _Nodes, weights: Weights, features: str, actions: int) -> str:
    hidden = new("Mul", new("Sub", features, weights.mean), 1 / weights.deviation)
    for bias, kernel in weights.layers[:-1]:
        hidden = new("Gemm", hidden, kernel, bias)
        hidden = (
            new("Relu", hidden)
            if weights.activation == "relu"
            else new("Mul", hidden, new("Sigmoid", hidden))
        )
    bias, kernel = weights.layers[-1]
    return new("Tanh", new("Gemm", hidden, kernel[:, :actions], bias[:actions]))


def _with_state(new: _Nodes, network: Perceptron, observations: int, actions: int) -> str:
    """Add the layers with a state around them, and return the action's name.

    The state is what it last saw and chose, and for how many calls it has held that.
    """
    senses = network.senses
    features = "observation"
    before = new.columns("state", 0, observations)
    held = new.columns("state", observations, actions)
    calls = new.columns("state", observations + actions, 1)
    is_first = new("Less", calls, 1)
    if senses.recalls:
        change = new("Where", is_first, 0, new("Sub", "observation", before))
        turn, per_turn = senses.turns()
        turns = new("Mul", new("Round", new("Mul", change, per_turn)), turn)
        features = new("Concat", "observation", new("Sub", change, turns), held, axis=1)
    is_due = new("Or", is_first, new("GreaterOrEqual", calls, senses.repeat))
    action = new("Where", is_due, _layers(new, network.weights, features, actions), held)
    seen = new("Where", is_due, "observation", before)
    calls = new("Where", is_due, 1, new("Add", calls, 1))
    new("Concat", seen, action, calls, axis=1, name="next_state")
    return action
