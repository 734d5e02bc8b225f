"""For the commands that take a network wherever they take a policy."""

from collections.abc import Mapping, Sequence

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.evaluation import Player
from gpcompile.runtime.networks.reading import Network, network_path, read_network
from gpcompile.runtime.networks.running import NetworkActor
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.transfer import graph_for

# The keys are "input", "output", "scale" and "state.INPUT".
NetworkOptions = Mapping[str, str] | None


def load_either(given: Policy | PathLike, network: NetworkOptions = None) -> Policy | Network:
    return load_each([given], network)[0]


def load_each(
    given: Sequence[Policy | PathLike], network: NetworkOptions
) -> list[Policy | Network]:
    """Load policies and networks. The options apply to the networks that we did not write."""
    loaded = [read_network(path) if (path := network_path(x)) else load_policy(x) for x in given]
    if network and all(map(interface_of, loaded)):
        raise InputError("--network is only for an ONNX network that was trained elsewhere.")
    return [
        x._replace(options=network or {}) if isinstance(x, Network) and not x.label else x
        for x in loaded
    ]


def interface_of(loaded: Policy | Network) -> Interface | None:
    """Other people's networks state none."""
    own = loaded if isinstance(loaded, Policy) else loaded.label
    return own.interface if own else None


def player_for(loaded: Policy | Network, task: Task) -> Player:
    return graph_for(loaded, task) if isinstance(loaded, Policy) else NetworkActor(loaded, task)


def operations_of(loaded: Policy | Network) -> int:
    return count_operations(graph_of(loaded)) if isinstance(loaded, Policy) else loaded.operations
