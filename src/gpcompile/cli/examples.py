"""gpcompile examples"""

from pathlib import Path

import click

import gpcompile
from gpcompile.cli.common import PATH, json_option, print_result


@click.command()
@click.option(
    "-o", "--output", type=PATH, default="examples", show_default=True, help="The folder to write."
)
@json_option
def examples(output: Path, as_json: bool) -> None:
    """Write the example robots' models and task files."""
    result = gpcompile.examples(output)
    print_result(result, f"{result.folder} has the {len(result.files)} files.", as_json)
