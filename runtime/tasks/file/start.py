"""Where a task file's episodes start: the model's own start or a keyframe, and what is drawn."""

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


class Start(NamedTuple):
    fixed: dict[str, Any]  # fields of MjData
    drawn: list[tuple[str, int, Draw]]  # entries of qpos and qvel
    turns: list[Turn]


def keyframe_data(file: TaskFile, model: Any) -> Any:
    data, name = mujoco.MjData(model), file.settings.keyframe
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


def read_start(file: TaskFile, quantities: Quantities, data: Any) -> Start:
    """Leaves `data` in the middle of what is drawn."""
    model, drawn, seen = quantities.model, [], set()
    turned: dict[int, dict[str, Draw]] = {}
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
    for turn in (x for x in turns if x.velocity):
        if any(field == "qvel" and 0 <= at - turn.qvel < 3 for field, at, _ in drawn):
            with file.at("start"):
                raise InputError("set a body's velocity in the world or along its axes, not both.")
    fields = ("qpos", "qvel", "act", "mocap_pos", "mocap_quat")
    return Start({name: getattr(data, name).copy() for name in fields}, drawn, turns)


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
    return [float(x) for x in (np.arctan2(flat[7], flat[8]), pitch, np.arctan2(flat[3], flat[0]))]


def _turn(model: Any, data: Any, joint: int, draws: dict[str, Draw]) -> Turn:
    at, moves = int(model.jnt_qposadr[joint]), int(model.jnt_dofadr[joint])
    own = zip(ANGLES, euler_angles(data.qpos[at + 3 : at + 7]), strict=True)
    angles = [draws.get(name, Draw(angle, angle)) for name, angle in own]
    velocity = [draws.get(name, Draw(0, 0)) for name in _LOCAL] if draws.keys() & _LOCAL else None
    return Turn(at, moves, angles, velocity)
