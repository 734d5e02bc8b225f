"""Which of a network's inputs and outputs are the observations, the actions and the states.

Where the file leaves that open, the user's options decide, or the network is refused.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.policy.interface import Interface

_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
# A name counts only as a whole: `action_std` is not the actions, and `prev_obs` may be a state.
_ROLES = {"observations": "obs|observations?", "actions": "act|actions?"}
_QUALIFIERS = r"actor|policy|continuous|deterministic|mean|mu|raw|in(put)?|out(put)?|\d+"
_UNNAMED = r"\d+|onnx::.*|(view|linear|addmm|sum|tanh)(_\d+)?"  # as PyTorch leaves an output


class Port(NamedTuple):
    name: str
    shape: tuple[int, ...]  # for one episode
    kind: Any  # None unless it holds floats
    batched: bool  # whether its first axis takes any number of episodes

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Ports(NamedTuple):
    """The observations or the actions come first. The states follow, in one order on both sides."""

    inputs: list[Port]
    outputs: list[Port]
    is_sb3_ppo: bool


def find_ports(session: Any, interface: Interface, options: Mapping[str, str]) -> Ports:
    inputs = list(map(_port, session.get_inputs()))
    outputs = list(map(_port, session.get_outputs()))
    known = ["input", "output", "scale", *(f"state.{port.name}" for port in inputs if inputs[1:])]
    for key in options:
        if key not in known:
            raise unknown("network option", key, known)
    is_sb3_ppo = "output" not in options and _is_sb3_ppo(inputs, outputs)
    reads = _choose(inputs, "input", interface, options.get("input"))
    states = [port for port in inputs if port is not reads]
    fed_back = [_next_state(state, outputs, options.get(f"state.{state.name}")) for state in states]
    others = (
        outputs[:1]
        if is_sb3_ppo
        else [output for output in outputs if output not in fed_back] or outputs
    )
    chosen = options.get("output")
    writes = _choose(outputs if chosen else others, "output", interface, chosen)
    return Ports([reads, *states], [writes, *fed_back], is_sb3_ppo)


def _port(value: Any) -> Port:
    free = [not isinstance(size, int) for size in value.shape]
    shape = tuple(1 if is_free else size for size, is_free in zip(value.shape, free, strict=True))
    return Port(value.name, shape, _TYPES.get(value.type), free[:1] == [True] and len(free) > 1)


def _is_sb3_ppo(inputs: Sequence[Port], outputs: Sequence[Port]) -> bool:
    """Recognise the export in Stable-Baselines3's guide: actions, values and log-probabilities."""
    return (
        [port.name for port in inputs] == ["input"]
        and [output.shape for output in outputs[1:]] == [(1, 1), (1,)]
        and all(re.fullmatch(_UNNAMED, output.name) for output in outputs)
    )


def _choose(ports: Sequence[Port], side: str, interface: Interface, option: str | None) -> Port:
    """Choose by the user's option, or else by name, or else by size."""
    role = "observations" if side == "input" else "actions"
    size = len(getattr(interface, role))
    if option is not None:
        ports = [_find_by_name(ports, side, option)]
    ports = [port for port in ports if _is_named_for(role, port.name)] or ports
    fitting = [port for port in ports if port.size == size and port.kind]
    if not fitting:
        sizes = (
            f"{port.name!r} has {port.size}{'' if port.kind else ' that are no floats'}"
            for port in ports
        )
        raise InputError(
            f"{interface.task} has {size} {role}, but no {side} of the network that could hold "
            f"them has that many numbers: {', '.join(sizes) or 'it has none'}."
        )
    # One number tells nothing: it is also the size of a value or of a log-probability.
    candidates = ports if size == 1 else fitting
    if len(candidates) > 1:
        names = " and ".join(repr(port.name) for port in candidates)
        raise InputError(
            f"its {side}s {names} cannot be told apart. "
            f"Say which holds the {role}, with --network {side}=NAME."
        )
    return fitting[0]


def _is_named_for(role: str, name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)
    telling = [word for word in map(str.lower, words) if not re.fullmatch(_QUALIFIERS, word)]
    return bool(re.fullmatch(_ROLES[role], " ".join(telling)))


def _find_by_name(ports: Sequence[Port], side: str, name: str) -> Port:
    by_name = {port.name: port for port in ports}
    if name not in by_name:
        raise unknown(side, name, list(by_name))
    return by_name[name]


def _next_state(state: Port, outputs: Sequence[Port], option: str | None) -> Port:
    """Find the output that a further input takes at the next call, as h_in takes h_out."""

    def stem(port: Port) -> str:
        affixes = r"(?<=^[hc])[0n]$|next|new|prev|last|in(put)?|out(put)?|[\W_]"
        return re.sub(affixes, "", port.name.lower())

    if option is not None:
        outputs = [_find_by_name(outputs, "output", option)]
    fitting = [output for output in outputs if output.shape == state.shape and state.kind]
    if not fitting:
        raise InputError(
            f"its input {state.name!r} is neither the observations, nor a state that an "
            "output of the same shape gives back. Export the network without it."
        )
    named = fitting if option else [port for port in fitting if stem(port) == stem(state)]
    if len(named) != 1:
        raise InputError(
            f"its input {state.name!r} could be a state that takes "
            f"{' or '.join(repr(port.name) for port in fitting)}. If it is, say so with "
            f"--network state.{state.name}=NAME. If not, export the network without it."
        )
    return named[0]
