"""What a model's parts are called in equations, and the units of its joints and motors."""

import re
from collections import Counter
from typing import Any

import mujoco

# Before a motor's name, in a fitted model: the gain that defines the unit of its ctrl. A command of
# 1 N m is still that, though the real motor turned out to give less.
NOMINAL_GAIN = "nominal_gain/"
_TRANSMISSIONS = {"JOINT": "joint", "JOINTINPARENT": "joint", "TENDON": "tendon", "SITE": "site"}
_FORCES = {"rad": "N m", "m": "N"}
_SENSOR_UNITS = {
    "m": "framepos subtreecom rangefinder",
    "m/s": "velocimeter framelinvel subtreelinvel",
    "m/s^2": "accelerometer framelinacc",
    "rad/s": "gyro frameangvel ballangvel",
    "N": "force touch",
    "N m": "torque",
}


def as_word(name: str) -> str:
    return re.sub(r"\W", "_", name)


def name_of(model: Any, kind: str, index: int) -> str:
    """Return a part's name as equations spell it, or "" if it has none."""
    found = mujoco.mj_id2name(model, getattr(mujoco.mjtObj, f"mjOBJ_{kind.upper()}"), index)
    return as_word(found or "")


def label_of(model: Any, kind: str, index: int) -> str:
    """Return a part's name, or else its kind and number, as in joint_3."""
    return name_of(model, kind, index) or f"{kind}_{index}"


def actuator_names(model: Any) -> list[str]:
    """Return each actuator's name, or else the name of what it drives, or else its number."""
    given = [name_of(model, "actuator", k) for k in range(model.nu)]
    names = [name or _driven(model, k) for k, name in enumerate(given)]
    counts = Counter(names)
    return [
        name if given[k] or (name and counts[name] == 1) else f"actuator_{k}"
        for k, name in enumerate(names)
    ]


def part_names(model: Any) -> dict[str, list[str]]:
    counts = {"body": model.nbody, "joint": model.njnt}
    names = {kind: [label_of(model, kind, k) for k in range(n)] for kind, n in counts.items()}
    return names | {"actuator": actuator_names(model)}


def _driven(model: Any, actuator: int) -> str:
    kind = _TRANSMISSIONS.get(mujoco.mjtTrn(model.actuator_trntype[actuator]).name[6:])
    return label_of(model, kind, model.actuator_trnid[actuator, 0]) if kind else ""


def joint_unit(model: Any, joint: int) -> str:
    """Return the unit of a joint's position, or "" for a ball joint or a free joint."""
    kinds = {int(mujoco.mjtJoint.mjJNT_SLIDE): "m", int(mujoco.mjtJoint.mjJNT_HINGE): "rad"}
    return kinds.get(int(model.jnt_type[joint]), "")


def are_position_servos(model: Any) -> Any:
    gain = model.actuator_gainprm[:, 0]
    affine = model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_AFFINE)
    integrates = model.actuator_dyntype == int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
    return affine & ~integrates & (gain != 0) & (model.actuator_biasprm[:, 1] == -gain)


def ctrl_effect(model: Any, k: int) -> tuple[float, str]:
    """Return the force or target that a ctrl of 1 gives, and its unit, or "" if it is neither."""
    gain = float(model.actuator_gainprm[k, 0])
    gear = float(model.actuator_gear[k, 0])
    plain = (
        model.actuator_trntype[k] == int(mujoco.mjtTrn.mjTRN_JOINT)
        and model.actuator_gaintype[k] == int(mujoco.mjtGain.mjGAIN_FIXED)
        and model.actuator_dyntype[k] != int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
    )
    if not (unit := plain and gain and gear and joint_unit(model, model.actuator_trnid[k, 0])):
        return 1, ""
    if model.actuator_biastype[k] == int(mujoco.mjtBias.mjBIAS_NONE):
        numeric = NOMINAL_GAIN + name_of(model, "actuator", k)
        is_fitted = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, numeric) >= 0
        return (float(model.numeric(numeric).data[0]) if is_fitted else gain) * gear, _FORCES[unit]
    if are_position_servos(model)[k]:
        return 1 / gear, unit
    return (
        (1 / gear, f"{unit}/s") if list(model.actuator_biasprm[k, :3]) == [0, 0, -gain] else (1, "")
    )


def joint_frame(model: Any, joint: int, field: str) -> str:
    """Describe the axis and the zero of a hinge's or a slide's qpos or qvel."""
    way = "about" if joint_unit(model, joint) == "rad" else "along"
    axis = ", ".join(f"{x + 0:.3g}" for x in model.jnt_axis[joint].round(6))
    zero = f", and {model.qpos0[model.jnt_qposadr[joint]]:g} in the model's own pose"
    return f"relative to the parent body {way} ({axis})" + zero * (field == "qpos")


def sensor_unit(model: Any, sensor: int) -> str:
    """Return a sensor's unit, or "" if it has none or that depends on a gear or a tendon."""
    kind = _sensor_kind(model, sensor)
    if kind in ("jointpos", "jointvel"):
        return joint_unit(model, model.sensor_objid[sensor]) + "/s" * (kind == "jointvel")
    return next((unit for unit, kinds in _SENSOR_UNITS.items() if kind in kinds.split()), "")


def sensor_frame(model: Any, sensor: int) -> str:
    return f"as MuJoCo's {_sensor_kind(model, sensor)} sensor reads it"


def _sensor_kind(model: Any, sensor: int) -> str:
    return str(mujoco.mjtSensor(model.sensor_type[sensor]).name.removeprefix("mjSENS_").lower())
