"""Which rest a law aims at: the one that an episode shows, or that of a similar robot."""

from collections.abc import Iterator

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import is_saturated
from gpcompile.runtime.linear.controller import Controller
from gpcompile.runtime.linear.newton import Point, Rest, solve_rest
from gpcompile.runtime.linear.task_file import FilePlant

_LONGEST_EPISODE = 5000  # control steps
_SETTLED = 0.05  # the last quarter's swing of the speeds, as a share of the largest quarter's
_AS_GOOD = 0.05  # the share by which a rest may earn less than a motion that only hunts about it


def rest_reached(
    plant: FilePlant, controller: Controller, start: Floats, steps: int
) -> Rest | None:
    """Play one episode, and return the rest that it reaches or fails to hold.

    Returns None for a gait, which is a lasting motion that earns more than a rest nearby.
    """
    points, has_failed = _play(plant, controller, start, min(steps, _LONGEST_EPISODE))
    states = np.array([x.state for x in points])
    quarters = np.array_split(states[:, plant.qvel], min(4, len(states)))
    swings = [x.std(axis=0).max() for x in quarters]
    late = states if has_failed else states[len(states) // 2 :]
    usual_action = late[:, plant.last_action].mean(axis=0)
    if not has_failed and swings[-1] <= max(_SETTLED * max(swings), 1e-3):
        for rest in _find_rests_near(plant, controller, [points[-1]]):
            if _is_plausible(plant, rest, states[-1, plant.last_action]):
                return rest
    merits = plant.merits(late)
    earned = -np.inf if has_failed else merits.mean(axis=0)
    # Among equally good moments, the slowest is the best.
    best = late[np.lexsort([np.abs(late[:, plant.qvel]).max(axis=1), -merits.sum(axis=1)])[0]]
    stopped = plant.state_at(best[plant.qpos], action=usual_action)
    guesses = [Point(x, controller.primed(plant.read(x).observations)) for x in (stopped, start)]
    for rest in _find_rests_near(plant, controller, [guesses[0], points[-1], guesses[1]]):
        earns = plant.merits(rest.point.state) >= earned - _AS_GOOD * np.abs(earned) - 1e-9
        if earns.all() and _is_plausible(plant, rest, usual_action):
            return rest
    return None


def rest_following(
    plant: FilePlant, controller: Controller, old: FilePlant, known: Rest, halvings: int = 2
) -> Rest | None:
    """Follow the `known` rest of an `old` plant to this one, in stages if that is too far."""
    rest = _find_rest_near(
        plant, controller, _carry_over(plant, controller, old, known), known.drifts
    )
    if rest and _is_plausible(plant, rest, known.action):
        return rest
    if not halvings or old.parameters.shape != plant.parameters.shape:
        return None
    parameters = (old.parameters + plant.parameters) / 2
    between = FilePlant(plant.scenario, parameters, (old.commands + plant.commands) / 2)
    rest = rest_following(between, controller, old, known, halvings - 1)
    return rest and rest_following(plant, controller, between, rest, halvings - 1)


def _find_rest_near(
    plant: FilePlant, controller: Controller, point: Point, drifts: bool = False
) -> Rest | None:
    """Solve for a rest. Newton's method is blind inside a saturation, so it gets a second try."""
    if rest := solve_rest(plant, controller, point, drifts):
        return rest
    guess = solve_rest(plant, controller.unsaturated(), point, drifts)
    return guess and solve_rest(plant, controller, guess.point, drifts)


def _find_rests_near(
    plant: FilePlant, controller: Controller, points: list[Point]
) -> Iterator[Rest]:
    """Yield the rest near each point, and at last a steady drift near the first."""
    for point in points:
        if rest := _find_rest_near(plant, controller, point):
            yield rest
    rest = solve_rest(plant, controller, points[0], drifts=True)
    # A saturated actuator that drives the robot away closes no loop.
    if rest and not is_saturated(rest.action, plant.actions).any():
        yield rest


def _is_plausible(plant: FilePlant, rest: Rest, usual_action: Floats) -> bool:
    """Tell whether a rest neither fails nor saturates an action that was free.

    Newton's method can also land far off, as on a fallen robot whose wheels spin.
    """
    saturated, usually = (is_saturated(x, plant.actions) for x in (rest.action, usual_action))
    return not (saturated & ~usually).any() and not plant.read(rest.point.state).outputs["fails"]


def _carry_over(plant: FilePlant, controller: Controller, old: FilePlant, known: Rest) -> Point:
    """Return another plant's rest as a point of this one, whose delay may be longer."""
    before, memory = known.point
    state = plant.state_at(before[old.qpos], before[old.qvel], known.action)
    for part in ("act", "memory", "userdata"):
        state[getattr(plant, part)] = before[getattr(old, part)]
    observations = plant.read(state).observations
    if len(memory) == controller.cells and np.allclose(observations, known.observations):
        return Point(state, memory)
    return Point(state, controller.primed(observations, memory))


def _play(
    plant: FilePlant, controller: Controller, start: Floats, steps: int
) -> tuple[list[Point], bool]:
    """Return an episode's points, and whether it failed. Dry friction acts."""
    model = plant.with_dry_friction()
    point = Point(start, np.zeros(controller.cells))
    points: list[Point] = []
    for _ in range(steps + 1):
        reading = plant.read(point.state)
        if points and reading.outputs["fails"]:
            break
        points.append(point)
        action, memory = controller.call(reading.observations, point.memory)
        point = Point(plant.advance(point.state, action, model), memory)
        point.state[plant.memory] = reading.memory
        if not np.isfinite(np.concatenate(point)).all():
            break
    return points, len(points) <= steps
