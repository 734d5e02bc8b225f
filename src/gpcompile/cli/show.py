"""gpcompile show"""

from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import PATH, json_option, print_result, range_option, trust_option


@click.command()
@click.argument("policy", type=PATH)
@click.option(
    "--format", metavar="text|simplified|latex|svg", default="text", help="Default: text."
)
@range_option
@trust_option
@json_option
def show(policy: Path, as_json: bool, **options: Any) -> None:
    """Print POLICY's equations and what can be proved about it, or draw it."""
    result = gpcompile.show(policy, **options)
    print_result(result, result.text, as_json)
