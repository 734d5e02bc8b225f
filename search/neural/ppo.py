"""PPO on Brax's networks and loss."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from brax.training.agents.ppo import losses, networks
from brax.training.types import Transition

from gpcompile.runtime.engines.xla.compiling import REPEATABLE
from gpcompile.search.neural.acting import Experience, Moments, sample_actions, weights_of
from gpcompile.search.neural.environments import Transitions, VectorEnv
from gpcompile.search.neural.settings import PpoSettings

_VALUE = 3.0  # what a typical reward is worth for ever, once it is scaled
_LARGEST_GRADIENT = 1.0


class PpoState(NamedTuple):
    params: Any
    adam: Any


class Ppo:
    activation = "silu"

    def __init__(self, env: VectorEnv, settings: PpoSettings, key: jax.Array) -> None:
        self.env = env
        self.settings = settings
        self.plain = settings.preset == "paper"
        self.networks = networks.make_ppo_networks(
            env.senses.size,
            len(env.gains),
            policy_hidden_layer_sizes=settings.policy_layers,
            value_hidden_layer_sizes=settings.value_layers,
        )
        clip = optax.identity() if self.plain else optax.clip_by_global_norm(_LARGEST_GRADIENT)
        self.adam = optax.chain(clip, optax.scale_by_adam())
        self.steps = settings.batch_size * settings.num_minibatches * settings.unroll_length
        self.state = jax.jit(self._first)(key)
        shape = self.steps // env.size, env.size
        flags, rows, raw = (
            np.zeros((*shape, *more), np.float32)
            for more in ([], [env.senses.size], [len(env.gains)])
        )
        example = Transitions._make([rows, flags, flags, flags, rows]), raw
        update = jax.jit(self._update, compiler_options=REPEATABLE)
        self.update = update.lower(self.state, *example, key, np.float32(0)).compile()

    @property
    def policy(self) -> Any:
        return self.state.params.policy

    def iterate(
        self, experience: Experience, rng: np.random.Generator, key: Any, progress: float
    ) -> None:
        weights = weights_of(self.policy, experience.features, self.activation)
        played = []
        for _ in range(self.steps // self.env.size):
            raw = sample_actions(weights, self.env.features, rng)
            played.append((*self.env.step(np.tanh(raw), rng), raw))
        *columns, raw = map(np.array, zip(*played, strict=True))
        data = Transitions(*columns)
        experience.features = experience.features.with_rows(data.features)
        experience.rewards = experience.rewards.with_rows(data.reward)
        data = data._replace(
            features=(data.features - weights.mean) / weights.deviation,
            next_features=(data.next_features - weights.mean) / weights.deviation,
            reward=data.reward * self._reward_scale(experience.rewards),
        )
        rate = np.float32(self.settings.learning_rate * (1 if self.plain else 1 - progress))
        self.state = self.update(self.state, data, raw, key, rate)

    def _reward_scale(self, rewards: Moments) -> np.float32:
        """Return a scale with which one small value network suits rewards of any size."""
        horizon = 1 / max(1 - self.settings.discounting, 1e-3)
        typical = np.sqrt(rewards.mean[0] ** 2 + rewards.squares[0] / rewards.count)
        return np.float32(1 if self.plain else _VALUE / horizon / max(typical, 1e-9))

    def _first(self, key: jax.Array) -> PpoState:
        keys = jax.random.split(key)
        params = losses.PPONetworkParams(
            self.networks.policy_network.init(keys[0]), self.networks.value_network.init(keys[1])
        )
        return PpoState(params, self.adam.init(params))

    def _update(
        self, state: PpoState, data: Transitions, raw: Any, key: jax.Array, rate: Any
    ) -> PpoState:
        def as_unrolls(array: jax.Array) -> jax.Array:
            """Reshape from [time, env] to [unroll, time within it]."""
            return jnp.swapaxes(array, 0, 1).reshape(
                -1, self.settings.unroll_length, *array.shape[2:]
            )

        logits = self.networks.policy_network.apply(None, state.params.policy, data.features)
        log_prob = self.networks.parametric_action_distribution.log_prob(logits, raw)
        extras = {
            "policy_extras": {
                "raw_action": raw,
                "log_prob": log_prob,
                "distribution_params": logits,
            },
            "state_extras": {"truncation": data.truncation},
        }
        batch = Transition(
            data.features, raw, data.reward, data.discount, data.next_features, extras
        )
        keys = jax.random.split(key, self.settings.num_updates_per_batch)
        epoch = partial(self._epoch, jax.tree.map(as_unrolls, batch), rate)
        return jax.lax.scan(epoch, state, keys)[0]

    def _epoch(
        self, data: Any, rate: Any, state: PpoState, key: jax.Array
    ) -> tuple[PpoState, None]:
        settings = self.settings
        order_key, loss_key = jax.random.split(key)
        loss = partial(
            losses.compute_ppo_loss,
            ppo_network=self.networks,
            entropy_cost=settings.entropy_cost,
            discounting=settings.discounting,
            reward_scaling=settings.reward_scaling,
        )

        def descend(state: PpoState, minibatch: Any) -> tuple[PpoState, None]:
            rows, key = minibatch
            sample = jax.tree.map(lambda array: array[rows], data)
            slopes, _ = jax.grad(loss, has_aux=True)(state.params, None, sample, key)
            steps, adam = self.adam.update(slopes, state.adam)
            return PpoState(
                jax.tree.map(lambda param, step: param - rate * step, state.params, steps), adam
            ), None

        rows = jax.random.permutation(order_key, len(data.reward)).reshape(-1, settings.batch_size)
        return jax.lax.scan(descend, state, (rows, jax.random.split(loss_key, len(rows))))[0], None
