"""A task file's episodes on MuJoCo's C library, a few side by side."""

import contextlib
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.policy.policy import guard
from gpcompile.runtime.tasks.file.scenario import FASTEST, Scenario, evaluated, first_state
from gpcompile.runtime.trajectories import Seeds, Step, key_words

_CURRENT = {"qpos", "qvel", "action", "command", "time"}  # the rest is stale after mj_step


class MujocoStepper:
    def __init__(self, scenario: Scenario, may_end: bool = True) -> None:
        self.scenario, self.may_end, self.model = scenario, may_end, scenario.model
        self.fields = scenario.fields_read()
        self.lanes: list[Any] = []

    def reset(self, seeds: Seeds, steps: int) -> NDArray[np.float32]:
        own, count = self.scenario, len(seeds)
        self.lanes = self.lanes[:count] + [
            mujoco.MjData(self.model) for _ in seeds[len(self.lanes) :]
        ]
        self.keys, self.steps, self.limit = key_words(seeds), np.uint32(0), steps
        self.over, self.ended, self.diverged = np.zeros((3, count), bool)
        for data, qpos, qvel in zip(
            self.lanes, *first_state(np, own.start, self.keys), strict=True
        ):
            mujoco.mj_resetData(self.model, data)
            for name, value in (own.start.fixed | {"qpos": qpos, "qvel": qvel}).items():
                getattr(data, name)[:] = value
            data.ctrl[:] = own.motors.rest
        self.views = {
            field: [getattr(data, field).reshape(-1) for data in self.lanes]
            for field in {*self.fields, "qvel", "ctrl"} - {"touches", "action", "command", "time"}
        }
        self.warnings = [data.warning.number for data in self.lanes]
        self.broken = np.zeros(count, bool)
        self._advance(0)
        self.action = np.tile(np.float32(own.motors.rest[own.motors.actuators]), (count, 1))
        self.observations, *_ = self.evaluate()
        return np.asarray(self.observations)

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        motors, live = self.scenario.motors, ~self.over
        self.action = guard(np, raw_action, motors.signals)
        ctrl = np.tile(motors.rest, (len(live), 1))
        ctrl[:, motors.actuators] = self.action
        for view, own in zip(self.views["ctrl"], ctrl, strict=True):
            view[:] = own
        self._advance(self.scenario.substeps)
        self.steps += np.uint32(1)
        observations, rewards, fails = self.evaluate()
        # A warning means that MuJoCo has begun anew after a NaN, or has had no room for a contact.
        valid = (np.abs(self.views["qvel"]) < FASTEST).all(axis=1) & ~np.any(self.warnings, axis=1)
        valid &= np.isfinite(rewards) & np.isfinite(observations).all(axis=1) & ~self.broken
        self.diverged = self.diverged | (live & ~valid)
        self.ended = self.ended | (live & valid & fails & self.may_end)
        self.over = self.over | self.ended | self.diverged | (self.steps >= self.limit)
        self.observations = np.where(live[:, None], observations, self.observations)
        paid, goal = np.where(live & valid, rewards, 0), np.zeros(len(live), bool)
        return Step(self.observations, paid, self.over, self.ended, goal, self.diverged)

    def evaluate(self) -> tuple[Any, Any, Any]:
        """The observations, the rewards and which episodes fail, as things stand."""
        with np.errstate(all="ignore"):
            tables = {field: np.array(views, np.float32) for field, views in self.views.items()}
            if "touches" in self.fields:
                tables["touches"] = np.array(list(map(self._touches, self.lanes)))

            def read(field: str, index: int) -> Any:
                return tables[field][:, index]

            return evaluated(np, self.scenario, read, self.keys, self.steps, self.action)

    def _advance(self, substeps: int) -> None:
        model, is_stale = self.model, bool(self.fields.keys() - _CURRENT)
        for lane in np.flatnonzero(~self.over).tolist():
            self.broken[lane] = True
            with contextlib.suppress(mujoco.FatalError):
                mujoco.mj_step(model, self.lanes[lane], substeps)
                if is_stale:
                    mujoco.mj_forward(model, self.lanes[lane])
                self.broken[lane] = False

    def _touches(self, data: Any) -> NDArray[np.float32]:
        touches, contacts = np.zeros(self.model.nbody, np.float32), data.contact
        geoms = contacts.geom[contacts.dist < contacts.includemargin].ravel()
        touches[self.model.geom_bodyid[geoms[geoms >= 0]]] = 1
        return touches
