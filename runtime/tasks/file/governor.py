"""A URDF's speed limits and safety controllers: a motor gives no force that would pass them.

MuJoCo has no such limit, so each time step first narrows the motors' force ranges. A motor may
give the force that its load takes, and more in proportion to the speed that is left. The load is
estimated from the last time step, so a loaded joint still reaches its limit, and contacts and
mimic joints meet the force that the motor really gives. `xp` is NumPy or jax.numpy.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np

from gpcompile.runtime.tasks.file.urdf import NO_LIMIT, JointLimits

_SIDES = np.float32([-1, 1])  # the two ends of a range
# The shares of a joint's inertia that the load estimate and the approach assume. They damp the
# loop critically, and keep it stable in a pose where the joint is half as heavy as in the first.
_LOAD_SHARE, _APPROACH_SHARE = 0.75, 0.25
_CUT_OFF = 1.01  # of the speed limit; past it a motor gives nothing, whatever its load


class Governor(NamedTuple):
    """Each array has a row for each actuator. The loads are kept in MuJoCo's userdata."""

    positions: Any  # addresses in qpos
    dofs: Any
    force_per_speed: Any  # the force that changes the joint's speed by 1 in one time step
    limits: JointLimits
    has_safety: bool


def governor_of(model: Any, limits: Mapping[str, JointLimits]) -> Governor | None:
    """Return None if no motor's joint has a limit. A URDF's motors all drive joints."""
    joints = model.actuator_trnid[:, 0]
    rows = [limits.get(model.joint(k).name, JointLimits()) for k in joints] if limits else []
    if all(row == JointLimits() for row in rows):
        return None
    dofs = model.jnt_dofadr[joints]
    force_per_speed = 1 / (model.dof_invweight0[dofs] * model.opt.timestep)
    columns = JointLimits(*np.float32(rows).T[..., None])
    has_safety = any(row != JointLimits(row.speed) for row in rows)
    return Governor(model.jnt_qposadr[joints], dofs, force_per_speed, columns, has_safety)


def force_ranges(xp: Any, governor: Governor, full_ranges: Any, data: Any) -> Any:
    """Return each actuator's force range for the next time step."""
    limits = governor.limits
    # Speeds and forces count towards each end of the range in turn.
    speed, fastest = _SIDES * data.qvel[governor.dofs, None], limits.speed
    most, least = _SIDES * full_ranges, 0
    if governor.has_safety:
        soft_ends = np.hstack([limits.soft_lower, limits.soft_upper])
        distance = _SIDES * (soft_ends - data.qpos[governor.positions, None])
        fastest = xp.clip(limits.k_position * distance, -limits.speed, limits.speed)
        brakes = (limits.k_velocity < NO_LIMIT) | (limits.soft_upper < NO_LIMIT)
        least = -most * brakes
        stated = limits.k_velocity * xp.maximum(fastest - speed, 0)
        most = xp.where(limits.k_velocity < NO_LIMIT, xp.minimum(most, stated), most)
    gain = _APPROACH_SHARE * governor.force_per_speed[:, None]
    allowed = _SIDES * data.userdata[:, None] + gain * (fastest - speed)
    most = most * (speed < _CUT_OFF * limits.speed)
    allowed = xp.minimum(xp.maximum(allowed, least), most)
    if governor.has_safety:  # braking at one end moves the other end too
        allowed = xp.where(allowed < 0, allowed, xp.maximum(allowed, -allowed[:, ::-1]))
    return _SIDES * allowed


def estimate_loads(governor: Governor, old_qvel: Any, data: Any) -> Any:
    """Return the part of each actuator's last force that did not speed its joint up."""
    change = (data.qvel - old_qvel)[governor.dofs]
    return data.actuator_force - _LOAD_SHARE * governor.force_per_speed * change


def step_mujoco(governor: Governor | None, model: Any, data: Any, count: int) -> None:
    """Take `count` time steps, as mj_step does."""
    if governor is None:
        mujoco.mj_step(model, data, count)
        return
    full_ranges = model.actuator_forcerange.copy()
    try:
        for _ in range(count):
            old_qvel = data.qvel.copy()
            model.actuator_forcerange = force_ranges(np, governor, full_ranges, data)
            mujoco.mj_step(model, data)
            data.userdata = estimate_loads(governor, old_qvel, data)
    finally:
        model.actuator_forcerange = full_ranges


def step_mjx(governor: Governor | None, model: Any, data: Any) -> Any:
    """Take one time step, as mjx.step does."""
    import jax.numpy as jnp
    from mujoco import mjx

    if governor is None:
        return mjx.step(model, data)
    ranges = force_ranges(jnp, governor, model.actuator_forcerange, data)
    after = mjx.step(model.replace(actuator_forcerange=ranges), data)
    return after.replace(userdata=estimate_loads(governor, data.qvel, after))
