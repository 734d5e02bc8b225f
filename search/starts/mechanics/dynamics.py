"""What MuJoCo computes for a robot of hinges and slides, in a pose or at its goal."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import stretch_of
from gpcompile.runtime.linear.differences import probes, slopes
from gpcompile.runtime.tasks.mujoco.names import label_of
from gpcompile.search.starts.problem import JudgedPlant

_NUDGE = 1e-4  # of an action's half range, or in radians or metres


class Robot:
    """A plant and its goal. Each joint has one coordinate, so a joint's number is its dof's."""

    def __init__(self, plant: JudgedPlant, state: Floats, trim: Floats) -> None:
        self.plant = plant
        self.model: Any = plant.model
        self.goal = state[plant.qpos]
        self.trim = trim
        self.half_ranges = np.array([stretch_of(action)[0] for action in plant.actions])
        self.is_hinge = self.model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE)

    def joint_name(self, joint: int) -> str:
        return label_of(self.model, "joint", joint)

    def states(self, poses: Floats, speeds: Floats | None = None) -> Floats:
        states = np.tile(self.plant.state_at(self.goal, None, self.trim), (len(poses), 1))
        states[:, self.plant.qpos] = poses
        states[:, self.plant.qvel] = 0 if speeds is None else speeds
        return states

    def potential_energy(self, poses: Floats) -> Floats:
        moments = [self.model.body_mass @ self.plant.pose(x).xipos for x in self.states(poses)]
        return np.asarray(-np.array(moments) @ self.model.opt.gravity)

    def holding_torques(self, poses: Floats) -> Floats:
        """Return the torques that hold each pose still, as [pose, joint]."""
        return np.array(
            [x.qfrc_bias - x.qfrc_passive for x in map(self.plant.pose, self.states(poses))]
        )

    def centrifugal_torques(self, poses: Floats, joint: int) -> Floats:
        """Return the further torques that each pose needs while a joint turns at 1 rad/s."""
        moving = self.states(poses, np.eye(self.model.nv)[joint])
        biases = [np.array(self.plant.pose(x).qfrc_bias) for x in (*moving, *self.states(poses))]
        return np.asarray(np.subtract(*np.split(np.array(biases), 2)))

    def mass_matrices(self, poses: Floats) -> Floats:
        matrices = np.zeros((len(poses), self.model.nv, self.model.nv))
        for matrix, state in zip(matrices, self.states(poses), strict=True):
            data = self.plant.pose(state)
            for row, direction in zip(matrix, np.eye(self.model.nv), strict=True):
                mujoco.mj_mulM(self.model, data, row, direction)
        return matrices

    def gears(self) -> Floats:
        """Return the torque on each joint for a unit of each action, as [action, joint]."""
        steps = _NUDGE * self.half_ranges
        changes = [self._measure_motor_torques(self.goal, self.trim + x) for x in np.diag(steps)]
        usual = self._measure_motor_torques(self.goal, self.trim)
        return np.asarray((np.array(changes) - usual) / steps[:, None])

    def has_servos(self, joints: Sequence[int]) -> bool:
        """Tell whether a position servo holds one of these joints."""
        usual, moved = (self._measure_motor_torques(self.goal + x, self.trim) for x in (0, _NUDGE))
        return bool(np.abs(moved - usual)[list(joints)].max() > 1e-9)

    def gradients(self, pose: Floats, speeds: Floats) -> tuple[Floats, Floats]:
        """Return each observation's slopes along the joints' positions, and along their speeds."""
        poses, motions = np.split(np.r_[pose, speeds] + probes(2 * len(pose)), 2, axis=1)
        found = slopes(self.plant.read_nearby(self.states(poses, motions)).observations)
        return found[:, : len(pose)], found[:, len(pose) :]

    def find_commanded(self, states: Floats) -> NDArray[np.bool_]:
        """Find the observations that change with the task's commands or with time."""
        readings = self.plant.read(states).observations
        later = self.plant.under(self.plant.commands + 0.1, self.plant.time + 0.7)
        return np.asarray(~np.isclose(later.read(states).observations, readings).all(axis=0))

    def _measure_motor_torques(self, pose: Floats, action: Floats) -> Floats:
        return np.array(self.plant.pose(self.plant.state_at(pose, None, action)).qfrc_actuator)
