"""What a person sees on stderr while a search runs."""

import contextlib
import datetime
from collections.abc import Callable, Iterator

from msgspec import Struct
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from gpcompile.compiler.log import note_output, notify, working
from gpcompile.search.history import Record, progress_of


@contextlib.contextmanager
def progress_bar(
    settings: Struct, status_of: Callable[[Record], str], shown: bool
) -> Iterator[Callable[[Record], None]]:
    """Show a live bar in a terminal, and in a log one line for each tenth of the run."""
    console = Console(stderr=True)
    live = shown and (console.is_terminal or console.is_jupyter)
    columns = (BarColumn(bar_width=None), TextColumn("{task.description}"))
    tenths_logged = 0
    bar = Progress(*columns, console=console, disable=not live, refresh_per_second=4)
    with bar, working("Searching") as wait:
        task = bar.add_task("starting", total=1)

        def watch(record: Record) -> None:
            nonlocal tenths_logged
            share = progress_of(record, settings)
            status = f"{status_of(record)}  {_pace(record, share)}"
            wait.status = f"{share:.0%}  {status}"
            if live:
                note_output()
                bar.update(task, completed=share, description=status)
            elif shown and int(10 * share) > tenths_logged:
                tenths_logged = int(10 * share)
                notify(f"{share:4.0%}  {status}")

        yield watch


def _pace(record: Record, share: float) -> str:
    speed = record.steps / max(record.seconds, 1e-9)
    left = datetime.timedelta(seconds=round(record.seconds * (1 - share) / max(share, 1e-6)))
    return f"{speed:,.0f} steps/s  {left} left"
