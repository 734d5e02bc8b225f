"""gpcompile export"""

from pathlib import Path

import click

import gpcompile
from gpcompile.cli.common import PATH, json_option, print_result


@click.command()
@click.argument("policy", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="NAME.py, or NAME.c for C.")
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
    print_result(result, result.diff + result.summary, as_json, result.passed)
