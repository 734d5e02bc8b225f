"""Laws that leave a robot's position servos at rest, as a wheeled biped's legs may be.

A servo holds its joint without help. If no sensor shows that joint, feedback to the servo can
spoil a design that the other motors would manage alone.
"""

import numpy as np
from msgspec.structs import replace

from gpcompile.runtime.tasks.mujoco.names import are_position_servos
from gpcompile.search.starts.design import Design, design_laws
from gpcompile.search.starts.operating import find_operating_point
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.start import Parts

_LEEWAY = 1e-3  # of a servo's range: what its target may move while the operating point is found


def design_without_servos(problem: Problem, parts: Parts) -> list[Design]:
    """Return laws for the other motors alone, or none unless the robot has both kinds."""
    plant, actions = problem.plant, list(problem.interface.actions)
    rest = plant.start[plant.last_action]
    drives = np.array([plant.ctrl_of(x) for x in rest + np.eye(len(rest))]) != plant.ctrl_of(rest)
    servos = np.flatnonzero((drives & are_position_servos(plant.model)).any(axis=1)).tolist()
    if not 0 < len(servos) < len(actions):
        return []
    leeways = _LEEWAY * np.diff(problem.action_ranges, axis=0)[0]
    for k in servos:
        actions[k] = replace(actions[k], low=rest[k] - leeways[k], high=rest[k] + leeways[k])
    narrowed = problem._replace(interface=replace(problem.interface, actions=tuple(actions)))
    point = find_operating_point(narrowed)
    designs = design_laws(problem, point, parts, servos) if point else []
    return [design._replace(name=f"{design.name}, with the servos at rest") for design in designs]
