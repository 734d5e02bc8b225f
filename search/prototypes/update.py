"""One iteration's change to the policy: add prototypes, train weights, delete, train actions.

There are always as many slots as the budget allows prototypes, so that shapes stay fixed under jit.
A free slot has a weight of 0, and no gradient reaches it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from gpcompile.search.prototypes import projections as maths
from gpcompile.search.prototypes.minibatches import SIZE, Minibatches, descend
from gpcompile.search.prototypes.projections import Old, States

# Shares of the KL budget that the policy may have used up after each stage.
WEIGHTS_SHARE = 1 / 2
SWAPPING_SHARE = 1 / 2
DELETING_SHARE = 2 / 3
_WEIGHT_ADAM = optax.adam(0.1)
_ACTION_ADAM = optax.adam(1e-3)
_NOISE_ADAM = optax.adam(1e-3)


class Slots(NamedTuple):
    """A row for each slot, also in Adam's state, which a new prototype starts afresh."""

    used: jax.Array
    states: jax.Array
    actions: jax.Array
    weights: jax.Array
    weight_adam: Any
    action_adam: Any


class Learner(NamedTuple):
    slots: Slots
    log_deviations: jax.Array
    noise_adam: Any


class Batch(NamedTuple):
    observations: jax.Array
    actions: jax.Array  # as they were sampled, before the clip
    advantages: jax.Array  # standardised
    shares: jax.Array  # 1 / the number of samples, and 0 for padding


class Constraints(NamedTuple):
    """What an iteration must keep to."""

    widths: Any  # each observation's scale over the square root of the sharpness
    budget: Any
    entropy_floor: Any
    deletes: Any


def first_learner(observation: jax.Array, actions: int, slots: int) -> Learner:
    """Start with one idle prototype at the first observation, and a standard deviation of 1."""
    first = jnp.arange(slots) == 0
    noise = jnp.zeros(actions)
    table = _fresh(jnp.tile(observation, (slots, 1)), jnp.zeros((slots, actions)))
    table = table._replace(used=first, weights=first.astype(jnp.float32))
    return Learner(table, noise, _NOISE_ADAM.init(noise))


def kernels_of(slots: Slots, observations: jax.Array, widths: jax.Array) -> jax.Array:
    distances = jnp.square((observations[:, None] - slots.states) / widths).sum(2)
    return jnp.where(slots.used, jnp.exp(-distances), 0)


def with_new_prototypes(slots: Slots, batch: Batch) -> Slots:
    """Fill the free slots from the best samples, with weights of 0, which changes no action."""
    advantages = jnp.where(batch.shares > 0, batch.advantages, -jnp.inf)
    best = jax.lax.top_k(advantages, len(slots.used))[1]
    rows = best[jnp.cumsum(~slots.used) - 1]
    new = _fresh(batch.observations[rows], batch.actions[rows])
    filled = ~slots.used & (batch.shares[rows] > 0)
    return Slots(*jax.vmap(_either)(filled, new, slots))


def without_idle_prototypes(states: States, old: Old, slots: Slots, budget: jax.Array) -> Slots:
    """Free slots, the least active first, for as long as the actions move little enough.

    A prototype that had no weight when the batch was collected has had no chance yet, and stays.
    """
    pulls = states.kernels * slots.weights
    order = jnp.argsort(states.shares @ (pulls / (1 + pulls.sum(1, keepdims=True))))

    def try_deleting(k: jax.Array, weights: jax.Array) -> jax.Array:
        fewer = weights.at[order[k]].set(0)
        moved = maths.shift(states, old, maths.means(states.kernels, fewer, old.actions))
        allowed = (old.weights[order[k]] > 0) & (fewer > 0).any() & (moved < budget)
        return jnp.where(allowed, fewer, weights)

    weights = jax.lax.fori_loop(0, len(order), try_deleting, slots.weights)
    return slots._replace(weights=weights, used=slots.used & ((weights > 0) | (old.weights == 0)))


@jax.jit
def improve(
    learner: Learner,
    places: jax.Array,
    batch: Batch,
    terms: Constraints,
    schedules: tuple[Minibatches, Minibatches],
) -> tuple[Learner, jax.Array]:
    """Return the next policy, and its mean KL divergence from this one over the batch.

    `places` are the prototypes' states after a swap. Their weights then stay as they are, since
    the bounds on those hold only for prototypes that have not moved.
    """
    swapped = (places != learner.slots.states).any()
    slots = with_new_prototypes(learner.slots._replace(states=places), batch)
    old = Old(slots.weights, slots.actions, jnp.exp(learner.log_deviations))
    before, kernels = (
        kernels_of(table, batch.observations, terms.widths) for table in (learner.slots, slots)
    )
    states = States(kernels, maths.means(before, old.weights, old.actions), batch.shares)
    likelihoods = maths.log_likelihoods(batch.actions, states.old_means, old.deviations)
    experience = _Experience(states, old, batch, likelihoods)

    slots = jax.lax.cond(
        swapped,
        lambda: slots,
        lambda: _with_trained_weights(
            slots, experience, WEIGHTS_SHARE * terms.budget, schedules[0]
        ),
    )
    pruned = without_idle_prototypes(states, old, slots, DELETING_SHARE * terms.budget)
    learner = learner._replace(slots=_either(terms.deletes, pruned, slots))
    learner = _with_trained_actions(learner, experience, terms, schedules[1])

    centres = maths.means(kernels, learner.slots.weights, learner.slots.actions)
    spread = maths.spread_change(old, jnp.exp(learner.log_deviations))
    return learner, maths.shift(states, old, centres) + spread


class _Experience(NamedTuple):
    states: States
    old: Old
    batch: Batch
    old_likelihoods: jax.Array

    def part(self, rows: jax.Array) -> States:
        return States(
            self.states.kernels[rows], self.states.old_means[rows], jnp.full(SIZE, 1 / SIZE)
        )

    def loss(self, rows: jax.Array, centres: jax.Array, deviations: jax.Array) -> jax.Array:
        likelihoods = maths.log_likelihoods(self.batch.actions[rows], centres, deviations)
        ratios = jnp.exp(likelihoods - self.old_likelihoods[rows])
        return -(self.batch.advantages[rows] * ratios).mean()


def _with_trained_weights(
    slots: Slots, experience: _Experience, budget: jax.Array, schedule: Minibatches
) -> Slots:
    old = experience.old

    def loss(raw: jax.Array, rows: jax.Array) -> jax.Array:
        part = experience.part(rows)
        weights = maths.project_weights(part, old, maths.magnitude(raw), budget)
        return experience.loss(
            rows, maths.means(part.kernels, weights, old.actions), old.deviations
        )

    def step(carried: tuple[jax.Array, Any], rows: jax.Array) -> tuple[jax.Array, Any]:
        raw, adam = carried
        change, adam = jax.vmap(_WEIGHT_ADAM.update)(jax.grad(loss)(raw, rows), adam)
        return raw + change, adam

    raw, adam = descend(step, (slots.weights, slots.weight_adam), schedule)
    weights = maths.project_weights(experience.states, old, maths.magnitude(raw), budget)
    return slots._replace(weights=weights, weight_adam=adam)


def _with_trained_actions(
    learner: Learner, experience: _Experience, terms: Constraints, schedule: Minibatches
) -> Learner:
    old = experience.old
    slots = learner.slots
    anchor = maths.means(experience.states.kernels, slots.weights, old.actions)
    anchor_shifts = maths.state_shifts(experience.states, old, anchor)

    def project(states: States, actions: jax.Array, noise: jax.Array) -> maths.Projected:
        limits = terms.budget, terms.entropy_floor
        return maths.project_gaussian(states, old, slots.weights, actions, jnp.exp(noise), *limits)

    def loss(actions: jax.Array, noise: jax.Array, rows: jax.Array) -> jax.Array:
        projected = project(experience.part(rows), actions, noise)
        return experience.loss(rows, projected.means, projected.deviations)

    def step(carried: tuple[Any, ...], rows: jax.Array) -> Any:
        actions, noise, action_adam, noise_adam = carried
        slopes = jax.grad(loss, (0, 1))(actions, noise, rows)
        action_change, action_adam = jax.vmap(_ACTION_ADAM.update)(slopes[0], action_adam)
        noise_change, noise_adam = _NOISE_ADAM.update(slopes[1], noise_adam)
        stepped = actions + action_change, noise + noise_change, action_adam, noise_adam
        # On some minibatches the new weights alone overspend, and no projection exists.
        return _either(anchor_shifts[rows].mean() < terms.budget, stepped, carried)

    first = slots.actions, learner.log_deviations, slots.action_adam, learner.noise_adam
    actions, noise, action_adam, noise_adam = descend(step, first, schedule)
    last = project(experience.states, actions, noise)
    slots = slots._replace(actions=last.actions, action_adam=action_adam)
    return Learner(slots, jnp.log(last.deviations), noise_adam)


def _fresh(states: jax.Array, actions: jax.Array) -> Slots:
    weights = jnp.zeros(len(states))
    adams = jax.vmap(_WEIGHT_ADAM.init)(weights), jax.vmap(_ACTION_ADAM.init)(actions)
    return Slots(jnp.ones(len(states), bool), states, actions, weights, *adams)


def _either(condition: jax.Array, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)
