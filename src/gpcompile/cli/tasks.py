"""gpcompile tasks"""

from typing import TYPE_CHECKING

import click

import gpcompile
from gpcompile.cli.common import json_option, print_json, print_table

if TYPE_CHECKING:
    from gpcompile.api.tasks import TaskInfo


@click.command()
@click.argument("task", required=False)
@json_option
def tasks(task: str | None, as_json: bool) -> None:
    """List the tasks, or one task's observations and actions."""
    found = gpcompile.tasks(task)
    if as_json:
        print_json(found)
    elif task is not None:
        _print_task(found[0])
    else:
        rows = [(x.name, len(x.observations), len(x.actions), x.backend, x.summary) for x in found]
        print_table(("task", "observations", "actions", "backend", "goal"), rows)


def _print_task(task: "TaskInfo") -> None:
    from gpcompile.compiler.text import span

    click.echo(f"{task.name}: {task.summary}.\n")
    marks = {task.backend: " (default)"}
    periods = [
        (name + marks.get(name, ""), f"{x:g} s" if x else "not stated")
        for name, x in task.periods.items()
    ]
    print_table(("backend", "period"), periods)
    for title, signals in (("observation", task.observations), ("action", task.actions)):
        ranges = [span(x.low, x.high).replace("any", "") for x in signals]
        click.echo()
        rows = [(k, x.name, x.unit, ranges[k]) for k, x in enumerate(signals)]
        print_table(("index", title, "unit", "range"), rows)
    for note in task.notes:
        click.echo(f"\n{click.wrap_text(note)}")
