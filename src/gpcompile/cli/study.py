"""gpcompile study"""

from typing import Any

import click

import gpcompile
from gpcompile.cli.common import exit_unless_finished, json_option, print_json, trust_option


@click.command()
@click.argument("file")
@click.option("--out", required=True, metavar="DIR", help="A new folder, or this study's own.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, in place of local workers.")
@click.option("--workers", type=int, help="Local processes; one for each core unless given.")
@click.option("--resume", is_flag=True, expose_value=False, help="A study always goes on.")
@trust_option
@json_option
def study(file: str, out: str, as_json: bool, **options: Any) -> None:
    """Run every task, method and seed that the TOML FILE names, or what is missing of them."""
    result = gpcompile.study(file, out, **options)
    failed = [run for run in result.runs if run.error is not None]
    if as_json:
        print_json(result)
    else:
        for run in (run for run in result.runs if run.diverged):
            click.echo(
                f"{run.task}, {run.method}, seed {run.seed}: {run.diverged:,} episodes diverged."
            )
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
