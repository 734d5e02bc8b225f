"""A first task file for a model: stay at the start, or come back to it."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import relative_path
from gpcompile.compiler.templating import fill
from gpcompile.runtime.tasks.file.model import Draft, read_model, timestep_for
from gpcompile.runtime.tasks.file.quantities import ANGLES, Quantities
from gpcompile.runtime.tasks.file.start import euler_angles, ties_of
from gpcompile.runtime.tasks.mujoco.names import actuator_names, joint_unit, label_of

_PERIOD = 0.01
_SECONDS = 5
_MOST_JOINTS = 64  # that are observed, and that get a motor
_NUDGE = 0.1  # rad or m, either way, at the start
_FREE = int(mujoco.mjtJoint.mjJNT_FREE)
_BALL = int(mujoco.mjtJoint.mjJNT_BALL)
_AT_A_JOINT = int(mujoco.mjtTrn.mjTRN_JOINT)


class _Parts(NamedTuple):
    observations: dict[str, str]
    misses: list[str]  # each is 0 at the start
    speeds: list[str]
    fails: list[str]
    start: dict[str, tuple[float, float]]
    offsets: dict[int, str]  # the observation of each hinge's or slide's distance from its start
    pose: dict[str, str]  # those of the first free body, by part
    taken: set[str]  # names that no observation may have

    def observe(self, name: str, value: str) -> str:
        """Add an observation, and return the name that it got."""
        name = f"{name}_seen" if name in self.taken else name
        self.observations[name] = value
        return name


def first_draft(model_path: Path, folder: Path, free: bool) -> str:
    """Return the text of a task file for `folder`. With `free`, the base is loose on a floor."""
    draft = read_model(model_path, free, free, None)
    draft.spec.option.timestep = timestep = timestep_for(draft, _PERIOD)
    model = draft.compile()
    data = mujoco.MjData(model)
    keyframe = model.key(0).name if model.nkey else ""
    mujoco.mj_resetDataKeyframe(model, data, 0 if keyframe else -1)
    for joint in range(model.njnt):
        if not (model.jnt_limited[joint] and joint_unit(model, joint)):
            continue
        room = _nudge(model, joint) * np.array([1, -1]) + model.jnt_range[joint]
        data.qpos[model.jnt_qposadr[joint]] = np.clip(data.qpos[model.jnt_qposadr[joint]], *room)
    mujoco.mj_forward(model, data)
    taken = {*actuator_names(model), "time", "miss", "motion", "reward"}
    parts = _Parts({}, [], [], [], {}, {}, {}, taken)
    names = Quantities(model)
    for joint in range(min(model.njnt, _MOST_JOINTS)):
        if model.jnt_type[joint] == _FREE:
            _free_body(parts, names, data, joint, lifted=free)
        elif not (draft.is_urdf and joint in ties_of(model)):
            _joint(parts, names, data, joint)
    if not parts.observations:
        raise InputError(f"{model_path} has no joint, so nothing in it can move.")
    actions = _actions(draft, model, data)
    return fill(
        "text/task.toml.jinja",
        model=relative_path(model_path, folder),
        period=timestep * max(1, round(_PERIOD / timestep)),
        seconds=_SECONDS,
        is_urdf=draft.is_urdf,
        free=free,
        keyframe=keyframe,
        actions=actions,
        requirements=_requirements(parts, model),
        actuators=actuator_names(model)[:_MOST_JOINTS],
        sensors=[names.spelling("sensor", k, "[0]") for k in range(min(model.nsensor, 4))],
        **parts._asdict(),
        string=lambda text: json.dumps(text, ensure_ascii=False),
        key=lambda name: name if re.fullmatch(r"\w+", name, re.ASCII) else f'"{name}"',
        number=_number,
    )


def _requirements(parts: _Parts, model: Any) -> dict[str, str]:
    """Ask a free body to stay level and to come back, or else ask that of the joints."""
    late = _SECONDS - 1
    if parts.pose:
        return {
            "stays_level": f"{_tilt(parts)} < 0.8",
            "stays_near": f"{_distance(parts)} < 1.5",
            "comes_back": f"peak({_distance(parts)}, {late}) < 0.25",
        }
    driven = model.actuator_trnid[model.actuator_trntype == _AT_A_JOINT, 0]
    is_underactuated = 0 < len(set(driven)) < model.njnt
    requirements = {}
    for unit, noun in (("rad", "angles"), ("m", "positions")):
        joints = [k for k in parts.offsets if joint_unit(model, k) == unit]
        if unit == "rad" and is_underactuated:  # a wheel may end up at any angle
            joints = [k for k in joints if model.jnt_limited[k] or k not in driven]
        if joints:
            offset = _largest([parts.offsets[k] for k in joints])
            nudge = float(f"{max(_nudge(model, k) for k in joints) or _NUDGE:.1g}")
            requirements[f"{noun}_stay_near"] = f"{offset} < {_number(8 * nudge)}"
            requirements[f"{noun}_settle"] = (
                f"settling_time({offset}, {_number(nudge / 2)}) < {late}"
            )
    return requirements


def _number(value: float) -> str:
    return f"{round(value, 9) + 0:.7g}"


def _less(name: str, value: float) -> str:
    rounded = round(value, 4)
    return f"{name} {'-' if rounded > 0 else '+'} {_number(abs(rounded))}" if rounded else name


def _nudge(model: Any, joint: int) -> float:
    """Return how far a hinge or a slide may start from the middle of its starts."""
    if model.jnt_limited[joint]:
        return float(min(_NUDGE, np.ptp(model.jnt_range[joint]) / 20))
    return _NUDGE if joint_unit(model, joint) == "rad" else 0


def _joint(parts: _Parts, names: Quantities, data: Any, joint: int) -> None:
    model = names.model
    if model.jnt_type[joint] == _BALL:
        body = model.jnt_bodyid[joint]
        for part in ("gx", "gy", "gz", "wx", "wy", "wz"):
            parts.observe(
                f"{label_of(model, 'body', body)}_{part}", names.spelling("body", body, part)
            )
        parts.speeds.extend(names.spelling("body", body, f"w{axis}") for axis in "xyz")
        return
    word = label_of(model, "joint", joint)
    unit = joint_unit(model, joint)
    position, speed = (names.spelling("joint", joint, part) for part in ("qpos", "qvel"))
    word = f"joint_{word}" if word[0].isdigit() else word
    middle = data.qpos[model.jnt_qposadr[joint]]
    nudge = _nudge(model, joint)
    name = parts.observe(
        f"{word}_{'angle' if unit == 'rad' else 'position'}", _less(position, middle)
    )
    parts.misses.append(name)
    parts.offsets[joint] = name
    parts.speeds.append(parts.observe(f"{word}_speed", speed))
    if nudge:
        parts.start[position] = (middle - nudge * 0.99, middle + nudge * 0.99)


def _free_body(parts: _Parts, names: Quantities, data: Any, joint: int, lifted: bool) -> None:
    model = names.model
    body = names.model.jnt_bodyid[joint]
    alone = np.count_nonzero(model.jnt_type == _FREE) == 1
    prefix = "" if alone else re.sub(r"^(?=\d)", "body_", label_of(model, "body", body)) + "_"
    lift = max(-data.contact.dist.min(initial=0), 0) if lifted else 0
    place = data.xpos[body] + [0, 0, lift]
    # One that touches nothing flies, and can be put anywhere near. Others keep their footing.
    flies = not (lifted or (model.geom_contype | model.geom_conaffinity).any())
    pose = dict(zip((*"xyz", *ANGLES), (*place, *euler_angles(data.xquat[body])), strict=True))
    observed = {}
    for part, value in pose.items():
        name = names.spelling("body", body, part)
        offset = _less(name, value)
        wraps = part in ANGLES and offset != name
        observed[part] = parts.observe(prefix + part, f"wrap({offset})" if wraps else offset)
        parts.misses.append(observed[part])
        if flies:
            half_range = _NUDGE * (2 if part in ANGLES else 5)
            parts.start[name] = (value - half_range, value + half_range)
        elif part == "z" and lifted:
            parts.start[name] = (value, value + 0.01)
    for part in ("vx", "vy", "vz", "wx", "wy", "wz"):
        parts.speeds.append(parts.observe(prefix + part, names.spelling("body", body, part)))
    if not parts.pose:
        parts.pose.update(observed)
        parts.fails.extend([f"{_distance(parts)} > 2", f"{_tilt(parts)} > 1"])


def _distance(parts: _Parts) -> str:
    return _largest([parts.pose[axis] for axis in "xyz"])


def _tilt(parts: _Parts) -> str:
    return _largest([parts.pose["roll"], parts.pose["pitch"]])


def _largest(names: list[str]) -> str:
    sizes = ", ".join(f"abs({name})" for name in names)
    return f"max({sizes})" if names[1:] else sizes


def _actions(draft: Draft, model: Any, data: Any) -> dict[str, tuple[dict[str, Any], bool]]:
    """Return each action's keys and whether they are a guess, or nothing if the model's will do."""
    if model.nu:
        limited = dict(zip(actuator_names(model), model.actuator_ctrllimited, strict=True))
        guess = {"low": -1, "high": 1}
        return (
            {}
            if all(limited.values())
            else {
                actuator: ({} if is_limited else guess, not is_limited)
                for actuator, is_limited in limited.items()
            }
        )
    actions: dict[str, tuple[dict[str, Any], bool]] = {}
    driven = [k for k in range(model.njnt) if joint_unit(model, k) and k not in ties_of(model)]
    for joint in driven[:_MOST_JOINTS]:
        word = label_of(model, "joint", joint)
        dof = model.jnt_dofadr[joint]
        known = bool(model.jnt_actfrclimited[joint]) and model.jnt_actfrcrange[joint, 1] > 0
        # Enough to hold it against gravity, and to speed it up by 20 rad/s or m/s in a second.
        enough = 2 * abs(data.qfrc_bias[dof]) + 20 * model.dof_M0[dof]
        body = model.jnt_bodyid[joint]
        if model.jnt_type[model.body_jntadr[root := model.body_rootid[body]]] == _FREE:
            # A wheel or a leg carries half of the robot.
            lever = model.geom_rbound[model.geom_bodyid == body].max(initial=0)
            enough += 5 * model.body_subtreemass[root] * lever
        enough = float(f"{enough:.1g}")
        name = re.sub(r"^(?=\d)", "joint_", word) + "_motor"
        actions[name] = ({"joint": word} | ({} if known else {"torque": enough}), not known)
    if not actions:
        raise InputError(f"{draft.path} has no actuator, and no hinge or slide to put one on.")
    return actions
