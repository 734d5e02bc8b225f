"""What replaces parts of MJX while the native engine traces a step.

The tests hold whole steps against MuJoCo's C engine, beside MJX as it comes.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from mujoco import mjx
from mujoco.mjx._src import collision_driver, derivative, forward, smooth, solver, support

from gpcompile.runtime.kernel.expr import Exprs
from gpcompile.runtime.kernel.scalar_call import scalar_call
from gpcompile.runtime.patching import patched
from gpcompile.runtime.tasks.mjx import solver as newton
from gpcompile.runtime.tasks.mjx.collisions import COLLIDERS
from gpcompile.runtime.tasks.mjx.dynamics import set_bias_forces, set_mass_matrix
from gpcompile.runtime.tasks.mjx.equalities import with_drift
from gpcompile.runtime.tasks.mjx.kinematics import kinematics
from gpcompile.runtime.tasks.mjx.linalg import solve_symmetric

# JAX would otherwise reuse a jitted function's trace from the other side of the patches.
_patched = jax.make_user_context(False)  # type: ignore[no-untyped-call]
_solve = solver.solve
_com_pos = smooth.com_pos
_rne = smooth.rne


@contextlib.contextmanager
def shortcuts() -> Iterator[None]:
    colliders = {
        tuple(mjx.GeomType[x] for x in pair): collider for pair, collider in COLLIDERS.items()
    }
    replacements = patched(
        colliders=collision_driver._COLLISION_FUNC | colliders,
        # A model may tell MJX to keep only its deepest contacts. MuJoCo keeps all, and so do we.
        contact_limit=lambda model, name: -1,
        kinematics=kinematics,
        com_pos=_centres_of_mass,
        crb=set_mass_matrix,
        rne=set_bias_forces,
        factor_m=lambda m, d: d,
        solve_m=_solve_m,
        euler=_euler,
        implicit=_implicit,
        solve=_solve_constraints,
        norm=_norm,
    )
    with _patched(True), replacements:
        yield


def _norm(x: jax.Array, axis: Any = None) -> jax.Array:
    """Compute a norm without MJX's detour that keeps gradients finite."""
    return jnp.sqrt(jnp.square(x).sum(axis))


def _centres_of_mass(m: Any, d: Any) -> Any:
    """Keep a lone body's centre where it is, since (x * mass) / mass folds only for a constant."""
    whole = _com_pos(m, d)
    lone = (np.bincount(m.body_rootid)[m.body_rootid] == 1) & (m.body_rootid > 0)
    if not lone.any():
        return whole
    d = _com_pos(m.replace(body_mass=jnp.where(lone, 1, m.body_mass)), d)
    d = d.replace(subtree_com=d.subtree_com.at[0].set(whole.subtree_com[0]))
    return d.tree_replace({"_impl.cinert": d._impl.cinert.at[:, -1].set(m.body_mass)})


def _solve_linear(matrix: jax.Array, right: jax.Array) -> jax.Array:
    return scalar_call(lambda *x: [solve_symmetric(*x)], [right.shape], matrix, right)[0]


def _solve_m(m: Any, d: Any, x: jax.Array) -> jax.Array:
    return _solve_linear(support.full_m(m, d), x)


def _solve_constraints(m: Any, d: Any) -> Any:
    if m.opt.solver != mjx.SolverType.NEWTON:
        return _solve(m, with_drift(m, d))
    return newton.solve(m, d, support.full_m(m, d))


def _euler(m: Any, d: Any) -> Any:
    """Take an Euler step. As in C, a second solve is only for damping."""

    def damped(qacc: Exprs, implicit: Exprs, damping: Exprs) -> list[Exprs]:
        return [implicit if any(x.value != 0 for x in damping) else qacc]

    qacc = d.qacc
    if not m.opt.disableflags & (mjx.DisableBit.EULERDAMP | mjx.DisableBit.DAMPER):
        implicit = _implicit_qacc(m, d, -jnp.diag(m.dof_damping))
        (qacc,) = scalar_call(damped, [qacc.shape], qacc, implicit, m.dof_damping)
    return forward._advance(m, d, d.act_dot, qacc)


def _implicit(m: Any, d: Any) -> Any:
    """Take an implicitfast step. As in C, a saturated motor does not damp."""
    low, high = m.actuator_forcerange.T
    free = ~m.actuator_forcelimited | ((low < d.actuator_force) & (d.actuator_force < high))
    gains = {x: getattr(m, x) * free[:, None] for x in ("actuator_gainprm", "actuator_biasprm")}
    slopes = derivative.deriv_smooth_vel(m.replace(**gains), d)
    qacc = d.qacc if slopes is None else _implicit_qacc(m, d, slopes)
    trees = m.body_rootid[m.dof_bodyid]
    for first in m.jnt_dofadr[m.jnt_type == mjx.JointType.FREE]:
        if np.count_nonzero(trees == trees[first]) == 6:
            dofs = slice(first, first + 6)
            qacc = qacc.at[dofs].set(_tumbling_qacc(m, d, slopes, dofs))
    return forward._advance(m, d, d.act_dot, qacc)


def _tumbling_qacc(m: Any, d: Any, slopes: jax.Array | None, dofs: slice) -> jax.Array:
    """Solve for a lone free body, whose gyroscopic forces are implicit too, as in C."""

    def bias(velocity: jax.Array) -> jax.Array:
        moving = smooth.com_vel(m, d.replace(qvel=d.qvel.at[dofs].set(velocity)))
        return jnp.asarray(_rne(m, moving).qfrc_bias[dofs])

    matrix = support.full_m(m, d) - m.opt.timestep * (0 if slopes is None else slopes)
    matrix = matrix[dofs, dofs] + m.opt.timestep * jax.jacfwd(bias)(d.qvel[dofs])
    rows = jnp.column_stack([matrix, (d.qfrc_smooth + d.qfrc_constraint)[dofs]])
    for k in range(6):  # Gauss-Jordan, since the matrix is not symmetric
        pivot_row = rows[k] / rows[k, k]
        rows = (rows - jnp.outer(rows[:, k], pivot_row)).at[k].set(pivot_row)
    return rows[:, 6]


def _implicit_qacc(m: Any, d: Any, slopes: jax.Array) -> jax.Array:
    """Solve for the implicit acceleration. `slopes` are those of the forces over the velocities."""
    matrix = support.full_m(m, d) - m.opt.timestep * slopes
    if d._impl.nefc and newton.converges(m):  # the forces equal M @ qacc, and need not be summed
        return jnp.asarray(d.qacc + _solve_linear(matrix, m.opt.timestep * slopes @ d.qacc))
    return _solve_linear(matrix, d.qfrc_smooth + d.qfrc_constraint)
