"""A task file's episodes on MuJoCo's C library, a few side by side."""

import contextlib
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.policy.interface import guard
from gpcompile.runtime.conditions.factors import free_dof, varied_model
from gpcompile.runtime.tasks.file.scenario import FASTEST, Scenario, evaluated, first_state
from gpcompile.runtime.trajectories import Seeds, Step, key_words

_CURRENT = {"qpos", "qvel", "action", "command", "time"}  # the rest is stale after mj_step
_ARRAYS = (
    "keys",
    "steps",
    "over",
    "ended",
    "diverged",
    "broken",
    "delays",
    "memory",
    "observations",
)


class MujocoStepper:
    def __init__(self, scenario: Scenario, may_end: bool = True) -> None:
        self.scenario, self.may_end, self.model = scenario, may_end, scenario.model
        self.fields = scenario.fields_read()

    def reset(self, seeds: Seeds, steps: int) -> NDArray[np.float32]:
        own, setup, count = self.scenario, self.scenario.setup, len(seeds)
        self.keys, self.steps, self.limit = key_words(seeds), np.zeros(count, np.uint32), steps
        self.models = [varied_model(self.model, setup, key) for key in self.keys]
        self.lanes = list(map(mujoco.MjData, self.models))
        self.over, self.ended, self.diverged, self.broken = np.zeros((4, count), bool)
        starts = first_state(np, own.start, setup.start_key(np, self.keys))
        for data, qpos, qvel in zip(self.lanes, *starts, strict=True):
            for name, value in (own.start.fixed | {"qpos": qpos, "qvel": qvel}).items():
                getattr(data, name)[:] = value
        self.views = {
            field: [getattr(data, field).reshape(-1) for data in self.lanes]
            for field in {*self.fields, "qvel", "ctrl"} - {"touches", "action", "command", "time"}
        }
        self.warnings = [data.warning.number for data in self.lanes]
        self.sent = np.tile(own.motors.rest, (setup.history + 2, count, 1))  # the newest first
        self.delays = np.transpose([np.broadcast_to(x, count) for x in setup.delay(np, self.keys)])
        self._advance(0)
        self.action = np.float32(self.sent[0][:, own.motors.actuators])
        self.memory = np.zeros((count, own.cells), np.float32)
        self.observations, self.first_rewards, self.first_failures = self._evaluate()
        return np.asarray(self.observations)

    def restart(self, which: NDArray[np.intp], seeds: Seeds) -> NDArray[np.float32]:
        new = MujocoStepper(self.scenario, self.may_end)
        observations = new.reset(seeds, self.limit)
        for name in _ARRAYS:  # as copies, since a Step may hold the old ones
            setattr(self, name, own := getattr(self, name).copy())
            own[which] = getattr(new, name)
        self.sent[:, which] = new.sent
        for ours, theirs in zip(self._lists(), new._lists(), strict=True):
            for lane, item in zip(which, theirs, strict=True):
                ours[lane] = item
        return observations

    def _lists(self) -> list[list[Any]]:
        return [
            self.models,
            self.lanes,
            self.warnings,
            *map(self.views.__getitem__, sorted(self.views)),
        ]

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        motors, setup, live = self.scenario.motors, self.scenario.setup, ~self.over
        self.action = guard(np, raw_action, motors.signals)
        self.sent[1:] = self.sent[:-1]
        self.sent[0][:, motors.actuators] = self.action
        if "push" in setup.ranges:
            dof = free_dof(self.model) or 0
            for qvel, kick in zip(
                self.views["qvel"], setup.kick(np, self.keys, self.steps[:, None]), strict=True
            ):
                qvel[dof : dof + 2] += kick
        self._advance(self.scenario.substeps)
        self.steps += np.uint32(1)
        observations, rewards, fails = self._evaluate()
        # A warning means that MuJoCo has begun anew after a NaN, or has had no room for a contact.
        valid = (np.abs(self.views["qvel"]) < FASTEST).all(axis=1) & ~np.any(self.warnings, axis=1)
        valid &= np.isfinite(rewards) & np.isfinite(observations).all(axis=1) & ~self.broken
        self.diverged = self.diverged | (live & ~valid)
        self.ended = self.ended | (live & valid & fails & self.may_end)
        self.over = self.over | self.ended | self.diverged | (self.steps >= self.limit)
        self.observations = np.where(live[:, None], observations, self.observations)
        paid, goal = np.where(live & valid, rewards, 0), np.zeros(len(live), bool)
        return Step(self.observations, paid, self.over, self.ended, goal, self.diverged)

    def _evaluate(self) -> tuple[Any, Any, Any]:
        with np.errstate(all="ignore"):
            tables = {field: np.array(views, np.float32) for field, views in self.views.items()}
            if "touches" in self.fields:
                tables["touches"] = np.array(list(map(self._touches, self.lanes)))

            def read(field: str, index: int) -> Any:
                return tables[field][:, index]

            seen, rewards, fails, self.memory = evaluated(
                np, self.scenario, read, self.keys, self.steps, self.action, self.memory
            )
        return np.asarray(seen, np.float32), rewards, fails

    def _advance(self, substeps: int) -> None:
        is_stale, delays = bool(self.fields.keys() - _CURRENT), self.delays.astype(int).tolist()
        for lane in np.flatnonzero(~self.over).tolist():
            model, data, ctrl = self.models[lane], self.lanes[lane], self.views["ctrl"][lane]
            (periods, more), self.broken[lane] = delays[lane], True
            with contextlib.suppress(mujoco.FatalError):
                if more := min(more, substeps):
                    ctrl[:] = self.sent[periods + 1, lane]
                    mujoco.mj_step(model, data, more)
                ctrl[:] = self.sent[periods, lane]
                mujoco.mj_step(model, data, substeps - more)
                if is_stale:
                    mujoco.mj_forward(model, data)
                self.broken[lane] = False

    def _touches(self, data: Any) -> NDArray[np.float32]:
        touches, contacts = np.zeros(self.model.nbody, np.float32), data.contact
        geoms = contacts.geom[contacts.dist < contacts.includemargin].ravel()
        touches[self.model.geom_bodyid[geoms[geoms >= 0]]] = 1
        return touches
