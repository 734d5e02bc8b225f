"""Jobs in worker processes on this machine.

They talk through pipes and open no port, so no other user of the machine can send them code.
"""

import collections
import contextlib
import importlib.metadata
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent import futures
from typing import Any, TypeVar

import loky
import psutil

from gpcompile.compiler.errors import CheckError
from gpcompile.runtime.engines.accelerated import has_gpu
from gpcompile.runtime.engines.base import allow_worker_restarts, usable_cores
from gpcompile.search.runs.signals import defer_stops

Work = TypeVar("Work")
Done = TypeVar("Done")

_TRIES = 3  # of a job whose worker dies
_WHICH_BACKEND = "import jax; print(jax.default_backend())"


def default_workers() -> int:
    """Return one for each core, or one in all on a TPU, which only one process can hold."""
    if has_gpu() or not importlib.metadata.entry_points(group="jax_plugins"):
        return usable_cores()
    # A plugin may have no device. Asking here would leave this process holding one that it has.
    asked = subprocess.run(
        [sys.executable, "-P", "-c", _WHICH_BACKEND], capture_output=True, text=True
    )
    return usable_cores() if asked.stdout.split()[-1:] == ["cpu"] else 1


def run_on_workers(
    perform: Callable[[Work], Done], jobs: Sequence[Work], count: int
) -> Generator[tuple[Work, Done | Exception], None, None]:
    """Yield each job with its result, as it ends.

    A worker that dies is replaced, and its job is retried.
    """
    allow_worker_restarts()
    waiting = collections.deque((job, 1) for job in jobs)
    # A pool for each worker, so that a death is blamed on that one's job alone.
    pools: dict[int, Any] = {}
    running: dict[futures.Future[Done], tuple[int, Work, int]] = {}
    try:
        while waiting or running:
            idle = set(range(count)) - {number for number, *_ in running.values()}
            for number in sorted(idle)[: len(waiting)]:
                with defer_stops():  # a pool that is half made cannot be closed
                    if number not in pools:
                        pools[number] = loky.ProcessPoolExecutor(
                            1, initializer=_settle_in, initargs=(number, count, os.getpid())
                        )
                    job, tries = waiting.popleft()
                    running[pools[number].submit(perform, job)] = number, job, tries
            for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                number, job, tries = running.pop(future)
                error = future.exception()
                if isinstance(error, loky.BrokenProcessPool):
                    pools.pop(number).shutdown()
                    if tries < _TRIES:
                        waiting.appendleft((job, tries + 1))
                        continue
                    error = CheckError(f"its worker died {_TRIES} times, as when memory runs out.")
                yield job, error if isinstance(error, Exception) else future.result()
    finally:
        for pool in pools.values():  # a run's checkpoints are safe
            pool.shutdown(kill_workers=True)


def _settle_in(number: int, workers: int, owner: int) -> None:
    """Pin a worker to its share of the cores, and tie its life to the study's.

    XLA would use every core, so equal time means equal work only if workers keep to theirs.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the process that owns the study
    threading.Thread(target=_end_with, args=[owner], daemon=True).start()
    if hasattr(os, "sched_setaffinity") and (share := usable_cores() // workers):
        cores = sorted(os.sched_getaffinity(0))[number * share :][:share]
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)


def _end_with(owner: int) -> None:
    """End this worker once the study's process has ended.

    A worker that outlived a killed study would hold its run's folder.
    """
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(owner)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    os._exit(1)
