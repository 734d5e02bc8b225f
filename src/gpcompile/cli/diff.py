"""gpcompile diff"""

from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import (
    ENGINE_HELP,
    PATH,
    SEED_HELP,
    json_option,
    print_result,
    range_option,
    trust_option,
)
from gpcompile.cli.network import network_option


@click.command()
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@range_option
@click.option(
    "--episodes",
    default=100,
    show_default=True,
    help="The episodes that each policy plays. With 0, nothing is simulated.",
)
@click.option("--seed", default=0, show_default=True, help=SEED_HELP)
@click.option("--engine", default="auto", metavar="NAME", help=ENGINE_HELP)
@click.option("--task", metavar="TASK", help="The task for both policies. Default: their own.")
@click.option(
    "--no-margins",
    "margins",
    flag_value=False,
    default=True,
    help="Skip the stress test, which saves time.",
)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option("--fail-if-worse", is_flag=True, help="Exit with 1 if NEW is measurably worse.")
@network_option
@trust_option
@json_option
def diff(old: Path, new: Path, markdown: bool, as_json: bool, **options: Any) -> None:
    """Compare two policies or networks.

    The comparison covers the equations, the actions, the returns, the requirements and the margins.
    """
    result = gpcompile.diff(old, new, **options)
    passed = not (options["fail_if_worse"] and result.regressions)
    print_result(result, result.markdown if markdown else result.text, as_json, passed)
