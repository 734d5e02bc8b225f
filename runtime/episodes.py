"""What an episode is. Every engine runs these two functions, so none can disagree on it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gpcompile.compiler.policy.interface import at_limits, guard
from gpcompile.runtime.simulator import EnvState, Simulator


class EpisodeStats(NamedTuple):
    """What is kept of one episode, all float32."""

    total: jax.Array
    length: jax.Array
    ended: jax.Array  # 1 if the task ended it
    succeeded: jax.Array  # 1 if it did so at the goal
    diverged: jax.Array  # 1 if its last step was not valid; that step earns nothing
    touches: jax.Array  # for each foot, the steps after which it was on the ground
    limited: jax.Array  # for each action, the steps that it spent at a limit
    changes: jax.Array  # for each action, the sum of its absolute changes
    sample: jax.Array  # one of the observations that the policy saw, each equally likely
    resampled: jax.Array  # 1 if that is the one of the last step


class Episode(NamedTuple):
    steps_left: jax.Array  # 0 once it is over
    may_end: jax.Array  # whether the task may end it early
    stats: EpisodeStats
    state: EnvState
    action: jax.Array  # the last one
    rng: jax.Array  # the state of a small random generator, for `sample`


def begin(simulator: Simulator, key: jax.Array, steps: jax.Array, may_end: jax.Array) -> Episode:
    state, zero = simulator.reset(key), jnp.float32(0)
    feet, none = jnp.zeros(simulator.feet), jnp.zeros(len(simulator.interface.actions))
    stats = EpisodeStats(zero, zero, zero, zero, zero, feet, none, none, state.observation, zero)
    return Episode(steps, may_end, stats, state, none, key[0] ^ key[1])


def advance(simulator: Simulator, episode: Episode, raw_action: jax.Array) -> Episode:
    """One control step of an episode that is not over."""
    action = guard(jnp, raw_action, simulator.interface.actions)
    state, outcome = simulator.step(episode.state, action)
    valid = outcome.valid & jnp.isfinite(outcome.reward) & jnp.isfinite(state.observation).all()
    ended = valid & episode.may_end & jnp.asarray(outcome.done, bool)
    before = episode.stats
    # Reservoir sampling: the nth observation replaces the sample with chance 1 / n.
    rng = episode.rng * np.uint32(1664525) + np.uint32(1013904223)
    replaces = (rng >> 8).astype(jnp.int32) * (before.length + 1) < 2.0**24
    stats = EpisodeStats(
        # `where`, because a NaN times 0 is still NaN.
        total=before.total + jnp.where(valid, outcome.reward, 0),
        length=before.length + 1,
        ended=ended.astype(jnp.float32),
        succeeded=(ended & jnp.asarray(outcome.succeeded, bool)).astype(jnp.float32),
        diverged=(~valid).astype(jnp.float32),
        touches=before.touches + jnp.asarray(outcome.touching, jnp.float32),
        limited=before.limited + at_limits(action, simulator.interface.actions),
        changes=before.changes + jnp.where(before.length > 0, jnp.abs(action - episode.action), 0),
        sample=jnp.where(replaces, episode.state.observation, before.sample),
        resampled=replaces.astype(jnp.float32),
    )
    steps_left = jnp.where(ended | ~valid, 0, episode.steps_left - 1)
    return Episode(steps_left, episode.may_end, stats, state, action, rng)
