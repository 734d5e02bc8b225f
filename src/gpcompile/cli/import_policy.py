"""gpcompile import"""

import warnings
from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import BACKEND_HELP, PATH, json_option, print_result, range_option


def _signals(
    context: click.Context, option: click.Parameter, text: str | None
) -> int | list[str] | None:
    if text is None:
        return None
    try:
        return int(text)
    except ValueError:
        return [name.strip() for name in text.split(",")]


@click.command("import")
@click.argument("source", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The policy file to write.")
@click.option("--task", help="Take names, bounds and the period from this task.")
@click.option("--backend", help=BACKEND_HELP)
@click.option(
    "--observations",
    metavar="N|A,B,..",
    callback=_signals,
    help="The number of observations, or their names.",
)
@click.option(
    "--actions",
    metavar="N|A,B,..",
    callback=_signals,
    help="The number of actions, or their names. Default: o0, o1, ..",
)
@range_option
@click.option(
    "--period", type=float, metavar="S", help="The seconds between calls, if there is no task."
)
@click.option(
    "--cgpax",
    is_flag=True,
    help="Add the final tanh and the constant inputs that cgpax's equations leave out.",
)
@click.option("--config", type=PATH, help="The config.yaml that goes with a genome.npy.")
@json_option
def import_(source: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Make a policy from a law that you already have.

    SOURCE is a file of equations, an exported controller, or a genome from cgpax.
    """
    from gpcompile.compiler.codegen.listing import Listing

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        listing = Listing(gpcompile.import_policy(source, output, **options))
    for warning in caught or ():
        click.echo(f"Warning: {warning.message}", err=True)
    equations = listing.equation_texts()
    result = {"policy": output, "operations": listing.operations, "equations": equations}
    print_result(result, f"Wrote {output} ({listing.size()}).", as_json)
