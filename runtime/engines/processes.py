"""An engine for simulators that are stepped from Python: a process on each core.

The policies go to the processes with their jobs, so nothing passes between them on a step.
"""

import contextlib
import multiprocessing
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import loky
import numpy as np

from gpcompile.compiler.errors import CheckError
from gpcompile.runtime.bytecode import ProgramActor, Programs
from gpcompile.runtime.engines.base import Engine, Rollouts, allow_worker_restarts, usable_cores
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Actor, Cases, Stepper, Trajectory, play, waves

_IDLE_SECONDS = 30  # after which a process without work ends
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Result = TypeVar("Result")
# From the number of episodes, and whether they may end early. It can be pickled.
MakeStepper = Callable[[int, bool], Stepper]


class ProcessEngine(Engine):
    def __init__(
        self, name: str, task: Task, make: MakeStepper, lanes: int, threads: int | None = None
    ) -> None:
        """Set up an engine whose jobs have at most `lanes` episodes."""
        self.name, self._make, self._lanes = name, make, lanes
        self.interface, self.episode_steps = task.interface, task.episode_steps
        self.inputs = task.setup.inputs
        self.threads = threads or usable_cores()
        # Processes serve later commands too, unless this differs: they would keep old modules.
        # A task file has no code, so any process will do for it.
        modules = task.version.files if task.environment else {}
        self._variables = _ONE_THREAD | {"GPCOMPILE_TASK_FILES": repr(modules)}

    def run(self, programs: Programs, cases: Cases, steps: int, may_end: bool = True) -> Rollouts:
        policies, cases = np.broadcast_arrays(np.arange(len(programs.entries))[:, None], cases)
        actions = len(self.interface.actions)
        jobs = [
            (may_end, ProgramActor(programs, policies.flat[part], actions), cases.flat[part], steps)
            for part in self._shares(cases.size)
        ]
        played = Rollouts.joined(self._spread(_play_for_rollouts, jobs), axis=1)
        return Rollouts._make(x.reshape(*cases.shape, *x.shape[2:]) for x in played)

    def play(
        self, act: Actor | None, cases: Cases, steps: int, added: Any, may_end: bool
    ) -> list[Trajectory]:
        jobs = [
            (may_end, act, cases[part], steps, added if added is None else added[part])
            for part in self._shares(len(cases))
        ]
        return [trajectory for part in self._spread(_play, jobs) for trajectory in part]

    def stepper(self, count: int, may_end: bool = True) -> Stepper:
        return self._make(count, may_end)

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
    """Let a daemon, such as a worker of Dask, start our processes, which end when idle."""
    process = multiprocessing.current_process()
    daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = daemon


def _ignore_stop_requests() -> None:
    """Ignore Ctrl-C and SIGTERM, since the main process needs its workers to end a generation."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def _play(
    make: MakeStepper, may_end: bool, act: Actor | None, cases: Cases, *more: Any
) -> list[Trajectory]:
    with mujoco_warnings():
        return play(make(len(cases), may_end), act, cases, *more)


def _play_for_rollouts(
    make: MakeStepper, may_end: bool, act: ProgramActor, cases: Cases, steps: int
) -> Rollouts:
    return Rollouts.from_trajectories(_play(make, may_end, act, cases, steps), cases, act.memories)
