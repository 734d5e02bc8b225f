"""Jobs as tasks on Dask distributed: on a cluster that the user runs."""

import contextlib
import importlib.metadata
import importlib.util
import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

from gpcompile.compiler.errors import CheckError, InputError
from gpcompile.compiler.log import notify

Work = TypeVar("Work")
Done = TypeVar("Done")

_CONNECT_SECONDS = 10


def check_installed() -> None:
    if importlib.util.find_spec("distributed") is None:
        raise InputError(
            "a scheduler is one of Dask's. Install it with: pip install 'gpcompile[dask]'"
        )


def run_on_scheduler(
    perform: Callable[[Work], Done], jobs: Sequence[Work], scheduler: str
) -> Generator[tuple[Work, Done | Exception], None, None]:
    """Yield each job with its result, as it ends. Dask gives a dead worker's job to another."""
    import distributed

    with _connect(scheduler) as client:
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

    pending = {
        client.submit(perform, job, pure=False, priority=-k): job for k, job in enumerate(jobs)
    }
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
def _connect(address: str) -> Iterator[Any]:
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL), client:
        if not client.nthreads():
            notify(f"Waiting for workers to join {address}.")
        yield client
