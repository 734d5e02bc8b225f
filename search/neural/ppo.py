"""PPO on Brax's networks and loss. Its default network is the paper's: four layers of 32."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from brax.training.acme import running_statistics
from brax.training.agents.ppo import losses, networks

from gpcompile.search.neural.environments import VectorEnv, VectorState
from gpcompile.search.neural.settings import PpoSettings


class PpoState(NamedTuple):
    normaliser: Any
    params: Any
    adam: Any

    @property
    def policy(self) -> Any:
        return self.params.policy


class Ppo:
    def __init__(self, env: VectorEnv, settings: PpoSettings) -> None:
        self.env, self.settings, interface = env, settings, env.simulator.interface
        self.networks = networks.make_ppo_networks(
            len(interface.observations), len(interface.actions), running_statistics.normalize
        )
        self.make_policy = networks.make_inference_fn(self.networks)
        self.adam = optax.adam(settings.learning_rate)
        self.steps = settings.batch_size * settings.num_minibatches * settings.unroll_length

    def init(self, key: jax.Array, normaliser: Any) -> PpoState:
        keys = jax.random.split(key)
        params = losses.PPONetworkParams(
            self.networks.policy_network.init(keys[0]), self.networks.value_network.init(keys[1])
        )
        return PpoState(normaliser, params, self.adam.init(params))

    def iterate(
        self, state: PpoState, envs: VectorState, key: jax.Array, worst: Any
    ) -> tuple[PpoState, VectorState]:
        settings, (acting_key, learning_key) = self.settings, jax.random.split(key)
        policy = self.make_policy((state.normaliser, state.policy))
        keys = jax.random.split(acting_key, self.steps // self.env.size)
        envs, data = jax.lax.scan(
            lambda envs, key: self.env.step(envs, policy, key, worst), envs, keys
        )

        def as_unrolls(x: jax.Array) -> jax.Array:
            """From [time, env] to [unroll, time within it]."""
            return jnp.swapaxes(x, 0, 1).reshape(-1, settings.unroll_length, *x.shape[2:])

        data = jax.tree.map(as_unrolls, data)
        state = state._replace(
            normaliser=running_statistics.update(state.normaliser, data.observation)
        )
        keys = jax.random.split(learning_key, settings.num_updates_per_batch)
        return jax.lax.scan(partial(self._epoch, data), state, keys)[0], envs

    def _epoch(self, data: Any, state: PpoState, key: jax.Array) -> tuple[PpoState, None]:
        settings, (order_key, loss_key) = self.settings, jax.random.split(key)
        loss = partial(
            losses.compute_ppo_loss,
            ppo_network=self.networks,
            entropy_cost=settings.entropy_cost,
            discounting=settings.discounting,
            reward_scaling=settings.reward_scaling,
        )

        def descend(state: PpoState, minibatch: Any) -> tuple[PpoState, None]:
            rows, key = minibatch
            own = jax.tree.map(lambda x: x[rows], data)
            slopes, _ = jax.grad(loss, has_aux=True)(state.params, state.normaliser, own, key)
            changes, adam = self.adam.update(slopes, state.adam)
            return PpoState(
                state.normaliser, optax.apply_updates(state.params, changes), adam
            ), None

        rows = jax.random.permutation(order_key, len(data.reward)).reshape(-1, settings.batch_size)
        return jax.lax.scan(descend, state, (rows, jax.random.split(loss_key, len(rows))))[0], None
