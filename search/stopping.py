"""Ctrl-C and SIGTERM, as requests to stop."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_USUAL: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """The first signal only sets the event, so that no work is cut in half. A second ends it."""
    requested = threading.Event()

    def note() -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    with _handled(note):
        yield requested


def terminated_as_interrupted() -> contextlib.AbstractContextManager[None]:
    """SIGTERM raises KeyboardInterrupt, as Ctrl-C does."""
    return _handled(lambda: signal.default_int_handler(signal.SIGINT, None))


@contextlib.contextmanager
def _handled(react: Callable[[], object]) -> Iterator[None]:
    """A handler that the caller's own program has set stays as it is."""
    in_main = threading.current_thread() is threading.main_thread()
    ours = [x for x, usual in _USUAL.items() if in_main and signal.getsignal(x) == usual]
    for number in ours:
        signal.signal(number, lambda number, frame: react())
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, _USUAL[number])
