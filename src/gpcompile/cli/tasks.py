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
    infos = gpcompile.tasks(task)
    if as_json:
        print_json(infos)
    elif task is not None:
        print_task(infos[0])
    else:
        rows = [
            (info.name, len(info.observations), len(info.actions), info.backend, info.summary)
            for info in infos
        ]
        print_table(("task", "observations", "actions", "backend", "goal"), rows)


def print_task(task: "TaskInfo") -> None:
    from gpcompile.compiler.text import printable, span

    click.echo(f"{task.name}: {task.summary}.\n")
    marks = {task.backend: " (default)"}
    periods = [
        (name + marks.get(name, ""), f"{period:g} s" if period else "not stated")
        for name, period in task.periods.items()
    ]
    if len(periods) > 1:
        print_table(("backend", "period"), periods)
    else:  # there is no backend to choose
        click.echo(f"The control period is {periods[0][1]}.")
    for title, signals in (("observation", task.observations), ("action", task.actions)):
        ranges = [span(signal.low, signal.high).replace("any", "") for signal in signals]
        click.echo()
        rows = [(k, signal.name, signal.unit, ranges[k]) for k, signal in enumerate(signals)]
        if any(signal.rest is not None for signal in signals):
            rests = [(*row, f"{signal.rest:g}") for row, signal in zip(rows, signals, strict=True)]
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
