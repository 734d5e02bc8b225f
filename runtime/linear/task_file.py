"""A task file as a plant, for one case of its conditions and with its commands held still."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpcompile.compiler.ir.evaluation import Arithmetic, evaluate
from gpcompile.compiler.ir.expansion import cells_of
from gpcompile.compiler.ir.graph import Graph, find_action_inputs, inputs_read, prune
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.conditions.factors import varied_model
from gpcompile.runtime.linear.differences import EXACT, LOCAL, cell_drivers, stack_columns
from gpcompile.runtime.linear.plant import Plant, Reading
from gpcompile.runtime.tasks.file.governor import step_mujoco
from gpcompile.runtime.tasks.file.on_mujoco import touches_of
from gpcompile.runtime.tasks.file.scenario import Scenario, command_at, first_state
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Cases

_SHIFTS = (-7.3, -0.4, 0.4, 7.3)  # by which a position is moved, to see whether the task cares
_JUST_BEGUN = 1e-30  # seconds; at 0 itself, `initial(x)` would follow x


def plant_of(
    task: Task,
    case: Cases | None = None,
    commands: ArrayLike | None = None,
    time: float = 0.0,
) -> "FilePlant | None":
    """Return the plant for one seed or one record of `make_cases`, if the task is a task file.

    Without a case, each condition and command is in the middle of its range, and the delay is the
    longest.
    """
    if (scenario := task.scenario) is None:
        return None
    if case is None:
        return FilePlant(scenario, None, commands, time)
    commands = commands_of(scenario, case, time) if commands is None else commands
    parameters = _draw_case(scenario, case)[1][0]
    return FilePlant(scenario, parameters, commands, time, _draw_start(scenario, case))


def commands_of(scenario: Scenario, case: Cases, time: float = 0.0) -> list[float]:
    key, parameters = _draw_case(scenario, case)
    steps = np.array([round(time / scenario.period)], np.uint32)
    indices = range(len(scenario.commands))
    return [float(command_at(np, scenario, key, parameters, k, steps)[0]) for k in indices]


def _draw_case(scenario: Scenario, case: Cases) -> tuple[Any, Any]:
    """Return the case's key and its parameters, each as a batch of one."""
    given = scenario.setup.inputs.unpack(np.reshape(case, 1))
    return given.key, scenario.setup.draw(np, given.key, given.parameters)


class FilePlant(Plant):
    def __init__(
        self,
        scenario: Scenario,
        parameters: ArrayLike | None = None,
        commands: ArrayLike | None = None,
        time: float = 0.0,
        start: dict[str, Any] | None = None,
    ) -> None:
        setup = scenario.setup
        motors = scenario.motors
        self.scenario = scenario
        self.parameters = np.asarray(
            _choose_usual_parameters(scenario) if parameters is None else parameters
        )
        middles = [(draw.low + draw.high) / 2 for draw, _ in scenario.commands]
        self.commands = np.array(middles if commands is None else commands, float)
        self.time = time
        self._cells = len(cells_of(scenario.equations.graph))
        self._is_unread: dict[int, bool] = {}
        self._fields = scenario.fields_read()
        self._bias = setup.value(np, "bias", self.parameters) if "bias" in setup.places else 0.0
        model = varied_model(scenario.model, setup, self.parameters)
        periods, more = setup.delay(np, self.parameters)
        buffered = np.ceil(model.actuator_delay[motors.actuators] / model.opt.timestep - 1e-6)
        delay_steps = periods * scenario.substeps + more + buffered
        senses_action = "sensordata" in self._fields and _senses_forces(model, self._fields)
        super().__init__(
            model, scenario.substeps, motors.signals, delay_steps, self._cells, senses_action
        )
        self.observation_lags = _find_observation_lags(scenario, self.parameters)
        fixed = scenario.start.fixed
        self.data.mocap_pos, self.data.mocap_quat = fixed["mocap_pos"], fixed["mocap_quat"]
        # Clocks and `initial` values are held still, at what they were once the episode began.
        self._is_held = self._is_initial = np.zeros(self._cells, bool)
        self._held = np.zeros(self._cells)
        start = start or _find_middle_start(scenario)
        if self._cells:
            self._hold_still(self._started(start))
        self.start = self._started(start)
        self._track_what_is_observed()

    def drawn_start(self, seed: int = 0) -> Floats:
        return self._started(_draw_start(self.scenario, np.uint64(seed)))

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
        return self._evaluate(states, EXACT, max(self.time, _JUST_BEGUN))

    def read_nearby(self, states: Floats) -> Reading:
        return self._evaluate(states, LOCAL, max(self.time, _JUST_BEGUN))

    def watch(self, states: Floats) -> dict[str, Floats]:
        """Return what the requirements and the score make of each state, as a whole episode."""
        monitor = self.scenario.equations.monitor
        memory = np.zeros(len(cells_of(monitor.graph)))
        values = self._run(monitor.graph, self._read_tables(states), memory, EXACT)
        ends = stack_columns([values[k] for k in monitor.graph.outputs], states.shape[:-1])
        return monitor.split_outputs(ends)

    def merits(self, states: Floats) -> Floats:
        """Return the reward or score, then each requirement's margin up to 0, as [.., merit]."""
        monitor = self.scenario.equations.monitor
        watched = self.watch(states)
        reward = watched["reward"] if monitor.has_score else self.read(states).outputs["reward"]
        missed = np.minimum(
            watched["margin"][..., [not x.implied for x in monitor.requirements]], 0
        )
        merits: Floats = np.concatenate([reward[..., None], missed], axis=-1)
        return np.nan_to_num(merits)

    def ignored(self, state: Floats) -> NDArray[np.bool_]:
        """Find the cyclic positions that no reward, failure or requirement depends on."""
        return self.unread(state, self.cyclic(state, state[self.last_action]))

    def unread(self, state: Floats, positions: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Narrow a mask to the positions that no reward, failure or requirement depends on."""
        for dof in set(np.flatnonzero(positions).tolist()) - self._is_unread.keys():
            moved = [self.move(state, x * (np.arange(self.size) == dof)) for x in (0, *_SHIFTS)]
            # Filters start anew, or they would take the shift for a jump.
            action = state[self.last_action]
            states = np.array([self.state_at(x[self.qpos], x[self.qvel], action) for x in moved])
            outputs = [*self.read(states).outputs.values(), *self.watch(states).values()]
            table = np.nan_to_num(np.column_stack(outputs))
            self._is_unread[dof] = np.allclose(table, table[0], rtol=1e-7, atol=1e-9)
        return positions & [self._is_unread.get(k, False) for k in range(self.size)]

    def _hold_still(self, start: Floats) -> None:
        graph = self.scenario.equations.graph
        readings = self.scenario.equations.readings
        is_clock = [all(readings[k][0] == "time" for k in read) for read in cell_drivers(graph)]
        # An `initial` keeps whatever it is given, except at time 0.
        probe = start.copy()
        probe[self.memory] = given = 0.123
        at_zero, later = (self._evaluate(probe, EXACT, x).memory for x in (0, _JUST_BEGUN))
        self._is_initial = (later == given) & (at_zero != given)
        self._is_held = self._is_initial | is_clock
        self._held = np.where(self._is_initial, at_zero, start[self.memory])

    def _track_what_is_observed(self) -> None:
        """Add the filters and the last actions that observations read to a change."""
        equations = self.scenario.equations
        graph = equations.graph
        observed = prune(graph.nodes, graph.outputs[: len(equations.observations)])[1]
        inputs = [graph.nodes[k].value for k in observed if graph.nodes[k].op == "input"]
        places = sorted(equations.readings[k] for k in inputs)
        actions = [self.last_action.start + index for field, index in places if field == "action"]
        cells = np.flatnonzero(np.isin(cells_of(graph), list(observed)) & ~self._is_held)
        self.tracked = np.array([*self.tracked, *actions, *(self.memory.start + cells)], int)

    def _evaluate(self, states: Floats, arithmetic: Arithmetic, time: float) -> Reading:
        equations = self.scenario.equations
        shape = states.shape[:-1]
        graph = equations.graph
        size = len(equations.observations)
        tables = self._read_tables(states) | {"time": np.array([time]), "measured": np.zeros(size)}
        memory = np.moveaxis(
            np.where(self._is_initial, self._held, states[..., self.memory]), -1, 0
        )
        for _ in range(equations.passes):
            values = self._run(graph, tables, memory, arithmetic)
            ends = stack_columns([values[k] for k in graph.outputs], shape)
            tables["measured"] = ends[..., :size] + self._bias
        outputs = {name: ends[..., k] for k, name in enumerate(equations.outputs, size)}
        updates = stack_columns([values[graph.nodes[k].value] for k in cells_of(graph)], shape)
        return Reading(tables["measured"], outputs, np.where(self._is_held, self._held, updates))

    def _run(
        self, graph: Graph, tables: dict[str, Floats], memory: Floats, arithmetic: Arithmetic
    ) -> list[Any]:
        places = {k: self.scenario.equations.readings[k] for k in inputs_read(graph)}
        inputs = {k: tables[field][..., index][()] for k, (field, index) in places.items()}
        with np.errstate(all="ignore"):
            return evaluate(graph, inputs, memory, arithmetic)

    def _read_tables(self, states: Floats) -> dict[str, Floats]:
        """Return each field that the equations read, flat along its last axis."""
        tables = {
            "qpos": states[..., self.qpos],
            "qvel": states[..., self.qvel],
            "action": states[..., self.last_action],
            "command": self.commands,
            "time": np.array([self.time]),
        }
        rows: dict[str, list[Any]] = {x: [] for x in self._fields if x not in tables}
        for state in states.reshape(-1, states.shape[-1]) if rows else ():
            data = self.pose(state)
            for field, column in rows.items():
                read = touches_of(self.model, data) if field == "touches" else getattr(data, field)
                column.append(read.flatten())
        return tables | {x: np.reshape(rows[x], (*states.shape[:-1], -1)) for x in rows}


def _sensors_at(model: Any, addresses: list[int]) -> NDArray[np.intp]:
    return np.searchsorted(model.sensor_adr, addresses, "right") - 1


def _senses_forces(model: Any, fields: dict[str, list[int]]) -> bool:
    stages = model.sensor_needstage[_sensors_at(model, fields["sensordata"])]
    return bool((stages == int(mujoco.mjtStage.mjSTAGE_ACC)).any())


def _find_observation_lags(scenario: Scenario, parameters: Floats) -> Floats:
    """Return the mean age of each reading, which a slow or a late sensor gives it."""
    model = scenario.model
    equations = scenario.equations
    held = np.maximum(model.sensor_interval[:, 0] - scenario.period, 0) / 2
    lags = np.zeros(len(equations.observations))
    for k, read in enumerate(find_action_inputs(equations.graph)[: len(lags)]):
        places = [equations.readings[x] for x in read]
        sensors = _sensors_at(model, [index for field, index in places if field == "sensordata"])
        lags[k] = (model.sensor_delay + held)[sensors].max(initial=0)
    if "every" in scenario.setup.places:
        lags += np.maximum(scenario.setup.value(np, "every", parameters) - scenario.period, 0) / 2
    return lags


def _choose_usual_parameters(scenario: Scenario) -> Floats:
    setup = scenario.setup
    parameters = np.array(setup.ranges.mean(axis=0))
    if "delay" in setup.places:
        parameters[setup.places["delay"]] = setup.ranges[1, setup.places["delay"]]
    return parameters


def _find_middle_start(scenario: Scenario) -> dict[str, Any]:
    """Return the start with every drawn value in the middle of its range."""

    def middle(draw: Any) -> Any:
        return type(draw)(*[(draw.low + draw.high) / 2] * 2)

    still = scenario._replace(start=scenario.start.map_draws(middle))
    return _draw_start(still, np.uint64(0))


def _draw_start(scenario: Scenario, case: Any) -> dict[str, Any]:
    given = scenario.setup.inputs.unpack(np.reshape(case, 1))
    return {x: y[0] for x, y in first_state(np, scenario, given.key, given.start).items()}
