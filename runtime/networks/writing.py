"""A perceptron as an ONNX model: raw observations in, and actions in the task's units out."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from gpcompile.runtime.networks.perceptron import Perceptron, Weights

_OPSET, _IR_VERSION = 13, 7  # old enough for any runtime that a robot is likely to have


class _Nodes:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, op: str, *args: Any, name: str = "", **attributes: Any) -> str:
        """An argument is the name of a value, or else a constant."""
        inputs = [x if isinstance(x, str) else self.constant(x, np.float32) for x in args]
        name = name or f"{op.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, kind: type) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, kind), name))
        return name

    def columns(self, source: str, first: int, count: int) -> str:
        ends = (self.constant([x], np.int64) for x in (first, first + count, 1))
        return self("Slice", source, *ends)


def as_onnx(network: Perceptron) -> Any:
    senses, new = network.senses, _Nodes()
    sizes = len(senses.interface.observations), len(senses.interface.actions)
    inputs, outputs = {"observation": sizes[0]}, {"action": sizes[1]}
    if senses.recalls or senses.repeat > 1:
        action = _with_state(new, network, *sizes)
        inputs["state"] = outputs["next_state"] = sum(sizes) + 1
    else:
        action = _layers(new, network.weights, "observation", sizes[1])
    gains, offsets = senses.stretch()
    new("Add", new("Mul", action, gains), offsets, name="action")
    sides = (
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, ["batch", n]) for x, n in own.items()]
        for own in (inputs, outputs)
    )
    return helper.make_model(
        helper.make_graph(new.nodes, "policy", next(sides), next(sides), new.constants),
        producer_name="gpcompile",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )


def _layers(new: _Nodes, weights: Weights, features: str, actions: int) -> str:
    x = new("Mul", new("Sub", features, weights.mean), 1 / weights.deviation)
    for bias, kernel in weights.layers[:-1]:
        x = new("Gemm", x, kernel, bias)
        x = new("Relu", x) if weights.activation == "relu" else new("Mul", x, new("Sigmoid", x))
    bias, kernel = weights.layers[-1]
    return new("Tanh", new("Gemm", x, kernel[:, :actions], bias[:actions]))


def _with_state(new: _Nodes, network: Perceptron, observations: int, actions: int) -> str:
    """The state is what it last saw and chose, and for how many calls it has held that."""
    senses, features = network.senses, "observation"
    before = new.columns("state", 0, observations)
    held, calls = (
        new.columns("state", observations, actions),
        new.columns("state", observations + actions, 1),
    )
    is_first = new("Less", calls, 1)
    if senses.recalls:
        change = new("Where", is_first, 0, new("Sub", "observation", before))
        turn, per_turn = senses.turns()
        turns = new("Mul", new("Round", new("Mul", change, per_turn)), turn)
        features = new("Concat", "observation", new("Sub", change, turns), held, axis=1)
    is_due = new("Or", is_first, new("GreaterOrEqual", calls, senses.repeat))
    action = new("Where", is_due, _layers(new, network.weights, features, actions), held)
    seen, calls = (
        new("Where", is_due, "observation", before),
        new("Where", is_due, 1, new("Add", calls, 1)),
    )
    new("Concat", seen, action, calls, axis=1, name="next_state")
    return action
