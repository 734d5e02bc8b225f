"""The commands for many runs, and for looking at results: study, report and replay."""

from typing import Any

import click

import gpcompile
from gpcompile.cli.common import exit_unless_finished, json_option, print_json, print_table


@click.command()
@click.argument("file")
@click.option("--out", required=True, metavar="DIR", help="A new folder, or this study's own.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler, in place of local workers.")
@click.option("--workers", type=int, help="Local processes; one for each core unless given.")
@click.option("--resume", is_flag=True, expose_value=False, help="A study always goes on.")
@json_option
def study(file: str, out: str, as_json: bool, **options: Any) -> None:
    """Run every task, method and seed that the TOML FILE names, or what is missing of them."""
    result = gpcompile.study(file, out, **options)
    failed = [run for run in result.runs if run.error is not None]
    if as_json:
        print_json(result)
    else:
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


@click.command()
@click.argument("source")
@click.option("-o", "--output", metavar="PAGE.html", help="Default: report.html in a folder.")
@click.option("--assets", metavar="DIR", help="Also save figures as SVG and tables as CSV here.")
@json_option
def report(source: str, output: str | None, assets: str | None, as_json: bool) -> None:
    """Compare methods on one offline page.

    SOURCE is a run folder, a study's folder, or a CSV of task,method,seed,return.
    """
    from gpcompile.analysis.tables import readable

    result = gpcompile.report(source, output, assets=assets)
    for line in result.missing:
        click.echo(f"Warning: {readable(line)}", err=True)
    if as_json:
        print_json(result)
        return
    groups = [
        (x.task, x.method, x.runs, x.median, x.lower_quartile, x.upper_quartile)
        for x in result.groups
    ]
    tests = [(x.task, x.a, x.b, x.p, x.adjusted_p, x.effect) for x in result.comparisons]
    for titles, rows in (
        (("task", "method", "runs", "median", "lower quartile", "upper quartile"), groups),
        (("task", "a", "b", "p", "adjusted p", "effect"), tests),
    ):
        if rows:
            print_table(titles, [[readable(cell) for cell in row] for row in rows])
            click.echo()
    click.echo(
        f"Wrote {result.page}" + (f", and its figures and tables in {assets}." if assets else ".")
    )


@click.command()
@click.argument("policy")
@click.option("-o", "--output", required=True, metavar="PAGE.html")
@click.option("--seed", default=0, show_default=True, help="The first start that evaluate takes.")
@click.option("--backend", metavar="NAME", help="Other physics than the policy's own.")
@click.option("--task", metavar="TASK", help="Another task with the same sizes.")
@json_option
def replay(policy: str, output: str, as_json: bool, **options: Any) -> None:
    """Play one episode of POLICY on an offline page, beside its equations and actions."""
    result = gpcompile.replay(policy, output, **options)
    if as_json:
        print_json(result)
    else:
        click.echo(
            f"Wrote {result.page}: {result.steps:,} steps, return {result.episode_return:,.1f}."
        )


COMMANDS: list[click.Command] = [study, report, replay]
