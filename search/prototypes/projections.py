"""A Gaussian policy around a mixture of prototypes, and its projections back into a KL budget.

The policy that collected the batch is `old`. Gradients flow through the projections, so a branch
that is not taken gets harmless inputs: `where` alone would let its NaN into them.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

_SLACK = 1e-6


class Old(NamedTuple):
    weights: jax.Array  # [prototype]
    actions: jax.Array  # [prototype, action]
    deviations: jax.Array  # [action]


class States(NamedTuple):
    """A batch or a minibatch, as the projections see it."""

    kernels: jax.Array  # [state, prototype]: exp(-sharpness * distance)
    old_means: jax.Array  # [state, action]
    shares: jax.Array  # [state]: they sum to 1, and are 0 for padding


def magnitude(raw: jax.Array) -> jax.Array:
    """Return abs with a slope of +1 at 0, without which a new prototype could never grow."""
    return jnp.where(raw >= 0, raw, -raw)


def normalisers(kernels: jax.Array, weights: jax.Array) -> jax.Array:
    return 1 + kernels @ weights


def means(kernels: jax.Array, weights: jax.Array, actions: jax.Array) -> jax.Array:
    return kernels @ (weights[:, None] * actions) / normalisers(kernels, weights)[:, None]


def log_likelihoods(taken: jax.Array, centres: jax.Array, deviations: jax.Array) -> jax.Array:
    """Return the log likelihoods without the constant, which cancels in every ratio."""
    return -0.5 * jnp.square((taken - centres) / deviations).sum(1) - jnp.log(deviations).sum()


def entropy(deviations: jax.Array) -> jax.Array:
    return 0.5 * len(deviations) * math.log(2 * math.pi * math.e) + jnp.log(deviations).sum()


def state_shifts(states: States, old: Old, centres: jax.Array) -> jax.Array:
    """Return the part of each state's KL divergence that comes from moving the mean."""
    return 0.5 * jnp.square((centres - states.old_means) / old.deviations).sum(1)


def shift(states: States, old: Old, centres: jax.Array) -> jax.Array:
    return states.shares @ state_shifts(states, old, centres)


def spread_change(old: Old, deviations: jax.Array) -> jax.Array:
    """Return the part of the KL divergence that comes from changing the deviations."""
    ratios = jnp.square(deviations / old.deviations)
    return 0.5 * (ratios - 1 - jnp.log(ratios)).sum()


def weight_share(states: States, old: Old, weights: jax.Array, budget: ArrayLike) -> jax.Array:
    """Return how far the weights may go from the old ones towards these: the better of two bounds.

    The paper's second bound fails where a normaliser falls by half. Ratios held at 1 repair it.
    """
    shifts = state_shifts(states, old, means(states.kernels, weights, old.actions))
    ratios = normalisers(states.kernels, weights) / normalisers(states.kernels, old.weights)
    ratios = jnp.maximum(ratios, 1)
    over = states.shares @ shifts > budget + _SLACK
    first = jnp.sqrt(budget / jnp.where(over, states.shares @ (ratios**2 * shifts), 1))
    second = budget / jnp.where(over, states.shares @ (ratios**2 / (2 * ratios - 1) * shifts), 1)
    return jnp.where(over, jnp.maximum(first, second), 1)


def project_weights(states: States, old: Old, weights: jax.Array, budget: ArrayLike) -> jax.Array:
    share = weight_share(states, old, weights, budget)
    return share * weights + (1 - share) * old.weights


class Projected(NamedTuple):
    actions: jax.Array
    deviations: jax.Array
    means: jax.Array
    share: jax.Array  # how far the actions went from the old ones towards those that were wanted


def project_gaussian(
    states: States,
    old: Old,
    weights: jax.Array,
    actions: jax.Array,
    deviations: jax.Array,
    budget: ArrayLike,
    entropy_floor: ArrayLike,
) -> Projected:
    """Project the actions and the deviations into the budget.

    The weights are final. With the old actions, they must be within the budget.
    """
    lacking = jnp.maximum(entropy_floor - entropy(deviations), 0)
    deviations = deviations * jnp.exp(lacking / len(deviations))

    anchor, wanted = (means(states.kernels, weights, table) for table in (old.actions, actions))
    anchor_shift, wanted_shift = shift(states, old, anchor), shift(states, old, wanted)
    least = jnp.minimum(anchor_shift, wanted_shift)
    total = wanted_shift + spread_change(old, deviations)
    over = total > budget + _SLACK
    blend = jnp.clip((budget - least) / jnp.where(over, jnp.maximum(total - least, 1e-12), 1), 0, 1)
    blended = jnp.sqrt(blend * deviations**2 + (1 - blend) * old.deviations**2)
    deviations = jnp.where(over, blended, deviations)

    room = budget - spread_change(old, deviations)
    over = wanted_shift > room + _SLACK
    move = (wanted - anchor) / old.deviations
    offset = (anchor - states.old_means) / old.deviations
    square = jnp.maximum(0.5 * states.shares @ (move * move).sum(1), 1e-12)
    cross = 0.5 * states.shares @ (move * offset).sum(1)
    square, cross = jnp.where(over, square, 1), jnp.where(over, cross, 0)
    root = jnp.sqrt(jnp.maximum(cross**2 + square * (room - anchor_shift), 1e-16))
    share = jnp.where(over, jnp.clip((root - cross) / square, 0, 1), 1)
    return Projected(
        share * actions + (1 - share) * old.actions,
        deviations,
        share * wanted + (1 - share) * anchor,
        share,
    )
