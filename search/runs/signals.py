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
    """Yield an event that the first signal sets, so that no work is cut in half.

    A second signal raises KeyboardInterrupt.

    An exception could also be lost, since JAX runs Python code from the garbage collector.
    """
    requested = threading.Event()

    def note(number: int, frame: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    with _handle_signals(note):
        yield requested


@contextlib.contextmanager
def defer_stops() -> Iterator[None]:
    """Raise a signal's KeyboardInterrupt only at the end, in place of any error that it caused."""
    with stop_requests() as requested:
        try:
            yield
        finally:
            if requested.is_set():
                raise KeyboardInterrupt


def interrupt_on_sigterm() -> contextlib.AbstractContextManager[None]:
    """Make SIGTERM raise KeyboardInterrupt, as Ctrl-C does."""
    return _handle_signals(signal.default_int_handler)


@contextlib.contextmanager
def _handle_signals(handler: Callable[[int, Any], object]) -> Iterator[None]:
    """Handle both signals, except where the caller's own program has set a handler."""
    in_main = threading.current_thread() is threading.main_thread()
    current = {number: signal.getsignal(number) for number in _NUMBERS if in_main}
    replaced = {number: old for number, old in current.items() if old in _USUAL}
    for number in replaced:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number, usual in replaced.items():
            signal.signal(number, usual)
