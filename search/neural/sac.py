"""SAC on Brax's networks and losses."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from brax.training.agents.sac import losses, networks
from brax.training.types import Transition

from gpcompile.runtime.engines.xla.compiling import REPEATABLE
from gpcompile.search.neural.acting import Experience, sample_actions, weights_of
from gpcompile.search.neural.environments import VectorEnv
from gpcompile.search.neural.settings import SacSettings

# Both are Brax's.
_TAU = 0.005
_ALPHA_RATE = 3e-4


class Learned(NamedTuple):
    log_alpha: jax.Array
    critics: Any
    actor: Any


class SacState(NamedTuple):
    learned: Learned
    adams: Learned
    targets: Any


class Sac:
    activation = "relu"

    def __init__(self, env: VectorEnv, settings: SacSettings, key: jax.Array) -> None:
        self.env = env
        self.settings = settings
        self.steps = env.size
        size = env.senses.size
        actions = len(env.gains)
        acting, valuing = (
            networks.make_sac_networks(size, actions, hidden_layer_sizes=layers)
            for layers in (settings.policy_layers, settings.value_layers)
        )
        self.networks = acting.replace(q_network=valuing.q_network)
        self.losses = losses.make_losses(
            self.networks, settings.reward_scaling, settings.discounting, actions
        )
        self.adams = [optax.adam(rate) for rate in (_ALPHA_RATE, *[settings.learning_rate] * 2)]
        self.state = jax.jit(self._first)(key)
        self.cuts = np.cumsum([size, size, actions, 1, 1]).tolist()
        self.shape = settings.grad_updates_per_step, settings.batch_size
        rows = np.zeros((*self.shape, self.cuts[-1] + 1), "f")
        scale = np.ones(size, "f")
        update = jax.jit(self._update, compiler_options=REPEATABLE)
        self.update = update.lower(self.state, rows, scale, scale, key).compile()

    @property
    def policy(self) -> Any:
        return self.state.learned.actor

    def iterate(
        self, experience: Experience, rng: np.random.Generator, key: Any, progress: float
    ) -> None:
        weights = weights_of(self.policy, experience.features, self.activation)
        action = np.tanh(sample_actions(weights, self.env.features, rng))
        new = self.env.step(action, rng)
        parts = new.features, new.next_features, action, new.reward, new.discount, new.truncation
        self._store(experience, np.column_stack(parts))
        experience.features = experience.features.with_rows(new.features)
        if experience.written > self.settings.min_replay_size:
            rows = experience.replay[
                rng.integers(min(experience.written, len(experience.replay)), size=self.shape)
            ]
            self.state = self.update(self.state, rows, *experience.features.normaliser(), key)

    def _store(self, experience: Experience, rows: Any) -> None:
        most = self.settings.max_replay_size
        held = len(experience.replay)
        if held < min(experience.written + len(rows), most):
            more = np.zeros((min(held + len(rows), most - held), rows.shape[1]), np.float32)
            experience.replay = np.vstack([experience.replay.reshape(-1, rows.shape[1]), more])
        experience.replay[(experience.written + np.arange(len(rows))) % most] = rows
        experience.written += len(rows)

    def _first(self, key: jax.Array) -> SacState:
        keys = jax.random.split(key)
        critics = self.networks.q_network.init(keys[0])
        learned = Learned(jnp.float32(0), critics, self.networks.policy_network.init(keys[1]))
        adams = Learned._make(
            adam.init(params) for adam, params in zip(self.adams, learned, strict=True)
        )
        return SacState(learned, adams, critics)

    def _update(
        self, state: SacState, rows: Any, mean: Any, deviation: Any, key: jax.Array
    ) -> SacState:
        seen, then, action, *flags = jnp.split(rows, self.cuts, axis=-1)
        reward, discount, truncation = (flag[..., 0] for flag in flags)
        seen, then = ((features - mean) / deviation for features in (seen, then))
        extras = {"policy_extras": {}, "state_extras": {"truncation": truncation}}
        batches = Transition(seen, action, reward, discount, then, extras)
        keys = jax.random.split(key, (len(rows), 3))
        return jax.lax.scan(self._descend, state, (batches, keys))[0]

    def _descend(self, state: SacState, minibatch: tuple[Any, jax.Array]) -> tuple[SacState, None]:
        log_alpha, critics, actor = state.learned
        batch, keys = minibatch
        alpha = jnp.exp(log_alpha)
        alpha_loss, critic_loss, actor_loss = map(jax.grad, self.losses)
        slopes = (
            alpha_loss(log_alpha, actor, None, batch, keys[0]),
            critic_loss(critics, actor, None, state.targets, alpha, batch, keys[1]),
            actor_loss(actor, None, critics, alpha, batch, keys[2]),
        )
        steps = [
            adam.update(slope, moments)
            for adam, slope, moments in zip(self.adams, slopes, state.adams, strict=True)
        ]
        changes, adams = map(Learned._make, zip(*steps, strict=True))
        learned = optax.apply_updates(state.learned, changes)
        targets = optax.incremental_update(learned.critics, state.targets, _TAU)
        return SacState(learned, adams, targets), None
