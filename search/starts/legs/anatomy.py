"""A robot's legs, feet and mirror symmetry, from its model.

Vectors are along the base's forward, left and up axes. They describe the stance, in which each
servo is at the target that its rest action gives.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.legs.probes import Probe

_NUDGE = 0.05  # of an action
_FAR = 10.0  # m
# Shares of the robot's height.
_LEVEL = 0.2  # by which a foot may be above the lowest one
_MIRRORED = 0.1  # by which a joint may miss the mirror image of another
_MIDDLE = 0.2  # within which a foot is neither at the front nor at the rear


class Servo(NamedTuple):
    """Its target angle is `gain * action + offset`."""

    action: int
    joint: int
    gain: float
    offset: float
    rest: float  # the action
    kp: float
    kd: float  # with the joint's own damping


class Leg(NamedTuple):
    servos: tuple[Servo, ...]  # from the base outwards
    foot: Floats  # the sole, from the centre of mass
    side: int  # 1 on the left, and -1 on the right
    end: int  # 1 at the front, -1 at the rear, and 0 between them or on a biped
    jacobian: Floats  # the sole's velocity and angular velocity, as [6, servo]


class Body(NamedTuple):
    model: Any
    base: int  # the body with the free joint
    qpos: Floats  # the stance
    axes: Floats  # the columns are forward, left and up, in the base's frame
    legs: tuple[Leg, ...]  # in the order of their actions
    mass: float
    height: float  # of the centre of mass over the soles

    @property
    def weight(self) -> float:
        return self.mass * float(np.linalg.norm(self.model.opt.gravity))


class _Limb(NamedTuple):
    servos: tuple[Servo, ...]
    body: int  # that touches the floor
    sole: Floats  # in the world


def find_body(probe: Probe, rests: Floats) -> Body | None:
    """Return None unless the robot stands on pairs of mirrored legs with two or more servos."""
    model, servos = probe.model, _find_servos(probe, rests)
    bases = {int(model.body_rootid[model.jnt_bodyid[joint]]) for joint in servos}
    if len(bases) != 1 or model.body_dofnum[base := bases.pop()] != 6:
        return None
    data = mujoco.MjData(model)
    data.qpos = probe.qpos
    for joint, servo in servos.items():
        data.qpos[model.jnt_qposadr[joint]] = servo.gain * servo.rest + servo.offset
    mujoco.mj_forward(model, data)
    limbs = _find_limbs(model, data, base, servos)
    if len(limbs) < 2:
        return None
    centre, rotation = data.subtree_com[base], data.xmat[base].reshape(3, 3)
    soles = np.array([x.sole for x in limbs])
    height = float(centre[2] - soles[:, 2].mean())
    chains = [np.vstack([data.xanchor[[x.joint for x in y.servos]], y.sole]) for y in limbs]
    chains = [x - soles.mean(axis=0) for x in chains]
    axes = next((x for x in _list_axes(rotation) if _mirrors(chains, rotation @ x, height)), None)
    if axes is None:
        return None
    to_world = rotation @ axes
    legs = []
    for limb, chain in zip(limbs, chains, strict=True):
        forward, left, _ = chain[-1] @ to_world
        jacobian = np.zeros((2, 3, model.nv))
        mujoco.mj_jac(model, data, *jacobian, limb.sole, limb.body)
        dofs = model.jnt_dofadr[[x.joint for x in limb.servos]]
        legs.append(
            Leg(
                limb.servos,
                foot=(limb.sole - centre) @ to_world,
                side=int(np.sign(left)),
                end=int(np.sign(forward) * (abs(forward) > _MIDDLE * height)),
                jacobian=np.vstack(to_world.T @ jacobian[..., dofs]),
            )
        )
    legs.sort(key=lambda leg: leg.servos[0].action)
    mass = float(model.body_subtreemass[base])
    return Body(model, base, data.qpos.copy(), axes, tuple(legs), mass, height)


def _find_servos(probe: Probe, rests: Floats) -> dict[int, Servo]:
    """Return the position servos that one action each drives, by their joints."""
    model, count = probe.model, len(rests)
    actions = rests + _NUDGE * np.eye(count + 1, count)
    qpos, qvel = np.tile(probe.qpos, (count + 1, 1)), np.zeros((count + 1, model.nv))
    ctrl = probe.respond(np.zeros(count + 1, int), qpos, qvel, actions).ctrl
    slopes = (ctrl[:-1] - ctrl[-1]) / _NUDGE
    servos = {}
    for motor in np.flatnonzero(np.count_nonzero(slopes, axis=0) == 1):
        _, stiffness, damping = -model.actuator_biasprm[motor, :3]
        if model.actuator_trntype[motor] != int(mujoco.mjtTrn.mjTRN_JOINT) or stiffness <= 0:
            continue
        action, joint = int(np.flatnonzero(slopes[:, motor])[0]), model.actuator_trnid[motor, 0]
        gear = model.actuator_gear[motor, 0]
        angle_per_ctrl = model.actuator_gainprm[motor, 0] / stiffness / gear
        gain = angle_per_ctrl * slopes[action, motor]
        servos[int(joint)] = Servo(
            action,
            int(joint),
            gain=gain,
            offset=angle_per_ctrl * ctrl[-1, motor] - gain * rests[action],
            rest=float(rests[action]),
            kp=stiffness * gear**2,
            kd=damping * gear**2 + model.dof_damping[model.jnt_dofadr[joint]],
        )
    return servos


def _find_limbs(model: Any, data: Any, base: int, servos: dict[int, Servo]) -> list[_Limb]:
    """Return the chains of servos whose ends are the lowest parts of the robot."""
    lowest: dict[tuple[Servo, ...], _Limb] = {}
    for geom, sole in _find_soles(model, data, base).items():
        body = int(model.geom_bodyid[geom])
        chain = tuple(servos[x] for x in _joints_above(model, body) if x in servos)
        if chain not in lowest or sole[2] < lowest[chain].sole[2]:
            lowest[chain] = _Limb(chain, body, sole)
    floor = min((x.sole[2] for x in lowest.values()), default=0)
    highest = floor + _LEVEL * (data.subtree_com[base, 2] - floor)
    low = [x for x in lowest.values() if x.sole[2] < highest]
    ends = [x for x in low if not any(set(x.servos) < set(other.servos) for other in low)]
    if any(_is_wheel(model, x.body) for x in ends):
        return []
    uses = Counter(servo for x in ends for servo in x.servos)  # a waist belongs to no leg
    limbs = [x._replace(servos=tuple(y for y in x.servos if uses[y] == 1)) for x in ends]
    lengths = {len(x.servos) for x in limbs}
    return limbs if len(lengths) == 1 and min(lengths) >= 2 else []


def _find_soles(model: Any, data: Any, base: int) -> dict[int, Floats]:
    """Return the lowest point of each of the robot's geoms that can touch the floor."""
    pairs = set(zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True))
    kinds, affinities = model.geom_contype, model.geom_conaffinity
    soles = {}
    for floor in np.flatnonzero(model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)).tolist():
        for geom in np.flatnonzero(model.body_rootid[model.geom_bodyid] == base).tolist():
            collides = kinds[geom] & affinities[floor] or kinds[floor] & affinities[geom]
            if collides or pairs & {(floor, geom), (geom, floor)}:
                ends = np.zeros(6)
                mujoco.mj_geomDistance(model, data, geom, floor, _FAR, ends)
                centre = data.geom_xpos[geom]
                is_flat = centre[2] - ends[2] < model.geom_rbound[geom] / 2
                soles[geom] = np.append(centre[:2], ends[2]) if is_flat else ends[:3]
    return soles


def _is_wheel(model: Any, body: int) -> bool:
    """Tell whether a body turns on a hinge that has no stops and no position servo."""
    joint = model.body_jntadr[model.body_weldid[body]]
    is_held = (model.actuator_biasprm[model.actuator_trnid[:, 0] == joint, 1] < 0).any()
    is_hinge = model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_HINGE)
    return bool(is_hinge and not model.jnt_limited[joint] and not is_held)


def _joints_above(model: Any, body: int) -> list[int]:
    joints: list[int] = []
    while body:
        joints[:0] = np.flatnonzero(model.jnt_bodyid == body).tolist()
        body = model.body_parentid[body]
    return joints


def _list_axes(rotation: Floats) -> list[Floats]:
    """Return the frames in which one of the base's level axes points forward."""
    vertical = int(np.abs(rotation[2]).argmax())
    up = np.sign(rotation[2, vertical]) * np.eye(3)[vertical]
    return [np.column_stack([x, np.cross(up, x), up]) for x in np.delete(np.eye(3), vertical, 0)]


def _mirrors(chains: Sequence[Floats], to_world: Floats, height: float) -> bool:
    """Tell whether each leg's joints and sole have a mirror image on the other side."""
    points = np.array(chains) @ to_world
    misses = np.abs(points[:, None] - points * [1, -1, 1]).max(axis=(2, 3))
    np.fill_diagonal(misses, np.inf)
    return bool((misses.min(axis=1) < _MIRRORED * height).all())
