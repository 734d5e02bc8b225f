"""gpcompile diff"""

from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import (
    ENGINE_HELP,
    PATH,
    json_option,
    print_result,
    range_option,
    trust_option,
)


@click.command()
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@range_option
@click.option("--episodes", default=100, show_default=True, help="Paired episodes; 0 for none.")
@click.option("--seed", default=0, show_default=True, help="Picks the episodes' starts.")
@click.option("--engine", default="auto", metavar="NAME", help=ENGINE_HELP)
@trust_option
@json_option
def diff(old: Path, new: Path, as_json: bool, **options: Any) -> None:
    """Compare two policies: equations, size, actions and returns."""
    result = gpcompile.diff(old, new, **options)
    print_result(result, result.text, as_json)
