"""gpcompile stress"""

from typing import Any

import click

import gpcompile
from gpcompile.cli.common import (
    BACKEND_HELP,
    ENGINE_HELP,
    PATH,
    conditions_option,
    json_option,
    print_json,
    print_table,
    trust_option,
)
from gpcompile.cli.network import network_option


@click.command()
@click.argument("policy")
@click.option("-o", "--output", type=PATH, help="An SVG file for a picture of the margins.")
@click.option("--episodes", default=32, show_default=True, help="For each value that is tried.")
@click.option("--seed", default=0, show_default=True, help="Decides the starts.")
@click.option("--engine", default="auto", metavar="NAME", help=ENGINE_HELP)
@click.option("--backend", metavar="NAME", help=BACKEND_HELP)
@click.option("--task", metavar="TASK", help="Another task with the same signals.")
@conditions_option
@network_option
@trust_option
@json_option
def stress(policy: str, as_json: bool, **options: Any) -> None:
    """Find how far each condition can go before a policy fails."""
    from gpcompile.compiler.codegen import evidence_text as text

    result = gpcompile.stress(policy, **options)
    if as_json:
        print_json(result)
        return
    if 2 * result.failed > result.episodes:
        click.echo(text.failure_warning(result.failed, result.episodes))
    mean, idle, least = (
        text.return_text(result.objective, x)
        for x in (result.mean, result.idle_mean, result.threshold)
    )
    click.echo(
        f"The mean {text.RETURNS[result.objective]} is {mean}, and doing nothing scores {idle}. "
        f"Under {least} it fails.\n{text.MARGINS}\n"
    )
    print_table(
        ("condition", "trained on", "holds from", "to", ""), map(text.margin_cells, result.margins)
    )
