"""Ctrl-C and SIGTERM, as requests to stop."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_NUMBERS = (signal.SIGINT, signal.SIGTERM)
_USUAL = (signal.default_int_handler, signal.SIG_DFL)


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """The first signal only sets the event, so that no work is cut in half. A second ends it.

    An exception could also be lost, since JAX runs Python code from the garbage collector.
    """
    requested = threading.Event()

    def note(number: int, frame: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    with _handled(note):
        yield requested


@contextlib.contextmanager
def stops_deferred() -> Iterator[None]:
    """A signal raises KeyboardInterrupt only at the end, in place of any error that it caused."""
    with stop_requests() as requested:
        try:
            yield
        finally:
            if requested.is_set():
                raise KeyboardInterrupt


def terminated_as_interrupted() -> contextlib.AbstractContextManager[None]:
    """SIGTERM raises KeyboardInterrupt, as Ctrl-C does."""
    return _handled(signal.default_int_handler)


@contextlib.contextmanager
def _handled(handler: Callable[[int, Any], object]) -> Iterator[None]:
    """A handler that the caller's own program has set stays as it is."""
    in_main = threading.current_thread() is threading.main_thread()
    found = {number: signal.getsignal(number) for number in _NUMBERS if in_main}
    replaced = {number: x for number, x in found.items() if x in _USUAL}
    for number in replaced:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number, usual in replaced.items():
            signal.signal(number, usual)
