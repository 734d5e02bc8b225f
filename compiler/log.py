"""Short messages for the user who runs a command, and signs of life during a long wait."""

import contextlib
import dataclasses
import sys
import threading
import time
from collections.abc import Iterator

# Seconds without any message, after which the wait under way says what it is.
PATIENCE = 8.0


@dataclasses.dataclass(eq=False)
class Wait:
    """A step that may be slow. The code that does the step may keep `status` up to date."""

    activity: str
    shown: bool
    status: str = ""
    began: float = dataclasses.field(default_factory=time.monotonic)


_waits: list[Wait] = []  # the outermost first
_last_output = 0.0


def notify(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
    note_output()


def note_output() -> None:
    """Record that the user has just seen something change, such as a progress bar."""
    global _last_output
    _last_output = time.monotonic()


@contextlib.contextmanager
def working(activity: str, shown: bool = True) -> Iterator[Wait]:
    """Print a line such as "Compiling the physics (16 s in all)" whenever stderr is long silent.

    A short step prints nothing. Of nested steps, the innermost is named, and `shown=False` silences
    all that are inside. This is also a decorator.
    """
    wait = Wait(activity, shown)
    ended = threading.Event()
    _waits.append(wait)
    threading.Thread(target=_report, args=(wait, ended), daemon=True).start()
    try:
        yield wait
    finally:
        _waits.remove(wait)
        ended.set()


def _report(wait: Wait, ended: threading.Event) -> None:
    while not ended.wait(min(1.0, PATIENCE / 8)):
        waits = list(_waits)
        if waits[:1] != [wait] or not all(step.shown for step in waits):
            continue  # the outermost step's thread speaks for all, so short steps add up
        now = time.monotonic()
        if now - max(_last_output, wait.began) >= PATIENCE:
            innermost = waits[-1]
            status = f": {innermost.status}" if innermost.status else ""
            with contextlib.suppress(OSError, ValueError):  # stderr may be closed by now
                notify(f"{innermost.activity}{status} ({now - wait.began:.0f} s in all)")
