"""What a prototype policy's actions can be, in any faithful float32 implementation.

The bounds of a graph assume its order of summing. An array library chooses its own, so these
hold for every order.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import ULP, Floats
from gpcompile.compiler.policy.interface import Signal, rests_of
from gpcompile.compiler.policy.prototypes import Mixture
from gpcompile.compiler.proof.bounds import ActionBounds, action_limits

_ROUNDING = 0.51 * ULP  # of one operation, with a little for the products of errors
_FAR = 200.0  # an exponent past which a prototype's pull is 0 in float32
_FLUSHED = 1e-15  # all that underflow can lose, given the limits on a prototype's numbers


def bound_mixture(
    mixture: Mixture, actions: Sequence[Signal], observations: NDArray[np.float32]
) -> ActionBounds:
    """Bound what a correct controller returns for observations of shape (cases, n)."""
    prototypes, size = mixture.states.shape
    with np.errstate(all="ignore"):
        exponents = np.minimum(mixture.exponents(observations), _FAR)
        shares = mixture.memberships(observations)
    centre = shares @ mixture.actions
    # An exponent takes one rounding for each term, and 22 for its division, square and exp.
    share_errors = shares * (np.expm1((size + 22) * _ROUNDING * exponents) + 10 * _ROUNDING)
    # A pull that is off moves the action towards or away from its own prototype's.
    swings = np.abs(mixture.actions - centre[:, None])
    error = np.einsum("ck,cka->ca", share_errors, swings) / (
        1 - share_errors.sum(axis=1, keepdims=True)
    )
    error += _summing_error(prototypes) * (shares @ np.abs(mixture.actions)) + _FLUSHED
    limits = np.transpose([action_limits(action) for action in actions])
    ok = np.asarray(np.isfinite(observations).all(axis=1))
    ends = (
        np.where(ok[:, None], end, rests_of(actions)) for end in (centre - error, centre + error)
    )
    low, high = (np.clip(end, *limits) for end in ends)
    return ActionBounds(low, high, ok, ~ok)


def action_hull(mixture: Mixture) -> tuple[Floats, Floats]:
    """Bound each action before the clip, as a weighted mean of the prototypes' actions and 0."""
    slack = 1 + _summing_error(len(mixture.actions))
    return slack * mixture.actions.min(0, initial=0), slack * mixture.actions.max(0, initial=0)


def _summing_error(prototypes: int) -> float:
    """Return the relative error of two sums over the prototypes, a product and a division."""
    return (2 * prototypes + 10) * _ROUNDING
