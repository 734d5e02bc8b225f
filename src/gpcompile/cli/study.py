"""gpcompile study"""

from typing import Any

import click

import gpcompile
from gpcompile.cli.common import exit_unless_finished, json_option, print_json, trust_option


@click.command()
@click.argument("file")
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    help="A new folder, or the folder of a study to continue.",
)
@click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler, in place of local workers."
)
@click.option(
    "--workers", type=int, help="The number of local processes. Default: one for each core."
)
@click.option(
    "--resume",
    is_flag=True,
    expose_value=False,
    help="Has no effect, since a study always continues.",
)
@trust_option
@json_option
def study(file: str, out: str, as_json: bool, **options: Any) -> None:
    """Run several methods on several tasks and seeds.

    FILE is a study file in TOML. If --out has some of the runs, only the missing ones are done.
    """
    result = gpcompile.study(file, out, **options)
    failed = [run for run in result.runs if run.error is not None]
    if as_json:
        print_json(result)
    else:
        for run in result.runs:
            if run.diverged:
                name = f"{run.task}, {run.method}, seed {run.seed}"
                click.echo(f"{name}: {run.diverged:,} episodes diverged.")
        for run in failed:
            click.echo(f"{run.task}, {run.method}, seed {run.seed} failed: {run.error}")
        click.echo(
            f"Runs done: {len(result.runs) - len(failed):,}; failed: {len(failed):,}. "
            f"Their returns are in {result.returns_file}.\n"
            f"Compare them with: gpcompile report {out}"
        )
    exit_unless_finished(result.finished, "Stopped early. Run it again for what is missing.")
    if failed:
        raise SystemExit(1)
