"""gpcompile evaluate"""

from collections.abc import Callable
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import (
    BACKEND_HELP,
    ENGINE_HELP,
    SEED_HELP,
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
        click.option("--seed", default=0, show_default=True, help=SEED_HELP),
        click.option(
            "--seconds", type=float, help="The length of an episode. Default: the task's."
        ),
        click.option("--engine", default="auto", metavar="NAME", help=ENGINE_HELP),
        click.option("--backend", metavar="NAME", help=BACKEND_HELP),
        click.option("--task", metavar="TASK", help="Use another task that has the same signals."),
        conditions_option,
        network_option,
        trust_option,
    ]
    return with_options(command, options)


@click.command()
@click.argument("policy")
@click.option("--episodes", default=100, show_default=True, help="The number of episodes.")
@click.option(
    "--trajectories", metavar="FILE.csv", help="Write every step of the episodes as a log."
)
@episode_options
@json_option
def evaluate(policy: str, as_json: bool, **options: Any) -> None:
    """Score a policy in simulated episodes of its task.

    POLICY is a policy file or a run folder.
    """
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
