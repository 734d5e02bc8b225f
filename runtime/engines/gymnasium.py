"""Gymnasium's tasks as an engine: a vector environment in a process on each core.

The policies go to the processes with their jobs, so nothing passes between them on a step.
"""

import contextlib
import functools
import multiprocessing
import signal
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import gymnasium
import loky
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.policy.policy import Signal, guard
from gpcompile.runtime.bytecode import Programs, actor_of
from gpcompile.runtime.engines.base import Rollouts, allow_worker_restarts, usable_cores
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import EnvRecipe, Task
from gpcompile.runtime.tasks.user_errors import user_code
from gpcompile.runtime.trajectories import Actor, Seeds, Step, Trajectory, play, waves

_LANES = 16
_IDLE_SECONDS = 30  # after which a process without work ends
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Result = TypeVar("Result")


class _Source(NamedTuple):
    """A process keeps the environments that it has made for as long as `token` stays."""

    name: str
    recipe: EnvRecipe
    actions: tuple[Signal, ...]
    token: str


class GymnasiumEngine:
    name = "gymnasium"
    feet = 0

    def __init__(self, task: Task, threads: int | None = None) -> None:
        self.interface, self.episode_steps = task.interface, task.episode_steps
        self.threads, self.kernel_seconds = threads or usable_cores(), 0.0
        assert task.environment is not None
        self._source = _Source(
            task.name, task.environment, task.interface.actions, uuid.uuid4().hex
        )
        # Processes serve later commands too, unless this differs: they would keep old modules.
        self._variables = _ONE_THREAD | {"GPCOMPILE_TASK_FILES": repr(task.version.files)}

    def run(self, programs: Programs, seeds: Seeds, steps: int, may_end: bool = True) -> Rollouts:
        if not may_end:
            raise ValueError("Gymnasium does not define a step after the end of an episode")
        policies, seeds = np.broadcast_arrays(np.arange(len(programs.entries))[:, None], seeds)
        shape, policies, seeds = seeds.shape, policies.ravel(), seeds.ravel()
        parts = self._shares(len(seeds))
        jobs = [(actor_of(programs, policies[part]), seeds[part], steps) for part in parts]
        played = Rollouts.joined(self._spread(_play_for_stats, jobs), axis=1)
        return Rollouts._make(x.reshape(*shape, *x.shape[2:]) for x in played)

    def record(self, act: Actor, seeds: Seeds, noise: Any = None) -> list[Trajectory]:
        parts = self._shares(len(seeds))
        jobs = [(act, seeds[part], self.episode_steps, noise) for part in parts]
        return [trajectory for part in self._spread(_play, jobs) for trajectory in part]

    def _shares(self, episodes: int) -> list[slice]:
        return waves(episodes, min(_LANES, -(-episodes // self.threads)))

    def _spread(self, work: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> list[Result]:
        began = time.perf_counter()
        if self.threads == 1:
            results = [work(self._source, *job) for job in jobs]
        else:
            allow_worker_restarts()
            pool = loky.get_reusable_executor(
                self.threads,
                timeout=_IDLE_SECONDS,
                initializer=_ignore_stop_requests,
                env=self._variables,
            )
            try:
                with _allowing_children():
                    futures = [pool.submit(work, self._source, *job) for job in jobs]
                results = [future.result() for future in futures]
            except loky.BrokenProcessPool:
                raise CheckError(
                    f"a process that ran {self._source.name} died. Try it with --threads 1."
                ) from None
        self.kernel_seconds += time.perf_counter() - began
        return results


@contextlib.contextmanager
def _allowing_children() -> Iterator[None]:
    """A daemon, such as a worker of Dask, may start no processes. Ours end when they are idle."""
    process = multiprocessing.current_process()
    daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = daemon


def _ignore_stop_requests() -> None:
    """The main process finishes its generation first, and needs these for that."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def _play(source: _Source, act: Actor, seeds: Seeds, *more: Any) -> list[Trajectory]:
    stepper = GymnasiumStepper(
        source.name, source.recipe, source.actions, _environments(source, len(seeds))
    )
    with mujoco_warnings():
        return play(stepper, act, seeds, *more)


def _play_for_stats(source: _Source, act: Actor, seeds: Seeds, steps: int) -> Rollouts:
    return Rollouts.from_trajectories(_play(source, act, seeds, steps), seeds)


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
        self.steps_left = steps
        self.over, self.ended, self.diverged = np.zeros((3, len(seeds)), bool)
        with user_code(self.name):
            own = [seed % 2**self.recipe.seed_bits for seed in seeds.tolist()]
            return self._flat(self.vector.reset(seed=own)[0])

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        actions = guard(np, raw_action, self.actions).reshape(self.low.shape)
        # A float64 bound may lie a rounding inside its float32.
        actions = np.minimum(np.maximum(actions, self.low), self.high).astype(self.low.dtype)
        with user_code(self.name):
            seen, rewards, terminated, truncated, _ = self.vector.step(actions)
        observations, self.steps_left = self._flat(seen), self.steps_left - 1
        valid = np.isfinite(rewards) & np.isfinite(observations).all(axis=1)
        self.diverged = self.diverged | ~valid
        self.ended = self.ended | (terminated & valid)
        self.over = self.over | self.ended | self.diverged | truncated | (not self.steps_left)
        for lane, over in zip(self.lanes, self.over.tolist(), strict=True):
            lane.held = over
        succeeded = self.ended & [lane.succeeded for lane in self.lanes]
        paid = np.where(valid, rewards, 0)
        return Step(observations, paid, self.over, self.ended, succeeded, self.diverged)

    def _flat(self, observations: Any) -> NDArray[np.float32]:
        return np.array(observations, np.float32).reshape(len(self.lanes), -1)


class _Lane(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Stands still once its episode is over, where a vector environment would begin another.

    It also drops `info`, which costs more to gather than a small task's whole step.
    """

    def __init__(self, environment: Any, recipe: EnvRecipe) -> None:
        super().__init__(environment)
        self.recipe, self.held, self.succeeded = recipe, False, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.observation, _ = self.env.reset(seed=seed)
        return self.observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self.held:
            return self.observation, 0.0, False, False, {}
        self.observation, reward, terminated, truncated, info = self.env.step(action)
        self.succeeded = bool(terminated) and self.recipe.succeeded(float(reward), info)
        return self.observation, reward, terminated, truncated, {}

    def close(self) -> None:
        """The environment serves later episodes too."""
