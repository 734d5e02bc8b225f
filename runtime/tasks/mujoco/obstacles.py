"""What keeps a model off MJX and the native engine. This is known at once, without loading JAX."""

from collections.abc import Iterable, Iterator
from typing import Any

import mujoco
import numpy as np

from gpcompile.runtime.contact_pairs import contact_pairs
from gpcompile.runtime.tasks.mujoco.coverage import ignored_parts
from gpcompile.runtime.tasks.mujoco.reach import joints_between, without_unreachable_pairs

_MOST_DOFS, _MOST_BODIES, _MOST_GEOMS = 48, 100, 300
_MOST_OPERATIONS = 160_000  # for contacts; that many take about a minute to compile

# For each pair of shapes that a kernel takes: its contacts, and the operations to find them.
_PAIRS = {
    "plane sphere": (1, 20), "plane capsule": (2, 50), "plane ellipsoid": (1, 80),
    "plane cylinder": (4, 120), "plane box": (4, 120), "plane mesh": (4, 500),
    "sphere sphere": (1, 80), "sphere capsule": (1, 120), "capsule capsule": (1, 150),
    "sphere box": (1, 150), "sphere cylinder": (1, 150), "capsule box": (2, 6000),
    "box box": (8, 3500),
}  # fmt: skip
# MuJoCo searches for the contacts of these pairs, and two of its flags change how.
_SEARCHED = {
    "sphere ellipsoid": (1, 600), "capsule ellipsoid": (1, 800), "ellipsoid ellipsoid": (1, 900),
    "capsule cylinder": (2, 1500), "ellipsoid cylinder": (1, 1100), "ellipsoid box": (1, 1200),
    "cylinder cylinder": (4, 2200), "cylinder box": (4, 2600),
}  # fmt: skip
_KINDS = {
    "actuator_trntype": (mujoco.mjtTrn, "joint jointinparent tendon site"),
    "actuator_dyntype": (mujoco.mjtDyn, "none integrator filter filterexact muscle"),
    "actuator_gaintype": (mujoco.mjtGain, "fixed affine muscle"),
    "actuator_biastype": (mujoco.mjtBias, "none affine muscle"),
    "eq_type": (mujoco.mjtEq, "connect weld joint tendon"),
}
_SENSORS = """
    accelerometer actuatorfrc actuatorpos actuatorvel ballangvel ballquat clock force frameangacc
    frameangvel framelinacc framelinvel framepos framequat framexaxis frameyaxis framezaxis gyro
    jointactfrc jointpos jointvel magnetometer subtreeangmom subtreecom subtreelinvel tendonactfrc
    tendonpos tendonvel torque touch velocimeter
"""


def obstacle_of(model: Any, sensors: Iterable[int] = ()) -> str:
    """Return the first obstacle in a few words, or "". Only these `sensors` are read."""
    return next(_obstacles(model, sensors), "")


def _obstacles(model: Any, sensors: Iterable[int]) -> Iterator[str]:
    if model.nv > _MOST_DOFS:
        yield f"{model.nv:,} degrees of freedom (over {_MOST_DOFS})"
    if model.nbody > _MOST_BODIES:
        yield f"{model.nbody:,} bodies (over {_MOST_BODIES})"
    yield from ignored_parts(model, "mjx")
    integrator = _word(mujoco.mjtIntegrator, model.opt.integrator)
    if integrator not in ("euler", "rk4", "implicitfast"):
        yield f"the {integrator} integrator"
    if integrator == "implicitfast" and (model.opt.density or model.opt.viscosity):
        yield "a fluid under the implicitfast integrator"
    if _word(mujoco.mjtSolver, model.opt.solver) == "pgs":
        yield "the PGS solver"
    for field, (kinds, known) in _KINDS.items():
        words = {_word(kinds, value) for value in getattr(model, field)} - {*known.split()}
        yield from (f"the {field.replace('_', ' ')} {word}" for word in sorted(words))
    words = {_word(mujoco.mjtSensor, model.sensor_type[k]) for k in sensors} - {*_SENSORS.split()}
    yield from (f"a sensor of the kind {word}" for word in sorted(words))
    yield from _contact_obstacles(model)


def _contact_obstacles(model: Any) -> Iterator[str]:
    if not _has_contacts(model):
        return
    if (count := np.count_nonzero(model.geom_contype | model.geom_conaffinity)) > _MOST_GEOMS:
        yield f"{count:,} geoms that collide (over {_MOST_GEOMS})"
        return
    if _pair_obstacle(model):  # only then is the proof worth its time
        yield from filter(None, [_pair_obstacle(without_unreachable_pairs(model))])


def _pair_obstacle(model: Any) -> str:
    """Return a pair of shapes that a kernel cannot take, or that there are too many, or ""."""
    flags = [x for x in ("nativeccd", "multiccd") if model.opt.disableflags & _flag(x)]
    contacts = operations = 0
    for geoms, condim in contact_pairs(model):
        if (pair := _shapes(model, geoms)) in ("plane plane", "plane hfield"):
            continue
        if pair not in _PAIRS | _SEARCHED:
            return _collisions(pair)
        if pair in _SEARCHED and flags:
            return f"{_collisions(pair)} without {flags[0]}"
        dofs = np.isin(model.dof_jntid, np.concatenate(joints_between(model, geoms))).sum()
        points, cost = (_PAIRS | _SEARCHED)[pair]
        contacts += points
        operations += cost + points * (100 + max(2 * condim - 2, 1) * dofs * (dofs + 20))
    return f"too many possible contacts ({contacts:,})" * bool(operations > _MOST_OPERATIONS)


def xla_obstacle_of(model: Any) -> str:
    """Return the collisions that only a kernel takes, since MJX lacks or approximates them."""
    if not _has_contacts(model):
        return ""
    pairs = (_shapes(model, geoms) for geoms, _ in contact_pairs(model))
    return next((_collisions(pair) for pair in pairs if pair in (*_SEARCHED, "plane mesh")), "")


def _has_contacts(model: Any) -> bool:
    """Return whether the model's flags leave contacts on."""
    return not model.opt.disableflags & (_flag("contact") | _flag("constraint"))


def _shapes(model: Any, geoms: list[int]) -> str:
    return " ".join(_word(mujoco.mjtGeom, kind) for kind in sorted(model.geom_type[geoms]))


def _collisions(pair: str) -> str:
    words = "collisions of a {} with a {}".format(*pair.split())
    return words.replace("hfield", "height field").replace("a ellipsoid", "an ellipsoid")


def _flag(name: str) -> int:
    return int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{name.upper()}"))


def _word(kinds: Any, value: Any) -> str:
    return str(kinds(int(value)).name).partition("_")[2].lower()
