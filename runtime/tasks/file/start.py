"""Where a task file's episodes start: the model's own start or a keyframe, and what is drawn."""

import copy
import graphlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.runtime.tasks.file.quantities import ANGLES, Quantities, Quantity
from gpcompile.runtime.tasks.file.schema import Draw, TaskFile
from gpcompile.runtime.tasks.mujoco.names import label_of

_OF_FREE_BODIES = {
    **{axis: ("qpos", k) for k, axis in enumerate("xyz")},
    **{name: ("qvel", k) for k, name in enumerate(("vx", "vy", "vz", "wx", "wy", "wz"))},
}
_LOCAL = ("local_vx", "local_vy", "local_vz")


class Turn(NamedTuple):
    """A free body whose angles, or whose velocity along its own axes, are drawn."""

    qpos: int  # the addresses of its joint
    qvel: int
    angles: list[Draw]
    velocity: list[Draw] | None


class Mimic(NamedTuple):
    """An entry of qpos or qvel that starts as a linear function of another."""

    field: str
    follower: int
    leader: int
    multiplier: float
    offset: float


class Start(NamedTuple):
    fixed: dict[str, Any]  # fields of MjData
    drawn: list[tuple[str, int, Draw]]  # entries of qpos and qvel
    turns: list[Turn]
    mimics: list[Mimic]  # each after its leader

    def map_draws(self, change: Callable[[Draw], Draw]) -> "Start":
        """Return the start with each draw changed, in the order of their random streams."""
        drawn = [(field, index, change(draw)) for field, index, draw in self.drawn]
        turns = [
            turn._replace(
                angles=list(map(change, turn.angles)),
                velocity=turn.velocity and list(map(change, turn.velocity)),
            )
            for turn in self.turns
        ]
        return self._replace(drawn=drawn, turns=turns)


def keyframe_data(file: TaskFile, model: Any) -> Any:
    data = mujoco.MjData(model)
    name = file.settings.keyframe
    if name is not None:
        known = [model.key(k).name for k in range(model.nkey)]
        with file.at("start", "keyframe"):
            if name not in known:
                raise (
                    unknown("keyframe", name, known)
                    if known
                    else InputError("the model has no keyframe.")
                )
        mujoco.mj_resetDataKeyframe(model, data, known.index(name))
    return data


def read_start(file: TaskFile, quantities: Quantities, data: Any, is_urdf: bool) -> Start:
    """Read the start, and leave `data` in the middle of what is drawn."""
    model = quantities.model
    drawn = []
    seen = set()
    turned: dict[int, dict[str, Draw]] = {}
    if is_urdf:  # which states no start
        for joint in np.flatnonzero(model.jnt_limited).tolist():
            at = model.jnt_qposadr[joint]
            data.qpos[at] = np.clip(data.qpos[at], *model.jnt_range[joint])
    for name, draw in file.start.items():
        with file.at("start", name):
            if (quantity := quantities.find(name)) in seen:
                raise InputError(f"{name} is set twice.")
            seen.add(quantity)
            joint = _joint_of(model, name, quantity, draw)
            if quantity.part in (*ANGLES, *_LOCAL):
                turned.setdefault(joint, {})[quantity.part] = draw
                continue
            field, offset = _OF_FREE_BODIES.get(quantity.part, (quantity.part, 0))
            first = (model.jnt_qposadr if field == "qpos" else model.jnt_dofadr)[joint]
            drawn.append((field, int(first + offset), draw))
            getattr(data, field)[first + offset] = (draw.low + draw.high) / 2
    turns = [_turn(model, data, joint, draws) for joint, draws in turned.items()]
    for turn in turns:
        in_world = any(field == "qvel" and 0 <= at - turn.qvel < 3 for field, at, _ in drawn)
        if turn.velocity and in_world:
            with file.at("start"):
                raise InputError("set a body's velocity in the world or along its axes, not both.")
    stated = {(field, at) for field, at, _ in drawn}
    mimics = [mimic for mimic in _mimics(model) if mimic[:2] not in stated] if is_urdf else []
    fields = ("qpos", "qvel", "mocap_pos", "mocap_quat")
    return Start({name: getattr(data, name).copy() for name in fields}, drawn, turns, mimics)


def ties_of(model: Any) -> dict[int, int]:
    """Return the equality that ties each joint to another, by the joint that follows."""
    ties = (model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)) & (model.eq_obj2id >= 0)
    return {int(model.eq_obj1id[k]): int(k) for k in np.flatnonzero(ties)}


def _mimics(model: Any) -> Iterator[Mimic]:
    equalities = ties_of(model)
    order = graphlib.TopologicalSorter(
        {joint: [model.eq_obj2id[k]] for joint, k in equalities.items()}
    )
    try:
        followers = [joint for joint in order.static_order() if joint in equalities]
    except graphlib.CycleError:
        raise InputError("the model's joints mimic each other in a circle.") from None
    for follower in followers:
        leader = model.eq_obj2id[equalities[follower]]
        offset, multiplier = model.eq_data[equalities[follower], :2].tolist()
        qpos, qvel = model.jnt_qposadr.tolist(), model.jnt_dofadr.tolist()
        yield Mimic("qpos", qpos[follower], qpos[leader], multiplier, offset)
        yield Mimic("qvel", qvel[follower], qvel[leader], multiplier, 0)


def with_filters_settled(start: Start, model: Any, data: Any, rest: Any) -> Start:
    """Fill each filter and delay as if the robot had long stood in `data`, with `rest` applied."""
    is_keyed = data.act.any()
    for k in range(model.nu):
        kind = mujoco.mjtDyn(model.actuator_dyntype[k]).name.removeprefix("mjDYN_")
        gain = model.actuator_gainprm[k, 0]
        stiffness = -model.actuator_biasprm[k, 1]
        if kind in ("FILTER", "FILTEREXACT", "MUSCLE") and not is_keyed:
            data.act[model.actuator_actadr[k]] = rest[k]
        elif kind == "INTEGRATOR" and gain == stiffness and not is_keyed:  # its state is a target
            data.act[model.actuator_actadr[k]] = data.actuator_length[k]
        if samples := model.actuator_history[k, 0]:
            mujoco.mj_initCtrlHistory(model, data, k, None, np.full((samples, 1), rest[k]))
    for k in np.flatnonzero(model.sensor_history[:, 0]).tolist():
        instant, probe = copy.copy(model), copy.copy(data)
        instant.sensor_history = instant.sensor_delay = instant.sensor_interval = 0
        mujoco.mj_forward(instant, probe)
        readings = np.tile(probe.sensor(k).data, (model.sensor_history[k, 0], 1))
        last_reading = data.history[model.sensor_historyadr[k]]  # its time, which stays
        mujoco.mj_initSensorHistory(model, data, k, None, readings, last_reading)
    return start._replace(
        fixed=start.fixed | {field: getattr(data, field).copy() for field in ("act", "history")}
    )


def _joint_of(model: Any, name: str, quantity: Quantity, draw: Draw) -> int:
    kind, owner, part, _ = quantity
    if kind == "joint":
        low, high = model.jnt_range[owner]
        limited = part == "qpos" and model.jnt_limited[owner]
        if limited and (draw.low < low - 1e-3 or draw.high > high + 1e-3):
            raise InputError(f"{name} would start outside its limits of {low:g} to {high:g}.")
        return owner
    joint = int(model.body_jntadr[owner]) if kind == "body" else -1
    is_free = joint >= 0 and model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_FREE)
    if not is_free or part not in (*_OF_FREE_BODIES, *ANGLES, *_LOCAL):
        advice = "" if is_free else f" {label_of(model, kind, owner)} is no free body."
        raise InputError(
            f"{name} cannot be set. A start takes joints' values, and a free body's position, "
            f"angles and velocities.{advice}"
        )
    return joint


def euler_angles(quat: Any) -> list[float]:
    mujoco.mju_quat2Mat(flat := np.zeros(9), quat / np.linalg.norm(quat))
    pitch = np.arctan2(-flat[6], level := np.hypot(flat[7], flat[8]))
    if level < 1e-6:  # roll and yaw are then the same turn
        return [0.0, float(pitch), float(np.arctan2(-flat[1], flat[4]))]
    return [
        float(angle)
        for angle in (np.arctan2(flat[7], flat[8]), pitch, np.arctan2(flat[3], flat[0]))
    ]


def _turn(model: Any, data: Any, joint: int, draws: dict[str, Draw]) -> Turn:
    at, moves = int(model.jnt_qposadr[joint]), int(model.jnt_dofadr[joint])
    current = zip(ANGLES, euler_angles(data.qpos[at + 3 : at + 7]), strict=True)
    angles = [draws.get(name, Draw(angle, angle)) for name, angle in current]
    velocity = [draws.get(name, Draw(0, 0)) for name in _LOCAL] if draws.keys() & _LOCAL else None
    return Turn(at, moves, angles, velocity)
