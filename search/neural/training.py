"""PPO or SAC as an optimizer. The engine plays the episodes, and JAX only does the updates."""

import math
from typing import Any

import jax
import numpy as np
from msgspec import Struct

from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.engines.xla.compiling import in_float32
from gpcompile.runtime.evaluation import (
    Stream,
    comparable_returns,
    draw_seeds,
    fresh_episodes,
    generator,
)
from gpcompile.runtime.networks.perceptron import Perceptron, Senses, Weights
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import key_words
from gpcompile.search.divergence import worst_reward
from gpcompile.search.history import Iteration
from gpcompile.search.neural.acting import Experience, Moments, weights_of
from gpcompile.search.neural.environments import Running, VectorEnv
from gpcompile.search.neural.settings import PpoSettings, SacSettings
from gpcompile.search.pareto import best_first

with without_notices():
    from gpcompile.search.neural.ppo import Ppo
    from gpcompile.search.neural.sac import Sac

_EPOCH_STEPS = 1024  # at least; the budget is looked at between epochs
_STAGES = 20
_SCREENING_EPISODES = 16
_FINALISTS = 3
_PROBE_EPISODES = 8


class NetworkState(Struct):
    arrays: list[np.ndarray]  # the leaves of the agent's state
    experience: Experience
    running: Running
    snapshots: dict[int, list[np.ndarray]]  # for each stage of the run, its last policy


class NetworkTrainer:
    def __init__(self, task: Task, engine: Engine, settings: PpoSettings | SacSettings) -> None:
        self.task = task
        self.engine = engine
        self.settings = settings
        senses = Senses(task.interface, settings.recall, settings.action_repeat)
        rng = generator(settings.seed, 0)
        half_range, centre = senses.stretch()
        noisy = engine.record(
            lambda readings: np.broadcast_to(centre, (len(readings), len(centre))),
            draw_seeds(rng, _PROBE_EPISODES),
            half_range,
        )
        seen = [
            senses.features(
                episode.observations[1:],
                episode.observations[:-1],
                (episode.actions - centre) / (half_range + 1e-30),
            )
            for episode in noisy
        ]
        sound = [
            rows[: len(rows) - episode.diverged] for rows, episode in zip(seen, noisy, strict=True)
        ]
        features = Moments.empty(senses.size).with_rows(np.vstack(sound))
        self.experience = Experience(features, Moments.empty(1), np.zeros(0, np.float32))
        seeds = draw_seeds(rng, settings.num_envs)
        self.env = VectorEnv(engine, senses, seeds, settings.discounting, worst_reward(noisy))
        if settings.preset != "paper":
            self.env.stagger()
        with in_float32():
            self.agent: Any = (
                Ppo(self.env, settings, _key(rng))
                if isinstance(settings, PpoSettings)
                else Sac(self.env, settings, _key(rng))
            )
        self.snapshots: dict[int, list[np.ndarray]] = {}
        self.screened: dict[int, Rollouts] = {}

    @property
    def state(self) -> NetworkState:
        arrays = [np.asarray(leaf) for leaf in jax.tree.leaves(self.agent.state)]
        return NetworkState(arrays, self.experience, self.env.state, self.snapshots)

    @state.setter
    def state(self, state: NetworkState) -> None:
        self.agent.state = jax.tree.unflatten(jax.tree.structure(self.agent.state), state.arrays)
        self.experience = state.experience
        self.snapshots = state.snapshots
        with mujoco_warnings():
            self.env.state = state.running

    def step(self, rng: np.random.Generator, progress: float, last: Iteration) -> Iteration:
        """Train for one epoch. The returns are those of any episodes that ended in it."""
        iterations = math.ceil(_EPOCH_STEPS / self.agent.steps)
        with in_float32(), mujoco_warnings(), np.errstate(all="ignore"):
            for _ in range(iterations):
                self.agent.iterate(self.experience, rng, _key(rng), progress)
        weights = weights_of(self.agent.policy, self.experience.features, self.agent.activation)
        self.snapshots[stage := int(_STAGES * progress)] = weights.arrays()
        self.screened.pop(stage, None)
        steps = last.steps + iterations * self.agent.steps * self.settings.action_repeat
        record = Iteration(episode_steps=self.task.episode_steps, steps=steps)
        ended = self.env.finished
        self.env.finished = []
        return record.with_returns(np.array(ended)) if ended else record

    def contenders(self) -> list[Perceptron]:
        """Return the last policy, and the three that do best in a few episodes without noise."""
        networks = list(map(self._network, self.snapshots.values()))
        for stage, network in zip(self.snapshots, networks, strict=True):
            if stage not in self.screened:
                self.screened[stage] = fresh_episodes(
                    self.engine, [network], _SCREENING_EPISODES, self.settings.seed, Stream.SEARCH
                )
        played = Rollouts.joined(map(self.screened.__getitem__, self.snapshots), axis=0)
        best = best_first(comparable_returns(played).mean(axis=1))[:_FINALISTS]
        return [networks[k] for k in sorted({*best.tolist(), len(networks) - 1})]

    def _network(self, arrays: list[np.ndarray]) -> Perceptron:
        layers = list(zip(arrays[2::2], arrays[3::2], strict=True))
        return Perceptron(
            self.env.senses, Weights(arrays[0], arrays[1], layers, self.agent.activation)
        )


def _key(rng: np.random.Generator) -> Any:
    return key_words(draw_seeds(rng, 1))[0]
