"""An ONNX network as an actor on a task, through onnxruntime."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.policy.interface import guard, stretch_of
from gpcompile.runtime.networks.ports import find_ports
from gpcompile.runtime.networks.reading import Network
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.transfer import note_period, stretches_for, wiring

_SCALES = ("task", "normalised")
_PROBE_SIZES = np.geomspace(0.01, 10_000, 256)  # of readings; the largest saturate any tanh


@functools.lru_cache(maxsize=2)
def _session(model: bytes) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError("running a network needs: pip install 'gpcompile[onnx]'") from None
    options = onnxruntime.SessionOptions()
    # The engine has the other cores, and rounding must not depend on their number.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise InputError(f"onnxruntime cannot load it: {error}") from None


class NetworkActor:
    """An actor that runs an ONNX network.

    It can be pickled. A state begins at 0, and each call feeds back what the last one gave.
    """

    def __init__(self, network: Network, task: Task) -> None:
        self.model = network.model
        self.path = network.path
        interface = network.label.interface if network.label else task.interface
        with located(self.path):
            self.ports = find_ports(_session(self.model), interface, network.options)
            self.wires = wiring(interface, range(len(interface.observations)), task.interface)
        self.writes = self.ports.outputs[0]
        self.states = self.ports.inputs[1:]
        self.actions = [interface.actions[k] for k in self.wires.actions]
        probed = self._probe(network, len(task.interface.observations))
        self.scale = np.array([[1], [0]], np.float32)  # a gain and an offset for each action
        with located(self.path):
            if not network.label and self._is_normalised(probed, network.options.get("scale")):
                self.scale = np.array(list(map(stretch_of, self.actions)), np.float32).T
        stretches = stretches_for(interface, self.actions, task)
        self.stretch = np.array(stretches or [(0, 1, 0)], np.float32).T
        note_period(interface, task.interface)
        self.reset()

    def reset(self) -> None:
        self.memory: list[NDArray[Any]] | None = None

    def __call__(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        raw = self._outputs(observations) * self.scale[0] + self.scale[1]
        middle, gain, offset = self.stretch
        return np.asarray((guard(np, raw, self.actions) - middle) * gain + offset)

    def _probe(self, network: Network, observations: int) -> NDArray[np.float32]:
        """Return its outputs for readings of all sizes. A fault then shows before a compile."""
        if any(output.name in network.random_outputs for output in self.ports.outputs):
            raise InputError(
                f"{self.path}: it draws its actions at random, so no result could be repeated. "
                "Export its deterministic policy, or give such an output as --network output=NAME."
            )
        directions = np.random.default_rng(0).normal(size=(len(_PROBE_SIZES), observations))
        self.reset()
        return self._outputs((directions * _PROBE_SIZES[:, None]).astype(np.float32))

    def _is_normalised(self, probed: NDArray[np.float32], scale: str | None) -> bool:
        """Tell whether -1 to 1 stands for the actions' bounds, or refuse if that is open."""
        if scale is not None:
            if scale not in _SCALES:
                raise unknown("scale", scale, _SCALES)
            return scale == "normalised"
        probed = np.where(np.isnan(probed), 0, probed)
        peak = np.abs(probed).max()
        if self.ports.is_sb3_ppo:  # Stable-Baselines3 rescales just those policies that squash
            return bool(np.isclose(peak, 1))
        gains, offsets = np.array(list(map(stretch_of, self.actions))).T
        ends = (np.array([probed.min(axis=0), probed.max(axis=0)]) - offsets) / gains
        spans_the_bounds = np.allclose(ends, [[-1], [1]], atol=0.01)
        if peak > 1.00001 or spans_the_bounds or ((gains == 1) & (offsets == 0)).all():
            return False
        raise InputError(
            f"its output {self.writes.name!r} stays within -1 and 1, which are not the "
            "actions' bounds. Give --network scale=normalised if they stand for those bounds, as "
            "in Stable-Baselines3's SAC, or --network scale=task if it is in the task's units."
        )

    def _outputs(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        count = len(observations)
        memory = self.memory or [np.zeros((count, state.size)) for state in self.states]
        columns = [observations[:, np.array(self.wires.observations)], *memory]
        if all(port.batched for port in self.ports.inputs):
            raw, *self.memory = self._run(columns)
        else:
            rows = (self._run([column[k : k + 1] for column in columns]) for k in range(count))
            raw, *self.memory = map(np.concatenate, zip(*rows, strict=True))
        return raw[:, self.wires.actions].astype(np.float32)

    def _run(self, columns: Sequence[Any]) -> list[NDArray[Any]]:
        count = len(columns[0])
        wanted = self.ports.outputs
        feed = {}
        for port, column in zip(self.ports.inputs, columns, strict=True):
            shape = (count, *port.shape[1:]) if port.batched else port.shape
            feed[port.name] = column.reshape(shape).astype(port.kind)
        try:
            results = _session(self.model).run([port.name for port in wanted], feed)
            return [
                result.reshape(count, port.size)
                for result, port in zip(results, wanted, strict=True)
            ]
        except Exception as error:
            raise InputError(f"{self.path}: the network fails when it is run: {error}") from None
