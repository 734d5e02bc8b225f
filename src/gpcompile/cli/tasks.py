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
    """List the built-in tasks, or check one task.

    For a TASK, the command prints the observations, the actions and the requirements.
    """
    found = gpcompile.tasks(task)
    if as_json:
        print_json(found)
    elif task is not None:
        print_task(found[0])
    else:
        rows = [(x.name, len(x.observations), len(x.actions), x.backend, x.summary) for x in found]
        print_table(("task", "observations", "actions", "backend", "goal"), rows)


def print_task(task: "TaskInfo") -> None:
    from gpcompile.compiler.text import printable, span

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
        if any(x.rest is not None for x in signals):
            rests = [(*row, f"{x.rest:g}") for row, x in zip(rows, signals, strict=True)]
            print_table(("index", title, "unit", "range", "rest"), rests)
        else:
            print_table(("index", title, "unit", "range"), rows)
    if task.requirements:
        click.echo()
        rules = [tuple(map(printable, row)) for row in task.requirements.items()]
        print_table(("requirement", "rule"), rules)
    if task.engine:
        cause = f", since it has {task.obstacle}" if task.obstacle else ""
        click.echo(f"\nIt runs on the {task.engine} engine{cause}.")
    if task.rest_return is not None:
        click.echo(f"With every action at rest, the mean return is {task.rest_return:,.1f}.")
    for note in task.notes:
        click.echo(f"\n{click.wrap_text(note)}")
