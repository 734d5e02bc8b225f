"""What the commands share."""

from collections.abc import Iterable, Sequence

import click
import msgspec

INTERRUPTED = 130  # the exit status that shells give for Ctrl-C

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def print_json(result: object) -> None:
    """Print structs, dataclasses and plain data. Paths become text, and NaN becomes null."""
    click.echo(msgspec.json.format(msgspec.json.encode(result, enc_hook=str)))


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*titles, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    # Wide enough never to cut a path short; rich takes only the width that it needs.
    console = Console(markup=False, highlight=False, emoji=False, width=1000)
    with console.capture() as captured:
        console.print(table)
    click.echo(captured.get(), nl=False)  # which copes with a terminal that is set to ASCII


def exit_unless_finished(finished: bool, advice: str) -> None:
    if not finished:
        click.echo(advice, err=True)
        raise SystemExit(INTERRUPTED)
