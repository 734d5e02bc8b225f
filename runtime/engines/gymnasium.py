"""Gymnasium's tasks as an engine: a vector environment in a process on each core."""

import functools
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.policy.interface import Signal, guard
from gpcompile.runtime.engines.processes import ProcessEngine
from gpcompile.runtime.tasks.task import EnvRecipe, Task
from gpcompile.runtime.tasks.user_errors import user_code
from gpcompile.runtime.trajectories import Seeds, Step, key_words

_LANES = 64  # a policy costs NumPy about as much for these as for one


class _Source(NamedTuple):
    """A process keeps the environments that it has made for as long as `token` stays."""

    name: str
    recipe: EnvRecipe
    actions: tuple[Signal, ...]
    token: str


def gymnasium_engine(task: Task, threads: int | None = None) -> ProcessEngine:
    assert task.environment is not None
    source = _Source(task.name, task.environment, task.interface.actions, uuid.uuid4().hex)
    return _GymnasiumEngine(task, source, threads)


class _GymnasiumEngine(ProcessEngine):
    def __init__(self, task: Task, source: _Source, threads: int | None) -> None:
        super().__init__("gymnasium", task, functools.partial(_stepper, source), _LANES, threads)
        self.source = source

    def stepper(self, count: int) -> "GymnasiumStepper":
        """On environments of its own, since other episodes may be played between its steps."""
        name, recipe, actions, _ = self.source
        return GymnasiumStepper(name, recipe, actions, [recipe.make() for _ in range(count)])


def _stepper(source: _Source, count: int, may_end: bool) -> "GymnasiumStepper":
    if not may_end:
        raise ValueError("Gymnasium does not define a step after the end of an episode")
    return GymnasiumStepper(
        source.name, source.recipe, source.actions, _environments(source, count)
    )


@functools.lru_cache(maxsize=1)
def _kept(token: str) -> list[Any]:
    return []


def _environments(source: _Source, count: int) -> list[Any]:
    made = _kept(source.token) if source.recipe.reusable else []
    made += [source.recipe.make() for _ in range(len(made), count)]
    return made[:count]


class GymnasiumStepper:
    def __init__(
        self, name: str, recipe: EnvRecipe, actions: Sequence[Signal], environments: list[Any]
    ) -> None:
        self.name, self.recipe, self.actions = name, recipe, actions
        self.lanes = [_Lane(environment, recipe) for environment in environments]
        self.vector = gymnasium.vector.SyncVectorEnv(
            [lambda x=x: x for x in self.lanes], copy=False
        )
        space: Any = self.vector.action_space
        self.low, self.high = space.low, space.high

    def reset(self, seeds: Seeds, steps: int) -> NDArray[np.float32]:
        count, self.limit = len(seeds), steps
        self.over, self.ended, self.diverged = np.zeros((3, count), bool)
        self.keys, self.steps = key_words(seeds), np.zeros((count, 1))
        # The newest first. NaN stands for rest.
        shape = self.recipe.setup.history + 1, count, len(self.actions)
        self.sent = np.full(shape, np.nan, np.float32)
        return self._begin(np.arange(count), seeds)

    def restart(self, which: NDArray[np.intp], seeds: Seeds) -> NDArray[np.float32]:
        for k in () if self.recipe.reusable else which:
            self.lanes[k].env = self.recipe.make()
        self.over, self.ended, self.diverged = flags = np.array(
            [self.over, self.ended, self.diverged]
        )
        flags[:, which], self.sent[:, which] = False, np.nan
        self.keys[which], self.steps[which] = key_words(seeds), 0
        return self._begin(which, seeds)

    def _begin(self, which: NDArray[np.intp], seeds: Seeds) -> NDArray[np.float32]:
        setup, count = self.recipe.setup, len(self.lanes)
        self.delays = np.broadcast_to(setup.delay(np, self.keys)[0], count).astype(int)
        bits = min(self.recipe.seed_bits, 32 if setup.probes else 64)
        given = {k: x % 2**bits for k, x in zip(which.tolist(), seeds.tolist(), strict=True)}
        with user_code(self.name):
            return self._flat(self.vector.reset(seed=list(map(given.get, range(count))))[0])[which]

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        self.sent = np.concatenate([raw_action[None], self.sent[:-1]])
        self.steps = self.steps + ~self.over[:, None]
        due = self.sent[self.delays, np.arange(len(self.lanes))]
        actions = guard(np, due, self.actions).reshape(self.low.shape)
        # A float64 bound may lie a rounding inside its float32.
        actions = np.minimum(np.maximum(actions, self.low), self.high).astype(self.low.dtype)
        with user_code(self.name):
            seen, rewards, terminated, truncated, _ = self.vector.step(actions)
        observations, late = self._flat(seen), self.steps[:, 0] >= self.limit
        valid = np.isfinite(rewards) & np.isfinite(observations).all(axis=1)
        self.diverged = self.diverged | ~valid
        self.ended = self.ended | (terminated & valid)
        self.over = self.over | self.ended | self.diverged | truncated | late
        for lane, over in zip(self.lanes, self.over.tolist(), strict=True):
            lane.held = over
        succeeded = self.ended & [lane.succeeded for lane in self.lanes]
        paid = np.where(valid, rewards, 0)
        return Step(observations, paid, self.over, self.ended, succeeded, self.diverged)

    def _flat(self, observations: Any) -> NDArray[np.float32]:
        truth = np.array(observations, np.float32).reshape(len(self.lanes), -1)
        return np.asarray(self.recipe.setup.measured(np, self.keys, self.steps, truth), np.float32)


class _Lane(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Stands still once its episode is over, where a vector environment would begin another.

    It also drops `info`, which costs more to gather than a small task's whole step.
    """

    def __init__(self, environment: Any, recipe: EnvRecipe) -> None:
        super().__init__(environment)
        self.recipe, self.held, self.succeeded = recipe, False, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.observation, self.held = self.env.reset(seed=seed)[0], False
        return self.observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self.held:
            return self.observation, 0.0, False, False, {}
        self.observation, reward, terminated, truncated, info = self.env.step(action)
        self.succeeded = bool(terminated) and self.recipe.succeeded(float(reward), info)
        return self.observation, reward, terminated, truncated, {}

    def close(self) -> None:
        """The environment serves later episodes too."""
