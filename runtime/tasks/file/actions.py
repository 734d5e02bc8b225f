"""A task file's actions: the model's actuators, chosen and narrowed, and those that it adds."""

from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.tasks.file.governor import Governor, governor_of
from gpcompile.runtime.tasks.file.model import Draft
from gpcompile.runtime.tasks.file.schema import Action, TaskFile
from gpcompile.runtime.tasks.file.units import check_action_unit
from gpcompile.runtime.tasks.file.urdf import NO_LIMIT, JointLimits
from gpcompile.runtime.tasks.mujoco.names import (
    actuator_names,
    are_position_servos,
    as_word,
    ctrl_effect,
    joint_unit,
    label_of,
)

FOR_JOINTS = ("torque", "kp", "kd", "kv", "speed", "armature")


class Motors(NamedTuple):
    signals: tuple[Signal, ...]
    actuators: list[int]  # the one behind each action
    rest: Any  # of every actuator, also those that no action drives
    governor: Governor | None
    # Those that a URDF states, by address in qvel, with or without a motor.
    speed_limits: dict[int, float]


def add_actuators(file: TaskFile, draft: Draft, model: Any) -> bool:
    """Add the file's actuators, and tell whether there were any. `model` is the draft so far."""
    joints = {label_of(model, "joint", k): k for k in range(model.njnt) if joint_unit(model, k)}
    added = {name: action for name, action in file.actions.items() if action.joint is not None}
    specs = {joint.id: joint for joint in draft.spec.joints}
    for name, action in added.items():
        with file.at("actions", name):
            if (joint := joints.get(as_word(str(action.joint)))) is None:
                raise unknown("hinge or slide", str(action.joint), joints)
            if as_word(name) in actuator_names(model):
                raise InputError(f"the model has an actuator {name} already. Use another name.")
            specs[joint].name = specs[joint].name or label_of(model, "joint", joint)
            _add(draft, name, action, specs[joint], model, joint)
    if draft.is_urdf:
        draft.spec.nuserdata = 2 * len(added)  # for the governor
    return bool(added)


def _add(draft: Draft, name: str, action: Action, joint: Any, model: Any, index: int) -> None:
    effort = (
        float(np.abs(model.jnt_actfrcrange[index]).min()) if model.jnt_actfrclimited[index] else 0
    )
    torque = action.torque or effort
    if torque > effort > 0:
        raise InputError(f"a torque of {torque:g} is past the joint's own limit of {effort:g}.")
    if (action.kv and action.kp) or (action.kd is not None and not action.kp):
        raise InputError("give kp and kd for a position servo, or kv for a velocity servo.")
    if not torque and (action.speed or not (action.kp or action.kv)):
        raise InputError(f"the joint has no limit on its effort, so give {name} a torque.")
    limits = draft.joint_limits.get(joint.name, JointLimits())
    fastest = limits.speed if limits.speed < NO_LIMIT else 0
    if action.kp:
        span = model.jnt_range[index] if model.jnt_limited[index] else None
    else:
        span = (-most, most) if (most := fastest if action.kv else torque) else None
    actuator = draft.spec.add_actuator(default=mujoco.MjSpec().default)
    actuator.name = name
    actuator.target = joint.name
    actuator.trntype = mujoco.mjtTrn.mjTRN_JOINT
    actuator.ctrlrange = _narrow(name, action, span)
    actuator.ctrllimited = True
    actuator.forcelimited = bool(torque) or limits != JointLimits()
    actuator.forcerange = np.array([-1, 1]) * (torque or (NO_LIMIT if actuator.forcelimited else 0))
    if gain := action.kp or action.kv:
        actuator.gainprm[0] = gain
        actuator.biastype = mujoco.mjtBias.mjBIAS_AFFINE
        actuator.biasprm[:3] = 0, -(action.kp or 0), -(action.kd or action.kv or 0)
    if draft.is_urdf and (action.kd or action.kv):  # Euler would take these explicitly, and shake
        draft.spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    joint.armature += action.armature or 0
    if action.speed:  # back-EMF
        joint.damping[0] += torque / action.speed


def _narrow(name: str, action: Action, span: Any) -> tuple[float, float]:
    least, most = (-np.inf, np.inf) if span is None else map(float, span)
    low = least if action.low is None else action.low
    high = most if action.high is None else action.high
    if np.isinf([low, high]).any():
        raise InputError(
            f"the action {name} has no range. Give its actuator a ctrlrange, or write under "
            f"[actions]: {name} = {{ low = -1, high = 1 }}"
        )
    if low >= high:
        raise InputError(f"the action {name} has low {low:g}, which is not below high {high:g}.")
    if low < least - 1e-6 or high > most + 1e-6:
        raise InputError(
            f"the action {name} is from {low:g} to {high:g}, which passes the model's own limits "
            f"of {least:g} to {most:g}."
        )
    return low, high


def motors_of(file: TaskFile, draft: Draft, model: Any, start: Any, keyed: int) -> Motors:
    """Return the actions and the actuators behind them.

    `start` is MuJoCo's data there. The first `keyed` actuators have a keyframe's ctrl in it.
    """
    names = actuator_names(model)
    if not names:
        raise InputError(
            "the model has no actuators. Add them under [actions], as in: drive = { joint = "
            '"wheel", torque = 0.5 }'
        )
    ends = np.where(
        model.actuator_ctrllimited[:, None], model.actuator_ctrlrange, [-np.inf, np.inf]
    )
    holding = np.where(are_position_servos(model), start.actuator_length, 0)
    rest = np.where(np.arange(model.nu) < keyed, start.ctrl, holding).clip(*ends.T)
    chosen = dict.fromkeys(names, Action()) if file.settings.actions is None else file.actions
    signals = []
    actuators = []
    for name, action in chosen.items():
        with file.at("actions", name):
            if names.count(as_word(name)) != 1:
                twice = InputError(f"two actuators are written {name}. Rename one in the model.")
                raise twice if as_word(name) in names else unknown("actuator", name, names)
            for key in FOR_JOINTS:
                if getattr(action, key) and action.joint is None:
                    raise InputError(f"{key} is for an action that is added. Name its joint too.")
            actuators.append(k := names.index(as_word(name)))
            low, high = _narrow(name, action, ends[k])
            if action.rest is not None and not low <= action.rest <= high:
                raise InputError(f"{name} rests at {action.rest:g}, outside {low:g} to {high:g}.")
            at_rest = np.clip(
                float(f"{rest[k] if action.rest is None else action.rest:.7g}"), low, high
            )
            rest[k] = at_rest
            size, at_joint = ctrl_effect(model, k)
            check_action_unit(name, action.unit or "", size, at_joint)
            usual_unit = at_joint if size == 1 else ""
            unit = usual_unit if action.unit is None else action.unit
            gear = f"{size:g} {at_joint}" if at_joint and size != 1 else ""
            signals.append(Signal(name, unit, low, high, float(at_rest), gear=gear))
    limits = draft.joint_limits
    speeds = {
        int(model.joint(name).dofadr[0]): limit.speed
        for name, limit in limits.items()
        if limit.speed < NO_LIMIT
    }
    return Motors(tuple(signals), actuators, rest, governor_of(model, limits), speeds)
