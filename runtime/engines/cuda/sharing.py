"""Several runs on one GPU at once. Processes would take turns on it, so these are threads.

Only one of them runs at a time, and it gives way only while it waits for the GPU. So nothing else
needs to be safe for threads, such as the patches under which a task is traced.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Work = TypeVar("Work")
Done = TypeVar("Done")

_TURN = threading.Lock()


class _Company(threading.local):
    size = 0  # runs that share the GPU with this thread's, that one included
    decided: list[str] | None = None


_company = _Company()


def side_by_side(perform: Callable[[Work], Done], jobs: Sequence[Work]) -> list[Done]:
    decided: list[str] = []

    def in_turn(job: Work) -> Done:
        _company.size, _company.decided = len(jobs), decided
        with _TURN:
            return perform(job)

    # Each run limits BLAS's threads too, but the first to end would lift that for all.
    with threadpool_limits(1), ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(in_turn, jobs))


def runs_sharing() -> int:
    return max(1, _company.size)


def decided_once(decide: Callable[[], str]) -> str:
    """Let the first run decide for all. It keeps its turn meanwhile, to time the engines."""
    size, decided = _company.size, _company.decided
    if decided is None:
        return decide()
    if not decided:
        _company.size = 0
        try:
            decided.append(decide())
        finally:
            _company.size = size
    return decided[0]


@contextlib.contextmanager
def giving_way() -> Iterator[None]:
    if not _company.size:
        yield
        return
    _TURN.release()
    try:
        yield
    finally:
        _TURN.acquire()
