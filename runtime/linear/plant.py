"""One control period of a robot as a smooth function in float64, on MuJoCo's C library."""

import abc
import copy
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Signal, rests_of
from gpcompile.runtime.linear.differences import PRIMING_CALLS, probes, slopes, without_turns
from gpcompile.runtime.linear.systems import Linear
from gpcompile.runtime.linear.tangent import Tangent
from gpcompile.runtime.tasks.mujoco.names import label_of

_DISABLE = mujoco.mjtDisableBit
_LAGS = [int(getattr(mujoco.mjtDyn, f"mjDYN_{x}")) for x in ("FILTER", "FILTEREXACT", "MUSCLE")]
# The most by which a shift of 1 may change a speed in one period, if its position is cyclic.
_ROUNDING = 1e-7
_IMBALANCE = 0.01  # the same for a wheel, as an acceleration
_ECCENTRICITY = 0.03  # of its radius of gyration: how far off its axis a wheel's centre may lie


class Reading(NamedTuple):
    observations: Floats
    outputs: dict[str, Floats]  # the task's other equations by name, such as the reward
    memory: Floats  # of the task's filters, for the next period


class Plant(abc.ABC):
    """The physics, the actuators' lags and the delay. A subclass adds the observations.

    A *state* is a flat array, with a slice here for each of its parts. A *change* has `size`
    numbers, which `names` names: positions, speeds, and the rest of the state that is `tracked`.
    """

    start: Floats
    observation_lags: ArrayLike = 0.0  # the mean age of each reading, which `linearise` leaves out

    def __init__(
        self,
        model: Any,
        substeps: int,
        actions: Sequence[Signal],
        delay_steps: ArrayLike = 0,
        cells: int = 0,
        senses_action: bool = False,
    ) -> None:
        """Lay out the state. `delay_steps` are time steps, for all the actions or for each.

        If it `senses_action`, as an accelerometer does, the state keeps the action that applies.
        """
        self.model = _smoothed(model)
        self._disabled = int(model.opt.disableflags)
        self.data = mujoco.MjData(self.model)
        self.tangent = Tangent(self.model)
        self.substeps = substeps
        self.period = substeps * float(model.opt.timestep)
        self.actions = tuple(actions)
        self.delay_steps = np.broadcast_to(delay_steps, len(actions)).astype(int)
        # The time steps of a period at which another action begins to apply, and the period's end.
        self._switches = sorted({0, substeps, *(self.delay_steps % substeps).tolist()})
        self._depth = math.ceil((self.delay_steps.max() + senses_action) / substeps)
        queued = self._depth * len(actions)
        sizes = [model.nq, model.nv, model.na, queued, len(actions), cells, model.nuserdata]
        ends = [0, *itertools.accumulate(sizes)]
        self.qpos, self.qvel, self.act, self.queue, self.last_action, self.memory, self.userdata = (
            itertools.starmap(slice, itertools.pairwise(ends))
        )
        self.tracked = np.arange(self.act.start, self.queue.stop)

    @abc.abstractmethod
    def read(self, states: Floats) -> Reading:
        """Return what the task computes in one state, or in each row of states."""

    def read_nearby(self, states: Floats) -> Reading:
        """Read rows that all lie close to the first. A subclass may keep them on one branch."""
        return self.read(states)

    def ctrl_of(self, action: Floats) -> Floats:
        return action

    def simulate(self, model: Any, count: int) -> None:
        mujoco.mj_step(model, self.data, count)

    @property
    def size(self) -> int:
        return int(2 * self.model.nv + len(self.tracked))

    @property
    def slowness(self) -> float:
        """Return the factor on limits in seconds, for a process slower than a robot at 100 Hz."""
        return max(1.0, 100 * self.period)

    @functools.cached_property
    def names(self) -> list[str]:
        model = self.model
        actions = [x.name for x in self.actions]
        actuators = np.arange(model.nu).repeat(model.actuator_actnum)
        others = [f"the lag of {label_of(model, 'actuator', k)}" for k in actuators]
        others += [f"the delay of {name}" for name in actions] * self._depth
        others += [f"the last {name}" for name in actions]
        others += ["a filter of the task"] * (self.memory.stop - self.memory.start)
        return self.tangent.names() + [others[k - self.act.start] for k in self.tracked]

    @functools.cached_property
    def is_angle(self) -> NDArray[np.bool_]:
        """Return a mask of the angles in a change."""
        return np.isin(np.arange(self.size), self.tangent.angles)

    def places_of(self, part: slice) -> NDArray[np.intp]:
        """Return where in a change the tracked entries of a part such as `memory` lie."""
        inside = (self.tracked >= part.start) & (self.tracked < part.stop)
        return np.flatnonzero(inside) + int(2 * self.model.nv)

    def state_at(
        self, qpos: ArrayLike, qvel: ArrayLike | None = None, action: ArrayLike | None = None
    ) -> Floats:
        """Return a state whose delay, lags and filters are as if it had long been there."""
        model = self.model
        state = np.zeros(self.userdata.stop)
        sent = np.asarray(rests_of(self.actions) if action is None else action, float)
        state[self.qpos] = qpos
        state[self.qvel] = 0 if qvel is None else qvel
        state[self.queue] = np.tile(sent, self._depth)
        state[self.last_action] = sent
        lagging = np.isin(model.actuator_dyntype, _LAGS)
        state[self.act][model.actuator_actadr[lagging]] = self.ctrl_of(sent)[lagging]
        for _ in range(PRIMING_CALLS if state[self.memory].size else 0):
            state[self.memory] = self.read(state).memory
        return state

    def pose(self, state: Floats) -> Any:
        """Return MuJoCo's data in a state, after mj_forward. The next call overwrites it."""
        self._load(state)
        sent = np.vstack(
            [state[self.queue].reshape(-1, len(self.actions)), state[self.last_action]]
        )
        ages = np.minimum(self.delay_steps // self.substeps, len(sent) - 1)
        self.data.ctrl = self.ctrl_of(sent[ages, np.arange(len(ages))])
        mujoco.mj_forward(self.model, self.data)
        return self.data

    def step(self, state: Floats, action: ArrayLike) -> Floats:
        """Return the state one control period later. It holds NaN if the simulation diverged."""
        after = self.advance(state, action)
        if state[self.memory].size:
            after[self.memory] = self.read(state).memory
        return after

    def advance(self, state: Floats, action: ArrayLike, model: Any = None) -> Floats:
        """Take a `step` of everything but the task's filters."""
        data = self.data
        after = state.copy()
        count = len(self.actions)
        sent = np.concatenate([np.asarray(action, float), state[self.queue]])
        self._load(state)
        try:
            for begin, end in itertools.pairwise(self._switches):
                ages = -((begin - self.delay_steps) // self.substeps)
                data.ctrl = self.ctrl_of(sent[ages * count + np.arange(count)])
                self.simulate(model or self.model, end - begin)
        except mujoco.FatalError:
            return after * np.nan
        if data.warning.number.any():  # MuJoCo has begun anew after a NaN
            data.warning.number[:] = 0
            return after * np.nan
        after[: self.act.stop] = np.concatenate([data.qpos, data.qvel, data.act])
        after[self.queue], after[self.last_action] = sent[:-count], sent[:count]
        after[self.userdata] = data.userdata
        return after

    def with_dry_friction(self) -> Any:
        """Return a model for `advance` that has its dry friction again."""
        model = copy.copy(self.model)
        model.opt.disableflags = self._disabled
        return model

    def move(self, state: Floats, change: Floats) -> Floats:
        moved = state.copy()
        motion = self.qvel.stop
        split = 2 * self.model.nv
        moved[:motion] = self.tangent.move(state[:motion], change[:split])
        moved[self.tracked] += change[split:]
        return moved

    def difference(self, origin: Floats, state: Floats) -> Floats:
        """Return the change by which `move` takes the origin to the state."""
        motion = self.qvel.stop
        others = state - origin
        others[self.memory] = without_turns(others[self.memory])
        moved = self.tangent.difference(origin[:motion], state[:motion])
        return np.concatenate([moved, others[self.tracked]])

    def linearise(self, state: Floats, action: ArrayLike) -> Linear:
        """Differentiate one whole period, since mjd_transitionFD refuses RK4."""
        size = self.size
        changes = probes(self.size + len(self.actions))
        states = np.array([self.move(state, change[:size]) for change in changes])
        reading = self.read_nearby(states)
        ends = np.array(list(map(self.advance, states, np.add(action, changes[:, size:]))))
        ends[:, self.memory] = reading.memory
        motion = slopes(np.array([self.difference(ends[0], end) for end in ends]))
        seen = slopes(reading.observations)
        return Linear(motion[:, :size], motion[:, size:], seen[:, :size], seen[:, size:])

    def cyclic(self, state: Floats, action: ArrayLike) -> NDArray[np.bool_]:
        """Find the positions on which the physics does not depend, as a mask over a change."""
        model = self.model
        found = np.zeros(self.size, bool)
        # A quarter turn maps MuJoCo's friction pyramid onto itself.
        shifts = np.where(np.isin(np.arange(model.nv), self.tangent.headings), np.pi / 2, 0.01)
        found[: model.nv] = self._pulls(state, action, dict(enumerate(shifts)), model) < _ROUNDING
        found[self.wheels] = True
        return found

    @functools.cached_property
    def wheels(self) -> list[int]:
        """Return the hinges without limits that ride on another joint and turn a balanced body.

        A real wheel is never quite round. So each is judged off the ground, while it spins.
        """
        model = self.model
        parents = self.model.dof_parentid
        turning = (model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE)) & (model.jnt_limited == 0)
        ends = [int(x) for x in model.jnt_dofadr[turning] if parents[x] >= 0 and x not in parents]
        # A thruster's push and the air's turn with their body.
        sites = model.actuator_trnid[model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_SITE), 0]
        pushed = model.body_weldid[model.site_bodyid[sites]]
        ends = [dof for dof in ends if model.dof_bodyid[dof] not in pushed]
        if not ends or model.opt.density or model.opt.viscosity:
            return []
        flying, moving = copy.copy(model), self.start.copy()
        flying.opt.disableflags |= int(_DISABLE.mjDSBL_CONTACT)
        for dof in ends:
            _balance(flying, self.pose(self.start), model.dof_jntid[dof])
        moving[self.qvel] = 0.3 * np.cos(np.arange(model.nv))
        moving[self.qvel][ends] = 5  # rad/s, at which a leg would shake its body
        pulls = self._pulls(moving, moving[self.last_action], dict.fromkeys(ends, 1.0), flying)
        return list(itertools.compress(ends, pulls < _IMBALANCE * self.period))

    def _pulls(
        self, state: Floats, action: ArrayLike, shifts: dict[int, float], model: Any
    ) -> Floats:
        """Return by how much each shift of a position changes the next period's speeds."""
        end = self.advance(state, action, model)
        unit = np.eye(self.size)
        pulls = []
        for dof, shift in shifts.items():
            shifted = self.advance(self.move(state, shift * unit[dof]), action, model)
            speeds = self.difference(end, shifted)[model.nv : 2 * model.nv]
            pulls.append(np.abs(speeds).max() / shift)
        return np.array(pulls)

    def _load(self, state: Floats) -> None:
        data = self.data
        data.qpos, data.qvel, data.act = state[self.qpos], state[self.qvel], state[self.act]
        data.userdata = state[self.userdata]


def _balance(model: Any, data: Any, joint: int) -> None:
    """Move the centre of mass of what a hinge turns onto its axis, if it is nearly there."""
    bodies = np.flatnonzero(model.body_weldid == model.jnt_bodyid[joint])
    masses = model.body_mass[bodies]
    axis = data.xaxis[joint]
    offset = masses @ (data.xipos[bodies] - data.xanchor[joint]) / masses.sum()
    offset -= axis * (axis @ offset)
    gyration = np.sqrt(model.body_inertia[bodies].max(axis=1).sum() / masses.sum())
    if np.linalg.norm(offset) < _ECCENTRICITY * gyration:
        model.body_ipos[bodies] -= offset @ data.xmat[bodies].reshape(-1, 3, 3)
        model.body_sameframe[bodies] = 0


def _smoothed(model: Any) -> Any:
    """Return a copy without dry friction or buffered samples, whose solver runs to the end."""
    smooth = copy.copy(model)
    for flag in (
        _DISABLE.mjDSBL_FRICTIONLOSS,
        _DISABLE.mjDSBL_WARMSTART,
        _DISABLE.mjDSBL_CLAMPCTRL,
    ):
        smooth.opt.disableflags |= int(flag)
    smooth.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    smooth.opt.tolerance = 1e-14
    smooth.opt.iterations = max(model.opt.iterations, 50)
    smooth.opt.ls_iterations = max(model.opt.ls_iterations, 50)
    smooth.actuator_history = smooth.actuator_delay = 0
    smooth.sensor_history = smooth.sensor_delay = smooth.sensor_interval = 0
    return smooth
