"""Reading a `pipeline_state`: one of Brax's, MJX's own data, or a user's own dynamics."""

from typing import Any

import jax
import jax.numpy as jnp

_GROUND_GAP = 0.005  # m; the positional backend leaves a standing foot just above the ground


def touching(system: Any, physics: Any, feet: tuple[int, ...]) -> jax.Array:
    from brax import contact

    if (contacts := contact.get(system, physics.x)) is None:
        return jnp.zeros(len(feet), bool)
    # The world is link -1. It comes first or second in a pair, by the types of the two geoms.
    world = jnp.minimum(*contacts.link_idx)
    link = jnp.maximum(*contacts.link_idx)
    grounded = (world < 0) & (contacts.dist < _GROUND_GAP)
    return jnp.array([(grounded & (link == foot)).any() for foot in feet])


def is_plausible(physics: Any, body_limit: float, joint_limit: float) -> jax.Array:
    if hasattr(physics, "xd"):
        positions = physics.q
        speeds = physics.qd
        velocities = physics.xd.vel
    elif hasattr(physics, "cvel"):
        positions = physics.qpos
        speeds = physics.qvel
        velocities = physics.cvel[1:, 3:]
    else:
        return jnp.array(True)
    return (
        jnp.isfinite(positions).all()
        & (jnp.abs(speeds) < joint_limit).all()
        & (jnp.square(velocities.mean(axis=0)).sum() < body_limit**2)
    )


def poses(physics: Any) -> jax.Array:
    """Return the bodies' poses as [body, 7], without the world's."""
    if hasattr(physics, "x"):
        return jnp.hstack([physics.x.pos, physics.x.rot])
    return jnp.hstack([physics.xpos, physics.xquat])[1:]
