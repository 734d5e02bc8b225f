"""Dead reckoning of the heading of a robot that does not sense it.

On a real floor the heading changes nothing. MuJoCo's usual friction cone is a pyramid, though, so a
simulated wheel scrubs differently in each direction. A log from a simulation is fitted rightly only
if each window faces the way that it did there.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.fitting.problem import Problem
from gpcompile.search.fitting.windows import Stretch, Windows


def reckon_headings(
    problem: Problem, stretches: Sequence[Stretch], windows: Windows, states: Floats
) -> Windows:
    """Learn the rate of turn from the readings, in the windows' `states`, and integrate it."""
    speeds = [_list_speeds(problem, stretch) for stretch in stretches]
    places = list(zip(windows.stretches, windows.starts, strict=True))
    rates = []
    for joint in problem.hidden.headings:
        attitude, velocity = _find_parts(problem, joint)
        spins = states[:, velocity.stop : velocity.stop + 3]
        rates.append(_rotation(states[:, attitude]).apply(spins)[:, 2])
    weights = np.linalg.lstsq([speeds[k][row] for k, row in places], np.transpose(rates))[0]
    turns = [(speed @ weights).cumsum(axis=0) * problem.scenario.period for speed in speeds]
    return windows._replace(headings=np.array([turns[k][row] for k, row in places]))


def face_headings(problem: Problem, windows: Windows, states: Floats) -> Floats:
    """Return the states, each turned about the vertical to its window's heading."""
    states = states.copy()
    start = problem.start_state()
    for joint, headings in zip(problem.hidden.headings, windows.headings.T, strict=False):
        attitude, velocity = _find_parts(problem, joint)
        rotations = _rotation(states[:, attitude])
        angles = headings + _heading_of(_rotation(start[None, attitude])) - _heading_of(rotations)
        turns = Rotation.from_rotvec(angles[:, None] * [0, 0, 1])
        states[:, attitude] = (turns * rotations).as_quat(scalar_first=True)
        states[:, velocity] = turns.apply(states[:, velocity])
    return states


def _list_speeds(problem: Problem, stretch: Stretch) -> Floats:
    """Return each sensor's reading if that is a speed, and otherwise its change."""
    values = stretch.observations[:, problem.sensors.places]
    is_speed = [signal.unit.endswith("/s") for signal in problem.sensors.signals]
    changes = np.diff(values, axis=0, prepend=values[:1])
    return np.asarray(np.nan_to_num(np.where(is_speed, values, changes)))


def _find_parts(problem: Problem, joint: int) -> tuple[slice, slice]:
    """Return where a state has a free joint's quaternion and its linear velocity."""
    model = problem.scenario.model
    at = model.jnt_qposadr[joint]
    dof = model.nq + model.jnt_dofadr[joint]
    return slice(at + 3, at + 7), slice(dof, dof + 3)


def _rotation(quaternions: Floats) -> Rotation:
    return Rotation.from_quat(quaternions, scalar_first=True)


def _heading_of(rotations: Rotation) -> Floats:
    forward = rotations.apply([1, 0, 0])
    return np.asarray(np.arctan2(forward[:, 1], forward[:, 0]))
