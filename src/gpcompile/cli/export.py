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
    help="The language. NAME.c is C. NAME.py keeps the target of an existing file, or is jax.",
)
@click.option(
    "--package", metavar="cmake|arduino", help="Write a C library that is ready to build."
)
@click.option(
    "--mapping", type=PATH, help="A TOML file of the robot's names, units, signs and zeros."
)
@click.option(
    "--check",
    is_flag=True,
    help="Write nothing. Exit with 1 and a diff if the files are out of date.",
)
@json_option
def export(policy: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Write a policy as a standalone controller in C or Python.

    POLICY is a policy file or a run folder. A C controller comes with its header.
    """
    result = gpcompile.export(policy, output, **options)
    print_result(result, result.diff + result.summary, as_json, result.passed)
