"""A task file as a problem."""

import numpy as np

from gpcompile.compiler.ir.evaluation import evaluate
from gpcompile.compiler.ir.expansion import cells_of
from gpcompile.compiler.ir.graph import inputs_read
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import bounds_of
from gpcompile.compiler.policy.requirements import Requirement
from gpcompile.runtime.linear.differences import EXACT, stack_columns
from gpcompile.runtime.linear.task_file import FilePlant
from gpcompile.runtime.tasks.file.scenario import Scenario, first_state
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.starts.problem import STARTS, JudgedPlant, Problem, sensor_flaws

# Commands lie this far off the middle, where a command such as sign(side) has no value to follow.
_OFF_CENTRE = 1e-7
# The end of each condition's range at which the robot responds fastest: 0 is low, and 1 is high.
_QUICK_ENDS = {"mass": 0, "added_mass": 0, "damping": 0, "strength": 1}
_BEYOND = 0.25  # a goal such as "faster than 1" is aimed at this share beyond its limit


class JudgedFilePlant(FilePlant, JudgedPlant):
    """The aims are the reward or the score, `fails`, and then the user's requirements."""

    has_score = False

    def losses(self, states: Floats) -> Floats:
        first_calls = states.copy()
        first_calls[:, self.memory] = 0  # so that a filter gives its input, and a rate gives 0
        outputs = self.read(first_calls).outputs
        monitor = self.scenario.equations.monitor
        watched = self._watch(first_calls)
        columns = [-outputs["reward"], outputs["fails"] - 0.5]
        if self.has_score:
            columns[0] = -watched[monitor.graph.outputs[-1]]
        groups = map(monitor.nodes_of, ("signal", "goal", "limit"))
        for requirement, *nodes in zip(monitor.requirements, *groups, strict=True):
            if not requirement.implied:
                columns.append(_measure_loss(requirement, *(watched[k] for k in nodes)))
        return stack_columns(columns, states.shape[:-1])

    def slew_limits(self) -> Floats:
        """Return how fast each action may leave its rest before a requirement breaks."""
        monitor = self.scenario.equations.monitor
        cells = [monitor.graph.nodes[k].value for k in cells_of(monitor.graph)]
        before = self._watch(self.start)
        shares = np.geomspace(1e-4, 0.5, 200)
        ranges = np.diff(list(map(bounds_of, self.actions)))[:, 0]
        states = np.tile(self.start, (len(ranges), len(shares), 1))
        states[..., self.last_action] += shares[:, None] * np.diag(ranges)[:, None]
        held, jumped = self._watch(states), self._watch(states, [before[k] for k in cells])
        breaks = np.zeros(states.shape[:-1], bool)
        groups = map(monitor.nodes_of, ("signal", "limit"))
        for requirement, signal, limit in zip(monitor.requirements, *groups, strict=True):
            if not _is_goal(requirement):
                holds = [requirement.holds(x[signal], x[limit]) for x in (before, held, jumped)]
                breaks |= holds[0] & holds[1] & ~holds[2]
        return np.asarray(
            np.where(breaks, np.outer(ranges, shares) / self.period, np.inf).min(axis=1)
        )

    def _watch(self, states: Floats, memory: list[Floats] | None = None) -> list[Floats]:
        """Return every node of the requirements' graph. Without memory, it is the first step."""
        equations = self.scenario.equations
        graph = equations.monitor.graph
        tables = self._read_tables(states)
        places = {k: equations.readings[k] for k in inputs_read(graph)}
        inputs = {k: tables[field][..., index][()] for k, (field, index) in places.items()}
        return evaluate(graph, inputs, memory or np.zeros(len(cells_of(graph))), EXACT)


def _is_goal(requirement: Requirement) -> bool:
    """Tell whether a requirement is a goal to reach.

    A requirement that holds from the first step on is only a bound.
    """
    is_peak = requirement.summary == "peak" and requirement.start == 0
    return requirement.measure == "summary" and not is_peak


def _measure_loss(requirement: Requirement, signal: Floats, goal: Floats, limit: Floats) -> Floats:
    if not _is_goal(requirement):
        return requirement.sign * (signal - limit)
    if requirement.summary in ("overshoot", "settling_time", "rms", ""):
        return np.abs(signal - goal)
    if requirement.sign > 0 and (requirement.limit is None or requirement.limit > 0):
        return np.abs(signal)
    return np.maximum(requirement.sign * (signal - limit), -_BEYOND * np.abs(limit))


def file_problem(task: Task, scenario: Scenario) -> Problem:
    setup = scenario.setup
    seconds = task.episode_steps * scenario.period
    low, high = np.reshape([(x.low, x.high) for x, _ in scenario.commands], (-1, 2)).T
    plant = JudgedFilePlant(scenario, None, low + (0.5 + _OFF_CENTRE) * (high - low), seconds)
    plant.has_score = task.objective == "score"
    # Uneven, so that they do not fall on one phase of a periodic command.
    times = seconds * np.array([0.83, 0.94, 0.67, 0.58, 0.46, 0.39] if task.timed else [])
    plant.time = _find_usual_time(plant, times) if task.timed else seconds
    given = setup.inputs.unpack(np.arange(STARTS, dtype=np.uint64))
    drawn = first_state(np, scenario, given.key, given.start)
    starts = np.tile(plant.start, (STARTS, 1))
    starts[:, plant.qpos], starts[:, plant.qvel] = drawn["qpos"], drawn["qvel"]
    noise, bias = sensor_flaws(task)
    written = [x for x in task.requirements if not x.implied]
    return Problem(
        plant=plant,
        interface=task.interface,
        seconds=seconds,
        is_goal=np.array([True, False, *map(_is_goal, written)]),
        starts=starts,
        command_deviations=(high - low) / np.sqrt(12),
        noise=noise,
        bias=bias,
        memory=task.memory,
        times=tuple(times),
        deadline=min(map(_find_deadline, written), default=np.inf),
        slew_limits=plant.slew_limits(),
        corners=_build_corners(plant),
    )


def _find_usual_time(plant: JudgedPlant, times: Floats) -> float:
    """Return the time at which the readings that change with time are nearest to their means."""
    others = [plant.under(plant.commands, time) for time in times]
    readings = np.array([x.read(plant.start).observations for x in others])
    scores = (readings - readings.mean(axis=0)) / (readings.std(axis=0) + 1e-12)
    return float(times[np.round(scores**2, 3).sum(axis=1).argmin()])


def _find_deadline(requirement: Requirement) -> float:
    is_settling = requirement.summary == "settling_time" and requirement.sign > 0
    return (requirement.limit if is_settling else requirement.start) or np.inf


def _build_corners(plant: FilePlant) -> tuple[FilePlant, ...]:
    setup = plant.scenario.setup
    quick, slow = plant.parameters.copy(), plant.parameters.copy()
    for kind in _QUICK_ENDS.keys() & setup.places:
        places = setup.places[kind][setup.places[kind] >= 0]
        quick[places] = setup.ranges[_QUICK_ENDS[kind], places]
        slow[places] = setup.ranges[1 - _QUICK_ENDS[kind], places]
    if np.array_equal(quick, slow):
        return ()
    return tuple(FilePlant(plant.scenario, x, plant.commands, plant.time) for x in (quick, slow))
