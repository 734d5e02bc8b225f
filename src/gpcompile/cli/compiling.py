"""The commands that read, write and check policies without simulating."""

from pathlib import Path

import click

import gpcompile
from gpcompile.cli.common import json_option, print_json

_PATH = click.Path(path_type=Path, readable=False)  # the API reports what it cannot read


@click.command()
@click.argument("policy", type=_PATH)
@click.option("-o", "--output", type=_PATH, required=True, help="NAME.py, or NAME.c for C.")
@click.option(
    "--target",
    metavar="jax|numpy|c",
    help="Default: c for NAME.c; for NAME.py, that of the existing file, or else jax.",
)
@click.option("--check", is_flag=True, help="Write nothing; exit 1 with a diff if out of date.")
@json_option
def export(policy: Path, output: Path, target: str | None, check: bool, as_json: bool) -> None:
    """Write a standalone controller for POLICY. For C, also its header."""
    result = gpcompile.export(policy, output, target=target, check=check)
    if as_json:
        print_json(result)
    else:
        click.echo(result.diff + result.summary)
    if not result.passed:
        raise SystemExit(1)


@click.command()
@click.argument("policy", type=_PATH)
@click.argument("file", type=_PATH, required=False)
@json_option
def verify(policy: Path, file: Path | None, as_json: bool) -> None:
    """Run a controller FILE and hold it against POLICY. Without FILE, try every target."""
    result = gpcompile.verify(policy, file)
    if as_json:
        print_json(result)
    else:
        click.echo(result.summary)
    if not result.passed:
        raise SystemExit(1)


@click.command()
@click.argument("policy", type=_PATH)
@json_option
def show(policy: Path, as_json: bool) -> None:
    """Print POLICY's equations."""
    result = gpcompile.show(policy)
    if as_json:
        print_json(result)
    else:
        click.echo(result.text)


COMMANDS: list[click.Command] = [export, verify, show]
