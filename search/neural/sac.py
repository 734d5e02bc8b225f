"""SAC on Brax's networks and losses. Its default network is the paper's: two layers of 256."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from brax.training.acme import running_statistics
from brax.training.agents.sac import losses, networks
from brax.training.types import Transition
from jax.flatten_util import ravel_pytree

from gpcompile.search.neural.environments import VectorEnv, VectorState
from gpcompile.search.neural.settings import SacSettings

_TAU, _ALPHA_RATE = 0.005, 3e-4  # Brax's


class Learned(NamedTuple):
    log_alpha: jax.Array
    critics: Any
    actor: Any


class SacState(NamedTuple):
    normaliser: Any
    learned: Learned
    adams: Learned
    targets: Any
    replay: jax.Array  # a ring of flattened transitions
    written: jax.Array  # how many it holds, or past its size: that size plus the next place

    @property
    def policy(self) -> Any:
        return self.learned.actor


class Sac:
    def __init__(self, env: VectorEnv, settings: SacSettings) -> None:
        self.env, self.settings, self.steps = env, settings, env.size
        observations, actions = (
            len(x) for x in (env.simulator.interface.observations, env.simulator.interface.actions)
        )
        self.networks = networks.make_sac_networks(
            observations, actions, running_statistics.normalize
        )
        self.make_policy = networks.make_inference_fn(self.networks)
        self.losses = losses.make_losses(
            self.networks, settings.reward_scaling, settings.discounting, actions
        )
        self.adams = [optax.adam(x) for x in (_ALPHA_RATE, *[settings.learning_rate] * 2)]
        seen, extras = (
            jnp.zeros(observations),
            {"policy_extras": {}, "state_extras": {"truncation": 0.0}},
        )
        self.row, self.unravel = ravel_pytree(
            Transition(seen, jnp.zeros(actions), 0.0, 0.0, seen, extras)
        )
        self.capacity = min(settings.max_replay_size, max(settings.steps or 2**31, env.size))

    def init(self, key: jax.Array, normaliser: Any) -> SacState:
        keys = jax.random.split(key)
        critics, actor = (
            self.networks.q_network.init(keys[0]),
            self.networks.policy_network.init(keys[1]),
        )
        learned = Learned(jnp.float32(0), critics, actor)
        adams = Learned._make(adam.init(x) for adam, x in zip(self.adams, learned, strict=True))
        replay = jnp.zeros((self.capacity, len(self.row)))
        return SacState(normaliser, learned, adams, critics, replay, jnp.int32(0))

    def iterate(
        self, state: SacState, envs: VectorState, key: jax.Array, worst: Any
    ) -> tuple[SacState, VectorState]:
        settings, (acting_key, sampling_key, learning_key) = self.settings, jax.random.split(key, 3)
        policy = self.make_policy((state.normaliser, state.policy))
        envs, new = self.env.step(envs, policy, acting_key, worst)
        places = (state.written + jnp.arange(self.env.size)) % self.capacity
        replay = state.replay.at[places].set(jax.vmap(lambda x: ravel_pytree(x)[0])(new))
        written = state.written + self.env.size
        written = jnp.where(written < 2 * self.capacity, written, written - self.capacity)
        normaliser = running_statistics.update(state.normaliser, new.observation)

        shape = (settings.grad_updates_per_step, settings.batch_size)
        rows = replay[
            jax.random.randint(sampling_key, shape, 0, jnp.minimum(written, self.capacity))
        ]
        keys = jax.random.split(learning_key, len(rows))

        def update(k: Any, carried: Any) -> Any:
            return self._update(carried, normaliser, jax.vmap(self.unravel)(rows[k]), keys[k])

        count = jnp.where(written > min(settings.min_replay_size, self.capacity), len(rows), 0)
        learned, adams, targets = jax.lax.fori_loop(
            0, count, update, (state.learned, state.adams, state.targets)
        )
        return SacState(normaliser, learned, adams, targets, replay, written), envs

    def _update(
        self,
        carried: tuple[Learned, Learned, Any],
        normaliser: Any,
        batch: Any,
        key: jax.Array,
    ) -> tuple[Learned, Learned, Any]:
        learned, adams, targets = carried
        (log_alpha, critics, actor), keys = learned, jax.random.split(key, 3)
        alpha, (alpha_loss, critic_loss, actor_loss) = (
            jnp.exp(log_alpha),
            map(jax.grad, self.losses),
        )
        slopes = (
            alpha_loss(log_alpha, actor, normaliser, batch, keys[0]),
            critic_loss(critics, actor, normaliser, targets, alpha, batch, keys[1]),
            actor_loss(actor, normaliser, critics, alpha, batch, keys[2]),
        )
        steps = [
            adam.update(x, own) for adam, x, own in zip(self.adams, slopes, adams, strict=True)
        ]
        changes, adams = map(Learned._make, zip(*steps, strict=True))
        learned = optax.apply_updates(learned, changes)
        return learned, adams, optax.incremental_update(learned.critics, targets, _TAU)
