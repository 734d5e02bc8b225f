"""An engine for simulators that are stepped from Python: a process on each core.

The policies go to the processes with their jobs, so nothing passes between them on a step.
"""

import contextlib
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import loky
import numpy as np

from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.bytecode import ProgramActor, Programs
from gpcompile.runtime.engines.base import Rollouts, allow_worker_restarts, usable_cores
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Actor, Seeds, Stepper, Trajectory, play, waves

_IDLE_SECONDS = 30  # after which a process without work ends
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Result = TypeVar("Result")
# From the number of episodes, and whether they may end early. It can be pickled.
MakeStepper = Callable[[int, bool], Stepper]


class ProcessEngine:
    feet, width = 0, 1

    def __init__(
        self, name: str, task: Task, make: MakeStepper, lanes: int, threads: int | None = None
    ) -> None:
        """A job has at most `lanes` episodes."""
        self.name, self._make, self._lanes = name, make, lanes
        self.interface, self.episode_steps = task.interface, task.episode_steps
        self.threads, self.kernel_seconds = threads or usable_cores(), 0.0
        # Processes serve later commands too, unless this differs: they would keep old modules.
        self._variables = _ONE_THREAD | {"GPCOMPILE_TASK_FILES": repr(task.version.files)}

    def run(self, programs: Programs, seeds: Seeds, steps: int, may_end: bool = True) -> Rollouts:
        policies, seeds = np.broadcast_arrays(np.arange(len(programs.entries))[:, None], seeds)
        shape, policies, seeds = seeds.shape, policies.ravel(), seeds.ravel()
        parts, actions = self._shares(len(seeds)), self.interface.actions
        jobs = [
            (
                may_end,
                ProgramActor(programs, policies[part], len(actions)),
                seeds[part],
                steps,
                actions,
            )
            for part in parts
        ]
        played = Rollouts.joined(self._spread(_play_for_stats, jobs), axis=1)
        return Rollouts._make(x.reshape(*shape, *x.shape[2:]) for x in played)

    def record(self, act: Actor, seeds: Seeds, noise: Any = None) -> list[Trajectory]:
        parts = self._shares(len(seeds))
        jobs = [(True, act, seeds[part], self.episode_steps, noise) for part in parts]
        return [trajectory for part in self._spread(_play, jobs) for trajectory in part]

    def stepper(self, count: int) -> Stepper:
        return self._make(count, True)

    def _shares(self, episodes: int) -> list[slice]:
        return waves(episodes, min(self._lanes, -(-episodes // self.threads)))

    def _spread(self, work: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> list[Result]:
        began = time.perf_counter()
        if self.threads == 1:
            results = [work(self._make, *job) for job in jobs]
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
                    futures = [pool.submit(work, self._make, *job) for job in jobs]
                results = [future.result() for future in futures]
            except loky.BrokenProcessPool:
                raise CheckError(
                    f"a process that ran {self.interface.task} died. Try it with --threads 1."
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


def _play(
    make: MakeStepper, may_end: bool, act: Actor, seeds: Seeds, *more: Any
) -> list[Trajectory]:
    with mujoco_warnings():
        return play(make(len(seeds), may_end), act, seeds, *more)


def _play_for_stats(
    make: MakeStepper,
    may_end: bool,
    act: ProgramActor,
    seeds: Seeds,
    steps: int,
    actions: Sequence[Signal],
) -> Rollouts:
    played = _play(make, may_end, act, seeds, steps)
    return Rollouts.from_trajectories(played, seeds, actions, act.memories)
