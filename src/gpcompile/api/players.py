"""For the commands that take a network wherever they take a policy."""

import dataclasses
from collections.abc import Mapping, Sequence

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.limits import MAX_EPISODE_STEPS
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.compiler.text import printable
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Player
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.networks.reading import Network, network_path, read_network
from gpcompile.runtime.networks.running import NetworkActor
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.transfer import graph_for

# The keys are "input", "output", "scale" and "state.INPUT".
NetworkOptions = Mapping[str, str] | None


def load_either(source: Policy | PathLike, network: NetworkOptions = None) -> Policy | Network:
    return load_each([source], network)[0]


def load_each(
    sources: Sequence[Policy | PathLike], network: NetworkOptions
) -> list[Policy | Network]:
    """Load policies and networks. The options apply to the networks that we did not write."""
    loaded = [
        read_network(path) if (path := network_path(source)) else load_policy(source)
        for source in sources
    ]
    if network and all(map(interface_of, loaded)):
        raise InputError("--network is only for an ONNX network that was trained elsewhere.")
    return [
        item._replace(options=network or {})
        if isinstance(item, Network) and not item.label
        else item
        for item in loaded
    ]


def interface_of(loaded: Policy | Network) -> Interface | None:
    """Return the interface that a policy or a network states. Other people's networks have none."""
    described = loaded if isinstance(loaded, Policy) else loaded.label
    return described.interface if described else None


def player_for(loaded: Policy | Network, task: Task) -> Player:
    return graph_for(loaded, task) if isinstance(loaded, Policy) else NetworkActor(loaded, task)


def with_seconds(task: Task, seconds: float | None) -> Task:
    """Return the task with episodes of so many seconds, if any are given."""
    if seconds is None:
        return task
    if (period := task.interface.period) is None:
        raise InputError(f"{task.name} states no period, so it has no seconds. Leave that out.")
    # Gymnasium's own time limit ends an episode.
    most = task.episode_steps if task.environment else MAX_EPISODE_STEPS
    if not 0.5 < seconds / period < most + 0.5:
        raise InputError(
            f"an episode of {task.name} lasts from {period:g} to {most * period:g} seconds, "
            f"not {seconds:g}."
        )
    for rule in task.requirements:
        needed = (
            (rule.limit or 0) if rule.summary == "settling_time" and rule.sign > 0 else rule.start
        )
        if needed >= seconds:
            raise InputError(
                f"the requirement {printable(rule.name)} needs an episode of over {needed:g} "
                "seconds."
            )
    return dataclasses.replace(task, episode_steps=round(seconds / period))


def open_judge(task: Task, engine: str, seed: int, episodes: int) -> Judge:
    opened = open_engine(task, engine.lower(), width=episodes)
    opened.episode_steps = task.episode_steps  # which `with_seconds` may have changed
    return Judge(task, opened, seed, episodes)


def operations_of(loaded: Policy | Network) -> int:
    return count_operations(graph_of(loaded)) if isinstance(loaded, Policy) else loaded.operations
