"""A task file's episodes on MuJoCo's C library, a few side by side."""

import contextlib
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime.cases import Given
from gpcompile.runtime.conditions.factors import free_dof, varied_model
from gpcompile.runtime.metrics import Outcome
from gpcompile.runtime.numpy_stepper import NumpyStepper
from gpcompile.runtime.tasks.file.governor import step_mujoco
from gpcompile.runtime.tasks.file.scenario import (
    FASTEST,
    Reading,
    Scenario,
    evaluate_equations,
    first_state,
)
from gpcompile.runtime.trajectories import Cases

_CURRENT = {"qpos", "qvel"}  # the rest is stale after mj_step


class MujocoStepper(NumpyStepper):
    def __init__(self, scenario: Scenario, may_end: bool = True) -> None:
        super().__init__(scenario.setup, scenario.motors.signals, may_end, scenario.metrics)
        self.scenario = scenario
        self.model = scenario.model
        self.fields = scenario.fields_read()

    def reset(self, cases: Cases, steps: int) -> NDArray[np.float32]:
        count = len(cases)
        self.models: list[Any] = [None] * count
        self.lanes: list[Any] = [None] * count  # each one's MjData
        # Flat views of the data's arrays, since MuJoCo makes a new one for each access.
        viewed = {*self.fields, "qvel", "ctrl"} - {"touches"}
        self.views: dict[str, list[Any]] = {field: [None] * count for field in viewed}
        self.warnings: list[Any] = [None] * count
        self.broken = np.zeros(count, bool)
        self.memory = np.zeros((count, self.scenario.cells), np.float32)
        return super().reset(cases, steps)

    def begin(self, which: NDArray[np.intp], given: Given) -> NDArray[np.float32]:
        states = first_state(np, self.scenario, given.key, given.start)
        for k, lane in enumerate(which):
            self.models[lane] = varied_model(self.model, self.setup, self.parameters[lane])
            self.lanes[lane] = data = mujoco.MjData(self.models[lane])
            drawn = {name: values[k] for name, values in states.items()}
            for name, value in (self.scenario.start.fixed | drawn).items():
                getattr(data, name)[:] = value
            for field, views in self.views.items():
                views[lane] = getattr(data, field).reshape(-1)
            self.warnings[lane] = data.warning.number
        self._simulate(which, 0)
        self.memory[which] = 0
        reading = self._evaluate()
        self.memory[which] = reading.memory[which]
        self.outputs = reading.outputs  # of the equations, at the latest step
        return np.asarray(reading.observations[which], np.float32)

    def advance(self, live: NDArray[np.bool_]) -> tuple[NDArray[np.float32], Outcome]:
        if "push" in self.setup.places:
            dof = free_dof(self.model) or 0
            kicks = self.setup.kick(np, self.keys, self.parameters, self.steps[:, None] - 1)
            for qvel, kick in zip(self.views["qvel"], kicks, strict=True):
                qvel[dof : dof + 2] += kick
        if "jitter" in self.setup.places:
            stretches = self.setup.stretch(np, self.keys, self.parameters, self.steps[:, None] - 1)
            for model, (stretch,) in zip(self.models, stretches.tolist(), strict=True):
                model.opt.timestep = self.model.opt.timestep * stretch
        self._simulate(np.flatnonzero(live), self.scenario.substeps)
        reading = self._evaluate()
        self.memory = reading.memory
        self.outputs = reading.outputs
        # A warning means that MuJoCo has begun anew after a NaN, or has had no room for a contact.
        valid = (np.abs(self.views["qvel"]) < FASTEST).all(axis=1) & ~np.any(self.warnings, axis=1)
        return np.asarray(reading.observations, np.float32), reading.outcome(valid & ~self.broken)

    def _evaluate(self) -> Reading:
        with np.errstate(all="ignore"):
            tables = {field: np.array(views, np.float32) for field, views in self.views.items()}
            if "touches" in self.fields:
                tables["touches"] = np.array([touches_of(self.model, lane) for lane in self.lanes])

            def read(field: str, index: int) -> Any:
                return tables[field][:, index]

            episode = self.keys, self.parameters, self.steps
            return evaluate_equations(np, self.scenario, read, *episode, self.sent[0], self.memory)

    def _simulate(self, lanes: NDArray[np.intp], substeps: int) -> None:
        """Take so many time steps in these lanes, and bring what the equations read up to date."""
        motors = self.scenario.motors
        is_stale = bool(self.fields.keys() - _CURRENT)
        periods, late_steps = self.delays()
        old, new = ctrls = np.tile(motors.rest, (2, len(periods), 1))
        ctrls[..., motors.actuators] = self.sent[[periods + 1, periods], np.arange(len(periods))]
        for lane in lanes.tolist():
            model = self.models[lane]
            data = self.lanes[lane]
            ctrl = self.views["ctrl"][lane]
            self.broken[lane] = True
            with contextlib.suppress(mujoco.FatalError):
                if late := min(int(late_steps[lane]), substeps):
                    ctrl[:] = old[lane]
                    step_mujoco(motors.governor, model, data, late)
                ctrl[:] = new[lane]
                step_mujoco(motors.governor, model, data, substeps - late)
                if is_stale:
                    mujoco.mj_forward(model, data)
                self.broken[lane] = False


def touches_of(model: Any, data: Any) -> NDArray[np.float32]:
    """Return 1 for each body that is in contact, and 0 for the others."""
    touches = np.zeros(model.nbody, np.float32)
    contacts = data.contact
    geoms = contacts.geom[contacts.dist < contacts.includemargin].ravel()
    touches[model.geom_bodyid[geoms[geoms >= 0]]] = 1
    return touches
