"""What keeps a model off MJX and the native engine. This is known at once, without loading JAX."""

from collections.abc import Iterable, Iterator
from typing import Any

import mujoco
import numpy as np

from gpcompile.runtime.contact_pairs import contact_pairs
from gpcompile.runtime.tasks.mujoco.coverage import ignored_parts

_MOST_DOFS, _MOST_BODIES, _MOST_GEOMS = 48, 100, 300
_MOST_OPERATIONS = 80_000  # for contacts; that many take about a minute to compile

# For each pair of shapes that MJX takes as MuJoCo does: its contacts, and the operations for them.
_PAIRS = {
    "plane sphere": (1, 20), "plane capsule": (2, 50), "plane ellipsoid": (1, 80),
    "plane cylinder": (4, 120), "plane box": (4, 120), "sphere sphere": (1, 80),
    "sphere capsule": (1, 120), "capsule capsule": (1, 150), "sphere box": (1, 150),
    "sphere cylinder": (1, 150),
    "capsule box": (2, 6000), "box box": (4, 30_000),
}  # fmt: skip
# MJX finds the other pairs of primitive shapes by descent, which gives other contacts than MuJoCo.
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
    """The first, in a few words, or nothing. Only these `sensors` are read."""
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
    yield from contact_obstacles(model)


def contact_obstacles(model: Any) -> Iterator[str]:
    off = int(mujoco.mjtDisableBit.mjDSBL_CONTACT) | int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    if model.opt.disableflags & off:
        return
    if (count := np.count_nonzero(model.geom_contype | model.geom_conaffinity)) > _MOST_GEOMS:
        yield f"{count:,} geoms that collide (over {_MOST_GEOMS})"
        return
    contacts = operations = 0
    for geoms, condim in contact_pairs(model):
        shapes = [_word(mujoco.mjtGeom, x) for x in sorted(model.geom_type[geoms])]
        if shapes in (["plane", "plane"], ["plane", "hfield"]):
            continue
        if (pair := " ".join(shapes)) not in _PAIRS:
            yield "collisions of a {} with a {}".format(*shapes).replace("hfield", "height field")
            return
        dofs = len(set.symmetric_difference(*(_dofs(model, x) for x in model.geom_bodyid[geoms])))
        points, cost = _PAIRS[pair]
        contacts += points
        operations += cost + points * (100 + max(2 * condim - 2, 1) * dofs * (dofs + 20))
    if operations > _MOST_OPERATIONS:
        yield f"too many possible contacts ({contacts:,})"


def _dofs(model: Any, body: int) -> set[int]:
    """Those that move it."""
    found: set[int] = set()
    while body:
        found.update(
            range(model.body_dofadr[body], model.body_dofadr[body] + model.body_dofnum[body])
        )
        body = model.body_parentid[body]
    return found


def _word(kinds: Any, value: Any) -> str:
    return str(kinds(int(value)).name).partition("_")[2].lower()
