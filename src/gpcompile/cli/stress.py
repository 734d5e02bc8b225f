"""gpcompile stress"""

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
    print_json,
    print_table,
    trust_option,
)
from gpcompile.cli.network import network_option


@click.command()
@click.argument("policy")
@click.option("-o", "--output", type=PATH, help="Also draw the margins into this SVG file.")
@click.option(
    "--episodes", default=32, show_default=True, help="The episodes for each value that is tried."
)
@click.option("--seed", default=0, show_default=True, help=SEED_HELP)
@click.option("--engine", default="auto", metavar="NAME", help=ENGINE_HELP)
@click.option("--backend", metavar="NAME", help=BACKEND_HELP)
@click.option("--task", metavar="TASK", help="Use another task that has the same signals.")
@conditions_option
@network_option
@trust_option
@json_option
def stress(policy: str, as_json: bool, **options: Any) -> None:
    """Find how much delay, noise and model error a policy takes.

    POLICY is a policy file or a run folder.
    """
    from gpcompile.compiler.codegen import evidence_text as text

    result = gpcompile.stress(policy, **options)
    if as_json:
        print_json(result)
        return
    if 2 * result.failed > result.episodes:
        click.echo(text.failure_warning(result.failed, result.episodes))
    mean, idle, least = (
        text.return_text(result.objective, value)
        for value in (result.mean, result.idle_mean, result.threshold)
    )
    if result.objective == "margin":
        click.echo("The task has no reward, so the policy holds as long as its requirements do.")
    else:
        click.echo(
            f"The mean {text.RETURNS[result.objective]} is {mean}, and the zero-action baseline "
            f"scores {idle}. Under {least} it fails."
        )
    click.echo(f"{text.MARGINS}\n")
    print_table(
        ("condition", "trained on", "holds from", "to", ""), map(text.margin_cells, result.margins)
    )
