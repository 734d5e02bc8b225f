"""PPO or SAC as an optimizer. Its whole state, the episodes included, goes into checkpoints."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from msgspec import Struct

from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.engines.xla.compiling import COMPILER_OPTIONS, in_float32
from gpcompile.runtime.evaluation import (
    Stream,
    comparable_returns,
    draw_seeds,
    fresh_episodes,
    generator,
)
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import key_words
from gpcompile.search.divergence import worst_reward
from gpcompile.search.history import Iteration
from gpcompile.search.method import Network
from gpcompile.search.neural.settings import PpoSettings, SacSettings
from gpcompile.search.pareto import best_first

with without_notices():
    from brax.training.acme import running_statistics

    from gpcompile.search.neural.environments import VectorEnv
    from gpcompile.search.neural.ppo import Ppo
    from gpcompile.search.neural.sac import Sac

_EPOCH_STEPS = 1024  # at least; the budget is looked at between epochs
_STAGES, _SCREENING_EPISODES, _FINALISTS = 20, 16, 3
_PROBE_EPISODES = 4


class NetworkState(Struct):
    arrays: list[np.ndarray]  # the leaves of the trainer's state and of the episodes
    snapshots: dict[int, list[np.ndarray]]  # for each stage of the run, its last policy


class NetworkTrainer:
    def __init__(self, task: Task, engine: Engine, settings: PpoSettings | SacSettings) -> None:
        assert task.simulator is not None
        self.task, self.engine, self.settings = task, engine, settings
        self.env = VectorEnv(task.simulator, settings.num_envs, settings.discounting)
        self.agent: Any = (
            Ppo(self.env, settings)
            if isinstance(settings, PpoSettings)
            else Sac(self.env, settings)
        )
        self.iterations = math.ceil(_EPOCH_STEPS / self.agent.steps)
        self.snapshots: dict[int, list[np.ndarray]] = {}
        rng, actions = generator(settings.seed, 0), task.interface.actions
        centre, reach = self.env.stretch(0), self.env.stretch(1) - self.env.stretch(0)
        noisy = engine.record(
            lambda x: np.broadcast_to(centre, (len(x), len(actions))),
            draw_seeds(rng, _PROBE_EPISODES),
            reach,
        )
        self.worst, key = np.float32(worst_reward(noisy)), _key(rng)
        with in_float32():
            self.carried = jax.jit(self._first, compiler_options=COMPILER_OPTIONS)(key)
            epoch = jax.jit(self._epoch, donate_argnums=0, compiler_options=COMPILER_OPTIONS)
            self.epoch = epoch.lower(self.carried, key, self.worst).compile()
        self.act = jax.jit(self._act)

    @property
    def state(self) -> NetworkState:
        """A replay buffer is mostly empty at first, and its zeros are not worth saving."""
        arrays = [np.asarray(leaf) for leaf in jax.tree.leaves(self.carried)]
        return NetworkState([_trimmed(x) if x.ndim == 2 else x for x in arrays], self.snapshots)

    @state.setter
    def state(self, state: NetworkState) -> None:
        leaves, structure = jax.tree.flatten(self.carried)
        arrays = [
            jnp.array(np.pad(x, [(0, len(like) - len(x)), (0, 0)]) if x.ndim == 2 else x)
            for x, like in zip(state.arrays, leaves, strict=True)
        ]
        self.carried, self.snapshots = jax.tree.unflatten(structure, arrays), state.snapshots

    def step(self, rng: np.random.Generator, progress: float, last: Iteration) -> Iteration:
        """Its returns are those of the training episodes that ended meanwhile, if any did."""
        with in_float32():
            self.carried = self.epoch(self.carried, _key(rng), self.worst)
        self.snapshots[int(_STAGES * progress)] = [
            np.array(x) for x in jax.tree.leaves(self._policy())
        ]
        returns = np.array(self.carried[1].last_returns)
        steps = last.steps + self.iterations * self.agent.steps
        record = Iteration(episode_steps=self.task.episode_steps, steps=steps)
        ended = returns[~np.isnan(returns)]
        return record.with_returns(ended) if len(ended) else record

    def contenders(self) -> list[Network]:
        """The last policy, and the three that do best in a few episodes without noise."""
        networks = [self._network(leaves) for leaves in self.snapshots.values()]
        acts = [network.act for network in networks]
        played = fresh_episodes(
            self.engine, acts, _SCREENING_EPISODES, self.settings.seed, Stream.SEARCH
        )
        best = best_first(comparable_returns(played).mean(axis=1))[:_FINALISTS]
        return [networks[k] for k in sorted({*best.tolist(), len(networks) - 1})]

    def _policy(self) -> Any:
        return self.carried[0].normaliser, self.carried[0].policy

    def _network(self, leaves: list[np.ndarray]) -> Network:
        weights = jax.tree.unflatten(jax.tree.structure(self._policy()), leaves)
        layers = jax.tree.leaves(weights[1])
        act = functools.partial(self.act, jax.device_put(weights))
        return Network(act, [weights[0].mean, weights[0].std, *layers], sum(x.size for x in layers))

    def _act(self, weights: Any, observations: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            policy = self.agent.make_policy(weights, deterministic=True)
            return self.env.stretch(policy(observations, jax.random.PRNGKey(0))[0])

    def _first(self, key: jax.Array) -> Any:
        keys, size = jax.random.split(key), len(self.task.interface.observations)
        state = self.agent.init(keys[0], running_statistics.init_state(jnp.zeros(size)))
        return _strong((state, self.env.reset(keys[1])))

    def _epoch(self, carried: Any, key: jax.Array, worst: jax.Array) -> Any:
        state, envs = carried
        envs = envs._replace(last_returns=jnp.full_like(envs.last_returns, jnp.nan))

        def iterate(carried: Any, key: jax.Array) -> tuple[Any, None]:
            return _strong(self.agent.iterate(*carried, key, worst)), None

        return jax.lax.scan(iterate, (state, envs), jax.random.split(key, self.iterations))[0]


def _trimmed(rows: np.ndarray) -> np.ndarray:
    return rows[: np.flatnonzero(rows.any(axis=1)).max(initial=-1) + 1]


def _strong(tree: Any) -> Any:
    """Without weak types, which a checkpoint would lose."""
    return jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), tree)


def _key(rng: np.random.Generator) -> Any:
    return key_words(draw_seeds(rng, 1))[0]
