"""Conditions on physics in JAX: the model of one episode, and an action that arrives late."""

import copy
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from gpcompile.runtime.conditions.factors import multipliers
from gpcompile.runtime.conditions.setup import Setup


def drawn_factors(setup: Setup, model: Any, parameters: jax.Array) -> dict[str, jax.Array]:
    fields = multipliers(jnp, setup, model, parameters)
    return fields | _derive_factors(model, fields["body_mass"]) if "body_mass" in fields else fields


def scale_model(model: Any, factors: dict[str, jax.Array]) -> Any:
    return model.replace(
        **{field: getattr(model, field) * factor for field, factor in factors.items()}
    )


def with_jitter(setup: Setup, model: Any, key: jax.Array, parameters: jax.Array, steps: Any) -> Any:
    """Return the model with the time step that ends this period where the next call comes."""
    if "jitter" not in setup.places:
        return model
    timestep = model.opt.timestep * setup.stretch(jnp, key, parameters, steps)[0]
    return model.replace(opt=model.opt.replace(timestep=timestep))


def resting_queue(setup: Setup, rest: jax.Array) -> jax.Array:
    """Return the ctrl that applied last, followed by those on their way, the next one first."""
    return jnp.tile(rest, (setup.history + 1, 1))


def delayed_steps(
    setup: Setup,
    parameters: jax.Array,
    queue: jax.Array,
    ctrl: jax.Array,
    physics: Any,
    step: Callable[[Any, Any], Any],
) -> tuple[Any, jax.Array]:
    """Send `ctrl` and take the time steps of one period. Return the physics and the queue."""
    periods, more = setup.delay(jnp, parameters)
    places = np.arange(len(queue))[:, None]
    moved = jnp.where(places == periods, ctrl, jnp.roll(queue, -1, axis=0))
    # Only a given delay reaches the far end, so a kernel can skip that part in search.
    moves = (places <= setup.drawn_history) | (periods > setup.drawn_history)
    old = queue[0] if "delay" in setup.places else ctrl
    queue = jnp.where(moves, moved, queue)

    def substep(carry: tuple[Any, jax.Array], _: None) -> tuple[tuple[Any, jax.Array], None]:
        physics, count = carry
        return (step(physics, jnp.where(count < more, old, queue[0])), count + 1), None

    return jax.lax.scan(substep, (physics, jnp.float32(0)), length=setup.substeps)[0][0], queue


def _derive_factors(model: Any, factors: jax.Array) -> dict[str, jax.Array]:
    """Return what mj_setConst derives from the masses, as ratios to the model's own values.

    MJX lacks that function.

    Constraints are as soft as the inverse inertia that they meet in the model's first pose.
    """
    inertias, fixed, jacobians = _at_first_pose(model)

    def inverse_inertias(xp: Any, solve: Any, factors: Any) -> dict[str, Any]:
        root = xp.linalg.cholesky(fixed + xp.tensordot(factors, inertias, 1))
        rows = {
            name: xp.square(solve(root, jacobian.T)).sum(axis=0)
            for name, jacobian in jacobians.items()
            if len(jacobian)
        }
        # The three axes of a body, of a ball joint and of each half of a free joint share theirs.
        rows["body"] = rows["body"].reshape(-1, 2, 3).sum(axis=2)
        rows["dof"] = _alike_dofs(model) @ rows["dof"]
        return rows

    nominal = inverse_inertias(np, np.linalg.solve, np.ones(model.nbody))
    lower = lambda a, b: jax.scipy.linalg.solve_triangular(a, jnp.float32(b), lower=True)  # noqa: E731
    ratios = {
        f"{name}_invweight0": jnp.where(
            nominal[name] > 1e-12, inverse / np.maximum(nominal[name], 1e-12), 1
        )
        for name, inverse in inverse_inertias(jnp, lower, factors).items()
    }
    below = np.eye(model.nbody)
    for body in range(model.nbody - 1, 0, -1):
        below[model.body_parentid[body]] += below[body]
    shares = below * model.body_mass / np.maximum(model.body_subtreemass, 1e-15)[:, None]
    return ratios | {"body_subtreemass": 1 + shares @ (factors - 1)}


def _alike_dofs(model: Any) -> Any:
    groups = np.arange(model.nv) - (np.arange(model.nv) - model.jnt_dofadr[model.dof_jntid]) % 3
    return np.float32(groups[:, None] == groups)


def _at_first_pose(model: Any) -> tuple[Any, Any, dict[str, Any]]:
    """Return each body's share of the mass matrix, the rest of it, and the Jacobians needed."""
    (model := copy.copy(model)).opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    mujoco.mj_fwdPosition(model, data := mujoco.MjData(model))
    bodies, whole = np.zeros((model.nbody, 2, 3, model.nv)), np.zeros((model.nv, model.nv))
    for body, (linear, angular) in enumerate(bodies):
        mujoco.mj_jacBodyCom(model, data, linear, angular, body)
    tendons = np.zeros((model.nv, model.ntendon))
    for dof, unit in enumerate(np.eye(model.nv)):
        mujoco.mj_mulM(model, data, whole[dof], unit)
        data.qvel = unit
        mujoco.mj_fwdVelocity(model, data)
        tendons[dof] = data.ten_velocity
    spins = data.ximat.reshape(-1, 3, 3).swapaxes(1, 2) @ bodies[:, 1]
    inertias = np.einsum("b,bki,bkj->bij", model.body_mass, bodies[:, 0], bodies[:, 0])
    inertias += np.einsum("bk,bki,bkj->bij", model.body_inertia, spins, spins)
    jacobians = {"body": bodies.reshape(-1, model.nv), "dof": np.eye(model.nv), "tendon": tendons.T}
    return inertias.round(14), (whole - inertias.sum(axis=0)).round(12), jacobians
