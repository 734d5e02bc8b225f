"""What an episode is. Both engines run these two functions, so they cannot disagree on it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gpcompile.runtime.simulator import Moment, Simulator


class Tally(NamedTuple):
    """What is kept of one episode, all float32."""

    total: jax.Array
    length: jax.Array
    ended: jax.Array  # 1 if the task ended it
    diverged: jax.Array  # 1 if its last step was not sound; that step earns nothing
    touches: jax.Array  # for each foot, the steps after which it was on the ground
    sample: jax.Array  # one of the observations that the policy saw, each equally likely


class Episode(NamedTuple):
    steps_left: jax.Array  # 0 once it is over
    may_end: jax.Array  # whether the task may end it early
    tally: Tally
    moment: Moment
    dice: jax.Array  # the state of a small random generator, for `sample`


def begin(simulator: Simulator, key: jax.Array, steps: jax.Array, may_end: jax.Array) -> Episode:
    moment, zero = simulator.reset(key), jnp.float32(0)
    tally = Tally(zero, zero, zero, zero, jnp.zeros(simulator.feet), moment.observation)
    return Episode(steps, may_end, tally, moment, key[0] ^ key[1])


def guard(simulator: Simulator, wanted: jax.Array) -> jax.Array:
    """The guard of every controller: NaN becomes 0, and each action is clipped to its bounds."""
    low, high = np.array([(x.low, x.high) for x in simulator.interface.actions], np.float32).T
    return jnp.clip(jnp.where(jnp.isnan(wanted), 0, wanted), low, high)


def advance(simulator: Simulator, episode: Episode, wanted: jax.Array) -> Episode:
    """One control step of an episode that is not over."""
    moment, outcome = simulator.step(episode.moment, guard(simulator, wanted))
    sound = outcome.sound & jnp.isfinite(outcome.reward) & jnp.isfinite(moment.observation).all()
    ended = sound & episode.may_end & jnp.asarray(outcome.done, bool)
    before = episode.tally
    # Reservoir sampling: the nth observation replaces the sample with chance 1 / n.
    dice = episode.dice * np.uint32(1664525) + np.uint32(1013904223)
    replaces = (dice >> 8).astype(jnp.int32) * (before.length + 1) < 2.0**24
    tally = Tally(
        # `where`, because a NaN times 0 is still NaN.
        total=before.total + jnp.where(sound, outcome.reward, 0),
        length=before.length + 1,
        ended=ended.astype(jnp.float32),
        diverged=(~sound).astype(jnp.float32),
        touches=before.touches + jnp.asarray(outcome.touching, jnp.float32),
        sample=jnp.where(replaces, episode.moment.observation, before.sample),
    )
    steps_left = jnp.where(ended | ~sound, 0, episode.steps_left - 1)
    return Episode(steps_left, episode.may_end, tally, moment, dice)
