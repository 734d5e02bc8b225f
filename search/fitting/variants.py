"""From coordinates to the fields of MuJoCo's model, and to a model that has them built in."""

import copy
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.conditions.factors import driven_by
from gpcompile.search.fitting.parameters import Parameter, is_servo, second_moments

_OF_JOINTS = {"damping": "dof_damping", "joint_friction": "dof_frictionloss"}
_OF_JOINTS |= {"armature": "dof_armature"}
_SET = (
    *("body_mass", "body_ipos", "body_inertia", "jnt_actfrcrange", "jnt_stiffness"),
    *_OF_JOINTS.values(),
    *("actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "actuator_dynprm"),
)
_DERIVED = ("body_subtreemass", "body_invweight0", "dof_invweight0", "tendon_invweight0")
_MAY_IDLE = ("mass", "com", "inertia", "strength")
_TRIED_STATES = 6
_NO_EFFECT = 1e-7  # of the accelerations and the readings, for a change of one standard deviation


class Variants:
    """The models that some parameters span, around the user's `model`."""

    def __init__(self, model: Any, parameters: Sequence[Parameter]) -> None:
        self.model = model
        self.parameters = list(parameters)
        self.low, self.high = np.array([parameter.bounds for parameter in parameters]).T
        self._moments = second_moments(model)
        self._driven = driven_by(model)
        self._servos = [is_servo(model, k) for k in range(model.nu)]

    def typical(self) -> Floats:
        """Return coordinates at which no parameter is 0 or equal to another by coincidence."""
        shares = np.random.default_rng(0).uniform(0.1, 0.2, len(self.parameters))
        return np.asarray(shares.clip(self.low, self.high))

    def values_of(self, kind: str, coordinates: Floats) -> dict[int, Any]:
        """Return the value of each parameter of a kind, by its index."""
        return {
            parameter.number: parameter.value_at(coordinates[..., k])
            for k, parameter in enumerate(self.parameters)
            if parameter.kind == kind
        }

    def fields_at(self, coordinates: Floats) -> dict[str, Floats]:
        """Return the fields that parameters set, with a first axis for the candidates."""
        count = len(coordinates)
        fields = {name: np.repeat(getattr(self.model, name)[None], count, 0) for name in _SET}
        moments = np.repeat(self._moments[None], count, 0)
        for parameter, column in zip(self.parameters, coordinates.T, strict=True):
            kind = parameter.kind
            index = parameter.number
            value = parameter.value_at(column)
            if kind == "mass":
                fields["body_mass"][:, index] = value
            elif kind == "com":
                fields["body_ipos"][:, index, parameter.axis] = value
            elif kind == "inertia":
                moments[:, index, parameter.axis] = value
            elif kind in _OF_JOINTS:
                fields[_OF_JOINTS[kind]][:, self.model.jnt_dofadr[index]] = value
            elif kind == "stiffness":
                fields["jnt_stiffness"][:, index] = value
            elif kind in ("strength", "kp", "kv", "lag"):
                self._set_actuator(fields, kind, index, value)
        bodies = [
            parameter.number
            for parameter in self.parameters
            if parameter.kind in ("mass", "inertia")
        ]
        inertia = fields["body_mass"][..., None] * (moments.sum(axis=2, keepdims=True) - moments)
        fields["body_inertia"][:, bodies] = inertia[:, bodies]
        return fields

    def _set_actuator(self, fields: dict[str, Floats], kind: str, k: int, value: Floats) -> None:
        gain = fields["actuator_gainprm"][:, k]
        bias = fields["actuator_biasprm"][:, k]
        if kind == "lag":
            fields["actuator_dynprm"][:, k, 0] = value
        elif kind == "kp":
            gain[:, 0] = value
            bias[:, 1] = -value
        elif kind == "kv":
            bias[:, 2] = -value
            if not self.model.actuator_biasprm[k, 1]:  # a velocity servo
                gain[:, 0] = value
        else:  # A servo's gains are parameters of their own, so its strength is its force limit.
            fields["actuator_forcerange"][:, k] *= value[:, None]
            for joint in np.flatnonzero(self._driven[:, k]):
                share = 1 / self._driven[joint].sum()
                fields["jnt_actfrcrange"][:, joint] *= value[:, None] ** share
            if not self._servos[k]:
                gain *= value[:, None]
                bias *= value[:, None]

    def edit_spec(self, spec: Any, coordinates: Floats) -> None:
        """Write one candidate into the spec from which the user's model was compiled."""
        fields = {name: values[0] for name, values in self.fields_at(coordinates[None]).items()}
        compiler = spec.compiler
        compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
        compiler.settotalmass = -1
        compiler.boundmass = 0
        compiler.boundinertia = 0
        for body in spec.bodies[1:]:
            body.explicitinertial = True
            body.fullinertia = [np.nan, 0, 0, 0, 0, 0]
            body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
            body.iquat = self.model.body_iquat[body.id]
            body.ipos = fields["body_ipos"][body.id]
            body.mass = fields["body_mass"][body.id]
            body.inertia = fields["body_inertia"][body.id]
        for joint in spec.joints:
            dof = self.model.jnt_dofadr[joint.id]
            joint.actfrcrange = fields["jnt_actfrcrange"][joint.id]
            joint.stiffness[0] = fields["jnt_stiffness"][joint.id]
            joint.damping[0] = fields["dof_damping"][dof]
            joint.frictionloss = fields["dof_frictionloss"][dof]
            joint.armature = fields["dof_armature"][dof]
        for actuator in spec.actuators:
            for name in ("gainprm", "biasprm", "forcerange", "dynprm"):
                setattr(actuator, name, fields[f"actuator_{name}"][actuator.id])


class Entries:
    """The entries of a model that differ between its variants, with what MuJoCo derives from them.

    `model` is compiled at typical coordinates, so that none of MuJoCo's shortcuts for a body with a
    centred mass, or for a joint without friction, is built in.
    """

    def __init__(self, variants: Variants, model: Any) -> None:
        self.variants = variants
        self._model = copy.copy(model)
        self._data = mujoco.MjData(model)
        typical = variants.typical()
        fields = self._all_fields(np.array([0 * typical, typical]))
        differs = {
            name: ~np.isclose(pair[0], pair[1], rtol=1e-9, atol=0) for name, pair in fields.items()
        }
        self.places = {
            name: np.flatnonzero(mask).tolist() for name, mask in differs.items() if mask.any()
        }

    def values_at(self, coordinates: Floats) -> Floats:
        """Return [candidate, entry]."""
        changes = np.r_[True, (coordinates[1:] != coordinates[:-1]).any(axis=1)]
        fields = self._all_fields(coordinates[changes])
        columns = [fields[name].reshape(changes.sum(), -1)[:, k] for name, k in self.places.items()]
        values: Floats = np.hstack([np.zeros((changes.sum(), 0)), *columns])[changes.cumsum() - 1]
        return values

    def find_effects(self, changed: dict[str, Floats], readings: list[tuple[str, int]]) -> Any:
        """Tell whether each candidate of some fields moves or reads differently from the first."""
        model = self._model
        data = self._data
        rng = np.random.default_rng(0)
        states = [
            (
                rng.normal(size=model.nv),
                rng.normal(size=model.nv),
                rng.normal(size=model.nu + model.na),
            )
            for _ in range(_TRIED_STATES)
        ]
        outcomes = []
        for candidate in range(len(changed["body_mass"])):
            self._load(changed, candidate)
            outcomes.append([_respond(model, data, *state, readings) for state in states])
        first, *others = np.array(outcomes)
        sizes = np.abs(first).max(axis=1, keepdims=True)
        return (np.abs(np.array(others) - first) > _NO_EFFECT * sizes).any(axis=(1, 2))

    def _all_fields(self, coordinates: Floats) -> dict[str, Floats]:
        fields = self.variants.fields_at(coordinates)
        derived = {
            name: np.empty((len(coordinates), *getattr(self._model, name).shape))
            for name in _DERIVED
        }
        for candidate in range(len(coordinates)):
            self._load(fields, candidate)
            for name, values in derived.items():
                values[candidate] = getattr(self._model, name)
        return fields | derived

    def _load(self, fields: dict[str, Floats], candidate: int) -> None:
        for name, values in fields.items():
            getattr(self._model, name)[:] = values[candidate]
        mujoco.mj_setConst(self._model, self._data)


def keep_effective(
    entries: Entries, readings: list[tuple[str, int]]
) -> tuple[list[Parameter], Any]:
    """Drop the parameters that change nothing, such as a planar robot's sideways centres of mass.

    Also return the principal moments that matter, as [body, axis].
    """
    variants = entries.variants
    parameters = variants.parameters
    typical = variants.typical()
    nudged = typical + np.eye(len(typical) + 1, len(typical), -1)
    acts = entries.find_effects(variants.fields_at(nudged), readings)
    moments = [parameter for parameter in parameters if parameter.kind == "inertia"]
    fields = variants.fields_at(np.tile(typical, (len(moments) + 1, 1)))
    for candidate, moment in enumerate(moments, 1):
        fields["body_inertia"][candidate, moment.number, moment.axis] *= 2
    matter = entries.find_effects(fields, readings) if moments else []
    kept = [
        parameter
        for parameter, acting in zip(parameters, acts, strict=True)
        if acting or parameter.kind not in _MAY_IDLE
    ]
    return kept, [moment for moment, matters in zip(moments, matter, strict=True) if matters]


def _respond(
    model: Any,
    data: Any,
    move: Floats,
    speed: Floats,
    drive: Floats,
    readings: list[tuple[str, int]],
) -> Floats:
    """Return the accelerations and the readings in some state."""
    mujoco.mj_resetData(model, data)
    mujoco.mj_integratePos(model, data.qpos, move, 1)
    data.qvel = 3 * speed
    data.act = drive[model.nu :]
    data.ctrl = drive[: model.nu] * np.abs(model.actuator_ctrlrange).max(axis=1).clip(1)
    mujoco.mj_forward(model, data)
    read = [getattr(data, field).flat[index] for field, index in readings]
    return np.asarray(np.r_[data.qacc, data.act_dot, read])
