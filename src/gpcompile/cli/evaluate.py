"""gpcompile evaluate"""

from collections.abc import Callable
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import (
    BACKEND_HELP,
    ENGINE_HELP,
    conditions_option,
    json_option,
    print_evidence,
    print_json,
    print_warnings,
    trust_option,
    with_options,
)
from gpcompile.cli.network import network_option


def episode_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--seed", default=0, show_default=True, help="Decides the starts."),
        click.option("--seconds", type=float, help="An episode's length, if not the task's."),
        click.option("--engine", default="auto", metavar="NAME", help=ENGINE_HELP),
        click.option("--backend", metavar="NAME", help=BACKEND_HELP),
        click.option("--task", metavar="TASK", help="Another task with the same signals."),
        conditions_option,
        network_option,
        trust_option,
    ]
    return with_options(command, options)


@click.command()
@click.argument("policy")
@click.option("--episodes", default=100, show_default=True)
@click.option("--trajectories", metavar="FILE.csv", help="Write every step, as a log.")
@episode_options
@json_option
def evaluate(policy: str, as_json: bool, **options: Any) -> None:
    """Score a policy on whole episodes under the task's own reward."""
    result = gpcompile.evaluate(policy, **options)
    if as_json:
        print_json(result)
    else:
        print_warnings(result)
        how = f", {result.backend} physics, {result.engine} engine"
        click.echo(result.task + ("" if result.engine == "gymnasium" else how))
        print_evidence(result)
        if options["trajectories"]:
            click.echo(f"Wrote {options['trajectories']}.")
