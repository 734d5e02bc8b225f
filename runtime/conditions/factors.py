"""Factors on the fields of a MuJoCo model."""

import copy
import itertools
from typing import Any

import mujoco
import numpy as np

from gpcompile.compiler.policy.conditions import FACTORS
from gpcompile.runtime.conditions.setup import SHORT, Setup, Subject
from gpcompile.runtime.contact_pairs import contact_pairs


def subject_of(model: Any, substeps: int, names: dict[str, list[str]]) -> Subject:
    """Find what each factor would act on. `names` are those of each body, joint and actuator."""

    def enabled(*flags: str) -> bool:
        bits = (int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}")) for flag in flags)
        return not model.opt.disableflags & sum(bits)

    def joints_with(dofs: Any) -> Any:
        return np.bincount(model.dof_jntid, dofs, model.njnt) > 0

    damped = joints_with(model.dof_damping + model.dof_dampingpoly.any(axis=1))
    damped |= (
        driven_by(model) @ (model.actuator_damping + model.actuator_dampingpoly.any(axis=1)) > 0
    )
    rubbing = joints_with(model.dof_frictionloss) & enabled("CONSTRAINT", "FRICTIONLOSS")
    sliding = enabled("CONSTRAINT", "CONTACT") and any(dim > 1 for _, dim in contact_pairs(model))
    targets = {
        "mass": (names["body"], (model.body_mass > 0) & (model.body_weldid > 0), "no moving mass"),
        "damping": (names["joint"], damped & enabled("DAMPER"), "no damping at a joint"),
        "joint_friction": (names["joint"], rubbing, "no frictionloss at a joint"),
        "strength": (names["actuator"], np.full(model.nu, enabled("ACTUATION")), "no actuator"),
        "friction": ([""], np.array([sliding]), "no contacts with friction"),
    }
    parts = {}
    idle = {}
    refusals = {}
    for kind, (named, acts, lack) in targets.items():
        parts[kind] = named
        idle[kind] = list(itertools.compress(named, ~acts))
        if not acts.any():
            refusals[kind] = f"its model has {lack} for a factor to scale"
    parts["added_mass"] = parts["mass"]
    idle["added_mass"] = idle["mass"]
    if "mass" in refusals:
        refusals["added_mass"] = "its model has no moving mass"
    if not enabled("ACTUATION"):
        refusals["delay"] = "its model disables actuation"
    if free_dof(model) is None:
        refusals["push"] = "its model has no free body"
    start = {"qpos": model.nq, "qvel": model.nv, "act": model.na}
    givable = [kind for kind in SHORT if kind not in refusals]
    return Subject(substeps, parts, idle, refusals, start, givable)


def driven_by(model: Any, kind: str = "joint") -> Any:
    """Return whether each actuator acts directly on each joint or tendon, as [part, actuator]."""
    trn = mujoco.mjtTrn
    types = [trn.mjTRN_JOINT, trn.mjTRN_JOINTINPARENT] if kind == "joint" else [trn.mjTRN_TENDON]
    parts = np.arange(model.njnt if kind == "joint" else model.ntendon)[:, None]
    return np.isin(model.actuator_trntype, list(map(int, types))) & (
        model.actuator_trnid[:, 0] == parts
    )


def free_dof(model: Any) -> int | None:
    """Return the first degree of freedom of the first free joint."""
    free = np.flatnonzero(model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE))
    return int(model.jnt_dofadr[free[0]]) if len(free) else None


def multipliers(xp: Any, setup: Setup, model: Any, parameters: Any) -> dict[str, Any]:
    """Return one episode's factor on each field, but not on what MuJoCo derives from masses."""
    drawn = {kind: setup.value(xp, kind, parameters) for kind in FACTORS if kind in setup.places}
    fields: dict[str, Any] = {}
    if "added_mass" in setup.places:  # spread like the body's own, so the inertia grows with it
        per_kilogram = np.float32(1 / np.where(model.body_mass > 0, model.body_mass, np.inf))
        added = setup.value(xp, "added_mass", parameters)
        drawn["mass"] = drawn.get("mass", 1) + added * per_kilogram
    if (mass := drawn.get("mass")) is not None:
        # Gravity compensation stands for a controller's model, which knows only the nominal mass.
        fields |= {"body_mass": mass, "body_inertia": mass[:, None], "body_gravcomp": 1 / mass}
    if "damping" in drawn:
        of_dofs = drawn["damping"][model.dof_jntid]
        fields |= {"dof_damping": of_dofs, "dof_dampingpoly": of_dofs[:, None]}
        of_actuators = 1 + (drawn["damping"] - 1) @ np.float32(driven_by(model))
        fields |= {"actuator_damping": of_actuators, "actuator_dampingpoly": of_actuators[:, None]}
    if "joint_friction" in drawn:
        fields["dof_frictionloss"] = drawn["joint_friction"][model.dof_jntid]
    if "friction" in drawn:
        fields |= dict.fromkeys(("geom_friction", "pair_friction"), drawn["friction"])
    if "strength" in drawn:
        # Gain and bias together, so that a servo keeps its target. A muscle has two for its force.
        is_muscle = model.actuator_gaintype[:, None] == int(mujoco.mjtGain.mjGAIN_MUSCLE)
        scales = ~is_muscle | np.isin(np.arange(model.actuator_gainprm.shape[1]), (2, 3))
        gains = xp.where(scales, drawn["strength"][:, None], 1)
        fields |= {"actuator_gainprm": gains, "actuator_biasprm": gains}
        fields["actuator_forcerange"] = drawn["strength"][:, None]
        # A limit on the sum takes the mean factor of the actuators there, or else of all.
        for kind, field in (("joint", "jnt_actfrcrange"), ("tendon", "tendon_actfrcrange")):
            driven = driven_by(model, kind)
            driven[~driven.any(axis=1)] = True
            fields[field] = ((np.float32(driven) @ drawn["strength"]) / driven.sum(axis=1))[:, None]
    return {field: factor for field, factor in fields.items() if getattr(model, field).any()}


def varied_model(model: Any, setup: Setup, parameters: Any) -> Any:
    """Return the model of one episode, for MuJoCo's C engine. Under jitter it is a copy too."""
    kinds = setup.places.keys() & {*FACTORS, "added_mass", "jitter"}
    if all((setup.value(np, kind, parameters) == (kind in FACTORS)).all() for kind in kinds):
        return model
    fields = multipliers(np, setup, model, parameters)
    varied = copy.copy(model)
    for field, factor in fields.items():
        getattr(varied, field)[:] *= factor
    if np.any(fields.get("body_mass", 1) != 1):  # or it would keep what it derived from the masses
        mujoco.mj_setConst(varied, mujoco.MjData(varied))
        varied.actuator_acc0 = model.actuator_acc0  # a heavier limb gets no stronger muscle
    return varied
