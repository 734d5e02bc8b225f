"""gpcompile verify"""

from pathlib import Path

import click

import gpcompile
from gpcompile.cli.common import PATH, json_option, print_result


@click.command()
@click.argument("policy", type=PATH)
@click.argument("file", type=PATH, required=False)
@click.option(
    "--mapping", type=PATH, help="The mapping file that the controller was exported with."
)
@json_option
def verify(policy: Path, file: Path | None, mapping: Path | None, as_json: bool) -> None:
    """Test that a controller computes what its policy defines.

    POLICY is a policy file or a run folder. FILE is the exported controller, which is executed.
    Without FILE, a new controller is tested for each target.
    """
    result = gpcompile.verify(policy, file, mapping=mapping)
    print_result(result, result.summary, as_json, result.passed)
