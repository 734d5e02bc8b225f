"""What a task file's episode is, for NumPy and JAX alike: one seed gives one start on any engine.

`xp` is the array module. Every array may have further axes in front.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.expansion import cells_of
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.runtime.conditions.draws import uniform, whole_part
from gpcompile.runtime.conditions.setup import NO_CONDITIONS, Setup
from gpcompile.runtime.tasks.file.actions import Motors
from gpcompile.runtime.tasks.file.equations import Equations
from gpcompile.runtime.tasks.file.schema import Draw
from gpcompile.runtime.tasks.file.start import Start

FASTEST = 1e4  # rad/s or m/s of any joint; past it, a simulation has diverged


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
        return len(cells_of(self.equations.graph))

    def fields_read(self) -> dict[str, list[int]]:
        fields: dict[str, list[int]] = {}
        for node in self.equations.graph.nodes:
            if node.op == "input":
                field, index = self.equations.readings[int(node.value)]
                fields.setdefault(field, []).append(index)
        return fields


def first_state(xp: Any, start: Start, key: Any) -> tuple[Any, Any]:
    """qpos and qvel. A key is two uint32."""
    state = {name: list(start.fixed[name].astype(np.float32)) for name in ("qpos", "qvel")}
    streams = itertools.count()

    def drawn(draw: Draw) -> Any:
        return _uniform(xp, draw, key, next(streams), 0)

    for field, index, draw in start.drawn:
        state[field][index] = drawn(draw)
    for at, moves, angles, velocity in start.turns:
        (cr, sr), (cp, sp), (cy, sy) = ((xp.cos(x / 2), xp.sin(x / 2)) for x in map(drawn, angles))
        w, x = cr * cp * cy + sr * sp * sy, sr * cp * cy - cr * sp * sy
        y, z = cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy
        state["qpos"][at + 3 : at + 7] = w, x, y, z
        if velocity:
            axis, local = (
                _stacked(xp, own, key) for own in ([x, y, z], list(map(drawn, velocity)))
            )
            world = local + 2 * xp.cross(
                axis, xp.cross(axis, local) + xp.asarray(w)[..., None] * local
            )
            state["qvel"][moves : moves + 3] = [world[..., k] for k in range(3)]
    return _stacked(xp, state["qpos"], key), _stacked(xp, state["qvel"], key)


class Reading(NamedTuple):
    observations: Any  # as the sensors have them
    reward: Any
    fails: Any
    memory: Any  # of the equations, for the next step


def evaluated(
    xp: Any,
    scenario: Scenario,
    read: Callable[[str, int], Any],
    key: Any,
    steps: Any,
    action: Any,
    memory: Any,
) -> Reading:
    """After `steps` (uint32) control steps. `read` gives an entry of MuJoCo's data."""
    turns = steps[..., None] if steps.ndim else steps  # each episode may have its own

    def given(field: str, index: int) -> Any:
        if field == "command":
            draw, lasts = scenario.commands[index]
            turn = whole_part(xp, turns, lasts) if lasts else 0
            return _uniform(xp, draw, scenario.setup.start_key(xp, key), 2**16 + index, turn)
        if field == "time":
            return steps.astype(xp.int32).astype(xp.float32) * xp.float32(scenario.period)
        return action[..., index] if field == "action" else read(field, index)

    graph, readings, observations = scenario.equations
    cells, values = cells_of(graph), list[Any]()
    for k, (op, args, value) in enumerate(graph.nodes):
        if args:
            values.append(OPERATORS[op].formula(xp, *(values[arg] for arg in args)))
        elif op == "const":
            values.append(xp.float32(value))
        else:
            values.append(given(*readings[value]) if op == "input" else memory[..., cells.index(k)])
    ends = [*graph.outputs, *(graph.nodes[k].value for k in cells)]
    outputs, size = _stacked(xp, [values[k] for k in ends], key), len(observations)
    seen = scenario.setup.measured(xp, key, turns, outputs[..., :size])
    return Reading(seen, outputs[..., size], outputs[..., size + 1] > 0, outputs[..., size + 2 :])


def _stacked(xp: Any, values: list[Any], key: Any) -> Any:
    return xp.stack(xp.broadcast_arrays(key[..., 0], *values)[1:], axis=-1).astype(xp.float32)


def _uniform(xp: Any, draw: Draw, key: Any, stream: int, turn: Any) -> Any:
    return draw.low + (draw.high - draw.low) * uniform(xp, key, [stream], turn)[..., 0]
