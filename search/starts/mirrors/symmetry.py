"""The signed permutation of a task's signals under which the robot and the task stay the same."""

from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np
from msgspec import Struct

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Interface, stretch_of
from gpcompile.search.starts.legs.probes import CASES, Probe, Response
from gpcompile.search.starts.mirrors.joints import Plane, find_planes

_TRIALS = 128
_SPREAD = 0.3  # of the random poses around the start, in rad or m
_SAME = 0.01  # the relative error within which a reading or the reward is its mirror image
_SIMILAR = 0.1  # the same for a step of the physics, since few robots are exactly symmetric


class Pair(NamedTuple):
    """In the mirror, the signal `first` takes the value `sign * second`, and the reverse."""

    first: int
    second: int
    sign: int


class Split(Struct, frozen=True):
    """Signals by what the mirror does to them."""

    pairs: list[Pair] = []  # the first of each belongs to one side, and the second to the other
    kept: list[int] = []  # such as the pitch
    flipped: list[int] = []  # such as the roll


class Mirror(Struct, frozen=True):
    """A robot without a mirror symmetry has no limbs here."""

    limbs: int = 0  # on each side
    reach: float = 0.0  # m from the base to the furthest shape
    actions: Split = Split()
    observations: Split = Split()  # without constants, copies, and those that have no image


class _Trials(NamedTuple):
    qpos: Floats
    qvel: Floats
    actions: Floats

    def ask(self, probe: Probe) -> Response:
        return probe.respond(np.arange(_TRIALS) % CASES, *self)


def find_mirror(probe: Probe, interface: Interface) -> Mirror:
    """Return the first of the model's planes that the steps and the rewards confirm."""
    trials = _draw_trials(probe, interface)
    response = trials.ask(probe)
    for plane in find_planes(probe.model):
        swap = _mirror_actions(plane, trials.actions, response.ctrl)
        if swap is None:
            continue
        images = _Trials(*plane.mirror(trials.qpos, trials.qvel), trials.actions @ swap)
        mirrored = images.ask(probe)
        expected = plane.mirror(trials.qpos, _accelerate(probe, trials, response.ctrl))[1]
        misses = np.linalg.norm(_accelerate(probe, images, mirrored.ctrl) - expected, axis=1)
        # The median forgives what differs only in some steps, such as the friction of one foot.
        steps_agree = np.median(misses / np.linalg.norm(expected, axis=1)) < _SIMILAR
        if steps_agree and _is_same(mirrored.merit, response.merit):
            sided = _shuffle_first_side(plane, trials).ask(probe).observations
            changes = np.abs(sided - response.observations).mean(axis=0)
            matches = _match_readings(response.observations, mirrored.observations)
            motors = _find_motors(trials.actions, response.ctrl)[0]
            action_sides = plane.sides[probe.model.actuator_trnid[motors, 0]]
            actions = (Pair(k, int(np.abs(x).argmax()), int(x.sum())) for k, x in enumerate(swap))
            splits = _split(actions, action_sides), _split(matches, changes)
            return Mirror(plane.count_limbs(), plane.measure_reach(), *splits)
    return Mirror()


def _draw_trials(probe: Probe, interface: Interface) -> _Trials:
    model, rng = probe.model, np.random.default_rng(0)
    qpos = np.tile(probe.qpos, (_TRIALS, 1))
    for row in qpos:
        mujoco.mj_integratePos(model, row, rng.uniform(-1, 1, model.nv), _SPREAD)
    gains, offsets = np.transpose([stretch_of(action) for action in interface.actions])
    actions = offsets + gains * rng.uniform(-0.5, 0.5, (_TRIALS, len(gains)))
    return _Trials(qpos, rng.standard_normal((_TRIALS, model.nv)), actions)


def _find_motors(actions: Floats, ctrl: Floats) -> tuple[list[int], Floats]:
    """Return the motor whose ctrl follows each action most closely, and the sign of that."""
    correlations = np.nan_to_num(
        np.corrcoef(actions.T, ctrl.T)[: actions.shape[1], -ctrl.shape[1] :]
    )
    motors = np.abs(correlations).argmax(axis=1)
    return motors.tolist(), np.sign(correlations[np.arange(len(motors)), motors])


def _mirror_actions(plane: Plane, actions: Floats, ctrl: Floats) -> Floats | None:
    """Return the mirror as a matrix on the actions, if each action drives a joint of its own."""
    model = plane.model
    motors, senses = _find_motors(actions, ctrl)
    joints = model.actuator_trnid[motors, 0].tolist()
    on_joints = (model.actuator_trntype[motors] == int(mujoco.mjtTrn.mjTRN_JOINT)).all()
    if not on_joints or len(set(joints)) < len(joints) or {*plane.partners[joints]} != {*joints}:
        return None
    senses *= np.sign(model.actuator_gear[motors, 0] * model.actuator_gainprm[motors, 0])
    swap = np.zeros((len(joints),) * 2)
    for action, joint in enumerate(joints):
        partner = joints.index(plane.partners[joint])
        swap[action, partner] = plane.signs[joint] * senses[action] * senses[partner]
    return swap if np.diag(swap).tolist().count(0) else None


def _accelerate(probe: Probe, trials: _Trials, ctrl: Floats) -> Floats:
    """Return the change of the velocities in one step of MuJoCo's C library."""
    model, changes = probe.model, []
    data = mujoco.MjData(model)
    for qpos, qvel, row in zip(trials.qpos, trials.qvel, ctrl, strict=True):
        mujoco.mj_resetData(model, data)
        data.qpos, data.qvel, data.ctrl = qpos, qvel, row
        mujoco.mj_step(model, data)
        changes.append(data.qvel - qvel)
    return np.array(changes)


def _is_same(these: Floats, those: Floats) -> bool:
    return bool(np.sqrt(np.mean(np.square(these - those))) <= _SAME * those.std())


def _shuffle_first_side(plane: Plane, trials: _Trials) -> _Trials:
    """Return trials in which the joints of one side take the state of another trial."""
    joints = np.flatnonzero(plane.sides > 0)
    qpos, qvel = trials.qpos.copy(), trials.qvel.copy()
    for table, places in ((qpos, plane.model.jnt_qposadr), (qvel, plane.model.jnt_dofadr)):
        table[:, places[joints]] = np.roll(table[:, places[joints]], 1, axis=0)
    return trials._replace(qpos=qpos, qvel=qvel)


def _match_readings(readings: Floats, images: Floats) -> Iterator[Pair]:
    """Yield each reading whose mirror image is one of the readings, or its negative."""
    distinct: list[int] = []
    for k in np.flatnonzero(np.ptp(readings, axis=0) > 0).tolist():
        if not any(_is_same(readings[:, k], readings[:, x]) for x in distinct):
            distinct.append(k)
    for k in distinct:
        candidates = (Pair(k, other, sign) for other in distinct for sign in (1, -1))
        matches = (x for x in candidates if _is_same(images[:, k], x.sign * readings[:, x.second]))
        if match := next(matches, None):
            yield match


def _split(matches: Iterator[Pair], firstness: Floats) -> Split:
    """Sort the signals. Of a pair, the one with the greater `firstness` comes first."""
    listed = list(matches)
    return Split(
        pairs=[
            x for x in listed if (firstness[x.first], x.second) > (firstness[x.second], x.first)
        ],
        kept=[x.first for x in listed if x.first == x.second and x.sign > 0],
        flipped=[x.first for x in listed if x.first == x.second and x.sign < 0],
    )
