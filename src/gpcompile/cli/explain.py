"""gpcompile explain"""

from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import (
    BACKEND_HELP,
    ENGINE_HELP,
    PATH,
    SEED_HELP,
    conditions_option,
    json_option,
    print_result,
    trust_option,
)


@click.command()
@click.argument("policy", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="PAGE.html", help="Also write an offline page.")
@click.option(
    "--episodes",
    type=int,
    help="The episodes that test each term. Default: 24, or fewer on a slow engine.",
)
@click.option("--seed", default=0, show_default=True, help=SEED_HELP)
@click.option(
    "--save", is_flag=True, help="Store the measurements and the envelope in the policy file."
)
@click.option("--engine", default="auto", metavar="NAME", help=ENGINE_HELP)
@click.option("--backend", metavar="NAME", help=BACKEND_HELP)
@click.option("--task", metavar="TASK", help="Use another task that has the same signals.")
@conditions_option
@trust_option
@json_option
def explain(policy: Path, as_json: bool, **options: Any) -> None:
    """Measure what each term and each sensor of a law is worth.

    POLICY is a policy file or a run folder.
    """
    result = gpcompile.explain(policy, **options)
    print_result(
        result, result.text + (f"\n\nWrote {result.page}." if result.page else ""), as_json
    )
