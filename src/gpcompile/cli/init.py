"""gpcompile init"""

from pathlib import Path

import click

import gpcompile
from gpcompile.cli.common import PATH, json_option, print_json
from gpcompile.cli.tasks import print_task


@click.command()
@click.argument("model", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, help="The task file to write.")
@click.option("--free", is_flag=True, help="Give the base a free joint, and add a floor.")
@json_option
def init(model: Path, output: Path, free: bool, as_json: bool) -> None:
    """Write a first task file for an MJCF or URDF model."""
    task = gpcompile.init(model, output, free=free)
    if as_json:
        print_json(task)
    else:
        print_task(task)
        click.echo(f"\nWrote {output}. Edit it, and give it to gpcompile evolve.")
