"""gpcompile check"""

from typing import Any

import click

import gpcompile
from gpcompile.cli.common import json_option, print_result
from gpcompile.cli.evaluate import episode_options


@click.command()
@click.argument("policy")
@click.option("-o", "--output", metavar="PAGE.html", help="An offline page, with plots.")
@click.option("--markdown", is_flag=True, help="Print the review as Markdown.")
@click.option("--episodes", type=int, help="Held out; 1,000 unless given, or 200 on a slow engine.")
@click.option("--trajectories", metavar="FILE.csv", help="Write the worst episode as a log.")
@click.option("--log", metavar="LOG.csv", help="Review a robot's log against the policy instead.")
@click.option("--mapping", metavar="FILE", help="The log's names, units, signs and zeros.")
@click.option(
    "--period", type=float, metavar="S", help="Between the log's rows, if it has no time."
)
@episode_options
@json_option
def check(policy: str, markdown: bool, as_json: bool, **options: Any) -> None:
    """Review a policy: its requirements, its worst case, a long run, and the loop's margins.

    With --log, review whether a robot computed the policy's actions, and met its requirements.
    The exit status is 1 unless all of it passes.
    """
    from gpcompile.analysis.review import log_table, table
    from gpcompile.runtime.judging.verdicts import LogCheck

    if markdown and as_json:
        raise click.UsageError("give --markdown or --json, not both.")
    result = gpcompile.check(policy, **options)
    sheet = log_table.sheet_of(result) if isinstance(result, LogCheck) else table.sheet_of(result)
    text = table.as_markdown(sheet) if markdown else table.as_text(sheet)
    if result.page and not markdown:
        text += f"\nWrote {result.page}."
    print_result(result, text, as_json, result.passed)
