"""Jobs as tasks on Dask distributed: on a cluster of this machine's own, or on any other."""

import contextlib
import importlib.metadata
import importlib.util
import logging
import os
import signal
import sys
import types
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

from gpcompile.compiler.errors import CheckError, InputError
from gpcompile.runtime.engines.base import usable_cores
from gpcompile.runtime.log import notify
from gpcompile.search.runs.signals import stops_deferred

Work = TypeVar("Work")
Done = TypeVar("Done")

_CONNECT_SECONDS = 10
_LOCAL = {
    "distributed.worker.daemon": False,  # Gymnasium's tasks start processes of their own
    # Each of these would take time from a run with a budget of minutes.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.nanny.pre-spawn-environ": {},
}


def default_workers() -> int:
    """One for each core. With a GPU, one in all, since JAX takes most of its memory."""
    return 1 if importlib.metadata.entry_points(group="jax_plugins") else usable_cores()


def check_installed() -> None:
    if importlib.util.find_spec("distributed") is None:
        raise InputError(
            "a study runs on Dask. Install it with: pip install 'gpcompile[dask]', "
            "or give --workers 0 for one run after another."
        )


def completed(
    perform: Callable[[Work], Done], jobs: Sequence[Work], scheduler: str | None, workers: int
) -> Generator[tuple[Work, Done | Exception], None, None]:
    """Each job with its result, as it ends. Dask gives a dead worker's job to another."""
    import distributed

    with _remote(scheduler) if scheduler else _local(workers) as client:
        # Dask gives up on a job after a few deaths, also if it only waited behind the deadly one.
        suspects = []
        for job, outcome in _outcomes(client, perform, jobs):
            if isinstance(outcome, distributed.KilledWorker):
                suspects.append(job)
            else:
                yield job, outcome
        for job in suspects:
            yield from _outcomes(client, perform, [job])


def _outcomes(
    client: Any, perform: Callable[[Work], Done], jobs: Sequence[Work]
) -> Iterator[tuple[Work, Done | Exception]]:
    import distributed

    pending = {client.submit(perform, x, pure=False, priority=-k): x for k, x in enumerate(jobs)}
    for future in distributed.as_completed(pending, loop=client.loop):
        if future.cancelled():
            raise CheckError("the scheduler is gone. Run the study again for what is missing.")
        try:
            outcome = future.result()
        except Exception as error:
            outcome = error
        future.release()
        yield pending.pop(future), outcome


@contextlib.contextmanager
def _remote(address: str) -> Iterator[Any]:
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL), client:
        if not client.nthreads():
            notify(f"Waiting for workers to join {address}.")
        yield client


@contextlib.contextmanager
def _local(workers: int) -> Iterator[Any]:
    import dask
    import distributed

    class OwnCores(distributed.WorkerPlugin):  # type: ignore[misc]
        def setup(self, worker: Any) -> None:
            _settle_in(int(worker.name), workers)

    with dask.config.set(_LOCAL), _without_main_module(), contextlib.ExitStack() as stack:
        with stops_deferred():  # a cluster that is half made cannot be closed
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
            client = stack.enter_context(distributed.Client(cluster, set_as_default=False))
            client.register_plugin(OwnCores())
        try:
            yield client
        except BaseException:
            # A worker would finish its run before it closes. Its checkpoints are safe.
            for nanny in cluster.workers.values():
                nanny.status = distributed.Status.closing_gracefully
                with contextlib.suppress(OSError, TypeError):
                    os.kill(nanny.pid, signal.SIGKILL)
            raise


def _settle_in(number: int, workers: int) -> None:
    """XLA would use every core, so equal time means equal work only if workers keep to theirs."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the process that owns the study
    if hasattr(os, "sched_setaffinity") and (share := usable_cores() // workers):
        cores = sorted(os.sched_getaffinity(0))[number * share :][:share]
        for thread in os.listdir("/proc/self/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)


@contextlib.contextmanager
def _without_main_module() -> Iterator[None]:
    """A new process would otherwise run the user's script again, and with it the study."""
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
