"""Which parts of a MuJoCo model each backend simulates.

A backend's list says what it is known to read. Any other field must be as MuJoCo's defaults leave
it, so a feature that nobody here has heard of counts as ignored too.
"""

import functools
import re
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

# Addresses, what the compiler derives, and what moves nothing by itself.
_INERT = re.compile(
    r"\w+_(\w*(adr|num)|(body|root|weld|parent|tree|jnt|mocap|data|mat|trn|obj\d?|ref|actuator)id"
    r"|(invweight|acc|length|M)0|user|group|rgba|sameframe|simple|subtreemass|aabb|rbound|width"
    r"|signature|ctrlspec|noise|dynprm|actrange|lengthrange)"
    r"|body_(contype|conaffinity|margin)|dof_(length|solref|solimp)|jnt_actfrcrange"
)
_RIGID = """
    body_pos body_quat body_ipos body_iquat body_mass body_inertia
    jnt_type jnt_pos jnt_axis jnt_limited jnt_range
    geom_type geom_size geom_pos geom_quat geom_contype geom_conaffinity geom_friction
    actuator_gear actuator_gainprm actuator_biastype actuator_biasprm actuator_ctrllimited
    actuator_ctrlrange actuator_forcelimited actuator_forcerange
    timestep gravity density viscosity mjDSBL_CONTACT mjDSBL_FILTERPARENT
"""
_GENERALIZED = f"""{_RIGID}
    jnt_stiffness jnt_solref jnt_solimp dof_armature dof_damping geom_solref geom_solimp
"""
_MJX = f"""{_GENERALIZED}
    body_gravcomp jnt_margin jnt_actfrclimited jnt_actgravcomp dof_frictionloss
    geom_condim geom_margin geom_priority geom_solmix
    actuator_trntype actuator_dyntype actuator_gaintype actuator_actlimited
    tendon tendon_limited tendon_range tendon_margin tendon_stiffness tendon_damping
    tendon_armature tendon_frictionloss tendon_lengthspring tendon_actfrclimited tendon_actfrcrange
    tendon_solref_lim tendon_solimp_lim tendon_solref_fri tendon_solimp_fri
    eq eq_type eq_objtype eq_active0 eq_data eq_solref eq_solimp
    pair pair_dim pair_geom1 pair_geom2 pair_friction pair_margin pair_solref pair_solimp
    pair_solreffriction sensor_type sensor_datatype sensor_needstage sensor_objtype sensor_reftype
    sensor_intprm sensor_dim sensor_cutoff integrator cone impratio wind
    mjDSBL_CONSTRAINT mjDSBL_EQUALITY mjDSBL_FRICTIONLOSS mjDSBL_LIMIT mjDSBL_SPRING mjDSBL_DAMPER
    mjDSBL_GRAVITY mjDSBL_CLAMPCTRL mjDSBL_ACTUATION
"""
# How a solver goes about its work, and what matters only under another option.
_SOLVING = """
    solver jacobian iterations tolerance ls_iterations ls_tolerance ccd_iterations ccd_tolerance
    noslip_tolerance sdf_initpoints sdf_iterations sleep_tolerance magnetic
    o_margin o_solref o_solimp o_friction disableflags enableflags
    mjDSBL_WARMSTART mjDSBL_REFSAFE mjDSBL_SENSOR mjDSBL_MIDPHASE mjDSBL_EULERDAMP mjDSBL_AUTORESET
    mjDSBL_NATIVECCD mjDSBL_ISLAND mjDSBL_MULTICCD mjENBL_ENERGY mjENBL_FWDINV mjENBL_INVDISCRETE
"""
_SIMULATED = {
    backend: {*names.split(), *_SOLVING.split()}
    for backend, names in {
        "spring": _RIGID, "positional": _RIGID, "generalized": _GENERALIZED, "mjx": _MJX
    }.items()
}  # fmt: skip
_ELEMENTS = {
    "body": "body", "jnt": "joint", "dof": "joint", "geom": "geom", "actuator": "actuator",
    "tendon": "tendon", "eq": "equality", "pair": "pair", "sensor": "sensor",
}  # fmt: skip
_AS_IN_MJCF = {
    "actfrclimited": "actuatorfrcrange",
    "trntype": "transmission",
    "fluid": "fluidshape",
}
_DEFAULTS = """
<mujoco>
  <worldbody>
    <geom name="a" size="1"/><body><joint name="j"/><geom name="b" size="1"/></body>
  </worldbody>
  <contact><pair geom1="a" geom2="b"/></contact>
  <tendon><fixed><joint joint="j" coef="1"/></fixed></tendon>
  <equality><joint joint1="j"/></equality>
  <actuator><motor joint="j"/></actuator>
  <sensor><jointpos joint="j"/></sensor>
</mujoco>
"""


def ignored_parts(model: Any, backend: str, edited: Any = None) -> list[str]:
    """List what `backend` leaves out, in MJCF's words. Fields of `edited` replace the model's."""
    known = _SIMULATED[backend]
    parts = [*_options(model, known), *_elements(model, known, edited)]
    parts += [f"the model's {x}" for x in ("flex", "plugin") if getattr(model, f"n{x}") > 0]
    springs, dampers = (
        bool(model.opt.disableflags & int(bit))
        for bit in (mujoco.mjtDisableBit.mjDSBL_SPRING, mujoco.mjtDisableBit.mjDSBL_DAMPER)
    )
    if backend == "mjx" and springs != dampers:  # it then drops all passive forces
        parts.append(f"the flag {'spring' if springs else 'damper'} without the other")
    return list(dict.fromkeys(parts if backend == "mjx" else [*parts, *_beyond_brax(model)]))


@functools.cache
def _defaults() -> Any:
    return mujoco.MjModel.from_xml_string(_DEFAULTS)


def _options(model: Any, known: set[str]) -> Iterator[str]:
    usual = _defaults().opt
    for name in {x for x in dir(usual) if not x.startswith("_")} - known:
        if np.any(getattr(model.opt, name) != getattr(usual, name)):
            yield f"the option {name}"
    for bits, field in (
        (mujoco.mjtDisableBit, "disableflags"),
        (mujoco.mjtEnableBit, "enableflags"),
    ):
        changed = getattr(model.opt, field) ^ getattr(usual, field)
        for name, bit in bits.__members__.items():
            if "_" in name and name not in known and changed & bit.value:
                yield f"the flag {name.partition('_')[2].lower()}"


def _elements(model: Any, known: set[str], edited: Any) -> Iterator[str]:
    for kind in ("tendon", "eq", "pair"):
        if kind not in known and getattr(model, f"n{kind}"):
            yield _label(model, kind, 0)
    # Where there are none of these, or no sensor can be read, their details are beside the point.
    skipped = {"tendon", "eq", "pair", "sensor"} if "sensor_type" not in known else set()
    for field in (x for x in dir(model) if "_" in x):
        kind, _, attribute = field.partition("_")
        if kind not in _ELEMENTS.keys() - skipped or field in known or _INERT.fullmatch(field):
            continue
        values = np.asarray(getattr(edited, field, getattr(model, field)))
        usual = getattr(_defaults(), field)
        if values.size and np.size(usual):
            unusual = ~np.isclose(values, usual[-1]).reshape(len(values), -1).all(axis=1)
            for k in np.flatnonzero(unusual & _matters(model, field))[:1]:
                yield f"{_AS_IN_MJCF.get(attribute, attribute)} of {_label(model, kind, k)}"


def _matters(model: Any, field: str) -> Any:
    if field.startswith("geom_") and field != "geom_fluid":
        paired = np.isin(np.arange(model.ngeom), [model.pair_geom1, model.pair_geom2])
        return ((model.geom_contype | model.geom_conaffinity) != 0) | paired
    return model.jnt_limited != 0 if field in ("jnt_solref", "jnt_solimp", "jnt_margin") else True


def _beyond_brax(model: Any) -> Iterator[str]:
    """Yield the values that Brax's own three backends mishandle in fields that they do read."""
    from brax.io import mjcf

    hinged = model.jnt_type >= mujoco.mjtJoint.mjJNT_SLIDE.value
    springs = hinged & (model.jnt_stiffness != 0)
    offsets = (model.actuator_biastype != 0) & (model.actuator_biasprm[:, 0] != 0)
    for words, kind, found in (
        ("springref of", "jnt", springs & (model.qpos_spring[model.jnt_qposadr] != 0)),
        ("the constant bias of", "actuator", offsets),
        ("the weld of", "body", (model.body_jntnum == 0) & (np.arange(model.nbody) > 0)),
        ("the fourth joint of", "body", model.body_jntnum > 3),
    ):
        yield from (f"{words} {_label(model, kind, k)}" for k in np.flatnonzero(found)[:1])
    try:
        mjcf.validate_model(model)
    except (NotImplementedError, RuntimeError) as error:
        yield f"what Brax refuses ({str(error).rstrip('.')})"
    except IndexError:
        yield "a model without geoms"


def _label(model: Any, kind: str, index: Any) -> str:
    noun = _ELEMENTS[kind]
    index = int(model.dof_jntid[index] if kind == "dof" else index)
    name = mujoco.mj_id2name(model, getattr(mujoco.mjtObj, f"mjOBJ_{noun.upper()}"), index)
    return f"{noun} {name!r}" if name else f"{noun} {index}"
