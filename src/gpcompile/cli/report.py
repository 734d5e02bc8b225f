"""gpcompile report"""

import click

import gpcompile
from gpcompile.cli.common import json_option, print_json, print_table, trust_option


@click.command()
@click.argument("source")
@click.option(
    "-o",
    "--output",
    metavar="PAGE.html",
    help="The page to write. Default: report.html, in SOURCE if that is a folder.",
)
@click.option("--assets", metavar="DIR", help="Also save figures as SVG and tables as CSV here.")
@trust_option
@json_option
def report(source: str, output: str | None, assets: str | None, trust: bool, as_json: bool) -> None:
    """Compare methods on one offline page.

    SOURCE is a run folder, a study's folder, or a CSV of task,method,seed,return.
    """
    from gpcompile.analysis.tables import format_cell

    result = gpcompile.report(source, output, assets=assets, trust=trust)
    for line in [*result.missing, *result.diverged]:
        click.echo(f"Warning: {format_cell(line)}", err=True)
    if as_json:
        print_json(result)
        return
    groups = [
        (
            group.task,
            group.method,
            group.runs,
            group.median,
            group.lower_quartile,
            group.upper_quartile,
        )
        for group in result.groups
    ]
    tests = [
        (
            comparison.task,
            comparison.a,
            comparison.b,
            comparison.p,
            comparison.adjusted_p,
            comparison.effect,
        )
        for comparison in result.comparisons
    ]
    for titles, rows in (
        (("task", "method", "runs", "median", "lower quartile", "upper quartile"), groups),
        (("task", "a", "b", "p", "adjusted p", "effect"), tests),
    ):
        if rows:
            print_table(titles, [[format_cell(cell) for cell in row] for row in rows])
            click.echo()
    click.echo(
        f"Wrote {result.page}" + (f", and its figures and tables in {assets}." if assets else ".")
    )
