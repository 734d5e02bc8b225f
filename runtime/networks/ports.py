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
    known = ["input", "output", "scale", *(f"state.{x.name}" for x in inputs if inputs[1:])]
    for key in options.keys() - known:
        raise unknown("network option", key, known)
    is_sb3_ppo = "output" not in options and _is_sb3_ppo(inputs, outputs)
    reads = _choose(inputs, "input", interface, options.get("input"))
    states = [x for x in inputs if x is not reads]
    fed_back = [_next_state(x, outputs, options.get(f"state.{x.name}")) for x in states]
    others = outputs[:1] if is_sb3_ppo else [x for x in outputs if x not in fed_back] or outputs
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
        [x.name for x in inputs] == ["input"]
        and [x.shape for x in outputs[1:]] == [(1, 1), (1,)]
        and all(re.fullmatch(_UNNAMED, x.name) for x in outputs)
    )


def _choose(ports: Sequence[Port], side: str, interface: Interface, given: str | None) -> Port:
    """Choose by the user's option, or else by name, or else by size."""
    role = "observations" if side == "input" else "actions"
    size = len(getattr(interface, role))
    if given is not None:
        ports = [_named(ports, side, given)]
    ports = [x for x in ports if _is_named_for(role, x.name)] or ports
    fitting = [x for x in ports if x.size == size and x.kind]
    if not fitting:
        sizes = (f"{x.name!r} has {x.size}{'' if x.kind else ' that are no floats'}" for x in ports)
        raise InputError(
            f"{interface.task} has {size} {role}, but no {side} of the network that could hold "
            f"them has that many numbers: {', '.join(sizes) or 'it has none'}."
        )
    # One number tells nothing: it is also the size of a value or of a log-probability.
    candidates = ports if size == 1 else fitting
    if len(candidates) > 1:
        raise InputError(
            f"its {side}s {' and '.join(repr(x.name) for x in candidates)} cannot be told apart. "
            f"Say which holds the {role}, with --network {side}=NAME."
        )
    return fitting[0]


def _is_named_for(role: str, name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)
    telling = [x for x in map(str.lower, words) if not re.fullmatch(_QUALIFIERS, x)]
    return bool(re.fullmatch(_ROLES[role], " ".join(telling)))


def _named(ports: Sequence[Port], side: str, name: str) -> Port:
    by_name = {x.name: x for x in ports}
    if name not in by_name:
        raise unknown(side, name, list(by_name))
    return by_name[name]


def _next_state(state: Port, outputs: Sequence[Port], given: str | None) -> Port:
    """Find the output that a further input takes at the next call, as h_in takes h_out."""

    def stem(port: Port) -> str:
        affixes = r"(?<=^[hc])[0n]$|next|new|prev|last|in(put)?|out(put)?|[\W_]"
        return re.sub(affixes, "", port.name.lower())

    if given is not None:
        outputs = [_named(outputs, "output", given)]
    fitting = [x for x in outputs if x.shape == state.shape and state.kind]
    if not fitting:
        raise InputError(
            f"its input {state.name!r} is neither the observations, nor a state that an "
            "output of the same shape gives back. Export the network without it."
        )
    named = fitting if given else [x for x in fitting if stem(x) == stem(state)]
    if len(named) != 1:
        raise InputError(
            f"its input {state.name!r} could be a state that takes "
            f"{' or '.join(repr(x.name) for x in fitting)}. If it is, say so with "
            f"--network state.{state.name}=NAME. If not, export the network without it."
        )
    return named[0]
