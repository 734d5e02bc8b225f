"""Which of a task's observations a replay can predict, and their values from MuJoCo's data."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.angles import turn_in
from gpcompile.compiler.ir.evaluation import arithmetic_of, evaluate
from gpcompile.compiler.ir.expansion import cells_of
from gpcompile.compiler.ir.graph import Graph, Node, inputs_read, prune
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.shooting.rig import Singles
from gpcompile.runtime.tasks.file.scenario import COMPUTED, Scenario

_LOGGED = ("measured", "action")  # inputs of the equations that a log has
_UNUSABLE = {"touches", *COMPUTED} - {*_LOGGED}  # a contact's flag has no slope
_FORGOTTEN = 0.01  # the share of a filter's start that may remain in a value that counts


class Sensors(NamedTuple):
    places: list[int]  # among the task's observations
    signals: list[Signal]
    graph: Graph  # with an output for each
    inputs: dict[int, tuple[str, int]]  # what each input of the graph reads
    warm_ups: list[int]  # the rows that each one's filters need to forget how they started
    left_out: list[str]  # logged observations of the physics that cannot be predicted

    @property
    def readings(self) -> list[tuple[str, int]]:
        """Return the entries of MuJoCo's data that they need."""
        return [entry for entry in self.inputs.values() if entry[0] not in _LOGGED]

    def predict(self, readings: Singles, logged: Singles, actions: Singles) -> list[Singles]:
        """Return each observation as [window, candidate, row], from the readings of `Shots`.

        `logged` has the task's observations and `actions` those before them, as [window, row, k].
        """
        arrays = dict(zip(self.readings, readings, strict=True))
        tables = {"measured": logged, "action": actions}
        inputs = {
            k: tables[field][:, None, :, index] if field in tables else arrays[field, index]
            for k, (field, index) in self.inputs.items()
        }
        return _run(self.graph, inputs)

    def subtract(self, sensor: int, values: Any, others: Any) -> Any:
        """Return a difference, which for an angle that wraps is the short way round."""
        difference = values - others
        signal = self.signals[sensor]
        if signal.wraps:
            turn = turn_in(signal.unit)
            difference -= turn * np.rint(difference / turn)
        return difference


def needed_observations(scenario: Scenario) -> list[int]:
    """Return those that a log must have. A joint's speed may be missing if its position is not."""
    equations, model = scenario.equations, scenario.model
    reads = {
        k: {
            equations.readings[place]
            for place in inputs_read(prune(equations.graph.nodes, [output])[0])
        }
        for k, output in enumerate(equations.graph.outputs[: len(equations.observations)])
    }
    positions = set().union(*reads.values())
    implied = {
        ("qvel", dof)
        for dof, joint in enumerate(model.dof_jntid)
        if ("qpos", model.jnt_qposadr[joint]) in positions
    }
    return [k for k, read in reads.items() if _is_physical(read - implied)]


def sensors_of(scenario: Scenario, logged: Collection[int], longest_warm_up: int) -> Sensors:
    """Return the `logged` observations that follow from the physics and from the log alone."""
    equations = scenario.equations
    nodes, readings = list(equations.graph.nodes), list(equations.readings)

    def read_by(place: int) -> tuple[Graph, set[tuple[str, int]]]:
        graph = prune(nodes, [equations.graph.outputs[place]])[0]
        return graph, {readings[k] for k in inputs_read(graph)}

    # A logged command stands in for itself wherever another observation reads it.
    for place in logged:
        if (read := read_by(place)[1]) and not _is_physical(read):
            nodes[equations.graph.outputs[place]] = Node("input", (), len(readings))
            readings.append(("measured", place))
    warm_ups: dict[int, int] = {}
    for place in logged:
        graph, read = read_by(place)
        lacks = any(
            field in _UNUSABLE or (field == "measured" and k not in logged) for field, k in read
        )
        if _is_physical(read):
            never = longest_warm_up + 1
            warm_ups[place] = never if lacks else _count_warm_up(graph, never)
    places = [k for k, rows in warm_ups.items() if rows <= longest_warm_up]
    graph = prune(nodes, [equations.graph.outputs[k] for k in places])[0]
    return Sensors(
        places=places,
        signals=[equations.observations[k] for k in places],
        graph=graph,
        inputs={k: readings[k] for k in inputs_read(graph)},
        warm_ups=[warm_ups[k] for k in places],
        left_out=[equations.observations[k].name for k in warm_ups if k not in places],
    )


def _is_physical(read: Collection[tuple[str, int]]) -> bool:
    return any(field not in ("touches", *COMPUTED) for field, _ in read)


def _count_warm_up(graph: Graph, most: int) -> int:
    """Count the rows until two runs agree, of which one started earlier on the same readings."""
    if not cells_of(graph):
        return 0
    walks = {
        k: 0.02 * np.random.default_rng(k).standard_normal((32, 2 * most), np.float32).cumsum(1)
        for k in inputs_read(graph)
    }
    (early,) = _run(graph, walks)
    (late,) = _run(graph, {k: walk[:, most:] for k, walk in walks.items()})
    differs = (early[:, most:] - late).std(axis=0) > _FORGOTTEN * early[:, most:].std()
    return int(np.flatnonzero(differs).max(initial=-1)) + 1


def _run(graph: Graph, inputs: dict[int, Any]) -> list[Singles]:
    """Evaluate the graph on inputs whose last axis is time. Without memory that takes one pass."""
    arithmetic = arithmetic_of(np, np.float32)
    cells = cells_of(graph)
    with np.errstate(all="ignore"):
        if not cells:
            values = evaluate(graph, inputs, (), arithmetic)
            return [values[k] for k in graph.outputs]
        shape = np.broadcast_shapes(*(values.shape for values in inputs.values()))
        outputs = np.empty((len(graph.outputs), *shape), np.float32)
        memory: list[Any] = [np.float32(0)] * len(cells)
        for row in range(shape[-1]):
            values = evaluate(
                graph, {k: series[..., row] for k, series in inputs.items()}, memory, arithmetic
            )
            memory = [values[graph.nodes[k].value] for k in cells]
            for output, k in zip(outputs, graph.outputs, strict=True):
                output[..., row] = values[k]
    return list(outputs)
