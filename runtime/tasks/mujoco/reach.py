"""Which pairs of geoms cannot touch within the joints' ranges, so that a kernel may leave them out.

The proof is by branch and bound. In the middle of a box of joint positions, a plane separates the
two geoms. The pair is apart in the whole box if no motion in the box can close that gap.
"""

import collections
import copy
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime.contact_pairs import contact_pairs

MASK_BITS = 31
_MOST_PAIRS = 2000  # that are looked at
_MOST_BOXES, _MOST_BOXES_PER_PAIR = 10_000, 200  # about a second in all
# Limits are soft. With MuJoCo's default stiffness, an impact at 20 rad/s goes 0.15 rad past one.
_ANGLE_SLACK, _SLIDE_SLACK = 0.35, 0.1  # rad and m
_SOFTEST_LIMIT = 0.02, 1.0, 0.9  # MuJoCo's default time constant, damping ratio and impedance
_ENDLESS = 1e6  # m
_FREE, _BALL, _SLIDE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{x}")) for x in ("FREE", "BALL", "SLIDE")
)
_PLANE, _HFIELD = int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_HFIELD)


class _Box(NamedTuple):
    """A range of positions for each joint of a list."""

    middle: NDArray[Any]
    half: NDArray[Any]


def without_unreachable_pairs(model: Any) -> Any:
    """Return a copy whose collision masks leave out the pairs that provably never touch."""
    pruned = copy.copy(model)
    pairs = [geoms for geoms, _ in contact_pairs(model)][model.npair :]
    if not 0 < len(pairs) <= _MOST_PAIRS:
        return pruned
    ranges = np.array([_range_of(model, joint) for joint in range(model.njnt)]).reshape(-1, 2)
    data = mujoco.MjData(model)
    budget = min(_MOST_BOXES // len(pairs), _MOST_BOXES_PER_PAIR)
    kept = [geoms for geoms in pairs if not _is_apart(model, data, geoms, ranges, budget)]
    if len(kept) < len(pairs) and (masks := _masks_for(kept, model.ngeom)) is not None:
        pruned.geom_contype, pruned.geom_conaffinity = masks
    return pruned


def joints_between(model: Any, geoms: list[int]) -> list[list[int]]:
    """Return the joints that move each geom and not the other one, from the geom inwards."""
    chains = []
    for body in model.geom_bodyid[geoms]:
        chain: list[int] = []
        while body:
            first = model.body_jntadr[body]
            chain += reversed(range(first, first + model.body_jntnum[body]))
            body = model.body_parentid[body]
        chains.append(chain)
    shared = set(chains[0]) & set(chains[1])
    return [[joint for joint in chain if joint not in shared] for chain in chains]


def _range_of(model: Any, joint: int) -> tuple[float, float]:
    """Return the positions that a hinge or a slide may reach, or the angles of a ball joint."""
    is_slide = model.jnt_type[joint] == _SLIDE
    widest = _ENDLESS if is_slide else np.pi
    time_constant, damping_ratio = model.jnt_solref[joint]
    is_stiff = (
        0 < time_constant <= _SOFTEST_LIMIT[0]
        and damping_ratio <= _SOFTEST_LIMIT[1]
        and model.jnt_solimp[joint, 1] >= _SOFTEST_LIMIT[2]
    )
    disabled = int(mujoco.mjtDisableBit.mjDSBL_LIMIT) & model.opt.disableflags
    if disabled or not (model.jnt_limited[joint] and is_stiff) or model.jnt_type[joint] <= _BALL:
        return -widest, widest
    at = model.jnt_qposadr[joint]
    ends = [*model.jnt_range[joint], model.qpos0[at], *model.key_qpos[:, at]]
    slack = max(_SLIDE_SLACK, np.ptp(ends) / 4) if is_slide else _ANGLE_SLACK
    slack *= max(1, 2 * model.opt.timestep / _SOFTEST_LIMIT[0])  # a long time step softens a limit
    return min(ends) - slack, max(ends) + slack


def _is_apart(model: Any, data: Any, geoms: list[int], ranges: NDArray[Any], budget: int) -> bool:
    """Return whether `budget` boxes prove that the geoms never come within their margin."""
    chains = joints_between(model, geoms)
    joints = np.array([*chains[0], *chains[1]], int)
    kinds = model.geom_type[geoms]
    roots = model.body_rootid[model.geom_bodyid[geoms]]
    has_moving_plane = any(kind == _PLANE and x for kind, x in zip(kinds, chains, strict=True))
    is_loose = (model.jnt_type[joints] == _FREE).any() or (model.body_mocapid[roots] >= 0).any()
    if is_loose or has_moving_plane or _HFIELD in kinds or (kinds == _PLANE).all():
        return False
    margin = model.geom_margin[geoms].sum() + np.abs(model.geom_gap[geoms]).sum()
    is_scalar = model.jnt_type[joints] != _BALL
    ends = np.zeros(6)  # of the shortest segment between the geoms
    low, high = ranges[joints].T
    boxes = collections.deque([_Box((low + high) / 2, (high - low) / 2)])
    for _ in range(budget):
        box = boxes.popleft()
        data.qpos[model.jnt_qposadr[joints[is_scalar]]] = box.middle[is_scalar]
        mujoco.mj_kinematics(model, data)
        distance = mujoco.mj_geomDistance(model, data, *geoms, _ENDLESS, ends)
        if not margin < distance < _ENDLESS:
            return False
        normal = (ends[3:] - ends[:3]) / distance
        halves = np.split(box.half, [len(chains[0])])
        sides = zip(geoms, chains, halves, strict=True)
        closing = np.array([x for side in sides for x in _closing(model, data, normal, *side)])
        if closing.sum() >= distance - margin:
            if not (splittable := closing * is_scalar).any():
                return False
            boxes += _halved(box, int(splittable.argmax()))
        if not boxes:
            return True
    return False


def _closing(
    model: Any, data: Any, normal: NDArray[Any], geom: int, chain: list[int], halves: NDArray[Any]
) -> list[float]:
    """Return the most that each joint of a chain can move any point of the geom along `normal`.

    Think of the joints as moving one by one from the geom inwards. Each axis is then still where
    `data` has it, and the geom has strayed by no more than the sum of the earlier moves.
    """
    closing = []
    strayed = 0.0
    for joint, half in zip(chain, halves, strict=True):
        offset = data.geom_xpos[geom] - data.xanchor[joint]
        axis = data.xaxis[joint] * (model.jnt_type[joint] != _BALL)
        if model.jnt_type[joint] == _SLIDE:
            move, share = half, abs(axis @ normal)
        else:
            lever = max(offset @ offset - (offset @ axis) ** 2, 0) ** 0.5
            move = 2 * np.sin(min(half, np.pi) / 2) * (lever + model.geom_rbound[geom] + strayed)
            share = max(1 - (axis @ normal) ** 2, 0) ** 0.5
        closing.append(move * share)
        strayed += move
    return closing


def _halved(box: _Box, joint: int) -> list[_Box]:
    step = np.where(np.arange(len(box.half)) == joint, box.half / 2, 0)
    return [_Box(box.middle + way * step, box.half - step) for way in (-1, 1)]


def _masks_for(pairs: list[list[int]], geoms: int) -> NDArray[Any] | None:
    """Return a `contype` and a `conaffinity` that allow just these pairs, if the bits suffice.

    The geom with the most partners gets a bit of its own, which all its partners accept.
    """
    masks = np.zeros((2, geoms), np.int32)
    for bit in range(MASK_BITS):
        if pairs:
            hub = np.bincount(np.ravel(pairs)).argmax()
            masks[0, hub] = 1 << bit
            masks[1, [sum(pair) - hub for pair in pairs if hub in pair]] |= 1 << bit
            pairs = [pair for pair in pairs if hub not in pair]
    return None if pairs else masks
