"""Three of Brax's helpers, restated for vector lanes while the native engine traces a step.

Each computes the same mathematics as Brax's own, and differs from it only in rounding. The tests
hold each against the original, and whole steps against unmodified Brax.
"""

from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gpcompile.runtime.patching import patched

# A Newton step squares the residual, so one more from here is exact to float32's precision.
_CLOSE = float(np.sqrt(np.finfo(np.float32).eps))


def shortcuts() -> AbstractContextManager[None]:
    return patched(
        safe_norm=safe_norm, inv_approximate=refine_inverse, constraint_force=constraint_force
    )


def safe_norm(x: jax.Array, axis: Any = None) -> jax.Array:
    """Return a norm without Brax's detour for finite gradients, which hides a planar robot's zeros.

    Like Brax's, it ignores `axis`.
    """
    negligible = jnp.abs(x).max() <= 1e-8
    return jnp.where(negligible, 0.0, jnp.sqrt(jnp.square(x).sum()))


def refine_inverse(matrix: jax.Array, guess: jax.Array, passes: int = 10) -> jax.Array:
    """Refine an inverse by Newton-Schulz iteration, until only rounding errors are left.

    Brax always makes 10 or 20 passes; from the last step's inverse, two or three converge.
    When it restarts from scratch, as on walker2d, it may not converge, and then neither do we.
    """
    identity = jnp.eye(len(matrix))

    def continues(carry: Any) -> Any:
        count, *_, finished = carry
        return (count < passes) & ~finished

    def refine(carry: Any) -> Any:
        count, inverse, residual, error, close, _ = carry
        candidate = inverse + inverse @ residual
        residual = identity - matrix @ candidate
        new_error = jnp.linalg.norm(residual)
        better = new_error < error
        inverse = jnp.where(better, candidate, inverse)
        return count + 1, inverse, residual, new_error, better & (new_error < _CLOSE), close

    residual = identity - matrix @ guess
    error = jnp.linalg.norm(residual)
    guess = jnp.where(error > 1, 0.5 * matrix.T / jnp.square(matrix).sum(), guess)
    first = (0, guess, residual, jnp.float32(1), error < _CLOSE, False)
    return jnp.asarray(jax.lax.while_loop(continues, refine, first)[1])


def constraint_force(system: Any, state: Any) -> jax.Array:
    """Run Brax's solver on Brax's objective, without ever forming the matrix J M^-1 J^T.

    That matrix is dense and larger than a processor's first cache; its factors are neither.
    """
    import jaxopt

    jacobian, inverse_mass = state.con_jac, state.mass_mx_inv
    if len(jacobian) == 0:
        return jnp.zeros(system.qd_size())
    offset = jacobian @ (inverse_mass @ state.qf_smooth) - state.con_aref

    def objective(forces: jax.Array) -> jax.Array:
        residual = (
            jacobian @ (inverse_mass @ (forces @ jacobian)) + state.con_diag * forces + offset
        )
        return 0.5 * jnp.square(residual).sum()

    solver = jaxopt.ProjectedGradient(
        objective,
        jaxopt.projection.projection_non_negative,
        maxiter=system.solver_iterations,
        implicit_diff=False,
        maxls=system.solver_maxls,
    )
    return jnp.asarray(solver.run(jnp.zeros_like(offset)).params @ jacobian)
