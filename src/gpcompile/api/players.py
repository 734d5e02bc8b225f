"""For the commands that take a network wherever they take a policy."""

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.evaluation import Player
from gpcompile.runtime.networks.reading import Network, network_path, read_network
from gpcompile.runtime.networks.running import NetworkActor
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.transfer import graph_for


def load_either(given: Policy | PathLike) -> Policy | Network:
    return read_network(path) if (path := network_path(given)) else load_policy(given)


def interface_of(loaded: Policy | Network) -> Interface | None:
    """Other people's networks state none."""
    own = loaded if isinstance(loaded, Policy) else loaded.label
    return own.interface if own else None


def player_for(loaded: Policy | Network, task: Task) -> Player:
    return graph_for(loaded, task) if isinstance(loaded, Policy) else NetworkActor(loaded, task)


def operations_of(loaded: Policy | Network) -> int:
    return count_operations(graph_of(loaded)) if isinstance(loaded, Policy) else loaded.operations
