"""What an episode is in JAX. The native, cuda and xla engines all run these two functions."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gpcompile.compiler.policy.interface import guard
from gpcompile.runtime.cases import Given
from gpcompile.runtime.simulator import EnvState, Simulator


class Episode(NamedTuple):
    steps_left: jax.Array  # 0 once it is over
    may_end: jax.Array  # whether the task may end it early
    metrics: jax.Array
    sample: jax.Array  # one of the observations that the policy saw, each equally likely
    resampled: jax.Array  # 1 if that is the one of the last step
    state: EnvState
    action: jax.Array  # the last one
    rng: jax.Array  # the state of a small random generator, for `sample`

    def reported(self) -> dict[str, jax.Array]:
        """Return the fields that an engine reads."""
        names = ("steps_left", "metrics", "sample", "resampled")
        return {name: getattr(self, name) for name in names} | {
            "observation": self.state.observation
        }


def begin(simulator: Simulator, given: Given, steps: jax.Array, may_end: jax.Array) -> Episode:
    state = simulator.reset(*given)
    return Episode(
        steps_left=steps,
        may_end=may_end,
        metrics=jnp.float32(simulator.metrics.initial),
        sample=state.observation,
        resampled=jnp.float32(0),
        state=state,
        action=jnp.zeros(len(simulator.interface.actions)),
        rng=given.key[0] ^ given.key[1],
    )


def advance(simulator: Simulator, episode: Episode, raw_action: jax.Array) -> Episode:
    """Take one control step of an episode that is not over."""
    action = guard(jnp, raw_action, simulator.interface.actions)
    state, outcome = simulator.step(episode.state, action)
    present = simulator.inputs.without_missing(jnp, state.observation)
    metrics, stops = simulator.metrics.add_step(
        jnp, episode.metrics, outcome, present, action, episode.action, episode.may_end
    )
    # Reservoir sampling: the nth observation replaces the sample with chance 1 / n.
    rng = episode.rng * np.uint32(1664525) + np.uint32(1013904223)
    replaces = (rng >> 8).astype(jnp.int32) * simulator.metrics.get(metrics, "length") < 2.0**24
    if simulator.inputs.drops:
        replaces &= ~jnp.isnan(episode.state.observation).any()
    return Episode(
        steps_left=jnp.where(stops, 0, episode.steps_left - 1),
        may_end=episode.may_end,
        metrics=metrics,
        sample=jnp.where(replaces, episode.state.observation, episode.sample),
        resampled=replaces.astype(jnp.float32),
        state=state,
        action=action,
        rng=rng,
    )
