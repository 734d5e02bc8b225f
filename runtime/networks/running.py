"""An ONNX network as an actor on a task, through onnxruntime."""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.policy.interface import Interface, guard
from gpcompile.runtime.networks.reading import Network
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.transfer import note_period, stretches_for, wiring

_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
_NAMES = {"observations": r"(?i)obs", "actions": r"(?i)act"}


class _Port(NamedTuple):
    name: str
    shape: tuple[int, ...]  # for one episode
    kind: Any
    batched: bool  # whether its first axis takes any number of episodes

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@functools.lru_cache(maxsize=2)
def _session(model: bytes) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError("running a network needs: pip install 'gpcompile[onnx]'") from None
    options = onnxruntime.SessionOptions()
    # The engine has the other cores, and rounding must not depend on their number.
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise InputError(f"onnxruntime cannot load it: {error}") from None


class NetworkActor:
    """It can be pickled. A state begins at 0, and each call feeds back what the last one gave."""

    def __init__(self, network: Network, task: Task) -> None:
        self.model, self.path, target = network.model, network.path, task.interface
        own = network.label.interface if network.label else target
        with located(self.path):
            session = _session(self.model)
            inputs, outputs = (
                list(map(_port, x)) for x in (session.get_inputs(), session.get_outputs())
            )
            self.reads = _chosen(inputs, "input", "observations", own)
            self.writes = _chosen(outputs, "output", "actions", own)
            inputs.remove(self.reads)
            outputs.remove(self.writes)
            self.states = _paired(inputs, outputs)
            self.wires = wiring(own, range(len(own.observations)), target)
        self.actions = [own.actions[k] for k in self.wires.actions]
        self.stretch = np.array(stretches_for(own, self.actions, task) or [(0, 1, 0)], np.float32).T
        note_period(own, target)
        self.reset()
        self(np.zeros((2, len(target.observations)), np.float32))  # a fault shows before a compile
        self.reset()

    def reset(self) -> None:
        self.memory: list[NDArray[Any]] | None = None

    def __call__(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        count, ports = len(observations), [self.reads, *(x for x, _ in self.states)]
        memory = self.memory or [np.zeros((count, x.size)) for x in ports[1:]]
        columns = [observations[:, np.array(self.wires.observations)], *memory]
        if all(x.batched for x in ports):
            raw, *self.memory = self._run(ports, columns)
        else:
            rows = (self._run(ports, [x[k : k + 1] for x in columns]) for k in range(count))
            raw, *self.memory = map(np.concatenate, zip(*rows, strict=True))
        middle, gain, offset = self.stretch
        limited = guard(np, raw[:, self.wires.actions].astype(np.float32), self.actions)
        return np.asarray((limited - middle) * gain + offset)

    def _run(self, ports: Sequence[_Port], columns: Sequence[Any]) -> list[NDArray[Any]]:
        count, wanted = len(columns[0]), [self.writes, *(x for _, x in self.states)]
        feed = {
            port.name: x.reshape((count, *port.shape[1:]) if port.batched else port.shape).astype(
                port.kind
            )
            for port, x in zip(ports, columns, strict=True)
        }
        try:
            results = _session(self.model).run([x.name for x in wanted], feed)
            return [x.reshape(count, port.size) for x, port in zip(results, wanted, strict=True)]
        except Exception as error:
            raise InputError(f"{self.path}: the network fails when it is run: {error}") from None


def _port(value: Any) -> _Port:
    free = [not isinstance(size, int) for size in value.shape]
    shape = tuple(1 if own else size for size, own in zip(value.shape, free, strict=True))
    return _Port(value.name, shape, _TYPES.get(value.type), free[:1] == [True] and len(free) > 1)


def _chosen(ports: list[_Port], side: str, signals: str, interface: Interface) -> _Port:
    """By its size, and among equals by its name."""
    size = len(getattr(interface, signals))
    fitting = [x for x in ports if x.size == size and x.kind]
    if not fitting:
        has = ", ".join(
            f"{x.name!r} has {x.size}{'' if x.kind else ' that are no floats'}" for x in ports
        )
        raise InputError(
            f"{interface.task} has {size} {signals}, but no {side} of the network has that many "
            f"numbers: {has or 'it has none'}."
        )
    named = [x for x in fitting if re.search(_NAMES[signals], x.name)] if fitting[1:] else fitting
    if len(named) != 1:
        raise InputError(
            f"its {side}s {' and '.join(repr(x.name) for x in fitting)} cannot be told apart: each "
            f"could be the {size} {signals}. Give only one a name like {signals!r}."
        )
    return named[0]


def _paired(inputs: list[_Port], outputs: list[_Port]) -> list[tuple[_Port, _Port]]:
    """Each further input is a state, and takes the output of its shape, or else of its name."""

    def stem(port: _Port) -> str:
        return re.sub(r"next|new|prev|last|in(put)?|out(put)?|[\W_]", "", port.name.lower())

    pairs = []
    for state in inputs:
        fitting = [x for x in outputs if x.shape == state.shape and state.kind]
        if not fitting:
            raise InputError(
                f"its input {state.name!r} is neither the observations, nor a state that an "
                "output of the same shape gives back. Export the network without it."
            )
        rivals = [x for x in inputs if x.shape == state.shape]
        named = (
            [x for x in fitting if stem(x) == stem(state)] if fitting[1:] or rivals[1:] else fitting
        )
        if len(named) != 1:
            names = " and ".join(repr(x.name) for x in dict.fromkeys([*rivals, *fitting]))
            raise InputError(
                f"its states {names} cannot be told apart. Name them in pairs, as h_in and h_out."
            )
        pairs.append((state, named[0]))
    return pairs
