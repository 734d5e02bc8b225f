"""A task file's observations, reward and failure, as one graph over MuJoCo's data."""

import functools
from typing import NamedTuple

from msgspec.structs import replace

from gpcompile.compiler.ir.angles import turn_in
from gpcompile.compiler.ir.expansion import ensure_expanded
from gpcompile.compiler.ir.graph import Builder, Graph, prune
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.tasks.file.actions import Motors
from gpcompile.runtime.tasks.file.quantities import Quantities
from gpcompile.runtime.tasks.file.reader import TaskReader
from gpcompile.runtime.tasks.file.requirements import Monitor, read_monitor
from gpcompile.runtime.tasks.file.schema import TaskFile
from gpcompile.runtime.tasks.file.units import observation_signal, term_units


class Equations(NamedTuple):
    graph: Graph  # expanded. It gives each observation, the `outputs`, and then each of `fails`
    # For each input, a place in a field: one of MjData, "touches", or one of `COMPUTED`.
    readings: list[tuple[str, int]]
    observations: tuple[Signal, ...]
    outputs: tuple[str, ...]  # the names of the graph's other outputs
    passes: int  # the longest chain of observations that each read the one before
    fails: tuple[str, ...]  # the text of each entry
    monitor: Monitor  # the requirements and the score


def read_equations(file: TaskFile, quantities: Quantities, motors: Motors) -> Equations:
    reader = TaskReader(file, quantities)
    reader.define("time", reader.read("time", 0), "the time")
    for k, action in enumerate(motors.signals):
        with file.at("actions", action.name):
            reader.define(action.name, reader.read("action", k), "an action")
        reader.units[reader.read("action", k)] = action.unit
    for k, name in enumerate(file.commands):
        with file.at("commands", name):
            reader.define(name, reader.read("command", k), "a command")
    signals = []
    true_values = []
    before = dict(reader.defined)
    for name, observation in file.observations.items():
        reader.mentioned = {}
        node = reader.single(observation.value, "observations", name)
        with file.at("observations", name):
            reader.define(name, node, "an observation")
            terms = term_units(reader.nodes, node, reader.units)
            signal = observation_signal(name, observation, terms, reader.angles.jump_of(node))
        reader.units[node] = signal.unit
        if signal.wraps and not reader.angles.jump_of(node):  # such as a hinge with an encoder
            reader.angles.turns[node] = turn_in(signal.unit)
        signals.append(replace(signal, meaning=reader.meaning(node)))
        true_values.append(node)
    reward = file.settings.reward
    outputs = {"reward": reader.const(0) if reward is None else reader.program(reward, "reward")}
    failures = reader.read_failures()
    outputs["fails"] = functools.reduce(
        functools.partial(reader.apply, "max"), failures.values() or [reader.const(0)]
    )
    monitor = read_monitor(reader, motors, true_values, outputs["fails"])
    observations = reader.read_as_measured(before)
    ends = [*observations, *outputs.values(), *failures.values()]
    written = ensure_expanded(prune(reader.nodes, ends)[0])
    builder = Builder()
    built = builder.copy(written)
    graph = builder.finish([built[k] for k in written.outputs])
    readings = list(reader.readings)
    passes = _passes(graph, readings)
    return Equations(
        graph, readings, tuple(signals), tuple(outputs), passes, tuple(failures), monitor
    )


def _passes(graph: Graph, readings: list[tuple[str, int]]) -> int:
    """Count the evaluations after which every node that reads a measured value is right."""
    passes: list[int] = []
    for op, args, value in graph.nodes:
        if op == "input" and readings[value][0] == "measured":
            passes.append(1 + passes[graph.outputs[readings[value][1]]])
        else:
            passes.append(max((passes[arg] for arg in args), default=1))
    return max(passes)
