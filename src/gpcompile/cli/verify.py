"""gpcompile verify"""

from pathlib import Path

import click

import gpcompile
from gpcompile.cli.common import PATH, json_option, print_result


@click.command()
@click.argument("policy", type=PATH)
@click.argument("file", type=PATH, required=False)
@click.option("--mapping", type=PATH, help="The file that it was exported with.")
@json_option
def verify(policy: Path, file: Path | None, mapping: Path | None, as_json: bool) -> None:
    """Run a controller FILE and hold it against POLICY. Without FILE, try every target."""
    result = gpcompile.verify(policy, file, mapping=mapping)
    print_result(result, result.summary, as_json, result.passed)
