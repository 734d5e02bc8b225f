"""What a task file's episode is, for NumPy and JAX alike: one seed gives one start on any engine.

`xp` is the array module. Every array may have further axes in front.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.evaluation import arithmetic_of, evaluate
from gpcompile.compiler.ir.expansion import cells_of
from gpcompile.compiler.ir.graph import Graph, inputs_read
from gpcompile.runtime.cases import START_FIELDS, prefer_given
from gpcompile.runtime.conditions.draws import uniform, whole_part
from gpcompile.runtime.conditions.setup import COMMAND_STREAM, NO_CONDITIONS, Setup
from gpcompile.runtime.metrics import Metric, Outcome
from gpcompile.runtime.tasks.file.actions import Motors
from gpcompile.runtime.tasks.file.equations import Equations
from gpcompile.runtime.tasks.file.schema import Draw
from gpcompile.runtime.tasks.file.start import Start

FASTEST = 1e4  # rad/s or m/s of any joint; past it, a simulation has diverged
COMPUTED = {"action", "command", "time", "measured"}  # inputs that are not in MuJoCo's data


class Scenario(NamedTuple):
    """Plain data, so that it can be sent to another process."""

    model: Any
    period: float
    substeps: int
    start: Start
    motors: Motors
    commands: list[tuple[Draw, int]]  # each with the steps that it lasts, or 0 for all
    equations: Equations
    setup: Setup = NO_CONDITIONS

    @property
    def cells(self) -> int:
        """Return the size of an episode's memory: of the equations, the monitor and the sensors."""
        graphs = self.equations.graph, self.equations.monitor.graph
        return sum(len(cells_of(graph)) for graph in graphs) + self.setup.sensor_cells

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """Return the metrics that a task file adds to every task's."""
        failures = Metric("failures", "last", (len(self.equations.fails),))
        return failures, *self.equations.monitor.metrics

    def is_timed(self) -> bool:
        """Tell whether the equations read the time, or could count it in their memory."""
        graph, readings = self.equations.graph, self.equations.readings
        return bool(cells_of(graph)) or any(readings[k][0] == "time" for k in inputs_read(graph))

    def fields_read(self) -> dict[str, list[int]]:
        """Return the entries that the equations read in each field of MuJoCo's data."""
        fields: dict[str, list[int]] = {}
        for node in (*self.equations.graph.nodes, *self.equations.monitor.graph.nodes):
            if node.op == "input":
                field, index = self.equations.readings[int(node.value)]
                fields.setdefault(field, []).append(index)
        return {field: indices for field, indices in fields.items() if field not in COMPUTED}


def first_state(xp: Any, scenario: Scenario, key: Any, given: Any) -> dict[str, Any]:
    """Return qpos, qvel and act. The key (two uint32) draws each that is NaN in `given`."""
    start = scenario.start
    state = {name: list(start.fixed[name].astype(np.float32)) for name in START_FIELDS}
    streams = itertools.count()

    def sample(draw: Draw) -> Any:
        return _uniform(xp, draw, key, next(streams), 0)

    for field, index, draw in start.drawn:
        state[field][index] = sample(draw)
    for field, follower, leader, multiplier, offset in start.mimics:
        state[field][follower] = offset + multiplier * state[field][leader]
    for at, moves, angles, velocity in start.turns:
        (cr, sr), (cp, sp), (cy, sy) = ((xp.cos(a / 2), xp.sin(a / 2)) for a in map(sample, angles))
        w = cr * cp * cy + sr * sp * sy
        x = sr * cp * cy - cr * sp * sy
        y = cr * sp * cy + sr * cp * sy
        z = cr * cp * sy - sr * sp * cy
        state["qpos"][at + 3 : at + 7] = w, x, y, z
        if velocity:
            axis = _stack(xp, [x, y, z], key)
            local = _stack(xp, list(map(sample, velocity)), key)
            world = local + 2 * xp.cross(
                axis, xp.cross(axis, local) + xp.asarray(w)[..., None] * local
            )
            state["qvel"][moves : moves + 3] = [world[..., k] for k in range(3)]
    first = {name: _stack(xp, values, key) for name, values in state.items()}
    for name, values in scenario.setup.inputs.split_start(given).items():
        first[name] = prefer_given(xp, values, first[name])
    return first


class Reading(NamedTuple):
    observations: Any  # as the sensors have them
    outputs: dict[str, Any]  # the other equations by name, such as the reward
    memory: Any  # of the equations and the sensors, for the next step

    def outcome(self, valid: Any) -> Outcome:
        return Outcome(
            self.outputs["reward"], self.outputs["fails"] > 0, valid, metrics=self.outputs
        )


def evaluate_equations(
    xp: Any,
    scenario: Scenario,
    read: Callable[[str, int], Any],
    key: Any,
    parameters: Any,
    steps: Any,
    action: Any,
    memory: Any,
) -> Reading:
    """Evaluate them after `steps` (uint32) control steps. `read` looks into MuJoCo's data."""
    turns = steps[..., None] if steps.ndim else steps  # each episode may have its own

    def read_input(field: str, index: int) -> Any:
        if field == "command":
            return command_at(xp, scenario, key, parameters, index, steps)
        if field == "measured":
            return seen[..., index]
        if field == "time":
            return steps.astype(xp.int32).astype(xp.float32) * xp.float32(scenario.period)
        return action[..., index] if field == "action" else read(field, index)

    def run(graph: Graph, first_cell: int) -> tuple[Any, Any]:
        """Return a graph's outputs and its next memory."""
        cells = cells_of(graph)
        inputs = {k: read_input(*equations.readings[k]) for k in inputs_read(graph)}
        recalled = (memory[..., first_cell + k] for k in range(len(cells)))
        values = evaluate(graph, inputs, recalled, arithmetic_of(xp, xp.float32))
        ends = (*graph.outputs, *(graph.nodes[k].value for k in cells))
        both = _stack(xp, [values[k] for k in ends], key)
        return both[..., : len(graph.outputs)], both[..., len(graph.outputs) :]

    equations, setup = scenario.equations, scenario.setup
    size = len(equations.observations)
    monitor = equations.monitor
    sensor_memory = memory[..., memory.shape[-1] - setup.sensor_cells :]
    seen = xp.zeros((*steps.shape, size), xp.float32)
    # An observation that reads another's measured value is right one pass after that one.
    for _ in range(equations.passes):
        ends, kept = run(equations.graph, 0)
        measured = setup.measure(xp, key, parameters, turns, ends[..., :size])
        seen, sensors = setup.renew(xp, key, parameters, turns, measured, sensor_memory)
    outputs = {name: ends[..., k] for k, name in enumerate(equations.outputs, size)}
    outputs["failures"] = ends[..., size + len(equations.outputs) :]
    watched, summaries = run(monitor.graph, kept.shape[-1])
    outputs |= monitor.split_outputs(watched)
    next_memory = xp.concatenate([kept, summaries, sensors], -1)
    return Reading(setup.deliver(xp, seen, sensors), outputs, next_memory)


def command_at(
    xp: Any, scenario: Scenario, key: Any, parameters: Any, index: int, steps: Any
) -> Any:
    """Return a command after `steps` (uint32). Its first value is a parameter of the episode."""
    draw, lasts = scenario.commands[index]
    if "command" in scenario.setup.places:
        first = parameters[..., scenario.setup.places["command"][index]]
    else:
        first = _uniform(xp, draw, key, COMMAND_STREAM + index, 0)
    if not lasts:
        return first
    turn = whole_part(xp, steps[..., None] if steps.ndim else steps, lasts)
    later = _uniform(xp, draw, key, COMMAND_STREAM + index, turn)
    return xp.where(steps.astype(xp.int32) < lasts, first, later)


def _stack(xp: Any, values: list[Any], key: Any) -> Any:
    columns = xp.stack(xp.broadcast_arrays(xp.zeros(key.shape[:-1], xp.float32), *values), axis=-1)
    return columns[..., 1:].astype(xp.float32)


def _uniform(xp: Any, draw: Draw, key: Any, stream: int, turn: Any) -> Any:
    return draw.low + (draw.high - draw.low) * uniform(xp, key, [stream], turn)[..., 0]
