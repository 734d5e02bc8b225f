"""Running a policy on another task than its own."""

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import Graph, Node
from gpcompile.compiler.policy.policy import Interface, Policy, Signal, graph_of, stretch_of
from gpcompile.runtime.log import notify
from gpcompile.runtime.tasks.brax.catalog import TASKS


def check_sizes(own: Interface, task: Interface) -> None:
    sizes = [(len(x.observations), len(x.actions)) for x in (own, task)]
    if sizes[0] != sizes[1]:
        has, needs = (f"{seen} observations and {done} actions" for seen, done in sizes)
        raise InputError(f"the policy has {has}, but {task.task} has {needs}.")


def check_bounds(own: Interface, task: Interface) -> None:
    for mine, theirs in zip(own.actions, task.actions, strict=True):
        if _ends(mine) != _ends(theirs):
            raise InputError(
                f"the policy limits {mine.name} to {_ends(mine)}, "
                f"but {task.task} takes {_ends(theirs)}."
            )


def graph_for(policy: Policy, task: Interface) -> Graph:
    """The policy's controller, own guard and clip included, as it would drive this task.

    In Brax's tasks, -1 to 1 stands for a motor's whole range. So between one of them and another
    simulator, one range is stretched onto the other.
    """
    own, graph = policy.interface, graph_of(policy)
    check_sizes(own, task)
    if own.period and task.period and own.period != task.period:
        notify(f"Note: the policy is for a period of {own.period:g} s, not {task.period:g} s.")
    if list(map(_ends, own.actions)) == list(map(_ends, task.actions)):
        return graph
    stretches = own.task is not None and (own.task in TASKS) != (task.task in TASKS)
    if stretches:
        notify(f"Note: each action's range is stretched onto that of {task.task}.")
    nodes, outputs = list(graph.nodes), []

    def apply(op: str, value: int, constant: float) -> int:
        nodes.extend([Node("const", (), constant), Node(op, (value, len(nodes)))])
        return len(nodes) - 1

    for value, mine, theirs in zip(graph.outputs, own.actions, task.actions, strict=True):
        low, high = _ends(mine)
        value = apply("min", apply("max", value, low), high)
        if stretches:
            (old_gain, old_offset), (gain, offset) = stretch_of(mine), stretch_of(theirs)
            scaled = apply("mul", apply("sub", value, old_offset), gain / (old_gain or 1))
            value = apply("add", scaled, offset)
        outputs.append(value)
    return Graph(tuple(nodes), tuple(outputs))


def _ends(action: Signal) -> list[float]:
    return [action.low or 0.0, action.high or 0.0]
