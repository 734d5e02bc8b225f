"""gpcompile import"""

import warnings
from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import PATH, json_option, print_result, range_option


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
@click.option("--backend", help="The task's backend, if not its default.")
@click.option("--observations", metavar="N|A,B,..", callback=_signals, help="A count, or names.")
@click.option("--actions", metavar="N|A,B,..", callback=_signals, help="Default: o0, o1, ..")
@range_option
@click.option("--period", type=float, metavar="S", help="Seconds between calls, without a task.")
@click.option("--cgpax", is_flag=True, help="Add cgpax's hidden tanh and constant inputs.")
@click.option("--config", type=PATH, help="The config.yaml that goes with a genome.npy.")
@json_option
def import_(source: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Make a policy from equations, a generated controller or a cgpax genome."""
    from gpcompile.compiler.codegen.listing import Listing

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        listing = Listing(gpcompile.import_policy(source, output, **options))
    for warning in caught or ():
        click.echo(f"Warning: {warning.message}", err=True)
    equations = listing.equation_texts()
    result = {"policy": output, "operations": listing.operations, "equations": equations}
    print_result(result, f"Wrote {output} ({listing.size()}).", as_json)
