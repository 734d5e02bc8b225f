"""gpcompile explain"""

from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import (
    BACKEND_HELP,
    ENGINE_HELP,
    PATH,
    conditions_option,
    json_option,
    print_result,
    trust_option,
)


@click.command()
@click.argument("policy", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="PAGE.html", help="Also write an offline page.")
@click.option("--episodes", type=int, help="Without each term; 24, or fewer on a slow engine.")
@click.option("--seed", default=0, show_default=True, help="Decides the starts.")
@click.option("--save", is_flag=True, help="Make this the evidence in the policy's file.")
@click.option("--engine", default="auto", metavar="NAME", help=ENGINE_HELP)
@click.option("--backend", metavar="NAME", help=BACKEND_HELP)
@click.option("--task", metavar="TASK", help="Another task with the same signals.")
@conditions_option
@trust_option
@json_option
def explain(policy: Path, as_json: bool, **options: Any) -> None:
    """Say what POLICY reads and does on its task, and what each term is worth."""
    result = gpcompile.explain(policy, **options)
    print_result(result, result.text + f"\n\nWrote {result.page}." * bool(result.page), as_json)
