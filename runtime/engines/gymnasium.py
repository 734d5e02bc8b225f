"""Gymnasium's tasks as an engine: a vector environment in a process on each core.

The policies go to the processes with their jobs, so nothing passes between them on a step.
"""

import functools
import multiprocessing
import signal
import time
import uuid
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import gymnasium
import loky
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.policy.policy import Interface
from gpcompile.runtime.bytecode import Programs, actor_of
from gpcompile.runtime.engines.base import Rollouts, usable_cores
from gpcompile.runtime.tasks.user_errors import user_code
from gpcompile.runtime.trajectories import Actor, Seeds, Step, Trajectory, play, waves

_LANES = 16
_IDLE_SECONDS = 30  # after which a process without work ends
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Result = TypeVar("Result")


class _Recipe(NamedTuple):
    """How a process makes the environments. It keeps them for as long as `token` stays."""

    name: str
    spec: Any
    token: str


class GymnasiumEngine:
    name = "gymnasium"
    feet = 0

    def __init__(
        self, interface: Interface, spec: Any, episode_steps: int, threads: int | None = None
    ) -> None:
        self.interface, self.episode_steps = interface, episode_steps
        # A daemon, such as the usual worker of Dask, may start no processes.
        self.threads = 1 if multiprocessing.current_process().daemon else threads or usable_cores()
        self.kernel_seconds = 0.0
        self._recipe = _Recipe(str(interface.task), spec, uuid.uuid4().hex)

    def run(self, programs: Programs, seeds: Seeds, steps: int, may_end: bool = True) -> Rollouts:
        if not may_end:
            raise ValueError("Gymnasium does not define a step after the end of an episode")
        policies, seeds = np.broadcast_arrays(np.arange(len(programs.entries))[:, None], seeds)
        shape, policies, seeds = seeds.shape, policies.ravel(), seeds.ravel()
        parts = self._shares(len(seeds))
        jobs = [(actor_of(programs, policies[part]), seeds[part], steps) for part in parts]
        stats = np.concatenate(self._spread(_play_for_stats, jobs))
        return Rollouts.from_stats(stats.reshape(*shape, -1), len(self.interface.observations))

    def record(self, act: Actor, seeds: Seeds, noise: Any = None) -> list[Trajectory]:
        parts = self._shares(len(seeds))
        jobs = [(act, seeds[part], self.episode_steps, noise) for part in parts]
        return [trajectory for part in self._spread(_play, jobs) for trajectory in part]

    def _shares(self, episodes: int) -> list[slice]:
        return waves(episodes, min(_LANES, -(-episodes // self.threads)))

    def _spread(self, work: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> list[Result]:
        began = time.perf_counter()
        if self.threads == 1:
            results = [work(self._recipe, *job) for job in jobs]
        else:
            pool = loky.get_reusable_executor(
                self.threads,
                timeout=_IDLE_SECONDS,
                initializer=_ignore_stop_requests,
                env=_ONE_THREAD,
            )
            try:
                results = [x.result() for x in [pool.submit(work, self._recipe, *j) for j in jobs]]
            except loky.BrokenProcessPool:
                raise CheckError(
                    f"a process that ran {self._recipe.name} died. Try it with --threads 1."
                ) from None
        self.kernel_seconds += time.perf_counter() - began
        return results


def _ignore_stop_requests() -> None:
    """The main process finishes its generation first, and needs these for that."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def _play(recipe: _Recipe, act: Actor, seeds: Seeds, *more: Any) -> list[Trajectory]:
    stepper = GymnasiumStepper(recipe.name, _environments(recipe, len(seeds)))
    return play(stepper, act, seeds, *more)


def _play_for_stats(recipe: _Recipe, act: Actor, seeds: Seeds, steps: int) -> NDArray[np.float64]:
    rows = []
    for seed, x in zip(seeds.tolist(), _play(recipe, act, seeds, steps), strict=True):
        counts = [x.rewards.sum(), len(x.rewards), x.ended, x.diverged]
        rows.append(np.hstack([counts, x.observations[seed % len(x.rewards)], x.observations[-1]]))
    return np.array(rows)


@functools.lru_cache(maxsize=1)
def _kept(token: str) -> list[Any]:
    return []


def _environments(recipe: _Recipe, count: int) -> list[Any]:
    made = _kept(recipe.token)
    # A Box2D world remembers earlier episodes through a reset, and a new one costs little.
    if "box2d" in str(recipe.spec.entry_point):
        made.clear()
    with user_code(recipe.name):
        made += [
            gymnasium.make(recipe.spec, disable_env_checker=True) for _ in range(len(made), count)
        ]
    return made[:count]


class GymnasiumStepper:
    def __init__(self, name: str, environments: list[Any]) -> None:
        self.name, self.lanes = name, [_Lane(environment) for environment in environments]
        self.vector = gymnasium.vector.SyncVectorEnv(
            [lambda x=x: x for x in self.lanes], copy=False
        )
        space: Any = self.vector.action_space
        self.low, self.high = space.low, space.high

    def reset(self, seeds: Seeds, steps: int) -> NDArray[np.float32]:
        self.steps_left = steps
        self.over, self.ended, self.diverged = np.zeros((3, len(seeds)), bool)
        with user_code(self.name):
            return self._flat(self.vector.reset(seed=seeds.tolist())[0])

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        actions = np.where(np.isnan(raw_action), 0, raw_action).reshape(self.low.shape)
        actions = actions if self.low.dtype.kind == "f" else np.rint(actions)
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
        return Step(observations, np.where(valid, rewards, 0), self.over, self.ended, self.diverged)

    def _flat(self, observations: Any) -> NDArray[np.float32]:
        return np.array(observations, np.float32).reshape(len(self.lanes), -1)


class _Lane(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Stands still once its episode is over, where a vector environment would begin another.

    It also drops `info`, which costs more to gather than a small task's whole step.
    """

    held = False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.observation, _ = self.env.reset(seed=seed)
        return self.observation, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if self.held:
            return self.observation, 0.0, False, False, {}
        self.observation, reward, terminated, truncated, _ = self.env.step(action)
        return self.observation, reward, terminated, truncated, {}

    def close(self) -> None:
        """The environment serves later episodes too."""
