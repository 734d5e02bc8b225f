"""A task file as a plant, for one case of its conditions and with its commands held still."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpcompile.compiler.ir.evaluation import Arithmetic, evaluate
from gpcompile.compiler.ir.expansion import cells_of
from gpcompile.compiler.ir.graph import drivers, inputs_read, prune
from gpcompile.runtime.conditions.factors import varied_model
from gpcompile.runtime.linear.differences import EXACT, LOCAL, cell_drivers, stack_columns
from gpcompile.runtime.linear.plant import Plant, Reading
from gpcompile.runtime.linear.tangent import Floats
from gpcompile.runtime.tasks.file.governor import step_mujoco
from gpcompile.runtime.tasks.file.scenario import Scenario, _uniform, first_state
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Cases

_SHIFTS = (-7.3, -0.4, 0.4, 7.3)  # by which a position is moved, to see whether the task cares


def scenario_of(task: Task) -> Scenario | None:
    """Return None unless the task is a task file."""
    arguments = getattr(task.mujoco and task.mujoco.stepper, "args", ())
    return next((x for x in arguments if isinstance(x, Scenario)), None)


def plant_of(
    task: Task,
    case: Cases | None = None,
    commands: Sequence[float] | None = None,
    time: float = 0.0,
) -> "FilePlant | None":
    """Return the plant for one seed or one record of `make_cases`, if the task is a task file.

    Without a case, each condition and command is in the middle of its range, and the delay is the
    longest.
    """
    if (scenario := scenario_of(task)) is None:
        return None
    if case is None:
        return FilePlant(scenario, None, commands, time)
    given = scenario.setup.inputs.unpack(np.reshape(case, 1))
    parameters = scenario.setup.draw(np, given.key, given.parameters)[0]
    if commands is None:
        commands = _commands_of(scenario, given, time)
    return FilePlant(scenario, parameters, commands, time, _start_of(scenario, case))


def _commands_of(scenario: Scenario, given: Any, time: float) -> list[float]:
    step = round(time / scenario.period)
    return [
        float(_uniform(np, draw, given.key, 2**16 + k, step // lasts if lasts else 0)[0])
        for k, (draw, lasts) in enumerate(scenario.commands)
    ]


class FilePlant(Plant):
    def __init__(
        self,
        scenario: Scenario,
        parameters: ArrayLike | None = None,
        commands: Sequence[float] | None = None,
        time: float = 0.0,
        start: dict[str, Any] | None = None,
    ) -> None:
        setup, motors = scenario.setup, scenario.motors
        self.scenario = scenario
        self.parameters = np.asarray(
            _usual_parameters(scenario) if parameters is None else parameters
        )
        middles = [(draw.low + draw.high) / 2 for draw, _ in scenario.commands]
        self.commands = np.array(middles if commands is None else commands, float)
        self.time = time
        self._cells = len(cells_of(scenario.equations.graph))
        self._fields = scenario.fields_read()
        self._inputs = inputs_read(scenario.equations.graph)
        self._bias = setup.value(np, "bias", self.parameters) if "bias" in setup.places else 0.0
        model = varied_model(scenario.model, setup, self.parameters)
        periods, more = setup.delay(np, self.parameters)
        buffered = np.ceil(model.actuator_delay[motors.actuators] / model.opt.timestep - 1e-6)
        delay_steps = periods * scenario.substeps + more + buffered
        senses_action = "sensordata" in self._fields and _senses_forces(model, self._fields)
        super().__init__(
            model, scenario.substeps, motors.signals, delay_steps, self._cells, senses_action
        )
        self._track_what_is_observed()
        self.observation_lags = _observation_lags(scenario, self.parameters)
        fixed = scenario.start.fixed
        self.data.mocap_pos, self.data.mocap_quat = fixed["mocap_pos"], fixed["mocap_quat"]
        self.start = self._started(start or _middle_start(scenario))
        self._stopped_clocks = self.start[self.memory][self._clocks]

    def drawn_start(self, seed: int = 0) -> Floats:
        return self._started(_start_of(self.scenario, np.uint64(seed)))

    def _started(self, fields: dict[str, Any]) -> Floats:
        state = self.state_at(fields["qpos"], fields["qvel"])
        state[self.act] = fields["act"]
        mujoco.mj_normalizeQuat(self.model, state[self.qpos])
        return state

    def ctrl_of(self, action: Floats) -> Floats:
        ctrl = np.array(self.scenario.motors.rest, float)
        ctrl[self.scenario.motors.actuators] = action
        return ctrl

    def simulate(self, model: Any, count: int) -> None:
        step_mujoco(self.scenario.motors.governor, model, self.data, count)

    def read(self, states: Floats) -> Reading:
        return self._evaluate(states, EXACT)

    def read_nearby(self, states: Floats) -> Reading:
        return self._evaluate(states, LOCAL)

    def ignored(self, state: Floats) -> NDArray[np.bool_]:
        """Find the cyclic positions that no reward, failure or requirement reads."""
        found = self.cyclic(state, state[self.last_action])
        for dof in np.flatnonzero(found):
            shifts = np.outer([0, *_SHIFTS], np.arange(self.size) == dof)
            moved = [self.move(state, shift) for shift in shifts]
            if self._cells:  # or a filter would take the shift for a jump
                action = state[self.last_action]
                moved = [self.state_at(x[self.qpos], x[self.qvel], action) for x in moved]
            outputs = np.array(list(self.read(np.array(moved)).outputs.values()))
            found[dof] = np.allclose(outputs, outputs[:, :1], rtol=1e-7, atol=1e-9, equal_nan=True)
        return found

    def _track_what_is_observed(self) -> None:
        """Add the filters and last actions that observations read. Clocks are held still."""
        graph, readings = self.scenario.equations.graph, self.scenario.equations.readings
        observed = prune(graph.nodes, graph.outputs[: len(self.scenario.equations.observations)])[1]
        sources = [readings[graph.nodes[k].value] for k in observed if graph.nodes[k].op == "input"]
        actions = sorted(index for field, index in sources if field == "action")
        driven = [any(readings[k][0] != "time" for k in read) for read in cell_drivers(graph)]
        self._clocks = np.flatnonzero(np.logical_not(driven))
        self._stopped_clocks: Floats | None = None  # their values, once they have started
        cells = [k for k, node in enumerate(cells_of(graph)) if node in observed and driven[k]]
        more = [self.last_action.start + k for k in actions] + [
            self.memory.start + k for k in cells
        ]
        self.tracked = np.array([*self.tracked, *more], int)

    def _evaluate(self, states: Floats, arithmetic: Arithmetic) -> Reading:
        equations, shape = self.scenario.equations, states.shape[:-1]
        graph, size = equations.graph, len(equations.observations)
        tables = self._tables(states)
        tables["measured"] = np.zeros((*shape, size))
        memory = np.moveaxis(states[..., self.memory], -1, 0)
        for _ in range(equations.passes):
            places = {k: equations.readings[k] for k in self._inputs}
            inputs = {k: tables[field][..., index][()] for k, (field, index) in places.items()}
            with np.errstate(all="ignore"):
                values = evaluate(graph, inputs, memory, arithmetic)
            ends = stack_columns([values[k] for k in graph.outputs], shape)
            tables["measured"] = ends[..., :size] + self._bias
        outputs = {name: ends[..., k] for k, name in enumerate(equations.outputs, size)}
        updates = stack_columns([values[graph.nodes[k].value] for k in cells_of(graph)], shape)
        if self._stopped_clocks is not None:
            updates[..., self._clocks] = self._stopped_clocks
        return Reading(tables["measured"], outputs, updates)

    def _tables(self, states: Floats) -> dict[str, Floats]:
        """Return each field that the equations read, flat along its last axis."""
        tables = {
            "qpos": states[..., self.qpos],
            "qvel": states[..., self.qvel],
            "action": states[..., self.last_action],
            "command": self.commands,
            "time": np.array([self.time]),
        }
        rows: dict[str, list[Floats]] = {x: [] for x in self._fields if x not in tables}
        for state in states.reshape(-1, states.shape[-1]) if rows else ():
            data = self.pose(state)
            for field, column in rows.items():
                is_touches = field == "touches"
                column.append(
                    _touches(self.model, data) if is_touches else getattr(data, field).flatten()
                )
        return tables | {x: np.reshape(rows[x], (*states.shape[:-1], -1)) for x in rows}


def _touches(model: Any, data: Any) -> Floats:
    touches, contacts = np.zeros(model.nbody), data.contact
    geoms = contacts.geom[contacts.dist < contacts.includemargin].ravel()
    touches[model.geom_bodyid[geoms[geoms >= 0]]] = 1
    return touches


def _sensors_at(model: Any, addresses: list[int]) -> NDArray[np.intp]:
    return np.searchsorted(model.sensor_adr, addresses, "right") - 1


def _senses_forces(model: Any, fields: dict[str, list[int]]) -> bool:
    stages = model.sensor_needstage[_sensors_at(model, fields["sensordata"])]
    return bool((stages == int(mujoco.mjtStage.mjSTAGE_ACC)).any())


def _observation_lags(scenario: Scenario, parameters: Floats) -> Floats:
    """Return the mean age of each reading, which a slow or a late sensor gives it."""
    model, equations = scenario.model, scenario.equations
    held = np.maximum(model.sensor_interval[:, 0] - scenario.period, 0) / 2
    lags = np.zeros(len(equations.observations))
    for k, read in enumerate(drivers(equations.graph)[: len(lags)]):
        places = [equations.readings[x] for x in read]
        sensors = _sensors_at(model, [index for field, index in places if field == "sensordata"])
        lags[k] = (model.sensor_delay + held)[sensors].max(initial=0)
    if "every" in scenario.setup.places:
        lags += np.maximum(scenario.setup.value(np, "every", parameters) - scenario.period, 0) / 2
    return lags


def _usual_parameters(scenario: Scenario) -> Floats:
    setup = scenario.setup
    parameters = np.array(setup.ranges.mean(axis=0))
    if "delay" in setup.places:
        parameters[setup.places["delay"]] = setup.ranges[1, setup.places["delay"]]
    return parameters


def _middle_start(scenario: Scenario) -> dict[str, Any]:
    """Return the start with every drawn value in the middle of its range."""

    def middle(draw: Any) -> Any:
        return type(draw)(*[(draw.low + draw.high) / 2] * 2)

    start = scenario.start
    drawn = [(field, index, middle(draw)) for field, index, draw in start.drawn]
    turns = [
        x._replace(
            angles=list(map(middle, x.angles)),
            velocity=x.velocity and list(map(middle, x.velocity)),
        )
        for x in start.turns
    ]
    still = scenario._replace(start=start._replace(drawn=drawn, turns=turns))
    return _start_of(still, np.uint64(0))


def _start_of(scenario: Scenario, case: Any) -> dict[str, Any]:
    given = scenario.setup.inputs.unpack(np.reshape(case, 1))
    return {x: y[0] for x, y in first_state(np, scenario, given.key, given.start).items()}
