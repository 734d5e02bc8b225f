"""Requirements measured on a log, whose columns stand in for the simulation."""

from typing import Any

import numpy as np

from gpcompile.compiler.ir.evaluation import FLOAT64, evaluate
from gpcompile.compiler.ir.expansion import cells_of
from gpcompile.compiler.ir.graph import Node, inputs_read, prune
from gpcompile.compiler.law.parsing import parse_formula
from gpcompile.compiler.law.tree import walk
from gpcompile.compiler.policy.interface import rests_of
from gpcompile.compiler.policy.requirements import Requirement
from gpcompile.runtime.tasks.file.scenario import Scenario


def measure_log(
    scenario: Scenario, observations: Any, actions: Any, resumed: bool = False
) -> dict[int, tuple[float, float]]:
    """Return the measured value and the limit of each requirement that the log can show.

    A row's readings come before its actions, so the first row is the state at time 0. A reading
    that is missing keeps its last value. A log that is `resumed` begins within an episode, so it
    shows only what must hold at every step.
    """
    monitor, readings = scenario.equations.monitor, scenario.equations.readings
    count = len(observations)
    if count < 2:
        return {}
    applied = np.vstack(
        [actions[0] if resumed else rests_of(scenario.motors.signals), actions[:-1]]
    )
    columns = {("time", 0): np.arange(count) * scenario.period}
    columns |= {("action", k): applied[:, k] for k in _logged_columns(actions)}
    inputs = {
        k: _fill_gaps(columns[reading]) for k, reading in enumerate(readings) if reading in columns
    }
    nodes = list(monitor.graph.nodes)
    for k in _logged_columns(observations):
        if (node := monitor.observed[k]) is not None and nodes[node].op != "const":
            nodes[node] = Node("input", (), len(readings) + k)
            inputs[len(readings) + k] = _fill_gaps(observations[:, k])
    pairs = zip(monitor.nodes_of("measured"), monitor.nodes_of("limit"), strict=True)
    shown = {
        k: pair
        for k, pair in enumerate(pairs)
        if inputs.keys() >= set(inputs_read(prune(nodes, pair)[0]))
        and (not resumed or _is_timeless(monitor.requirements[k]))
        and monitor.requirements[k].is_shown_by((count - 1) * scenario.period)
    }
    graph = prune(nodes, [node for pair in shown.values() for node in pair])[0]
    cells = cells_of(graph)
    memory = [0.0] * len(cells)
    read = inputs_read(graph)
    with np.errstate(all="ignore"):
        for row in range(count if shown else 0):
            values = evaluate(graph, {k: inputs[k][row] for k in read}, memory, FLOAT64)
            memory = [values[graph.nodes[k].value] for k in cells]
    ends = iter(graph.outputs)
    return {k: (float(values[next(ends)]), float(values[next(ends)])) for k in shown}


def _is_timeless(requirement: Requirement) -> bool:
    """Tell whether a requirement means the same in any part of an episode."""
    is_peak = requirement.summary == "peak" and not requirement.start and requirement.sign > 0
    if requirement.implied or not (is_peak or requirement.measure == "step"):
        return requirement.implied
    words = {part.word for line in parse_formula(requirement.text) for part in walk(line.body)}
    return words.isdisjoint(("time", "initial"))


def _logged_columns(table: Any) -> list[int]:
    return [k for k, column in enumerate(np.transpose(table)) if not np.isnan(column).all()]


def _fill_gaps(column: Any) -> Any:
    known = np.flatnonzero(~np.isnan(column))
    last_known = np.searchsorted(known, np.arange(len(column)), "right") - 1
    return np.asarray(column, float)[known[last_known.clip(min=0)]]
