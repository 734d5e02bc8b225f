"""gpcompile export"""

from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import PATH, json_option, print_result


@click.command()
@click.argument("policy", type=PATH)
@click.option(
    "-o", "--output", type=PATH, required=True, help="NAME.py, NAME.c, or a package's folder."
)
@click.option(
    "--target",
    metavar="jax|numpy|c",
    help="Default: c for NAME.c; for NAME.py, that of the existing file, or else jax.",
)
@click.option("--package", metavar="cmake|arduino", help="Write a C library, ready to build.")
@click.option("--mapping", type=PATH, help="The robot's own names, units and signs, as TOML.")
@click.option("--check", is_flag=True, help="Write nothing; exit 1 with a diff if out of date.")
@json_option
def export(policy: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write a standalone controller for POLICY. For C, also its header."""
    result = gpcompile.export(policy, output, **options)
    print_result(result, result.diff + result.summary, as_json, result.passed)
