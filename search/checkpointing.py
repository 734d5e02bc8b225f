"""Running a loop so that its work survives: saved every few seconds, and stopped by Ctrl-C."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from gpcompile.search import run_folder
from gpcompile.search.run_folder import Line

_SAVE_EVERY = 5.0  # seconds


class Stateful(Protocol):
    state: Any


def run_saving(
    folder: Path,
    worker: Stateful,
    first: Line,
    loop: Callable[[Line], Iterator[Line]],
    watch: Callable[[Line], None],
) -> Line:
    """Restore `worker`, and let `loop` go on from the last record that was saved."""
    # BLAS threads would spin on the engine's cores, and make rounding depend on their number.
    with threadpool_limits(1), _interruption() as interrupted:
        saved, worker.state = run_folder.restore(folder, first, worker.state)
        unsaved: list[Line] = []
        for record in loop(saved):
            unsaved.append(record)
            if record.seconds - saved.seconds > _SAVE_EVERY:
                run_folder.save(folder, unsaved, worker.state)
                saved, unsaved = record, []
            watch(record)
            if interrupted.is_set():
                break
        if unsaved:
            run_folder.save(folder, unsaved, worker.state)
    return unsaved[-1] if unsaved else saved


@contextlib.contextmanager
def _interruption() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that a generation is never cut in half."""
    interrupted = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return

    def note(number: int, frame: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
