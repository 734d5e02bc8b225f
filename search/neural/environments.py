"""Episodes side by side for PPO and SAC. One that is over gives way to a fresh start."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from brax.training.types import Transition

from gpcompile.compiler.policy.interface import stretch_of
from gpcompile.runtime import episodes
from gpcompile.runtime.simulator import Simulator
from gpcompile.search.divergence import divergence_penalty


class VectorState(NamedTuple):
    episodes: Any
    returns: jax.Array  # of each episode so far
    last_returns: jax.Array  # of the one before it, or NaN if that has been reported


class VectorEnv(NamedTuple):
    simulator: Simulator
    size: int
    discount: float

    def stretch(self, action: Any) -> Any:
        """A network's actions run from -1 to 1."""
        gains, offsets = np.array([*map(stretch_of, self.simulator.interface.actions)], "f").T
        return gains * action + offsets

    def reset(self, key: jax.Array) -> VectorState:
        return VectorState(self._begin(key), jnp.zeros(self.size), jnp.full(self.size, jnp.nan))

    def step(
        self, state: VectorState, policy: Any, key: jax.Array, worst: Any
    ) -> tuple[VectorState, Any]:
        """Also gives the transitions, as Brax's losses take them. `worst` is a step's reward."""
        action_key, reset_key = jax.random.split(key)
        before = state.episodes._replace(
            stats=state.episodes.stats._replace(total=jnp.zeros(self.size))
        )
        action, extras = policy(before.state.observation, action_key)
        after = jax.vmap(partial(episodes.advance, self.simulator))(before, self.stretch(action))
        over, diverged = after.steps_left <= 0, after.stats.diverged > 0
        penalty = divergence_penalty(worst, before.steps_left, self.discount, jnp)
        reward = jnp.where(diverged, penalty, after.stats.total)
        truncated = over & ~diverged & (after.stats.ended == 0)
        returns = state.returns + jnp.where(diverged, worst * before.steps_left, reward)

        def restarted() -> Any:
            return jax.tree.map(
                jax.vmap(jnp.where),
                jax.tree.map(lambda _: over, after),
                self._begin(reset_key),
                after,
            )

        after = jax.lax.cond(over.any(), restarted, lambda: after)
        transition = Transition(
            observation=before.state.observation,
            action=action,
            reward=reward,
            discount=1 - over.astype(jnp.float32),
            next_observation=after.state.observation,
            extras={
                "policy_extras": extras,
                "state_extras": {"truncation": truncated.astype(jnp.float32)},
            },
        )
        last_returns = jnp.where(over, returns, state.last_returns)
        return VectorState(after, jnp.where(over, 0, returns), last_returns), transition

    def _begin(self, key: jax.Array) -> Any:
        begin = partial(episodes.begin, self.simulator)
        steps = jnp.float32(self.simulator.episode_steps)
        return jax.vmap(begin, (0, None, None))(
            jax.random.split(key, self.size), steps, jnp.array(True)
        )
