"""Brax's own PPO and SAC, run to a budget of steps or of time.

Their default networks are the paper's: four layers of 32 with SiLU, and two of 256 with ReLU.
"""

import contextlib
import functools
import importlib
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np

from gpcompile.compiler.policy.policy import stretch_of
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import Stream, fresh_seeds, played_returns
from gpcompile.runtime.tasks import environment_of
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.trajectories import Actor
from gpcompile.search.neural.settings import NetworkSettings, trainer_options
from gpcompile.search.runs.history import Iteration, progress_of

_EPOCH_STEPS = 1024  # at least; the budget is looked at between epochs
_EPOCHS = 10**9  # more than any budget allows, since the trainers cannot stop on time themselves
_COMPILING_EPOCHS = 2  # these are off the clock: JAX compiles an epoch up to twice
_MARKS, _MARK_EPISODES, _FINALISTS = 20, 16, 3


class Network(NamedTuple):
    act: Actor
    weights: list[np.ndarray]  # of the observations' normaliser, and then of the policy
    parameters: int  # of the policy
    history: list[Iteration]


class _BudgetSpentError(Exception):
    pass


def train(engine: Engine, settings: NetworkSettings) -> Network:
    """Like a search, it delivers whichever of its best and its last does best on fresh episodes."""
    with without_notices():
        from brax.envs import training as wrappers
        from brax.training import acting

        trainer = importlib.import_module(f"brax.training.agents.{settings.algorithm}.train")
    options, watcher = trainer_options(settings), _Watcher(engine, settings)
    devices = math.gcd(jax.local_device_count(), options["num_envs"], options["batch_size"])
    # SAC has no hook for its weights but the evaluator, whose episodes would also cost it time.
    with (
        mock.patch.object(acting, "Evaluator", watcher.as_evaluator),
        contextlib.suppress(_BudgetSpentError),
        without_notices(),
        jax.enable_x64(False),
    ):
        trainer.train(
            environment=_Stretched(environment_of(engine.interface), watcher.stretch),
            wrap_env_fn=wrappers.wrap,
            episode_length=engine.episode_steps,
            num_timesteps=watcher.first_steps + _EPOCHS * watcher.epoch_steps,
            num_evals=_EPOCHS + 1,
            normalize_observations=True,
            deterministic_eval=True,
            max_devices_per_host=devices,
            seed=settings.seed,
            **options,
        )
    return watcher.best()


class _Stretched:
    """An environment whose actions run from -1 to 1, as the networks' do."""

    def __init__(self, environment: Any, stretch: Callable[[Any], Any]) -> None:
        self._environment, self._stretch = environment, stretch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._environment, name)

    def step(self, state: Any, action: jax.Array) -> Any:
        return self._environment.step(state, self._stretch(action))


class _Watcher:
    """Keeps the clock and the history. A trainer calls it once before, and after each epoch."""

    def __init__(self, engine: Engine, settings: NetworkSettings) -> None:
        self.engine, self.settings = engine, settings
        self.gains, self.offsets = np.array([*map(stretch_of, engine.interface.actions)], "f").T
        options = trainer_options(settings)
        if settings.algorithm == "ppo":
            update = options["batch_size"] * options["num_minibatches"] * options["unroll_length"]
        else:
            update = options["num_envs"]
        self.epoch_steps = update * math.ceil(_EPOCH_STEPS / update)
        self.first_steps = update * math.ceil(options.get("min_replay_size", 0) / update)
        self.epochs, self.seconds, self.left_at = -1, 0.0, 0.0
        self.history: list[Iteration] = []
        self.snapshots: list[tuple[float, Any]] = []

    def stretch(self, action: Any) -> Any:
        return self.gains * action + self.offsets

    def as_evaluator(self, environment: Any, make_policy: Any, **options: Any) -> "_Watcher":
        def act(weights: Any, observations: Any) -> Any:
            return self.stretch(make_policy(weights)(observations, jax.random.PRNGKey(0))[0])

        self.act = jax.jit(act)
        return self

    def run_evaluation(self, weights: Any, training_metrics: Any) -> dict[str, float]:
        self.epochs += 1
        if self.epochs > _COMPILING_EPOCHS:
            self.seconds += time.perf_counter() - self.left_at
        record = Iteration(
            generation=self.epochs,
            episode_steps=self.engine.episode_steps,
            steps=self.first_steps + self.epochs * self.epoch_steps,
            seconds=round(self.seconds, 4),
        )
        marked = progress_of(self.history[-1], self.settings) if self.history else -1
        progress = progress_of(record, self.settings)
        if self.epochs and int(_MARKS * progress) > int(_MARKS * marked):
            self.mark(record, weights[:2])
        if self.epochs and progress == 1:
            raise _BudgetSpentError
        self.left_at = time.perf_counter()
        return {}

    def mark(self, record: Iteration, weights: Any) -> None:
        weights = jax.tree.map(jax.numpy.array, weights)  # the trainer reuses its buffers
        returns = self.returns(weights, _MARK_EPISODES, Stream.SEARCH)
        self.history.append(record.with_returns(returns))
        best = sorted(self.snapshots, key=lambda snapshot: -snapshot[0])[:_FINALISTS]
        self.snapshots = [*best, (float(returns.mean()), weights)]

    def returns(self, weights: Any, episodes: int, stream: Stream) -> Any:
        seeds = fresh_seeds(episodes, self.settings.seed, stream)
        return played_returns(self.engine, functools.partial(self.act, weights), seeds)

    def best(self) -> Network:
        count = self.settings.fresh_episodes
        weights = max(
            (weights for _, weights in self.snapshots),
            key=lambda x: self.returns(x, count, Stream.CHOOSING).mean(),
        )
        normaliser, policy = weights
        layers = [np.asarray(leaf) for leaf in jax.tree.leaves(policy)]
        arrays = [np.asarray(normaliser.mean), np.asarray(normaliser.std), *layers]
        size = sum(layer.size for layer in layers)
        return Network(functools.partial(self.act, weights), arrays, size, self.history)
