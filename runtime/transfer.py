"""Connecting a policy to a task, or to another policy's signals."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.expansion import ensure_expanded
from gpcompile.compiler.ir.graph import FILTERS, Builder, Graph, has_memory, inputs_read, prune
from gpcompile.compiler.ir.identifiers import ascii_word
from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.interface import (
    Interface,
    Signal,
    are_numbered,
    bounds_of,
    guard,
    names_of,
    stretch_of,
)
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.tasks import is_normalised
from gpcompile.runtime.tasks.task import Task


class Wiring(NamedTuple):
    observations: list[int | None]  # for each of the policy's, the other side's; None if unread
    actions: list[int]  # for each of the other side's, the policy's


def wiring(source: Interface, read: Collection[int], other: Interface) -> Wiring:
    """Connect signals by name where both sides name them, and otherwise by position.

    `read` are the observations that the policy uses.
    """
    owner = other.task or "the other policy"
    numbered = any(are_numbered(side.observations) for side in (source, other))
    sizes = [(len(side.observations), len(side.actions)) for side in (source, other)]
    if sizes[0][1] != sizes[1][1] or (numbered and sizes[0] != sizes[1]):
        has, needs = (f"{inputs} observations and {outputs} actions" for inputs, outputs in sizes)
        raise InputError(f"the policy has {has}, but {owner} has {needs}.")
    inputs = [
        None
        if k not in read
        else k
        if numbered
        else _place(signal, other.observations, "observation", owner)
        for k, signal in enumerate(source.observations)
    ]
    outputs = list(range(len(source.actions)))
    if len(outputs) > 1 and not any(are_numbered(side.actions) for side in (source, other)):
        outputs = [_place(signal, other.actions, "action", owner) for signal in source.actions]
        if len(set(outputs)) < len(outputs):
            raise InputError("each of the policy's actions needs a name of its own.")
    return Wiring(inputs, np.argsort(outputs).tolist())


def _place(signal: Signal, others: Sequence[Signal], what: str, owner: str) -> int:
    """Find a signal among the others.

    A name may be in another letter case, or spelt as a controller spells it.
    """
    names = names_of(others)
    for spell in (str, lambda name: ascii_word(name, "value").lower()):
        places = [k for k, name in enumerate(names) if spell(name) == spell(signal.name)]
        if len(places) == 1:
            unit = others[places[0]].unit
            if signal.unit and unit and signal.unit != unit:
                raise InputError(
                    f"the policy has {signal.name} in {signal.unit}, but {owner} in {unit}."
                )
            return places[0]
    raise InputError(
        f"{owner} lacks one of the policy's signals: {unknown(what, signal.name, names)} "
        "Rename it in the policy. To go by position, name them i0, i1, .. and o0, o1, .."
    )


def rewire(graph: Graph, wires: Wiring) -> Graph:
    nodes = [
        node._replace(value=wires.observations[int(node.value)] or 0)
        if node.op == "input"
        else node
        for node in graph.nodes
    ]
    nodes = [
        node._replace(value=(wires.actions.index(node.value[0]), *node.value[1:]))
        if node.op == "prev_action"
        else node
        for node in nodes
    ]
    return prune(nodes, [graph.outputs[k] for k in wires.actions])[0]


def as_read_by(policy: Policy, task: Interface, observations: Any) -> Any:
    """Return a task's observations (..., n), in the policy's order."""
    wires = wiring(policy.interface, inputs_read(graph_of(policy)), task)
    return observations[..., [place or 0 for place in wires.observations]]


def start_for(policy: Policy, task: Task) -> Graph:
    """Return the policy as the start of a search on this task. Its own clip must not matter."""
    graph = graph_of(policy)
    wires = wiring(policy.interface, inputs_read(graph), task.interface)
    for k, of_task in zip(wires.actions, task.interface.actions, strict=True):
        of_policy = policy.interface.actions[k]
        if not _covers(of_policy, of_task):
            raise InputError(
                f"the policy limits {of_policy.name} to {list(bounds_of(of_policy))}, "
                f"but {task.name} takes {list(bounds_of(of_task))}."
            )
    if any(node.op in FILTERS and node.value != task.interface.period for node in graph.nodes):
        raise InputError(f"the policy's filters are for another period than that of {task.name}.")
    return rewire(graph, wires)


def graph_for(policy: Policy, task: Task) -> Graph:
    """Return the policy's controller, own guard and clip included, as it would drive this task.

    Where -1 to 1 stands for a motor's whole range on only one side, as between one of Brax's
    tasks and another simulator, one range is stretched onto the other.
    """
    graph = graph_of(policy)
    return adapter_for(policy.interface, inputs_read(graph), task)(graph)


def adapter_for(source: Interface, read: Collection[int], task: Task) -> Callable[[Graph], Graph]:
    """Return a function that does as `graph_for`, for any graph that reads only these."""
    wires = wiring(source, read, task.interface)
    actions = [source.actions[k] for k in wires.actions]
    note_period(source, task.interface)
    _check_holds(source, wires, task)
    if _guards(actions) == _guards(task.interface.actions):
        return lambda graph: rewire(graph, wires)
    stretches = stretches_for(source, actions, task)
    if task.setup.inputs.drops:
        _check_rests(actions, stretches, task)
    return lambda graph: _with_guards(rewire(graph, wires), actions, stretches)


def _check_holds(source: Interface, wires: Wiring, task: Task) -> None:
    """Refuse holds that differ from the task's if it has dropouts, and otherwise note them.

    A task's sensors apply its holds, so under dropouts they must be the controller's too.
    """
    for of_policy, place in zip(source.observations, wires.observations, strict=True):
        if place is None or of_policy.hold == (of_task := task.interface.observations[place]).hold:
            continue
        text = f"the policy holds {of_policy.name} for {of_policy.hold} calls, "
        text += f"but {task.name} for {of_task.hold}."
        if task.setup.inputs.drops:
            raise InputError(
                f"{text} Write hold = {of_policy.hold} beside that observation, or give the "
                "policy the task's hold: export it, and import that file with --task."
            )
        notify(f"Note: {text}")


def _check_rests(
    actions: Sequence[Signal], stretches: Sequence[tuple[float, float, float]], task: Task
) -> None:
    """Refuse rests that differ from the task's.

    An engine answers a missing reading with the task's rests, so they must be the policy's.
    """
    of_policy, of_task = (
        guard(np, np.float32(np.nan), signals) for signals in (actions, task.interface.actions)
    )
    if stretches:
        middles, gains, offsets = np.transpose(stretches)
        of_policy = (of_policy - middles) * gains + offsets
    for action, rest, other in zip(actions, of_policy, of_task, strict=True):
        if not math.isclose(rest, other, rel_tol=1e-6, abs_tol=1e-9):
            raise InputError(
                f"when a reading is missing, the policy gives {action.name} = {rest:g}, but "
                f"{task.name} rests at {other:g}. Give both the same rest, or turn dropout off."
            )


def _with_guards(
    graph: Graph, actions: Sequence[Signal], stretches: Sequence[tuple[float, float, float]]
) -> Graph:
    builder = Builder()
    values = builder.copy(graph := ensure_expanded(graph))
    outputs = []
    for k, (output, action) in enumerate(zip(graph.outputs, actions, strict=True)):
        value = _add_guard(builder, values[output], action, has_memory(graph))
        if stretches:
            for op, constant in zip(("sub", "mul", "add"), stretches[k], strict=True):
                value = builder.apply(op, value, builder.const(constant))
        outputs.append(value)
    return builder.finish(outputs)


def note_period(source: Interface, task: Interface) -> None:
    if source.period and task.period and source.period != task.period:
        notify(f"Note: the policy is for a period of {source.period:g} s, not {task.period:g} s.")


def stretches_for(
    source: Interface, actions: Sequence[Signal], task: Task
) -> list[tuple[float, float, float]]:
    """Return what to subtract, multiply by and add for each action, or [] if none is stretched."""
    if _guards(actions) == _guards(task.interface.actions):
        return []
    if source.task is None or is_normalised(source.task) == task.normalised:
        return []
    notify(f"Note: each action's range is stretched onto that of {task.name}.")
    pairs = zip(map(stretch_of, actions), map(stretch_of, task.interface.actions), strict=True)
    return [(middle, gain / (old or 1), offset) for (old, middle), (gain, offset) in pairs]


def _guards(actions: Sequence[Signal]) -> list[tuple[float, ...]]:
    return [(*bounds_of(action), action.rest or 0) for action in actions]


def _add_guard(builder: Builder, raw: int, action: Signal, keeps_nan: bool) -> int:
    """Add the controller's guard, in its own operators. With memory, an engine must see a NaN."""
    apply = builder.apply
    const = builder.const
    low, high = bounds_of(action)
    clipped = apply("min", apply("max", raw, const(low)), const(high))
    if keeps_nan:
        return clipped
    is_number = apply("lt", clipped, const(math.inf))
    rest = const(min(max(action.rest or 0.0, low), high))
    otherwise = apply("mul", apply("sub", const(1), is_number), rest)
    return apply("add", apply("where", is_number, clipped), otherwise)


def _covers(outer: Signal, inner: Signal) -> bool:
    low, high = bounds_of(outer)
    least, most = bounds_of(inner)
    return low <= least and most <= high
