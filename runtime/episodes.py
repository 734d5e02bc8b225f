"""What an episode is. Both engines run these two functions, so they cannot disagree on it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gpcompile.runtime.simulator import Moment, Simulator


class Tally(NamedTuple):
    """Running totals of one episode, all float32."""

    total: jax.Array
    length: jax.Array
    ended: jax.Array  # 1 if the task ended it
    diverged: jax.Array  # 1 if its last step was not sound; that step earns nothing
    observation_sum: jax.Array  # over the observations that its sound steps led to
    observation_squares: jax.Array


class Episode(NamedTuple):
    steps_left: jax.Array  # 0 once it is over
    may_end: jax.Array  # whether the task may end it early
    tally: Tally
    moment: Moment


def begin(simulator: Simulator, key: jax.Array, steps: jax.Array, may_end: jax.Array) -> Episode:
    moment = simulator.reset(key)
    zero, zeros = jnp.float32(0), jnp.zeros_like(moment.observation)
    return Episode(steps, may_end, Tally(zero, zero, zero, zero, zeros, zeros), moment)


def guard(simulator: Simulator, wanted: jax.Array) -> jax.Array:
    """The guard of every controller: NaN becomes 0, and each action is clipped to its bounds."""
    low, high = np.array([(x.low, x.high) for x in simulator.interface.actions], np.float32).T
    return jnp.clip(jnp.where(jnp.isnan(wanted), 0, wanted), low, high)


def advance(simulator: Simulator, episode: Episode, wanted: jax.Array) -> Episode:
    """One control step of an episode that is not over."""
    moment, (reward, done, sound) = simulator.step(episode.moment, guard(simulator, wanted))
    sound = sound & jnp.isfinite(reward) & jnp.isfinite(moment.observation).all()
    ended = sound & episode.may_end & jnp.asarray(done, bool)
    # `where`, because a NaN times 0 is still NaN.
    seen = jnp.where(sound, moment.observation, 0)
    tally = Tally(
        total=episode.tally.total + jnp.where(sound, reward, 0),
        length=episode.tally.length + 1,
        ended=ended.astype(jnp.float32),
        diverged=(~sound).astype(jnp.float32),
        observation_sum=episode.tally.observation_sum + seen,
        observation_squares=episode.tally.observation_squares + seen * seen,
    )
    steps_left = jnp.where(ended | ~sound, 0, episode.steps_left - 1)
    return Episode(steps_left, episode.may_end, tally, moment)
