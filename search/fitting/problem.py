"""The errors of multiple shooting: windows of logged actions, each replayed from its own state.

A *state* here is MuJoCo's qpos, qvel and act, followed by an offset for each sensor whose bias may
differ from one stretch of the logs to the next.
"""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import mujoco
import numpy as np
import scipy.linalg

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.cases import START_FIELDS
from gpcompile.runtime.shooting.rig import Candidates, Shooter, Singles
from gpcompile.runtime.tasks.file.scenario import first_state
from gpcompile.search.fitting.hidden import Hidden
from gpcompile.search.fitting.sensors import Sensors
from gpcompile.search.fitting.spreads import Spreads
from gpcompile.search.fitting.variants import Entries
from gpcompile.search.fitting.windows import Windows

_FAR = 1e3  # standard deviations of a signal: the error of a replay that diverged
# How far a state may be from a guess at it, in rad or m, and per second.
_ANGLE = 1.0
_LENGTH = 0.2
_PACE = 10.0
# The same, along what a contact or an equality holds.
_GAP = 1e-4
_SLIP = 1e-2
_NEAR = 2e-3  # metres, within which two shapes count as touching


class StatePrior(NamedTuple):
    centres: Floats  # [window, state]
    roots: Floats  # [window, state, state]: they turn a change into standard deviations

    def errors(self, states: Floats) -> Floats:
        """Return the errors of [window, candidate, state], in the same shape."""
        return (states - self.centres[:, None]) @ self.roots.swapaxes(1, 2)


class Replay(NamedTuple):
    # Predicted less logged, as [window, candidate, sensor, row]; 0 where not counted.
    errors: Singles
    finals: Floats  # [window, candidate, state]


@dataclass
class Problem:
    shooter: Shooter
    entries: Entries
    sensors: Sensors
    spreads: Spreads
    hidden: Hidden
    drifts: dict[int, float]  # by sensor, the standard deviation of the stretches' offsets
    usual: Floats  # each sensor's bias and then the delay, for those that are not fitted
    longest_delay: float

    def __post_init__(self) -> None:
        self.variants = self.entries.variants
        self.scenario = self.shooter.rig.scenario
        self.physical = sum(self.shooter.rig.sizes.values())  # of the entries of a state
        self.scales = np.r_[_state_scales(self.scenario.model), list(self.drifts.values())]
        self._model = model = copy.copy(self.scenario.model)
        model.opt.cone = mujoco.mjtCone.mjCONE_ELLIPTIC  # whose first row is the normal
        model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        model.opt.enableflags |= int(mujoco.mjtEnableBit.mjENBL_OVERRIDE)
        model.opt.o_margin = _NEAR
        self._data = mujoco.MjData(model)

    def biases_at(self, coordinates: Floats) -> Floats:
        biases = np.tile(self.usual[:-1], (*coordinates.shape[:-1], 1))
        for sensor, value in self.variants.values_of("bias", coordinates).items():
            biases[..., sensor] = value
        return biases

    def delay_at(self, coordinates: Floats) -> Any:
        usual = np.full(coordinates.shape[:-1], self.usual[-1])
        return np.maximum(self.variants.values_of("delay", coordinates).get(0, usual), 0)

    def find_counted(self, windows: Windows) -> Any:
        """Return which readings count, as [window, sensor, row]."""
        present = ~np.isnan(windows.targets[..., self.sensors.places].swapaxes(1, 2))
        for field, place in self.sensors.inputs.values():
            if field == "measured":
                present &= ~np.isnan(windows.targets[:, None, :, place])
        return present & (np.arange(windows.rows) >= np.array(self.sensors.warm_ups)[:, None])

    def replay(self, windows: Windows, coordinates: Floats, states: Floats) -> Replay:
        """Play [candidate, coordinate] from [window, candidate, state]. One may serve for all."""
        count = states.shape[1]
        coordinates = np.broadcast_to(coordinates, (count, coordinates.shape[-1]))
        delays = self.delay_at(coordinates) / self.scenario.model.opt.timestep
        candidates = Candidates(self.entries.values_at(coordinates), delays)
        actions = windows.actions[:, : windows.origin + windows.rows]
        shots = self.shooter.shoot(candidates, states[..., : self.physical], actions, windows.rows)
        logged = np.nan_to_num(windows.targets)
        predicted = self.sensors.predict(shots.readings, logged, actions[:, windows.origin :])
        biases = np.tile(self.biases_at(coordinates), (windows.size, 1, 1))
        biases[..., list(self.drifts)] += states[..., self.physical :]
        errors = np.empty((*biases.shape, windows.rows), np.float32)
        with np.errstate(all="ignore"):
            for k, (values, place) in enumerate(zip(predicted, self.sensors.places, strict=True)):
                error = self.sensors.subtract(k, values, logged[:, None, :, place])
                error += biases[..., k, None].astype(np.float32)
                far = np.float32(_FAR * self.spreads.signals[k])
                np.fmax(np.fmin(error, far, out=error), -far, out=errors[:, :, k])
        if not (counted := self.find_counted(windows)).all():
            errors *= counted[:, None]
        return Replay(errors, np.concatenate([shots.finals, states[..., self.physical :]], axis=2))

    def start_state(self) -> Floats:
        """Return the average of the states at which the task's episodes start."""
        keys = np.random.default_rng(0).integers(2**32, size=(256, 2), dtype=np.uint32)
        drawn = first_state(np, self.scenario, keys, np.full((256, self.physical), np.nan))
        parts = [drawn[name].mean(axis=0) for name in START_FIELDS]
        return np.concatenate([*parts, np.zeros(len(self.drifts))])

    def prior_around(self, windows: Windows, states: Floats, learns: bool = False) -> StatePrior:
        """Return a prior that lets these states move freely, except against their constraints.

        If it `learns`, the stretches' offsets may differ only about as much as they do now.
        """
        scales = self.scales.copy()
        usual = self.scales[self.physical :]
        if learns:
            scales[self.physical :] = (1.5 * states[:, self.physical :].std(axis=0)).clip(
                1e-3 * usual
            )
        weights = np.tile(scales**-2.0, (windows.size, 1))
        # The windows of a stretch share the prior of its offsets.
        weights[:, self.physical :] /= np.bincount(windows.stretches)[windows.stretches, None]
        precisions = weights[..., None] * np.eye(len(self.scales))
        for precision, state in zip(precisions, states, strict=True):
            held = self._find_held(state)
            precision[: held.shape[1], : held.shape[1]] += held.T @ held
        centres = np.where(np.arange(len(self.scales)) < self.physical, states, 0)
        return StatePrior(centres, np.linalg.cholesky(precisions).swapaxes(1, 2))

    def _find_held(self, state: Floats) -> Floats:
        """Return a row of the prior's root for each gap, hidden coordinate and slip."""
        model = self._model
        data = self._data
        data.qpos = state[: model.nq]
        mujoco.mj_fwdPosition(model, data)
        jacobian = data.efc_J.reshape(-1, model.nv)[: data.nefc]
        gaps = list(range(data.ne))
        slips = list(range(data.ne))
        for address, dim in zip(data.contact.efc_address, data.contact.dim, strict=True):
            if address >= 0:
                gaps.append(address)
                slips += range(address, address + min(dim, 3))
        moves = np.zeros((model.nq, model.nv))
        if gaps:
            for k in range(model.nq):
                nudged = data.qpos + 1e-6 * (np.arange(model.nq) == k)
                mujoco.mj_differentiatePos(model, moves[k], 1e-6, data.qpos, nudged)
        positions = np.vstack([jacobian[gaps] @ moves.T, self.hidden.directions(model, data.qpos)])
        return np.asarray(scipy.linalg.block_diag(positions / _GAP, jacobian[slips] / _SLIP))


def _state_scales(model: Any) -> Floats:
    positions, speeds = np.full(model.nq, _ANGLE), np.full(model.nv, _ANGLE * _PACE)
    lengths = {int(mujoco.mjtJoint.mjJNT_SLIDE): 1, int(mujoco.mjtJoint.mjJNT_FREE): 3}
    for kind, at, dof in zip(model.jnt_type, model.jnt_qposadr, model.jnt_dofadr, strict=True):
        positions[at : at + lengths.get(kind, 0)] = _LENGTH
        speeds[dof : dof + lengths.get(kind, 0)] = _LENGTH * _PACE
    limits = np.abs(model.actuator_ctrlrange).max(axis=1)
    activations = np.repeat(np.where(limits > 0, limits, 1), model.actuator_actnum)
    return np.asarray(np.r_[positions, speeds, activations])
