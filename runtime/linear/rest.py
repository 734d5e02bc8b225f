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
_LONGEST_MOVE = 0.5  # rad or m in one iteration, so that it finds the nearest rest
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


class _Step(NamedTuple):
    observations: Floats
    action: Floats
    change: Floats  # of the plant and then of the controller's memory, over one period


class ClosedLoop(NamedTuple):
    plant: FilePlant
    controller: Controller

    def primed(self, state: Floats) -> Point:
        return Point(state, self.controller.primed(self.plant.read(state).observations))

    def rest_near(self, point: Point) -> Rest | None:
        """Solve for a point that only its ignored coordinates leave. None if there is none near.

        Newton's method is quick, but blind inside a saturation. Implicit steps of the loop's own
        motion lead out of one, and also converge on an unstable rest.
        """
        return self._solve(point, _NEWTON, 8) or self._solve(point, 1.0, 30)

    def rest_reached(self, start: Floats, steps: int) -> Rest | None:
        """Play one episode, and return the rest that it reaches or fails to hold.

        Returns None for a gait, which is a lasting motion that earns more than a rest nearby.
        """
        points, rewards, has_failed = self._play(start, min(steps, _LONGEST_EPISODE))
        speeds = np.array([x.state[self.plant.qvel] for x in points])
        swings = [x.std(axis=0).max() for x in np.array_split(speeds, min(4, len(speeds)))]
        has_settled = not has_failed and swings[-1] <= max(0.05 * max(swings), 1e-3)
        if has_settled and (rest := self.rest_near(points[-1])):
            return rest
        late = slice(0 if has_failed else len(points) // 2, None)
        earned = -np.inf if has_failed else rewards[late].mean()
        for guess in self._guesses(points[late], rewards[late], speeds[late], start):
            if rest := self.rest_near(guess):
                outputs = self.plant.read(rest.point.state).outputs
                if not outputs["fails"] and outputs["reward"] >= earned - 0.05 * abs(earned):
                    return rest
        return None

    def _guesses(
        self, points: list[Point], rewards: Floats, speeds: Floats, start: Floats
    ) -> Iterator[Point]:
        """Yield the best moment brought to a stop, the last moment, and the start."""
        plant, best = self.plant, points[np.lexsort([np.abs(speeds).max(axis=1), -rewards])[0]]
        action = np.mean([x.state[plant.last_action] for x in points], axis=0)
        yield self.primed(plant.state_at(best.state[plant.qpos], action=action))
        yield points[-1]
        yield self.primed(start)

    def _play(self, start: Floats, steps: int) -> tuple[list[Point], Floats, bool]:
        """Return the points, their rewards, and whether the episode failed. Dry friction acts."""
        plant, model = self.plant, self.plant.with_dry_friction()
        point, points, rewards = Point(start, np.zeros(self.controller.cells)), [], []
        for _ in range(steps + 1):
            reading = plant.read(point.state)
            if points and reading.outputs["fails"]:
                break
            points.append(point)
            rewards.append(reading.outputs["reward"])
            action, memory = self.controller.call(reading.observations, point.memory)
            point = Point(plant.advance(point.state, action, model), memory)
            point.state[plant.memory] = reading.memory
            if not np.isfinite(np.concatenate(point)).all():
                break
        return points, np.array(rewards), len(points) <= steps

    def _solve(self, point: Point, stride: float, iterations: int) -> Rest | None:
        """Take implicit steps, at first of `stride` seconds, and longer while they agree."""
        period, loop, last_error, last_move = self.plant.period, None, np.inf, None
        for _ in range(iterations):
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
                    rest = Rest(point, step.observations, step.action, plant)
                    return None if self._runs_away(rest, step) else rest
            matrix = (1 + period / stride) * np.eye(len(loop.A)) - loop.closed
            move = loop.basis @ np.linalg.lstsq(matrix, loop.basis.T @ step.change, 1e-14)[0]
            if stride < _NEWTON and last_move is not None:
                stride = (
                    3 * stride if move @ last_move > 0 or error < 0.3 * last_error else stride / 4
                )
                stride = max(stride, _SHORTEST_STRIDE)
            last_error, last_move = error, move
            move = move / max(1, np.abs(move[: self.plant.model.nv]).max() / _LONGEST_MOVE)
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
        geared = (np.arange(plant.size) < plant.model.nv) & (plant.model.neq > 0)
        linear = LinearPlant(system, cyclic, geared, software, half_ranges)
        return linear, join(linear, law)

    def _runs_away(self, rest: Rest, step: _Step) -> bool:
        """Return whether a saturated actuator keeps moving a position that the task cares for."""
        plant = self.plant
        moving = rest.plant.cyclic & (np.abs(step.change[: plant.size]) > 1e-4 * plant.period)
        if not (moving.any() and at_limits(rest.action, plant.actions).any()):
            return False
        return bool((moving & ~plant.ignored(rest.point.state)).any())


def _error(loop: OpenLoop, step: _Step) -> float:
    return float(np.abs(loop.basis.T @ step.change).max(initial=0))
