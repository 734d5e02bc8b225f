"""What can be fitted in a model, and how far the truth may be from the user's value.

The solver's unknowns are *coordinates*: each is 0 at the user's value, and has a standard normal
prior. A body has a mass, a centre of mass and the second moments of its mass along its principal
axes. The mass and those moments are positive, so every inertia is one that a rigid body can have,
as in MuJoCo's own sysid toolbox.
"""

import fnmatch
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
import scipy.optimize

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.angles import TURNS, turn_in
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.conditions import Condition
from gpcompile.compiler.policy.interface import stretch_of
from gpcompile.runtime.tasks.file.scenario import Scenario
from gpcompile.runtime.tasks.mujoco.names import (
    joint_unit,
    label_of,
    part_names,
)
from gpcompile.search.fitting.sensors import Sensors

_LOG_SPREADS = {"mass": 0.4, "inertia": 0.5, "strength": 0.4, "kp": 0.7, "lag": 0.7, "stiffness": 1}
_COM_SPREAD = 0.25  # of a body's extent along that axis
_LOSS_SPREAD = 0.2  # of a joint's usual force, for its friction and its damping
_ARMATURE_SPREAD = 0.2  # of the inertia that a joint moves
_USUAL_SPEEDS = {"rad": 10.0, "m": 1.0}
_ANGLE_BIAS = 0.008  # of a turn
_OTHER_BIAS = 0.05  # of a signal's standard deviation
_SYNONYMS = {"friction": "joint_friction", "frictionloss": "joint_friction", "offset": "bias"}
_FILTERS = (int(mujoco.mjtDyn.mjDYN_FILTER), int(mujoco.mjtDyn.mjDYN_FILTEREXACT))


class Parameter(NamedTuple):
    kind: str
    part: str  # the name of its body, joint, actuator or observation
    number: int  # of that body, joint, actuator or sensor
    before: float
    spread: float  # the prior's standard deviation; of the logarithm, if it `is_factor`
    unit: str
    axis: int = 0  # of a centre of mass; for a second moment, the principal axis
    suffix: str = ""  # the body's axis that is nearest to that
    most: float = np.inf

    @property
    def name(self) -> str:
        return (f"{self.part}." if self.part else "") + self.kind + self.suffix

    @property
    def is_factor(self) -> bool:
        return self.kind in _LOG_SPREADS

    @property
    def bounds(self) -> tuple[float, float]:
        """Return the bounds of its coordinate."""
        if self.is_factor or self.kind in ("com", "bias"):
            return -np.inf, np.inf
        return -self.before / self.spread, (self.most - self.before) / self.spread

    def value_at(self, coordinate: Any) -> Any:
        change = self.spread * coordinate
        return self.before * np.exp(change) if self.is_factor else self.before + change


def list_parameters(
    scenario: Scenario,
    conditions: Sequence[Condition],
    sensors: Sensors,
    deviations: Floats,
    longest_delay: float,
) -> list[Parameter]:
    """Return all that the model has. `deviations` are those of the logged signals."""
    low, high = declared_range(conditions, "delay")
    delay = min((low + high) / 2, longest_delay)
    return [
        *_of_bodies(scenario.model),
        *_of_joints(scenario),
        *_of_actuators(scenario),
        *_of_sensors(conditions, sensors, deviations),
        Parameter("delay", "", 0, delay, longest_delay / 4, "s", most=longest_delay),
    ]


def choose_parameters(parameters: list[Parameter], names: Sequence[str]) -> list[Parameter]:
    """Keep those that a name or a pattern means. One that begins with - takes them out again."""
    chosen = set(parameters if all(name.startswith("-") for name in names) else ())
    for name in names:
        part, _, kind = name.removeprefix("-").lower().rpartition(".")
        pattern = (f"{part}." if part else "") + _SYNONYMS.get(kind, kind)
        meant = {
            parameter for parameter in parameters if fnmatch.filter(_spellings(parameter), pattern)
        }
        if not meant:
            known = [
                *dict.fromkeys(parameter.kind for parameter in parameters),
                *(parameter.name for parameter in parameters),
            ]
            raise unknown("parameter", name.removeprefix("-"), known)
        chosen = chosen - meant if name.startswith("-") else chosen | meant
    if not chosen:
        raise InputError("--parameters leaves nothing to fit.")
    # The moment about one axis follows from the second moments along the other two.
    bodies = {parameter.number for parameter in chosen if parameter.kind == "inertia"}
    return [
        parameter
        for parameter in parameters
        if parameter in chosen or (parameter.kind == "inertia" and parameter.number in bodies)
    ]


def declared_range(
    conditions: Sequence[Condition], kind: str, part: str = ""
) -> tuple[float, float]:
    """Return the range that the task draws from, for a condition that is 0 unless it is stated."""
    declared = [
        condition
        for condition in conditions
        if condition.kind == kind and condition.part.lower() in ("", part.lower())
    ]
    return (declared[-1].low, declared[-1].high) if declared else (0.0, 0.0)


def second_moments(model: Any) -> Floats:
    """Return the mean square distance of each body's mass along each of its principal axes."""
    inertia = model.body_inertia / np.maximum(model.body_mass, 1e-30)[:, None]
    moments = inertia.sum(axis=1, keepdims=True) / 2 - inertia
    return np.asarray(np.maximum(moments, 1e-6 * moments.max(axis=1, keepdims=True)))


def is_servo(model: Any, actuator: int) -> bool:
    is_affine = model.actuator_biastype[actuator] == int(mujoco.mjtBias.mjBIAS_AFFINE)
    gain = model.actuator_gainprm[actuator, 0]
    _, stiffness, damping = -model.actuator_biasprm[actuator, :3]
    return bool(is_affine and gain > 0 and gain == (stiffness or damping))


def _spellings(parameter: Parameter) -> list[str]:
    whole = f"{parameter.part}.{parameter.kind}"
    return [
        spelling.lower() for spelling in (parameter.name, whole, parameter.part, parameter.kind)
    ]


def _factor(kind: str, part: str, index: int, before: float, unit: str) -> Parameter:
    return Parameter(kind, part, index, float(before), _LOG_SPREADS[kind], unit)


def _of_bodies(model: Any) -> Iterator[Parameter]:
    moments = second_moments(model)
    for body in np.flatnonzero((model.body_mass > 1e-8) & (model.body_weldid > 0)).tolist():
        name = label_of(model, "body", body)
        centre = model.body_ipos[body]
        yield _factor("mass", name, body, model.body_mass[body], "kg")
        mujoco.mju_quat2Mat(frame := np.zeros(9), model.body_iquat[body])
        extents = np.sqrt(frame.reshape(3, 3) ** 2 @ moments[body] + centre**2 / 2)
        for axis, letter in enumerate("xyz"):
            spread = float(_COM_SPREAD * max(extents[axis], extents.max() / 10, 1e-4))
            yield Parameter("com", name, body, float(centre[axis]), spread, "m", axis, f"_{letter}")
        nearest = scipy.optimize.linear_sum_assignment(-np.abs(frame.reshape(3, 3)))[1]
        for axis, letter in zip(nearest.tolist(), "xyz", strict=True):
            moment = _factor("inertia", name, body, moments[body, axis], "kg m^2")
            yield moment._replace(axis=axis, suffix=f"_{letter}")


def _of_joints(scenario: Scenario) -> Iterator[Parameter]:
    model = scenario.model
    forces = _usual_forces(scenario)
    for joint in range(model.njnt):
        if not joint_unit(model, joint):
            continue
        name = label_of(model, "joint", joint)
        dof = int(model.jnt_dofadr[joint])
        unit = joint_unit(model, joint)
        loss = _LOSS_SPREAD * forces[dof]
        force, inertia = ("N m", "kg m^2") if unit == "rad" else ("N", "kg")
        scales = {
            "damping": (model.dof_damping, loss / _USUAL_SPEEDS[unit], f"{force} s/{unit}"),
            "joint_friction": (model.dof_frictionloss, loss, force),
            "armature": (model.dof_armature, _ARMATURE_SPREAD * model.dof_M0[dof], inertia),
        }
        for kind, (values, scale, units) in scales.items():
            before = float(values[dof])
            yield Parameter(kind, name, joint, before, float(max(scale, before)), units)
        if (stiffness := model.jnt_stiffness[joint]) > 0:
            yield _factor("stiffness", name, joint, stiffness, f"{force}/{unit}")


def _usual_forces(scenario: Scenario) -> Floats:
    """Return for each degree of freedom half of its motor's force, or what a brisk motion takes."""
    model, motors = scenario.model, scenario.motors
    speeds = [_USUAL_SPEEDS.get(joint_unit(model, joint), 1) for joint in model.dof_jntid]
    forces = model.dof_M0 * speeds  # reached in a second
    for actuator, action in zip(motors.actuators, motors.signals, strict=True):
        if model.actuator_trntype[actuator] == int(mujoco.mjtTrn.mjTRN_JOINT):
            force = abs(model.actuator_gainprm[actuator, 0]) * stretch_of(action)[0]
            if model.actuator_forcelimited[actuator]:
                force = min(force, np.abs(model.actuator_forcerange[actuator]).max())
            dof = model.jnt_dofadr[model.actuator_trnid[actuator, 0]]
            forces[dof] = max(forces[dof], force * abs(model.actuator_gear[actuator, 0]) / 2)
    return np.asarray(forces)


def _of_actuators(scenario: Scenario) -> Iterator[Parameter]:
    model = scenario.model
    names = part_names(scenario.model)["actuator"]
    for k in scenario.motors.actuators:
        if model.actuator_gaintype[k] == int(mujoco.mjtGain.mjGAIN_MUSCLE):
            continue
        yield _factor("strength", names[k], k, 1, "")
        if is_servo(model, k):
            stiffness, damping = (-model.actuator_biasprm[k, 1:3]).tolist()
            if stiffness:
                yield _factor("kp", names[k], k, stiffness, "")
            yield Parameter("kv", names[k], k, damping, max(damping, stiffness / 50), "")
        if model.actuator_dyntype[k] in _FILTERS:
            yield _factor("lag", names[k], k, model.actuator_dynprm[k, 0], "s")


def _of_sensors(
    conditions: Sequence[Condition], sensors: Sensors, deviations: Floats
) -> Iterator[Parameter]:
    for k, (signal, deviation) in enumerate(zip(sensors.signals, deviations, strict=True)):
        low, high = declared_range(conditions, "bias", signal.name)
        is_angle = signal.unit.lower() in TURNS
        usual = _ANGLE_BIAS * turn_in(signal.unit) if is_angle else _OTHER_BIAS * deviation
        spread = float(max(usual, (high - low) / 2))
        yield Parameter("bias", signal.name, k, (low + high) / 2, spread, signal.unit)
