"""gpcompile replay"""

from typing import Any

import click

import gpcompile
from gpcompile.cli.common import (
    BACKEND_HELP,
    conditions_option,
    json_option,
    print_json,
    trust_option,
)
from gpcompile.cli.network import network_option


@click.command()
@click.argument("policy")
@click.option("-o", "--output", required=True, metavar="PAGE.html", help="The page to write.")
@click.option(
    "--seed",
    default=0,
    show_default=True,
    help="Play the first episode that evaluate plays with this seed.",
)
@click.option("--worst", is_flag=True, help="Play the worst case that check finds with that seed.")
@click.option("--backend", metavar="NAME", help=BACKEND_HELP)
@click.option("--task", metavar="TASK", help="Use another task that has the same signals.")
@conditions_option
@network_option
@trust_option
@json_option
def replay(policy: str, output: str, as_json: bool, **options: Any) -> None:
    """Write an offline page that plays one episode.

    The page shows the robot beside the equations and the actions.
    POLICY is a policy file or a run folder.
    """
    result = gpcompile.replay(policy, output, **options)
    if as_json:
        print_json(result)
    else:
        ending = " The simulation diverged there." if result.diverged else ""
        played = f"{result.steps:,} steps, return {result.episode_return:,.1f}"
        ending += f" {result.worst_case}" if result.worst_case else ""
        click.echo(f"Wrote {result.page}: {played}.{ending}")
