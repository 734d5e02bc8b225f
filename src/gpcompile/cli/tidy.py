"""gpcompile tidy"""

from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import (
    PATH,
    SEED_HELP,
    json_option,
    print_evidence,
    print_json,
    print_warnings,
    trust_option,
)


@click.command()
@click.argument("policy", type=PATH)
@click.option(
    "-o",
    "--output",
    type=PATH,
    required=True,
    metavar="POLICY.json",
    help="The policy file to write.",
)
@click.option(
    "--steps",
    type=int,
    help="The control steps for testing edits. More steps resolve smaller losses.",
)
@click.option("--seed", default=0, show_default=True, help=SEED_HELP)
@trust_option
@json_option
def tidy(policy: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Remove a law's useless terms, and round its constants.

    POLICY is a policy file or a run folder.
    """
    result = gpcompile.tidy(policy, output, **options)
    if as_json:
        print_json(result)
        return
    print_warnings(result.evidence)
    click.echo("".join(f"    {equation}\n" for equation in result.equations))
    for term in result.dropped:
        click.echo(f"Dropped from {term}")
    before = {
        "reward": f"scored {result.mean_before:,.1f}",
        "score": f"scored {result.mean_before:,.4g}",
        "margin": f"passed in {result.pass_rate_before or 0:.1%} of episodes",
    }[result.evidence.objective]
    click.echo(
        f"Wrote {result.policy}, with {result.operations} operations. It had "
        f"{result.operations_before}, and {before} from the same starts."
    )
    print_evidence(result.evidence)
