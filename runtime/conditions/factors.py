"""Factors on the fields of a MuJoCo model."""

import copy
from typing import Any

import mujoco
import numpy as np

from gpcompile.compiler.policy.conditions import FACTORS
from gpcompile.runtime.conditions.setup import Setup, Subject

_NOTHING = "its model has {} for a factor to scale"


def subject_of(model: Any, substeps: int, names: dict[str, list[str]]) -> Subject:
    """`names` are those of each "body", "joint" and "actuator"."""
    rubbing, damped = (
        np.bincount(model.dof_jntid, x, model.njnt) > 0
        for x in (model.dof_frictionloss, model.dof_damping)
    )
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    contacts = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    meets = model.npair or len(set(model.body_weldid[model.geom_bodyid[solid]])) > 1
    found = {
        "mass": (names["body"], (model.body_mass > 0) & (model.body_weldid > 0), "no moving mass"),
        "damping": (names["joint"], damped, "no damping"),
        "joint_friction": (names["joint"], rubbing, "no frictionloss"),
        "strength": (names["actuator"], np.ones(model.nu, bool), "no actuator"),
        "friction": ([""], np.array([contacts and meets], bool), "no contacts"),
    }
    refusals = {kind: _NOTHING.format(x[2]) for kind, x in found.items() if not x[1].any()}
    if free_dof(model) is None:
        refusals["push"] = "its model has no free body"
    return Subject(
        substeps,
        {kind: own for kind, (own, _, _) in found.items()},
        {
            kind: [x for x, acts in zip(*own[:2], strict=True) if not acts]
            for kind, own in found.items()
        },
        refusals,
    )


def free_dof(model: Any) -> int | None:
    """The first of the first free joint."""
    free = np.flatnonzero(model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE))
    return int(model.jnt_dofadr[free[0]]) if len(free) else None


def multipliers(xp: Any, setup: Setup, model: Any, key: Any) -> dict[str, Any]:
    """For one episode, by field. What MuJoCo derives from the masses is not among them."""
    drawn = {kind: setup.value(xp, kind, key) for kind in FACTORS if kind in setup.ranges}
    fields: dict[str, Any] = {}
    if "mass" in drawn:
        fields |= {"body_mass": drawn["mass"], "body_inertia": drawn["mass"][:, None]}
    for kind, field in (("damping", "dof_damping"), ("joint_friction", "dof_frictionloss")):
        if kind in drawn:
            fields[field] = drawn[kind][model.dof_jntid]
    if "friction" in drawn:
        fields |= dict.fromkeys(("geom_friction", "pair_friction"), drawn["friction"])
    if "strength" in drawn:
        # Gain and bias together, so that a servo keeps its target. A muscle has two for its force.
        is_muscle = model.actuator_gaintype[:, None] == int(mujoco.mjtGain.mjGAIN_MUSCLE)
        scales = ~is_muscle | np.isin(np.arange(model.actuator_gainprm.shape[1]), (2, 3))
        own = xp.where(scales, drawn["strength"][:, None], 1)
        fields |= {"actuator_gainprm": own, "actuator_biasprm": own}
        fields["actuator_forcerange"] = drawn["strength"][:, None]
    return fields


def varied_model(model: Any, setup: Setup, key: Any) -> Any:
    """For MuJoCo's C engine: the model of one episode."""
    if not (fields := multipliers(np, setup, model, key)):
        return model
    own = copy.copy(model)
    for field, factor in fields.items():
        getattr(own, field)[:] *= factor
    if "body_mass" in fields:  # or it would keep the old inertia, and contacts would soften
        mujoco.mj_setConst(own, mujoco.MjData(own))
        own.actuator_acc0 = model.actuator_acc0  # a heavier limb gets no stronger muscle
    return own
