"""gpcompile replay"""

from typing import Any

import click

import gpcompile
from gpcompile.cli.common import conditions_option, json_option, print_json, trust_option
from gpcompile.cli.network import network_option


@click.command()
@click.argument("policy")
@click.option("-o", "--output", required=True, metavar="PAGE.html")
@click.option("--seed", default=0, show_default=True, help="The first start that evaluate takes.")
@click.option("--worst", is_flag=True, help="Play the worst case that check finds with that seed.")
@click.option("--backend", metavar="NAME", help="Other physics than the policy's own.")
@click.option("--task", metavar="TASK", help="Another task with the same signals.")
@conditions_option
@network_option
@trust_option
@json_option
def replay(policy: str, output: str, as_json: bool, **options: Any) -> None:
    """Play one episode of POLICY on an offline page, beside its equations and actions."""
    result = gpcompile.replay(policy, output, **options)
    if as_json:
        print_json(result)
    else:
        ending = " The simulation diverged there." if result.diverged else ""
        played = f"{result.steps:,} steps, return {result.episode_return:,.1f}"
        ending += f" {result.worst_case}" * bool(result.worst_case)
        click.echo(f"Wrote {result.page}: {played}.{ending}")
