"""Replays on MuJoCo's C library, one at a time on each thread."""

import contextlib
import copy
from typing import Any

import mujoco
import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.shooting.rig import Job, Shooter, Shots
from gpcompile.runtime.tasks.file.governor import step_mujoco


class MujocoShooter(Shooter):
    name = "mujoco"
    lanes = 4

    def play(self, job: Job) -> Shots:
        values, offsets, late_steps, states, actions, rows = job
        rig = self.rig
        scenario = self.rig.scenario
        model = copy.copy(scenario.model)
        data = mujoco.MjData(model)
        readings = np.full((len(rig.readings), *states.shape[:2], rows), np.nan, np.float32)
        finals = np.full(states.shape, np.nan, np.float32)
        ctrls = np.tile(scenario.motors.rest, (*actions.shape[:2], 1))
        ctrls[..., scenario.motors.actuators] = actions
        for candidate, offset in enumerate(offsets):
            for field, entries in rig.split_values(values[candidate]).items():
                getattr(model, field).flat[rig.varying[field]] = entries
            old, new = (ctrls[:, k : k + rows, None] for k in (offset, offset + 1))
            arrived = (np.arange(scenario.substeps) + 1 - late_steps[candidate]).clip(0, 1)
            for window, applied in enumerate(old + (new - old) * arrived[:, None]):
                mujoco.mj_resetData(model, data)
                start = scenario.start.fixed | rig.split_state(states[window, candidate])
                for field, value in start.items():
                    getattr(data, field)[:] = value
                with contextlib.suppress(mujoco.FatalError):
                    read = self._replay(model, data, applied)
                    if not data.warning.number.any():  # after a NaN, MuJoCo begins anew
                        readings[:, window, candidate] = read.T
                        finals[window, candidate] = np.r_[data.qpos, data.qvel, data.act]
        return Shots(readings, finals)

    def _replay(self, model: Any, data: Any, applied: Floats) -> Floats:
        """Return [row, reading]. `applied` is the ctrl as [row, time step, actuator]."""
        governor = self.rig.scenario.motors.governor
        ctrl = data.ctrl
        places = [(getattr(data, field).reshape(-1), index) for field, index in self.rig.readings]
        is_stale = any(field not in ("qpos", "qvel") for field, _ in self.rig.readings)
        rows = []
        for period in applied:
            for ctrl[:] in period:
                step_mujoco(governor, model, data, 1)
            if is_stale:
                mujoco.mj_forward(model, data)
            rows.append([view[index] for view, index in places])
        return np.array(rows)
