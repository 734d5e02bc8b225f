"""The rest or steady motion of a plant under a controller, whether it is stable or not."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.policy.interface import at_limits, stretch_of
from gpcompile.runtime.linear.controller import Controller
from gpcompile.runtime.linear.differences import without_turns
from gpcompile.runtime.linear.systems import LinearPlant, OpenLoop, join
from gpcompile.runtime.linear.tangent import Floats
from gpcompile.runtime.linear.task_file import FilePlant

_AT_REST = 1e-7  # the most that any coordinate may change in a second
_ITERATIONS = 25
_SETBACKS = 2  # iterations without progress, after which Newton's method gives up
_LARGEST_TURN = 0.5  # rad in one iteration, so that it finds the nearest rest
_NEWTON = 1e6  # seconds; an implicit step this long is a step of Newton's method
_SHORTEST_STRIDE = 0.25  # seconds; shorter implicit steps would follow an unstable pole away
_LONGEST_EPISODE = 5000  # control steps


class Point(NamedTuple):
    state: Floats  # of the plant
    memory: Floats  # of the controller


class Rest(NamedTuple):
    point: Point
    observations: Floats
    action: Floats
    plant: LinearPlant
    drifts: bool  # it moves steadily in a coordinate that the task cares for


class _Step(NamedTuple):
    observations: Floats
    action: Floats
    change: Floats  # of the plant and then of the controller's memory, over one period


class ClosedLoop(NamedTuple):
    plant: FilePlant
    controller: Controller
    may_drift: bool = False

    def primed(self, state: Floats) -> Point:
        return Point(state, self.controller.primed(self.plant.read(state).observations))

    def rest_near(self, point: Point) -> Rest | None:
        """Solve for a point that only its ignored coordinates leave, by Newton's method.

        That is blind inside a saturation, so a second try starts at the unsaturated law's rest.
        """
        if rest := self._solve(point, _NEWTON):
            return rest
        guess = self._replace(controller=self.controller.unsaturated())._solve(point, _NEWTON)
        return guess and self._solve(guess.point, _NEWTON)

    def rest_following(self, old: FilePlant, known: Rest, halvings: int = 3) -> Rest | None:
        """Follow another plant's rest to this plant, in smaller stages where one is too far."""
        plant = self.plant
        rest = self.rest_near(self._carried_over(old, known))
        if rest and self._is_allowed(rest):
            saturated, before = (at_limits(x.action, plant.actions) for x in (rest, known))
            if not (saturated & ~before).any():  # or it is some far rest, as of spinning wheels
                return rest
        if not halvings or old.parameters.shape != plant.parameters.shape:
            return None
        parameters = (old.parameters + plant.parameters) / 2
        between = FilePlant(plant.scenario, parameters, (old.commands + plant.commands) / 2)
        rest = self._replace(plant=between).rest_following(old, known, halvings - 1)
        return rest and self.rest_following(between, rest, halvings - 1)

    def _carried_over(self, old: FilePlant, known: Rest) -> Point:
        """Return another plant's rest as a point of this one, whose delay may be longer."""
        plant, before = self.plant, known.point.state
        state = plant.state_at(before[old.qpos], before[old.qvel], known.action)
        for part in ("act", "memory", "userdata"):
            state[getattr(plant, part)] = before[getattr(old, part)]
        observations = plant.read(state).observations
        if known.point.memory.size == self.controller.cells and np.allclose(
            observations, known.observations
        ):
            return Point(state, known.point.memory)
        return Point(state, self.controller.primed(observations, known.point.memory))

    def _rest_after(self, point: Point) -> Rest | None:
        """Also try implicit steps of the loop's motion, which reach an unstable rest too."""
        return self.rest_near(point) or self._solve(point, 1.0)

    def _is_allowed(self, rest: Rest) -> bool:
        return not self.plant.read(rest.point.state).outputs["fails"]

    def rest_reached(self, start: Floats, steps: int) -> Rest | None:
        """Play one episode, and return the rest that it reaches or fails to hold.

        Returns None for a gait, which is a lasting motion that earns more than a rest nearby.
        """
        plant = self.plant
        points, has_failed = self._play(start, min(steps, _LONGEST_EPISODE))
        states = np.array([x.state for x in points])
        speeds = states[:, plant.qvel]
        swings = [x.std(axis=0).max() for x in np.array_split(speeds, min(4, len(speeds)))]
        has_settled = not has_failed and swings[-1] <= max(0.05 * max(swings), 1e-3)
        for may_drift in (False, True) if has_settled else ():
            if rest := self._replace(may_drift=may_drift)._rest_after(points[-1]):
                return rest
        late = states if has_failed else states[len(states) // 2 :]
        merits = plant.merits(late)
        earned = -np.inf if has_failed else merits.mean(axis=0)
        for guess in self._guesses(late, merits.sum(axis=1), points[-1], start):
            rest = self._rest_after(guess)
            if rest is None or not self._is_allowed(rest):
                continue
            if (plant.merits(rest.point.state) >= earned - 0.05 * np.abs(earned) - 1e-9).all():
                return rest
        return None

    def _guesses(
        self, states: Floats, merits: Floats, last: Point, start: Floats
    ) -> Iterator[Point]:
        """Yield the best moment brought to a stop, the last moment, and the start."""
        plant = self.plant
        best = states[np.lexsort([np.abs(states[:, plant.qvel]).max(axis=1), -merits])[0]]
        action = states[:, plant.last_action].mean(axis=0)
        yield self.primed(plant.state_at(best[plant.qpos], action=action))
        yield last
        yield self.primed(start)

    def _play(self, start: Floats, steps: int) -> tuple[list[Point], bool]:
        """Return an episode's points, and whether it failed. Dry friction acts."""
        plant, model = self.plant, self.plant.with_dry_friction()
        point = Point(start, np.zeros(self.controller.cells))
        points: list[Point] = []
        for _ in range(steps + 1):
            reading = plant.read(point.state)
            if points and reading.outputs["fails"]:
                break
            points.append(point)
            action, memory = self.controller.call(reading.observations, point.memory)
            point = Point(plant.advance(point.state, action, model), memory)
            point.state[plant.memory] = reading.memory
            if not np.isfinite(np.concatenate(point)).all():
                break
        return points, len(points) <= steps

    def _solve(self, point: Point, stride: float) -> Rest | None:
        """Take implicit steps, at first of `stride` seconds, and longer while they agree."""
        period, loop, last_error, last_move = self.plant.period, None, np.inf, None
        setbacks = 0
        for _ in range(_ITERATIONS):
            step = self._step(point)
            if not np.isfinite(step.change).all():
                return None
            # While the error falls fast the old slopes will do, but a result needs its own.
            error = np.inf if loop is None else _error(loop, step) / period
            if loop is None or error < _AT_REST or error > 0.1 * last_error:
                if (linearised := self._linearise(point, step)) is None:
                    return None
                plant, loop = linearised
                if (error := _error(loop, step) / period) < _AT_REST:
                    # A saturated actuator that drives the robot away closes no loop.
                    if self.may_drift and at_limits(step.action, self.plant.actions).any():
                        return None
                    return Rest(point, step.observations, step.action, plant, self.may_drift)
            setbacks += error > 0.9 * last_error
            if stride == _NEWTON and setbacks > _SETBACKS:
                return None
            matrix = (1 + period / (stride * self.plant.slowness)) * np.eye(
                len(loop.A)
            ) - loop.closed
            move = loop.basis @ np.linalg.lstsq(matrix, loop.basis.T @ step.change, 1e-14)[0]
            if stride < _NEWTON and last_move is not None:
                stride = (
                    3 * stride if move @ last_move > 0 or error < 0.3 * last_error else stride / 4
                )
                stride = max(stride, _SHORTEST_STRIDE)
            last_error, last_move = error, move
            turn = np.abs(move[: self.plant.size][self.plant.is_angle & ~plant.cyclic]).max(
                initial=0
            )
            move = move / max(1, turn / _LARGEST_TURN)
            # A counter or a latch must be exact, since a law compares it.
            point = self._moved(point, np.where(loop.constants, step.change, move))
        return None

    def _step(self, point: Point) -> _Step:
        plant, reading = self.plant, self.plant.read(point.state)
        action, memory = self.controller.call(reading.observations, point.memory)
        after = plant.advance(point.state, action)
        after[plant.memory] = reading.memory
        changes = plant.difference(point.state, after), without_turns(memory - point.memory)
        return _Step(reading.observations, action, np.concatenate(changes))

    def _moved(self, point: Point, move: Floats) -> Point:
        plant = self.plant
        return Point(plant.move(point.state, move[: plant.size]), point.memory + move[plant.size :])

    def _linearise(self, point: Point, step: _Step) -> tuple[LinearPlant, OpenLoop] | None:
        plant = self.plant
        system = plant.linearise(point.state, step.action)
        law = self.controller.linearise(step.observations, point.memory)
        if not all(np.isfinite(x).all() for x in (*system, *law)):
            return None
        software = np.zeros(plant.size, bool)
        software[plant.places_of(slice(plant.last_action.start, plant.memory.stop))] = True
        half_ranges = np.array([stretch_of(x)[0] for x in plant.actions])
        cyclic = plant.cyclic(point.state, step.action)
        # Joints that an equality ties, as gears are, may be cyclic only together.
        geared = (np.arange(plant.size) < plant.model.nv) & (plant.model.neq > 0)
        linear = LinearPlant(system, cyclic, cyclic | geared, software, half_ranges)
        free = linear.droppable if self.may_drift else plant.unread(point.state, linear.droppable)
        return linear, join(linear._replace(droppable=free), law)


def _error(loop: OpenLoop, step: _Step) -> float:
    return float(np.abs(loop.basis.T @ step.change).max(initial=0))
