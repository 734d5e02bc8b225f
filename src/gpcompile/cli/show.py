"""gpcompile show"""

from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import PATH, json_option, print_result, range_option, trust_option


@click.command()
@click.argument("policy", type=PATH)
@click.option(
    "--format",
    metavar="text|simplified|latex|svg",
    default="text",
    help="The form of the output. Default: text.",
)
@range_option
@trust_option
@json_option
def show(policy: Path, as_json: bool, **options: Any) -> None:
    """Print a policy's equations, or draw them.

    The text ends with what can be proved about the actions.
    POLICY is a policy file or a run folder.
    """
    result = gpcompile.show(policy, **options)
    print_result(result, result.text, as_json)
