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

# The shares of a joint's inertia that the load estimate and the approach assume. They damp the
# loop critically, and keep it stable in a pose where the joint is half as heavy as in the first.
_LOAD_SHARE = 0.75
_APPROACH_SHARE = 0.25
_CUT_OFF = 1.01  # of the speed limit; past it a motor gives nothing, whatever its load


class Governor(NamedTuple):
    """Each array has two entries for each actuator, for the lower and the upper end of its range.

    Speeds and forces count towards that end. The estimated loads are kept in MuJoCo's userdata.
    """

    signs: Any
    actuators: Any
    positions: Any  # addresses in qpos
    dofs: Any
    load_gain: Any  # force per speed
    approach_gain: Any
    cut_off: Any
    limits: JointLimits
    has_safety: bool


def governor_of(model: Any, limits: Mapping[str, JointLimits]) -> Governor | None:
    """Return None if no motor's joint has a limit. A URDF's motors all drive joints."""
    actuators = np.arange(model.nu).repeat(2)
    joints = model.actuator_trnid[actuators, 0]
    rows = [limits.get(model.joint(k).name, JointLimits()) for k in joints] if limits else []
    if all(row == JointLimits() for row in rows):
        return None
    columns = JointLimits(*np.array(rows).T.copy())
    dofs = model.jnt_dofadr[joints].astype(int)
    force_per_speed = 1 / (model.dof_invweight0[dofs] * model.opt.timestep)  # in one time step
    return Governor(
        signs=np.tile([-1.0, 1.0], model.nu),
        actuators=actuators,
        positions=model.jnt_qposadr[joints].astype(int),
        dofs=dofs,
        load_gain=_LOAD_SHARE * force_per_speed,
        approach_gain=_APPROACH_SHARE * force_per_speed,
        cut_off=_CUT_OFF * columns.speed,
        limits=columns,
        has_safety=any(row != JointLimits(row.speed) for row in rows),
    )


def _force_ends(xp: Any, governor: Governor, most: Any, speed: Any, qpos: Any, load: Any) -> Any:
    """Return the ends of the force ranges for the next time step, as far as `most` allows."""
    limits, signs = governor.limits, governor.signs
    fastest = limits.speed
    least = 0.0
    if governor.has_safety:
        soft_end = np.where(signs < 0, limits.soft_lower, limits.soft_upper)
        distance = signs * (soft_end - qpos[governor.positions])
        fastest = xp.clip(limits.k_position * distance, -limits.speed, limits.speed)
        least = -most * ((limits.k_velocity < NO_LIMIT) | (limits.soft_upper < NO_LIMIT))
        stated = limits.k_velocity * xp.maximum(fastest - speed, 0)
        most = xp.where(limits.k_velocity < NO_LIMIT, xp.minimum(most, stated), most)
    allowed = load + governor.approach_gain * (fastest - speed)
    allowed = xp.minimum(xp.maximum(allowed, least), xp.where(speed < governor.cut_off, most, 0.0))
    if governor.has_safety:  # braking at one end moves the other end too
        other_end = allowed[np.arange(len(signs)) ^ 1]
        allowed = xp.where(allowed < 0, allowed, xp.maximum(allowed, -other_end))
    return signs * allowed


def _loads(governor: Governor, forces: Any, speed_change: Any) -> Any:
    """Return the part of each actuator's last force that did not speed its joint up."""
    return governor.signs * forces[governor.actuators] - governor.load_gain * speed_change


def step_mujoco(governor: Governor | None, model: Any, data: Any, count: int) -> None:
    """Take `count` time steps, as mj_step does."""
    if governor is None:
        mujoco.mj_step(model, data, count)
        return
    ends, qpos, qvel = model.actuator_forcerange.ravel(), data.qpos, data.qvel  # views
    most = governor.signs * ends
    load = data.userdata
    speed = governor.signs * qvel[governor.dofs]
    try:
        for _ in range(count):
            ends[:] = _force_ends(np, governor, most, speed, qpos, load)
            mujoco.mj_step(model, data)
            old_speed = speed
            speed = governor.signs * qvel[governor.dofs]
            load = _loads(governor, data.actuator_force, speed - old_speed)
    finally:
        ends[:] = governor.signs * most
        data.userdata = load


def step_mjx(governor: Governor | None, model: Any, data: Any) -> Any:
    """Take one time step, as mjx.step does."""
    import jax.numpy as jnp
    from mujoco import mjx

    if governor is None:
        return mjx.step(model, data)
    most = governor.signs * model.actuator_forcerange.ravel()
    speed = governor.signs * data.qvel[governor.dofs]
    ends = _force_ends(jnp, governor, most, speed, data.qpos, data.userdata)
    after = mjx.step(model.replace(actuator_forcerange=ends.reshape(-1, 2)), data)
    speed_change = governor.signs * after.qvel[governor.dofs] - speed
    return after.replace(userdata=_loads(governor, after.actuator_force, speed_change))
